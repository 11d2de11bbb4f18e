//! Tuned numerics for tomography, on plain arrays and in physical conventions.
//!
//! Kernels take their threads from the current rayon pool and their SIMD level as an argument.
//! On a given CPU, no result depends on the thread count or, but for 3D total variation, on which
//! slices are processed together.

pub mod boundary;
pub mod buffer;
pub mod centre;
pub mod cone;
pub mod copy;
pub mod denoise;
pub mod fft;
pub mod gaussian;
pub mod geometry;
pub mod gridding;
pub mod iterative;
pub mod matching;
pub mod phase;
pub mod pixel;
pub mod rank;
pub mod rings;
pub mod simd;
pub mod stop;
pub mod stripes;
pub mod unshuffle;
pub mod workspaces;
