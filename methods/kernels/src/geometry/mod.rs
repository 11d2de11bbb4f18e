//! Warping, stitching and resampling.

mod binning;
mod distortion;
mod resample;
mod shift;
mod sources;
pub(crate) mod spline;
mod stitch;
mod warp;

pub use binning::average_groups;
pub use distortion::RadialModel;
pub use resample::{Tap, resample};
pub use shift::{TAPS, shift, shift_bytes, shift_through};
pub use sources::{Interpolation, Sources};
pub use stitch::{Join, Side, close_seam};
pub use warp::Warp;

use ndarray::{ArrayView1, ArrayView3, ArrayViewMut1, ArrayViewMut3};

/// An input and an output of one type, both `[angle, row, column]` with contiguous lines.
#[derive(Debug)]
pub enum Transfer<'a> {
    /// Raw counts.
    U16(ArrayView3<'a, u16>, ArrayViewMut3<'a, u16>),
    /// Floats.
    F32(ArrayView3<'a, f32>, ArrayViewMut3<'a, f32>),
}

/// A type that a [`Transfer`] holds.
trait Pixel: Copy + Into<f32> + Into<f64> + Send + Sync {
    /// Integers round down.
    fn truncated(value: f64) -> Self;
    /// Integers round to the nearest.
    fn rounded(value: f32) -> Self;
}

impl Pixel for u16 {
    #[inline(always)]
    fn truncated(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn rounded(value: f32) -> Self {
        // Adding 2^23 leaves the nearest whole number in the low bits. Unlike a cast, it vectorises.
        (value.clamp(0.0, Self::MAX.into()) + 8_388_608.0).to_bits() as Self
    }
}

impl Pixel for f32 {
    #[inline(always)]
    fn truncated(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn rounded(value: f32) -> Self {
        value
    }
}

#[inline]
fn line<T>(view: ArrayView1<'_, T>) -> &[T] {
    view.to_slice().expect("lines are contiguous")
}

#[inline]
fn line_mut<T>(view: ArrayViewMut1<'_, T>) -> &mut [T] {
    view.into_slice().expect("lines are contiguous")
}
