"""Live reports of PyTorch's lazy backend, which prints them as PyTorch/XLA does."""

import importlib.util
import json
import sys

import pytest

pytestmark = pytest.mark.real

TRAIN = """
from pathlib import Path

import torch
import torch._lazy.metrics
import torch._lazy.ts_backend

torch._lazy.ts_backend.init()
x = torch.eye(8).to("lazy")
y = (x @ x).relu()
torch._lazy.mark_step()
torch._lazy.wait_device_ops()
Path("clean.txt").write_text(torch._lazy.metrics.metrics_report())
torch.nonzero(y)  # has no lazy kernel, so it falls back to the CPU
Path("fallback.txt").write_text(torch._lazy.metrics.metrics_report())
"""


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
def test_a_fallback_to_the_cpu_fails(project):
    project.write("train.py", TRAIN)
    project.run(sys.executable, "train.py")
    (project / "clean.txt").rename(project / "earlier.txt")
    project.run(sys.executable, "train.py")
    project.run("kernelgate", "compare", "earlier.txt", "clean.txt")
    project.run("kernelgate", "compare", "clean.txt", "clean.txt", "--expression", "v == v_mean")
    # An expression that always holds leaves only the new counter to fail.
    words = ("clean.txt", "fallback.txt", "--expression", "v >= 0", "--json")
    findings = json.loads(project.run("kernelgate", "compare", *words, expect=1).stdout)
    failed = {finding["metric"]: finding["status"] for finding in findings if finding["fails"]}
    assert failed["aten::nonzero__Value"] == "new"
    assert all(metric.startswith("aten::") for metric in failed)
