"""Winograd's F(6x6, 3x3): the input, kernel and output transforms. NNPACK stores them transposed.

The matrices are derived from the interpolation points, and the output transform is held to a
direct correlation.
"""

import numpy as np
from _layout import TILES, Tile, normal
from _library import nnpack
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.polynomial import polyfromroots, polyvander

# The eighth point is infinity.
POINTS = np.array([0, 1, -1, 2, -2, 1 / 2, -1 / 2])
# NNPACK's scaling of each point's row. The kernel's matrix makes up for both.
INPUT_SCALE = np.array([-1, 1, 1, 1, 1, 1, 1])
OUTPUT_SCALE = np.array([1, 1, 1, 1, 1, 32, 32])


def transform_input(values):
    finite = [[*polyfromroots(np.delete(POINTS, i)), 0] for i in range(7)]
    matrix = np.vstack([INPUT_SCALE[:, None] * finite, polyfromroots(POINTS)])
    return matrix @ values.T @ matrix.T


def transform_kernel(weights):
    distances = [np.prod(point - np.delete(POINTS, i)) for i, point in enumerate(POINTS)]
    divisors = distances * INPUT_SCALE * OUTPUT_SCALE
    matrix = np.vstack([polyvander(POINTS, 2) / divisors[:, None], [0, 0, 1]])
    return matrix @ weights.T @ matrix.T


def product_and_correlation(rng):
    values, weights = normal(rng, 8, 8), normal(rng, 3, 3)
    correlation = np.einsum("ijkl,kl", sliding_window_view(values, (3, 3)), weights)
    return transform_input(values) * transform_kernel(weights), correlation


def moved(size):
    """Bytes of one transform, and of the image's part of a tile."""

    def count(tile="full"):
        part = Tile(size, tile)
        return 4 * (64 + part.rows * part.columns)

    return count


@nnpack(name="nnp_iwt8x8_3x3_with_offset_and_stream__avx2", params=TILES, bytes=moved(8))
@nnpack(params=TILES, bytes=moved(8))
def nnp_iwt8x8_3x3_with_offset_and_store__avx2(rng, tile):
    part = Tile(8, tile)
    values = part.random(rng)
    return part.forward(values, transform_input(values))


@nnpack(bytes=moved(3))
def nnp_kwt8x8_3x3_and_store__avx2(rng):
    weights = normal(rng, 3, 3)
    return Tile(3, "full").forward(weights, transform_kernel(weights))


@nnpack(bytes=moved(3))
def nnp_kwt8x8_3Rx3R_and_stream__avx2(rng):
    weights = normal(rng, 3, 3)
    return Tile(3, "full").forward(weights, transform_kernel(np.flip(weights)))


# It takes offsets, and supports only zeros.
@nnpack(bytes=moved(6))
def nnp_owt8x8_3x3__avx2(rng):
    return Tile(6, "full").inverse(*product_and_correlation(rng))


@nnpack(params=TILES, bytes=moved(6))
def nnp_owt8x8_3x3_with_bias__avx2(rng, tile):
    return Tile(6, tile, offsets=False).inverse(*product_and_correlation(rng), normal(rng, 1))


@nnpack(bytes=moved(6))
def nnp_owt8x8_3x3_with_bias_with_relu__avx2(rng):
    part = Tile(6, "full", offsets=False)
    return part.inverse(*product_and_correlation(rng), normal(rng, 1), relu=True)
