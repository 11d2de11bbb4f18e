// Median and outlier filters on [slice][line][column]. A program holds the one kernel that WINDOW_VALUES selects.
//
// The types are arguments, since a branch that all work-items share costs less than compiling each combination.
// The output has `count` slices, which are those of the input from `first` on.

#define ARGUMENTS                                                                                                  \
    __global const void *restrict input, __global void *restrict output, int takes_counts, int gives_counts,       \
        int slices, int lines, int columns, int first, int count, int rule, float least

INLINE int load_key(__global const void *restrict input, int counts, int at) {
    return counts ? ((__global const ushort *)input)[at] : flip_negative(((__global const int *)input)[at]);
}

INLINE float value_of(int key, int counts) { return counts ? (float)key : float_of(key); }

// Stores the median if the rule says so, and otherwise the value itself.
INLINE void store_choice(__global void *restrict output, int at, int takes_counts, int gives_counts, int rule,
                         float least, int own, int median) {
    const float excess = value_of(own, takes_counts) - value_of(median, takes_counts);
    const int key = rule == REPLACE_ALL || (rule == REPLACE_ABOVE ? excess : fabs(excess)) >= least ? median : own;
    if (gives_counts) ((__global ushort *)output)[at] = key;
    else ((__global float *)output)[at] = value_of(key, takes_counts);
}

#define STORE(at, own, median) store_choice(output, at, takes_counts, gives_counts, rule, least, own, median)

// The offsets of a place and its two neighbours on an axis. So near the ends, all rules for them agree.
INLINE void three_offsets(int centre, int length, int stride, int *offsets) {
    offsets[0] = max(centre - 1, 0) * stride, offsets[1] = centre * stride;
    offsets[2] = min(centre + 1, length - 1) * stride;
}

// Sorts a 3 x 3 square, and returns the key that was at its centre.
INLINE int sorted_square(__global const void *restrict input, int counts, int start, const int *down,
                         const int *across, int *keys) {
    if (counts) {
        UNROLL for (int i = 0; i < 9; i++) keys[i] = load_key(input, true, start + down[i / 3] + across[i % 3]);
    } else {
        UNROLL for (int i = 0; i < 9; i++) keys[i] = load_key(input, false, start + down[i / 3] + across[i % 3]);
    }
    const int centre = keys[4];
    sort_9(keys);
    return centre;
}

#if WINDOW_VALUES == 27

// The 14th of 18 and 9 sorted keys is the least, over the ways to take 14 from their fronts, of the last one taken.
INLINE int middle_of_27(const int *many, const int *few) {
    int middle = many[13];
    UNROLL for (int i = 0; i < 9; i++) middle = min(middle, max(few[i], many[12 - i]));
    return middle;
}

#define SQUARE(line, keys) sorted_square(input, takes_counts, clamp(line, 0, lines - 1) * columns, down, across, keys)

// Comparisons cost more than memory here, so they are shared. A work-item walks through RUN lines. It sorts the nine
// keys of each line once for three results, and merges two lines once for two results.
KERNEL(THREADS) median_of_27(ARGUMENTS) {
    // Neighbouring slices are filtered at the same time, so that they find each other's lines in the cache.
    const uint item = get_global_id(0), strip = item / columns;
    if (strip / count > (lines - 1) / RUN) return;
    const int column = item - strip * columns, slice = strip % count, start = strip / count * RUN;
    int down[3], across[3], before[9], upper[9], lower[9], after[9], merged[18];
    three_offsets(first + slice, slices, lines * columns, down);
    three_offsets(column, columns, 1, across);
    SQUARE(start - 1, before);
    int upper_own = SQUARE(start, upper);
    for (int line = start; line < min(start + RUN, lines); line += 2) {
        const int lower_own = SQUARE(line + 1, lower), after_own = SQUARE(line + 2, after);
        // When one sorted list is paired with the other reversed, the lesser keys of the pairs are the lower half.
        UNROLL for (int i = 0; i < 9; i++)
            merged[i] = min(upper[i], lower[8 - i]), merged[9 + i] = max(upper[i], lower[8 - i]);
        sort_9(merged), sort_9(merged + 9);
        const int at = (slice * lines + line) * columns + column;
        STORE(at, upper_own, middle_of_27(merged, before));
        if (line + 1 < lines) STORE(at + columns, lower_own, middle_of_27(merged, after));
        UNROLL for (int i = 0; i < 9; i++) before[i] = lower[i], upper[i] = after[i];
        upper_own = after_own;
    }
}

#elif WINDOW_VALUES == 9

