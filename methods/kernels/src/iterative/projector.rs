//! What the solvers need of forward and back projection in a parallel beam.

use crate::gridding::{self, Radon};

/// Pixel `[i, j]` is seen at angle θ on column `centre + (j - m) cos θ - (i - m) sin θ`, where
/// `m = (size - 1) / 2`.
#[derive(Debug, Clone)]
pub struct Geometry {
    /// In radians.
    pub angles: Vec<f64>,
    /// The width of the detector.
    pub columns: usize,
    /// The column that the axis is seen on.
    pub centre: f64,
    /// The side of the image.
    pub size: usize,
    /// The model of a ray, for projection along lines.
    pub weights: Weights,
}

impl Geometry {
    /// The same for Fourier projection.
    pub fn gridding(&self) -> gridding::Geometry {
        let Self { columns, centre, size, .. } = *self;
        gridding::Geometry { columns, centre, shape: [size; 2], axis: [(size - 1) as f64 / 2.0; 2], mask: None }
    }
}

/// How much a pixel adds to a ray.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weights {
    /// Joseph's forward projection, and back projection by linear interpolation. The two are close
    /// to being each other's transpose, but are not exactly so.
    Interpolated,
    /// The length of the ray within the pixel, both ways.
    RayLengths,
}

/// Forward and back projection along any of the sets of views that it was made for.
///
/// Images are `[slice, i, j]` and sinograms `[slice, view, column]`. Both functions overwrite their output.
pub trait Projector: Send {
    /// The line integrals through the images.
    fn forward(&mut self, set: usize, images: &[f32], sinograms: &mut [f32]);

    /// The sums over the views.
    fn back(&mut self, set: usize, sinograms: &[f32], images: &mut [f32]);
}

impl Projector for Radon {
    fn forward(&mut self, set: usize, images: &[f32], sinograms: &mut [f32]) {
        Radon::forward(self, set, images, sinograms);
    }

    fn back(&mut self, set: usize, sinograms: &[f32], images: &mut [f32]) {
        Radon::back(self, set, sinograms, images);
    }
}
