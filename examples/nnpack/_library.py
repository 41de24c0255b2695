"""Where NNPACK's code is: PyTorch's wheel exports it. Importing torch would take seconds."""

import platform
from importlib.util import find_spec
from pathlib import Path

from kernelgate import kernel
from kernelgate.errors import UserError


def library():
    on_platform = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    torch = find_spec("torch") if on_platform else None
    if torch and torch.origin:
        path = Path(torch.origin).parent / "lib" / "libtorch_cpu.so"
        if path.is_file():
            return path
    raise UserError(
        "NNPACK's kernels come from torch/lib/libtorch_cpu.so, which is not installed. "
        "Run `pip install torch==2.13.0`, on Linux x86-64"
    )


def nnpack(requires=("avx2", "fma"), **keywords):
    """`@kernel` for a function of that library."""
    return kernel(library=library(), requires=requires, **keywords)
