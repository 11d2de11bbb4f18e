//! What all solvers share: the data, the estimate and their scratch.

use std::ops::Range;

use fearless_simd::Level;
use ndarray::{ArrayView3, ArrayViewMut3, Axis, Zip};
use rayon::prelude::*;
use realfft::RealFftPlanner;

use super::algebraic::SirtWeights;
use super::{Admm, Fidelity, Geometry, Projector};
use crate::buffer::Buffer;
use crate::denoise::{Denoiser, TotalVariation};

/// The scan's views in the order of their subsets.
#[derive(Debug, Clone)]
pub struct Subsets {
    order: Vec<usize>,
    pub(super) ranges: Vec<Range<usize>>,
}

impl Subsets {
    /// From the views of each subset. None is empty, and together they are as many as the scan's.
    pub fn new<I: IntoIterator<Item = usize>>(subsets: impl IntoIterator<Item = I>) -> Self {
        let (mut order, mut ranges) = (Vec::new(), Vec::new());
        for subset in subsets {
            let start = order.len();
            order.extend(subset);
            ranges.push(start..order.len());
        }
        Self { order, ranges }
    }

    /// Subset `s` holds the views `s`, `s + count`, and so on.
    pub fn interleaved(views: usize, count: usize) -> Self {
        Self::new((0..count).map(|first| (first..views).step_by(count)))
    }

    pub(super) fn views(&self) -> usize {
        self.order.len()
    }

    /// Where the first of the largest subsets lies in that order.
    pub fn largest(&self) -> Range<usize> {
        self.ranges.iter().rev().max_by_key(|views| views.len()).cloned().unwrap_or_default()
    }
}

/// A way to improve the estimate. Those with a `variation` denoise it after every subset, which
/// couples the slices; the others treat each slice on its own.
#[derive(Debug, Clone, Copy)]
pub enum Algorithm {
    /// The simultaneous iterative reconstruction technique.
    Sirt {
        /// Whether negative values become 0 after each iteration.
        nonnegative: bool,
    },
    /// Conjugate gradients for least squares. It starts from 0, whatever the estimate.
    Cgls {
        /// Whether negative values become 0 after each iteration, unknown to the recurrence.
        nonnegative: bool,
    },
    /// Expectation maximisation over ordered subsets. Negative data count as 0.
    Osem {
        /// The regulariser.
        variation: Option<TotalVariation>,
    },
    /// Proximal gradient descent with momentum, over ordered subsets.
    Fista {
        /// The data term.
        fidelity: Fidelity,
        /// Whether negative values become 0 after each gradient step.
        nonnegative: bool,
        /// The regulariser.
        variation: TotalVariation,
    },
    /// The linearised alternating direction method of multipliers, over ordered subsets.
    Admm(Admm),
}

/// The sizes that a solver's memory depends on.
#[derive(Debug, Clone, Copy)]
pub struct Problem {
    /// The scan's views.
    pub views: usize,
    /// The views of the largest subset.
    pub subset_views: usize,
    /// The width of the detector, with its padding.
    pub columns: usize,
    /// The side of the image.
    pub size: usize,
}

impl Problem {
    /// What a [`Solver`] allocates to run these algorithms: once, for each thread, and for each
    /// slice. `margin` is the most slices that it adds for the regulariser.
    pub fn bytes(&self, algorithms: &[Algorithm], margin: usize) -> [usize; 3] {
        let Self { views, subset_views, columns, size } = *self;
        let (image, line) = (size * size * size_of::<f32>(), columns * size_of::<f32>());
        let [mut fixed, per_thread] = Projector::bytes(views, columns, size);
        let (mut images, mut lines, mut denoiser) = (0, 0, 0);
        for algorithm in algorithms {
            let (own_images, own_lines, own_fixed, regularised) = match algorithm {
                Algorithm::Sirt { .. } => (1, views, image + views * line, false),
                Algorithm::Cgls { .. } => (2, 2 * views, 0, false),
                Algorithm::Osem { variation } => (1, subset_views, image + subset_views * line, variation.is_some()),
                Algorithm::Fista { .. } => (2, subset_views, 0, true),
                Algorithm::Admm(_) => (3, subset_views, 0, true),
            };
            (images, lines, fixed) = (images.max(own_images), lines.max(own_lines), fixed + own_fixed);
            if regularised {
                denoiser = Denoiser::slice_bytes(size, size);
            }
        }
        let order = 4 * views * size_of::<usize>();
        [fixed + order + (margin + 1) * denoiser, per_thread, (1 + images) * image + (views + lines) * line + denoiser]
    }
}

