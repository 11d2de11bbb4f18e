// Maps `low` to `high` onto 0 to `largest`, rounding down. `top` is `largest` as a float, which may exceed it.
KERNEL(THREADS) quantise(__global const float *restrict input, __global uchar *restrict output, int type, uint count,
                         float low, float high, float factor, float top, uint largest) {
    float values[VALUES];
    EACH_VALUE values[slot] = input[min(FLAT_INDEX, count - 1)];
    EACH_VALUE if (FLAT_INDEX < count) {
        float value = isfinite(values[slot]) ? values[slot] : 0.0f;
        value = value < high ? value : high;
        value = value > low ? value : low;
        const float scaled = (value - low) * factor;
        const uint integer = scaled < top ? (uint)scaled : largest;
        if (type == UINT8) output[FLAT_INDEX] = (uchar)integer;
        else if (type == UINT16) ((__global ushort *)output)[FLAT_INDEX] = (ushort)integer;
        else ((__global uint *)output)[FLAT_INDEX] = integer;
    }
}
