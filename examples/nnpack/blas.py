"""GEMM micro-kernels on packed panels, and fused dot products."""

import numpy as np
from _layout import normal, strided, strided_out
from _library import nnpack

from kernelgate import Out

DEPTH = 256
# With update=1 the product is added to C.
UPDATE = {"update": [0, 1]}
FMA = ("avx", "fma")


def gemm(rng, update, a, b, product):
    rows = product.reshape(len(product), -1)
    # Some of these kernels need each row of C aligned to 32 bytes.
    stride = rows.shape[1] // 8 * 8 + 16
    before = 16 * normal(rng, *rows.shape) if update else None
    c = strided_out(rows + before if update else rows, stride, before)
    panels = a.astype(np.float32), b.astype(np.float32)
    return np.uint64(DEPTH), np.uint64(update), *panels, c, np.uint64(stride)


@nnpack(FMA, params=UPDATE, flops=2 * DEPTH * 4 * 24)
def nnp_sgemm_only_4x24__fma3(rng, update):
    a, b = normal(rng, DEPTH, 4), normal(rng, DEPTH, 24)
    return gemm(rng, update, a, b, a.T @ b)


@nnpack(FMA, params=UPDATE, flops=2 * DEPTH * 3 * 19)
def nnp_sgemm_upto_4x24__fma3(rng, update):
    # B's rows are padded to whole vectors.
    a, b = normal(rng, DEPTH, 3), normal(rng, DEPTH, 24)
    return np.uint32(3), np.uint32(19), *gemm(rng, update, a, b, a.T @ b[:, :19])


@nnpack(FMA, params=UPDATE, flops=2 * DEPTH * 3 * 4 * 8)
def nnp_s8gemm_only_3x4__fma3(rng, update):
    """Eight real products, one in each lane."""
    a, b = normal(rng, DEPTH, 3, 8), normal(rng, DEPTH, 4, 8)
    return gemm(rng, update, a, b, np.einsum("kml,knl->mnl", a, b))


def complex_gemm(rng, update, conjugate):
    """Eight complex products. An element is 8 real parts, then 8 imaginary parts."""
    a, b = normal(rng, DEPTH, 2, 2, 8), normal(rng, DEPTH, 2, 2, 8)
    left, right = (panel[:, :, 0] + 1j * panel[:, :, 1] for panel in (a, b))
    product = np.einsum("kml,knl->mnl", left, right.conj() if conjugate else right)
    return gemm(rng, update, a, b, np.stack([product.real, product.imag], axis=2))


@nnpack(FMA, params=UPDATE, flops=8 * DEPTH * 2 * 2 * 8)
def nnp_c8gemm_only_2x2__fma3(rng, update):
    return complex_gemm(rng, update, conjugate=False)


@nnpack(FMA, params=UPDATE, flops=8 * DEPTH * 2 * 2 * 8)
def nnp_c8gemm_conjb_only_2x2__fma3(rng, update):
    return complex_gemm(rng, update, conjugate=True)


def declare_dot(name, rows, n, dtype):
    """One float32 vector against `rows` vectors of `dtype`."""

    @nnpack(name=name, flops=2 * rows * n)
    def dot(rng):
        x, y, stride = normal(rng, n), normal(rng, rows, n).astype(dtype), n + 8
        sums = Out(y.astype(np.float64) @ x, dtype=np.float32)
        vectors = x.astype(np.float32), strided(y, stride, dtype)
        return *vectors, np.uint64(stride), sums, np.uint64(n)


for count in (1, 4, 8):
    declare_dot(f"nnp_sdotxf{count}__avx2", count, 1021, np.float32)
# NNPACK's half-precision dots are wrong unless the length is a multiple of 8.
declare_dot("nnp_shdotxf4__avx2", 4, 1024, np.float16)
