KERNEL(THREADS) convert_to_float(__global const uchar *restrict input, int type, __global float *restrict output, uint count) {
    float values[VALUES];
    LOAD_VALUES(values, input, type, min(FLAT_INDEX, count - 1));
    EACH_VALUE if (FLAT_INDEX < count) output[FLAT_INDEX] = values[slot];
}

// Zeroes NaN and infinity if `zeroes` is set. Each group counts, from `first` to `end`, those values and the watched
// ones. There are few groups, so that there are few counts, and each goes round until the block is covered.
KERNEL(THREADS) check_values(__global uchar *block, int type, uint count, uint first, uint end, int zeroes,
                             float watched_a, float watched_b, int outside, uint groups,
                             __global uint *restrict counts) {
    __local uint zeroed[THREADS], watched[THREADS];
    uint own_zeroed = 0, own_watched = 0, thread = get_local_id(0);
    for (uint start = 0; start < count; start += groups * VALUES * THREADS) {
        // Past the end, a work-item loads its own first value again, since another may be zeroing the last one.
        uint own_first = start + (uint)get_group_id(0) * VALUES * THREADS + thread;
        if (own_first >= count) break;
        float values[VALUES];
        LOAD_VALUES(values, block, type, start + FLAT_INDEX < count ? start + FLAT_INDEX : own_first);
        EACH_VALUE if (start + FLAT_INDEX < count) {
            uint at = start + FLAT_INDEX, is_counted = at >= first && at < end;
            float value = values[slot];
            if (zeroes && !isfinite(value)) {
                ((__global float *)block)[at] = value = 0;
                own_zeroed += is_counted;
            }
            bool is_outside = value < watched_a || value > watched_b;
            if (outside ? is_outside : value == watched_a || value == watched_b) own_watched += is_counted;
        }
    }
    zeroed[thread] = own_zeroed;
    watched[thread] = own_watched;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread < 2) {
        uint sum = 0;
        for (int other = 0; other < THREADS; other++) sum += thread == 0 ? zeroed[other] : watched[other];
        counts[2 * get_group_id(0) + thread] = sum;
    }
}
