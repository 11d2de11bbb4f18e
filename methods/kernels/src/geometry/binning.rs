//! Means of neighbouring samples.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Axis, Zip, s};

use super::{Pixel, Transfer, line, line_mut};

/// Averages each `size` neighbours along `axis`; integers round down. The output's length decides
/// whether a short last group is kept.
pub fn average_groups(level: Level, axis: usize, size: usize, transfer: Transfer<'_>) {
    match transfer {
        Transfer::U16(input, output) => average(level, axis, size, input, output),
        Transfer::F32(input, output) => average(level, axis, size, input, output),
    }
}

fn average<T: Pixel>(
    level: Level,
    axis: usize,
    size: usize,
    input: ArrayView3<'_, T>,
    mut output: ArrayViewMut3<'_, T>,
) {
    let group = |index: usize| index * size..(index + 1).saturating_mul(size).min(input.len_of(Axis(axis)));
    Zip::indexed(output.rows_mut()).par_for_each(|(angle, row), output| {
        let output = line_mut(output);
        let lines = match axis {
            0 => input.slice(s![group(angle), row, ..]),
            1 => input.slice(s![angle, group(row), ..]),
            _ => {
                for (mean, values) in output.iter_mut().zip(line(input.slice(s![angle, row, ..])).chunks(size)) {
                    *mean =
                        T::truncated(values.iter().copied().map(Into::<f64>::into).sum::<f64>() / values.len() as f64);
                }
                return;
            }
        };
        dispatch!(level, simd => mean_of_lines(simd, lines, output));
    });
}

#[simd]
fn mean_of_lines<S: Simd, T: Pixel>(_: S, lines: ArrayView2<'_, T>, output: &mut [T]) {
    const PIECE: usize = 512;
    for (start, output) in (0..).step_by(PIECE).zip(output.chunks_mut(PIECE)) {
        let mut sums = [0.0f64; PIECE];
        for values in lines.outer_iter() {
            for (sum, &value) in sums.iter_mut().zip(&line(values)[start..]) {
                *sum += Into::<f64>::into(value);
            }
        }
        for (mean, sum) in output.iter_mut().zip(&sums) {
            *mean = T::truncated(sum / lines.nrows() as f64);
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;
    use crate::simd::levels;

    #[test]
    fn averages_along_each_axis_with_or_without_the_short_group() {
        let input = Array3::from_shape_fn([5, 4, 523], |(a, b, c)| (a * a * 7 + b * 100 + c * c % 31) as u16);
        for (level, axis, keep) in levels().into_iter().flat_map(|level| (0..6).map(move |i| (level, i / 2, i % 2))) {
            let mut shape = input.raw_dim();
            shape[axis] = shape[axis] / 3 + keep;
            let mut output = Array3::zeros(shape);
            average_groups(level, axis, 3, Transfer::U16(input.view(), output.view_mut()));
            for (got, group) in output.axis_iter(Axis(axis)).zip(input.axis_chunks_iter(Axis(axis), 3)) {
                assert_eq!(got, group.sum_axis(Axis(axis)) / group.len_of(Axis(axis)) as u16);
            }
        }
    }
}
