"""Three of the C examples for OpenCL. Each calls the original declaration for its reference."""

import runpy
from math import ceil
from pathlib import Path

from kernelgate import kernel

ROWS, GROUP = 8, 64


def original(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "kernels" / f"{name}.py"))[name]


sgemm, rms_norm, softmax = map(original, ["sgemm", "rms_norm", "softmax"])
ONE_GROUP = {"global_size": GROUP, "local_size": GROUP, "flags": f"-DGROUP={GROUP}"}


@kernel(
    sources=["sgemm.cl"],
    flags=f"-DROWS={ROWS}",
    params=sgemm.params,
    global_size=lambda m, n, k: (ceil(n / 8), ceil(m / ROWS)),
    flops=sgemm.flops,
)
def cl_sgemm(rng, m, n, k):
    a, b, c, _packing, *sizes = sgemm(rng, m, n, k)
    return a, b, c, *sizes


@kernel(sources=["rms_norm.cl"], params=rms_norm.params, bytes=rms_norm.bytes, **ONE_GROUP)
def cl_rms_norm(rng, n):
    return rms_norm(rng, n)


@kernel(sources=["softmax.cl"], params=softmax.params, bytes=softmax.bytes, **ONE_GROUP)
def cl_softmax(rng, n):
    return softmax(rng, n)
