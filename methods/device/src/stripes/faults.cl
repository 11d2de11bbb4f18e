// Finding and mending the faulty columns of sinograms [slice][view][column] (Vo, Atwood and Drakopoulos 2018).
//
// The sinograms start at the slice `first` of their buffer. What is known of the columns is kept as [slice][column].
// Most kernels have a work-item for each column, a band of BAND views on axis 1, and the slice on axis 2.

// A ratio that stays finite: 1 where nothing can be told.
INLINE float ratio(float value, float background) {
    const float result = quotient(value, background);
    return isfinite(result) ? result : 1.0f;
}

KERNEL(THREADS) copy_sinograms(__global const float *restrict input, __global float *restrict output, int first,
                               int views, int columns) {
    const int column = get_global_id(0), start = get_group_id(1) * BAND, end = min(start + BAND, views);
    if (column >= columns) return;
    const int origin = (first + get_group_id(2)) * views * columns + column;
    for (int view = start; view < end; view++) output[origin + view * columns] = input[origin + view * columns];
}

// Sums the distance of each value from its running mean, into [slice][band][column].
KERNEL(THREADS) band_roughness(__global const float *restrict sinograms, __global float *restrict sums, int first,
                               int views, int columns) {
    const int column = get_global_id(0), band = get_group_id(1), slice = get_group_id(2), start = band * BAND;
    if (column >= columns) return;
    sinograms += (first + slice) * views * columns + column;
    float window[MEAN_WINDOW], sum = 0;
    UNROLL for (int i = 1; i < MEAN_WINDOW; i++)
        window[i] = sinograms[symmetric(start + i - 1 - MEAN_WINDOW / 2, views) * columns];
    for (int view = start; view < min(start + BAND, views); view++) {
        UNROLL for (int i = 1; i < MEAN_WINDOW; i++) window[i - 1] = window[i];
        window[MEAN_WINDOW - 1] = sinograms[symmetric(view + MEAN_WINDOW - 1 - MEAN_WINDOW / 2, views) * columns];
        // Differences come first, so that a constant column has no roughness at all.
        float excess = 0;
        UNROLL for (int i = 0; i < MEAN_WINDOW; i++) excess += window[i] - window[MEAN_WINDOW / 2];
        sum += fabs(excess) * (1.0f / MEAN_WINDOW);
    }
    sums[(slice * get_num_groups(1) + band) * columns + column] = sum;
}

KERNEL(THREADS) total_roughness(__global const float *restrict sums, __global float *restrict roughness, int bands,
                                int columns) {
    const int column = get_global_id(0), slice = get_group_id(2);
    if (column >= columns) return;
    float2 sum = pair(0, 0);
    for (int band = 0; band < bands; band++) sum = add_exactly(sum, sums[(slice * bands + band) * columns + column]);
    roughness[slice * columns + column] = rounded_mean(sum, 1);
}

// Replaces the usual roughness around each column by the ratio of the column's own to it.
KERNEL(THREADS) roughness_ratios(__global const float *restrict roughness, __global float *restrict usual,
                                 int columns) {
    const int column = get_global_id(0), at = get_group_id(2) * columns + column;
    if (column < columns) usual[at] = ratio(roughness[at], usual[at]);
}

// A group compares the means of one column of two tables [slice][column][rank], over the ranks from `start` to `end`.
KERNEL(THREADS) column_gains(__global const float *restrict sorted, __global const float *restrict medians,
                             __global float *restrict gains, int views, int start, int end) {
    __local float2 sums[2 * THREADS];
    const int line = get_group_id(0);
    float2 own = pair(0, 0), usual = pair(0, 0);
    for (int rank = start + get_local_id(0); rank < end; rank += THREADS)
        own = add_exactly(own, sorted[line * views + rank]), usual = add_exactly(usual, medians[line * views + rank]);
    add_over_group(sums, own, usual);
    if (get_local_id(0) == 0)
        gains[line] = ratio(rounded_mean(sums[0], end - start), rounded_mean(sums[1], end - start));
}

