//! What a solver is asked for, and the projections, filters and arrays that follow from it.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;

use super::lines::LANES;
use super::{Admm, Fidelity, Geometry, Weights, preconditioned};
use crate::denoise::TotalVariation;
use crate::gridding::{BATCH, Disc, Radon, RayWeights};

/// With fewer views in a set, projecting along lines is faster than transforming the whole image.
const FEWEST_FOURIER_VIEWS: usize = 32;

/// The arrays, by their place in [`Problem::arrays`]. The data are padded, and in the order of the subsets.
pub(super) const DATA: usize = 0;
pub(super) const SINOGRAMS: [usize; 3] = [1, 2, 3];
pub(super) const IMAGES: [usize; 4] = [4, 5, 6, 7];
pub(super) const RAY_WEIGHTS: usize = 8;
pub(super) const PIXEL_WEIGHTS: usize = 9;

/// The scan's views in the order of their subsets.
#[derive(Debug, Clone)]
pub struct Subsets {
    /// The scan's index of each view.
    pub order: Vec<usize>,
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

    /// The index of the first of the largest subsets.
    pub(super) fn largest(&self) -> usize {
        (0..self.ranges.len()).rev().max_by_key(|&subset| self.ranges[subset].len()).unwrap_or(0)
    }

    fn most_views(&self) -> usize {
        self.ranges[self.largest()].len()
    }
}

