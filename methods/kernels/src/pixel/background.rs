//! Dividing by the brightness of the air, where there is no flat.

use std::ops::Range;

use rayon::prelude::*;

fn sum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}

/// Divides each line of `columns` by a ramp from the mean of its first `air` values to that of its
/// last. A mean that is not positive counts as 1.
pub fn divide_by_edges(air: usize, columns: usize, input: &[f32], output: &mut [f32]) {
    output.par_chunks_mut(columns).zip(input.par_chunks(columns)).for_each(|(output, line)| {
        let means = [&line[..air], &line[columns - air..]].map(|edge| (sum(edge) / air as f64) as f32);
        let [left, right] = means.map(|mean| if mean > 0.0 { mean } else { 1.0 });
        let slope = (right - left) / (columns.max(2) - 1) as f32;
        for (column, (output, value)) in output.iter_mut().zip(line).enumerate() {
            *output = value / (left + slope * column as i32 as f32);
        }
    });
}

/// Divides an image whose lines have `columns` by its mean within `[rows, columns]`, unless that is 0.
pub fn divide_by_window(window: &[Range<usize>; 2], columns: usize, input: &[f32], output: &mut [f32]) {
    let total: f64 = window[0].clone().map(|row| sum(&input[row * columns..][window[1].clone()])).sum();
    let mean = (total / (window[0].len() * window[1].len()) as f64) as f32;
    let divisor = if mean == 0.0 { 1.0 } else { mean };
    super::in_pieces(input, output, |input, output| {
        output.iter_mut().zip(input).for_each(|(output, value)| *output = value / divisor);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_air_becomes_one() {
        let mut output = [0.0; 6];
        divide_by_edges(1, 3, &[2.0, 1.5, 4.0, -1.0, 1.0, 3.0], &mut output);
        assert_eq!(output, [1.0, 0.5, 1.0, -1.0, 0.5, 1.0]);
        divide_by_window(&[1..2, 1..3], 3, &[2.0, 1.5, 4.0, -1.0, 1.0, 3.0], &mut output);
        assert_eq!(output, [1.0, 0.75, 2.0, -0.5, 0.5, 1.5]);
    }
}
