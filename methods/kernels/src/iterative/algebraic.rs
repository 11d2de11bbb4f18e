//! SIRT, CGLS and OSEM.

use super::problem::{PIXEL_WEIGHTS, RAY_WEIGHTS};
use super::solver::NO_FLOOR;
use super::{Backend, Rule, Solver, Stack, Sum};
use crate::denoise::TotalVariation;
use crate::stop::unless_stopping;

/// The Fourier projector rings, so a ray that misses the image has a sum near 0, of either sign. SIRT does not invert
/// sums below this share of the largest.
const LEAST_FOURIER_SUM: f32 = 0.02;
/// The same along lines, where only 0 has to be avoided.
const LEAST_LINE_SUM: f32 = 1e-9;
/// The least projection that OSEM divides by.
const LEAST_PROJECTION: f32 = 1e-8;
/// OSEM takes air towards 0 geometrically. Stopping here keeps clear of slow subnormal numbers.
const LEAST_ESTIMATE: f32 = 1e-20;

/// When conjugate gradients stop, by how far they have lowered a slice's misfit.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    /// A step that gains no more than this has converged.
    pub least_gain: f64,
    /// Beyond this in all, they would fit the noise.
    pub most_gain: f64,
    /// The steps that are taken even then.
    pub fewest_steps: usize,
}

impl Limit {
    pub const NONE: Self = Self { least_gain: 0.0, most_gain: f64::INFINITY, fewest_steps: 0 };
}

impl<B: Backend> Solver<B> {
    pub(super) fn sirt(&mut self, iterations: usize, floor: f32) -> Result<(), B::Error> {
        let ([x, step], [residual]) = (self.images(), self.sinograms(self.problem.views()));
        let (rays, pixels) = (Stack::new(RAY_WEIGHTS, 1, residual.len), Stack::new(PIXEL_WEIGHTS, 1, x.len));
        let (whole, data, backend) = (self.whole, self.data(), &mut self.backend);
        if !self.has_sirt_weights {
            let fourier = self.problem.projections()[whole.projection].fourier;
            let least = if fourier { LEAST_FOURIER_SUM } else { LEAST_LINE_SUM };
            backend.update(step.slice(0), Rule::Fill(1.0), &[])?;
            backend.project(whole, step.slice(0), rays)?;
            backend.update(rays, Rule::Invert(least * self.problem.geometry.size as f32), &[])?;
            backend.update(residual.slice(0), Rule::Fill(1.0), &[])?;
            backend.back_project(whole, residual.slice(0), pixels)?;
            backend.update(pixels, Rule::Invert(least * self.problem.views() as f32), &[])?;
            self.has_sirt_weights = true;
        }
        for _ in unless_stopping(0..iterations) {
            backend.project(whole, x, residual)?;
            backend.update(residual, Rule::WeighResidual, &[data, rays.shared()])?;
            backend.back_project(whole, residual, step)?;
            backend.update(x, Rule::AddProduct(floor), &[step, pixels.shared()])?;
        }
        Ok(())
    }

    pub(super) fn cgls(&mut self, iterations: usize, floor: f32) -> Result<(), B::Error> {
        let ([x], [residual]) = (self.images(), self.sinograms(self.problem.views()));
        self.backend.update(x, Rule::Fill(0.0), &[])?;
        self.backend.update(residual, Rule::Copy, &[self.data()])?;
        self.conjugate_gradients(iterations, floor, None, vec![Limit::NONE; self.slices])
    }

    /// Goes on from the estimate and its residual, which is the first of the sinograms. A `filter` weights the
    /// residual, and has been applied to it. Each slice stops at its own limit.
    pub(super) fn conjugate_gradients(
        &mut self,
        iterations: usize,
        floor: f32,
        filter: Option<usize>,
        mut limits: Vec<Limit>,
    ) -> Result<(), B::Error> {
        let ([x, direction, descent], [residual, projected, spare]) =
            (self.images(), self.sinograms(self.problem.views()));
        let weighted = if filter.is_some() { spare } else { projected };
        self.backend.update(direction, Rule::Fill(0.0), &[])?;
        let (mut slopes, mut moving): (_, Vec<usize>) = (vec![0.0; self.slices], (0..self.slices).collect());
        for taken in unless_stopping(1..=iterations) {
            if moving.is_empty() {
                break;
            }
            self.backend.back_project(self.whole, residual, descent)?;
            let before = std::mem::replace(&mut slopes, self.squares(descent)?);
            for &slice in &moving {
                let kept = ratio(slopes[slice], before[slice]);
                self.combine((kept, direction.slice(slice)), [(1.0, descent.slice(slice))], NO_FLOOR)?;
            }
            self.backend.project(self.whole, direction, projected)?;
            if let Some(filter) = filter {
                self.backend.filter(filter, projected, weighted)?;
            }
            let curvatures = self.backend.sums(Sum::Product, [projected, weighted])?;
            let step = |slice: usize| ratio(slopes[slice], curvatures[slice]);
            for &slice in &moving {
                self.combine((1.0, x.slice(slice)), [(step(slice), direction.slice(slice))], floor)?;
                self.combine((1.0, residual.slice(slice)), [(-step(slice), weighted.slice(slice))], NO_FLOOR)?;
            }
            moving.retain(|&slice| {
                let (gain, limit) = (f64::from(step(slice)) * slopes[slice], &mut limits[slice]);
                limit.most_gain -= gain;
                gain > limit.least_gain && (limit.most_gain > 0.0 || taken < limit.fewest_steps)
            });
        }
        Ok(())
    }

    pub(super) fn osem(&mut self, iterations: usize, variation: Option<TotalVariation>) -> Result<(), B::Error> {
        let ([x, factors], slices) = (self.images(), self.slices);
        let subsets = self.problem.subsets.ranges.len();
        // One more slice, of ones, gives each subset's sensitivity in a lane that is usually idle.
        let one_more = |stack: Stack| Stack { count: slices + 1, ..stack };
        for set in unless_stopping((0..iterations).flat_map(|_| 0..subsets)) {
            let (views, data, ratios) = self.subset(set);
            self.backend.project(views, x, ratios)?;
            self.backend.update(ratios, Rule::Ratio(LEAST_PROJECTION), &[data])?;
            self.backend.update(ratios.slice(slices), Rule::Fill(1.0), &[])?;
            self.backend.back_project(views, one_more(ratios), one_more(factors))?;
            self.backend.update(
                x,
                Rule::MultiplyByRatio(LEAST_ESTIMATE),
                &[factors, factors.slice(slices).shared()],
            )?;
            if let Some(variation) = variation {
                self.denoise(variation, x)?;
            }
        }
        Ok(())
    }
}

/// A slice that has converged, or holds nothing, stands still.
fn ratio(above: f64, below: f64) -> f32 {
    if below > 0.0 { (above / below) as f32 } else { 0.0 }
}
