"""The files in envs/ under `--sdm conda`."""

import shutil

import pytest
from projects import ROOT

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not shutil.which("conda"), reason="Snakemake needs `conda` on PATH"),
]


def use_environment(project, name, folder):
    project.write(f"envs/{name}.yaml", (ROOT / f"envs/{name}.yaml").read_text())
    project.configure(backends={"CPU": {"devices": {"portable": {}}, "conda": f"envs/{name}.yaml"}})
    project.add_kernel("twice")
    # Conda's compilers do not work from a path with a space.
    return ["--sdm", "conda", "--conda-prefix", folder]


def test_kernels_are_built_by_the_toolchain_environment(project, tmp_path):
    project.snakemake("check", *use_environment(project, "toolchain", tmp_path / "envs"))
    assert project.statuses(metric="time", suite="kernels") == {"twice": "ok"}
    records = list((project / "results/work/backends/CPU").rglob("objects/*.json"))
    assert any(str(tmp_path / "envs") in record.read_text() for record in records)
    for tool in ("cmake", "ninja"):
        assert list(tmp_path.glob(f"envs/*/bin/{tool}"))


def test_the_vulkan_environment_is_created(project, tmp_path):
    options = use_environment(project, "vulkan", tmp_path / "envs")
    project.snakemake("check", *options, "--conda-create-envs-only")
    assert list(tmp_path.glob("envs/*/bin/glslc"))
    assert list(tmp_path.glob("envs/*/share/vulkan/icd.d/lvp_*.json"))
