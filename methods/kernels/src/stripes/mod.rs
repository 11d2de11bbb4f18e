//! Removing stripes from sinograms.
//!
//! Threads share one `[angle, column]` sinogram at a time, so that the large scratch does not grow
//! with their number.

mod columns;
mod detection;
mod fourier;
mod modes;
mod munch;
mod product;
mod profiles;
pub mod rules;
mod smooth;
mod sorting;
mod wavelet;

use std::ops::Add;

use fearless_simd::Level;

pub use fourier::{Raven, Titarenko};
pub use modes::Padding;
pub use munch::WaveletFourier;
pub use smooth::{Filtering, Fitting};
pub use sorting::{LargeStripes, Repair, SortingStages, Window};
pub use wavelet::Wavelet;

/// Fills its second sinogram with the first, less its stripes. It keeps its own scratch.
pub type Cleaner = Box<dyn FnMut(&[f32], &mut [f32]) + Send>;

/// A way to remove stripes, with its parameters.
pub trait StripeFilter {
    /// What a cleaner allocates.
    fn scratch(&self, shape: [usize; 2]) -> Scratch;

    /// A cleaner for sinograms of `[angles, columns]`.
    fn cleaner(&self, level: Level, shape: [usize; 2]) -> Cleaner;
}

/// Memory, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scratch {
    /// For all threads together.
    pub shared: usize,
    /// For each thread.
    pub per_thread: usize,
}

impl Add for Scratch {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { shared: self.shared + other.shared, per_thread: self.per_thread + other.per_thread }
    }
}

#[cfg(test)]
mod testing {
    use ndarray::Array2;
    use rand::prelude::*;

    use super::*;

    /// Tiny, odd and even shapes.
    pub const SHAPES: [[usize; 2]; 6] = [[1, 1], [1, 6], [2, 2], [7, 1], [22, 67], [35, 18]];

    pub fn run(level: Level, filter: &dyn StripeFilter, input: &Array2<f32>) -> Array2<f32> {
        let mut output = Array2::from_elem(input.dim(), f32::NAN);
        filter.cleaner(level, input.dim().into())(input.as_slice().unwrap(), output.as_slice_mut().unwrap());
        output
    }

    /// A noisy sinogram without stripes.
    pub fn clean(shape: [usize; 2]) -> Array2<f32> {
        let mut random = SmallRng::seed_from_u64(4);
        Array2::from_shape_fn(shape, |(angle, column)| {
            let phase = angle as f32 * std::f32::consts::TAU / shape[0] as f32 + column as f32 / 50.0;
            1.0 + 0.2 * phase.sin() + random.random_range(-0.002..0.002)
        })
    }

    /// The same, with every seventh column too bright.
    pub fn striped(shape: [usize; 2]) -> Array2<f32> {
        clean(shape) * ndarray::Array1::from_shape_fn(shape[1], |column| if column % 7 == 3 { 1.1 } else { 1.0 })
    }

    /// Requires a result within `tolerance` of `expected`, at every SIMD level.
    #[track_caller]
    pub fn assert_gives(
        filter: &(impl StripeFilter + std::fmt::Debug),
        input: &Array2<f32>,
        expected: &Array2<f64>,
        tolerance: f64,
    ) {
        for level in crate::simd::levels() {
            let errors = (run(level, filter, input).mapv(f64::from) - expected).abs();
            let worst = errors.into_iter().max_by(f64::total_cmp).unwrap();
            assert!(worst < tolerance, "{filter:?} on {:?} at {level:?}: {worst}", input.dim());
        }
    }
}
