//! Our own CGLS and TV, which need few iterations because the ramp filter preconditions them.
//!
//! Projecting forward and back blurs an image by about the inverse of the ramp. With the ramp in between, all
//! frequencies converge alike. That holds only where neighbouring views overlap in the image's spectrum, so the ramp
//! is level from the frequency at which they part.

use std::f64::consts::PI;
use std::sync::Arc;

use super::algebraic::Limit;
use super::solver::NO_FLOOR;
use super::{Algorithm, Backend, FilterDesign, Problem, Rule, Solver, Sum};
use crate::denoise::{Denoising, Scheme, TotalVariation};
use crate::fft::best_length;
use crate::gridding::ramp;
use crate::stop::unless_stopping;

/// The length of a ray across the grid, on average over its side.
const MEAN_RAY: f64 = 1.4;
/// A slice has converged when a step of CGLS changes it by less than about this share.
const CGLS_TOLERANCE: f64 = 3e-3;
/// Without padding the start lacks the tails of its filter, and its grey levels take this many steps to settle.
const UNPADDED_STEPS: usize = 6;
/// The tolerance of TV, whose steps are shorter.
const TV_TOLERANCE: f64 = 3e-4;
/// The primal step of TV, over the preconditioner's largest gain.
const PRIMAL_STEP: f64 = 0.5;
/// The step times the largest eigenvalue. With that filter it is stable up to 8/9, and the power method may find only
/// three quarters of the eigenvalue.
const STEP_SHARE: f32 = 0.65;
/// The denoiser's iterations in each of TV's. It goes on from where it stood, so few are enough.
const DENOISER_ITERATIONS: usize = 8;
/// The steps of the power method.
const POWER_STEPS: usize = 8;
/// The mean absolute second difference of white noise, over its standard deviation: the root of 12 / π.
const ROUGHNESS_OF_NOISE: f64 = 1.954;
/// The weight of the variation, over the noise of the plain back projection.
const WEIGHT_PER_NOISE: f64 = 1.0;

/// The ramp's gain where it becomes level, for a plain sum over the views.
fn largest_gain(problem: &Problem) -> f64 {
    (PI / 2.0 / problem.views() as f64).min(1.0 / (MEAN_RAY * problem.geometry.size as f64))
}

/// The filter that preconditions the problem's algorithm, if it has one.
pub(super) fn filter(problem: &Problem) -> Option<FilterDesign> {
    let (period, views, largest) = (best_length(2 * problem.geometry.columns), problem.views(), largest_gain(problem));
    let primal_step = match problem.stage.algorithm {
        Algorithm::RampCgls { .. } => None,
        Algorithm::RampTv { .. } => Some(PRIMAL_STEP * largest),
        _ => return None,
    };
    let gain = move |ramp: f64| {
        let gain = (ramp * PI / views as f64).min(largest);
        // TV's dual step is `gain / primal_step`, and this solves for the dual's next value.
        primal_step.map_or(gain, |primal_step| gain / (primal_step + gain))
    };
    let gains = Arc::new(move || ramp(period).into_iter().map(gain).collect());
    Some(FilterDesign { period, gains, weights: None })
}

impl<B: Backend> Solver<B> {
    pub(super) fn ramp_cgls(&mut self, iterations: usize, stops: bool) -> Result<(), B::Error> {
        let ([x], [weighted, residual]) = (self.images(), self.sinograms(self.problem.views()));
        self.backend.project(self.whole, x, residual)?;
        self.combine((-1.0, residual), [(1.0, self.data())], NO_FLOOR)?;
        self.backend.filter(self.preconditioner, residual, weighted)?;
        let mut limits = vec![Limit::NONE; self.slices];
        if stops {
            let (squares, misfits) = (self.squares(x)?, self.backend.sums(Sum::Product, [weighted, residual])?);
            let gains = filter(&self.problem).map_or_else(Vec::new, |filter| (filter.gains)());
            let of_unit_noise = self.measured_values() * gains.iter().sum::<f64>() / gains.len() as f64;
            let fewest_steps = if self.problem.padding.contains(&0) { UNPADDED_STEPS } else { 1 };
            for (slice, noise) in self.noise()?.into_iter().enumerate() {
                // With this weight, a step lowers the misfit by about its own squared length.
                let least_gain = CGLS_TOLERANCE.powi(2) * squares[slice];
                let most_gain = misfits[slice] - noise.powi(2) * of_unit_noise;
                limits[slice] = Limit { least_gain, most_gain, fewest_steps };
            }
        }
        self.conjugate_gradients(iterations, NO_FLOOR, Some(self.preconditioner), limits)
    }

