// Sinograms are [slice][view][column]. Summaries and corrections are [slice][line][column], with the lines of the CPU's.

KERNEL(THREADS) summarise_sectors(__global const float *restrict sinograms, __global float *restrict summaries,
                                  __global const int *restrict order, int first, int views, int columns) {
    const int column = get_global_id(0), sector = get_group_id(1), slice = get_group_id(2);
    if (column >= columns) return;
    const int start = sector * views / SECTORS, end = (sector + 1) * views / SECTORS;
    sinograms += (first + slice) * views * columns + column;
    float sum = 0, change = 0, before = sinograms[order[start] * columns];
    for (int rank = start; rank < end; rank++) {
        const float value = sinograms[order[rank] * columns];
        sum += value;
        change += fabs(value - before);
        before = value;
    }
    summaries += (2 * slice * SECTORS + sector) * columns + column;
    summaries[0] = quotient(sum, end - start);
    summaries[SECTORS * columns] = quotient(change, end - start - 1);
}

INLINE float corrected(float value, __global const float *terms, int columns, float share, int multiplies) {
    const float term = terms[0] + share * (terms[columns] - terms[0]);
    return multiplies ? value * term : value + term;
}

// A work-item corrects BAND views of one column.
KERNEL(THREADS) correct_defects(__global const float *restrict input, __global float *restrict output,
                                __global const float *restrict corrections, __global const int *restrict order,
                                int first_input, int first_output, int views, int columns, int multiplies) {
    const int column = get_global_id(0), start = get_group_id(1) * BAND, slice = get_group_id(2);
    if (column >= columns) return;
    input += (first_input + slice) * views * columns;
    output += (first_output + slice) * views * columns;
    corrections += slice * (SECTORS + 2) * columns;
    const int left = corrections[SECTORS * columns + column], right = corrections[(SECTORS + 1) * columns + column];
    for (int rank = start; rank < min(start + BAND, views); rank++) {
        const int view = order[rank];
        const float place = clamp(quotient((rank + 0.5f) * SECTORS, views) - 0.5f, 0.0f, SECTORS - 1.0f);
        const int sector = min((int)place, SECTORS - 2);
        __global const float *line = input + view * columns, *terms = corrections + sector * columns;
        float value = corrected(line[left], terms + left, columns, place - sector, multiplies);
        if (left < right) {
            const float other = corrected(line[right], terms + right, columns, place - sector, multiplies);
            value += quotient(column - left, right - left) * (other - value);
        }
        output[view * columns + column] = value;
    }
}
