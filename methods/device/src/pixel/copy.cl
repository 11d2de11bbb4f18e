// Copies `words` of four bytes, and `rest` bytes after them.
KERNEL(THREADS) copy_values(__global const uint *restrict input, __global uint *restrict output, uint words,
                            uint rest) {
    uint values[VALUES];
    EACH_VALUE values[slot] = FLAT_INDEX < words ? input[FLAT_INDEX] : 0;
    EACH_VALUE if (FLAT_INDEX < words) output[FLAT_INDEX] = values[slot];
    const size_t byte = get_global_id(0);
    if (byte < rest) ((__global uchar *)(output + words))[byte] = ((__global const uchar *)(input + words))[byte];
}
