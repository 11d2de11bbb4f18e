// `spans` holds the start and the end of each range of lines, and then of each range of columns.
KERNEL(THREADS) picture_cell_means(__global const uchar *restrict values, int type, int first, int width,
                                   __global const int *restrict spans, int lines, int columns,
                                   __global float *restrict means, int offset) {
    int cell = get_global_id(0);
    if (cell >= lines * columns) return;
    int down = 2 * (cell / columns), across = 2 * (lines + cell % columns);
    int top = spans[down], bottom = spans[down + 1], left = spans[across], right = spans[across + 1];
    float sum = 0;
    for (int line = top; line < bottom; line++)
        for (int column = left; column < right; column++) {
            float value[VALUES];
            LOAD_VALUES(value, values, type, first + line * width + column);
            sum += value[0];
        }
    // A division need not be exact on a device, and a sweep's image holds the values themselves.
    int count = (bottom - top) * (right - left);
    means[offset + cell] = count == 1 ? sum : sum / count;
}
