"""`InOut` checks a buffer that the kernel updates in place."""

import numpy as np

from kernelgate import InOut, kernel


# By convention, an FFT of N points counts as 5 N log2(N) operations.
@kernel(sources=["fft8x8.c"], flops=lambda: 5 * 64 * 6)
def fft8x8(rng):
    re = rng.standard_normal((8, 8), dtype=np.float32)
    im = rng.standard_normal((8, 8), dtype=np.float32)
    spectrum = np.fft.fft2(re.astype(np.float64) + 1j * im.astype(np.float64))
    return InOut(re, spectrum.real.astype(np.float32)), InOut(im, spectrum.imag.astype(np.float32))
