//! FISTA and ADMM, which alternate gradient steps with denoising.

use super::solver::{NO_FLOOR, floor};
use super::{Backend, Rule, Solver, Stack, Sum};
use crate::denoise::TotalVariation;
use crate::stop::unless_stopping;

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

/// How the residual of each slice is found from its projections and its data.
enum DataTerm {
    Same(Rule),
    /// The Kullback-Leibler term, with the knee of each slice.
    Knees(Vec<f32>),
}

impl<B: Backend> Solver<B> {
    fn data_term(&mut self, fidelity: Fidelity) -> Result<DataTerm, B::Error> {
        Ok(match fidelity {
            Fidelity::LeastSquares => DataTerm::Same(Rule::Combine([1.0, -1.0, 0.0, 0.0], NO_FLOOR)),
            Fidelity::Weighted => DataTerm::Same(Rule::TransmittedResidual),
            Fidelity::KullbackLeibler => {
                let data = self.data();
                let knee = |sum: f64| ((KNEE * sum / data.len as f64) as f32).max(f32::MIN_POSITIVE);
                DataTerm::Knees(self.backend.sums(Sum::Positive, [data; 2])?.into_iter().map(knee).collect())
            }
        })
    }

    /// The gradient of one subset's data term.
    fn gradient(&mut self, term: &DataTerm, set: usize, images: Stack, gradient: Stack) -> Result<(), B::Error> {
        let ((views, data, residual), backend) = (self.subset(set), &mut self.backend);
        backend.project(views, images, residual)?;
        match term {
            DataTerm::Same(rule) => backend.update(residual, *rule, &[data])?,
            DataTerm::Knees(knees) => {
                for (slice, &knee) in knees.iter().enumerate() {
                    backend.update(residual.slice(slice), Rule::RelativeResidual(knee), &[data.slice(slice)])?;
                }
            }
        }
        backend.back_project(views, residual, gradient)
    }

    /// The largest eigenvalue of projecting a subset forward and back.
    fn lipschitz(&mut self) -> Result<f32, B::Error> {
        let (views, _, sinogram) = self.subset(self.problem.subsets.largest());
        self.eigenvalue(Rule::Fill(1.0), POWER_STEPS, |backend, image| {
            backend.project(views, image, sinogram.slice(0))?;
            backend.back_project(views, sinogram.slice(0), image)
        })
    }

    pub(super) fn fista(
        &mut self,
        iterations: usize,
        fidelity: Fidelity,
        floor: f32,
        variation: TotalVariation,
    ) -> Result<(), B::Error> {
        let (step, term, subsets) =
            (self.lipschitz()?.recip(), self.data_term(fidelity)?, self.problem.subsets.ranges.len());
        let [x, ahead, next] = self.images();
        self.backend.update(ahead, Rule::Copy, &[x])?;
        let mut t = 1.0f64;
        for set in unless_stopping((0..iterations).flat_map(|_| 0..subsets)) {
            self.gradient(&term, set, ahead, next)?;
            self.combine((-step, next), [(1.0, ahead)], floor)?;
            self.denoise(variation, next)?;
            let next_t = (1.0 + (1.0 + 4.0 * t * t).sqrt()) / 2.0;
            let momentum = ((t - 1.0) / next_t) as f32;
            self.combine((0.0, ahead), [(1.0 + momentum, next), (-momentum, x)], NO_FLOOR)?;
            self.backend.update(x, Rule::Copy, &[next])?;
            t = next_t;
        }
        Ok(())
    }

    pub(super) fn admm(&mut self, iterations: usize, admm: Admm) -> Result<(), B::Error> {
        let Admm { fidelity, nonnegative, variation, penalty, relaxation } = admm;
        let (step, term) = (ADMM_STEP / (self.lipschitz()? + penalty), self.data_term(fidelity)?);
        let ([x, fitted, dual, stepped], tie) = (self.images(), step * penalty);
        self.backend.update(fitted, Rule::Copy, &[x])?;
        self.backend.update(dual, Rule::Fill(0.0), &[])?;
        for iteration in unless_stopping(0..iterations) {
            let relaxation = if iteration < PLAIN_ITERATIONS { 1.0 } else { relaxation };
            for set in 0..self.problem.subsets.ranges.len() {
                self.gradient(&term, set, fitted, stepped)?;
                self.combine((-step, stepped), [(1.0 - tie, fitted), (tie, x), (-tie, dual)], floor(nonnegative))?;
                self.combine((1.0 - relaxation, fitted), [(relaxation, stepped)], NO_FLOOR)?;
                self.combine((0.0, x), [(1.0, fitted), (1.0, dual)], NO_FLOOR)?;
                self.denoise(variation, x)?;
            }
            self.combine((1.0, dual), [(1.0, fitted), (-1.0, x)], NO_FLOOR)?;
        }
        Ok(())
    }
}
