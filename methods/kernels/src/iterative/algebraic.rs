//! SIRT, CGLS and OSEM.

use rayon::prelude::*;

use super::solver::{Solver, fill, stack, total, update};
use crate::buffer::Buffer;
use crate::denoise::TotalVariation;

/// The least projection that OSEM divides by.
const LEAST_PROJECTION: f32 = 1e-8;
/// OSEM takes air towards 0 geometrically. Stopping here keeps clear of slow subnormal numbers.
const LEAST_ESTIMATE: f32 = 1e-20;

/// The inverse sums of the system's rows and columns.
pub(super) struct SirtWeights {
    rays: Buffer<f32>,
    pixels: Buffer<f32>,
}

impl Solver {
    pub(super) fn sirt(&mut self, iterations: usize, floor: f32) {
        let views = 0..self.subsets.views();
        let system = &mut self.system;
        let (image, sinogram) = (system.size.pow(2), views.len() * system.columns);
        let (x, data) = (&mut self.estimate[..self.slices * image], &self.data[..self.slices * sinogram]);
        let (step, residual) = (self.spare_images.at_least(x.len()), self.spare_sinograms.at_least(data.len()));
        let weights = self.sirt_weights.get_or_insert_with(|| {
            let (mut rays, mut pixels) = (Buffer::zeroed(sinogram), Buffer::zeroed(image));
            fill(&mut step[..image], 1.0);
            fill(&mut residual[..sinogram], 1.0);
            system.forward(&views, &step[..image], &mut rays);
            system.back(&views, &residual[..sinogram], &mut pixels);
            for sums in [&mut rays, &mut pixels] {
                update(sums, [], |sum, []| if sum > 0.0 { sum.recip() } else { 1.0 });
            }
            SirtWeights { rays, pixels }
        });
        for _ in 0..iterations {
            system.forward(&views, x, residual);
            residual.par_chunks_mut(sinogram).zip(data.par_chunks(sinogram)).for_each(|(residual, data)| {
                update(residual, [data, &weights.rays], |projected, [b, weight]| (b - projected) * weight);
            });
            system.back(&views, residual, step);
            x.par_chunks_mut(image).zip(step.par_chunks(image)).for_each(|(x, step)| {
                update(x, [step, &weights.pixels], |x, [step, weight]| (x + step * weight).max(floor));
            });
        }
    }

    pub(super) fn cgls(&mut self, iterations: usize, floor: f32) {
        let views = 0..self.subsets.views();
        let system = &mut self.system;
        let (image, sinogram) = (system.size.pow(2), views.len() * system.columns);
        let (x, data) = (&mut self.estimate[..self.slices * image], &self.data[..self.slices * sinogram]);
        let (direction, descent) = self.spare_images.at_least(2 * x.len()).split_at_mut(x.len());
        let (residual, projected) = self.spare_sinograms.at_least(2 * data.len()).split_at_mut(data.len());
        let squares =
            |values: &[f32], len| -> Vec<f64> { values.par_chunks(len).map(|slice| total(slice, |v| v * v)).collect() };
        fill(x, 0.0);
        fill(direction, 0.0);
        update(residual, [data], |_, [b]| b);
        let mut slopes = vec![0.0; self.slices];
        for _ in 0..iterations {
            system.back(&views, residual, descent);
            let before = std::mem::replace(&mut slopes, squares(descent, image));
            update_slices(direction, descent, &ratios(&slopes, &before), |d, descent, beta| descent + beta * d);
            system.forward(&views, direction, projected);
            let steps = ratios(&slopes, &squares(projected, sinogram));
            update_slices(x, direction, &steps, |x, d, alpha| (x + alpha * d).max(floor));
            update_slices(residual, projected, &steps, |r, projected, alpha| r - alpha * projected);
        }
    }

    pub(super) fn osem(&mut self, iterations: usize, variation: Option<TotalVariation>) {
        let (subsets, most_views, all_views) =
            (&self.subsets.ranges, self.subsets.largest().len(), self.subsets.views());
        let (slices, system) = (self.slices, &mut self.system);
        let image = system.size.pow(2);
        let x = &mut self.estimate[..slices * image];
        let data = stack(&self.data[..slices * all_views * system.columns], all_views, system.columns);
        // One more slice, of ones, gives each subset's sensitivity in a lane that is usually idle.
        let sums = self.spare_images.at_least(x.len() + image);
        let ratios = self.spare_sinograms.at_least((slices + 1) * most_views * system.columns);
        for views in (0..iterations).flat_map(|_| subsets) {
            let sinogram = views.len() * system.columns;
            let ratios = &mut ratios[..(slices + 1) * sinogram];
            let (projections, ones) = ratios.split_at_mut(slices * sinogram);
            fill(ones, 1.0);
            system.forward(views, x, projections);
            system.compare(views, projections, data, |_, projected, b| b.max(0.0) / projected.max(LEAST_PROJECTION));
            system.back(views, ratios, sums);
            let (factors, sensitivity) = sums.split_at(x.len());
            x.par_chunks_mut(image).zip(factors.par_chunks(image)).for_each(|(x, factors)| {
                update(x, [factors, sensitivity], |x, [factor, sensitivity]| {
                    (if sensitivity > 0.0 { x * (factor / sensitivity) } else { x }).max(LEAST_ESTIMATE)
                });
            });
            if let Some(variation) = &variation {
                self.prior.apply(variation, x);
            }
        }
    }
}

/// A slice that has converged, or holds nothing, stands still.
fn ratios(above: &[f64], below: &[f64]) -> Vec<f32> {
    above.iter().zip(below).map(|(above, &below)| if below > 0.0 { (above / below) as f32 } else { 0.0 }).collect()
}

/// Sets each value to `change(value, other, factor of its slice)`.
fn update_slices(values: &mut [f32], others: &[f32], factors: &[f32], change: impl Fn(f32, f32, f32) -> f32 + Sync) {
    let len = values.len() / factors.len();
    values.par_chunks_mut(len).zip(others.par_chunks(len)).zip(factors).for_each(|((values, others), &factor)| {
        update(values, [others], |value, [other]| change(value, other, factor));
    });
}