// Puts a slice's ratios in falling order. They are few, so each work-item counts those that precede its own.
KERNEL(THREADS) sort_ratios(__global const float *restrict ratios, __global float *restrict sorted, int columns) {
    const int column = get_global_id(0), origin = get_group_id(2) * columns;
    if (column >= columns) return;
    const int own = key_of(ratios[origin + column]);
    int rank = 0;
    // Equal ratios of earlier columns come first. Ratios are finite, so the key does not overflow.
    _Pragma("unroll 8") for (int other = 0; other < columns; other++)
        rank += key_of(ratios[origin + other]) + (other < column) > own;
    sorted[origin + rank] = float_of(own);
}

// A group fits a line to the sorted ratios of a slice, from the rank `start` to `end`. It flags the ratios that lie
// far beyond that line, and their neighbours. Ratios are taken relative to the middle one, so that floats suffice.
KERNEL(THREADS) flag_outlying_columns(__global const float *restrict ratios, __global const float *restrict sorted,
                                      __global int *restrict flagged, int columns, int start, int end, float snr,
                                      float least_noise) {
    __local float2 sums[2 * THREADS];
    const int item = get_local_id(0), origin = get_group_id(0) * columns;
    ratios += origin, sorted += origin, flagged += origin;
    const float count = end - start, centre = 0.5f * (start + end - 1), middle = sorted[columns / 2];
    float2 sum = pair(0, 0), moment = pair(0, 0);
    for (int rank = start + item; rank < end; rank += THREADS) {
        const float excess = sorted[rank] - middle;
        sum = add_exactly(sum, excess), moment = add_exactly(moment, (rank - centre) * excess);
    }
    add_over_group(sums, sum, moment);
    const float mean = rounded_mean(sums[0], count), slope = rounded_mean(sums[1], count * (count * count - 1) / 12);
    const float top = mean - slope * centre, bottom = mean + slope * (columns - 1 - centre);
    const float noise = fmax(fabs(top - bottom), least_noise), margin = 0.5f * noise * snr;
    const bool any_high = count >= 2 && fabs(sorted[0] - middle - top) / noise >= snr;
    const bool any_low = count >= 2 && fabs(sorted[columns - 1] - middle - bottom) / noise >= snr;
    for (int column = item; column < columns; column += THREADS) {
        int found = 0;
        UNROLL for (int step = -1; step <= 1; step++) {
            const float excess = ratios[clamp(column + step, 0, columns - 1)] - middle;
            found |= (any_high && excess > top + margin) || (any_low && excess <= bottom - margin);
        }
        flagged[column] = found;
    }
}

INLINE bool is_gap(__global const int *restrict flagged, int column, int columns) {
    return column >= EDGE_COLUMNS && column + EDGE_COLUMNS < columns && flagged[column];
}

// Replaces flagged columns by a line between the nearest others, which no work-item writes.
KERNEL(THREADS) interpolate_columns(__global float *sinograms, __global const int *restrict flagged, int first,
                                    int views, int columns) {
    const int column = get_global_id(0), start = get_group_id(1) * BAND, slice = get_group_id(2);
    flagged += slice * columns;
    if (!is_gap(flagged, column, columns)) return;
    int left = column - 1, right = column + 1;
    while (is_gap(flagged, left, columns)) left--;
    while (is_gap(flagged, right, columns)) right++;
    for (int view = start; view < min(start + BAND, views); view++) {
        __global float *row = sinograms + ((first + slice) * views + view) * columns;
        row[column] = row[left] + quotient(row[right] - row[left], right - left) * (column - left);
    }
}

KERNEL(THREADS) divide_by_gains(__global float *restrict sinograms, __global const float *restrict gains, int first,
                                int views, int columns) {
    const int column = get_global_id(0), start = get_group_id(1) * BAND, slice = get_group_id(2);
    if (column >= columns) return;
    const float gain = gains[slice * columns + column];
    sinograms += (first + slice) * views * columns + column;
    for (int view = start; view < min(start + BAND, views); view++)
        sinograms[view * columns] = quotient(sinograms[view * columns], gain);
}
