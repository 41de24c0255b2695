// RMS normalisation: y = x / sqrt(mean(x^2) + 1e-5).
#include <math.h>
#include <stdint.h>

#include "simd.h"

static float sum_of_squares(const float *x, uint64_t n) {
    float sum = 0.0f;
    uint64_t i = 0;
#ifdef HAVE_AVX2
    // Four independent sums hide the latency of the multiply-add.
    __m256 sums[4] = {0};
    for (; i < n - n % 32; i += 32) {
        for (int j = 0; j < 4; j++) {
            __m256 v = _mm256_loadu_ps(x + i + 8 * j);
            sums[j] = _mm256_fmadd_ps(v, v, sums[j]);
        }
    }
    sum = horizontal_sum(
        _mm256_add_ps(_mm256_add_ps(sums[0], sums[1]), _mm256_add_ps(sums[2], sums[3])));
#endif
    for (; i < n; i++)
        sum += x[i] * x[i];
    return sum;
}

void rms_norm(const float *x, float *y, uint64_t n) {
    float scale = 1.0f / sqrtf(sum_of_squares(x, n) / (float)n + 1e-5f);
    for (uint64_t i = 0; i < n; i++)
        y[i] = x[i] * scale;
}
