"""Two-dimensional real FFTs of 8x8 and 16x16 tiles, and their inverses."""

import math

import numpy as np
from _layout import TILES, Tile, normal
from _library import nnpack

# The order in which a row's frequencies are stored.
COLUMNS = {8: range(8), 16: [0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15]}


def spectrum(values):
    """The half of the FFT that determines the rest, in groups of 8 real then 8 imaginary parts."""
    size = len(values)
    half = size // 2
    full = np.fft.fft2(values)
    # Rows 0 and `half` are symmetric, so they share one row, interleaved. Their columns 0 and
    # `half` are real, so those share one complex number.
    shared = full[[0, half], :half]
    shared[:, 0] = shared[:, 0].real + 1j * full[[0, half], half].real
    groups = np.vstack([shared.T.ravel(), full[1:half, COLUMNS[size]]]).reshape(-1, 8)
    return np.hstack([groups.real, groups.imag])


def declare(size):
    # By convention, a real FFT of N points counts as 2.5 N log2(N) operations.
    flops = 2.5 * size**2 * math.log2(size**2)
    shape = f"{size}x{size}"

    @nnpack(name=f"nnp_fft{shape}_with_offset_and_stream__avx2", params=TILES, flops=flops)
    @nnpack(name=f"nnp_fft{shape}_with_offset_and_store__avx2", params=TILES, flops=flops)
    def forward(rng, tile):
        part = Tile(size, tile)
        values = part.random(rng)
        return part.forward(values, spectrum(values))

    @nnpack(name=f"nnp_ifft{shape}_with_offset__avx2", params=TILES, flops=flops)
    def inverse(rng, tile):
        values = normal(rng, size, size)
        return Tile(size, tile).inverse(spectrum(values), values)

    @nnpack(name=f"nnp_ifft{shape}_with_bias__avx2", params=TILES, flops=flops)
    def with_bias(rng, tile, relu=False):
        values, bias = normal(rng, size, size), normal(rng, 1) / 4
        return Tile(size, tile, offsets=False).inverse(spectrum(values), values, bias, relu)

    @nnpack(name=f"nnp_ifft{shape}_with_bias_with_relu__avx2", params=TILES, flops=flops)
    def with_relu(rng, tile):
        return with_bias(rng, tile, relu=True)


declare(8)
declare(16)
