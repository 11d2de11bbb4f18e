//! How well opposite views mirror each other, about every column and half column at once.

use fearless_simd::Level;
use ndarray::ArrayView2;
use realfft::RealFftPlanner;
use rustfft::num_complex::Complex64;

use crate::fft::best_length;
use crate::gaussian::blur;

const PLANNED: &str = "the lengths are the plan's";
/// The columns at each end that the blur has mixed with their own reflection, in standard deviations.
const TRIMMED: f64 = 1.5;
/// Slopes that hold less than this share of a line's energy are rounding errors.
const FAINTEST: f64 = 1e-6;

/// Compares the slopes of lines, which a drifting beam hardly changes, at one scale.
///
/// Place `k` stands for the axis on column `k / 2`.
#[derive(Debug, Clone, Copy)]
pub struct Mirror {
    /// The length of a line.
    pub columns: usize,
    /// The standard deviation of the blur, in columns.
    pub sigma: f64,
}

impl Mirror {
    fn margin(&self) -> usize {
        ((TRIMMED * self.sigma).ceil() as usize).max(1)
    }

    /// The most that [`agreement`](Self::agreement) allocates for this many pairs of lines.
    pub fn bytes(columns: usize, pairs: usize) -> usize {
        (8 * pairs + 256) * columns
    }

    /// How many independent values a line shares with its mirror image about a place.
    pub fn overlap(&self, place: usize) -> f64 {
        let nearer_end = place.min((2 * self.columns - 2).saturating_sub(place));
        (nearer_end + 1).saturating_sub(2 * self.margin()) as f64 / self.sigma
    }

    /// For each place, `2 Σ ab / Σ (a² + b²)` over the overlap of the lines of `views` with those of
    /// `opposites` mirrored: 1 where they are the same, and about 0 where they are unrelated.
    pub fn agreement(&self, level: Level, views: ArrayView2<'_, f32>, opposites: ArrayView2<'_, f32>) -> Vec<f32> {
        let (len, kept) = (best_length(2 * self.columns), self.margin()..self.columns.saturating_sub(self.margin()));
        let mut planner = RealFftPlanner::<f64>::new();
        let (forward, inverse) = (planner.plan_fft_forward(len), planner.plan_fft_inverse(len));
        let spectrum = |value: &dyn Fn(usize) -> f64| {
            let (mut line, mut spectrum) = (forward.make_input_vec(), forward.make_output_vec());
            kept.clone().for_each(|column| line[column] = value(column));
            forward.process(&mut line, &mut spectrum).expect(PLANNED);
            spectrum
        };
        let blurred = [views.view(), opposites.view()].map(|lines| blur(level, lines, [0.0, self.sigma]));
        let slope = |side: usize, pair: usize, column: usize| {
            f64::from(blurred[side][[pair, column + 1]]) - f64::from(blurred[side][[pair, column - 1]])
        };
        let mut products = forward.make_output_vec();
        for pair in 0..views.nrows() {
            let [a, b] = [0, 1].map(|side| spectrum(&|column| slope(side, pair, column)));
            // A mirror turns slopes round.
            products.iter_mut().zip(a.iter().zip(&b)).for_each(|(sum, (a, b))| *sum -= 2.0 * a * b);
        }
        let mut energies = spectrum(&|column| {
            (0..views.nrows()).map(|pair| slope(0, pair, column).powi(2) + slope(1, pair, column).powi(2)).sum()
        });
        energies.iter_mut().zip(spectrum(&|_| 1.0)).for_each(|(energy, window)| *energy *= window);
        let [products, energies] = [products, energies].map(|mut spectrum: Vec<Complex64>| {
            let mut sums = inverse.make_output_vec();
            // It objects only to rounding errors in imaginary parts that it ignores.
            inverse.process(&mut spectrum, &mut sums).ok();
            sums
        });
        let least = FAINTEST * energies.iter().copied().fold(0.0, f64::max);
        let ratio =
            |(product, energy): (&f64, &f64)| Some(product / (energy + least)).filter(|ratio| ratio.is_finite());
        products
            .iter()
            .zip(&energies)
            .take(2 * self.columns - 1)
            .map(|sums| ratio(sums).unwrap_or(0.0) as f32)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn mirror_images_agree_only_about_their_axis() {
        let scene = |x: f64| ((0.3 * x).sin() + (0.011 * x * x + 0.2 * x).cos()) as f32;
        let lines = |sign: f64| Array2::from_shape_fn([1, 90], |(_, column)| scene(sign * (column as f64 - 30.5)));
        let mirror = Mirror { columns: 90, sigma: 1.5 };
        let agreement = mirror.agreement(Level::new(), lines(1.0).view(), (lines(-1.0) + 5.0).view());
        assert!(agreement.len() == 179 && agreement[61] > 0.999, "{agreement:?}");
        assert!((30..150).all(|place| place == 61 || agreement[place] < agreement[61]));
        assert_eq!([0, 5, 61, 178].map(|place| mirror.overlap(place) * 1.5), [0.0, 0.0, 56.0, 0.0]);
        let blank = Array2::ones([1, 90]);
        assert!(mirror.agreement(Level::new(), blank.view(), blank.view()).iter().all(|&value| value == 0.0));
    }
}
