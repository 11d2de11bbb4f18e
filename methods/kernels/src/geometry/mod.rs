//! Warping, stitching and resampling.

pub(crate) mod spline;
