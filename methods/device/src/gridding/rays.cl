// From lines [slice][view][kept], padded with zeros, to the samples of their rays, and back.
// Needs the FFT and layout.cl.
//
// A group takes two rays. Slices change fastest among groups, so that those in flight complete each other's cache
// lines.

INLINE float2 sample_of(float2 value, float2 factor, Ray ray, int bin) {
    const float half_turns = 2.0f * ray.turns * bin;
    value = times(value, factor);
    return times(ray.source & 1 ? conjugate(value) : value, pair(cospi(half_turns), sinpi(half_turns)));
}

KERNEL(THREADS) sample_rays(__global const float2* restrict twiddles, __global const float* restrict lines,
                            __global float2* restrict samples, __global const Ray* restrict rays,
                            __global const float2* restrict factors, uint first_slice, uint slices, int views, int kept,
                            int bins) {
    __local float2 room[ROOM];
    float2 x[SLOTS], y[SLOTS];
    const uint slice = (uint)get_group_id(0) % slices;
    const int ray = (uint)get_group_id(0) / slices * 2, next = min(ray + 1, views - 1);
    __global const float* upper = lines + ((size_t)(first_slice + slice) * views + rays[ray].source / 2) * kept;
    __global const float* lower = lines + ((size_t)(first_slice + slice) * views + rays[next].source / 2) * kept;

    EACH_INPUT x[slot] = index < kept ? pair(upper[index], lower[index]) : pair(0.0f, 0.0f);
    fft(x, room, twiddles);
    separate(x, y, room);
    EACH_OUTPUT if (IN_HALF) {
        const float2 factor = factors[index];
        samples[interleaved(ray * bins + index, slice, slices)] = sample_of(x[slot], factor, rays[ray], index);
        if (next > ray)
            samples[interleaved(next * bins + index, slice, slices)] = sample_of(y[slot], factor, rays[next], index);
    }
}

// The transpose of `sample_of`. The highest bin of an even length also stands for its mirror.
INLINE float2 value_of(float2 sample, float2 factor, Ray ray, int bin) {
    const float half_turns = 2.0f * ray.turns * bin;
    sample = times(sample, pair(cospi(half_turns), -sinpi(half_turns)));
    return (2 * bin == LEN ? 2.0f : 1.0f) * times(ray.source & 1 ? conjugate(sample) : sample, conjugate(factor));
}

KERNEL(THREADS) invert_rays(__global const float2* restrict twiddles, __global float* restrict lines,
                            __global const float2* restrict samples, __global const Ray* restrict rays,
                            __global const float2* restrict factors, uint first_slice, uint slices, int views, int kept,
                            int bins) {
    __local float2 room[ROOM];
    float2 x[SLOTS], y[SLOTS];
    const uint slice = (uint)get_group_id(0) % slices;
    const int ray = (uint)get_group_id(0) / slices * 2, next = min(ray + 1, views - 1);
    EACH_INPUT {
        x[slot] = y[slot] = pair(0.0f, 0.0f);
        if (IN_HALF) {
            const float2 factor = factors[index];
            x[slot] = value_of(samples[interleaved(ray * bins + index, slice, slices)], factor, rays[ray], index);
            y[slot] = value_of(samples[interleaved(next * bins + index, slice, slices)], factor, rays[next], index);
        }
    }
    combine(x, y, room);
    fft(x, room, twiddles);

    lines += (size_t)(first_slice + slice) * views * kept;
    EACH_OUTPUT if (index < kept) {
        lines[rays[ray].source / 2 * kept + index] = x[slot].x;
        if (next > ray) lines[rays[next].source / 2 * kept + index] = -x[slot].y;
    }
}
