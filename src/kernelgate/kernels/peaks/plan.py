"""The one job a device that measures its peaks."""

from pathlib import Path
from typing import Any

import numpy as np

from kernelgate.jobs import Job
from kernelgate.kernels import arguments
from kernelgate.kernels.bench import Bench, stored
from kernelgate.kernels.declaration import Returns, Scratch, kernel

_FLOPS = 384 * 4096
_BUFFERS = {"16 KB": 1 << 14, "256 KB": 1 << 18, "64 MB": 1 << 26}


@kernel(sources="peaks.c", flags="-ffp-contract=fast", flops=_FLOPS)
def peak_arithmetic(rng: object) -> tuple[Any, ...]:
    return np.float32(0.5), np.uint64(_FLOPS), Returns(np.float32(12))


@kernel(
    sources="peaks.c",
    flags="-ffp-contract=fast",
    params={"n": _BUFFERS.values()},
    bytes=lambda n: n,
)
def peak_copy(rng: object, n: int) -> tuple[Any, ...]:
    return Scratch(n), np.uint64(n), Returns(np.uint64(n))


def job(bench: Bench) -> Job:
    planner, cases, fingerprints = bench.planner, [], []
    for declared, roofs in ((peak_arithmetic, ["flops"]), (peak_copy, list(_BUFFERS))):
        code = bench.code(declared)
        fingerprints.append(code.closure.fingerprint)
        for name, roof in zip(declared.cases(), roofs, strict=True):
            entry = stored(arguments.prepare(declared, name, 0, 60), planner.folder / "peaks")
            cases.append({**entry, "roof": roof, "code": code.as_spec()})
    identity = [
        fingerprints,
        [Path(case["file"]).name for case in cases],
        planner.conditions(bench.env),
    ]
    spec = {**bench.spec(code), "cases": cases, "timeout": 60}
    return Job(
        f"the peaks of {bench.device}",
        "kernelgate.kernels.peaks",
        bench.device,
        True,
        identity,
        spec,
    )
