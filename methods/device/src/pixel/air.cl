// A group levels one line. Two of its work-items first take the means of the ends.
KERNEL(THREADS) level_by_air(__global float *values, uint columns, uint left_air, uint right_air, float least) {
    __local float means[2];
    const uint item = get_local_id(0);
    values += get_group_id(0) * (size_t)columns;
    if (item < 2) {
        const uint count = item ? right_air : left_air, first = item ? columns - count : 0;
        float sum = 0;
        for (uint column = first; column < first + count; column++) sum += values[column];
        means[item] = count > 0 ? sum / count : 0.0f;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    const float left = means[0] > 0 ? means[0] : means[1], right = means[1] > 0 ? means[1] : means[0];
    const float slope = (right - left) / (max(columns, 2u) - 1);
    for (uint column = item; column < columns; column += THREADS) {
        const float value = left > 0 ? values[column] / (left + slope * column) : 1.0f;
        values[column] = value < least ? least : value;
    }
}
