// Dot product of two quantised vectors. Each block of 32 values in [-127, 127] has one scale.
#include <stdint.h>

#include "simd.h"

enum { BLOCK = 32 };

float dot_q8(const int8_t *x, const float *x_scales, const int8_t *y, const float *y_scales,
             uint64_t blocks) {
#ifdef HAVE_AVX2
    __m256 sums = _mm256_setzero_ps();
    for (uint64_t b = 0; b < blocks; b++, x += BLOCK, y += BLOCK) {
        __m256i vx = _mm256_loadu_si256((const __m256i *)x);
        __m256i vy = _mm256_loadu_si256((const __m256i *)y);
        // maddubs multiplies unsigned by signed bytes, so the sign of x moves over to y.
        __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(vx), _mm256_sign_epi8(vy, vx));
        __m256i quads = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
        __m256 scale = _mm256_set1_ps(x_scales[b] * y_scales[b]);
        sums = _mm256_fmadd_ps(scale, _mm256_cvtepi32_ps(quads), sums);
    }
    return horizontal_sum(sums);
#else
    float sum = 0.0f;
    for (uint64_t b = 0; b < blocks; b++, x += BLOCK, y += BLOCK) {
        int32_t dot = 0;
        for (int i = 0; i < BLOCK; i++)
            dot += x[i] * y[i];
        sum += x_scales[b] * y_scales[b] * (float)dot;
    }
    return sum;
#endif
}
