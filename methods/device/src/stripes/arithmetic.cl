// Arithmetic that rounds as the CPU's does. A last bit can change the order of a sort, or whether a column is flagged.

#pragma OPENCL FP_CONTRACT OFF

// OpenCL lets a division be wrong by 2.5 units in the last place, and one step of Newton's method mends that.
INLINE float quotient(float numerator, float denominator) {
    const float rough = numerator / denominator, refined = rough + fma(-rough, denominator, numerator) / denominator;
    return isfinite(refined) ? refined : rough;
}

// A long sum stands in for a double. It is the sum of floats in `x`, and what rounding has taken from that in `y`.
INLINE float2 add_exactly(float2 sum, float term) {
    const float total = sum.x + term, part = total - sum.x;
    return pair(total, sum.y + ((sum.x - (total - part)) + (term - part)));
}

// A long sum divided by `count`, as a float.
INLINE float rounded_mean(float2 sum, float count) {
    const float rough = sum.x / count;
    return isfinite(rough) ? rough + (fma(-rough, count, sum.x) + sum.y) / count : rough;
}

// Adds up two long sums from each work-item, and leaves the totals in the first two places of `sums`.
INLINE void add_over_group(LOCAL_POINTER float2 *sums, float2 one, float2 other) {
    const int item = get_local_id(0);
    sums[2 * item] = one, sums[2 * item + 1] = other;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int remaining = THREADS; remaining > 1; remaining /= 2) {
        if (item < remaining) {
            const float2 term = sums[item + remaining], sum = add_exactly(sums[item], term.x);
            sums[item] = pair(sum.x, sum.y + term.y);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
