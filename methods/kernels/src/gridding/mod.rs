//! Projection and back-projection by Fourier gridding.
//!
//! The spectrum of a projection is a ray of samples in the spectrum of the image. `spectra` goes between lines and
//! those samples, and `nufft` between the samples and the image. [`Radon`] joins the two in both directions, and
//! [`Gridding`] puts a filter before the way back.
//!
//! SIMD lanes hold neighbouring projections, columns or rows of one slice, so the values of two slices never mix. The
//! tables are public, because the device forms are built from them too.

mod columns;
mod fbp;
mod filter;
mod interpolate;
mod laminography;
mod layout;
mod nufft;
mod radon;
mod scratch;
mod spectra;
mod spread;
#[cfg(test)]
mod tests;
mod window;

pub use columns::ColumnTransform;
pub use fbp::Gridding;
pub use filter::{Convolution, Edges, LineFilter, RayWeights};
pub use laminography::PlaneGridding;
pub use layout::{Disc, Filtering, Geometry};
pub use radon::Radon;
pub use spectra::{Ray, bin_factors};
pub use spread::{FRACTION_BITS, STEP_BITS, Spreader, WIDTH};
pub use window::{Window, ramp, sinc};

/// The slices that threads share at once. At full width, that gives each of 64 threads several jobs.
pub const BATCH: usize = 4;
