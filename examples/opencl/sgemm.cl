/* C = A B, row-major. A work-item keeps a tile of ROWS by 8 elements of C in registers. */

/* Eight columns of a row of B, with zeros past its end. */
static float8 columns(global const float *row, ulong first, ulong n) {
    if (first + 8 <= n) return vload8(0, row + first);
    float edge[8] = {0};
    for (ulong j = first; j < n; j++) edge[j - first] = row[j];
    return vload8(0, edge);
}

kernel void cl_sgemm(global const float *a, global const float *b, global float *c,
                     ulong m, ulong n, ulong k) {
    ulong left = 8 * get_global_id(0), top = ROWS * get_global_id(1);
    float8 sums[ROWS] = {0};
    for (ulong p = 0; p < k; p++) {
        float8 from_b = columns(b + p * n, left, n);
#pragma unroll
        for (int i = 0; i < ROWS; i++) sums[i] += a[(top + i < m ? top + i : top) * k + p] * from_b;
    }
    for (int i = 0; i < ROWS && top + i < m; i++) {
        float row[8];
        vstore8(sums[i], 0, row);
        for (int j = 0; j < 8 && left + j < n; j++) c[(top + i) * n + left + j] = row[j];
    }
}
