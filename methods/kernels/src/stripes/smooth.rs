//! The filtering and fitting methods of Vo, Atwood and Drakopoulos (2018), which correct only the
//! part of a sinogram that is smooth along the angles.

use fearless_simd::Level;
use ndarray::{aview_mut1, aview1};
use rayon::prelude::*;

use super::modes::{Mode, Padded, Padding, gaussian_modes};
use super::product::Weights;
use super::profiles::{Profiles, Weighting};
use super::{Cleaner, Scratch, SortingStages, StripeFilter, columns};
use crate::boundary::Boundary;
use crate::buffer::Buffer;

/// A Gaussian window in the spectrum of a padded line.
struct LowPass {
    line: Padded,
    modes: Vec<Mode>,
}

impl LowPass {
    /// The padding follows the number of angles on either axis.
    fn new(len: usize, angles: usize, padding: Padding, sigma: f64) -> Self {
        let line = Padded { len, width: (angles / 10).min(150), padding };
        Self { line, modes: gaussian_modes(line.total(), line.total() as f64 / 2.0, sigma) }
    }

    fn weightings(&self) -> impl Iterator<Item = Weighting> {
        self.modes.iter().map(|&mode| self.line.weighting(mode))
    }

    fn profiles(&self, level: Level, shape: [usize; 2]) -> Profiles {
        Profiles::new(level, shape, self.modes.len(), self.weightings())
    }
}

fn floats(shared: usize) -> Scratch {
    Scratch { shared: shared * size_of::<f32>(), per_thread: 0 }
}

/// Cleans the smooth part of each column by sorting, and keeps the rest as it is.
#[derive(Debug, Clone, Copy)]
pub struct Filtering {
    /// The width of the Gaussian window that keeps the smooth part, in bins.
    pub sigma: f64,
    /// What is done to that part.
    pub sorting: SortingStages,
}

impl Filtering {
    fn low_pass(&self, angles: usize) -> LowPass {
        LowPass::new(angles, angles, Padding::Copy(Boundary::Reflect), self.sigma)
    }
}

impl StripeFilter for Filtering {
    fn scratch(&self, shape @ [angles, columns]: [usize; 2]) -> Scratch {
        Profiles::scratch(shape, self.low_pass(angles).modes.len())
            + self.sorting.scratch(shape)
            + floats(angles * columns)
    }

    fn cleaner(&self, level: Level, shape @ [angles, columns]: [usize; 2]) -> Cleaner {
        let mut profiles = self.low_pass(angles).profiles(level, shape);
        let mut sort = self.sorting.cleaner(level, shape);
        let mut smooth = Buffer::zeroed(angles * columns);
        Box::new(move |input, output| {
            profiles.gather(input);
            profiles.spread(None, &mut smooth);
            sort(&smooth, output);
            let rows = (output.par_chunks_mut(columns), input.par_chunks(columns), smooth.par_chunks(columns));
            rows.into_par_iter().for_each(|(output, input, smooth)| {
                for ((output, input), smooth) in output.iter_mut().zip(input).zip(smooth) {
                    *output += input - smooth;
                }
            });
        })
    }
}

/// Fits polynomials along each column, and scales the data by how a blur changes that fit.
#[derive(Debug, Clone, Copy)]
pub struct Fitting {
    /// The polynomials' degree. Each spans as many angles as the scan, around the one that it fits.
    pub order: usize,
    /// The widths of the blur's Gaussian window along `[angle, column]`, in bins.
    pub sigma: [f64; 2],
}

impl Fitting {
    fn blur(&self, [angles, columns]: [usize; 2]) -> [LowPass; 2] {
        [
            LowPass::new(angles, angles, Padding::Mean, self.sigma[0]),
            LowPass::new(columns, angles, Padding::Copy(Boundary::Edge), self.sigma[1]),
        ]
    }

    fn fit(&self, level: Level, angles: usize) -> Weights {
        let half = (angles - 1) / 2;
        let taps = savitzky_golay(half, self.order);
        let mut fit = Weights::zeros(level, [angles, angles]);
        for angle in 0..angles {
            let mut row = vec![0.0; angles];
            for (at, tap) in (angle as isize - half as isize..).zip(&taps) {
                row[Boundary::Reflect.index(at, angles)] += tap;
            }
            row.iter().enumerate().for_each(|(input, &weight)| fit.set(angle, input, weight as f32));
        }
        fit
    }
}

