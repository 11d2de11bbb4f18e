// A group filters one column of an image's half spectrum, in place. LEN is the padded height.
KERNEL(THREADS) phase_filter_columns(__global const float2 *restrict twiddles, __global float2 *spectra, uint rows,
                                     uint bins, uint spectrum, uint after, __global const float2 *restrict row_terms,
                                     __global const float2 *restrict column_terms, __global const float *factors,
                                     int has_factors) {
    __local float2 room[ROOM];
    float2 x[SLOTS];
    const uint column = (uint)get_group_id(0) % bins;
    spectra += (uint)get_group_id(0) / bins * spectrum;
    EACH_INPUT x[slot] = spectra[spectrum_index(padded_pixel(index, rows, after), column, bins)];
    // Many work-items read the first and the last row, which one of them will overwrite.
    barrier(CLK_GLOBAL_MEM_FENCE);
    fft(x, room, twiddles);
    const float2 across = column_terms[column];
    EACH_OUTPUT {
        // Keeping the real part of the result is the same as averaging each factor with its mirror's.
        const float2 terms = row_terms[index] + across;
        x[slot] = conjugate(x[slot]) * (0.5f * (terms.x + terms.y) / (terms.x * terms.y));
        if (has_factors) x[slot] *= factors[column * LEN + index];
    }
    output_to_input(x, room);
    fft(x, room, twiddles);
    EACH_OUTPUT if (index < rows) spectra[spectrum_index(index, column, bins)] = conjugate(x[slot]);
}
