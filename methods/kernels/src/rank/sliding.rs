//! Medians down the columns of an array, from a window that is kept sorted as it slides.

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::LANES;
use super::columns::{fetch_ahead, read_lanes, write_lanes};
use crate::boundary::Boundary;
use crate::buffer::Buffer;
use crate::workspaces::Workspaces;

type Keys = [i32; LANES];

/// Each part of a column fills the window anew, so it is at least this many windows long.
const WINDOWS_PER_PART: usize = 16;

/// A median along axis 0, with symmetric ends, at a cost proportional to its size.
///
/// A window of `w` covers the offsets from `-(w / 2)`, and an even count takes the upper median.
#[derive(Debug)]
pub(crate) struct SlidingMedian {
    level: Level,
    scratch: Workspaces<Buffer<Keys>>,
}

impl SlidingMedian {
    pub fn new(level: Level) -> Self {
        Self { level, scratch: Workspaces::default() }
    }

    pub fn bytes_per_thread(size: usize) -> usize {
        (2 * size + 1) * size_of::<Keys>()
    }

    /// Both arrays have contiguous rows.
    pub fn apply(&self, size: usize, input: ArrayView2<'_, f32>, output: ArrayViewMut2<'_, f32>) {
        // Each thread goes on with the rows that it has just sorted.
        let parts = rayon::current_num_threads().min(input.nrows() / (WINDOWS_PER_PART * size)).max(1);
        let part = input.nrows().div_ceil(parts).max(1);
        let jobs = output.into_axis_chunks_iter_mut(Axis(0), part).enumerate().flat_map(|(index, output)| {
            let strips = input.axis_chunks_iter(Axis(1), LANES).zip(output.into_axis_chunks_iter_mut(Axis(1), LANES));
            strips.map(move |(input, output)| (input, index * part, output))
        });
        self.scratch.for_each(jobs, Buffer::default, |scratch, (input, first, output)| {
            let (arrivals, window) = scratch.at_least(2 * size + 1).split_at_mut(size);
            dispatch!(self.level, simd => slide(simd, input, first, arrivals, window, output));
        });
    }
}

/// `output` gets the medians from the row `first` on. `arrivals` is a ring of the window's members in the order that they came.
#[simd]
fn slide<S: Simd>(
    simd: S,
    input: ArrayView2<'_, f32>,
    first: usize,
    arrivals: &mut [Keys],
    window: &mut [Keys],
    mut output: ArrayViewMut2<'_, f32>,
) {
    let (len, size, strides) = (input.nrows(), arrivals.len(), [input.strides()[0], output.strides()[0]]);
    arrivals.fill([i32::MAX; LANES]);
    window.fill([i32::MAX; LANES]);
    let steps = output.nrows() + size - 1;
    let mut targets = output.outer_iter_mut();
    for (step, slot) in (0..steps).zip((0..size).cycle()) {
        let row = input.row(Boundary::Symmetric.index((first + step) as isize - (size / 2) as isize, len));
        fetch_ahead(row.as_ptr(), strides[0]);
        let values = f32x16::simd_from(simd, read_lanes(row.to_slice().expect("rows are contiguous")));
        let entering = flip_negative(values.bitcast());
        exchange_member(window, i32x16::load_array_ref(simd, &arrivals[slot]), entering);
        entering.store_array(&mut arrivals[slot]);
        if step + 1 >= size
            && let Some(target) = targets.next()
        {
            fetch_ahead(target.as_ptr(), strides[1]);
            let median: f32x16<S> = flip_negative(i32x16::load_array_ref(simd, &window[size / 2])).bitcast();
            write_lanes(median.to_array(), target.into_slice().expect("rows are contiguous"));
        }
    }
}

/// Turns the bits of floats into keys of the same order, and back.
#[inline(always)]
fn flip_negative<S: Simd>(bits: i32x16<S>) -> i32x16<S> {
    bits ^ ((bits >> 31u32) & i32::MAX)
}

/// Keeps `window` sorted. Its last entry is a sentinel that nothing exceeds.
#[inline(always)]
fn exchange_member<S: Simd>(window: &mut [Keys], leaving: i32x16<S>, entering: i32x16<S>) {
    let simd = leaving.simd;
    let mut below = i32x16::splat(simd, i32::MIN);
    let mut member = i32x16::load_array_ref(simd, &window[0]);
    for rank in 1..window.len() {
        let next = i32x16::load_array_ref(simd, &window[rank]);
        let remaining = leaving.simd_gt(member).select(member, next);
        remaining.min(entering).max(below).store_array(&mut window[rank - 1]);
        (below, member) = (remaining, next);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::prelude::*;

    use super::*;
    use crate::simd::levels;

    #[test]
    fn agrees_with_sorting_each_window() {
        let mut random = SmallRng::seed_from_u64(3);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        for (shape, size) in [([1, 1], 5), ([3, 2], 21), ([40, 17], 1), ([40, 33], 6), ([90, 16], 61), ([301, 19], 6)] {
            let input = Array2::from_shape_simple_fn(shape, || match random.random_range(-40..40) {
                39 => f32::NAN,
                value => value as f32,
            });
            let expected = Array2::from_shape_fn(shape, |(row, column)| {
                let rows =
                    (row..row + size).map(|row| Boundary::Symmetric.index(row as isize - size as isize / 2, shape[0]));
                let mut window: Vec<f32> = rows.map(|row| input[[row, column]]).collect();
                window.sort_by(f32::total_cmp);
                window[size / 2].to_bits()
            });
            for level in levels() {
                let mut output = Array2::zeros(shape);
                pool.install(|| SlidingMedian::new(level).apply(size, input.view(), output.view_mut()));
                assert_eq!(output.mapv(f32::to_bits), expected, "{shape:?} {size} {level:?}");
            }
        }
    }
}
