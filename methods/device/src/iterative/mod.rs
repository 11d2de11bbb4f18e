//! The solvers' back end on a device. The algorithms are [those of the CPU](httomo_kernels::iterative::Solver), and
//! only the sums that set their steps come back to the host.

mod arrays;
mod lines;

use std::ops::Range;
use std::sync::Arc;

use httomo_api::device::{DeviceBlock, DeviceContext, DeviceForm, MAX_BLOCK_VALUES};
use httomo_api::{Error, Result};
use httomo_kernels::denoise::Denoising;
use httomo_kernels::gridding::LineFilter;
use httomo_kernels::iterative::{Backend, GROUP, Pass, Problem, Rule, Solver, Stack, Sum, ViewSet};
use parking_lot::Mutex;

use self::arrays::Arrays;
use self::lines::LineProjector;
use crate::denoise::Denoiser;
use crate::gridding::{Filter, FilterPlan, Radon, RadonPlan};

/// The independent slices that are solved together along lines.
const LINE_BATCH: usize = 16;
/// The most slices that are transformed together when all slices of a block are coupled.
const COUPLED_BATCH: usize = 8;
/// Iterations magnify the differences in rounding.
const TOLERANCE: f64 = 1e-3;

/// The sizes of a [`DeviceSolver`]. It holds no tables, so it is cheap to make.
pub struct SolverPlan {
    problem: Arc<Problem>,
    /// The most slices that the regulariser adds.
    margin: usize,
    /// The most slices in a pass, if they are grouped.
    group: Option<usize>,
    /// For each projection. None stands for one along lines.
    transforms: Vec<Option<RadonPlan>>,
    filters: Vec<FilterPlan>,
}

impl SolverPlan {
    /// For a dataset of so many `slices`. None if a transform would be too long, or a slice too large to be indexed.
    pub fn new(problem: Arc<Problem>, slices: usize, margin: usize) -> Option<Self> {
        let (geometry, views) = (problem.geometry.gridding(), problem.views());
        if problem.arrays().iter().flatten().any(|&len| len > MAX_BLOCK_VALUES / 2) {
            return None;
        }
        let transforms = problem.projections().into_iter().map(|projection| match projection.fourier {
            true => RadonPlan::new(&geometry, projection.sets.iter().map(Range::len)).map(Some),
            false => Some(None),
        });
        let filter =
            |period| FilterPlan::new(&LineFilter::filtering(geometry.columns, period), views, geometry.columns);
        Some(Self {
            transforms: transforms.collect::<Option<_>>()?,
            filters: problem.filters().iter().map(|design| filter(design.period)).collect::<Option<_>>()?,
            margin,
            group: problem.longest_group(slices),
            problem,
        })
    }

    /// The slices that are solved together, if they are independent.
    fn batch(&self) -> Option<usize> {
        (!self.problem.denoises()).then(|| self.transforms[0].as_ref().map_or(LINE_BATCH, RadonPlan::batch))
    }

    /// Its memory and its batch.
    pub fn form(&self) -> DeviceForm {
        let (problem, [fixed, per_slice]) = (&self.problem, Arrays::bytes(&self.problem));
        let mut form = DeviceForm { fixed, per_slice, batch: self.batch(), tolerance: TOLERANCE, ..DeviceForm::PLAIN };
        for transform in &self.transforms {
            let Some(plan) = transform else {
                form.fixed += LineProjector::table_bytes(problem.views());
                continue;
            };
            let scratch: usize = plan.scratch_bytes().iter().sum();
            (form.fixed, form.host) = (form.fixed + plan.table_bytes(), form.host.max(plan.host_bytes()));
            match form.batch {
                Some(_) => form.per_slice += scratch,
                None => form.fixed += plan.batch().min(COUPLED_BATCH) * scratch,
            }
        }
        for filter in &self.filters {
            (form.fixed, form.host) = (form.fixed + filter.table_bytes(), form.host.max(filter.host_bytes()));
        }
        if problem.denoises() {
            let denoiser = Denoiser::form([problem.geometry.size; 2], self.margin);
            (form.fixed, form.per_slice) = (form.fixed + denoiser.fixed, form.per_slice + denoiser.per_slice);
        }
        // The problem and its copies hold a few numbers for each view and each column.
        form.host += 8 * (problem.views() + problem.geometry.columns) * size_of::<f64>();
        match self.group {
            Some(slices) => DeviceForm { fixed: form.bytes(slices), per_slice: 0, batch: Some(GROUP), ..form },
            None => form,
        }
    }
}

enum Projector {
    Fourier(Box<Radon>),
    Lines(LineProjector),
}

struct OnDevice {
    problem: Arc<Problem>,
    arrays: Arrays,
    projectors: Vec<Projector>,
    filters: Vec<Filter>,
    denoiser: Option<Denoiser>,
}

