// From the half grid to the samples on the rays: the transpose of spread.cl. Needs layout.cl.
//
// Neighbouring work-items take one sample of several slices, and so share their weights and their cache lines.
//
// FRACTION_BITS, STEP_BITS   those of the fixed-point positions, and those of them that choose the weights
// WIDTH                      the cells that a sample touches along each axis
// BEFORE_CORNER              from a sample's first cell to its position

INLINE __global const float* weights_of(long position, __global const float* window) {
    return window + ((uint)(position >> (FRACTION_BITS - STEP_BITS)) & ((1 << STEP_BITS) - 1)) * WIDTH;
}

KERNEL(THREADS) interpolate_rays(__global const float2* restrict grid, __global float2* restrict samples,
                                 __global const Ray* restrict rays, __global const float* restrict window, uint slices,
                                 int views, int bins, int last_bin, int side) {
    const uint slice = (uint)get_global_id(0) % slices, point = (uint)get_global_id(0) / slices;
    const int number = point / bins, bin = point % bins;
    if (number >= views || bin > last_bin) return;
    const long across = bin * rays[number].across - BEFORE_CORNER, down = bin * rays[number].down - BEFORE_CORNER;
    __global const float *columns = weights_of(across, window), *rows = weights_of(down, window);
    const int left = (int)(across >> FRACTION_BITS), top = (int)(down >> FRACTION_BITS);

    float2 sum = pair(0.0f, 0.0f);
    UNROLL for (int a = 0; a < WIDTH; a++) {
        // A cell outside the half grid is the conjugate of its mirror image.
        const bool mirrored = left + a < 0 || left + a > side / 2;
        const int u = left + a < 0 ? -left - a : mirrored ? side - left - a : left + a;
        float2 column = pair(0.0f, 0.0f);
        UNROLL for (int b = 0; b < WIDTH; b++) {
            const int v = mirrored ? -top - b : top + b;
            column = column + rows[b] * grid[interleaved(u * side + (v < 0 ? v + side : v), slice, slices)];
        }
        sum = sum + columns[a] * pair(column.x, mirrored ? -column.y : column.y);
    }
    samples[interleaved(point, slice, slices)] = sum;
}
