// Medians of SIZE columns of tables [slice][column][rank], with mirrored ends.

// Puts `key` in order among all but the last of `window`.
INLINE void insert(int *window, int key) {
    window[SIZE - 1] = INT_MAX;
    UNROLL for (int i = SIZE - 1; i > 0; i--) window[i] = max(window[i - 1], min(window[i], key));
    window[0] = min(window[0], key);
}

#define KEY_AT(column) key_of(table[symmetric(column, columns) * ranks])

// A work-item slides a sorted window along RUN columns of one rank, in registers and without branches.
KERNEL(THREADS) sliding_median(__global const float *restrict table, __global float *restrict medians, int columns,
                               int ranks) {
    const int rank = get_global_id(0), start = get_group_id(1) * RUN, end = min(start + RUN, columns);
    if (rank >= ranks) return;
    const int origin = get_group_id(2) * columns * ranks + rank;
    table += origin, medians += origin;
    int window[SIZE];
    UNROLL for (int i = 0; i < SIZE; i++) window[i] = INT_MAX;
    // Each key is asked for one step early, so that the comparisons hide the wait for it.
    int entering = KEY_AT(start - SIZE / 2);
    _Pragma("unroll 1") for (int i = 1; i < SIZE; i++) {
        const int next = KEY_AT(start - SIZE / 2 + i);
        insert(window, entering);
        entering = next;
    }
    _Pragma("unroll 1") for (int column = start; column < end; column++) {
        const int leaving = KEY_AT(column - SIZE / 2), next = KEY_AT(column - SIZE / 2 + SIZE);
        insert(window, entering);
        medians[column * ranks] = float_of(window[SIZE / 2]);
        UNROLL for (int i = 0; i < SIZE - 1; i++) window[i] = window[i] < leaving ? window[i] : window[i + 1];
        entering = next;
    }
}
