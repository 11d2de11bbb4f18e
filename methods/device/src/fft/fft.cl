// A Stockham FFT that a kernel calls between its own loads and stores. mod.rs says how to use it.
//
// Values live in registers. Local memory only carries them from one pass to the next, so it need not hold them all:
// real and imaginary parts can take turns, which fits 8192 points into 32 KiB. Longer transforms take more turns.
//
// Loops are in macros, so that their bounds are literals. An index that a compiler fails to resolve would move the
// whole array out of registers.
//
// LEN            the length of the transform
// SPAN           the product of the radices: LEN, or the length of the convolution in Bluestein's algorithm
// FIRST, LAST    the radices of the first and the last pass
// LATER_PASSES   a PASS for each radix but the first
// THREADS        the work-items of a group, which share one transform
// SLOTS          the most values that a work-item holds in any pass
// ROOM           the float2 of local memory, a multiple of 32

// More values than this cannot stay in registers anyway, and unrolled loops over them take minutes to compile.
#if SLOTS <= 40
#define LONG_LOOP UNROLL
#else
#define LONG_LOOP _Pragma("unroll 1")
#endif

// Runs a statement for each of this work-item's butterflies `butterfly`, or each of their values `x[slot]`,
// which is number `index` in the line.
#define EACH_BUTTERFLY(R)                                                                                             \
    LONG_LOOP for (int lap = 0, butterfly = get_local_id(0); lap < (SPAN / R + THREADS - 1) / THREADS;                \
                   lap++, butterfly += THREADS)                                                                       \
        if ((lap + 1) * THREADS <= SPAN / R || butterfly < SPAN / R)
#define EACH(R)                                                                                                       \
    EACH_BUTTERFLY(R)                                                                                                 \
        UNROLL for (int leg = 0, slot = lap * R, index = butterfly; leg < R; leg++, slot++, index += SPAN / R)
#define IN_LINE (LEN == SPAN || index < LEN)
#define EACH_INPUT EACH(FIRST) if (IN_LINE)
#define EACH_OUTPUT EACH(LAST) if (IN_LINE)

// Hands values of type T between work-items, through COUNT places, as many at a time as there is room for.
#define CAPACITY(T) (ROOM * 8 / (int)sizeof(T))
#define VISIT(T, COUNT, R, wanted, place, statement)                                                                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                                     \
    EACH(R) {                                                                                                         \
        uint at = (place) - base;                                                                                     \
        if ((wanted) && ((COUNT) <= CAPACITY(T) || at < CAPACITY(T))) statement;                                      \
    }
#define HAND_OVER(T, COUNT, FROM, gives, put, value, TO, takes, get, target)                                          \
    LONG_LOOP for (int base = 0; base < (COUNT); base += CAPACITY(T)) {                                               \
        VISIT(T, COUNT, FROM, gives, put, ((LOCAL_POINTER T*)room)[at] = value)                                       \
        VISIT(T, COUNT, TO, takes, get, target = ((LOCAL_POINTER T*)room)[at])                                        \
    }

// Early passes of even radix write at a stride that meets few banks. Padding would not fit, so they permute.
INLINE uint scramble(uint place, int bank_bits, bool needed) {
    return needed ? place ^ ((place >> bank_bits) & ((1 << bank_bits) - 1)) : place;
}

// After a pass of radix FROM that joined transforms of length DONE.
#define SORTED(FROM, DONE) (((uint)butterfly / (DONE) * FROM + leg) * (DONE) + (uint)butterfly % (DONE))
#define REORDER(T, part, bank_bits, FROM, DONE, TO) {                                                                 \
    const bool clash = FROM % 2 == 0 && (DONE) < 16;                                                                  \
    T moved[SLOTS];                                                                                                   \
    HAND_OVER(T, SPAN, FROM, true, scramble(SORTED(FROM, DONE), bank_bits, clash), x[slot] part,                      \
              TO, true, scramble(index, bank_bits, clash), moved[slot])                                               \
    EACH(TO) x[slot] part = moved[slot];                                                                              \
}
#if SPAN <= ROOM
#define EXCHANGE(FROM, DONE, TO) REORDER(float2, , 4, FROM, DONE, TO)
#else
#define EXCHANGE(FROM, DONE, TO) REORDER(float, .x, 5, FROM, DONE, TO) REORDER(float, .y, 5, FROM, DONE, TO)
#endif

