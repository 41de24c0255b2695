// Input transform of the Winograd convolution F(6x6, 3x3): V = B^T D B for one 8x8 tile D.
#include "simd.h"

// out = B^T in. The compiler gives each column one lane of a vector.
static void transform_columns(const float *restrict in, float *restrict out) {
    for (int j = 0; j < 8; j++) {
        float d0 = in[j], d1 = in[8 + j], d2 = in[16 + j], d3 = in[24 + j];
        float d4 = in[32 + j], d5 = in[40 + j], d6 = in[48 + j], d7 = in[56 + j];
        out[j] = d0 - d6 + 5.25f * (d4 - d2);
        out[56 + j] = d7 - d1 + 5.25f * (d3 - d5);

        // Rows 1 to 6 of B^T come in pairs that differ only in the sign of the odd terms.
        float even = d2 - 4.25f * d4 + d6;
        float odd = d1 - 4.25f * d3 + d5;
        out[8 + j] = even + odd;
        out[16 + j] = even - odd;

        even = 0.25f * d2 - 1.25f * d4 + d6;
        odd = 0.5f * d1 - 2.5f * d3 + 2.0f * d5;
        out[24 + j] = even + odd;
        out[32 + j] = even - odd;

        even = 4.0f * d2 - 5.0f * d4 + d6;
        odd = 2.0f * d1 - 2.5f * d3 + 0.5f * d5;
        out[40 + j] = even + odd;
        out[48 + j] = even - odd;
    }
}

void winograd_f6k3(const float *tile, float *out) {
    _Alignas(32) float transformed[64], transposed[64];
    transform_columns(tile, transformed);
    transpose_8x8(transformed, transposed);
    transform_columns(transposed, transformed);
    transpose_8x8(transformed, out);
}
