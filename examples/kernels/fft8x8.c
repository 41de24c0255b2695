// Forward 2-D FFT of an 8x8 complex tile, in place. Real and imaginary parts lie in two planes.
#include "simd.h"

typedef struct {
    float re, im;
} Complex;

static inline Complex add(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
static inline Complex sub(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }

// Clockwise turns: multiplication by exp(-i pi / 2) and by exp(-i pi / 4).
static inline Complex turn_90(Complex a) { return (Complex){a.im, -a.re}; }
static inline Complex turn_45(Complex a) {
    const float sqrt_half = 0.70710678f;
    return (Complex){sqrt_half * (a.re + a.im), sqrt_half * (a.im - a.re)};
}

// The 4-point FFT of (a, b, c, d), stored in every second row.
static inline void fft4(Complex a, Complex b, Complex c, Complex d, float *re, float *im) {
    Complex y0 = add(add(a, c), add(b, d)), y1 = add(sub(a, c), turn_90(sub(b, d)));
    Complex y2 = sub(add(a, c), add(b, d)), y3 = sub(sub(a, c), turn_90(sub(b, d)));
    re[0] = y0.re, re[16] = y1.re, re[32] = y2.re, re[48] = y3.re;
    im[0] = y0.im, im[16] = y1.im, im[32] = y2.im, im[48] = y3.im;
}

// An 8-point FFT down each column. The compiler gives each column one lane of a vector.
static void fft_columns(float *restrict re, float *restrict im) {
    for (int j = 0; j < 8; j++) {
        Complex x[8];
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            x[i] = (Complex){re[8 * i + j], im[8 * i + j]};
        // Sums of the two halves give the even frequencies, turned differences the odd ones.
        fft4(add(x[0], x[4]), add(x[1], x[5]), add(x[2], x[6]), add(x[3], x[7]), re + j, im + j);
        fft4(sub(x[0], x[4]), turn_45(sub(x[1], x[5])), turn_90(sub(x[2], x[6])),
             turn_90(turn_45(sub(x[3], x[7]))), re + 8 + j, im + 8 + j);
    }
}

void fft8x8(float *re, float *im) {
    _Alignas(32) float re_transposed[64], im_transposed[64];
    fft_columns(re, im);
    transpose_8x8(re, re_transposed);
    transpose_8x8(im, im_transposed);
    fft_columns(re_transposed, im_transposed);
    transpose_8x8(re_transposed, re);
    transpose_8x8(im_transposed, im);
}
