//! The solvers' back end on the CPU.

use std::convert::Infallible;
use std::sync::Arc;

use fearless_simd::Level;
use ndarray::{ArrayView3, ArrayViewMut3, Axis, Zip};
use rayon::prelude::*;

use super::line_projector::LineProjector;
use super::{Backend, Crop, Geometry, Problem, Projection, Projector, Rule, Solver, Stack, Sum, ViewSet, elementwise};
use crate::boundary::Boundary;
use crate::buffer::Buffer;
use crate::denoise::{Denoiser, Denoising};
use crate::gridding::{BATCH, LineFilter, Radon};

/// Keeps its memory and its tables from one stack of slices to the next.
pub struct Cpu {
    level: Level,
    problem: Arc<Problem>,
    arrays: Vec<Buffer<f32>>,
    projectors: Vec<Box<dyn Projector>>,
    filters: Vec<LineFilter>,
    denoiser: Denoiser,
}

impl Cpu {
    /// What it allocates: once, for each thread, and for each slice. `margin` is the most slices that are added for
    /// the regulariser.
    pub fn bytes(level: Level, problem: &Problem, margin: usize) -> [usize; 3] {
        let (geometry, views) = (&problem.geometry, problem.views());
        let mut total = [6 * views * size_of::<usize>(), 0, 0];
        let mut add = |more: [usize; 3]| total = [0, 1, 2].map(|part| total[part] + more[part]);
        problem.arrays().iter().for_each(|&[once, each]| add([once, 0, each].map(|len| len * size_of::<f32>())));
        for Projection { sets, fourier } in problem.projections() {
            let radon = Radon::footprint(level, &geometry.gridding(), sets.iter().map(|set| set.len()));
            add(match radon.filter(|_| fourier) {
                Some(radon) if problem.denoises() => [radon.fixed + BATCH * radon.per_slice, radon.per_thread, 0],
                Some(radon) => [radon.fixed, radon.per_thread, radon.per_slice],
                None => {
                    let [fixed, per_thread] = LineProjector::bytes(geometry);
                    [fixed, per_thread, 0]
                }
            });
        }
        for filter in problem.filters() {
            let filtering = LineFilter::filtering(geometry.columns, filter.period);
            let [fixed, per_thread] = LineFilter::bytes(level, [views, geometry.columns], &filtering);
            add([fixed, per_thread, 0]);
        }
        if problem.denoises() {
            let per_slice = Denoiser::slice_bytes(geometry.size, geometry.size);
            add([(margin + 1) * per_slice, 0, per_slice]);
        }
        total
    }

    /// A solver for the problem.
    pub fn solver(level: Level, problem: Arc<Problem>) -> Solver<Self> {
        let geometry = problem.ordered_geometry();
        let projector = |Projection { sets, fourier }| -> Box<dyn Projector> {
            match fourier {
                true => {
                    Box::new(Radon::new(level, &geometry.gridding(), sets.into_iter().map(|set| &geometry.angles[set])))
                }
                false => Box::new(LineProjector::new(level, &geometry, sets)),
            }
        };
        let shape = [problem.views(), geometry.columns];
        let filters = problem.filters().into_iter();
        let backend = Self {
            level,
            arrays: problem.arrays().iter().map(|_| Buffer::default()).collect(),
            projectors: problem.projections().into_iter().map(projector).collect(),
            filters: filters
                .map(|design| {
                    let filtering = LineFilter::filtering(shape[1], design.period);
                    LineFilter::new(level, shape, &filtering, &(design.gains)(), design.weights)
                })
                .collect(),
            denoiser: Denoiser::default(),
            problem: problem.clone(),
        };
        Solver::new(problem, backend)
    }

    /// Takes `[slice, view, column]`. What is not finite counts as 0.
    fn load(&mut self, sinograms: ArrayView3<'_, f32>) {
        let (problem, (slices, views, _)) = (&*self.problem, sinograms.dim());
        for (array, [once, each]) in self.arrays.iter_mut().zip(problem.arrays()) {
            array.at_least(once + slices * each);
        }
        let lines = self.arrays[Problem::DATA].par_chunks_mut(problem.geometry.columns).take(slices * views);
        lines.enumerate().for_each(|(index, line)| {
            let sinogram = sinograms.index_axis(Axis(0), index / views);
            let source = sinogram.row(problem.subsets.order[index % views]);
            Boundary::Edge.pad(source.to_slice().expect("rows are contiguous"), problem.padding[0], line);
            line.iter_mut().for_each(|value| *value = if value.is_finite() { *value } else { 0.0 });
        });
    }

