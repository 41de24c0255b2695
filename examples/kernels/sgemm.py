"""`Scratch` gives a kernel working memory, and a list of dicts picks cases one by one."""

import numpy as np

from kernelgate import Out, Scratch, kernel

MC, NC, KC = 96, 256, 256  # the block sizes of sgemm.c


@kernel(
    sources=["sgemm.c"],
    params=[
        {"m": 384, "n": 384, "k": 384},
        {"m": 101, "n": 263, "k": 259},  # a partial block and a partial tile at every edge
    ],
    flops=lambda m, n, k: 2 * m * n * k,
)
def sgemm(rng, m, n, k):
    a = rng.random((m, k), dtype=np.float32) - 0.5
    b = rng.random((k, n), dtype=np.float32) - 0.5
    c = a.astype(np.float64) @ b.astype(np.float64)
    packing = Scratch(4 * (MC + NC) * KC)
    return a, b, Out(c.astype(np.float32)), packing, np.uint64(m), np.uint64(n), np.uint64(k)
