//! Median and outlier filters over a box.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::{ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis, s};

use super::key::Ranked;
use super::select::{self, WIDEST_VECTOR, Windows};
use crate::boundary::Boundary;
use crate::buffer::Buffer;
use crate::workspaces::Workspaces;

/// The lines and columns of a tile, chosen so that its keys stay in the second-level cache.
const TILE: [usize; 2] = [16, 1024];

/// What a window reads past the ends of an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ends {
    /// The last value.
    Edge,
    /// The mirror image, which repeats the last value.
    Symmetric,
    /// The value at the window's own centre on that axis.
    Centre,
}

impl Ends {
    fn boundary(self) -> Boundary {
        if self == Self::Symmetric { Boundary::Symmetric } else { Boundary::Edge }
    }

    /// The indices in a window of `size` around `centre`.
    fn window(self, centre: usize, size: usize, len: usize) -> impl Iterator<Item = usize> {
        (0..size).map(move |step| {
            let index = (centre + step) as isize - (size / 2) as isize;
            let outside = !(0..len as isize).contains(&index);
            if outside && self == Self::Centre { centre } else { self.boundary().index(index, len) }
        })
    }
}

/// Which values give way to their median.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Replace {
    /// Every one.
    All,
    /// Those at least this far above it.
    Above(f32),
    /// Those at least this far from it.
    Apart(f32),
}

impl Replace {
    #[inline(always)]
    fn applies<T: Ranked>(self, value: T, median: T) -> bool {
        let excess = value.into() - median.into();
        match self {
            Self::All => true,
            Self::Above(least) => excess >= least,
            Self::Apart(least) => excess.abs() >= least,
        }
    }
}

/// Consecutive slices of a volume: those to filter, and every neighbour within half a window.
#[derive(Debug, Clone, Copy)]
pub struct Slab<'a, T> {
    /// `[slice, line, column]`, with contiguous lines.
    pub values: ArrayView3<'a, T>,
    /// The first of them to filter.
    pub first: usize,
}

/// Replaces values by the median of a box around them.
///
/// A window of `w` covers the offsets from `-(w / 2)`, and an even count takes the upper median.
/// The ends of a [`Slab`] are taken for the ends of the volume.
#[derive(Debug)]
pub struct MedianFilter {
    level: Level,
    window: [usize; 3],
    ends: [Ends; 3],
    replace: Replace,
    scratch: Workspaces<Buffer<i32>>,
}

/// The keys of the lines that some windows cover, padded along the columns.
struct Tile<'a, K> {
    keys: &'a mut [K],
    stride: usize,
    lines: Range<usize>,
    columns: Range<usize>,
}

impl MedianFilter {
    /// The most values that a window may hold.
    pub const LARGEST_WINDOW: usize = i16::MAX as usize;

    /// A filter with a window of `[slices, lines, columns]`.
    pub fn new(level: Level, window: [usize; 3], ends: [Ends; 3], replace: Replace) -> Self {
        assert!((1..=Self::LARGEST_WINDOW).contains(&window.iter().product()));
        Self { level, window, ends, replace, scratch: Workspaces::default() }
    }

    /// The scratch of each thread, for slices of `[lines, columns]`.
    pub fn bytes_per_thread(window: [usize; 3], [lines, columns]: [usize; 2]) -> usize {
        let tile_lines = window[0] * lines.min(TILE[0] + window[1]);
        (tile_lines + 3) * Self::stride(window, columns) * size_of::<i32>()
    }

    fn stride(window: [usize; 3], columns: usize) -> usize {
        (columns.min(TILE[1]) + window[2] - 1).next_multiple_of(WIDEST_VECTOR) + WIDEST_VECTOR
    }

    /// Filters counts.
    pub fn apply_u16(&self, input: Slab<'_, u16>, output: ArrayViewMut3<'_, u16>) {
        self.apply(input, output);
    }

    /// Filters counts, which is twice as fast as filtering floats, and converts them.
    pub fn apply_u16_to_f32(&self, input: Slab<'_, u16>, output: ArrayViewMut3<'_, f32>) {
        self.apply(input, output);
    }

    /// Filters floats.
    pub fn apply_f32(&self, input: Slab<'_, f32>, output: ArrayViewMut3<'_, f32>) {
        self.apply(input, output);
    }

    fn apply<T: Ranked, U: From<T> + Send>(&self, input: Slab<'_, T>, output: ArrayViewMut3<'_, U>) {
        let (_, lines, columns) = output.dim();
        let bytes = Self::bytes_per_thread(self.window, [lines, columns]);
        // One band of every slice comes before the next band, so that neighbours are still in cache.
        let bands = output.into_axis_chunks_iter_mut(Axis(1), TILE[0]).enumerate().flat_map(|(band, slices)| {
            slices.into_outer_iter_mut().enumerate().map(move |(slice, output)| (slice, band * TILE[0], output))
        });
        self.scratch.for_each(
            bands,
            || Buffer::zeroed(bytes / size_of::<i32>()),
            |scratch, (slice, line, output)| {
                self.filter_band(input.values, [input.first + slice, line], bytemuck::cast_slice_mut(scratch), output);
            },
        );
    }