// The square lies across `flat_axis`.
KERNEL(THREADS) median_of_9(ARGUMENTS, int flat_axis) {
    const uint at = get_global_id(0), row = at / columns;
    if (row >= count * lines) return;
    int by_slice[3], by_line[3], by_column[3], down[3], across[3], keys[9];
    three_offsets(first + row / lines, slices, lines * columns, by_slice);
    three_offsets(row % lines, lines, columns, by_line);
    three_offsets(at - row * columns, columns, 1, by_column);
    UNROLL for (int i = 0; i < 3; i++)
        down[i] = flat_axis == 0 ? by_line[i] : by_slice[i], across[i] = flat_axis == 2 ? by_line[i] : by_column[i];
    const int start = flat_axis == 0 ? by_slice[1] : flat_axis == 1 ? by_line[1] : by_column[1];
    const int own = sorted_square(input, takes_counts, start, down, across, keys);
    STORE(at, own, keys[4]);
}

#else

// One axis of a work-item's window.
typedef struct {
    int centre, size, length, ends;
} Span;

// The index that a window reads at its `step` along an axis.
INLINE int neighbour(Span span, int step) {
    const int index = span.centre + step - span.size / 2;
    if ((uint)index < span.length) return index;
    if (span.ends == ENDS_CENTRE) return span.centre;
    return span.ends == ENDS_EDGE ? clamp(index, 0, span.length - 1) : symmetric(index, span.length);
}

// Runs a statement with each `key` of the window.
#define FOR_EACH_KEY(statement)                                                                                    \
    for (int i = 0; i < deep.size; i++) {                                                                          \
        const int layer = neighbour(deep, i) * down.length;                                                        \
        for (int j = 0; j < down.size; j++) {                                                                      \
            const int start = (layer + neighbour(down, j)) * across.length;                                        \
            _Pragma("unroll 1") for (int k = 0; k < across.size; k++) {                                            \
                const int column = inside ? across.centre - across.size / 2 + k : neighbour(across, k);            \
                const int key = load_key(input, counts, start + column);                                           \
                statement;                                                                                         \
            }                                                                                                      \
        }                                                                                                          \
    }

// A key about `offset` from `own`, if its value is nearer than `least`, and otherwise `own`.
INLINE int key_near(int own, int counts, float offset, float least) {
    const float value = value_of(own, counts);
    const int near = counts ? (int)clamp(value + offset, 0.0f, (float)USHRT_MAX) : key_of(value + offset);
    return fabs(value - value_of(near, counts)) < least ? near : own;
}

// The window's median, or `own` if the median is surely nearer to it than `least`. It halves the range that holds the
// median, and shrinks each half to the keys in it. If `inside` is set, the window lies within the columns.
INLINE int bisect(__global const void *restrict input, int counts, bool inside, Span deep, Span down, Span across,
                  int own, float least) {
    const int size = deep.size * down.size * across.size, rank = size / 2;
    // Most values are no outliers, and one pass shows that.
    if (least > 0) {
        const int lowest = key_near(own, counts, -0.99f * least, least);
        const int highest = key_near(own, counts, 0.99f * least, least);
        int below = 0, above = 0;
        FOR_EACH_KEY((below += key < lowest, above += key > highest))
        if (below <= rank && above < size - rank) return own;
    }
    int low = own, high = own;
    FOR_EACH_KEY((low = min(low, key), high = max(high, key)))
    while (low < high) {
        const int pivot = (low & high) + ((low ^ high) >> 1);
        // Distances from the pivot wrap around, so the least is that of the next key above, and the greatest that of
        // the next key at or below it.
        const uint next = pivot + 1;
        uint at_most = 0, nearest = UINT_MAX, farthest = 0;
        FOR_EACH_KEY((at_most += key <= pivot, nearest = min(nearest, key - next),
                      farthest = max(farthest, key - next)))
        if (at_most > rank) high = next + farthest;
        else low = next + nearest;
    }
    return low;
}

// Any window. The usual cases have their own copies of the loops, with no branch for each key.
KERNEL(THREADS) median_by_bisection(ARGUMENTS, int depth, int height, int width, int slice_ends, int line_ends,
                                    int column_ends, uint skipped) {
    const uint at = skipped + get_global_id(0), row = at / columns;
    if (row >= count * lines) return;
    const int column = at - row * columns, own = load_key(input, takes_counts, first * lines * columns + at);
    const Span deep = {first + row / lines, depth, slices, slice_ends}, down = {row % lines, height, lines, line_ends};
    const Span across = {column, width, columns, column_ends};
    const bool inside = column >= width / 2 && column - width / 2 + width <= columns;
    int median;
    if (!inside) median = bisect(input, takes_counts, false, deep, down, across, own, least);
    else if (takes_counts) median = bisect(input, true, true, deep, down, across, own, least);
    else median = bisect(input, false, true, deep, down, across, own, least);
    STORE(at, own, median);
}

#endif
