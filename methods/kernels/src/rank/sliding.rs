//! Medians down the columns of an array, from a window that is kept sorted as it slides.

use fearless_simd::{Level, dispatch, i32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::LANES;
use super::columns::{read_lanes, write_lanes};
use super::key::Ranked;
use crate::boundary::Boundary;
use crate::buffer::Buffer;
use crate::workspaces::Workspaces;

type Keys = [i32; LANES];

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

    pub fn bytes_per_thread(len: usize, size: usize) -> usize {
        (len + 2 * size) * size_of::<Keys>()
    }

    /// Both arrays have contiguous rows.
    pub fn apply(&self, size: usize, input: ArrayView2<'_, f32>, mut output: ArrayViewMut2<'_, f32>) {
        let needed = input.nrows() + 2 * size;
        self.scratch.for_each(
            input.axis_chunks_iter(Axis(1), LANES).zip(output.axis_chunks_iter_mut(Axis(1), LANES)),
            || Buffer::zeroed(needed),
            |scratch, (input, output)| {
                let (window, line) = scratch.at_least(needed).split_at_mut(size + 1);
                dispatch!(self.level, simd => slide(simd, input, window, line, output));
            },
        );
    }
}

#[simd]
fn slide<S: Simd>(
    simd: S,
    input: ArrayView2<'_, f32>,
    window: &mut [Keys],
    line: &mut [Keys],
    mut output: ArrayViewMut2<'_, f32>,
) {
    let (len, size) = (input.nrows(), window.len() - 1);
    let half = size / 2;
    // A loop that does little else keeps many of these cache misses in flight.
    for (keys, values) in line[half..].iter_mut().zip(input.outer_iter()) {
        *keys = bytemuck::cast(read_lanes(values.to_slice().expect("rows are contiguous")));
    }
    for key in line[half..][..len].as_flattened_mut() {
        *key = f32::from_bits(*key as u32).key();
    }
    for at in (0..half).chain(half + len..line.len()) {
        line[at] = line[half + Boundary::Symmetric.index(at as isize - half as isize, len)];
    }

    window.fill([i32::MAX; LANES]);
    let mut leaving = i32x16::splat(simd, i32::MAX);
    for at in 0..line.len() {
        exchange_member(window, leaving, i32x16::load_array_ref(simd, &line[at]));
        if let Some(start) = at.checked_sub(size - 1) {
            leaving = i32x16::load_array_ref(simd, &line[start]);
            line[start] = window[half];
        }
    }

    for key in line[..len].as_flattened_mut() {
        *key = f32::from_key(*key).to_bits() as i32;
    }
    for (bits, values) in line.iter().zip(output.outer_iter_mut()) {
        write_lanes(bytemuck::cast(*bits), values.into_slice().expect("rows are contiguous"));
    }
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
        for (shape, size) in [([1, 1], 5), ([3, 2], 21), ([40, 17], 1), ([40, 33], 6), ([90, 16], 61)] {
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
                SlidingMedian::new(level).apply(size, input.view(), output.view_mut());
                assert_eq!(output.mapv(f32::to_bits), expected, "{shape:?} {size} {level:?}");
            }
        }
    }
}
