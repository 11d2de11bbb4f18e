// Where a value lies in an image's half spectrum, which has `bins` columns. BAND is even.
INLINE uint spectrum_index(uint row, uint column, uint bins) {
    return (row / BAND * bins + column) * BAND + row % BAND;
}

// The pixel at a point of a padded axis. The transform is periodic, so the padding before the image comes last.
INLINE uint padded_pixel(uint point, uint len, uint after) {
    return point < len + after ? min(point, len - 1) : 0;
}
