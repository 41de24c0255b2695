"""Floats to quantised blocks, compared byte for byte.

Right implementations round a tie in different ways, so the inputs hold none.
"""

import blocks
import numpy as np
from library import ROW, ggml_kernel

from kernelgate import Out

# The lowest and highest value of a block, in units of its scale. A symmetric type takes its scale
# from the one value of the largest size.
RANGES = {
    "q4_0": (-8, 7.9),
    "q4_1": (-6, 9),
    "q5_0": (-16, 15.9),
    "q5_1": (-12, 19),
    "q8_0": (-127, 126.9),
    "q8_1": (-127, 126.9),
    "q8_K": (-127, 126.9),
}


def steps(rng, length, low, high):
    """Blocks that reach both ends of the range, with each value within 0.4 of an integer."""
    values = rng.uniform(low + 0.1, high, (ROW // length, length))
    values -= 0.2 * (values - np.rint(values))
    values[:, :2] = low, high
    return rng.permuted(values, axis=1)


def exact_scales(rng, kind, count):
    """Scales that a kernel recovers exactly, in whatever order it divides."""
    if kind == "q8_K":  # it stores all the bits of a float32
        sizes = np.exp2(rng.integers(-8, 0, (count, 1)))
    else:
        sizes = rng.uniform(0.01, 1, (count, 1)).astype(np.float16)
    return sizes * rng.choice([-1.0, 1.0], (count, 1))


def declare(kind):
    @ggml_kernel(name=f"quantize_row_{kind}", bytes=4 * ROW)
    def quantize_row(rng):
        values = steps(rng, 256 if kind == "q8_K" else 32, *RANGES[kind])
        scales = exact_scales(rng, kind, len(values))
        x = (scales * values).astype(np.float32).ravel()
        # gguf writes neither of these two.
        if kind == "q8_K":
            expected = blocks.pack(kind, scales, np.rint(values))
        elif kind == "q8_1":
            expected = blocks.pack(kind, np.abs(scales), np.rint(values) * np.sign(scales))
        else:
            expected = blocks.quantise(kind, x)
        return x, Out(expected), np.int64(ROW)


for kind in RANGES:
    declare(kind)
