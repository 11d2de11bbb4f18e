//! Interpolating the samples of the rays from the half grid, with the very weights that spreading has.
//!
//! The grid lies column by column, so the cells under the window are five short runs of memory.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x4, f32x8};
use fearless_simd_macros::simd;

use super::spread::FIRST_COLUMN;
use super::{FRACTION_BITS, STEP_BITS, Spreader, WIDTH};
use crate::fft::{Fft, Lanes, MAX_LANES};
use crate::simd::{prefetch, transpose};

/// How many bins ahead the cells are fetched.
const BINS_AHEAD: i64 = 6;

/// The length of a column, in which the first rows follow the last again, since the grid is periodic.
pub(super) fn column_floats(grid: usize) -> usize {
    (2 * (grid + WIDTH - 1)).next_multiple_of(MAX_LANES)
}

/// Turns a transformed strip into its `columns` of complex pairs. `data` has room for the repeated rows.
pub(super) fn store_columns(grid: &Fft, data: &mut [f32], columns: &mut [f32]) {
    data.copy_within(..(WIDTH - 1) * grid.element, grid.floats());
    dispatch!(grid.level, simd => transpose_strip(simd, data, columns));
}

#[simd]
fn transpose_strip<S: Simd>(simd: S, data: &[f32], columns: &mut [f32]) {
    let lanes = Lanes::<S>::COUNT;
    let length = columns.len() / lanes;
    for (start, vectors) in (0..length).step_by(lanes).zip(data.chunks_exact(lanes * lanes)) {
        let mut square = [S::f32s::splat(simd, 0.0); MAX_LANES];
        for (vector, values) in square.iter_mut().zip(vectors.chunks_exact(lanes)) {
            *vector = S::f32s::from_slice(simd, values);
        }
        for (column, vector) in transpose(square)[..lanes].iter().enumerate() {
            vector.store_slice(&mut columns[column * length + start..][..lanes]);
        }
    }
}

/// Fills the `samples` of a group of rays, whose steps are the first of `steps`. The last ray fills the spare lanes.
pub(super) fn interpolate(grid: &Fft, spreader: &Spreader, plane: &[f32], steps: &[[i64; 2]], samples: &mut [f32]) {
    dispatch!(grid.level, simd => sample_group(simd, grid.len, spreader, plane, steps, samples.as_chunks_mut().0));
}

#[simd]
fn sample_group<S: Simd>(
    simd: S,
    side: usize,
    spreader: &Spreader,
    plane: &[f32],
    steps: &[[i64; 2]],
    samples: &mut [[f32; 2]],
) {
    let (length, lanes) = (column_floats(side), Lanes::<S>::COUNT);
    let (top, left) = (Spreader::corner(), Spreader::corner() - ((FIRST_COLUMN as i64) << FRACTION_BITS));
    let steps: [[i64; 2]; MAX_LANES] = std::array::from_fn(|lane| steps[lane.min(steps.len() - 1)]);
    let first_cell = |down: i64, across: i64| {
        let row = down >> FRACTION_BITS;
        (across >> FRACTION_BITS) as usize * length + 2 * if row < 0 { row + side as i64 } else { row } as usize
    };
    let weights = |position: i64| spreader.doubled_weights((position >> (FRACTION_BITS - STEP_BITS)) as usize);
    // Two loads cover the five cells of a column. They share the fourth, which the second must not count.
    let only_fifth = f32x4::from_slice(simd, &[0.0, 0.0, 1.0, 1.0]);
    for (bin, samples) in (0..).zip(samples.chunks_exact_mut(lanes)) {
        for (sample, [step_down, step_across]) in samples.iter_mut().zip(steps) {
            let (down, across) = (top + bin * step_down, left + bin * step_across);
            let later = first_cell(down + BINS_AHEAD * step_down, across + BINS_AHEAD * step_across);
            prefetch(plane.as_ptr().wrapping_add(later).wrapping_add(2 * length + WIDTH));
            let cells = &plane[first_cell(down, across)..][..(WIDTH - 1) * length + 2 * WIDTH];
            let (mut four, mut last) = (f32x8::splat(simd, 0.0), f32x4::splat(simd, 0.0));
            for (column, &[weight, _]) in weights(across).iter().enumerate() {
                let cells = &cells[column * length..][..2 * WIDTH];
                four = f32x8::from_slice(simd, &cells[..8]).mul_add(weight, four);
                last = f32x4::from_slice(simd, &cells[6..]).mul_add(weight, last);
            }
            let rows = weights(down).as_flattened();
            let (upper, lower) = (four * f32x8::from_slice(simd, &rows[..8])).split();
            let sums = last.mul_add(f32x4::from_slice(simd, &rows[6..]) * only_fifth, upper + lower);
            *sample = [sums[0] + sums[2], sums[1] + sums[3]];
        }
    }
}
