// A filtered view's value in a column and the next, or 0 beyond the rows that are held.
INLINE float between(__global const float *restrict line, int row, int rows, int stride, float share) {
    if (row < 0 || row >= rows) return 0.0f;
    const float left = line[row * stride];
    return fma(line[row * stride + 1] - left, share, left);
}

// Adds `count` views, given as [row][view][column] from the detector's row `top` on, to `depth` slices of the volume.
// The first of those is slice `first` of the whole volume, and slice `offset` of the block. A work-item keeps RUN voxels
// above each other in registers. Each adds its views in order, from its own coordinates, so slabs change no bit.
KERNEL(THREADS) back_project_cone(__global const float *restrict views, __global float *restrict volume,
                                  __global const float2 *restrict turns, __global const uint *restrict inside,
                                  int first_view, int count, int top, int rows, int columns, int first, int offset,
                                  int depth, int height, int width, float axis_y, float axis_x, float centre,
                                  float distance, float source_row, float source_slice) {
    // A group is a square of voxels, whose shadow stays small from every side.
    const int column = get_group_id(0) * SIDE + (uint)get_local_id(0) % SIDE;
    const int row = get_group_id(1) * SIDE + (uint)get_local_id(0) / SIDE, start = get_group_id(2) * RUN;
    if (column >= width || row >= height) return;
    __global float *voxels = volume + ((offset + start) * height + row) * width + column;

    float sums[RUN];
    UNROLL for (int at = 0; at < RUN; at++) {
        sums[at] = first_view > 0 && start + at < depth ? voxels[at * height * width] : 0.0f;
    }
    const bool is_inside = (uint)column >= inside[2 * row] && (uint)column < inside[2 * row + 1];
    const float x = column - axis_x, y = row - axis_y;
    for (int view = 0; view < (is_inside ? count : 0); view++) {
        const float sine = turns[first_view + view].x, cosine = turns[first_view + view].y;
        const float zoom = distance / (distance - fma(sine, x, cosine * y));
        const float seen = fma(zoom, fma(cosine, x, -sine * y), centre);
        const float left = clamp(floor(seen), 0.0f, columns - 2.0f);
        __global const float *line = views + view * columns + (int)left;
        UNROLL for (int at = 0; at < RUN; at++) {
            const float below = (first + start + at) - source_slice;
            const float place = clamp(fma(zoom, below, source_row), top - 1.0f, (float)(top + rows)), whole = floor(place);
            const float upper = between(line, (int)whole - top, rows, count * columns, seen - left);
            const float lower = between(line, (int)whole - top + 1, rows, count * columns, seen - left);
            sums[at] = fma(fma(lower - upper, place - whole, upper), zoom * zoom, sums[at]);
        }
    }
    UNROLL for (int at = 0; at < RUN; at++) {
        if (start + at < depth) voxels[at * height * width] = sums[at];
    }
}