/// A way to improve the estimate. Those that use the total variation couple the slices, and the others treat each
/// slice on its own. Only OSEM, FISTA and ADMM take more than one subset.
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
    /// Conjugate gradients from the estimate, with residuals weighted by the ramp filter.
    RampCgls {
        /// Whether a slice stops once it has converged, or fits its data as well as their noise allows.
        stops: bool,
    },
    /// Least squares plus the total variation, by a primal-dual iteration that the ramp filter preconditions.
    RampTv {
        /// The weight of the variation, divided by the number of views and by the side of the image. None chooses it for each
        /// slice from its noise.
        smoothing: Option<f32>,
        /// Whether it stops once all slices have converged.
        stops: bool,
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

/// An algorithm, and its passes over the data.
#[derive(Debug, Clone, Copy)]
pub struct Stage {
    /// What to run.
    pub algorithm: Algorithm,
    /// The most passes.
    pub iterations: usize,
}

/// A circular convolution along the lines of a sinogram, with zeros after the columns.
#[derive(Clone)]
pub struct FilterDesign {
    /// Its length.
    pub period: usize,
    /// Makes the gain of each of the bins `0..=period / 2`, which is too slow to do while planning.
    pub gains: Arc<dyn Fn() -> Vec<f64> + Send + Sync>,
    /// What the sinogram is multiplied by first. The views are in the order of the subsets.
    pub weights: Option<RayWeights>,
}

/// The first estimate.
#[derive(Clone)]
pub enum Start {
    /// This value in every pixel.
    Value(f32),
    /// The back projection of the filtered data, with the solver's own projector.
    Fbp(FilterDesign),
    /// What another algorithm makes of this value in every pixel.
    Solver(f32, Stage),
}

/// The part of the estimate that is wanted.
#[derive(Debug, Clone, Copy)]
pub struct Crop {
    /// The rows and columns around the middle of the grid.
    pub shape: [usize; 2],
    /// Pixels outside it are 0.
    pub mask: Option<Disc>,
    /// What the values are multiplied by.
    pub scale: f32,
}

/// A reconstruction of stacks of slices.
#[derive(Clone)]
pub struct Problem {
    /// With the padding, and on the grid that is solved for.
    pub geometry: Geometry,
    /// How often the first and the last column of the data are repeated.
    pub padding: [usize; 2],
    /// The order of the views.
    pub subsets: Subsets,
    /// The first estimate.
    pub start: Start,
    /// What is kept of the first estimate.
    pub start_mask: Option<Disc>,
    /// What improves it.
    pub stage: Stage,
    /// What is kept of the last estimate.
    pub crop: Crop,
}

/// What one projector is made for.
pub struct Projection {
    /// Ranges of the views of the [ordered geometry](Problem::ordered_geometry).
    pub sets: Vec<Range<usize>>,
    /// Whether it works by Fourier transforms, or along lines.
    pub fourier: bool,
}

impl Problem {
    /// The array that a back end loads with the sinograms, padded and in the order of the subsets.
    pub const DATA: usize = DATA;

    /// The number of views.
    pub fn views(&self) -> usize {
        self.geometry.angles.len()
    }

    /// The geometry with its views in the order of the subsets.
    pub fn ordered_geometry(&self) -> Geometry {
        let angles = self.subsets.order.iter().map(|&view| self.geometry.angles[view]).collect();
        Geometry { angles, ..self.geometry }
    }

    /// The projections that it needs: one for the subsets, and one for all views if the start needs that. The choice of
    /// projector depends on the problem alone, so every split makes the same one.
    pub fn projections(&self) -> Vec<Projection> {
        let suits = match self.stage.algorithm {
            // Its products and ratios need weights that are never negative.
            Algorithm::Osem { .. } => false,
            // These need an exact transpose.
            Algorithm::RampCgls { .. } | Algorithm::RampTv { .. } => true,
            // The Fourier projector is too far from ray lengths to stand for them.
            _ => self.geometry.weights == Weights::Interpolated && self.subsets.most_views() >= FEWEST_FOURIER_VIEWS,
        };
        let projection = |sets: Vec<Range<usize>>| {
            let fits = Radon::footprint(Level::new(), &self.geometry.gridding(), sets.iter().map(Range::len)).is_some();
            Projection { sets, fourier: suits && fits }
        };
        let needs_whole = self.subsets.ranges.len() > 1 && !matches!(self.start, Start::Value(_));
        let whole = needs_whole.then(|| std::iter::once(0..self.views()).collect());
        [self.subsets.ranges.clone()].into_iter().chain(whole).map(projection).collect()
    }

    /// The filters that it needs: that of the start, and then the preconditioner. Either may be missing.
    pub fn filters(&self) -> Vec<FilterDesign> {
        let start = if let Start::Fbp(filter) = &self.start { Some(filter.clone()) } else { None };
        start.into_iter().chain(preconditioned::filter(self)).collect()
    }

    /// Whether it denoises, which couples the slices.
    pub fn denoises(&self) -> bool {
        use Algorithm::*;
        matches!(self.stage.algorithm, RampTv { .. } | Osem { variation: Some(_) } | Fista { .. } | Admm(_))
    }

    /// The slices that the CPU solves together, if they are independent.
    pub fn batch(&self) -> Option<usize> {
        // OSEM keeps a lane for its sensitivity image.
        let lanes = if matches!(self.stage.algorithm, Algorithm::Osem { .. }) { LANES - 1 } else { LANES };
        (!self.denoises()).then(|| if self.projections()[0].fourier { BATCH } else { lanes })
    }

    /// The values that each array holds once, and for each slice.
    pub fn arrays(&self) -> Vec<[usize; 2]> {
        let Geometry { columns, size, .. } = self.geometry;
        let (image, whole, subset) = (size * size, self.views() * columns, self.subsets.most_views() * columns);
        let mut arrays = vec![[0; 2]; PIXEL_WEIGHTS + 1];
        let mut need = |indices: &[usize], [once, each]: [usize; 2]| {
            indices.iter().for_each(|&at| arrays[at] = [arrays[at][0].max(once), arrays[at][1].max(each)]);
        };
        need(&[DATA], [0, whole]);
        let first = match &self.start {
            Start::Value(_) => None,
            Start::Fbp(_) => {
                need(&SINOGRAMS[..1], [0, whole]);
                None
            }
            Start::Solver(_, stage) => Some(stage.algorithm),
        };
        for algorithm in first.into_iter().chain([self.stage.algorithm]) {
            let (images, sinograms, sinogram) = match algorithm {
                Algorithm::Sirt { .. } => {
                    need(&[RAY_WEIGHTS], [whole, 0]);
                    need(&[PIXEL_WEIGHTS], [image, 0]);
                    (2, 1, whole)
                }
                Algorithm::Cgls { .. } => (3, 2, whole),
                Algorithm::RampCgls { .. } => (3, 3, whole),
                Algorithm::RampTv { .. } => (2, 3, whole),
                Algorithm::Osem { .. } => {
                    need(&SINOGRAMS[..1], [subset, 0]);
                    need(&IMAGES[1..2], [image, 0]);
                    (2, 1, subset)
                }
                Algorithm::Fista { .. } => (3, 1, subset),
                Algorithm::Admm(_) => (4, 1, subset),
            };
            need(&IMAGES[..images], [0, image]);
            need(&SINOGRAMS[..sinograms], [0, sinogram]);
        }
        arrays
    }
}
