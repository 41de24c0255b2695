"""`@ggml_kernel` is `@kernel` for a function of the library that config/ggml.yaml builds."""

import functools
import sys

import numpy as np

from kernelgate import kernel

ggml_kernel = functools.partial(
    kernel,
    build="ggml",
    library="bin/libggml-cpu.dylib" if sys.platform == "darwin" else "bin/libggml-cpu.so",
    init="ggml_cpu_init",
)

# A row of a model's matrix, and one that ends in a tail whatever the vector width.
ROW = 4096
RAGGED_ROW = ROW + 3


def dtype_of(name):
    if name != "bf16":
        return {"32": np.float32, "16": np.float16}[name[-2:]]
    import ml_dtypes  # it takes a second to load, which other kernels need not wait for

    return ml_dtypes.bfloat16
