"""`@ggml_kernel` is `@kernel` for a function of the library that config/ggml.yaml builds."""

import functools
import sys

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
