"""Leaky ReLU, its gradient, and softmax."""

import numpy as np
from _library import nnpack

from kernelgate import InOut, Out

# The ReLUs take whole vectors only.
LENGTH = 4096
SLOPE = np.float32(0.1)
# One length is whole vectors; the other ends in part of one.
CLASSES = {"n": [1000, 1003]}
# In such a part, the search for the maximum loads up to 4 values too many.
OVERREAD = 16


def leaky(x, values):
    return np.where(x < 0, SLOPE * values, values)


@nnpack("avx2", bytes=8 * LENGTH)
def nnp_relu__avx2(rng):
    x = rng.standard_normal(LENGTH, dtype=np.float32)
    return x, Out(leaky(x, x)), np.uint64(LENGTH), SLOPE


@nnpack("avx2", bytes=8 * LENGTH)
def nnp_inplace_relu__avx2(rng):
    x = rng.standard_normal(LENGTH, dtype=np.float32)
    return InOut(x, leaky(x, x)), np.uint64(LENGTH), SLOPE


@nnpack("avx2", bytes=12 * LENGTH)
def nnp_grad_relu__avx2(rng):
    gradient, x = rng.standard_normal((2, LENGTH), dtype=np.float32)
    return gradient, x, Out(leaky(x, gradient)), np.uint64(LENGTH), SLOPE


def logits_and_softmax(rng, n):
    x = 3 * rng.standard_normal(n, dtype=np.float32)
    powers = np.exp(x.astype(np.float64))
    return x, (powers / powers.sum()).astype(np.float32)


@nnpack(params=CLASSES, overread=OVERREAD, bytes=lambda n: 8 * n)
def nnp_softmax__avx2(rng, n):
    x, y = logits_and_softmax(rng, n)
    return np.uint64(n), x, Out(y)


@nnpack(params=CLASSES, overread=OVERREAD, bytes=lambda n: 8 * n)
def nnp_inplace_softmax__avx2(rng, n):
    return np.uint64(n), InOut(*logits_and_softmax(rng, n))
