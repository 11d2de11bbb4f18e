//! Where the axis is and how large the image: what every reconstruction is told.

use std::f64::consts::SQRT_2;

use httomo_api::*;
use httomo_kernels::gridding::{Disc, Geometry};
use schemars::JsonSchema;
use serde::Deserialize;

/// The largest side of an image, and the largest padding.
pub const LARGEST: usize = 1 << 16;
/// How far off the detector the axis may lie, as a share of its width.
const CENTRE_MARGIN: f64 = 0.1;

// The parameters that httomolibgpu's reconstructions share, for `#[serde(flatten)]`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Framing {
    /// The column of the rotation axis, counted from the middle of the preview's first pixel. Null
    /// means half the width, rounded down.
    #[schemars(extend("default" = "${{centering.side_outputs.centre_of_rotation}}", "x-output" = "cor", "x-unit" = "pixels"))]
    pub center: Option<f64>,
    /// Repeats the first and last column, which removes the bright rim of a sample that is wider
    /// than the detector. True adds about 0.31 of the width on each side, and a number that many columns.
    #[schemars(extend("default" = false))]
    pub detector_pad: DetectorPad,
    /// The side of each reconstructed slice. Null means the detector's width.
    #[schemars(range(min = 1, max = LARGEST), extend("x-unit" = "pixels"))]
    pub recon_size: Option<usize>,
    /// Zeroes what lies further from the middle than `2 - 1 / recon_mask_radius` times half the side.
    /// Null or 2 keeps everything.
    #[schemars(extend("default" = 0.95, "exclusiveMinimum" = 0.5))]
    pub recon_mask_radius: Option<f64>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum DetectorPad {
    Automatic(bool),
    Columns(#[schemars(range(max = LARGEST))] usize),
}

/// A [`Framing`] that has been checked against a scan.
#[derive(Debug, Clone, Copy)]
pub struct Frame {
    /// The width of a sinogram, without padding.
    pub columns: usize,
    /// The column of the axis, without padding.
    pub centre: f64,
    /// The columns added on each side.
    pub pad: usize,
    /// The side of the image.
    pub size: usize,
    pub mask: Option<Disc>,
}

impl Framing {
    pub fn resolve(&self, scan: &Scan) -> Result<Frame> {
        check_angles(scan)?;
        let columns = scan.shape[2];
        let size = self.recon_size.unwrap_or(columns);
        let middle = (size / 2) as f64;
        Ok(Frame {
            columns,
            centre: checked_centre(self.center.unwrap_or((columns / 2) as f64), columns)?,
            pad: self.detector_pad.columns(columns),
            size,
            mask: self
                .recon_mask_radius
                .map(|ratio| Disc { middle: [middle; 2], radius: middle * (2.0 - 1.0 / ratio) }),
        })
    }
}

impl DetectorPad {
    /// What it adds on each side of a detector of this width.
    pub fn columns(self, width: usize) -> usize {
        match self {
            Self::Automatic(false) => 0,
            Self::Automatic(true) => {
                let corner = ((width / 2) as f64 * SQRT_2) as usize - width / 2;
                corner + corner / 2
            }
            Self::Columns(columns) => columns,
        }
    }
}

impl Frame {
    /// The width of a sinogram with its padding.
    pub fn padded(&self) -> usize {
        self.columns + 2 * self.pad
    }

    /// With the axis in the very middle of the image.
    pub fn geometry(&self) -> Geometry {
        let Self { columns, centre, size, mask, .. } = *self;
        Geometry { columns, centre, shape: [size; 2], axis: [(size - 1) as f64 / 2.0; 2], mask }
    }
}

/// Refuses a scan whose projections do not each have a usable angle.
pub fn check_angles(scan: &Scan) -> Result<()> {
    let (views, angles) = (scan.shape[0], &scan.angles);
    if angles.len() != views {
        return Err(Error::new(format!(
            "there are {views} projections but {} angles; check the loader's `rotation_angles` and `preview`, \
             and any earlier step that changes the number of projections",
            angles.len()
        )));
    }
    if let Some(view) = angles.iter().position(|angle| !angle.is_finite()) {
        return Err(Error::new(format!("the angle of projection {view} is {}", angles[view])));
    }
    if views > 1 && angles.iter().all(|&angle| angle == angles[0]) {
        return Err(Error::new("all projections have the same angle; check the loader's `rotation_angles`"));
    }
    Ok(())
}

/// Refuses a `center` that is far off the detector.
pub fn checked_centre(centre: f64, columns: usize) -> Result<f64> {
    let margin = (CENTRE_MARGIN * columns as f64).max(1.0);
    if (-margin..=columns as f64 + margin).contains(&centre) {
        return Ok(centre);
    }
    let problem = format!(
        "{centre} is off the detector, whose columns are 0 to {}; count it from the first column of the preview",
        columns - 1
    );
    Err(Error::parameter("center", problem))
}
