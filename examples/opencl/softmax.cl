#include "reduce.h"

/* One work-group takes the row. Subtracting the maximum keeps exp from overflowing. */
kernel void cl_softmax(global const float *x, global float *y, ulong n) {
    local float shared[GROUP];
    float top = -INFINITY, sum = 0;
    for (ulong i = get_local_id(0); i < n; i += GROUP) top = fmax(top, x[i]);
    top = reduce(shared, top, true);
    for (ulong i = get_local_id(0); i < n; i += GROUP) sum += y[i] = exp(x[i] - top);
    sum = reduce(shared, sum, false);
    for (ulong i = get_local_id(0); i < n; i += GROUP) y[i] /= sum;
}
