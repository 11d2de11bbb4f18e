// The element-wise steps and the sums of the solvers, and the way into and out of their arrays.
//
// A group has one piece of one slice. A stack is four arguments: its buffer, and the `first`, `step` and `offset` of
// the kernels' `Stack`. The constants name each `Rule` and each `Sum`.

#define STACK(name) __global float *name, uint name##_first, uint name##_step, uint name##_offset
#define SLICE(name) (name + (size_t)(name##_first + slice) * name##_step + name##_offset)

// Finds this work-item's place in slices of `len` values, or ends it.
#define PLACE(len)                                                                                                    \
    const uint groups = ((len) + THREADS - 1) / THREADS, slice = get_group_id(0) / groups;                            \
    const uint at = get_group_id(0) % groups * THREADS + get_local_id(0);                                             \
    if (at >= (len)) return

// Unlike `fmax`, this lets NaN through to the check that follows the method.
INLINE float at_least(float value, float least) { return value < least ? least : value; }

INLINE float noise_at(uint index) {
    const uint mixed = index * 2654435761u;
    return (float)(((mixed ^ (mixed >> 15)) * 2246822519u) >> 8) / (1 << 24) - 0.25f;
}

// The rule uses the first `used` of the other stacks, and `k` is its one number.
KERNEL(THREADS) update_values(STACK(target), STACK(ps), STACK(qs), STACK(rs), uint len, int used, int rule, float k,
                              float a, float b, float c, float d) {
    PLACE(len);
    const float t = rule > RULE_COPY ? SLICE(target)[at] : 0.0f, p = used > 0 ? SLICE(ps)[at] : 0.0f;
    const float q = used > 1 ? SLICE(qs)[at] : 0.0f, r = used > 2 ? SLICE(rs)[at] : 0.0f;
    float value = k;
    switch (rule) {
        case RULE_NOISE: value = noise_at(at); break;
        case RULE_COPY: value = p; break;
        case RULE_COMBINE: value = at_least(a * t + b * p + c * q + d * r, k); break;
        case RULE_ADD_PRODUCT: value = at_least(t + p * q, k); break;
        case RULE_WEIGH_RESIDUAL: value = (p - t) * q; break;
        case RULE_INVERT: value = fmax(t, 0.0f) / fmax(t, k) / fmax(t, k); break;
        case RULE_RATIO: value = fmax(p, 0.0f) / fmax(t, k); break;
        case RULE_MULTIPLY_BY_RATIO: value = at_least(q > 0.0f ? t * (p / q) : t, k); break;
        case RULE_TRANSMITTED_RESIDUAL: value = (t - p) * exp(-fmax(p, 0.0f)); break;
        case RULE_RELATIVE_RESIDUAL: value = (t - p) * (fmin(k, 1.0f) / fmax(t, k)); break;
    }
    SLICE(target)[at] = value;
}

// A group adds up PIECE values, in a fixed order.
KERNEL(THREADS) sum_values(STACK(ps), STACK(qs), __global float* restrict sums, uint len, int sum, uint columns) {
    __local float partials[THREADS];
    const uint pieces = (len + PIECE - 1) / PIECE, slice = get_group_id(0) / pieces, item = get_local_id(0);
    const uint start = get_group_id(0) % pieces * PIECE;
    __global const float *p = SLICE(ps), *q = SLICE(qs);
    float own = 0.0f;
    for (uint at = start + item; at < min(start + PIECE, len); at += THREADS) {
        if (sum == SUM_PRODUCT) own += p[at] * q[at];
        if (sum == SUM_SQUARED_DIFFERENCE) own += (p[at] - q[at]) * (p[at] - q[at]);
        if (sum == SUM_POSITIVE) own += fmax(p[at], 0.0f);
        if (sum == SUM_ROUGHNESS && at % columns > 0 && at % columns + 1 < columns)
            own += fabs(p[at - 1] - 2.0f * p[at] + p[at + 1]);
    }
    partials[item] = own;
    for (uint active = THREADS / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < active) partials[item] += partials[item + active];
    }
    if (item == 0) sums[get_group_id(0)] = partials[0];
}

// Puts the views in their `order`, and widens them from `width` to `columns` with `left` repeats of the first.
KERNEL(THREADS) load_sinograms(__global const float* restrict input, __global float* restrict data,
                               __global const uint* restrict order, uint first_slice, uint views, int width,
                               uint columns, int left) {
    PLACE(views * columns);
    const size_t line = (size_t)(first_slice + slice) * views + order[at / columns];
    const float value = input[line * width + clamp((int)(at % columns) - left, 0, width - 1)];
    data[(size_t)slice * views * columns + at] = isfinite(value) ? value : 0.0f;
}

// Keeps the middle of images of this `size`. `inside` has the first column and the end of the mask in each row. With
// nothing cut off, it can work in place.
KERNEL(THREADS) crop_images(__global const float* images, __global float* output, __global const uint2* restrict inside,
                            uint first_image, uint first_output, uint size, uint height, uint width, float scale) {
    PLACE(height * width);
    const uint row = at / width, column = at % width;
    const size_t line = (size_t)(first_image + slice) * size + (size - height) / 2 + row;
    const float value = scale * images[line * size + (size - width) / 2 + column];
    const bool is_inside = column >= inside[row].x && column < inside[row].y;
    output[(size_t)(first_output + slice) * height * width + at] = is_inside ? value : 0.0f;
}
