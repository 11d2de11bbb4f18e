//! What all algorithms share: the start, the arrays, and the constants that are found once.

use std::sync::Arc;

use super::problem::{DATA, IMAGES, SINOGRAMS};
use super::{Algorithm, Backend, Problem, Rule, Stack, Stage, Start, Sum, ViewSet};
use crate::denoise::{Denoising, TotalVariation};
use crate::stop::unless_stopping;

/// The floor of values that may be negative.
pub(super) const NO_FLOOR: f32 = f32::NEG_INFINITY;

/// Reconstructs stacks of slices on a back end.
pub struct Solver<B> {
    /// What holds the arrays.
    pub backend: B,
    pub(super) problem: Arc<Problem>,
    pub(super) slices: usize,
    margins: [usize; 2],
    /// All views in one set, unless nothing needs that.
    pub(super) whole: ViewSet,
    /// The index of the preconditioner among the filters.
    pub(super) preconditioner: usize,
    pub(super) has_sirt_weights: bool,
    eigenvalue: Option<f32>,
    /// The `smoothing` that it has chosen for each slice that it solved last, if any.
    pub chosen_smoothing: Vec<f64>,
}

impl<B: Backend> Solver<B> {
    /// The back end was made for the same problem.
    pub fn new(problem: Arc<Problem>, backend: B) -> Self {
        let whole = ViewSet { projection: problem.projections().len() - 1, set: 0 };
        let preconditioner = problem.filters().len().saturating_sub(1);
        Self {
            backend,
            problem,
            slices: 0,
            margins: [0; 2],
            whole,
            preconditioner,
            has_sirt_weights: false,
            eigenvalue: None,
            chosen_smoothing: Vec::new(),
        }
    }

    /// Solves for the `slices` that the back end has loaded, and says where the estimate is. The regulariser repeats
    /// the first and the last slice `margins` times.
    pub fn solve(&mut self, slices: usize, margins: [usize; 2]) -> Result<Stack, B::Error> {
        (self.slices, self.margins) = (slices, margins);
        let ([x], problem) = (self.images(), self.problem.clone());
        match problem.start {
            Start::Value(value) => self.backend.update(x, Rule::Fill(value), &[])?,
            Start::Fbp(_) => {
                let [filtered] = self.sinograms(problem.views());
                self.backend.filter(0, self.data(), filtered)?;
                self.backend.back_project(self.whole, filtered, x)?;
            }
            Start::Solver(value, stage) => {
                self.backend.update(x, Rule::Fill(value), &[])?;
                self.run(stage)?;
            }
        }
        if problem.start_mask.is_some() {
            self.backend.mask(x)?;
        }
        self.run(problem.stage)?;
        Ok(x)
    }

    /// Improves the estimate, which is the first of the images.
    fn run(&mut self, Stage { algorithm, iterations }: Stage) -> Result<(), B::Error> {
        match algorithm {
            Algorithm::Sirt { nonnegative } => self.sirt(iterations, floor(nonnegative)),
            Algorithm::Cgls { nonnegative } => self.cgls(iterations, floor(nonnegative)),
            Algorithm::RampCgls { stops } => self.ramp_cgls(iterations, stops),
            Algorithm::RampTv { smoothing, stops } => self.ramp_tv(iterations, smoothing, stops),
            Algorithm::Osem { variation } => self.osem(iterations, variation),
            Algorithm::Fista { fidelity, nonnegative, variation } => {
                self.fista(iterations, fidelity, floor(nonnegative), variation)
            }
            Algorithm::Admm(admm) => self.admm(iterations, admm),
        }
    }

    pub(super) fn images<const N: usize>(&self) -> [Stack; N] {
        std::array::from_fn(|index| Stack::new(IMAGES[index], self.slices, self.problem.geometry.size.pow(2)))
    }

    pub(super) fn sinograms<const N: usize>(&self, views: usize) -> [Stack; N] {
        std::array::from_fn(|index| Stack::new(SINOGRAMS[index], self.slices, views * self.problem.geometry.columns))
    }

    pub(super) fn data(&self) -> Stack {
        Stack::new(DATA, self.slices, self.problem.views() * self.problem.geometry.columns)
    }

    /// The views of a subset, their data, and room for their projections.
    pub(super) fn subset(&self, set: usize) -> (ViewSet, Stack, Stack) {
        let views = &self.problem.subsets.ranges[set];
        let [room] = self.sinograms(views.len());
        let data = Stack { len: room.len, offset: views.start * self.problem.geometry.columns, ..self.data() };
        (ViewSet { projection: 0, set }, data, room)
    }

    /// Sets `target` to `own` times itself, plus the `terms` times their factors.
    pub(super) fn combine<const N: usize>(
        &mut self,
        (own, target): (f32, Stack),
        terms: [(f32, Stack); N],
        floor: f32,
    ) -> Result<(), B::Error> {
        let factors =
            std::array::from_fn(|at| if at == 0 { own } else { terms.get(at - 1).map_or(0.0, |term| term.0) });
        self.backend.update(target, Rule::Combine(factors, floor), &terms.map(|term| term.1))
    }

    pub(super) fn squares(&mut self, stack: Stack) -> Result<Vec<f64>, B::Error> {
        self.backend.sums(Sum::Product, [stack; 2])
    }

    pub(super) fn denoise(&mut self, variation: TotalVariation, images: Stack) -> Result<(), B::Error> {
        self.backend.denoise(&Denoising::new(variation, [self.margins, [0; 2]]), images)
    }

    /// The largest eigenvalue of `apply`, by the power method. It is found once, in the second of the images.
    pub(super) fn eigenvalue(
        &mut self,
        start: Rule,
        steps: usize,
        apply: impl Fn(&mut B, Stack) -> Result<(), B::Error>,
    ) -> Result<f32, B::Error> {
        if let Some(eigenvalue) = self.eigenvalue {
            return Ok(eigenvalue);
        }
        let image = self.images::<2>()[1].slice(0);
        let length = |solver: &mut Self| Ok((solver.squares(image)?[0].sqrt() as f32).max(f32::EPSILON));
        self.backend.update(image, start, &[])?;
        let mut found = length(self)?;
        for _ in unless_stopping(0..steps) {
            self.combine((found.recip(), image), [], NO_FLOOR)?;
            apply(&mut self.backend, image)?;
            found = length(self)?;
        }
        Ok(*self.eigenvalue.insert(found))
    }
}

pub(super) fn floor(nonnegative: bool) -> f32 {
    if nonnegative { 0.0 } else { NO_FLOOR }
}
