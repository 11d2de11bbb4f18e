//! Reconstruction with one scale and one geometry for every algorithm.

mod beam;
mod cone;
mod coverage;
mod helix;
mod laminography;
mod solving;

use std::ops::Range;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::fft::{Footprint, best_length};
use httomo_kernels::gridding::{Disc, Filtering, Gridding, Window};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::beam::{Beam, Setup, Source};
pub use self::cone::NEAREST;
pub use self::coverage::short_arc;
use self::coverage::{is_offset, missing_directions, unfinished_turn, weights};
use crate::convention;
use crate::reconstruction::iterative::MOST_ITERATIONS;
use crate::reconstruction::iterative::plan::Plan;
use crate::reconstruction::{Fbp, Frame, LARGEST, check_angles, checked_centre, windowed_ramp};

/// A full turn whose axis lies further from the middle than this share of the width is a half acquisition.
const HALF_ACQUISITION: f64 = 0.1;

/// Reconstructs attenuation per pixel from attenuation along the rays, over a half turn, a full
/// turn or a half acquisition.
///
/// Every algorithm gives the same grey levels, with the axis in the very middle of the slice. Views
/// may be uneven, dropped, repeated or in any order, and a half acquisition needs no stitching: `fbp`
/// weights each ray by the angle that it covers, and the other algorithms fit all rays.
///
/// `fbp` also reconstructs laminography, a cone beam or a helix, one at a time.
#[derive(Deserialize, JsonSchema)]
pub struct Reconstruct {
    /// The column of the rotation axis, counted from the middle of the preview's first pixel. Null
    /// means the middle of the preview.
    #[schemars(extend("default" = "${{centering.side_outputs.centre_of_rotation}}", "x-output" = "cor", "x-unit" = "pixels"))]
    center: Option<f64>,
    /// `fbp` is filtered back-projection. The others iterate and are far slower: `cgls` and `sirt`
    /// suit few views, and `tv` also noisy ones. `cgls` and `tv` start from `fbp`. `tv` couples the
    /// slices, in fixed groups of 12 with 4 more on each side.
    #[schemars(extend("default" = "fbp"))]
    algorithm: Algorithm,
    /// For `fbp`: the window of the ramp filter, from the sharpest to the smoothest. Null means `shepp-logan`.
    filter: Option<Filter>,
    /// The passes over the data. Null means 300 for `sirt`, and up to 30 for `cgls`, which then stops
    /// before it fits the noise. For `tv` it means up to 8, 16 for a half acquisition, or 200 for very few views.
    #[schemars(range(min = 1, max = MOST_ITERATIONS))]
    iterations: Option<usize>,
    /// For `tv`: the weight of the total variation against the misfit, in attenuation per pixel. Larger is
    /// smoother. Null chooses it for each slice, from its noise and the number of views, and logs it.
    #[schemars(range(min = 0, max = 1e12))]
    smoothing: Option<f32>,
    /// Whether the result is attenuation per pixel or per centimetre.
    #[schemars(extend("default" = "pixel"))]
    per: Length,
    /// For `per: cm`, a cone beam and a helix: the width of a pixel at the sample. Null takes the scan's.
    #[schemars(extend("exclusiveMinimum" = 0, "x-unit" = "µm"))]
    pixel_size: Option<f64>,
    /// The side of each slice. Null means the detector's width, or all that a half acquisition sees.
    #[schemars(range(min = 1, max = LARGEST), extend("x-unit" = "pixels"))]
    size: Option<usize>,
    /// How often the first and the last column are repeated, to stand for a sample that is wider than
    /// the field. Null means a quarter of the field. 0 makes the iterative algorithms twice as fast.
    #[schemars(range(max = LARGEST), extend("x-unit" = "pixels"))]
    pad: Option<usize>,
    /// Whether to zero the corners, outside the circle that fits the slice.
    #[schemars(extend("default" = true))]
    mask: bool,
    #[serde(flatten)]
    setup: Setup,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    Fbp,
    Cgls,
    Sirt,
    Tv,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Filter {
    Ramp,
    SheppLogan,
    Cosine,
    Hann,
    Parzen,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Length {
    Pixel,
    Cm,
}

/// Whether a scan with its axis on column `centre` is a full turn that is meant to widen the field.
pub fn is_half_acquisition(scan: &Scan, centre: f64) -> bool {
    is_far_from_middle(scan, centre) && is_offset(&scan.angles, scan.shape[2], centre)
}

/// The degrees that a scan lacks, if it looks like a half acquisition that was cut short.
pub fn unfinished_half_acquisition(scan: &Scan, centre: f64) -> Option<f64> {
    unfinished_turn(&scan.angles).filter(|_| is_far_from_middle(scan, centre))
}

fn is_far_from_middle(scan: &Scan, centre: f64) -> bool {
    let columns = scan.shape[2];
    (centre - (columns - 1) as f64 / 2.0).abs() > HALF_ACQUISITION * columns as f64
}

/// From the axis to the further edge of the detector.
fn radius(columns: usize, centre: f64) -> f64 {
    centre.max((columns - 1) as f64 - centre) + 0.5
}

impl Reconstruct {
    /// Filtered back-projection with the defaults.
    pub(super) fn plain(centre: f64, size: usize) -> Self {
        Self {
            center: Some(centre),
            algorithm: Algorithm::Fbp,
            filter: None,
            iterations: None,
            smoothing: None,
            per: Length::Pixel,
            pixel_size: None,
            size: Some(size),
            pad: None,
            mask: true,
            setup: Setup::default(),
        }
    }

    /// One that only serves to tell where the source and the sample of a scan are.
    pub fn of_setup(setup: Setup, pixel_size: Option<f64>) -> Self {
        Self { setup, pixel_size, ..Self::plain(0.0, 1) }
    }

    /// The memory of [`Self::kernel`].
    pub(super) fn footprint(&self, scan: &Scan) -> Result<Footprint> {
        self.fbp(&self.frame(scan)?).footprint(scan.shape[0])
    }

    /// Its filtered back-projection, in attenuation per pixel.
    pub(super) fn kernel(&self, scan: &Scan) -> Result<Gridding> {
        let frame = self.frame(scan)?;
        Ok(self.fbp(&frame).kernel(&scan.angles).weighted(Some(weights(&scan.angles, frame.columns, frame.centre))))
    }

    fn frame(&self, scan: &Scan) -> Result<Frame> {
        check_angles(scan)?;
        let columns = scan.shape[2];
        let centre = checked_centre(self.center.unwrap_or((columns - 1) as f64 / 2.0), columns)?;
        // In laminography, opposite views see other lines, so they cannot widen the field.
        let is_widened = is_half_acquisition(scan, centre) && self.setup.laminography_angle == 0.0;
        let field = if is_widened { (2.0 * radius(columns, centre)) as usize } else { columns };
        let size = self.size.unwrap_or(field);
        let disc = Disc { middle: [(size - 1) as f64 / 2.0; 2], radius: size as f64 / 2.0 };
        Ok(Frame { columns, centre, pad: self.pad.unwrap_or(field / 4), size, mask: self.mask.then_some(disc) })
    }

    fn fbp(&self, frame: &Frame) -> Fbp {
        // The filter's tails beyond the detector are kept too, or what lies there would read too high.
        self.fbp_keeping(frame, frame.geometry().seen())
    }

    fn fbp_keeping(&self, frame: &Frame, kept: Range<isize>) -> Fbp {
        let window = match self.filter.unwrap_or(Filter::SheppLogan) {
            Filter::Ramp => Window::Flat,
            Filter::SheppLogan => Window::SheppLogan,
            Filter::Cosine => Window::Cosine,
            Filter::Hann => Window::Hann,
            Filter::Parzen => Window::Parzen,
        };
        let (geometry, pad) = (frame.geometry(), frame.pad as isize);
        let longest_lag = (kept.end + pad).max(frame.columns as isize + pad - kept.start) as usize;
        let period = best_length((2 * longest_lag).max(frame.padded()).max(kept.len()));
        Fbp {
            geometry,
            filtering: Filtering { edges: [frame.pad; 2], period, kept, repeats: false, linear: false },
            response: Box::new(move |period| windowed_ramp(period, window, 1.0)),
        }
    }

    /// What turns attenuation per pixel into the result.
    fn scale(&self, scan: &Scan) -> Result<f32> {
        Ok(if self.per == Length::Cm { (1e4 / self.pixel_at_sample(scan)?) as f32 } else { 1.0 })
    }

    /// Adds the units of the result, and what there is to say of the parameters.
    fn finished(&self, mut description: Description, scan: &Scan) -> Description {
        description.output.value_units = (self.per == Length::Cm).then(|| "1/cm".into());
        self.notices(scan).fold(description, Description::notice)
    }

    fn notices(&self, scan: &Scan) -> impl Iterator<Item = String> {
        let Setup { laminography_angle, beam, source_distance, distance, center_row, helical, .. } = self.setup;
        let is_parallel = beam == Beam::Parallel;
        let idle = [
            ("filter", self.filter.is_some() && self.algorithm != Algorithm::Fbp, "`algorithm`"),
            ("iterations", self.iterations.is_some() && self.algorithm == Algorithm::Fbp, "`algorithm`"),
            ("smoothing", self.smoothing.is_some() && self.algorithm != Algorithm::Tv, "`algorithm`"),
            ("pixel_size", self.pixel_size.is_some() && self.per == Length::Pixel && is_parallel && !helical, "`per`"),
            ("source_distance", source_distance.is_some() && is_parallel, "`beam`"),
            ("distance", distance.is_some() && is_parallel, "`beam`"),
            (
                "distance",
                distance.is_some() && !is_parallel && !self.needs_magnification(scan),
                "pixel size, which is at the sample",
            ),
            ("center_row", center_row.is_some() && is_parallel, "`beam`"),
        ];
        let wedge = missing_directions(&scan.angles)
            .filter(|_| is_parallel && laminography_angle == 0.0)
            .map(|gap| format!("no view covers {gap:.1}° of the half turn, so expect streaks and untrue grey levels"));
        let notice =
            |(name, is_idle, cause): (_, bool, _)| is_idle.then(|| format!("`{name}` has no effect with this {cause}"));
        idle.into_iter().filter_map(notice).chain(wedge)
    }
}

impl Method for Reconstruct {
    fn info() -> Info {
        Info::new("reconstruct", convention::MODULES)
            .reconstruction()
            .takes_true_axis()
            .parts(beam::parts)
            .cites("Kak and Slaney (1988), Principles of Computerized Tomographic Imaging, IEEE Press")
            .examples(&[
                r#"{"center": 77, "per": "cm", "pixel_size": 2, "filter": "hann"}"#,
                r#"{"center": 77, "algorithm": "cgls", "iterations": 1, "size": 31, "pad": 2}"#,
                r#"{"center": 77, "algorithm": "tv", "iterations": 1, "size": 31, "pad": 0}"#,
            ])
            .turning_examples(&[
                r#"{"center": 77, "size": 41, "beam": "cone", "source_distance": 2e-4, "slices": 70}"#,
                r#"{"center": 77, "size": 41, "helical": true}"#,
                r#"{"center": 77, "size": 41, "laminography_angle": 20}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.setup.check_plain(input)?;
        let frame = self.frame(input)?;
        let description = match self.solver(&frame, input, self.scale(input)?) {
            Some(plan) => plan.describe(input),
            None => self.fbp(&frame).describe_weighted(input)?,
        };
        Ok(self.finished(description, input))
    }

    fn prepare(&self, Context { scan, choices, .. }: Context<'_>) -> Result<Role> {
        let (frame, scale) = (self.frame(scan)?, self.scale(scan)?);
        if let Some(plan) = self.solver(&frame, scan, scale) {
            return Ok(Plan { choices, ..plan }.role());
        }
        let weights = weights(&scan.angles, frame.columns, frame.centre);
        Ok(self.fbp(&frame).scaled(scale.into()).weighted_role(scan, Some(weights)))
    }

    fn prepare_device(&self, Context { scan, choices, .. }: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let (frame, scale) = (self.frame(scan)?, self.scale(scan)?);
        if let Some(plan) = self.solver(&frame, scan, scale) {
            return Plan { choices, ..plan }.device_role(scan, target);
        }
        let weights = weights(&scan.angles, frame.columns, frame.centre);
        self.fbp(&frame).scaled(scale.into()).weighted_device_role(scan, target, Some(&weights))
    }
}
