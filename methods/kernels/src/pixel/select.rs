//! Sorting values into two kinds.

use fearless_simd::Level;
use rayon::prelude::*;

use super::{PIECE, Summary, in_pieces};

const OTSU_BINS: usize = 256;

/// The values that [`replace`] replaces.
#[derive(Debug, Clone, Copy)]
pub enum Unwanted {
    /// Those below 0.
    Negative,
    /// NaN.
    NotANumber,
}

/// Copies `input`, with `substitute` for each unwanted value.
pub fn replace(unwanted: Unwanted, substitute: f32, input: &[f32], output: &mut [f32]) {
    in_pieces(input, output, |input, output| {
        let pairs = output.iter_mut().zip(input);
        match unwanted {
            Unwanted::Negative => pairs.for_each(|(to, &value)| *to = if value < 0.0 { substitute } else { value }),
            Unwanted::NotANumber => {
                pairs.for_each(|(to, &value)| *to = if value.is_nan() { substitute } else { value })
            }
        }
    });
}

/// Marks with 1 the values that exceed `limit` or, if not `above`, all others.
pub fn threshold(limit: f32, above: bool, input: &[f32], output: &mut [u8]) {
    in_pieces(input, output, |input, output| {
        output.iter_mut().zip(input).for_each(|(mark, &value)| *mark = u8::from((value > limit) == above));
    });
}

/// The middle of the bin, of 256, after which a cut parts the values best (Otsu 1979). NaN and
/// infinity count as 0.
pub fn otsu_threshold(level: Level, values: &[f32]) -> f32 {
    let range =
        values.par_chunks(PIECE).map(|piece| Summary::of(level, piece)).reduce(|| Summary::EMPTY, Summary::merge);
    let (min, width) = (f64::from(range.min), (f64::from(range.max) - f64::from(range.min)) / OTSU_BINS as f64);
    let count = |piece: &[f32]| {
        let mut counts = [0u64; OTSU_BINS];
        for &value in piece {
            let value = if value.is_finite() { f64::from(value) } else { 0.0 };
            counts[(((value - min) / width) as u8) as usize] += 1;
        }
        counts
    };
    let counts = values
        .par_chunks(PIECE)
        .map(count)
        .reduce(|| [0; OTSU_BINS], |a, b| std::array::from_fn(|bin| a[bin] + b[bin]));

    let moment = |bin: usize| (bin as u64 * counts[bin]) as f64;
    let (total, total_moment) = (values.len() as f64, (0..OTSU_BINS).map(moment).sum::<f64>());
    let (mut below, mut below_moment, mut best) = (0.0, 0.0, (0, 0.0));
    for (bin, &count) in counts[..OTSU_BINS - 1].iter().enumerate() {
        (below, below_moment) = (below + count as f64, below_moment + moment(bin));
        let distance = (total_moment - below_moment) / (total - below) - below_moment / below;
        let variance = below * (total - below) * distance * distance;
        if variance > best.1 {
            best = (bin, variance);
        }
    }
    (min + (best.0 as f64 + 0.5) * width) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn otsu_parts_two_populations() {
        let values: Vec<f32> =
            (0..999).map(|index| if index % 3 == 0 { 5.0 } else { 1.0 } + (index % 7) as f32 / 8.0).collect();
        let mut marks = vec![9; values.len()];
        threshold(otsu_threshold(Level::new(), &values) + 0.01, true, &values, &mut marks);
        assert!(marks.iter().enumerate().all(|(index, &mark)| mark == u8::from(index % 3 == 0)));
        assert_eq!(otsu_threshold(Level::new(), &[2.0; 5]), 2.0);
    }

    #[test]
    fn replaces_only_what_is_unwanted() {
        let (input, mut output) = ([-1.0, 0.0, f32::NAN], [0.0; 3]);
        replace(Unwanted::NotANumber, 7.0, &input, &mut output);
        assert_eq!(output, [-1.0, 0.0, 7.0]);
        replace(Unwanted::Negative, 7.0, &input, &mut output);
        assert!(output[..2] == [7.0, 0.0] && output[2].is_nan());
    }
}
