// Total variation denoising of a volume [slices][rows][columns], with the boundaries of the CPU form.
//
// A work-item has one voxel. An iteration takes two launches: the first changes only the fluxes, and the second only
// the estimate. `weights` has the weight of each slice.

#define FIELDS                                                                                                        \
    __global float *restrict data, __global float *restrict u, __global float *restrict flux_z,                       \
        __global float *restrict flux_y, __global float *restrict flux_x, int slices, int rows, int columns

// Finds this work-item's voxel, or ends it.
#define VOXEL                                                                                                         \
    const int area = rows * columns, groups = (area + THREADS - 1) / THREADS, z = get_group_id(0) / groups;           \
    const int place = get_group_id(0) % groups * THREADS + get_local_id(0), y = place / columns, x = place % columns; \
    const long at = (long)z * area + place;                                                                           \
    if (place >= area) return

// The step to the next voxel on an axis, and to the one before. Both are mirrored at the ends.
INLINE int after(int index, int length) { return index + 1 < length ? 1 : length > 1 ? -1 : 0; }
INLINE int before(int index, int length) { return index > 0 ? -1 : length > 1 ? 1 : 0; }

// The input has `front` and `top` slices and rows fewer at the start, where its first ones are repeated.
KERNEL(THREADS) load_volume(FIELDS, __global const float* restrict input, int front, int top, int input_slices,
                            int input_rows, int resumes) {
    VOXEL;
    const long row = (long)clamp(z - front, 0, input_slices - 1) * input_rows + clamp(y - top, 0, input_rows - 1);
    const float given = input[row * columns + x], value = isfinite(given) ? given : 0.0f;
    if (!resumes) u[at] = value;
    data[at] = value;
    if (!resumes) flux_z[at] = flux_y[at] = flux_x[at] = 0.0f;
}

// The output starts at the slice `front` and the row `top`.
KERNEL(THREADS) store_volume(FIELDS, __global float* restrict output, int front, int top, int output_slices,
                             int output_rows) {
    VOXEL;
    if (z >= front && z < front + output_slices && y >= top && y < top + output_rows)
        output[((long)(z - front) * output_rows + y - top) * columns + x] = u[at];
}

// The flux is kept multiplied by the primal `step`, so that a weight of 0 needs no special case.
KERNEL(THREADS) primal_dual_flux(FIELDS, __global const float* restrict weights, float step, float flux_step,
                                 int isotropic) {
    VOXEL;
    const float here = u[at], limit = step * weights[z];
    const float pz = flux_z[at] + flux_step * (u[at + after(z, slices) * area] - here);
    const float py = flux_y[at] + flux_step * (u[at + after(y, rows) * columns] - here);
    const float px = flux_x[at] + flux_step * (u[at + after(x, columns)] - here);
    const float shrink = fmin(limit * rsqrt(pz * pz + py * py + px * px + 1e-36f), 1.0f);
    flux_z[at] = isotropic ? pz * shrink : clamp(pz, -limit, limit);
    flux_y[at] = isotropic ? py * shrink : clamp(py, -limit, limit);
    flux_x[at] = isotropic ? px * shrink : clamp(px, -limit, limit);
}

KERNEL(THREADS) primal_dual_update(FIELDS, float step, float least) {
    VOXEL;
    const float inflow = (flux_z[at] - (z > 0 ? flux_z[at - area] : 0.0f)) +
                         (flux_y[at] - (y > 0 ? flux_y[at - columns] : 0.0f)) +
                         (flux_x[at] - (x > 0 ? flux_x[at - 1] : 0.0f));
    const float start = fmax(u[at], least);
    u[at] = fma(fma(data[at], step, start + inflow), 2.0f / (1.0f + step), -start);
}

// The forward difference, and the softened square of the minmod of it and the backward one.
INLINE float2 differences(__global const float* voxel, int index, int length, int stride, float softening) {
    const float forward = voxel[after(index, length) * stride] - *voxel;
    const float backward = *voxel - voxel[before(index, length) * stride];
    const float minmod = fmax(fmin(forward, backward), fmin(fmax(forward, backward), 0.0f));
    return pair(forward, minmod * minmod + 0.5f * softening);
}

KERNEL(THREADS) rof_flux(FIELDS, float softening) {
    VOXEL;
    const float2 dz = differences(u + at, z, slices, area, softening);
    const float2 dy = differences(u + at, y, rows, columns, softening);
    const float2 dx = differences(u + at, x, columns, 1, softening);
    flux_z[at] = dz.x * rsqrt(dz.x * dz.x + dy.y + dx.y);
    flux_y[at] = dy.x * rsqrt(dy.x * dy.x + dz.y + dx.y);
    flux_x[at] = dx.x * rsqrt(dx.x * dx.x + dz.y + dy.y);
}

KERNEL(THREADS) rof_update(FIELDS, __global const float* restrict weights, float time_step) {
    VOXEL;
    const float inflow = (flux_z[at] - flux_z[at + before(z, slices) * area]) +
                         (flux_y[at] - flux_y[at + before(y, rows) * columns]) +
                         (flux_x[at] - flux_x[at + before(x, columns)]);
    u[at] = fma(fma(inflow, weights[z], data[at] - u[at]), time_step, u[at]);
}
