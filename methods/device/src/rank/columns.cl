// Sorting each column of sinograms [slice][view][column], and putting values back where they came from.
//
// The sinograms start at the slice `first` of their buffer. Tables are [line][rank], where a line is a column of a
// slice. `order` holds the view that each rank came from. Unless `every_line` is set, only the `wanted` lines matter.

#define HELD (1 << HELD_BITS)
#define TILE (THREADS * HELD)

// As `key_of`, but the two zeros tie and every NaN comes last.
INLINE int sort_key(float value) {
    const int bits = as_int(value), magnitude = bits & INT_MAX;
    return magnitude > 0x7f800000 ? 0x7fc00000 : magnitude == 0 ? 0 : flip_negative(bits);
}

// Spreads elements over the banks of local memory, whichever of them a work-item holds.
INLINE uint scramble(uint index) { return index ^ ((index >> HELD_BITS) & 15); }

// A work-item holds the elements whose numbers differ only in the HELD_BITS bits from `low` up.
INLINE uint place(uint item, int slot, int low) {
    return scramble(item >> low << (low + HELD_BITS) | (item & ((1 << low) - 1))) ^ scramble(slot << low);
}

// Takes some steps of the stage that makes sorted sequences of 2^stage elements, of which every other one falls.
INLINE void compare(long *held, uint start, int stage, int steps) {
    UNROLL for (int bit = HELD_BITS - 1; bit >= 0; bit--) {
        if (bit >= steps) continue;
        UNROLL for (int i = 0; i < HELD / 2; i++) {
            const int slot = i + (i >> bit << bit), other = slot + (1 << bit);
            const bool falling = (stage < HELD_BITS ? slot : start) >> stage & 1;
            const long a = held[slot], b = held[other];
            const bool swap = (a > b) != falling;
            held[slot] = swap ? b : a, held[other] = swap ? a : b;
        }
    }
}

// A bitonic sort of runs of 2^run_bits views. A group sorts a tile: several short columns, or a run of a long one.
// It takes HELD_BITS steps in registers for each trip through local memory. The view is the low half of what is
// compared, which breaks ties. A group reads down a column, and shares those cache lines with its neighbours.
KERNEL(THREADS) sort_columns(__global const float *restrict sinograms, __global float *restrict sorted,
                             __global ushort *restrict order, __global const int *restrict wanted, int every_line,
                             int first, int slices, int views, int columns, int run_bits) {
    __local long tile[TILE];
    const uint item = get_local_id(0), first_line = get_group_id(0) * (TILE >> run_bits), lines = slices * columns;
    const uint first_view = get_group_id(1) * TILE, run_mask = (1 << run_bits) - 1;
    if (!every_line && run_mask == TILE - 1 && !wanted[first_line]) return;
    const uint own_line = first_line + (item * HELD >> run_bits), start = item * HELD & run_mask;
    const uint origin = (first + own_line / columns) * views * columns + own_line % columns;
    long held[HELD];
    UNROLL for (int slot = 0; slot < HELD; slot++) {
        const uint view = first_view + start + slot;
        const int key = own_line < lines && view < views ? sort_key(sinograms[origin + view * columns]) : INT_MAX;
        held[slot] = upsample(key, view);
    }
    UNROLL for (int stage = 1; stage <= HELD_BITS; stage++) compare(held, start, stage, stage);
    for (int stage = HELD_BITS + 1; stage <= run_bits; stage++) {
        for (int top = stage; top > 0; top -= HELD_BITS) {
            const int last = top < stage ? top : 0, low = max(top - HELD_BITS, 0);
            // A work-item writes only where it last read, so one barrier is enough.
            UNROLL for (int slot = 0; slot < HELD; slot++) tile[place(item, slot, last)] = held[slot];
            barrier(CLK_LOCAL_MEM_FENCE);
            UNROLL for (int slot = 0; slot < HELD; slot++) held[slot] = tile[place(item, slot, low)];
            compare(held, start, stage, top - low);
        }
    }
    // One more trip lets neighbours write neighbouring ranks.
    UNROLL for (int slot = 0; slot < HELD; slot++) tile[place(item, slot, 0)] = held[slot];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint index = item; index < TILE; index += THREADS) {
        const uint line = first_line + (index >> run_bits), rank = first_view + (index & run_mask);
        if (line < lines && rank < views) {
            const long both = tile[scramble(index)];
            sorted[line * views + rank] = float_of((int)(both >> 32));
            order[line * views + rank] = (ushort)both;
        }
    }
}

// Joins the sorted runs of long columns. A value's rank is the number of values that precede it in all runs.
KERNEL(THREADS) merge_sorted_runs(__global const float *restrict runs, __global const ushort *restrict runs_order,
                                  __global float *restrict sorted, __global ushort *restrict order,
                                  __global const int *restrict wanted, int every_line, int views) {
    const int line = get_group_id(1) + get_group_id(2) * get_num_groups(1), index = get_global_id(0);
    if (index >= views || !(every_line || wanted[line])) return;
    runs += line * views;
    const int key = key_of(runs[index]), own_start = index / TILE * TILE;
    int rank = index - own_start;
    for (int start = 0; start < views; start += TILE) {
        if (start == own_start) continue;
        // Equal values of earlier views come first. No sort key is as large as INT_MAX.
        const int bound = key + (start < own_start);
        int low = start, high = min(start + TILE, views);
        while (low < high) {
            const int middle = (low + high) / 2;
            if (key_of(runs[middle]) < bound) low = middle + 1;
            else high = middle;
        }
        rank += low - start;
    }
    sorted[line * views + rank] = float_of(key);
    order[line * views + rank] = runs_order[line * views + index];
}

// With this distance between a strip's columns in local memory, reading it by rows uses every bank.
#define PITCH (STRIP_VIEWS + 4)

// Gives each pixel the value that `table` holds at the pixel's rank. A group collects STRIP_VIEWS views of
// STRIP_COLUMNS columns in local memory, because scattered writes would each cost a whole sector of the cache.
KERNEL(THREADS) unsort_columns(__global const float *restrict table, __global const ushort *restrict order,
                               __global float *restrict sinograms, __global const int *restrict wanted, int every_line,
                               int first, int views, int columns) {
    __local float strip[STRIP_COLUMNS * PITCH];
    const int item = get_local_id(0), first_view = get_group_id(0) * STRIP_VIEWS, slice = get_group_id(2);
    const int first_column = get_group_id(1) * STRIP_COLUMNS, width = min(columns - first_column, STRIP_COLUMNS);
    const int first_line = slice * columns + first_column;
    for (int column = 0; column < width; column++) {
        if (!every_line && !wanted[first_line + column]) continue;
        const int start = (first_line + column) * views;
        _Pragma("unroll 4") for (int rank = item; rank < views; rank += THREADS) {
            const uint view = order[start + rank] - first_view;
            const float value = table[start + rank];
            if (view < STRIP_VIEWS) strip[column * PITCH + view] = value;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int column = item % STRIP_COLUMNS, height = min(views - first_view, STRIP_VIEWS);
    if (column < width && (every_line || wanted[first_line + column])) {
        sinograms += ((first + slice) * views + first_view) * columns + first_column + column;
        for (int view = item / STRIP_COLUMNS; view < height; view += THREADS / STRIP_COLUMNS)
            sinograms[view * columns] = strip[column * PITCH + view];
    }
}