impl StripeFilter for Fitting {
    fn scratch(&self, shape @ [angles, columns]: [usize; 2]) -> Scratch {
        let [down, across] = self.blur(shape).map(|blur| blur.modes.len());
        Weights::scratch([angles, angles], columns)
            + Profiles::scratch(shape, down)
            + floats((angles + 2 * across) * columns)
    }

    fn cleaner(&self, level: Level, shape @ [angles, columns]: [usize; 2]) -> Cleaner {
        let [down, across] = self.blur(shape);
        let (weights, mut profiles) = (self.fit(level, angles), down.profiles(level, shape));
        let across: Vec<Weighting> = across.weightings().collect();
        let mut fit = Buffer::zeroed(angles * columns);
        Box::new(move |input, output| {
            weights.multiply(input, None, &mut fit);
            profiles.gather(&fit);
            profiles.values.par_chunks_mut(columns).for_each(|profile| filter_line(&across, profile));
            profiles.spread(None, output);
            let total = |image: &[f32]| {
                let rows: Vec<f64> = image.par_chunks(columns).map(|row| columns::mean(level, row).into()).collect();
                rows.iter().sum::<f64>()
            };
            let scale = (total(&fit) / total(output)) as f32;
            let rows = (output.par_chunks_mut(columns), input.par_chunks(columns), fit.par_chunks(columns));
            rows.into_par_iter().for_each(|(output, input, fit)| {
                for ((blurred, input), fit) in output.iter_mut().zip(input).zip(fit) {
                    *blurred *= scale * input / fit;
                }
            });
        })
    }
}

fn filter_line(modes: &[Weighting], line: &mut [f32]) {
    let amplitudes: Vec<f32> = modes.iter().map(|mode| aview1(&mode.gather).dot(&aview1(line))).collect();
    line.fill(0.0);
    for (mode, amplitude) in modes.iter().zip(amplitudes) {
        aview_mut1(line).scaled_add(amplitude, &aview1(&mode.spread));
    }
}

/// The weights that give the middle value of a least-squares polynomial through `2 * half + 1` samples.
fn savitzky_golay(half: usize, order: usize) -> Vec<f64> {
    let len = 2 * half + 1;
    // The three-term recurrence of the polynomials that are orthonormal on those samples.
    let (mut previous, mut current, mut norm) = (vec![0.0; len], vec![(len as f64).sqrt().recip(); len], 0.0);
    let mut taps = vec![1.0 / len as f64; len];
    for _ in 0..order.min(len - 1) {
        let mut next: Vec<f64> =
            (0..len).map(|at| (at as f64 - half as f64) * current[at] - norm * previous[at]).collect();
        norm = next.iter().map(|value| value * value).sum::<f64>().sqrt();
        next.iter_mut().for_each(|value| *value /= norm);
        taps.iter_mut().zip(&next).for_each(|(tap, value)| *tap += next[half] * value);
        previous = std::mem::replace(&mut current, next);
    }
    taps
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::super::Window;
    use super::super::testing::*;
    use super::*;

    fn filtering(size: usize) -> Filtering {
        Filtering { sigma: 20.0, sorting: SortingStages { small: Some(Window::Line(size)), ..Default::default() } }
    }

    #[test]
    fn savitzky_golay_matches_the_published_weights() {
        for (got, expected) in savitzky_golay(2, 3).iter().zip([-3.0, 12.0, 17.0, 12.0, -3.0]) {
            assert!((got - expected / 35.0).abs() < 1e-12);
        }
        assert_eq!(savitzky_golay(0, 3), [1.0]);
    }

    #[test]
    fn filtering_removes_stripes_and_only_the_sort_changes_anything() {
        assert_gives(&filtering(5), &striped([101, 83]), &clean([101, 83]).mapv(f64::from), 0.015);
        for input in SHAPES.map(striped) {
            assert_gives(&filtering(1), &input, &input.mapv(f64::from), 1e-6);
        }
    }

    #[test]
    fn fitting_evens_out_gains_and_needs_a_blur_to_change_anything() {
        let gains = Array2::from_shape_fn([60, 128], |(_, column)| if column % 2 == 0 { 1.1 } else { 0.9 });
        assert_gives(&Fitting { order: 3, sigma: [20.0, 5.0] }, &gains, &Array2::ones(gains.dim()), 0.06);
        for input in SHAPES.map(striped) {
            assert_gives(&Fitting { order: 3, sigma: [1e6; 2] }, &input, &input.mapv(f64::from), 5e-6);
        }
    }
}
