//! The parameters that choose a geometry, and what the parts of every geometry share.

use std::sync::Arc;

use httomo_api::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Algorithm, Reconstruct, cone, helix, laminography};
use crate::convention::{self, given_or_filed, middle_row, pixel_aspect, pixel_size, translations};
use crate::reconstruction::LARGEST;

/// Pixels whose sides differ by less than this share are square.
const SQUARE: f64 = 1e-4;

// For `#[serde(flatten)]`.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct Setup {
    /// How far the axis leans out of the detector's plane, over a full turn. It is positive if what lies right of the
    /// axis moves to earlier rows as the angle grows.
    #[schemars(range(min = -80, max = 80), extend("default" = 0, "x-unit" = "degrees"))]
    pub laminography_angle: f64,
    /// A cone beam may have a full turn, a short scan or an offset detector. A file's distances never choose it.
    #[schemars(extend("default" = "parallel"))]
    pub beam: Beam,
    /// For a cone beam: from the source to the axis. Null takes the scan's.
    #[schemars(extend("exclusiveMinimum" = 0, "x-unit" = "m"))]
    pub source_distance: Option<f64>,
    /// For a cone beam: from the axis to the detector. Null takes the scan's.
    #[schemars(range(min = 0), extend("x-unit" = "m"))]
    pub distance: Option<f64>,
    /// For a cone beam: the row that is level with the source, counted from the preview's first. Null means the middle
    /// of the whole detector.
    #[schemars(range(min = -1e6, max = 1e6), extend("x-unit" = "pixels"))]
    pub center_row: Option<f64>,
    /// Whether to follow the scan's vertical translation, which need not be even, and may fall.
    #[schemars(extend("default" = false))]
    pub helical: bool,
    /// For laminography, a cone beam and a helix: the height of the volume, about the middle of the preview. Null means
    /// the preview's rows, and in a helix also the travel.
    #[schemars(range(min = 1, max = LARGEST), extend("x-unit" = "pixels"))]
    pub slices: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Beam {
    #[default]
    Parallel,
    Cone,
}

/// The source of a cone beam.
pub struct Source {
    /// From the axis, in pixels.
    pub distance: f64,
    /// The row that is level with it.
    pub row: f64,
}

/// The parts of a step with these parameters, as they are written.
pub fn parts(parameters: &Map<String, Value>) -> Vec<Declaration> {
    if parameters["beam"] == "cone" {
        cone::parts()
    } else if parameters["helical"] == true {
        helix::parts()
    } else if parameters["laminography_angle"].as_f64() != Some(0.0) {
        laminography::parts()
    } else {
        Vec::new()
    }
}

/// The `Info` of a part whose result is not yet a volume.
pub fn early_part() -> Info {
    Info::new("reconstruct", convention::MODULES).angles(Use::Required).takes_true_axis().unsaveable()
}

/// The `Info` of the part that gives the volume.
pub fn last_part() -> Info {
    Reconstruct::info().parts(|_| Vec::new())
}

/// The scan that reached the step.
pub fn original(scan: &Scan) -> &Scan {
    scan.original.as_deref().unwrap_or(scan)
}

/// A map whose result is of use only to the next part.
pub fn intermediate(input: &Scan, shape: [usize; 3]) -> Description {
    let mut description = Description::map(input).shape(shape);
    description.output.calibration.spacing = input.calibration.spacing;
    // Later parts convert a measured centre as the first does.
    description.output.grid = input.grid;
    description.output.original = Some(Arc::new(original(input).clone()));
    description
}

/// A map that gives slices of this side, about the middle of the `scan`'s preview.
pub fn volume(scan: &Scan, size: usize, slices: usize) -> Description {
    let first = middle_row(scan) - (slices - 1) as f64 / 2.0;
    let mut description = Description::map(scan).shape([size, slices, size]).sampled(scan, 1, first, 1.0);
    description.output.margin = [0; 2];
    description
}

impl Setup {
    /// The names of the parameters that ask for another geometry than the plain one.
    fn chosen(&self) -> Vec<&'static str> {
        let choices = [
            ("beam", self.beam == Beam::Cone),
            ("helical", self.helical),
            ("laminography_angle", self.laminography_angle != 0.0),
        ];
        choices.into_iter().filter_map(|(name, is_chosen)| is_chosen.then_some(name)).collect()
    }

    /// Refuses what a step that has no parts cannot do.
    pub fn check_plain(&self, scan: &Scan) -> Result<()> {
        if let Some(name) = self.chosen().first() {
            return Err(Error::parameter(name, "it must be written out, and not be a reference or a sweep"));
        }
        match self.slices {
            Some(slices) if slices != scan.previewed_rows().len() => Err(Error::parameter(
                "slices",
                "a parallel beam gives a slice for each row, so choose them with the loader's `preview`",
            )),
            _ => Ok(()),
        }
    }

    /// The height of a volume that is not a helix's.
    pub fn height(&self, scan: &Scan) -> usize {
        self.slices.unwrap_or(scan.previewed_rows().len())
    }
}