    fn filter_band<T: Ranked, U: From<T>>(
        &self,
        input: ArrayView3<'_, T>,
        [slice, first_line]: [usize; 2],
        scratch: &mut [T::Key],
        mut output: ArrayViewMut2<'_, U>,
    ) {
        let (_, lines, columns) = input.dim();
        let [depth, height, _] = self.window;
        let stride = Self::stride(self.window, columns);
        let (medians, scratch) = scratch.split_at_mut(stride);
        let (bounds, keys) = scratch.split_at_mut(2 * stride);
        let reach = first_line.saturating_sub(height / 2)..lines.min(first_line + output.nrows() + height / 2);
        let mut tile = Tile { keys, stride, lines: reach, columns: 0..0 };
        let mut rows = Vec::with_capacity(depth * height);
        for start in (0..columns).step_by(TILE[1]) {
            tile.columns = start..columns.min(start + TILE[1]);
            self.fill(&mut tile, input, slice);
            for (line, target) in (first_line..).zip(output.rows_mut()) {
                rows.clear();
                for layer in 0..depth {
                    let row = |line| (layer * tile.lines.len() + line - tile.lines.start) * stride;
                    rows.extend(self.ends[1].window(line, height, lines).map(row));
                }
                let values = input.slice_move(s![slice, line, tile.columns.clone()]);
                let values = values.to_slice().expect("lines are contiguous");
                let target = &mut target.into_slice().expect("lines are contiguous")[tile.columns.clone()];
                let medians = &mut medians[..values.len().next_multiple_of(WIDEST_VECTOR)];
                let windows = Windows { tile: tile.keys, rows: &rows, width: self.window[2] };
                self.find_medians(&windows, values, bounds, medians);
                if self.ends[2] == Ends::Centre && windows.width > 3 {
                    redo_ends(&windows, tile.columns.clone(), columns, medians);
                }
                dispatch!(self.level, simd => choose(simd, self.replace, values, medians, target));
            }
        }
    }

    fn fill<T: Ranked>(&self, tile: &mut Tile<'_, T::Key>, input: ArrayView3<'_, T>, slice: usize) {
        let (slices, _, columns) = input.dim();
        let (left, len) = (self.window[2] / 2, tile.columns.len() + self.window[2] - 1);
        let first = tile.columns.start as isize - left as isize;
        let inside = left.saturating_sub(tile.columns.start)..len.min(columns + left - tile.columns.start);
        let mut rows = tile.keys.chunks_exact_mut(tile.stride);
        for slice in self.ends[0].window(slice, self.window[0], slices) {
            for (line, keys) in input.slice(s![slice, tile.lines.clone(), ..]).rows().into_iter().zip(&mut rows) {
                let line = line.to_slice().expect("lines are contiguous");
                let values = &line[tile.columns.start.saturating_sub(left)..];
                dispatch!(self.level, simd => to_keys(simd, values, &mut keys[inside.clone()]));
                for at in (0..inside.start).chain(inside.end..len) {
                    keys[at] = line[self.ends[2].boundary().index(first + at as isize, columns)].key();
                }
            }
        }
    }

    fn find_medians<T: Ranked>(
        &self,
        windows: &Windows<'_, T>,
        values: &[T],
        bounds: &mut [T::Key],
        medians: &mut [T::Key],
    ) {
        if let (3, Ok(rows)) = (windows.width, windows.rows.try_into()) {
            return dispatch!(self.level, simd => select::of_9::<_, T>(simd, windows.tile, rows, medians));
        }
        if let (3, Ok(rows)) = (windows.width, windows.rows.try_into()) {
            return dispatch!(self.level, simd => select::of_27::<_, T>(simd, windows.tile, rows, medians));
        }
        let (low, high) = bounds.split_at_mut(bounds.len() / 2);
        let harmless = match self.replace {
            Replace::All => None,
            Replace::Above(least) | Replace::Apart(least) => {
                for (offset, bounds) in [(-0.99 * least, &mut *low), (0.99 * least, &mut *high)] {
                    for (bound, &value) in bounds.iter_mut().zip(values) {
                        let near = T::near(value.into() + offset);
                        *bound = if Replace::Apart(least).applies(value, near) { value } else { near }.key();
                    }
                }
                Some([&*low, &*high])
            }
        };
        dispatch!(self.level, simd => select::by_bisection::<_, T>(simd, windows, harmless, medians));
    }
}

