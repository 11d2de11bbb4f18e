// Zero gives infinity, and a negative value NaN.
KERNEL(THREADS) minus_log(__global const float *restrict input, __global float *restrict output, uint count) {
    float values[VALUES];
    EACH_VALUE values[slot] = input[min(FLAT_INDEX, count - 1)];
    EACH_VALUE if (FLAT_INDEX < count) output[FLAT_INDEX] = -log(values[slot]);
}
