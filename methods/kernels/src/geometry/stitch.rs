//! Joining two overlapping parts of a line.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::{ArrayView3, ArrayViewMut3, Zip, s};

use super::{Pixel, Transfer, line, line_mut};

/// The edge of the detector that the axis of a half acquisition is near.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Towards column 0.
    Left,
    /// Towards the last column.
    Right,
}

/// How the two half turns of a half acquisition become one wide half turn.
#[derive(Debug, Clone, Copy)]
pub struct Join {
    /// Where the axis is.
    pub side: Side,
    /// The columns that both see, at most all of them. If negative, the gap between them, which
    /// the left part's last column fills.
    pub overlap: isize,
    /// Repeats of the outer columns on each side.
    pub padding: usize,
}

impl Join {
    /// The width of the result.
    pub fn width(&self, columns: usize) -> usize {
        (2 * (columns + self.padding)).wrapping_add_signed(-self.overlap)
    }

    /// Joins each projection of the first half turn to the mirrored one opposite. The output has
    /// half of the input's angles, rounded down.
    pub fn apply(&self, level: Level, transfer: Transfer<'_>) {
        match transfer {
            Transfer::U16(input, output) => self.apply_to(level, input, output),
            Transfer::F32(input, output) => self.apply_to(level, input, output),
        }
    }

    fn apply_to<T: Pixel>(&self, level: Level, input: ArrayView3<'_, T>, mut output: ArrayViewMut3<'_, T>) {
        let half = output.dim().0;
        let (first, second) = (input.slice(s![..half, .., ..]), input.slice(s![half..2 * half, .., ..]));
        Zip::from(output.rows_mut()).and(first.rows()).and(second.rows()).par_for_each(|output, first, second| {
            dispatch!(level, simd => join_line(simd, *self, line(first), line(second), line_mut(output)));
        });
    }
}

#[simd]
fn join_line<S: Simd, T: Pixel>(_: S, join: Join, first: &[T], second: &[T], output: &mut [T]) {
    let (columns, shared, width) = (first.len(), join.overlap.max(0) as usize, output.len());
    let (start, end) = (join.padding, width - join.padding);
    let mirrored = |to: &mut [T], from: &[T]| to.iter_mut().zip(from.iter().rev()).for_each(|(to, &from)| *to = from);
    let fade = start + columns - shared..start + columns;
    match join.side {
        Side::Right => {
            output[start..start + columns].copy_from_slice(first);
            mirrored(&mut output[end - (columns - shared)..end], &second[..columns - shared]);
            cross_fade(&mut output[fade], second.iter().rev());
        }
        Side::Left => {
            mirrored(&mut output[start..start + columns], second);
            output[end - (columns - shared)..end].copy_from_slice(&first[shared..]);
            cross_fade(&mut output[fade], first.iter());
        }
    }
    let gap = start + columns..end - (columns - shared);
    for (range, source) in [(gap, start + columns - 1), (0..start, start), (end..width, end - 1)] {
        let value = output[source];
        output[range].fill(value);
    }
}

/// Fades linearly from the values in `left` to those of `right`.
#[inline(always)]
fn cross_fade<'a, T: Pixel + 'a>(left: &mut [T], right: impl Iterator<Item = &'a T>) {
    let last = (left.len().max(2) - 1) as f64;
    for (index, (left, &right)) in left.iter_mut().zip(right).enumerate() {
        let (from, to): (f64, f64) = ((*left).into(), right.into());
        *left = T::truncated(from + (to - from) * (f64::from(index as i32) / last));
    }
}

/// Merges the columns before `seam` with as many after it, which show the same. The output is
/// narrower than the input by that overlap.
pub fn close_seam(level: Level, seam: usize, transfer: Transfer<'_>) {
    fn close<T: Pixel>(level: Level, seam: usize, input: ArrayView3<'_, T>, mut output: ArrayViewMut3<'_, T>) {
        Zip::from(output.rows_mut()).and(input.rows()).par_for_each(|output, input| {
            dispatch!(level, simd => close_line(simd, seam, line(input), line_mut(output)));
        });
    }
    match transfer {
        Transfer::U16(input, output) => close(level, seam, input, output),
        Transfer::F32(input, output) => close(level, seam, input, output),
    }
}

#[simd]
fn close_line<S: Simd, T: Pixel>(_: S, seam: usize, input: &[T], output: &mut [T]) {
    let overlap = input.len() - output.len();
    output[..seam].copy_from_slice(&input[..seam]);
    output[seam..].copy_from_slice(&input[seam + overlap..]);
    cross_fade(&mut output[seam - overlap..seam], input[seam..].iter());
}

#[cfg(test)]
mod tests {
    use ndarray::{Array3, array};

    use super::*;
    use crate::simd::levels;

    #[test]
    fn joins_on_either_side_with_overlap_or_gap() {
        let input = array![[[1u16, 2, 3, 4]], [[10, 20, 30, 40]], [[7, 7, 7, 7]]];
        for (side, overlap, padding, expected) in [
            (Side::Right, 3, 1, &[1, 1, 2, 16, 20, 10, 10][..]),
            (Side::Left, 3, 0, &[40, 30, 11, 3, 4]),
            (Side::Right, 0, 0, &[1, 2, 3, 4, 40, 30, 20, 10]),
            (Side::Left, -2, 0, &[40, 30, 20, 10, 10, 10, 1, 2, 3, 4]),
            (Side::Right, 4, 0, &[1, 11, 14, 10]),
        ] {
            for level in levels() {
                let join = Join { side, overlap, padding };
                let mut output = Array3::zeros([1, 1, join.width(4)]);
                join.apply(level, Transfer::U16(input.view(), output.view_mut()));
                assert_eq!(output.as_slice().unwrap(), expected, "{join:?}");
            }
        }
    }

    #[test]
    fn a_seam_fades_from_left_to_right() {
        let input = array![[[9.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 8.0]]];
        let mut output = Array3::zeros([1, 1, 5]);
        close_seam(Level::new(), 4, Transfer::F32(input.view(), output.view_mut()));
        assert_eq!(output, array![[[9.0, 1.0, 1.5, 2.0, 8.0]]]);
    }
}
