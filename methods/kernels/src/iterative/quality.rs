//! Scores of a reconstructed image, of at least 3 x 3 pixels, that the arcs of a wrong axis raise.

use std::ops::Range;

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

/// The sum of `term(row, column)`, in an order that does not depend on the threads.
fn sum_over(rows: Range<usize>, columns: Range<usize>, term: impl Fn(usize, usize) -> f64 + Sync) -> f64 {
    let sums: Vec<f64> = rows.into_par_iter().map(|y| columns.clone().map(|x| term(y, x)).sum()).collect();
    sums.iter().sum()
}

/// The summed length of the forward gradient.
pub fn total_variation(image: ArrayView2<'_, f32>) -> f64 {
    sum_over(0..image.nrows() - 1, 0..image.ncols() - 1, |y, x| {
        let [down, across] = [image[[y + 1, x]], image[[y, x + 1]]].map(|next| f64::from(next - image[[y, x]]));
        (down * down + across * across).sqrt()
    })
}

/// The variance of the five-point Laplacian.
pub fn laplacian_variance(image: ArrayView2<'_, f32>) -> f64 {
    let (rows, columns) = (1..image.nrows() - 1, 1..image.ncols() - 1);
    let count = (rows.len() * columns.len()) as f64;
    let laplacian = |y: usize, x: usize| {
        f64::from(image[[y - 1, x]] + image[[y + 1, x]] + image[[y, x - 1]] + image[[y, x + 1]] - 4.0 * image[[y, x]])
    };
    let mean = sum_over(rows.clone(), columns.clone(), laplacian) / count;
    sum_over(rows, columns, |y, x| (laplacian(y, x) - mean).powi(2)) / count
}

/// The entropy, in bits, of a histogram from the least to the greatest value.
pub fn entropy(image: ArrayView2<'_, f32>, bins: usize) -> f64 {
    let bands = || image.axis_chunks_iter(Axis(0), 32).into_par_iter();
    let (nothing, widen) =
        ([f32::INFINITY, f32::NEG_INFINITY], |a: [f32; 2], b: [f32; 2]| [a[0].min(b[0]), a[1].max(b[1])]);
    let [least, greatest] =
        bands().map(|band| band.fold(nothing, |ends, &v| widen(ends, [v; 2]))).reduce(|| nothing, widen);
    let scale = bins as f32 / (greatest - least);
    let count = |band: ArrayView2<'_, f32>| {
        let mut counts = vec![0usize; bins];
        band.for_each(|value| counts[(((value - least) * scale) as usize).min(bins - 1)] += 1);
        counts
    };
    let counts = bands().map(count).reduce_with(|a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
    let shares = counts.into_iter().flatten().filter(|&count| count > 0).map(|count| count as f64 / image.len() as f64);
    -shares.map(|share| share * share.log2()).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn scores_a_ramp_and_a_chequerboard() {
        let ramp = Array2::from_shape_fn([5, 7], |(y, x)| (3 * y + 4 * x) as f32);
        assert_eq!((total_variation(ramp.view()), laplacian_variance(ramp.view())), (5.0 * 24.0, 0.0));
        let board = Array2::from_shape_fn([40, 6], |(y, x)| ((y + x) % 2) as f32);
        assert_eq!((entropy(board.view(), 4), laplacian_variance(board.view())), (1.0, 16.0));
        assert_eq!(entropy(Array2::ones([3, 3]).view(), 4), 0.0);
    }
}
