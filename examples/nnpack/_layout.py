"""Strided buffers, and the arguments that the FFT and Winograd transforms share."""

import numpy as np

from kernelgate import InOut, Out

# A full tile is dense on both sides. An edge tile hangs over the image, and its rows have gaps.
TILES = {"tile": ["full", "edge"]}
_IMAGE_GAP = 5
_TRANSFORM_GAP = 16


def normal(rng, *shape):
    """Exact in float32, and held in float64 for the reference's arithmetic."""
    return rng.standard_normal(shape, dtype=np.float32).astype(np.float64)


def _written(rows, stride):
    """No gap follows the last row, so that the buffer's guard does."""
    count, width = rows.shape
    return np.arange((count - 1) * stride + width) % stride < width


def strided(rows, stride, dtype=np.float32):
    """`rows`, `stride` elements apart. NaN in the gaps spoils any result that uses one."""
    written = _written(rows, stride)
    flat = np.full(written.size, np.nan, dtype)
    flat[written] = rows.ravel()
    return flat


def strided_out(rows, stride, before=None):
    """An output whose gaps must stay untouched. With `before`, it is updated in place."""
    written = _written(rows, stride)
    expected = strided(rows, stride)
    if before is None:
        return Out(expected, where=None if written.all() else written)
    # Adding to a gap would leave a NaN as it was.
    start = np.nan_to_num(strided(before, stride), nan=7)
    return InOut(start, expected, where=written)


class Tile:
    """The part of a square tile that lies inside the image."""

    def __init__(self, size, kind, offsets=True):
        self.size, self.is_edge = size, kind == "edge"
        self.rows, self.columns = (size - 3, size - 2) if self.is_edge else (size, size)
        self.offsets = ((2, 1) if self.is_edge else (0, 0)) if offsets else ()
        top, left = self.offsets or (0, 0)
        self.inside = np.s_[top : top + self.rows, left : left + self.columns]
        self.image_stride = self.columns + _IMAGE_GAP * self.is_edge

    def random(self, rng):
        values = np.zeros((self.size, self.size))
        values[self.inside] = normal(rng, self.rows, self.columns)
        return values

    def forward(self, values, transform):
        """The arguments of a kernel that turns this tile's `values` into `transform`."""
        stride = self._transform_stride(transform)
        buffers = strided(values[self.inside], self.image_stride), strided_out(transform, stride)
        return *buffers, np.uint64(self.image_stride), np.uint64(4 * stride), *self._extent()

    def inverse(self, transform, values, bias=None, relu=False):
        """The arguments of a kernel that turns `transform` into this tile's `values`."""
        stride = self._transform_stride(transform)
        image = values[self.inside] + (0 if bias is None else bias)
        return (
            strided(transform, stride),
            strided_out(np.maximum(image, 0) if relu else image, self.image_stride),
            *([] if bias is None else [bias.astype(np.float32)]),
            np.uint64(4 * stride),
            np.uint64(self.image_stride),
            *self._extent(),
        )

    def _transform_stride(self, transform):
        """In elements. NNPACK takes this stride in bytes, and the image's in elements."""
        return transform.shape[1] + _TRANSFORM_GAP * self.is_edge

    def _extent(self):
        return map(np.uint32, (self.rows, self.columns, *self.offsets))
