//! The medians along one line, with neighbouring columns in the lanes of a vector.
//!
//! Each function reads the lines of a window, which start at `rows` in `tile`. The window of
//! median `x` starts at column `x` of each. There is a whole number of vectors of `medians`, and
//! each line has one more vector than its windows need.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::exchange;
use super::key::Ranked;

/// The most keys that a vector holds.
pub(super) const WIDEST_VECTOR: usize = 32;

#[inline(always)]
fn load<S: Simd, V: SimdBase<S>, const N: usize>(simd: S, lines: &[&[V::Element]; N], column: usize) -> [V; N] {
    let mut values = [V::splat(simd, Default::default()); N];
    for (value, line) in values.iter_mut().zip(lines) {
        *value = V::from_slice(simd, &line[column..][..V::LEN]);
    }
    values
}

/// Three lines of three columns.
#[simd]
pub(super) fn of_9<S: Simd, T: Ranked>(simd: S, tile: &[T::Key], rows: [usize; 3], medians: &mut [T::Key]) {
    let lanes = T::Keys::<S>::LEN;
    let lines = rows.map(|row| &tile[row..][..medians.len() + lanes]);
    let mut left: [T::Keys<S>; 3] = load(simd, &lines, 0);
    exchange!(left: 0 1, 1 2, 0 1);
    for (index, median) in medians.chunks_exact_mut(lanes).enumerate() {
        let mut next: [T::Keys<S>; 3] = load(simd, &lines, (index + 1) * lanes);
        exchange!(next: 0 1, 1 2, 0 1);
        let low = left[0].max(left[0].slide::<1>(next[0])).max(left[0].slide::<2>(next[0]));
        let high = left[2].min(left[2].slide::<1>(next[2])).min(left[2].slide::<2>(next[2]));
        let middle = of_3(left[1], left[1].slide::<1>(next[1]), left[1].slide::<2>(next[1]));
        of_3(low, middle, high).store_slice(median);
        left = next;
    }
}

#[inline(always)]
fn of_3<S: Simd, V: SimdBase<S>>(a: V, b: V, c: V) -> V {
    a.min(b).max(a.max(b).min(c))
}

#[inline(always)]
fn sort_9<S: Simd, V: SimdBase<S>>(mut values: [V; 9]) -> [V; 9] {
    exchange!(values: 0 3, 1 7, 2 5, 4 8, 0 7, 2 4, 3 8, 5 6, 0 2, 1 3, 4 5, 7 8, 1 4, 3 6, 5 7);
    exchange!(values: 0 1, 2 4, 3 5, 6 8, 2 3, 4 5, 6 7, 1 2, 3 4, 5 6);
    values
}

/// Nine lines of three columns. Each column is sorted once and serves three windows.
#[simd]
pub(super) fn of_27<S: Simd, T: Ranked>(simd: S, tile: &[T::Key], rows: [usize; 9], medians: &mut [T::Key]) {
    let lanes = T::Keys::<S>::LEN;
    let lines = rows.map(|row| &tile[row..][..medians.len() + lanes]);
    let mut left: [T::Keys<S>; 9] = sort_9(load(simd, &lines, 0));
    for (index, slot) in medians.chunks_exact_mut(lanes).enumerate() {
        let next: [T::Keys<S>; 9] = sort_9(load(simd, &lines, (index + 1) * lanes));
        let mut merged = [left[0]; 18];
        for rank in 0..9 {
            (merged[rank], merged[9 + rank]) = (left[rank], left[rank].slide::<1>(next[rank]));
        }
        exchange!(merged: 1 17, 1 9, 5 13, 5 9, 13 17, 3 11, 7 15, 7 11, 3 5, 7 9, 11 13, 15 17);
        exchange!(merged: 2 10, 6 14, 6 10, 4 12, 0 16, 8 16, 0 4, 8 12, 0 2, 4 6, 8 10, 12 14);
        exchange!(merged: 4 5, 6 7, 8 9, 10 11, 12 13);
        // The 14 smallest are some of the third column and the rest from the merged two.
        let mut median = merged[13];
        for rank in 0..9 {
            median = median.min(merged[12 - rank].max(left[rank].slide::<2>(next[rank])));
        }
        median.store_slice(slot);
        left = next;
    }
}

/// Windows of any size, of fewer than 2^15 keys.
pub(super) struct Windows<'a, T: Ranked> {
    pub tile: &'a [T::Key],
    pub rows: &'a [usize],
    pub width: usize,
}

impl<T: Ranked> Windows<'_, T> {
    #[inline(always)]
    fn fold<S: Simd, V: SimdBase<S, Element = T::Key>, A>(
        &self,
        simd: S,
        column: usize,
        mut state: A,
        step: impl Fn(A, V) -> A,
    ) -> A {
        for row in self.rows {
            for keys in self.tile[row + column..][..self.width - 1 + V::LEN].windows(V::LEN) {
                state = step(state, V::from_slice(simd, keys));
            }
        }
        state
    }

    /// Whether each median is at most `pivot`.
    #[inline(always)]
    fn at_most<S: Simd>(&self, simd: S, column: usize, pivot: T::Keys<S>) -> <T::Keys<S> as SimdBase<S>>::Mask {
        let rank = self.rows.len() * self.width / 2;
        let one = T::splat(simd, 1);
        let count = self.fold(
            simd,
            column,
            T::splat(simd, 0),
            #[inline(always)]
            |count: T::Keys<S>, keys: T::Keys<S>| keys.simd_gt(pivot).select(count, count + one),
        );
        count.simd_gt(T::splat(simd, rank as i16))
    }
}

/// Finds each median by halving the range of its window. Where `harmless` gives two bounds per
/// median, the upper one may stand in for any median between them.
#[simd]
pub(super) fn by_bisection<S: Simd, T: Ranked>(
    simd: S,
    windows: &Windows<'_, T>,
    harmless: Option<[&[T::Key]; 2]>,
    medians: &mut [T::Key],
) {
    let lanes = T::Keys::<S>::LEN;
    for (index, median) in medians.chunks_exact_mut(lanes).enumerate() {
        let column = index * lanes;
        if let Some(bounds) = &harmless {
            let [low, high]: [T::Keys<S>; 2] = load(simd, bounds, column);
            if (!windows.at_most(simd, column, low) & windows.at_most(simd, column, high)).all_true() {
                high.store_slice(median);
                continue;
            }
        }
        let any = T::Keys::<S>::from_slice(simd, &windows.tile[windows.rows[0] + column..][..lanes]);
        let (mut low, mut high) = windows.fold(
            simd,
            column,
            (any, any),
            #[inline(always)]
            |(low, high), keys: T::Keys<S>| (low.min(keys), high.max(keys)),
        );
        while low.simd_lt(high).any_true() {
            let middle = (low & high) + ((low ^ high) >> 1u32);
            let below = windows.at_most(simd, column, middle);
            high = below.select(middle, high);
            low = below.select(low, middle + T::splat(simd, 1));
        }
        low.store_slice(median);
    }
}
