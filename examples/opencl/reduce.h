#pragma once

/* The sum, or the largest, of one value from each of a group's GROUP work-items. All get it. */
static float reduce(local float *shared, float value, bool largest) {
    size_t self = get_local_id(0);
    shared[self] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t width = GROUP / 2; width > 0; width /= 2) {
        if (self < width) {
            float a = shared[self], b = shared[self + width];
            shared[self] = largest ? fmax(a, b) : a + b;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float result = shared[0];
    barrier(CLK_LOCAL_MEM_FENCE); /* the caller may use `shared` again */
    return result;
}
