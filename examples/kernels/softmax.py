"""Choose inputs that expose mistakes: here, a ragged length and large values."""

import numpy as np

from kernelgate import Out, kernel


@kernel(sources=["softmax.c"], params={"n": [1003]}, bytes=lambda n: 8 * n)
def softmax(rng, n):
    # exp(100) overflows float32, so a kernel that does not subtract the maximum fails.
    x = 100 + 2 * rng.standard_normal(n, dtype=np.float32)
    weights = np.exp(x.astype(np.float64) - x.max())
    y = weights / weights.sum()
    return x, Out(y.astype(np.float32)), np.uint64(n)
