// Matrix product C = A B, row-major: A is m x k, B is k x n and C is m x n.
//
// Blocks of A (MC x KC) and B (KC x NC) are copied into strips that stay in cache and are read
// in order. A micro-kernel multiplies two strips into an MR x NR tile that stays in registers.
#include <stdint.h>
#include <string.h>

enum { MR = 6, NR = 16, MC = 96, NC = 256, KC = 256 };

#if defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>

// tile += a b. The 12 sums, 2 vectors of b and 1 of a take 15 of the 16 registers.
static void micro_kernel(const float *a, const float *b, uint64_t depth, float *tile,
                         uint64_t stride) {
    __m256 left[MR], right[MR];
    for (int i = 0; i < MR; i++)
        left[i] = right[i] = _mm256_setzero_ps();
    for (uint64_t p = 0; p < depth; p++, a += MR, b += NR) {
        __m256 b_left = _mm256_loadu_ps(b), b_right = _mm256_loadu_ps(b + 8);
        for (int i = 0; i < MR; i++) {
            __m256 a_i = _mm256_set1_ps(a[i]);
            left[i] = _mm256_fmadd_ps(a_i, b_left, left[i]);
            right[i] = _mm256_fmadd_ps(a_i, b_right, right[i]);
        }
    }
    for (int i = 0; i < MR; i++, tile += stride) {
        _mm256_storeu_ps(tile, _mm256_add_ps(_mm256_loadu_ps(tile), left[i]));
        _mm256_storeu_ps(tile + 8, _mm256_add_ps(_mm256_loadu_ps(tile + 8), right[i]));
    }
}
#else
// tile += a b, one row at a time: a row's sums fit in the registers of any vector unit.
static void micro_kernel(const float *a, const float *b, uint64_t depth, float *tile,
                         uint64_t stride) {
    for (int i = 0; i < MR; i++, tile += stride) {
        float sums[NR] = {0};
        for (uint64_t p = 0; p < depth; p++)
#pragma GCC unroll 16
            for (int j = 0; j < NR; j++)
                sums[j] += a[p * MR + i] * b[p * NR + j];
        for (int j = 0; j < NR; j++)
            tile[j] += sums[j];
    }
}
#endif

static uint64_t min(uint64_t a, uint64_t b) { return a < b ? a : b; }

// Strips of MR rows, column by column. Zeros fill out the last strip.
static void pack_a(const float *a, uint64_t stride, uint64_t rows, uint64_t depth, float *out) {
    for (uint64_t top = 0; top < rows; top += MR)
        for (uint64_t p = 0; p < depth; p++)
            for (uint64_t i = 0; i < MR; i++)
                *out++ = top + i < rows ? a[(top + i) * stride + p] : 0.0f;
}

// Strips of NR columns, row by row. Zeros fill out the last strip.
static void pack_b(const float *b, uint64_t stride, uint64_t cols, uint64_t depth, float *out) {
    for (uint64_t left = 0; left < cols; left += NR) {
        for (uint64_t p = 0; p < depth; p++, out += NR) {
            const float *row = b + p * stride + left;
            if (left + NR <= cols)
                memcpy(out, row, NR * sizeof *out);
            else
                for (uint64_t j = 0; j < NR; j++)
                    out[j] = left + j < cols ? row[j] : 0.0f;
        }
    }
}

// c += a b, for one packed block of each.
static void multiply_block(const float *a, const float *b, float *c, uint64_t stride,
                           uint64_t rows, uint64_t cols, uint64_t depth) {
    for (uint64_t left = 0; left < cols; left += NR) {
        for (uint64_t top = 0; top < rows; top += MR) {
            const float *a_strip = a + top * depth, *b_strip = b + left * depth;
            float *tile = c + top * stride + left;
            if (top + MR <= rows && left + NR <= cols) {
                micro_kernel(a_strip, b_strip, depth, tile, stride);
                continue;
            }
            // This tile hangs over the edge of C: compute it aside and keep the part inside.
            float edge[MR * NR] = {0};
            micro_kernel(a_strip, b_strip, depth, edge, NR);
            for (uint64_t i = 0; i < min(MR, rows - top); i++)
                for (uint64_t j = 0; j < min(NR, cols - left); j++)
                    tile[i * stride + j] += edge[i * NR + j];
        }
    }
}

// `scratch` holds (MC + NC) * KC floats.
void sgemm(const float *a, const float *b, float *c, float *scratch, uint64_t m, uint64_t n,
           uint64_t k) {
    float *packed_a = scratch, *packed_b = scratch + MC * KC;
    memset(c, 0, m * n * sizeof *c);
    for (uint64_t j = 0; j < n; j += NC) {
        for (uint64_t p = 0; p < k; p += KC) {
            uint64_t cols = min(NC, n - j), depth = min(KC, k - p);
            pack_b(b + p * n + j, n, cols, depth, packed_b);
            for (uint64_t i = 0; i < m; i += MC) {
                uint64_t rows = min(MC, m - i);
                pack_a(a + i * k + p, k, rows, depth, packed_a);
                multiply_block(packed_a, packed_b, c + i * n + j, n, rows, cols, depth);
            }
        }
    }
}
