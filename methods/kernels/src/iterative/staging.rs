//! Copying lines from a stack of slices into a layout with one slice in each SIMD lane.

use fearless_simd::{Level, dispatch, f32x4, f32x8, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView3;
use rayon::prelude::*;

use crate::simd::transpose;

/// Lines in a bundle, which are summed in registers, and samples in a run, which share a cache line.
pub(super) const SIDE: usize = 16;

/// The lines to read, as `[slice, line, position]` or, if `transposed`, `[slice, position, line]`.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub values: ArrayView3<'a, f32>,
    pub transposed: bool,
}

impl Lines<'_> {
    pub fn count_and_length(&self) -> [usize; 2] {
        let (_, rows, columns) = self.values.dim();
        if self.transposed { [columns, rows] } else { [rows, columns] }
    }
}

/// The positions of a staged line, which has a run of zeros at each end.
pub(super) fn staged_length(length: usize) -> usize {
    length.next_multiple_of(SIDE) + 2 * SIDE
}

/// [`transpose`] for a square that is in memory.
#[inline(always)]
pub(super) fn transpose_rows<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    rows: &[[f32; N]; N],
) -> [[f32; N]; N] {
    let (mut square, mut columns) = ([V::splat(simd, 0.0); 16], *rows);
    for (vector, row) in square.iter_mut().zip(rows) {
        *vector = V::from_slice(simd, row);
    }
    for (column, vector) in columns.iter_mut().zip(transpose(square)) {
        vector.store_slice(column);
    }
    columns
}

/// Fills `band`, which is `[bundle, position, line, lane]`, with the lines from `first_line` on.
pub(super) fn stage(level: Level, input: Lines<'_>, first_line: usize, lanes: usize, band: &mut [f32]) {
    let squares = staged_length(input.count_and_length()[1]) / SIDE;
    band.par_chunks_mut(SIDE * SIDE * lanes).enumerate().with_min_len(4).for_each(|(index, square)| {
        let Some(run) = (index % squares).checked_sub(1) else { return square.fill(0.0) };
        let corner = [first_line + index / squares * SIDE, run * SIDE];
        dispatch!(level, simd => match lanes {
            4 => stage_square::<_, f32x4<_>, 4>(simd, input, corner, square),
            8 => stage_square::<_, f32x8<_>, 8>(simd, input, corner, square),
            _ => stage_square::<_, f32x16<_>, 16>(simd, input, corner, square),
        });
    });
}

/// Fills `[position, line, lane]` from the given corner on, with zeros where the input ends.
#[simd]
fn stage_square<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    input: Lines<'_>,
    [line, position]: [usize; 2],
    square: &mut [f32],
) {
    let square = square.as_chunks_mut::<N>().0;
    let ([top, left], [down, across]) =
        if input.transposed { ([position, line], [SIDE, 1]) } else { ([line, position], [1, SIDE]) };
    let (_, rows, columns) = input.values.dim();
    let values = input.values.to_slice().expect("the stack is contiguous");
    for row in 0..SIDE {
        let mut sources = [&[][..]; N];
        if top + row < rows {
            for (source, slice) in sources.iter_mut().zip(values.chunks(rows * columns)) {
                *source = &slice[(top + row) * columns..][..columns];
            }
        }
        for column in (0..SIDE).step_by(N) {
            let mut by_slice = [[0.0; N]; N];
            for (to, source) in by_slice.iter_mut().zip(sources) {
                let source = source.get(left + column..).unwrap_or_default();
                if !source.is_empty() {
                    *to = source.first_chunk().copied().unwrap_or_else(|| padded(source));
                }
            }
            for (offset, lanes) in transpose_rows::<S, V, N>(simd, &by_slice).into_iter().enumerate() {
                square[row * down + (column + offset) * across] = lanes;
            }
        }
    }
}

/// Inlined, it would make the usual copy one of a variable length too.
#[cold]
#[inline(never)]
fn padded<const N: usize>(source: &[f32]) -> [f32; N] {
    std::array::from_fn(|index| source.get(index).copied().unwrap_or(0.0))
}