/// Reconstructs stacks of slices, and keeps its memory and its constants from one stack to the next.
pub struct Solver {
    pub(super) system: System,
    pub(super) subsets: Subsets,
    /// The sinograms, padded and in the order of the subsets.
    pub(super) data: Buffer<f32>,
    pub(super) estimate: Buffer<f32>,
    pub(super) spare_images: Buffer<f32>,
    pub(super) spare_sinograms: Buffer<f32>,
    pub(super) slices: usize,
    pub(super) prior: Prior,
    pub(super) sirt_weights: Option<SirtWeights>,
    pub(super) lipschitz: Option<f32>,
}

impl Solver {
    /// A solver for one geometry, whose `columns` include any padding.
    pub fn new(level: Level, geometry: &Geometry, subsets: Subsets) -> Self {
        let angles = subsets.order.iter().map(|&view| geometry.angles[view]).collect();
        let Geometry { columns, size, .. } = *geometry;
        Self {
            system: System { projector: Projector::new(level, &Geometry { angles, ..*geometry }), columns, size },
            subsets,
            data: Buffer::default(),
            estimate: Buffer::default(),
            spare_images: Buffer::default(),
            spare_sinograms: Buffer::default(),
            slices: 0,
            prior: Prior { level, size, margins: [0; 2], denoiser: Denoiser::default() },
            sirt_weights: None,
            lipschitz: None,
        }
    }

    /// Takes `[slice, view, column]`, and sets the estimate to `start`. Narrow sinograms are
    /// edge-padded equally on both sides, and what is not finite counts as 0. The regulariser
    /// repeats the first and the last slice `margins` times.
    pub fn load(&mut self, sinograms: ArrayView3<'_, f32>, start: f32, margins: [usize; 2]) {
        let (slices, views, width) = sinograms.dim();
        let System { columns, size, .. } = self.system;
        (self.slices, self.prior.margins) = (slices, margins);
        let lines = self.data.at_least(slices * views * columns).par_chunks_mut(columns);
        lines.enumerate().for_each(|(index, line)| {
            let sinogram = sinograms.index_axis(Axis(0), index / views);
            let source = sinogram.row(self.subsets.order[index % views]);
            for (column, to) in line.iter_mut().enumerate() {
                let value = source[column.saturating_sub((columns - width) / 2).min(width - 1)];
                *to = if value.is_finite() { value } else { 0.0 };
            }
        });
        fill(self.estimate.at_least(slices * size * size), start);
    }

    /// The estimate, as `[slice, i, j]`.
    pub fn estimate(&mut self) -> ArrayViewMut3<'_, f32> {
        let size = self.system.size;
        stack_mut(&mut self.estimate[..self.slices * size * size], size, size)
    }

    /// Sets the estimate to the back projection of the data, filtered circularly with a gain for each
    /// of the bins `0..=columns / 2`. The scratch is that of an iteration over the largest subset.
    pub fn filter_and_project_back(&mut self, gains: &[f64]) {
        let System { columns, size, .. } = self.system;
        let mut planner = RealFftPlanner::<f32>::new();
        let (forward, inverse) = (planner.plan_fft_forward(columns), planner.plan_fft_inverse(columns));
        let data = stack(&self.data[..self.slices * self.subsets.views() * columns], self.subsets.views(), columns);
        let filtered = self.spare_sinograms.at_least(self.slices * self.subsets.largest().len() * columns);
        let x = &mut self.estimate[..self.slices * size * size];
        fill(x, 0.0);
        for views in &self.subsets.ranges {
            let filtered = &mut filtered[..self.slices * views.len() * columns];
            self.system.compare(views, filtered, data, |_, _, measured| measured);
            filtered.par_chunks_mut(columns).for_each_init(
                || forward.make_output_vec(),
                |spectrum, line| {
                    forward.process(line, spectrum).expect("the lengths are the plan's");
                    spectrum.iter_mut().zip(gains).for_each(|(bin, gain)| *bin *= (gain / columns as f64) as f32);
                    // It objects only to imaginary parts at the ends, which overflow can leave, and ignores them.
                    inverse.process(spectrum, line).ok();
                },
            );
            self.system.projector.back(views.clone(), stack(filtered, views.len(), columns), stack_mut(x, size, size));
        }
    }

    /// Improves the estimate by `iterations` passes over the data.
    pub fn run(&mut self, algorithm: Algorithm, iterations: usize) {
        match algorithm {
            Algorithm::Sirt { nonnegative } => self.sirt(iterations, floor(nonnegative)),
            Algorithm::Cgls { nonnegative } => self.cgls(iterations, floor(nonnegative)),
            Algorithm::Osem { variation } => self.osem(iterations, variation),
            Algorithm::Fista { fidelity, nonnegative, variation } => {
                self.fista(iterations, fidelity, floor(nonnegative), variation);
            }
            Algorithm::Admm(admm) => self.admm(iterations, admm),
        }
    }
}

