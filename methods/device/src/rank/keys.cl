// Floats are compared as integer keys of the same order, so NaN has a place in it.

INLINE int flip_negative(int bits) { return bits ^ ((bits >> 31) & INT_MAX); }
INLINE int key_of(float value) { return flip_negative(as_int(value)); }
INLINE float float_of(int key) { return as_float(flip_negative(key)); }

// The index that stands for `index`, however far outside, when the ends are mirrored: b a | a b c | c b.
INLINE int symmetric(int index, int length) {
    uint place = index < 0 ? -1 - index : index;
    if (place < length) return place;
    place %= 2u * length;
    return min(place, 2u * length - 1 - place);
}

INLINE void sort_2(int *keys, int a, int b) {
    const int low = min(keys[a], keys[b]);
    keys[b] = max(keys[a], keys[b]), keys[a] = low;
}

INLINE void sort_3(int *keys, int a, int b, int c) { sort_2(keys, a, b), sort_2(keys, b, c), sort_2(keys, a, b); }

// Sorts the rows of a 3 x 3 square, then its columns, and then what the diagonals leave open.
INLINE void sort_9(int *keys) {
    UNROLL for (int i = 0; i < 3; i++) sort_3(keys, 3 * i, 3 * i + 1, 3 * i + 2);
    UNROLL for (int i = 0; i < 3; i++) sort_3(keys, i, i + 3, i + 6);
    sort_2(keys, 1, 3), sort_2(keys, 5, 7), sort_2(keys, 2, 6), sort_2(keys, 4, 6);
    sort_2(keys, 2, 4), sort_2(keys, 2, 3), sort_2(keys, 5, 6);
}
