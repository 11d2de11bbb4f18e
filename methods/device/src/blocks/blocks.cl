KERNEL(THREADS) convert_to_float(__global const uchar *restrict input, int type, __global float *restrict output, int count) {
    for (uint at = get_global_id(0); at < count; at += GROUPS * THREADS) output[at] = value_at(input, type, at);
}

// Zeroes NaN and infinity if `zeroes` is set. Each group counts, from `first` to `end`, those values and the watched ones.
KERNEL(THREADS) check_values(__global uchar *values, int type, int count, int first, int end, int zeroes, float watched_a,
                             float watched_b, __global uint *restrict counts) {
    __local uint zeroed[THREADS], watched[THREADS];
    uint own_zeroed = 0, own_watched = 0, thread = get_local_id(0);
    for (uint at = get_global_id(0); at < count; at += GROUPS * THREADS) {
        float value = value_at(values, type, at);
        uint counts_here = at >= first && at < end;
        if (zeroes && !isfinite(value)) {
            ((__global float *)values)[at] = value = 0;
            own_zeroed += counts_here;
        }
        if (value == watched_a || value == watched_b) own_watched += counts_here;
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