    fn crop(&self, estimate: Stack, first: usize, mut images: ArrayViewMut3<'_, f32>) {
        let (size, Crop { shape, mask, scale }) = (self.problem.geometry.size, self.problem.crop);
        let ([top, left], values) = (shape.map(|side| (size - side) / 2), &self.arrays[estimate.array][..]);
        Zip::indexed(images.rows_mut()).par_for_each(|(slice, row), to| {
            let to = to.into_slice().expect("rows are contiguous");
            let from = &values[estimate.start(first + slice) + (top + row) * size + left..];
            to.iter_mut().zip(from).for_each(|(to, from)| *to = from * scale);
            mask.inspect(|mask| mask.clear_outside(row, to));
        });
    }

    /// Lends the values of `target` beside the other arrays.
    fn writing(&mut self, target: Stack, work: impl FnOnce(&mut Self, &mut [f32])) -> Result<(), Infallible> {
        let mut array = std::mem::take(&mut self.arrays[target.array]);
        work(self, &mut array[target.range()]);
        self.arrays[target.array] = array;
        Ok(())
    }
}

impl Solver<Cpu> {
    /// Solves for all `sinograms`, and fills `images` with the slices from `first` on. The regulariser repeats the
    /// first and the last slice `margins` times.
    pub fn reconstruct(
        &mut self,
        sinograms: ArrayView3<'_, f32>,
        margins: [usize; 2],
        first: usize,
        images: ArrayViewMut3<'_, f32>,
    ) {
        self.backend.load(sinograms);
        let Ok(estimate) = self.solve(sinograms.dim().0, margins);
        self.backend.crop(estimate, first, images);
    }
}

fn slice_of(arrays: &[Buffer<f32>], stack: Stack, index: usize) -> &[f32] {
    &arrays[stack.array][stack.start(index)..][..stack.len]
}

impl Backend for Cpu {
    type Error = Infallible;

    fn project(&mut self, views: ViewSet, images: Stack, sinograms: Stack) -> Result<(), Infallible> {
        self.writing(sinograms, |cpu, sinograms| {
            cpu.projectors[views.projection].forward(views.set, &cpu.arrays[images.array][images.range()], sinograms);
        })
    }

    fn back_project(&mut self, views: ViewSet, sinograms: Stack, images: Stack) -> Result<(), Infallible> {
        self.writing(images, |cpu, images| {
            cpu.projectors[views.projection].back(views.set, &cpu.arrays[sinograms.array][sinograms.range()], images);
        })
    }

    fn filter(&mut self, filter: usize, sinograms: Stack, filtered: Stack) -> Result<(), Infallible> {
        self.writing(filtered, |cpu, to| cpu.filters[filter].apply(&cpu.arrays[sinograms.array][sinograms.range()], to))
    }

    fn update(&mut self, target: Stack, rule: Rule, others: &[Stack]) -> Result<(), Infallible> {
        self.writing(target, |Self { arrays, .. }, values| {
            values.par_chunks_mut(target.len).enumerate().for_each(|(slice, values)| {
                let other = |at: usize| others.get(at).map_or(&[][..], |&other| slice_of(arrays, other, slice));
                elementwise::update(values, rule, [0, 1, 2].map(other));
            });
        })
    }

    fn sums(&mut self, sum: Sum, stacks: [Stack; 2]) -> Result<Vec<f64>, Infallible> {
        let arrays = &self.arrays;
        let of_slice = |slice| elementwise::sum(sum, stacks.map(|stack| slice_of(arrays, stack, slice)));
        Ok((0..stacks[0].count).into_par_iter().map(of_slice).collect())
    }

    fn mask(&mut self, images: Stack) -> Result<(), Infallible> {
        if let Problem { start_mask: Some(mask), geometry: Geometry { size, .. }, .. } = *self.problem {
            let rows = self.arrays[images.array][images.range()].par_chunks_mut(size);
            rows.enumerate().for_each(|(row, values)| mask.clear_outside(row % size, values));
        }
        Ok(())
    }

    fn denoise(&mut self, denoising: &Denoising<'_>, images: Stack) -> Result<(), Infallible> {
        let (size, values) = (self.problem.geometry.size, &mut self.arrays[images.array][images.range()]);
        let volume = ArrayViewMut3::from_shape([images.count, size, size], values).expect("the slices fit");
        self.denoiser.run(self.level, denoising, volume.view()).copy_to(0, volume);
        Ok(())
    }
}
