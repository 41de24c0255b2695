"""Conversions between float types, activations, and the passes of softmax and layer norm."""

import numpy as np
from library import RAGGED_ROW as N
from library import dtype_of, ggml_kernel

from kernelgate import Out, Returns


def row(rng):
    return 3 * rng.standard_normal(N, dtype=np.float32)


def silu(x):
    return x / (1 + np.exp(-x.astype(float)))


def declare_conversion(source, target):
    @ggml_kernel(name=f"ggml_cpu_{source}_to_{target}", bytes=6 * N)
    def convert(rng):
        x = row(rng).astype(dtype_of(source))
        return x, Out(x.astype(dtype_of(target)), rtol=0), np.int64(N)


for short in ("fp16", "bf16"):
    declare_conversion("fp32", short)
    declare_conversion(short, "fp32")


@ggml_kernel(bytes=8 * N)
def ggml_vec_silu_f32(rng):
    x = row(rng)
    return np.int32(N), Out(silu(x), dtype=np.float32), x


@ggml_kernel(bytes=12 * N)
def ggml_vec_swiglu_f32(rng):
    x, gate = row(rng), row(rng)
    return np.int32(N), Out(silu(x) * gate, dtype=np.float32), x, gate


@ggml_kernel(bytes=8 * N)
def ggml_vec_soft_max_f32(rng):
    """Leaves the division by the returned sum to its caller."""
    x = row(rng)
    y = np.exp(x.astype(float) - x.max())
    # The sum is a double, but only as precise as its float32 terms.
    return np.int32(N), Out(y, dtype=np.float32), x, x.max(), Returns(y.sum(), rtol=1e-5)


@ggml_kernel(bytes=8 * N)
def ggml_vec_log_soft_max_f32(rng):
    # A narrow row: were one term to dominate the sum, its logarithm would be near zero.
    x = rng.uniform(-4, 4, N).astype(np.float32)
    y = x - x.max()
    log_sum = np.log(np.exp(y.astype(float)).sum())
    return np.int32(N), Out(y), x, x.max(), Returns(log_sum, rtol=1e-5)


@ggml_kernel(bytes=8 * N)
def ggml_vec_cvar_f32(rng):
    """Centres the row and returns its variance."""
    x = row(rng) + 1
    y = x - x.mean()
    return np.int32(N), Out(y), x, x.mean(), Returns(np.mean(y.astype(float) ** 2), rtol=1e-5)
