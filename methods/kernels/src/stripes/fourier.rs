//! Filters that damp the fine detail of a sinogram's steadiest profiles.

use std::iter::once;
use std::sync::Arc;

use fearless_simd::Level;
use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use super::modes::{Mode, Padded, Padding, modes};
use super::profiles::{Profiles, Weighting};
use super::{Cleaner, Scratch, StripeFilter};
use crate::workspaces::Workspaces;

/// Smooths the mean over angle, and adds the change to every angle (Titarenko et al. 2010).
#[derive(Debug, Clone, Copy)]
pub struct Titarenko {
    /// Between 0 and 1. The smoothing reaches about `1 / (2 beta)` columns.
    pub beta: f64,
}

impl StripeFilter for Titarenko {
    fn scratch(&self, shape: [usize; 2]) -> Scratch {
        Profiles::scratch(shape, 1) + LineFilter::scratch(shape[1] + 1)
    }

    fn cleaner(&self, level: Level, shape @ [angles, columns]: [usize; 2]) -> Cleaner {
        let (len, decay) = (columns.next_multiple_of(2), (1.0 - self.beta) / (1.0 + self.beta));
        let tap = |at: usize| self.beta * decay.powi(at.min(len - at) as i32) - f64::from(at == 0);
        let mut filter = LineFilter::new((0..len).map(|at| tap(at).into()).collect());
        filter.forward.process(&mut filter.gains);
        let mean = Weighting { gather: vec![1.0 / angles as f32; angles], spread: vec![1.0; angles] };
        Profiles::new(level, shape, 1, once(mean)).into_cleaner(move |mean| {
            filter.apply(mean, 0, |mean, place| f64::from(mean[place.min(columns - 1)] - mean[0]));
        })
    }
}

/// Applies a low-pass filter across the columns to the lowest angular frequencies (Raven 1998).
#[derive(Debug, Clone)]
pub struct Raven<G> {
    /// What is added on each side of the angles and of the columns.
    pub pad: [usize; 2],
    /// What fills it.
    pub padding: Padding,
    /// The highest angular frequency that is filtered, in bins.
    pub band: usize,
    /// The gain, as real and imaginary part, for a signed bin across the columns.
    pub gain: G,
}

impl<G> Raven<G> {
    fn axes(&self, shape: [usize; 2]) -> [Padded; 2] {
        [0, 1].map(|axis| Padded { len: shape[axis], width: self.pad[axis], padding: self.padding })
    }
}

impl<G: Fn(f64) -> [f64; 2]> StripeFilter for Raven<G> {
    fn scratch(&self, shape: [usize; 2]) -> Scratch {
        let [angles, columns] = self.axes(shape);
        Profiles::scratch(shape, lowest_modes(angles, self.band).len()) + LineFilter::scratch(columns.total())
    }

    fn cleaner(&self, level: Level, shape: [usize; 2]) -> Cleaner {
        raven(level, self.axes(shape), self.band, &self.gain)
    }
}

fn lowest_modes(angles: Padded, band: usize) -> Vec<Mode> {
    let zero = (angles.total() / 2) as f64;
    modes(angles.total(), zero, |bin| f64::from((bin - zero).abs() <= band as f64))
}

fn raven(level: Level, [angles, columns]: [Padded; 2], band: usize, gain: &dyn Fn(f64) -> [f64; 2]) -> Cleaner {
    let len = columns.total();
    let change = |bin: usize| {
        let [real, imaginary] = gain(((bin + len / 2) % len) as f64 - (len / 2) as f64);
        Complex64::new(real - 1.0, imaginary)
    };
    let filter = LineFilter::new((0..len).map(change).collect());
    let modes = lowest_modes(angles, band);
    let weightings = modes.iter().map(|&mode| angles.weighting(mode));
    let profiles = Profiles::new(level, [angles.len, columns.len], modes.len(), weightings);
    let threads = Workspaces::default();
    profiles.into_cleaner(move |profiles| {
        threads.for_each(
            profiles.chunks_mut(columns.len),
            || (),
            |(), profile| {
                let mean = profile.iter().map(|&value| f64::from(value)).sum::<f64>() / columns.len as f64;
                filter.apply(profile, columns.width, |profile, place| {
                    columns.source(place).map_or(mean, |(index, factor)| factor * f64::from(profile[index]))
                });
            },
        );
    })
}

/// A circular filter, by the gain of each bin.
struct LineFilter {
    forward: Arc<dyn Fft<f64>>,
    gains: Vec<Complex64>,
}