impl Reconstruct {
    /// Refuses what cannot go with the geometry that the parameter `name` chooses.
    pub(super) fn check_alone(&self, name: &str, scan: &Scan) -> Result<()> {
        if let Some(other) = self.setup.chosen().into_iter().find(|&other| other != name) {
            return Err(Error::parameter(other, format!("it cannot be combined with this `{name}`")));
        }
        if self.algorithm != Algorithm::Fbp {
            return Err(Error::parameter("algorithm", format!("only `fbp` works with this `{name}`")));
        }
        let aspect = pixel_aspect(scan);
        if !self.setup.helical && (aspect - 1.0).abs() > SQUARE {
            let problem = format!("it needs square pixels, but these are {aspect:.4} times as high as wide");
            return Err(Error::parameter(name, problem));
        }
        Ok(())
    }

    /// Where the source of a cone beam lies.
    pub fn source(&self, scan: &Scan) -> Result<Source> {
        let distance = self.source_distance(scan)? * 1e6 / self.pixel_at_sample(scan)?;
        let Calibration { spacing: [_, spacing, _], row_shift, .. } = scan.calibration;
        let unknown =
            || Error::parameter("center_row", "it is not known where these rows lie on the detector, so set it");
        let row = match (self.setup.center_row, scan.physics.detector_rows) {
            (Some(row), _) => row + scan.margin[0] as f64,
            (None, Some(rows)) => {
                ((rows - 1) as f64 / 2.0 - scan.origin[0] as f64 - row_shift) / spacing.ok_or_else(unknown)?
            }
            (None, None) if scan.origin[0] == 0 => middle_row(scan),
            (None, None) => return Err(unknown()),
        };
        Ok(Source { distance, row })
    }

    /// By how many rows the sample of a helix is raised in each view, from the middle of its travel.
    pub fn lifts(&self, scan: &Scan) -> Result<Vec<f64>> {
        let refusal = |problem: &str| Error::parameter("helical", problem);
        let places = translations(scan).map_err(refusal)?;
        if places.iter().any(|&[_, sideways]| sideways != 0.0) {
            return Err(refusal("the scan's sample also moves sideways, which cannot be followed in a helix"));
        }
        let row_metres = self.pixel_at_sample(scan)? * pixel_aspect(scan) * 1e-6;
        let heights = || places.iter().map(|[height, _]| height / row_metres);
        let [least, most] = [f64::min, f64::max].map(|pick| heights().reduce(pick).unwrap_or(0.0));
        let travel = most - least;
        if !(0.0..LARGEST as f64).contains(&travel) {
            return Err(refusal(&format!(
                "the sample travels {travel:.3e} rows; check the translation's units and the pixel size"
            )));
        }
        Ok(heights().map(|height| height - (least + most) / 2.0).collect())
    }

    /// In metres.
    fn source_distance(&self, scan: &Scan) -> Result<f64> {
        given_or_filed("source_distance", self.setup.source_distance, scan.physics.source_distance, "m")
    }

    /// Whether only the size of a pixel on the detector is known, and that differs from the one at the sample.
    pub(super) fn needs_magnification(&self, scan: &Scan) -> bool {
        self.setup.beam == Beam::Cone && self.pixel_size.is_none() && scan.physics.is_detector_pixel
    }

    /// The width at the axis of a pixel as it was loaded, in metres, which gives a volume its voxel size.
    pub(super) fn loaded_pixel(&self, scan: &Scan) -> Result<Option<f64>> {
        let microns = self.pixel_at_sample(scan)?;
        Ok(scan.calibration.spacing[2].map(|spacing| microns * 1e-6 / spacing))
    }

    /// The width of a pixel at the axis, in µm.
    pub(super) fn pixel_at_sample(&self, scan: &Scan) -> Result<f64> {
        if !self.needs_magnification(scan) {
            return pixel_size(self.pixel_size, scan);
        }
        let (source, size) = (self.source_distance(scan)?, pixel_size(None, scan)?);
        Ok(size * source / (source + given_or_filed("distance", self.setup.distance, scan.physics.distance, "m")?))
    }
}
