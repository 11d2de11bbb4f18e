// Projection along lines and back, with the weights of the CPU form. A work-item has one value of the output.
//
// `directions` has the sine and the cosine of each view. Without `ray_lengths`, both ways interpolate linearly.

// The sum of the two values around `position` on a line, each weighted by a trapezoid of (reach, slope, height).
INLINE float tap(__global const float* line, int stride, int length, float position, float4 trapezoid) {
    const float below = floor(position), fraction = position - below;
    const int index = (int)clamp(below, -2.0f, (float)length);
    const float lower = index >= 0 && index < length ? line[index * stride] : 0.0f;
    const float upper = index >= -1 && index + 1 < length ? line[(index + 1) * stride] : 0.0f;
    return lower * clamp((trapezoid.x - fraction) * trapezoid.y, 0.0f, trapezoid.z) +
           upper * clamp((trapezoid.x + fraction - 1.0f) * trapezoid.y, 0.0f, trapezoid.z);
}

#define LINEAR quad(1.0f, 1.0f, 1.0f, 0.0f)

// A ray crosses the image's rows, or its columns if it crosses those more steeply.
KERNEL(THREADS) project_lines(__global const float* restrict images, __global float* restrict sinograms,
                              __global const float2* restrict directions, int first_view, int views, int columns,
                              int size, float centre, int ray_lengths, float least_slant) {
    const int groups = (views * columns + THREADS - 1) / THREADS, slice = get_group_id(0) / groups;
    const int at = get_group_id(0) % groups * THREADS + get_local_id(0);
    if (at >= views * columns) return;
    const float2 direction = directions[first_view + at / columns];
    const bool transposed = fabs(direction.x) >= fabs(direction.y);
    const float along = transposed ? -direction.x : direction.y, across = transposed ? direction.y : -direction.x;
    const float slant = fmax(fabs(across), least_slant) / fabs(along), middle = 0.5f * (size - 1);
    const float4 trapezoid = ray_lengths ? quad(0.5f * (1.0f + slant), 1.0f / slant, 1.0f, 0.0f) : LINEAR;
    const float start = middle + (at % columns - centre) / along, step = -across / along;
    images += (size_t)slice * size * size;
    float sum = 0.0f;
    for (int line = 0; line < size; line++)
        sum += tap(images + (transposed ? line : line * size), transposed ? size : 1, size,
                   start + (line - middle) * step, trapezoid);
    sinograms[(size_t)slice * views * columns + at] = sum / fabs(along);
}

KERNEL(THREADS) back_project_lines(__global float* restrict images, __global const float* restrict sinograms,
                                   __global const float2* restrict directions, int first_view, int views, int columns,
                                   int size, float centre, int ray_lengths, float least_slant) {
    const int groups = (size * size + THREADS - 1) / THREADS, slice = get_group_id(0) / groups;
    const int at = get_group_id(0) % groups * THREADS + get_local_id(0);
    if (at >= size * size) return;
    const float middle = 0.5f * (size - 1), x = at % size - middle, y = at / size - middle;
    sinograms += (size_t)slice * views * columns;
    float sum = 0.0f;
    for (int view = 0; view < views; view++) {
        const float2 direction = directions[first_view + view];
        // The larger and the smaller side of a pixel, as the detector sees them.
        const float wide = fmax(fabs(direction.x), fabs(direction.y));
        const float narrow = fmax(fmin(fabs(direction.x), fabs(direction.y)), least_slant);
        const float4 chords = quad(0.5f * (wide + narrow), 1.0f / (wide * narrow), 1.0f / wide, 0.0f);
        const float position = centre + x * direction.y - y * direction.x;
        sum += tap(sinograms + view * columns, 1, columns, position, ray_lengths ? chords : LINEAR);
    }
    images[(size_t)slice * size * size + at] = sum;
}
