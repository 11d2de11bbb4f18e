//! Dividing by the brightness of the air, where there is no flat.

use std::ops::Range;

use rayon::prelude::*;

fn sum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}

/// The means of the first and the last `air` values of a line.
fn edge_means(air: [usize; 2], line: &[f32]) -> [f32; 2] {
    [&line[..air[0]], &line[line.len() - air[1]..]].map(|edge| (sum(edge) / edge.len() as f64) as f32)
}

fn divide_by_ramp([left, right]: [f32; 2], line: &mut [f32]) {
    let slope = (right - left) / (line.len().max(2) - 1) as f32;
    line.iter_mut().enumerate().for_each(|(column, value)| *value /= left + slope * column as i32 as f32);
}

/// Divides each line of `columns` by a ramp from the mean of its first `air` values to that of its
/// last. A mean that is not positive counts as 1.
pub fn divide_by_edges(air: usize, columns: usize, input: &[f32], output: &mut [f32]) {
    output.par_chunks_mut(columns).zip(input.par_chunks(columns)).for_each(|(output, line)| {
        output.copy_from_slice(line);
        divide_by_ramp(edge_means([air; 2], line).map(|mean| if mean > 0.0 { mean } else { 1.0 }), output);
    });
}

/// The same in place, with results of at least `floor`. An end with no air, or no beam, takes the other end's mean, and
/// a line with no beam at either end becomes 1.
pub fn level_by_air(air: [usize; 2], floor: f32, columns: usize, values: &mut [f32]) {
    values.par_chunks_mut(columns).for_each(|line| {
        let [left, right] = edge_means(air, line).map(|mean| Some(mean).filter(|&mean| mean > 0.0));
        match left.or(right).zip(right.or(left)) {
            Some(ends) => divide_by_ramp(ends.into(), line),
            None => line.fill(1.0),
        }
        line.iter_mut().for_each(|value| *value = if *value < floor { floor } else { *value });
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
        let mut values = [2.0, -1.0, 4.0, 0.0, 1.0, 3.0];
        level_by_air([1, 0], 0.25, 3, &mut values);
        assert_eq!(values, [1.0, 0.25, 2.0, 1.0, 1.0, 1.0]);
    }
}