/// Turns sinograms, `[slice, view, column]`, into images, `[slice, row, column]`.
pub struct DeviceSolver {
    solver: Mutex<Solver<OnDevice>>,
    batch: Option<usize>,
}

impl DeviceSolver {
    /// Makes the tables, and all memory for the target's blocks.
    pub fn new(DeviceContext { device, slices }: DeviceContext<'_>, plan: &SolverPlan) -> Result<Self> {
        let (problem, geometry) = (&plan.problem, plan.problem.ordered_geometry());
        let slices = slices.clamp(1, plan.batch().or(plan.group).unwrap_or(usize::MAX));
        let mut projectors = Vec::new();
        for (projection, transform) in problem.projections().into_iter().zip(&plan.transforms) {
            projectors.push(match transform {
                Some(transform) => {
                    let batch = slices.min(transform.batch()).min(plan.batch().unwrap_or(COUPLED_BATCH));
                    let sets = projection.sets.into_iter().map(|set| &geometry.angles[set]);
                    Projector::Fourier(Box::new(Radon::new(device, transform, sets, batch)?))
                }
                None => Projector::Lines(LineProjector::new(device, &geometry, projection.sets)?),
            });
        }
        let filters = plan.filters.iter().zip(problem.filters());
        let filters =
            filters.map(|(plan, design)| Filter::new(device, plan, &(design.gains)(), design.weights.as_ref()));
        let volume = [slices + plan.margin, geometry.size, geometry.size];
        let backend = OnDevice {
            problem: problem.clone(),
            arrays: Arrays::new(device, problem, slices)?,
            projectors,
            filters: filters.collect::<Result<_>>()?,
            denoiser: problem.denoises().then(|| Denoiser::new(device, volume)).transpose()?,
        };
        Ok(Self { solver: Mutex::new(Solver::new(problem.clone(), backend)), batch: plan.batch() })
    }

    /// Fills `output` from `input`, which has its halo too. The regulariser repeats the first and the last slice
    /// `margins` times. `note_smoothing` gets [`Solver::chosen_smoothing`] after each pass.
    pub fn reconstruct(
        &self,
        input: &DeviceBlock<'_>,
        margins: [usize; 2],
        output: &DeviceBlock<'_>,
        note_smoothing: impl Fn(&[f64]),
    ) -> Result<()> {
        let (mut solver, [given, wanted]) = (self.solver.lock(), [input, output].map(|block| &block.place.slices));
        let problem = solver.backend.problem.clone();
        for Pass { solved, kept } in problem.passes(self.batch, given.clone(), wanted.clone()) {
            solver.backend.arrays.load(&problem, input.buffer, solved.start - given.start..solved.end - given.start)?;
            let estimate = (solver.solve(solved.len(), margins)?, kept.start - solved.start);
            note_smoothing(&solver.chosen_smoothing);
            solver.backend.arrays.crop(
                &problem,
                estimate,
                output.buffer,
                kept.start - wanted.start..kept.end - wanted.start,
            )?;
        }
        Ok(())
    }
}

impl Backend for OnDevice {
    type Error = Error;

    fn project(&mut self, views: ViewSet, images: Stack, sinograms: Stack) -> Result<()> {
        let [from, to] = [images, sinograms].map(|stack| self.arrays.of(stack));
        match &self.projectors[views.projection] {
            Projector::Fourier(radon) => radon.forward(views.set, from, to, images.count),
            Projector::Lines(lines) => lines.forward(views.set, from, to, images.count),
        }
    }

    fn back_project(&mut self, views: ViewSet, sinograms: Stack, images: Stack) -> Result<()> {
        let [from, to] = [sinograms, images].map(|stack| self.arrays.of(stack));
        match &self.projectors[views.projection] {
            Projector::Fourier(radon) => radon.back(views.set, from, to, images.count),
            Projector::Lines(lines) => lines.back(views.set, from, to, images.count),
        }
    }

    fn filter(&mut self, filter: usize, sinograms: Stack, filtered: Stack) -> Result<()> {
        self.filters[filter].apply(self.arrays.of(sinograms), 0..sinograms.count, self.arrays.of(filtered))
    }

    fn update(&mut self, target: Stack, rule: Rule, others: &[Stack]) -> Result<()> {
        self.arrays.update(target, rule, others)
    }

    fn sums(&mut self, sum: Sum, stacks: [Stack; 2]) -> Result<Vec<f64>> {
        self.arrays.sums(sum, stacks)
    }

    fn mask(&mut self, images: Stack) -> Result<()> {
        self.arrays.mask(self.problem.geometry.size, images)
    }

    fn denoise(&mut self, denoising: &Denoising<'_>, images: Stack) -> Result<()> {
        let denoiser = self.denoiser.as_ref().ok_or_else(|| Error::new("no denoiser was planned"))?;
        let (buffer, size) = (self.arrays.of(images), self.problem.geometry.size);
        denoiser.run(denoising, (buffer, [images.count, size, size]), 0..images.count, buffer)
    }
}
