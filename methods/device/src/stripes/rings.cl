// Subtracting one number from each column of sinograms [slice][view][column], which start at the slice `first`.
// A profile is the mean of one of SECTORS parts of the views. Profiles are kept as [slice][sector][column].

KERNEL(THREADS) sector_profiles(__global const float *restrict sinograms, __global float *restrict profiles, int first,
                                int views, int columns) {
    const int column = get_global_id(0), sector = get_group_id(1), slice = get_group_id(2);
    if (column >= columns) return;
    const int start = sector * views / SECTORS, end = (sector + 1) * views / SECTORS;
    sinograms += (first + slice) * views * columns + column;
    float sum = 0;
    _Pragma("unroll 8") for (int view = start; view < end; view++) sum += sinograms[view * columns];
    profiles[(slice * SECTORS + sector) * columns + column] = quotient(sum, end - start);
}

KERNEL(THREADS) profile_slopes(__global const float *restrict profiles, __global float *restrict slopes, int columns) {
    const int column = get_global_id(0), at = (get_group_id(2) * SECTORS + get_group_id(1)) * columns + column;
    if (column < columns) slopes[at] = column > 0 ? profiles[at] - profiles[at - 1] : 0.0f;
}

// A group subtracts the running sum of `slopes` from one profile. Each work-item takes some consecutive columns.
KERNEL(THREADS) level_profiles(__global const float *restrict slopes, __global float *restrict profiles, int columns) {
    __local float sums[THREADS];
    const int item = get_local_id(0), share = (columns + THREADS - 1) / THREADS;
    const int origin = get_group_id(0) * columns, start = item * share, end = min(start + share, columns);
    float sum = 0;
    for (int column = start; column < end; column++) sum += slopes[origin + column];
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    float level = 0;
    for (int earlier = 0; earlier < item; earlier++) level += sums[earlier];
    for (int column = start; column < end; column++) {
        level += slopes[origin + column];
        profiles[origin + column] -= level;
    }
}

// Subtracts, from BAND views, the median over the sectors of how far a column stands out of its profile.
KERNEL(THREADS) subtract_rings(__global const float *restrict input, __global float *restrict output,
                               __global const float *restrict profiles, __global const float *restrict smooth,
                               int first, int views, int columns) {
    const int column = get_global_id(0), start = get_group_id(1) * BAND, slice = get_group_id(2);
    if (column >= columns) return;
    int votes[SECTORS];
    UNROLL for (int sector = 0; sector < SECTORS; sector++) {
        const int at = (slice * SECTORS + sector) * columns + column;
        votes[sector] = key_of(profiles[at] - smooth[at]);
    }
    UNROLL for (int end = SECTORS - 1; end >= SECTORS / 2; end--) {
        UNROLL for (int i = 0; i < end; i++) sort_2(votes, i, i + 1);
    }
    const float stripe = float_of(votes[SECTORS / 2]);
    const int origin = (first + slice) * views * columns + column;
    for (int view = start; view < min(start + BAND, views); view++)
        output[origin + view * columns] = input[origin + view * columns] - stripe;
}
