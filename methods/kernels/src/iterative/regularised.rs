//! FISTA and ADMM, which alternate gradient steps with denoising.

use std::ops::Range;

use ndarray::ArrayView3;
use rayon::prelude::*;

use super::solver::{Solver, System, fill, floor, stack, total, update};
use crate::denoise::TotalVariation;

/// From a flat start the power method is within a part in a thousand after these.
const POWER_STEPS: usize = 5;
/// Where the Kullback-Leibler term turns quadratic, as a fraction of a sinogram's mean.
const KNEE: f64 = 0.5;
/// ADMM's gradient step, as a fraction of the inverse Lipschitz constant.
const ADMM_STEP: f32 = 0.9;
/// ADMM's iterations before it starts to relax.
const PLAIN_ITERATIONS: usize = 2;

/// How the projections `Wx` are held against the data `b`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fidelity {
    /// The squared difference.
    LeastSquares,
    /// The same, weighted by the transmission `exp(-b)`, which the photon count is proportional to.
    Weighted,
    /// The Kullback-Leibler divergence, continued as a quadratic where `Wx` is under half the
    /// sinogram's mean. That bounds its curvature, and it is scaled so that the bound is at most 1.
    KullbackLeibler,
}

/// The constants of [`Algorithm::Admm`](super::Algorithm::Admm).
#[derive(Debug, Clone, Copy)]
pub struct Admm {
    /// The data term.
    pub fidelity: Fidelity,
    /// Whether negative values become 0 after each gradient step.
    pub nonnegative: bool,
    /// The regulariser, with its weight already divided by the penalty.
    pub variation: TotalVariation,
    /// The weight ρ that ties the two estimates together.
    pub penalty: f32,
    /// The over-relaxation α.
    pub relaxation: f32,
}

/// The gradient of the data term, for one subset at a time.
struct DataTerm<'a> {
    system: &'a mut System,
    data: ArrayView3<'a, f32>,
    residual: &'a mut [f32],
    fidelity: Fidelity,
    /// For each slice.
    knees: Vec<f32>,
}

impl<'a> DataTerm<'a> {
    fn new(system: &'a mut System, data: &'a [f32], views: usize, residual: &'a mut [f32], fidelity: Fidelity) -> Self {
        let len = views * system.columns;
        let knee = |sinogram| ((KNEE * total(sinogram, |b| b.max(0.0)) / len as f64) as f32).max(f32::MIN_POSITIVE);
        let knees = data.par_chunks(len).map(knee).collect();
        Self { data: stack(data, views, system.columns), system, residual, fidelity, knees }
    }

    fn gradient(&mut self, views: &Range<usize>, images: &[f32], gradient: &mut [f32]) {
        let Self { system, data, knees, .. } = self;
        let residual = &mut self.residual[..knees.len() * views.len() * system.columns];
        system.forward(views, images, residual);
        match self.fidelity {
            Fidelity::LeastSquares => system.compare(views, residual, *data, |_, projected, b| projected - b),
            Fidelity::Weighted => {
                system.compare(views, residual, *data, |_, projected, b| (projected - b) * (-b.max(0.0)).exp())
            }
            Fidelity::KullbackLeibler => system.compare(views, residual, *data, |slice, projected, b| {
                (projected - b) * (knees[slice].min(1.0) / projected.max(knees[slice]))
            }),
        }
        system.back(views, residual, gradient);
    }
}

impl Solver {
    /// The largest eigenvalue of projecting a subset forward and back.
    fn lipschitz(&mut self) -> f32 {
        let views = self.subsets.largest();
        *self.lipschitz.get_or_insert_with(|| {
            let image = self.spare_images.at_least(self.system.size.pow(2));
            let sinogram = self.spare_sinograms.at_least(views.len() * self.system.columns);
            let mut length = self.system.size as f32;
            fill(image, 1.0);
            for _ in 0..POWER_STEPS {
                update(image, [], |value, []| value / length);
                self.system.forward(&views, image, sinogram);
                self.system.back(&views, sinogram, image);
                length = (total(image, |value| value * value).sqrt() as f32).max(f32::EPSILON);
            }
            length
        })
    }

    pub(super) fn fista(&mut self, iterations: usize, fidelity: Fidelity, floor: f32, variation: TotalVariation) {
        let (step, subsets, views) = (self.lipschitz().recip(), &self.subsets.ranges, self.subsets.views());
        let line = self.slices * self.system.columns;
        let residual = self.spare_sinograms.at_least(line * self.subsets.largest().len());
        let x = &mut self.estimate[..self.slices * self.system.size.pow(2)];
        let mut term = DataTerm::new(&mut self.system, &self.data[..line * views], views, residual, fidelity);
        let (ahead, next) = self.spare_images.at_least(2 * x.len()).split_at_mut(x.len());
        update(ahead, [x], |_, [x]| x);
        let mut t = 1.0f64;
        for views in (0..iterations).flat_map(|_| subsets) {
            term.gradient(views, ahead, next);
            update(next, [ahead], |gradient, [ahead]| (ahead - step * gradient).max(floor));
            self.prior.apply(&variation, next);
            let next_t = (1.0 + (1.0 + 4.0 * t * t).sqrt()) / 2.0;
            let momentum = ((t - 1.0) / next_t) as f32;
            update(ahead, [next, x], |_, [next, x]| next + momentum * (next - x));
            update(x, [next], |_, [next]| next);
            t = next_t;
        }
    }

    pub(super) fn admm(&mut self, iterations: usize, admm: Admm) {
        let Admm { fidelity, nonnegative, variation, penalty, relaxation } = admm;
        let (step, floor) = (ADMM_STEP / (self.lipschitz() + penalty), floor(nonnegative));
        let (subsets, views) = (&self.subsets.ranges, self.subsets.views());
        let line = self.slices * self.system.columns;
        let residual = self.spare_sinograms.at_least(line * self.subsets.largest().len());
        let x = &mut self.estimate[..self.slices * self.system.size.pow(2)];
        let mut term = DataTerm::new(&mut self.system, &self.data[..line * views], views, residual, fidelity);
        let (fitted, rest) = self.spare_images.at_least(3 * x.len()).split_at_mut(x.len());
        let (dual, gradient) = rest.split_at_mut(x.len());
        update(fitted, [x], |_, [x]| x);
        fill(dual, 0.0);
        for iteration in 0..iterations {
            let relaxation = if iteration < PLAIN_ITERATIONS { 1.0 } else { relaxation };
            for views in subsets {
                term.gradient(views, fitted, gradient);
                update(fitted, [gradient, x, dual], |z, [gradient, x, u]| {
                    let stepped = (z - step * (gradient + penalty * (z - x + u))).max(floor);
                    (1.0 - relaxation) * z + relaxation * stepped
                });
                update(x, [fitted, dual], |_, [z, u]| z + u);
                self.prior.apply(&variation, x);
            }
            update(dual, [fitted, x], |u, [z, x]| u + z - x);
        }
    }
}
