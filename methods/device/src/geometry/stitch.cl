// Goes `done` of `steps` from one value to another. Counts round down, in integers because a float has too few bits.
INLINE float cross_fade(float from, float to, int done, int steps, int type) {
    if (type == FLOAT32) return from + (to - from) * ((float)done / (float)steps);
    return (float)(((ulong)from * (steps - done) + (ulong)to * done) / steps);
}

// Joins sinograms of `views` x `columns` into ones of `views / 2` x `width`. A work-item makes one column of VALUES
// projections. The second half turn is mirrored, and is the left part if `axis_left`.
KERNEL(THREADS) join_half_turns(__global const uchar *restrict input, __global uchar *restrict output, int type,
                                uint views, int columns, int width, int overlap, int padding, int axis_left) {
    const uint joined = views / 2, runs = (joined + VALUES - 1) / VALUES, strips = (width + THREADS - 1) / THREADS;
    const uint group = get_group_id(0), view = group / strips % runs * VALUES, slice = group / strips / runs;
    const int column = group % strips * THREADS + (uint)get_local_id(0);
    if (column >= width) return;

    // The column within each part. A gap repeats the last column of the left part.
    const int at = clamp(column - padding, 0, width - 2 * padding - 1);
    const int in_left = min(at, columns - 1), in_right = at - (columns - overlap);
    const bool has_right = in_right >= 0, has_left = at < columns || !has_right;
    const uint direct = slice * views * columns, mirrored = direct + joined * columns + columns - 1;
    const uint left = axis_left ? mirrored - in_left : direct + in_left;
    const uint right = axis_left ? direct + in_right : mirrored - in_right;

    float values[VALUES], others[VALUES];
    LOAD_VALUES(values, input, type, (has_left ? left : right) + min(view + slot, joined - 1) * columns)
    if (has_left && has_right) {
        LOAD_VALUES(others, input, type, right + min(view + slot, joined - 1) * columns)
        EACH_VALUE values[slot] = cross_fade(values[slot], others[slot], in_right, max(overlap - 1, 1), type);
    }
    EACH_VALUE if (view + slot < joined) {
        store_pixel(output, type, (slice * joined + view + slot) * width + column, values[slot]);
    }
}
