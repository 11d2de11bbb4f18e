//! What the names for iterative reconstruction have in common.

use httomo_api::*;
use httomo_kernels::gridding::Disc;
use httomo_kernels::iterative::{Algorithm, Geometry, LANES, Problem, Solver, Subsets, Weights};
use httomo_kernels::simd::Level;
use httomo_kernels::workspaces::Workspaces;
use ndarray::{ArrayView3, ArrayViewMut3, Axis, Zip, s};

use crate::denoise::{END_MARGIN, end_margins};
use crate::reconstruction::{Fbp, Frame};

/// An algorithm, and its passes over the data.
#[derive(Clone, Copy)]
pub struct Stage {
    pub algorithm: Algorithm,
    pub iterations: usize,
}

/// A cheaper reconstruction, on the same grid, to start from.
pub enum WarmStart {
    /// With the solver's own back projector, whose aliases the iterations then share with HTTomo's.
    Fbp(Fbp),
    Solver(Stage),
}

/// One method's parameters, applied to a scan.
pub struct Plan {
    /// With the padding, and on the grid that is solved for.
    pub geometry: Geometry,
    pub subsets: Subsets,
    /// The value of every pixel before the first stage.
    pub start: f32,
    /// What comes first, and its mask.
    pub warm_start: Option<(WarmStart, Option<Disc>)>,
    pub stage: Stage,
    /// None where the slices are independent.
    pub halo: Option<usize>,
    /// The middle part of the grid that is kept.
    pub shape: [usize; 2],
    pub mask: Option<Disc>,
}

impl Plan {
    /// As ToMoBAR frames it: with padding, the grid is as wide as the padded detector and there is no mask.
    pub fn tomobar(frame: &Frame, scan: &Scan, start: f32, stage: Stage) -> Self {
        let size = if frame.pad > 0 { frame.padded().max(frame.size) } else { frame.size };
        let centre = frame.centre + frame.pad as f64;
        Self {
            geometry: Geometry {
                angles: scan.angles.to_vec(),
                columns: frame.padded(),
                centre,
                size,
                weights: Weights::Interpolated,
            },
            subsets: Subsets::interleaved(scan.shape[0], 1),
            start,
            warm_start: None,
            stage,
            halo: None,
            shape: [frame.size; 2],
            mask: frame.mask.filter(|_| frame.pad == 0),
        }
    }

    /// Also says if the frame's mask is skipped.
    pub fn describe_framed(&self, frame: &Frame, input: &Scan) -> Result<Description> {
        let description = self.describe(input);
        Ok(match frame.mask.is_some() && self.mask.is_none() {
            true => description
                .notice("as in HTTomo, `recon_mask_radius` does not mask the result when the detector is padded"),
            false => description,
        })
    }

    pub fn describe(&self, input: &Scan) -> Description {
        let [height, width] = self.shape;
        let cut = Cut { halo: self.halo.unwrap_or(0), memory: self.memory() };
        let description = Description::map(input).shape([height, input.shape[1], width]).cut(Pattern::Sinogram, cut);
        if self.halo.is_some() { description.unbounded() } else { description.batch(self.batch()) }
    }

    pub fn memory(&self) -> Memory {
        let Geometry { ref angles, columns, size, .. } = self.geometry;
        let problem = Problem { views: angles.len(), subset_views: self.subsets.largest().len(), columns, size };
        let mut algorithms = vec![self.stage.algorithm];
        if let Some((WarmStart::Solver(stage), _)) = &self.warm_start {
            algorithms.push(stage.algorithm);
        }
        let [fixed, per_thread, per_slice] = problem.bytes(&algorithms, 2 * END_MARGIN);
        Memory { fixed, per_thread, per_slice }
    }

    /// OSEM keeps a lane for its sensitivity image.
    fn batch(&self) -> usize {
        if matches!(self.stage.algorithm, Algorithm::Osem { .. }) { LANES - 1 } else { LANES }
    }

    pub fn role(self) -> Role {
        let solvers = Workspaces::default();
        Role::map(move |input, output| {
            let (first, margins) = (output.place.slices.start - input.place.slices.start, end_margins(&input.place));
            let (sinograms, mut images) = (input.stack()?, output.stack()?);
            let at_once = if self.halo.is_some() { input.place.slices.len().max(1) } else { self.batch() };
            let batches =
                sinograms.axis_chunks_iter(Axis(0), at_once).zip(images.axis_chunks_iter_mut(Axis(0), at_once));
            solvers.with(
                || self.solver(),
                |solver| {
                    batches.for_each(|(sinograms, images)| {
                        self.solve(solver, sinograms, margins);
                        self.crop(solver, first, images);
                    });
                },
            );
            Ok(())
        })
    }

    /// Reconstructs without a halo, in memory of its own.
    pub fn reconstruct(&self, sinograms: ArrayView3<'_, f32>, images: ArrayViewMut3<'_, f32>) {
        let mut solver = self.solver();
        self.solve(&mut solver, sinograms, [0; 2]);
        self.crop(&mut solver, 0, images);
    }

    fn solver(&self) -> Solver {
        Solver::new(Level::new(), &self.geometry, self.subsets.clone())
    }

    fn solve(&self, solver: &mut Solver, sinograms: ArrayView3<'_, f32>, margins: [usize; 2]) {
        solver.load(sinograms, self.start, margins);
        if let Some((warm_start, mask)) = &self.warm_start {
            match warm_start {
                WarmStart::Fbp(fbp) => solver.filter_and_project_back(&fbp.gains(self.geometry.angles.len())),
                WarmStart::Solver(stage) => solver.run(stage.algorithm, stage.iterations),
            }
            tidy(solver.estimate(), *mask);
        }
        solver.run(self.stage.algorithm, self.stage.iterations);
    }

    fn crop(&self, solver: &mut Solver, first: usize, mut images: ArrayViewMut3<'_, f32>) {
        let [rows, columns] = self.shape.map(|side| (self.geometry.size - side) / 2..(self.geometry.size + side) / 2);
        let estimate = solver.estimate();
        let kept = estimate.slice(s![first..first + images.dim().0, rows, columns]);
        Zip::from(images.rows_mut()).and(kept.rows()).par_for_each(|mut to, from| to.assign(&from));
        if self.mask.is_some() {
            tidy(images, self.mask);
        }
    }
}

/// Zeroes what lies outside the mask, or is not finite.
fn tidy(mut images: ArrayViewMut3<'_, f32>, mask: Option<Disc>) {
    Zip::indexed(images.rows_mut()).par_for_each(|(_, row), mut values| {
        values.mapv_inplace(|value| if value.is_finite() { value } else { 0.0 });
        if let (Some(mask), Some(values)) = (mask, values.into_slice()) {
            mask.clear_outside(row, values);
        }
    });
}

/// Refuses more subsets than there are views to fill them.
pub fn check_subsets(name: &str, count: usize, scan: &Scan) -> Result<usize> {
    let views = scan.shape[0];
    if count > views {
        return Err(Error::parameter(name, format!("{views} projections cannot fill {count} subsets; use fewer")));
    }
    Ok(count)
}
