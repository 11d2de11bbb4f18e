// From the samples on the rays to the half grid. It gathers, so sums have a fixed order. Needs layout.cl.
//
// A work-item owns a tile of 4 x 4 cells of one slice. It walks along each ray of its job for as long as the samples
// touch the tile. Negative bins are the mirror images, which are the conjugates.
//
// FRACTION_BITS, STEP_BITS   those of the fixed-point positions, and those of them that choose the weights
// WIDTH                      the cells that a sample touches along each axis
// CORNER                     from a sample's position, as seen from the tile, to its place in `window`
// PLACES                     `window[place]` has the weights of a tile's four cells, and zeros at this place

// A little more than half the window, to cover the rounding of floats.
#define REACH (0.5f * WIDTH + 0.03f)

INLINE float4 weights_at(long position, __global const float4* window) {
    return window[min((uint)(position >> (FRACTION_BITS - STEP_BITS)), (uint)PLACES)];
}

// The point of the grid where column `a` of a spare tile starts. Spare tiles follow the grid's last column.
INLINE uint spare_point(uint spare, int a, int side) { return (side / 8 + 1) * 4 * side + spare * 16 + a * 4; }

// A job is (first ray, end, u, v), where u and v are the signed coordinates of the tile's first cell. The rays past
// the last start again from the first. The first `spares` jobs fill spare tiles.
KERNEL(THREADS) spread_rays(__global const float2* restrict samples, __global float4* restrict grid,
                            __global const Ray* restrict rays, __global const int4* restrict jobs,
                            __global const float4* restrict window, uint job_count, uint spares, uint slices,
                            int views, int bins, int last_bin, int side) {
    const uint slice = (uint)get_global_id(0) % slices, task = (uint)get_global_id(0) / slices;
    if (task >= job_count) return;
    const int4 job = jobs[task];
    const int u = job.z, v = job.w;
    const long cell = 1L << FRACTION_BITS;
    float2 sum[16];
    UNROLL for (int at = 0; at < 16; at++) sum[at] = pair(0.0f, 0.0f);

    for (int count = job.x; count < job.y; count++) {
        const int number = count < views ? count : count - views;
        const Ray ray = rays[number];
        const float left = (u - REACH) * ray.bins_across, right = (u + 3 + REACH) * ray.bins_across;
        const float top = (v - REACH) * ray.bins_down, bottom = (v + 3 + REACH) * ray.bins_down;
        const float enters = max(left, min(top, bottom)), leaves = min(right, max(top, bottom));
        const int first = ceil(clamp(enters, (float)-last_bin, last_bin + 1.0f));
        const int last = floor(clamp(leaves, -last_bin - 1.0f, (float)last_bin));
        long across = CORNER - u * cell + first * ray.across, down = CORNER - v * cell + first * ray.down;

        for (int bin = first; bin <= last; bin++, across += ray.across, down += ray.down) {
            const float4 wide = weights_at(across, window), tall = weights_at(down, window);
            const float columns[4] = {wide.x, wide.y, wide.z, wide.w}, rows[4] = {tall.x, tall.y, tall.z, tall.w};
            float2 value = samples[interleaved(number * bins + (bin < 0 ? -bin : bin), slice, slices)];
            if (bin < 0) value.y = -value.y;
            UNROLL for (int at = 0; at < 16; at++) sum[at] = sum[at] + rows[at % 4] * (columns[at / 4] * value);
        }
    }
    const uint corner = u * side + (v < 0 ? v + side : v);
    UNROLL for (int at = 0; at < 16; at += 2) {
        const uint start = task < spares ? spare_point(task, at / 4, side) : corner + at / 4 * side;
        grid[interleaved(start + at % 4, slice, slices) / 2] = quad(sum[at].x, sum[at].y, sum[at + 1].x, sum[at + 1].y);
    }
}

// Adds up the spare tiles of each tile that has several jobs. A join is (first spare, end, u, v), within the grid.
KERNEL(THREADS) join_tiles(__global float2* grid, __global const int4* restrict joins, uint join_count, uint slices,
                           int side) {
    const uint id = get_global_id(0), b = id % 4, slice = id / 4 % slices, a = id / 4 / slices % 4;
    const uint task = id / 16 / slices;
    if (task >= join_count) return;
    const int4 join = joins[task];
    float2 sum = pair(0.0f, 0.0f);
    for (int spare = join.x; spare < join.y; spare++)
        sum = sum + grid[interleaved(spare_point(spare, a, side) + b, slice, slices)];
    grid[interleaved((join.z + a) * side + join.w + b, slice, slices)] = sum;
}
