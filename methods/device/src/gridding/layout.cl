// Where gridding keeps its values between kernels.
//
// Spreading wants slices side by side, since they share every index and weight. A transform wants its own points
// side by side. Runs of four points of each slice in turn serve both, and fill 32 bytes. The number of slices is an
// argument, so that every batch runs the same code and gives the same bits.
//
// Bin k of ray r is the point `r * bins + k` of the samples, where `bins` is a multiple of 4. The half grid has the
// columns u from 0 to `side / 2`, and its cell (u, v) is the point `u * side + v`.

INLINE uint interleaved(uint point, uint slice, uint slices) { return (point / 4 * slices + slice) * 4 + point % 4; }

// See `DeviceRay` in rays.rs.
typedef struct {
    long down, across;
    float bins_down, bins_across, turns;
    uint source;
} Ray;
