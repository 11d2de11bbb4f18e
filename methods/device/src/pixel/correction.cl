// Turning counts into transmission. Limits are comparisons that a NaN fails, so that it reaches the host's check.

// A work-item takes one of the block's `pixels` in VALUES projections, so it reads the dark and the flat once for
// all of them. Groups that share pixels follow each other, and find those in the cache.
#define LOAD_COUNTS(first_view, views)                                                                       \
    const uint runs = (views + VALUES - 1) / VALUES, last_view = first_view + views - 1;                     \
    const uint pixel = (uint)get_group_id(0) / runs * THREADS + (uint)get_local_id(0);                       \
    if (pixel >= pixels) return;                                                                             \
    const uint view = first_view + (uint)get_group_id(0) % runs * VALUES;                                    \
    const uint offset = pixel / columns * row_stride + pixel % columns;                                      \
    float counts[VALUES];                                                                                    \
    LOAD_VALUES(counts, input, type, offset + min(view + slot, last_view) * view_stride)

KERNEL(THREADS) correct_dark_and_flat(__global const uchar *restrict input, __global float *restrict output, int type,
                                      uint pixels, uint columns, uint view_stride, uint row_stride, uint first_pixel,
                                      uint views, __global const float *restrict darks,
                                      __global const float *restrict flats, float dark_scale, float flat_scale,
                                      float least_beam, float upper, float lower) {
    LOAD_COUNTS(0, views)
    const float dark = darks[first_pixel + pixel] * dark_scale, beam = flats[first_pixel + pixel] * flat_scale - dark;
    EACH_VALUE if (view + slot <= last_view) {
        float value = (counts[slot] - dark) / (beam < least_beam ? least_beam : beam);
        value = value > upper ? upper : value;
        output[offset + (view + slot) * view_stride] = value < lower ? lower : value;
    }
}

// Corrects the `views` from `first_view` of the block, which lie between the same two flats. The block's first
// projection has `weights[first_weight]`.
KERNEL(THREADS) correct_drifting_beam(__global const uchar *restrict input, __global float *restrict output, int type,
                                      uint pixels, uint columns, uint view_stride, uint row_stride, uint first_pixel,
                                      uint first_view, uint views, __global const float *restrict darks,
                                      __global const float *earlier_flats, __global const float *later_flats,
                                      __global const float2 *restrict weights, uint first_weight, float least) {
    LOAD_COUNTS(first_view, views)
    const float dark = darks[first_pixel + pixel];
    const float earlier = earlier_flats[first_pixel + pixel] - dark, later = later_flats[first_pixel + pixel] - dark;
    EACH_VALUE if (view + slot <= last_view) {
        const float2 weight = weights[first_weight + view + slot];
        const float beam = weight.x * earlier + weight.y * later;
        const float value = beam <= 0.0f ? 1.0f : (counts[slot] - dark) / beam;
        output[offset + (view + slot) * view_stride] = value < least ? least : value;
    }
}
