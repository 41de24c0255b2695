"""`Returns` checks the function's return value."""

import numpy as np

from kernelgate import Returns, kernel

BLOCK = 32


def quantise(values):
    """One row of int8 values and one scale for each block."""
    blocks = values.reshape(-1, BLOCK)
    scales = np.abs(blocks).max(axis=1, keepdims=True) / 127
    return np.rint(blocks / scales).astype(np.int8), scales.astype(np.float32)


@kernel(sources=["dot_q8.c"], params={"n": [4096]}, flops=lambda n: 2 * n)
def dot_q8(rng, n):
    # Correlated vectors: a sum that cancels to near zero would be mostly rounding error.
    common = rng.standard_normal(n)
    x, x_scales = quantise(common + rng.standard_normal(n))
    y, y_scales = quantise(common + rng.standard_normal(n))
    dot = np.sum(x.astype(np.float64) * x_scales * y * y_scales)
    return x, x_scales, y, y_scales, np.uint64(n // BLOCK), Returns(np.float32(dot))