impl LineFilter {
    fn new(gains: Vec<Complex64>) -> Self {
        Self { forward: FftPlanner::new().plan_fft_forward(gains.len()), gains }
    }

    /// A length with a large prime factor is transformed by a convolution of up to four times the size.
    fn scratch(len: usize) -> Scratch {
        const LARGEST_BUTTERFLY: usize = 31;
        let divide_out = |rest: usize, factor: usize| {
            std::iter::successors(Some(rest), |rest| (rest % factor == 0).then(|| rest / factor)).last().unwrap_or(rest)
        };
        let is_smooth = (2..=LARGEST_BUTTERFLY).fold(len.max(1), divide_out) == 1;
        let [shared, per_thread] =
            if is_smooth { [4, 3] } else { [10, 9] }.map(|lines| lines * len * size_of::<Complex64>());
        Scratch { shared, per_thread }
    }

    /// Filters the values that `padded` reads from `line`, and keeps the real parts from `start`.
    fn apply(&self, line: &mut [f32], start: usize, padded: impl Fn(&[f32], usize) -> f64) {
        let len = self.gains.len();
        let mut values: Vec<Complex64> = (0..len).map(|place| padded(line, place).into()).collect();
        self.forward.process(&mut values);
        // The forward transform of the conjugate has the real part of the inverse.
        values.iter_mut().zip(&self.gains).for_each(|(value, gain)| *value = (*value * gain).conj());
        self.forward.process(&mut values);
        line.iter_mut().zip(&values[start..]).for_each(|(target, value)| *target = (value.re / len as f64) as f32);
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use ndarray::{Array2, Axis, s};

    use super::super::testing::*;
    use super::*;
    use crate::boundary::Boundary;

    #[test]
    fn titarenko_is_a_circular_convolution_of_the_mean() {
        for shape in SHAPES {
            let input = striped(shape);
            let mean = input.mapv(f64::from).mean_axis(Axis(0)).unwrap();
            let len = shape[1] + shape[1] % 2;
            let value = |at: usize| mean[at.min(shape[1] - 1)] - mean[0];
            let expected = Array2::from_shape_fn(shape, |(angle, column)| {
                let term = |by: usize| 0.2 * (0.8f64 / 1.2).powi(by.min(len - by) as i32) * value((column + by) % len);
                f64::from(input[[angle, column]]) + (0..len).map(term).sum::<f64>() - value(column)
            });
            assert_gives(&Titarenko { beta: 0.2 }, &input, &expected, 1e-6);
        }
    }

    #[test]
    fn raven_is_a_product_in_the_2d_spectrum() {
        let gain: fn(f64) -> [f64; 2] = |bin| [1.0 / (1.0 + (bin + 1.0).powi(2) / 9.0), 0.1];
        let signed = |bin: usize, len: usize| if 2 * bin < len { bin as f64 } else { bin as f64 - len as f64 };
        let transform = |len: usize| {
            Array2::from_shape_fn((len, len), |(i, j)| {
                Complex64::cis(-TAU * (i * j) as f64 / len as f64) / (len as f64).sqrt()
            })
        };
        for (shape, padding) in
            SHAPES.into_iter().zip([Padding::Ramp, Padding::Copy(Boundary::Wrap), Padding::Mean].into_iter().cycle())
        {
            let (input, filter) = (striped(shape), Raven { pad: [3, 2], padding, band: 2, gain });
            let [down, across] = filter.axes(shape).map(|axis| {
                Array2::from_shape_fn((axis.total(), axis.len), |(place, index)| match axis.source(place) {
                    Some((source, factor)) => Complex64::from(factor * f64::from(source == index)),
                    None => Complex64::from(1.0 / axis.len as f64),
                })
            });
            let padded = down.dot(&input.mapv(|value| Complex64::from(f64::from(value)))).dot(&across.t());
            let (rows, columns) = padded.dim();
            let mut spectrum = transform(rows).dot(&padded).dot(&transform(columns));
            for ((_, u), value) in spectrum.indexed_iter_mut().filter(|((v, _), _)| signed(*v, rows).abs() <= 2.0) {
                let [real, imaginary] = gain(signed(u, columns));
                *value *= Complex64::new(real, imaginary);
            }
            let result = transform(rows).dot(&spectrum.mapv(|value| value.conj())).dot(&transform(columns));
            assert_gives(&filter, &input, &result.slice(s![3..rows - 3, 2..columns - 2]).mapv(|value| value.re), 2e-6);
        }
    }
}