// In the pass that joins R transforms of length n, `twiddles[leg * n + k]` is exp(-2 pi i leg k / (n R)), so that
// neighbours read neighbours.
#define BUTTERFLY(R, v) BUTTERFLY_OF(R, v)
#define BUTTERFLY_OF(R, v) dft##R(v, 1)
#define PASS(FROM, DONE, R)                                                                                           \
    EXCHANGE(FROM, DONE, R)                                                                                           \
    EACH(R) if (leg) x[slot] = times(x[slot], twiddles[leg * DONE * FROM + (uint)butterfly % (DONE * FROM)]);         \
    EACH_BUTTERFLY(R) BUTTERFLY(R, x + lap * R);

INLINE void all_passes(float2* x, LOCAL_POINTER float2* room, __global const float2* twiddles) {
    EACH_BUTTERFLY(FIRST) BUTTERFLY(FIRST, x + lap * FIRST);
    LATER_PASSES
}

// Moves each value from its slot in EACH_OUTPUT to its slot in EACH_INPUT, so that another transform can follow.
INLINE void output_to_input(float2* x, LOCAL_POINTER float2* room) {
#if FIRST != LAST
    EXCHANGE(LAST, SPAN / LAST, FIRST)
#endif
}

// The forward transform, from EACH_INPUT to EACH_OUTPUT.
INLINE void fft(float2* x, LOCAL_POINTER float2* room, __global const float2* twiddles) {
#if LEN == SPAN
    all_passes(x, room, twiddles);
#else
    __global const float2 *response = twiddles + SPAN, *chirp = response + SPAN;
    EACH(FIRST) x[slot] = IN_LINE ? times(x[slot], chirp[index]) : pair(0.0f, 0.0f);
    all_passes(x, room, twiddles);
    EACH(LAST) x[slot] = conjugate(times(x[slot], response[index]));
    output_to_input(x, room);
    all_passes(x, room, twiddles);
    EACH_OUTPUT x[slot] = times(conjugate(x[slot]), chirp[index]);
#endif
}

// Two real lines share a transform, as its real and imaginary parts. Rounding and NaN leak from one to the other,
// so they must belong to the same slice.
#define IN_HALF (2 * index <= LEN)
#define HAS_MIRROR (index > 0 && 2 * index < LEN)
#define IS_MIRROR (!IN_HALF && IN_LINE)

// After `fft`: leaves the first line's spectrum in `x` and the second's in `y`, where IN_HALF.
INLINE void separate(float2* x, float2* y, LOCAL_POINTER float2* room) {
    EACH_OUTPUT y[slot] = x[slot];
    HAND_OVER(float2, LEN / 2, LAST, IS_MIRROR, LEN - index - 1, x[slot], LAST, HAS_MIRROR, index - 1, y[slot])
    EACH_OUTPUT {
        float2 own = x[slot], mirror = conjugate(y[slot]);
        x[slot] = 0.5f * (own + mirror), y[slot] = 0.5f * times_minus_i(own - mirror);
    }
}

// Before `fft`: takes two spectra where IN_HALF. Their unscaled inverses come out as `x[slot].x` and `-x[slot].y`.
INLINE void combine(float2* x, float2* y, LOCAL_POINTER float2* room) {
    EACH_INPUT if (IN_HALF) {
        float2 first = x[slot], second = times_minus_i(y[slot]);
        x[slot] = HAS_MIRROR ? conjugate(first - second) : pair(first.x, second.y), y[slot] = first + second;
    }
    HAND_OVER(float2, LEN / 2, FIRST, HAS_MIRROR, index - 1, y[slot], FIRST, IS_MIRROR, LEN - index - 1, x[slot])
}
