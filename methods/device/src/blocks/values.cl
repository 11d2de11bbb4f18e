// Reads a value of any type that a block can have. `type` is the same for all work-items, so the branch costs little.
INLINE float value_at(__global const uchar *values, int type, uint at) {
    if (type == 0) return values[at];
    if (type == 1) return ((__global const ushort *)values)[at];
    if (type == 2) return ((__global const uint *)values)[at];
    return ((__global const float *)values)[at];
}
