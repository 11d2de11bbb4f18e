// Between images and the half spectra of their rows. LEN is the padded width.

#define BINS (LEN / 2 + 1)

// A group takes two rows of one image, whose spectra lie together as one float4. An odd last row pairs with itself.
#define FIND_ROWS                                                                                            \
    __local float2 room[ROOM];                                                                               \
    float2 x[SLOTS], y[SLOTS];                                                                               \
    const uint pairs = (rows + 1) / 2, image = (uint)get_group_id(0) / pairs;                                \
    const uint row = (uint)get_group_id(0) % pairs * 2, next = row + 1 < rows ? columns : 0;                 \
    images += ((first_image + image) * rows + row) * columns;                                                \
    spectra += image * (spectrum / 2)

KERNEL(THREADS) phase_transform_rows(__global const float2 *restrict twiddles, __global const float *restrict images,
                                     __global float4 *restrict spectra, uint first_image, uint rows, uint columns,
                                     uint spectrum, uint after) {
    FIND_ROWS;
    EACH_INPUT {
        const uint column = padded_pixel(index, columns, after);
        x[slot] = pair(images[column], images[next + column]);
    }
    fft(x, room, twiddles);
    separate(x, y, room);
    EACH_OUTPUT if (IN_HALF) {
        spectra[spectrum_index(row, index, BINS) / 2] = quad(x[slot].x, x[slot].y, y[slot].x, y[slot].y);
    }
}

KERNEL(THREADS) phase_restore_rows(__global const float2 *restrict twiddles, __global float *restrict images,
                                   __global const float4 *restrict spectra, uint first_image, uint rows, uint columns,
                                   uint spectrum, float gain, int minus_log) {
    FIND_ROWS;
    EACH_INPUT {
        const float4 two = IN_HALF ? spectra[spectrum_index(row, index, BINS) / 2] : quad(0.0f, 0.0f, 0.0f, 0.0f);
        // The copy of an odd last row has not been filtered.
        x[slot] = pair(two.x, two.y), y[slot] = next ? pair(two.z, two.w) : pair(0.0f, 0.0f);
    }
    combine(x, y, room);
    fft(x, room, twiddles);
    EACH_OUTPUT if (index < columns) {
        const float2 two = gain * conjugate(x[slot]);
        images[index] = minus_log ? -log(two.x) : two.x;
        if (next) images[next + index] = minus_log ? -log(two.y) : two.y;
    }
}
