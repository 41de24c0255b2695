"""The reference is the definition, two matrix products, with none of the kernel's short cuts."""

import numpy as np

from kernelgate import Out, kernel

# For the interpolation points 0, 1, -1, 2, -2, 1/2, -1/2 and infinity.
B_T = np.array(
    [
        [1, 0, -5.25, 0, 5.25, 0, -1, 0],
        [0, 1, 1, -4.25, -4.25, 1, 1, 0],
        [0, -1, 1, 4.25, -4.25, -1, 1, 0],
        [0, 0.5, 0.25, -2.5, -1.25, 2, 1, 0],
        [0, -0.5, 0.25, 2.5, -1.25, -2, 1, 0],
        [0, 2, 4, -2.5, -5, 0.5, 1, 0],
        [0, -2, 4, 2.5, -5, -0.5, 1, 0],
        [0, -1, 0, 5.25, 0, -5.25, 0, 1],
    ]
)


@kernel(sources=["winograd_f6k3.c"], bytes=lambda: 2 * 64 * 4)
def winograd_f6k3(rng):
    tile = rng.standard_normal((8, 8), dtype=np.float32)
    transformed = B_T @ tile.astype(np.float64) @ B_T.T
    return tile, Out(transformed.astype(np.float32))
