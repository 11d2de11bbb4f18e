// From the half grid, whose side is LEN, to images [slice][height][width], and back. Needs the FFT and layout.cl.
//
// Only the image's rows are kept between the two axes, as [slice][row / 4][u][row % 4]. Both kernels then move whole
// pieces of cache lines, and none is spent on transposing.

#define MIXED(u, row) (((slice * ((height + 3) / 4) + (row) / 4) * (LEN / 2 + 1) + (u)) * 4 + (row) % 4)

// The pixel at a point of the transform, if it is below `size`. The image's middle is at point 0.
INLINE uint pixel(uint point, uint size) { return point + size / 2 - (point + size / 2 < LEN ? 0 : LEN); }

KERNEL(THREADS) invert_grid_columns(__global const float2* restrict twiddles, __global const float2* restrict grid,
                                    __global float2* restrict mixed, __global const float* restrict row_gains,
                                    uint slices, uint height) {
    __local float2 room[ROOM];
    float2 x[SLOTS];
    const uint slice = (uint)get_group_id(0) % slices, u = (uint)get_group_id(0) / slices;
    EACH_INPUT x[slot] = conjugate(grid[interleaved(u * LEN + index, slice, slices)]);
    fft(x, room, twiddles);
    EACH_OUTPUT {
        const uint row = pixel(index, height);
        if (row < height) mixed[MIXED(u, row)] = row_gains[row] * conjugate(x[slot]);
    }
}

// A group takes two rows. `inside` has the first column and the end of the mask in each row.
KERNEL(THREADS) invert_grid_rows(__global const float2* restrict twiddles, __global const float4* restrict mixed,
                                 __global float* restrict images, __global const float* restrict column_gains,
                                 __global const uint2* restrict inside, uint first_slice, uint height, uint width) {
    __local float2 room[ROOM];
    float2 x[SLOTS], y[SLOTS];
    const uint pairs = (height + 1) / 2, slice = (uint)get_group_id(0) / pairs, row = (uint)get_group_id(0) % pairs * 2;
    const bool both = row + 1 < height;
    EACH_INPUT {
        const float4 two = IN_HALF ? mixed[MIXED(index, row) / 2] : quad(0.0f, 0.0f, 0.0f, 0.0f);
        x[slot] = pair(two.x, two.y), y[slot] = both ? pair(two.z, two.w) : pair(0.0f, 0.0f);
    }
    combine(x, y, room);
    fft(x, room, twiddles);

    const uint2 upper = inside[row], lower = inside[row + both];
    images += ((size_t)(first_slice + slice) * height + row) * width;
    EACH_OUTPUT {
        const uint column = pixel(index, width);
        if (column < width) {
            const float2 values = column_gains[column] * conjugate(x[slot]);
            images[column] = column >= upper.x && column < upper.y ? values.x : 0.0f;
            if (both) images[width + column] = column >= lower.x && column < lower.y ? values.y : 0.0f;
        }
    }
}

// The transpose of `invert_grid_rows`, without a mask.
KERNEL(THREADS) transform_image_rows(__global const float2* restrict twiddles, __global const float* restrict images,
                                     __global float4* restrict mixed, __global const float* restrict column_gains,
                                     uint first_slice, uint height, uint width) {
    __local float2 room[ROOM];
    float2 x[SLOTS], y[SLOTS];
    const uint pairs = (height + 1) / 2, slice = (uint)get_group_id(0) / pairs, row = (uint)get_group_id(0) % pairs * 2;
    const uint below = row + 1 < height ? width : 0;
    images += ((size_t)(first_slice + slice) * height + row) * width;
    EACH_INPUT {
        const uint column = pixel(index, width);
        x[slot] = pair(0.0f, 0.0f);
        if (column < width) x[slot] = column_gains[column] * pair(images[column], images[below + column]);
    }
    fft(x, room, twiddles);
    separate(x, y, room);
    EACH_OUTPUT if (IN_HALF) mixed[MIXED(index, row) / 2] = quad(x[slot].x, x[slot].y, y[slot].x, y[slot].y);
}

// The transpose of `invert_grid_columns`.
KERNEL(THREADS) transform_grid_columns(__global const float2* restrict twiddles, __global const float2* restrict mixed,
                                       __global float2* restrict grid, __global const float* restrict row_gains,
                                       uint slices, uint height) {
    __local float2 room[ROOM];
    float2 x[SLOTS];
    const uint slice = (uint)get_group_id(0) % slices, u = (uint)get_group_id(0) / slices;
    EACH_INPUT {
        const uint row = pixel(index, height);
        x[slot] = pair(0.0f, 0.0f);
        if (row < height) x[slot] = row_gains[row] * mixed[MIXED(u, row)];
    }
    fft(x, room, twiddles);
    EACH_OUTPUT grid[interleaved(u * LEN + index, slice, slices)] = x[slot];
}
