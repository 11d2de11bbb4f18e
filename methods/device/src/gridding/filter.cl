// Weights, pads and filters the rows of sinograms [slice][view][columns], and keeps [slice][view][kept].
// A group takes two views, as the real and imaginary parts of one line. Needs the FFT.

INLINE float2 weighted(__global const float* upper, __global const float* lower, int column, float4 views,
                       __global const float2* column_weights) {
    const float2 parts = column_weights[column];
    return pair(upper[column] * (views.x * parts.x + views.y * parts.y),
                lower[column] * (views.z * parts.x + views.w * parts.y));
}

// Column 0 goes to the point `start`, with `left` and `right` repeats of the ends. With `adds_edges`, the repeats
// enter afterwards through their responses.
KERNEL(THREADS) filter_views(__global const float2* restrict twiddles, __global const float* restrict sinograms,
                             __global float* restrict filtered, __global const float2* restrict response,
                             __global const float2* restrict view_weights,
                             __global const float2* restrict column_weights,
                             __global const float2* restrict edge_responses, int first_slice, int views, int columns,
                             int kept, int start, int left, int right, int adds_edges) {
    __local float2 room[ROOM];
    float2 x[SLOTS];
    const uint pairs = (views + 1) / 2, slice = (uint)get_group_id(0) / pairs;
    const int view = (uint)get_group_id(0) % pairs * 2, next = min(view + 1, views - 1);
    __global const float* upper = sinograms + ((size_t)(first_slice + slice) * views + view) * columns;
    __global const float* lower = upper + (next - view) * columns;
    const float4 weights = quad(view_weights[view].x, view_weights[view].y, view_weights[next].x, view_weights[next].y);

    EACH_INPUT {
        int column = index - start + (index < start ? LEN : 0);
        if (column >= LEN - left) column = 0;
        x[slot] = pair(0.0f, 0.0f);
        if (column < columns + right)
            x[slot] = weighted(upper, lower, min(column, columns - 1), weights, column_weights);
    }
    fft(x, room, twiddles);
    EACH_OUTPUT x[slot] = conjugate(times(x[slot], response[index]));
    output_to_input(x, room);
    fft(x, room, twiddles);

    const float2 first = weighted(upper, lower, 0, weights, column_weights);
    const float2 last = weighted(upper, lower, columns - 1, weights, column_weights);
    filtered += ((size_t)slice * views + view) * kept;
    EACH_OUTPUT if (index < kept) {
        float2 value = conjugate(x[slot]);
        if (adds_edges) value = value + edge_responses[index].x * first + edge_responses[index].y * last;
        filtered[index] = value.x;
        if (next > view) filtered[kept + index] = value.y;
    }
}
