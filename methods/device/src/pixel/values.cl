// A work-item holds VALUES values in registers, so that their loads are in flight together.

// A fused product would round otherwise than on the CPU, and a compiler may fuse it for only some of the values.
#pragma OPENCL FP_CONTRACT OFF

// Runs a statement for each `slot`.
#define EACH_VALUE UNROLL for (uint slot = 0; slot < VALUES; slot++)

// The index of `slot` when groups take consecutive runs of values.
#define FLAT_INDEX (((uint)get_group_id(0) * VALUES + slot) * THREADS + (uint)get_local_id(0))

// Fills the floats `values` from a block of any type. `at` is an expression of `slot`. The type is an argument, and
// is tested outside the loops, so that no load waits for the one before it.
#define LOAD_AS(T, values, block, at) { EACH_VALUE values[slot] = ((__global const T *)(block))[at]; }
#define LOAD_VALUES(values, block, type, at)                                                                 \
    if (type == FLOAT32) LOAD_AS(float, values, block, at)                                                   \
    else if (type == UINT16) LOAD_AS(ushort, values, block, at)                                              \
    else if (type == UINT8) LOAD_AS(uchar, values, block, at)                                                \
    else LOAD_AS(uint, values, block, at)

// Stores into a block of float32, or of uint16 with rounding to the nearest.
INLINE void store_pixel(__global uchar *block, int type, uint at, float value) {
    if (type == FLOAT32) ((__global float *)block)[at] = value;
    else ((__global ushort *)block)[at] = (ushort)rint(clamp(value, 0.0f, 65535.0f));
}
