// Vector helpers that the example kernels share. Only the transpose exists without HAVE_AVX2.
#ifndef SIMD_H
#define SIMD_H

#if defined(__AVX2__) && defined(__FMA__)
#define HAVE_AVX2 1
#include <immintrin.h>

static inline float horizontal_sum(__m256 v) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

static inline float horizontal_max(__m256 v) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

static inline void transpose_8x8(const float *restrict in, float *restrict out) {
    for (int j = 0; j < 8; j += 4) {
        // Rows i and i + 4 share a register, so one 4x4 transpose serves both halves.
        __m256 r[4];
        for (int i = 0; i < 4; i++)
            r[i] = _mm256_loadu2_m128(in + 8 * (i + 4) + j, in + 8 * i + j);
        __m256 low01 = _mm256_unpacklo_ps(r[0], r[1]), high01 = _mm256_unpackhi_ps(r[0], r[1]);
        __m256 low23 = _mm256_unpacklo_ps(r[2], r[3]), high23 = _mm256_unpackhi_ps(r[2], r[3]);
        _mm256_storeu_ps(out + 8 * (j + 0), _mm256_shuffle_ps(low01, low23, 0x44));
        _mm256_storeu_ps(out + 8 * (j + 1), _mm256_shuffle_ps(low01, low23, 0xee));
        _mm256_storeu_ps(out + 8 * (j + 2), _mm256_shuffle_ps(high01, high23, 0x44));
        _mm256_storeu_ps(out + 8 * (j + 3), _mm256_shuffle_ps(high01, high23, 0xee));
    }
}
#else
static inline void transpose_8x8(const float *restrict in, float *restrict out) {
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++)
            out[8 * j + i] = in[8 * i + j];
}
#endif

#endif
