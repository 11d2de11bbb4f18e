//! What the names for iterative reconstruction have in common.

use std::sync::Arc;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_device::iterative::{DeviceSolver, SolverPlan};
use httomo_kernels::iterative::{Cpu, Crop, GROUP, Geometry, Pass, Problem, Solver, Stage, Start, Subsets, Weights};
use httomo_kernels::simd::Level;
use httomo_kernels::stop::unless_stopping;
use httomo_kernels::workspaces::Workspaces;
use ndarray::{ArrayView3, ArrayViewMut3, s};

use crate::denoise::{END_MARGIN, end_margins};
use crate::reconstruction::{Frame, TOO_LARGE_FOR_DEVICE};

/// One method's parameters, applied to a scan.
pub struct Plan {
    pub problem: Problem,
    /// It is 0 where the slices are independent.
    pub halo: usize,
    /// Where to note a weight that it chooses.
    pub choices: Choices,
}

impl Plan {
    /// As ToMoBAR frames it: with padding, the grid is as wide as the padded detector and there is no mask.
    pub fn tomobar(frame: &Frame, scan: &Scan, start: f32, stage: Stage) -> Self {
        let size = if frame.pad > 0 { frame.padded().max(frame.size) } else { frame.size };
        let (angles, centre) = (scan.angles.to_vec(), frame.centre + frame.pad as f64);
        let problem = Problem {
            geometry: Geometry { angles, columns: frame.padded(), centre, size, weights: Weights::Interpolated },
            padding: [frame.pad; 2],
            subsets: Subsets::interleaved(scan.shape[0], 1),
            start: Start::Value(start),
            start_mask: None,
            stage,
            crop: Crop { shape: [frame.size; 2], mask: frame.mask.filter(|_| frame.pad == 0), scale: 1.0 },
        };
        Self { problem, halo: 0, choices: Choices::default() }
    }

    /// Also says if the frame's mask is skipped.
    pub fn describe_framed(&self, frame: &Frame, input: &Scan) -> Result<Description> {
        let description = self.describe(input);
        Ok(match frame.mask.is_some() && self.problem.crop.mask.is_none() {
            true => description
                .notice("as in HTTomo, `recon_mask_radius` does not mask the result when the detector is padded"),
            false => description,
        })
    }

    pub fn describe(&self, input: &Scan) -> Description {
        let ([height, width], slices) = (self.problem.crop.shape, input.shape[1]);
        let group = self.problem.longest_group(slices);
        let memory = match (self.memory(), group) {
            (memory, Some(group)) => Memory { fixed: memory.bytes(group, 0), per_slice: 0, ..memory },
            (memory, None) => memory,
        };
        let description = Description::map(input).shape([height, slices, width]);
        let description = description.cut(Pattern::Sinogram, Cut { halo: self.halo, memory });
        let description = description.on_device(|_| self.device_plan(slices).map(|plan| plan.form()));
        match self.problem.batch().or(group.map(|_| GROUP)) {
            Some(batch) => description.batch(batch),
            None => description.unbounded(),
        }
    }

    pub fn memory(&self) -> Memory {
        let [fixed, per_thread, per_slice] = Cpu::bytes(Level::new(), &self.problem, self.margin());
        Memory { fixed, per_thread, per_slice }
    }

    /// The most slices that the regulariser adds. Only HTTomo's solvers repeat the ends of the data.
    fn margin(&self) -> usize {
        if self.problem.is_grouped() { 0 } else { 2 * END_MARGIN }
    }

    fn device_plan(&self, slices: usize) -> Option<SolverPlan> {
        SolverPlan::new(Arc::new(self.problem.clone()), slices, self.margin())
    }

    pub fn role(self) -> Role {
        let (batch, problem, solvers) = (self.problem.batch(), Arc::new(self.problem), Workspaces::default());
        Role::map(move |input, output| {
            let (given, wanted) = (input.place.slices.clone(), output.place.slices.clone());
            let (margins, sinograms, mut images) = (end_margins(&input.place), input.stack()?, output.stack()?);
            let solve = |solver: &mut Solver<Cpu>| {
                for Pass { solved, kept } in unless_stopping(problem.passes(batch, given.clone(), wanted.clone())) {
                    let sinograms = sinograms.slice(s![solved.start - given.start..solved.end - given.start, .., ..]);
                    let images = images.slice_mut(s![kept.start - wanted.start..kept.end - wanted.start, .., ..]);
                    solver.reconstruct(sinograms, margins, kept.start - solved.start, images);
                    note_smoothing(&self.choices, &solver.chosen_smoothing);
                }
            };
            solvers.with(|| Cpu::solver(Level::new(), problem.clone()), solve);
            Ok(())
        })
    }

    /// The device form of [`Self::role`].
    pub fn device_role(self, scan: &Scan, target: DeviceContext<'_>) -> Result<Role> {
        let plan = self.device_plan(scan.shape[1]).ok_or_else(|| Error::new(TOO_LARGE_FOR_DEVICE))?;
        let solver = DeviceSolver::new(target, &plan)?;
        Ok(Role::device_map(move |input, output| {
            solver
                .reconstruct(&input, end_margins(&input.place), &output, |chosen| note_smoothing(&self.choices, chosen))
        }))
    }

    /// Reconstructs without a halo, in memory of its own.
    pub fn reconstruct(&self, sinograms: ArrayView3<'_, f32>, images: ArrayViewMut3<'_, f32>) {
        Cpu::solver(Level::new(), Arc::new(self.problem.clone())).reconstruct(sinograms, [0; 2], 0, images);
    }
}

fn note_smoothing(choices: &Choices, chosen: &[f64]) {
    chosen.iter().for_each(|&smoothing| choices.note("smoothing", smoothing));
}

/// Refuses more subsets than there are views to fill them.
pub fn check_subsets(name: &str, count: usize, scan: &Scan) -> Result<usize> {
    let views = scan.shape[0];
    if count > views {
        return Err(Error::parameter(name, format!("{views} projections cannot fill {count} subsets; use fewer")));
    }
    Ok(count)
}
