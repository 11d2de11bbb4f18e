use std::sync::Arc;

use ndarray::ArcArray2;

use crate::{Calibration, DataType, Pattern, Place};

/// What is known of the data at one point of a pipeline, without reading it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Scan {
    /// `[angle, row, column]`, or `[y, row, x]` once reconstructed. No axis is empty.
    pub shape: [usize; 3],
    /// The type of the values.
    pub dtype: DataType,
    /// One per projection, in radians. A step that reshapes axis 0 may leave the count behind.
    pub angles: Arc<[f64]>,
    /// The detector's `[row, column]` at which the preview starts.
    pub origin: [usize; 2],
    /// The `[row, column]` shape of the [`Fields`].
    pub field_shape: [usize; 2],
    /// The spacing of its samples, and the meaning of its integers.
    pub calibration: Calibration,
    /// How HTTomo would slice the data here, which is what `axis: auto` means. The planner may
    /// cut the other way, and a result must not depend on that.
    pub auto_axis: Pattern,
    /// What the file says of the experiment.
    pub physics: Physics,
}

/// The quantities that a scan's file gives in usable form, as loaded: methods do not update them.
/// A method's own parameters always win over these.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Physics {
    /// The width of a loaded pixel at the sample, in metres.
    pub pixel_size: Option<f64>,
    /// The energy of the beam, in keV.
    pub energy: Option<f64>,
    /// From the sample to the detector, in metres.
    pub distance: Option<f64>,
}

impl Scan {
    /// A scan as loaded, with no preview.
    pub fn new(shape: [usize; 3], dtype: DataType, angles: Arc<[f64]>) -> Self {
        let (field_shape, physics) = ([shape[1], shape[2]], Physics::default());
        Self {
            shape,
            dtype,
            angles,
            origin: [0, 0],
            field_shape,
            calibration: Calibration::default(),
            auto_axis: Pattern::Projection,
            physics,
        }
    }

    /// The place of a block that holds the whole dataset.
    pub fn place(&self, pattern: Pattern) -> Place {
        Place { whole: self.shape, dtype: self.dtype, pattern, slices: 0..self.shape[pattern.axis()] }
    }
}

/// The mean dark and flat frames, `[row, column]`, cropped like the projections.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Fields {
    /// Zeros if the scan has no darks.
    pub dark: ArcArray2<f32>,
    /// Ones if the scan has no flats.
    pub flat: ArcArray2<f32>,
}

impl Fields {
    /// From the two mean frames.
    pub fn new(dark: ArcArray2<f32>, flat: ArcArray2<f32>) -> Self {
        Self { dark, flat }
    }
}
