// Softmax: y = exp(x - max(x)) / sum(exp(x - max(x))).
#include <math.h>
#include <stdint.h>

#include "simd.h"

#ifdef HAVE_AVX2
// exp(x) for x <= 0, as 2^k * exp(r) with |r| <= ln(2) / 2.
static inline __m256 exp_nonpositive(__m256 x) {
    __m256 k = _mm256_round_ps(_mm256_mul_ps(x, _mm256_set1_ps(1.44269504f)),
                               _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    __m256 r = _mm256_fnmadd_ps(k, _mm256_set1_ps(0.69314718f), x);

    static const float taylor[] = {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f};
    __m256 exp_r = _mm256_set1_ps(taylor[0]);
    for (int i = 1; i < 7; i++)
        exp_r = _mm256_fmadd_ps(exp_r, r, _mm256_set1_ps(taylor[i]));

    __m256i exponent = _mm256_add_epi32(_mm256_cvtps_epi32(k), _mm256_set1_epi32(127));
    __m256 two_to_k = _mm256_castsi256_ps(_mm256_slli_epi32(exponent, 23));
    // Below -87, 2^k is about to leave the range of a float: the result is zero.
    __m256 underflow = _mm256_cmp_ps(x, _mm256_set1_ps(-87.0f), _CMP_LT_OQ);
    return _mm256_andnot_ps(underflow, _mm256_mul_ps(exp_r, two_to_k));
}
#endif

static float maximum(const float *x, uint64_t n) {
    float max = -INFINITY;
    uint64_t i = 0;
#ifdef HAVE_AVX2
    __m256 maxima = _mm256_set1_ps(max);
    for (; i < n - n % 8; i += 8)
        maxima = _mm256_max_ps(maxima, _mm256_loadu_ps(x + i));
    max = horizontal_max(maxima);
#endif
    for (; i < n; i++)
        max = x[i] > max ? x[i] : max;
    return max;
}

// Stores y = exp(x - max) and returns its sum.
static float exponentiate(const float *x, float *y, uint64_t n, float max) {
    float sum = 0.0f;
    uint64_t i = 0;
#ifdef HAVE_AVX2
    __m256 sums = _mm256_setzero_ps();
    for (; i < n - n % 8; i += 8) {
        __m256 v = exp_nonpositive(_mm256_sub_ps(_mm256_loadu_ps(x + i), _mm256_set1_ps(max)));
        _mm256_storeu_ps(y + i, v);
        sums = _mm256_add_ps(sums, v);
    }
    sum = horizontal_sum(sums);
#endif
    for (; i < n; i++) {
        y[i] = expf(x[i] - max);
        sum += y[i];
    }
    return sum;
}

void softmax(const float *x, float *y, uint64_t n) {
    float scale = 1.0f / exponentiate(x, y, n, maximum(x, n));
    for (uint64_t i = 0; i < n; i++)
        y[i] *= scale;
}
