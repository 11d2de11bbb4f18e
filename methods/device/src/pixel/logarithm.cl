KERNEL(THREADS) minus_log(__global const float *restrict input, __global float *restrict output, int count) {
    uint at = get_global_id(0);
    if (at < count) output[at] = -log(input[at]);
}
