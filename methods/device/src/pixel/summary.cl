// A summary is the least value, the greatest, a sum, and what rounding has taken from that sum.

// The two parts of the sum stand in for a double (Knuth's two-sum).
INLINE float4 merge_summaries(float4 a, float4 b) {
    const float sum = a.z + b.z, from_b = sum - a.z;
    const float lost = (a.z - (sum - from_b)) + (b.z - from_b);
    return quad(fmin(a.x, b.x), fmax(a.y, b.y), sum, a.w + b.w + lost);
}

// A group summarises one of the `pieces` of a slice of `count` values, in `rounds`. The sums are of the values times
// `scale`. NaN and infinity count as 0.
KERNEL(THREADS) summarise(__global const uchar *restrict input, __global float4 *restrict summaries, int type,
                          uint first_slice, uint count, uint pieces, uint rounds, float scale) {
    __local float4 partials[THREADS];
    const uint item = get_local_id(0), group = get_group_id(0), slice = (first_slice + group / pieces) * count;
    float4 own = quad(INFINITY, -INFINITY, 0.0f, 0.0f);
    uint first = group % pieces * rounds * VALUES * THREADS + item;
    for (uint done = 0; done < rounds && first < count; done++, first += VALUES * THREADS) {
        float values[VALUES];
        LOAD_VALUES(values, input, type, slice + min(first + slot * THREADS, count - 1))
        EACH_VALUE if (first + slot * THREADS < count) {
            const float value = isfinite(values[slot]) ? values[slot] : 0.0f;
            own = merge_summaries(own, quad(value, value, value * scale, 0.0f));
        }
    }
    partials[item] = own;
    for (uint active = THREADS / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < active) partials[item] = merge_summaries(partials[item], partials[item + active]);
    }
    if (item == 0) summaries[group] = partials[0];
}
