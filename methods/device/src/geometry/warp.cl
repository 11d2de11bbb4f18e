// Warping by B-splines. Two kernels turn images into coefficients `[image][height][width]`, whose axes are extended
// past the edges, and a third reads between those.

#define TILE (VALUES * THREADS)
#define MOST_TAPS 6

// Filters a group's tile, in which value `slot` of a work-item is number `slot * THREADS + item`. Neighbours along
// the axis lie `stride` apart. Results are right where the tile holds the filter's whole margin on both sides.
INLINE void prefilter(float *values, LOCAL_POINTER float *tile, int stride, __global const float *stages, int count) {
    const int item = get_local_id(0);
    for (int stage = 0; stage < count; stage++) {
        const int reach = (int)stages[2 * stage] * stride;
        const float weight = stages[2 * stage + 1];
        EACH_VALUE tile[slot * THREADS + item] = values[slot];
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_VALUE {
            const int at = slot * THREADS + item;
            const float outer = tile[(at - reach) & (TILE - 1)] + tile[(at + reach) & (TILE - 1)];
            values[slot] = outer * weight + values[slot] * (1.0f - 2.0f * weight);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// Extends images and filters them downwards, in tiles `strip` wide. The tables give the pixel at each sample of the
// extended axes, or -1 for a zero. The first coefficient's samples start at `top`. The input holds `rows` of each
// image from `first_row`, and the first image starts at `first_value`.
KERNEL(THREADS) spline_filter_down(__global const uchar *restrict input, __global float *restrict output, int type,
                                   uint first_value, uint view_stride, uint row_stride, int first_row, int rows,
                                   __global const int *restrict row_table, __global const int *restrict column_table,
                                   int top, int height, int width, int strip,
                                   __global const float *restrict stages, int stage_count, int margin) {
    __local float tile[TILE];
    const int item = get_local_id(0), group = get_group_id(0), strips = (width + strip - 1) / strip;
    const int finished = TILE / strip - 2 * margin, first = group / strips * finished, step = THREADS / strip;
    const int line = item / strip, column = group % strips * strip + item % strip;
    const int pixel_column = column_table[min(column, width - 1)];
    const uint image = get_group_id(1), start = first_value + image * view_stride + max(pixel_column, 0);

    int pixel_rows[VALUES];
    float values[VALUES];
    EACH_VALUE pixel_rows[slot] = row_table[top + min(first + line + (int)slot * step, height + 2 * margin - 1)];
    LOAD_VALUES(values, input, type, start + clamp(pixel_rows[slot] - first_row, 0, rows - 1) * row_stride)
    EACH_VALUE if (pixel_rows[slot] < 0 || pixel_column < 0) values[slot] = 0.0f;
    prefilter(values, tile, strip, stages, stage_count);
    EACH_VALUE {
        const int row = line + (int)slot * step - margin;
        if (row >= 0 && row < finished && first + row < height && column < width)
            output[(image * height + first + row) * width + column] = values[slot];
    }
}

// Filters all `count` values as one line, and moves them back by the margin. What spills from one row into the next
// lands in the margins, which end up at the end of each row and are never read.
KERNEL(THREADS) spline_filter_across(__global const float *restrict input, __global float *restrict output, uint count,
                                     __global const float *restrict stages, int stage_count, int margin) {
    __local float tile[TILE];
    const uint item = get_local_id(0), finished = TILE - 2 * margin, first = (uint)get_group_id(0) * finished;
    float values[VALUES];
    EACH_VALUE values[slot] = input[min(first + slot * THREADS + item, count - 1)];
    prefilter(values, tile, 1, stages, stage_count);
    EACH_VALUE {
        // Places within the first margin wrap round, and so fail the test.
        const uint at = slot * THREADS + item - margin;
        if (at < finished && first + at < count) output[first + at] = values[slot];
    }
}

// The loops' bounds are literals, and `taps` is one once these functions are inlined. So the weights stay in registers.
#define EACH_TAP(tap) UNROLL for (int tap = 0; tap < MOST_TAPS; tap++) if (tap < taps)

// By de Boor's recurrence.
INLINE void spline_weights(float *weights, float fraction, int taps) {
    weights[0] = 1.0f;
    EACH_TAP(order) if (order > 0) {
        float passed_on = weights[order] = weights[order - 1] * (fraction * (1.0f / order));
        UNROLL for (int tap = MOST_TAPS - 2; tap > 0; tap--) if (tap < order) {
            const float taken = weights[tap - 1] * ((fraction + (order - tap)) * (1.0f / order));
            weights[tap] = weights[tap] - passed_on + taken;
            passed_on = taken;
        }
        weights[0] -= passed_on;
    }
}

// Makes one pixel of several images, which share its weights. Oclgrind cannot run it with `restrict` pointers.
INLINE void interpolate(int taps, float2 fraction, __global const float *coefficients, uint width, uint image_size,
                        uint images, __global uchar *output, int type, uint at, uint view_stride) {
    float down[MOST_TAPS], across[MOST_TAPS];
    spline_weights(down, fraction.x, taps);
    spline_weights(across, fraction.y, taps);
    for (uint image = 0; image < images; image++, coefficients += image_size, at += view_stride) {
        float sum = 0.0f;
        EACH_TAP(row) {
            float line = 0.0f;
            EACH_TAP(column) line = fma((coefficients + row * width)[column], across[column], line);
            sum = fma(line, down[row], sum);
        }
        store_pixel(output, type, at, sum);
    }
}

// A work-item makes one of `pixels` in a `share` of the images. Its source is `sources[first_pixel + pixel]`.
KERNEL(THREADS) spline_interpolate(__global const float *restrict coefficients, __global uchar *restrict output,
                                   int type, uint first_value, uint view_stride, uint row_stride, uint columns,
                                   __global const float2 *restrict sources, uint first_pixel, uint pixels, int top,
                                   uint height, uint width, uint images, uint share, int order) {
    const uint pixel = get_global_id(0), image = (uint)get_group_id(1) * share, count = min(share, images - image);
    if (pixel >= pixels) return;
    const float2 source = sources[first_pixel + pixel];
    const int row = (int)source.x, column = (int)source.y;
    const float2 fraction = pair(source.x - row, source.y - column);
    const uint at = first_value + image * view_stride + pixel / columns * row_stride + pixel % columns;
    coefficients += (image * height + row - top) * width + column;
#define ORDER(n)                                                                                             \
    if (order == n)                                                                                          \
        interpolate(n + 1, fraction, coefficients, width, height * width, count, output, type, at, view_stride);
    ORDER(0) ORDER(1) ORDER(2) ORDER(3) ORDER(4) ORDER(5)
}