    /// Chambolle and Pock's iteration, with a filter for its dual step.
    pub(super) fn ramp_tv(&mut self, iterations: usize, smoothing: Option<f32>, stops: bool) -> Result<(), B::Error> {
        let (estimate, step) = (self.images::<1>()[0], self.primal_step()?);
        let weights: Vec<f32> = self.variation_weights(smoothing)?.iter().map(|weight| step * *weight as f32).collect();
        let scheme = Scheme::PrimalDual { lipschitz: 12.0, isotropic: true, nonnegative: false };
        let variation = TotalVariation { weight: 0.0, iterations: DENOISER_ITERATIONS, scheme };
        let ([mut x, mut ahead], [residual, change, dual]) = (self.images(), self.sinograms(self.problem.views()));
        let least_changes: Vec<f64> = self.squares(x)?.iter().map(|square| TV_TOLERANCE.powi(2) * square).collect();
        self.backend.update(ahead, Rule::Copy, &[x])?;
        self.backend.update(dual, Rule::Fill(0.0), &[])?;
        for iteration in unless_stopping(0..iterations) {
            self.backend.project(self.whole, ahead, residual)?;
            self.combine((1.0, residual), [(-1.0, self.data()), (-1.0, dual)], NO_FLOOR)?;
            self.backend.filter(self.preconditioner, residual, change)?;
            self.combine((1.0, dual), [(1.0, change)], NO_FLOOR)?;
            let next = ahead;
            self.backend.back_project(self.whole, dual, next)?;
            self.combine((-step, next), [(1.0, x)], NO_FLOOR)?;
            let denoising = Denoising { variation, margins: [[0; 2]; 2], weights: &weights, resumes: iteration > 0 };
            self.backend.denoise(&denoising, next)?;
            let changes = if stops { self.backend.sums(Sum::SquaredDifference, [next, x])? } else { Vec::new() };
            self.combine((-1.0, x), [(2.0, next)], NO_FLOOR)?;
            (x, ahead) = (next, x);
            if stops && changes.iter().zip(&least_changes).all(|(change, least)| change <= least) {
                break;
            }
        }
        if x.array == estimate.array { Ok(()) } else { self.backend.update(estimate, Rule::Copy, &[x]) }
    }

    /// The longest step that is stable with the dual's.
    fn primal_step(&mut self) -> Result<f32, B::Error> {
        let [projected, filtered] = self.sinograms(self.problem.views()).map(|stack| stack.slice(0));
        let (whole, filter) = (self.whole, self.preconditioner);
        let eigenvalue = self.eigenvalue(Rule::Noise, POWER_STEPS, |backend, image| {
            backend.project(whole, image, projected)?;
            backend.filter(filter, projected, filtered)?;
            backend.back_project(whole, filtered, image)
        })?;
        Ok(STEP_SHARE / eigenvalue)
    }

    /// For each slice, the weight of the total variation beside half the squared misfit.
    fn variation_weights(&mut self, smoothing: Option<f32>) -> Result<Vec<f64>, B::Error> {
        let views = self.problem.views() as f64;
        let scale = views * self.problem.geometry.size as f64;
        if let Some(smoothing) = smoothing {
            return Ok(vec![f64::from(smoothing) * scale; self.slices]);
        }
        self.chosen_smoothing =
            self.noise()?.iter().map(|noise| WEIGHT_PER_NOISE * noise * views.sqrt() / scale).collect();
        Ok(self.chosen_smoothing.iter().map(|smoothing| smoothing * scale).collect())
    }

    /// The standard deviation of the noise in each slice's data.
    fn noise(&mut self) -> Result<Vec<f64>, B::Error> {
        let sums = self.backend.sums(Sum::Roughness(self.problem.geometry.columns), [self.data(); 2])?;
        Ok(sums.into_iter().map(|sum| sum / self.measured_values() / ROUGHNESS_OF_NOISE).collect())
    }

    /// The values of a slice's data, without the padding.
    fn measured_values(&self) -> f64 {
        let Problem { ref geometry, padding, .. } = *self.problem;
        (geometry.angles.len() * (geometry.columns - padding[0] - padding[1])) as f64
    }
}
