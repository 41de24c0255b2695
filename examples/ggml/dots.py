"""Dot products of two rows: the inner loop of ggml's matrix products."""

import platform

import blocks
import numpy as np
from library import RAGGED_ROW, ROW, dtype_of, ggml_kernel

from kernelgate import Out

WEIGHTS_BY_ACTIVATION = {
    "q8_0": ("q4_0", "q5_0", "q8_0", "iq4_nl"),
    "q8_1": ("q4_1", "q5_1"),
    "q8_K": ("q2_K", "q3_K", "q4_K", "q5_K", "q6_K", "iq2_xxs", "iq3_s", "iq4_xs"),
}
ARM = platform.machine() in ("arm64", "aarch64")


def correlated(rng, x):
    """A second row. An unrelated one could cancel to a sum that is mostly rounding error."""
    return x / x.std() + rng.standard_normal(x.size)


def arguments(n, dot, x, y, rtol=None):
    """With one pair of rows, the three strides are unused."""
    stride = np.uint64(0)
    return np.int32(n), Out(np.float32(dot), rtol=rtol), stride, x, stride, y, stride, np.int32(1)


def declare_quantised(weight, activation):
    @ggml_kernel(name=f"ggml_vec_dot_{weight}_{activation}", flops=2 * ROW)
    def dot(rng):
        data = blocks.random_weights(rng, weight, ROW)
        x = blocks.dequantise(weight, data)
        y = correlated(rng, x).reshape(-1, blocks.block_length(activation))
        scales = (np.abs(y).max(axis=1, keepdims=True) / 127).astype(np.float16).astype(float)
        if activation == "q8_1":  # its float16 total would be rounded, but for powers of two
            scales = np.exp2(np.ceil(np.log2(scales)))
        levels = np.rint(y / scales)
        expected = x @ (scales * levels).ravel()
        return arguments(ROW, expected, data, blocks.pack(activation, scales, levels))


def declare_float(suffix, rtol=None):
    @ggml_kernel(name=f"ggml_vec_dot_{suffix}", flops=2 * RAGGED_ROW)
    def dot(rng):
        values, dtype = rng.standard_normal(RAGGED_ROW), dtype_of(suffix)
        x, y = values.astype(dtype), correlated(rng, values).astype(dtype)
        return arguments(RAGGED_ROW, x.astype(float) @ y.astype(float), x, y, rtol)


for activation, weights in WEIGHTS_BY_ACTIVATION.items():
    for weight in weights:
        declare_quantised(weight, activation)
declare_float("f32")
declare_float("bf16")
declare_float("f16", rtol=1e-2 if ARM else None)  # Arm may add in float16
