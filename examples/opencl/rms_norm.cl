#include "reduce.h"

/* One work-group normalises the row. */
kernel void cl_rms_norm(global const float *x, global float *y, ulong n) {
    local float shared[GROUP];
    float squares = 0;
    for (ulong i = get_local_id(0); i < n; i += GROUP) squares += x[i] * x[i];
    float scale = rsqrt(reduce(shared, squares, false) / n + 1e-5f);
    for (ulong i = get_local_id(0); i < n; i += GROUP) y[i] = x[i] * scale;
}
