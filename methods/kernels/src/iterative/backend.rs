//! The operations that the solvers are written in, which the CPU and a device both provide.

use std::ops::Range;

use crate::denoise::Denoising;

/// Slices in one of a back end's arrays. Slice `s` has the `len` values from `s * step + offset` on.
#[derive(Debug, Clone, Copy)]
pub struct Stack {
    /// Its place in [`Problem::arrays`](super::Problem::arrays).
    pub array: usize,
    /// Its first slice.
    pub first: usize,
    /// The number of slices.
    pub count: usize,
    /// The values of a slice.
    pub len: usize,
    /// From one slice to the next. It is 0 if they all share their values.
    pub step: usize,
    /// From the start of a slice to the values that are meant.
    pub offset: usize,
}

impl Stack {
    /// Slices that follow each other from the start of an array.
    pub(super) fn new(array: usize, count: usize, len: usize) -> Self {
        Self { array, first: 0, count, len, step: len, offset: 0 }
    }

    /// One of its slices.
    pub(super) fn slice(self, index: usize) -> Self {
        Self { first: self.first + index, count: 1, ..self }
    }

    /// Its first slice, standing for any number of them.
    pub(super) fn shared(self) -> Self {
        Self { step: 0, offset: self.start(0), ..self }
    }

    /// Where one of its slices starts in the array.
    pub fn start(self, index: usize) -> usize {
        (self.first + index) * self.step + self.offset
    }

    /// Where its values lie, if its slices follow each other.
    pub fn range(self) -> Range<usize> {
        self.start(0)..self.start(self.count)
    }
}

/// A set of views of one of the [`Problem::projections`](super::Problem::projections).
#[derive(Debug, Clone, Copy)]
pub struct ViewSet {
    /// Which projection.
    pub projection: usize,
    /// Which of its sets.
    pub set: usize,
}

/// The new value of `t`, from the values `p`, `q` and `r` at the same place in up to three other stacks.
#[derive(Debug, Clone, Copy)]
pub enum Rule {
    /// This value.
    Fill(f32),
    /// A value from -0.25 to 0.75 that looks random, and depends only on the place in the slice.
    Noise,
    /// `p`.
    Copy,
    /// `t`, `p`, `q` and `r` times these factors, added up, and at least the second number.
    Combine([f32; 4], f32),
    /// `t + p q`, and at least this.
    AddProduct(f32),
    /// `(p - t) q`.
    WeighResidual,
    /// `1 / t`. Below this value it falls in a straight line, to 0 where `t` is 0 or less.
    Invert(f32),
    /// `p / t`, with `p` at least 0 and `t` at least this.
    Ratio(f32),
    /// `t p / q`, or `t` where `q` is not positive, and at least this.
    MultiplyByRatio(f32),
    /// `(t - p) exp(-p)`, where negative `p` count as 0 in the exponent.
    TransmittedResidual,
    /// `(t - p) min(k, 1) / max(t, k)` for this `k`.
    RelativeResidual(f32),
}

/// What to add up over a slice, from the values `p` and `q` of two stacks.
#[derive(Debug, Clone, Copy)]
pub enum Sum {
    /// `p q`.
    Product,
    /// `(p - q)²`.
    SquaredDifference,
    /// `p`, where it is positive.
    Positive,
    /// The absolute second difference of `p` along lines of this length, without their ends.
    Roughness(usize),
}

/// Holds the arrays of a [`Problem`](super::Problem), and computes on them.
///
/// A stack that is written is never also read through another argument. Only `update` and `sums` take stacks that do
/// not simply follow each other from the start of their array.
pub trait Backend {
    /// Why it may fail.
    type Error;

    /// See [`Projector::forward`](super::Projector::forward).
    fn project(&mut self, views: ViewSet, images: Stack, sinograms: Stack) -> Result<(), Self::Error>;

    /// See [`Projector::back`](super::Projector::back).
    fn back_project(&mut self, views: ViewSet, sinograms: Stack, images: Stack) -> Result<(), Self::Error>;

    /// Applies one of the [`Problem::filters`](super::Problem::filters) to whole sinograms.
    fn filter(&mut self, filter: usize, sinograms: Stack, filtered: Stack) -> Result<(), Self::Error>;

    /// Applies `rule` to each value of `target`.
    fn update(&mut self, target: Stack, rule: Rule, others: &[Stack]) -> Result<(), Self::Error>;

    /// A sum for each slice of the first stack, whose bits depend on that slice alone.
    fn sums(&mut self, sum: Sum, stacks: [Stack; 2]) -> Result<Vec<f64>, Self::Error>;

    /// Zeroes what lies outside the problem's [`start_mask`](super::Problem::start_mask).
    fn mask(&mut self, images: Stack) -> Result<(), Self::Error>;

    /// Denoises the images as one volume.
    fn denoise(&mut self, denoising: &Denoising<'_>, images: Stack) -> Result<(), Self::Error>;
}