/// The projector pair on flat arrays of any number of slices. Both overwrite their output.
pub(super) struct System {
    projector: Projector,
    pub columns: usize,
    pub size: usize,
}

impl System {
    pub fn forward(&mut self, views: &Range<usize>, images: &[f32], sinograms: &mut [f32]) {
        fill(sinograms, 0.0);
        let sinograms = stack_mut(sinograms, views.len(), self.columns);
        self.projector.forward(views.clone(), stack(images, self.size, self.size), sinograms);
    }

    pub fn back(&mut self, views: &Range<usize>, sinograms: &[f32], images: &mut [f32]) {
        fill(images, 0.0);
        let images = stack_mut(images, self.size, self.size);
        self.projector.back(views.clone(), stack(sinograms, views.len(), self.columns), images);
    }

    /// Replaces each value of a subset's `projections` by `compare(slice, value, measured)`.
    pub fn compare(
        &self,
        views: &Range<usize>,
        projections: &mut [f32],
        data: ArrayView3<'_, f32>,
        compare: impl Fn(usize, f32, f32) -> f32 + Sync,
    ) {
        let measured = data.slice_axis(Axis(1), views.clone().into());
        Zip::indexed(stack_mut(projections, views.len(), self.columns).rows_mut()).and(measured.rows()).par_for_each(
            |(slice, _), mut line, measured| {
                line.zip_mut_with(&measured, |value, &b| *value = compare(slice, *value, b))
            },
        );
    }
}

/// The regulariser.
pub(super) struct Prior {
    level: Level,
    size: usize,
    margins: [usize; 2],
    denoiser: Denoiser,
}

impl Prior {
    pub fn apply(&mut self, variation: &TotalVariation, images: &mut [f32]) {
        let denoised =
            self.denoiser.run(self.level, variation, stack(images, self.size, self.size), [self.margins, [0; 2]]);
        denoised.copy_to(0, stack_mut(images, self.size, self.size));
    }
}

pub(super) fn floor(nonnegative: bool) -> f32 {
    if nonnegative { 0.0 } else { f32::NEG_INFINITY }
}

pub(super) fn stack(values: &[f32], rows: usize, columns: usize) -> ArrayView3<'_, f32> {
    ArrayView3::from_shape((values.len() / (rows * columns), rows, columns), values).expect("the slices fit")
}

fn stack_mut(values: &mut [f32], rows: usize, columns: usize) -> ArrayViewMut3<'_, f32> {
    ArrayViewMut3::from_shape((values.len() / (rows * columns), rows, columns), values).expect("the slices fit")
}

/// Values that one thread takes at a time in an element-wise pass.
const PIECE: usize = 1 << 14;

pub(super) fn fill(values: &mut [f32], value: f32) {
    values.par_chunks_mut(PIECE).for_each(|piece| piece.fill(value));
}

/// Sets each value to `change(value, others)`, where `others` are the values at the same index.
pub(super) fn update<const N: usize>(
    values: &mut [f32],
    others: [&[f32]; N],
    change: impl Fn(f32, [f32; N]) -> f32 + Sync,
) {
    values.par_chunks_mut(PIECE).enumerate().for_each(|(index, piece)| {
        let others = others.map(|other| &other[index * PIECE..][..piece.len()]);
        for (at, value) in piece.iter_mut().enumerate() {
            *value = change(*value, others.map(|other| other[at]));
        }
    });
}

/// The sum of `term` over one slice, in an order that does not depend on the threads.
pub(super) fn total(values: &[f32], term: impl Fn(f64) -> f64 + Sync) -> f64 {
    let sums: Vec<f64> =
        values.par_chunks(PIECE).map(|piece| piece.iter().map(|&value| term(value.into())).sum()).collect();
    sums.iter().sum()
}