/// Applies [`Ends::Centre`] along the columns, which no padding can do for a window wider than 3.
fn redo_ends<T: Ranked>(windows: &Windows<'_, T>, columns: Range<usize>, len: usize, medians: &mut [T::Key]) {
    let half = windows.width / 2;
    let mut keys = Vec::new();
    for column in (columns.start..columns.end.min(half)).chain(columns.start.max(len.saturating_sub(half))..columns.end)
    {
        keys.clear();
        for neighbour in Ends::Centre.window(column, windows.width, len) {
            keys.extend(windows.rows.iter().map(|row| windows.tile[row + neighbour + half - columns.start]));
        }
        let rank = keys.len() / 2;
        medians[column - columns.start] = *keys.select_nth_unstable(rank).1;
    }
}

#[simd]
fn to_keys<S: Simd, T: Ranked>(_simd: S, values: &[T], keys: &mut [T::Key]) {
    for (key, value) in keys.iter_mut().zip(values) {
        *key = value.key();
    }
}

#[simd]
fn choose<S: Simd, T: Ranked, U: From<T>>(_simd: S, rule: Replace, values: &[T], medians: &[T::Key], output: &mut [U]) {
    for ((target, &value), &median) in output.iter_mut().zip(values).zip(medians) {
        let median = T::from_key(median);
        *target = U::from(if rule.applies(value, median) { median } else { value });
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;
    use rand::prelude::*;

    use super::*;
    use crate::simd::levels;

    fn plain(filter: &MedianFilter, input: &Array3<f32>) -> Array3<f32> {
        let along = |axis: usize, at| filter.ends[axis].window(at, filter.window[axis], input.len_of(Axis(axis)));
        Array3::from_shape_fn(input.dim(), |(i, j, k)| {
            let mut window: Vec<f32> = along(0, i)
                .flat_map(|i| along(1, j).flat_map(move |j| along(2, k).map(move |k| input[[i, j, k]])))
                .collect();
            window.sort_by(f32::total_cmp);
            let (value, median) = (input[[i, j, k]], window[window.len() / 2]);
            if filter.replace.applies(value, median) { median } else { value }
        })
    }

    #[test]
    fn windows_follow_their_rule_at_the_ends() {
        let window = |ends: Ends| ends.window(1, 7, 3).collect::<Vec<_>>();
        assert_eq!(window(Ends::Edge), [0, 0, 0, 1, 2, 2, 2]);
        assert_eq!(window(Ends::Symmetric), [1, 0, 0, 1, 2, 2, 1]);
        assert_eq!(window(Ends::Centre), [1, 1, 0, 1, 2, 1, 1]);
    }

    #[test]
    fn agrees_with_sorting_each_window() {
        let mut random = SmallRng::seed_from_u64(1);
        let rules = [Replace::All, Replace::Above(900.0), Replace::Apart(900.0), Replace::Apart(0.1)];
        let windows = [[3, 3, 3], [1, 3, 3], [3, 1, 3], [3, 3, 1], [1, 4, 4], [5, 5, 5], [1, 1, 1]];
        for shape in [[1, 1, 1], [2, 1, 5], [3, 19, 34], [2, 2, 1025]] {
            for (window, replace) in windows.into_iter().flat_map(|window| rules.map(|rule| (window, rule))) {
                let ends = [(); 3].map(|()| *[Ends::Edge, Ends::Symmetric, Ends::Centre].choose(&mut random).unwrap());
                let ends = if window[2] == 4 { [Ends::Symmetric; 3] } else { ends };
                let counts = Array3::from_shape_simple_fn(shape, || {
                    if random.random_ratio(1, 50) { random.random() } else { random.random_range(32_400..33_100u16) }
                });
                let floats = counts.mapv(|count| match count % 97 {
                    0 => f32::NAN,
                    1 => f32::NEG_INFINITY,
                    _ => f32::from(count) - 32_700.5,
                });
                let filter = |level| MedianFilter::new(level, window, ends, replace);
                let expected = [&counts.mapv(f32::from), &floats].map(|input| plain(&filter(Level::new()), input));
                for level in levels() {
                    let mut got = [Array3::zeros(shape), Array3::zeros(shape)];
                    filter(level).apply_u16_to_f32(Slab { values: counts.view(), first: 0 }, got[0].view_mut());
                    filter(level).apply_f32(Slab { values: floats.view(), first: 0 }, got[1].view_mut());
                    for (got, expected) in got.iter().zip(&expected) {
                        let same = got.mapv(f32::to_bits) == expected.mapv(f32::to_bits);
                        assert!(same, "{shape:?} {window:?} {ends:?} {replace:?} {level:?}");
                    }
                }
            }
        }
    }
}
