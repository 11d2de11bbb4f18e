//! Reconstruction with one scale and one geometry for every algorithm.

mod coverage;
mod staging;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::denoise::{Scheme, TotalVariation};
use httomo_kernels::fft::best_length;
use httomo_kernels::gridding::{Disc, Filtering, Window};
use httomo_kernels::iterative::{self, Fidelity, Subsets};
use schemars::JsonSchema;
use serde::Deserialize;

use self::coverage::{Coverage, is_offset, missing_directions, unfinished_turn};
use self::staging::{Preparation, Staging};
use crate::convention::{self, pixel_size};
use crate::denoise::halo;
use crate::reconstruction::iterative::MOST_ITERATIONS;
use crate::reconstruction::iterative::plan::{Plan, Stage};
use crate::reconstruction::{Fbp, Frame, LARGEST, check_angles, checked_centre, windowed_ramp};

/// A full turn whose axis lies further from the middle than this share of the width is a half acquisition.
const HALF_ACQUISITION: f64 = 0.1;
/// The steps in each pass of `tv`, and the denoiser's iterations at each.
const TV_SUBSETS: usize = 6;
const TV_ITERATIONS: usize = 20;

/// Reconstructs attenuation per pixel from attenuation along the rays, over a half turn, a full
/// turn or a half acquisition.
///
/// Every algorithm gives the same grey levels, with the axis in the very middle of the slice. Views
/// may be uneven, dropped, repeated or in any order, and a half acquisition needs no stitching: `fbp`
/// weights each ray by the angle that it covers, and the other algorithms fit all rays.
#[derive(Deserialize, JsonSchema)]
pub struct Reconstruct {
    /// The column of the rotation axis, counted from the middle of the preview's first pixel. Null
    /// means the middle of the preview.
    #[schemars(extend("default" = "${{centering.side_outputs.centre_of_rotation}}", "x-output" = "cor", "x-unit" = "pixels"))]
    center: Option<f64>,
    /// `fbp` is filtered back-projection. The others iterate and are far slower: `cgls` and `sirt`
    /// suit few views, and `tv` also noisy ones. `tv` couples the slices, so blocks and ranks change
    /// its result, by less than 1e-3.
    #[schemars(extend("default" = "fbp"))]
    algorithm: Algorithm,
    /// For `fbp`: the window of the ramp filter, from the sharpest to the smoothest. Null means `shepp-logan`.
    filter: Option<Filter>,
    /// The passes over the data. Null means 30 for `cgls`, 300 for `sirt` and 20 for `tv`.
    #[schemars(range(min = 1, max = MOST_ITERATIONS))]
    iterations: Option<usize>,
    /// For `tv`: the weight of the total variation at each step, in attenuation per pixel. Larger is
    /// smoother. Null means 1e-5.
    #[schemars(range(min = 0, max = 1e12))]
    smoothing: Option<f32>,
    /// Whether the result is attenuation per pixel or per centimetre.
    #[schemars(extend("default" = "pixel"))]
    per: Length,
    /// For `per: cm`: the width of a pixel at the sample. Null takes the scan's.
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
    fn frame(&self, scan: &Scan) -> Result<Frame> {
        check_angles(scan)?;
        let columns = scan.shape[2];
        let centre = checked_centre(self.center.unwrap_or((columns - 1) as f64 / 2.0), columns)?;
        let field = if is_half_acquisition(scan, centre) { (2.0 * radius(columns, centre)) as usize } else { columns };
        let size = self.size.unwrap_or(field);
        let disc = Disc { middle: [(size - 1) as f64 / 2.0; 2], radius: size as f64 / 2.0 };
        Ok(Frame { columns, centre, pad: self.pad.unwrap_or(field / 4), size, mask: self.mask.then_some(disc) })
    }

    fn fbp(&self, frame: &Frame) -> Fbp {
        let window = match self.filter.unwrap_or(Filter::SheppLogan) {
            Filter::Ramp => Window::Flat,
            Filter::SheppLogan => Window::SheppLogan,
            Filter::Cosine => Window::Cosine,
            Filter::Hann => Window::Hann,
            Filter::Parzen => Window::Parzen,
        };
        let (geometry, pad) = (frame.geometry(), frame.pad as isize);
        // The filter's tails beyond the detector are kept too, or what lies there would read too high.
        let kept = geometry.seen();
        let longest_lag = (kept.end + pad).max(frame.columns as isize + pad - kept.start) as usize;
        let period = best_length((2 * longest_lag).max(frame.padded()).max(kept.len()));
        Fbp {
            geometry,
            filtering: Filtering { edges: [frame.pad; 2], period, kept, repeats: false, linear: false },
            response: Box::new(move |period| windowed_ramp(period, window, 1.0)),
        }
    }

    /// The solver, and the columns to add on each side for it. None for `fbp`.
    fn solver(&self, frame: &Frame, scan: &Scan) -> Option<(Plan, [usize; 2])> {
        let scheme = Scheme::PrimalDual { lipschitz: 12.0, isotropic: true, nonnegative: false };
        let variation = TotalVariation { weight: self.smoothing.unwrap_or(1e-5), iterations: TV_ITERATIONS, scheme };
        let fidelity = Fidelity::LeastSquares;
        // Clipping at 0 would raise the grey level of noisy air.
        let (algorithm, usual) = match self.algorithm {
            Algorithm::Fbp => return None,
            Algorithm::Cgls => (iterative::Algorithm::Cgls { nonnegative: false }, 30),
            Algorithm::Sirt => (iterative::Algorithm::Sirt { nonnegative: false }, 300),
            Algorithm::Tv => (iterative::Algorithm::Fista { fidelity, nonnegative: false, variation }, 20),
        };
        let Frame { columns, centre, pad, size, .. } = *frame;
        let mut added = [pad; 2];
        if is_offset(&scan.angles, columns, centre) {
            // What lies past the nearer edge is measured half a turn later.
            added[usize::from(2.0 * centre > (columns - 1) as f64)] = 0;
        }
        let padded =
            Frame { columns: columns + added[0] + added[1], centre: centre + added[0] as f64, pad: 0, ..*frame };
        let stage = Stage { algorithm, iterations: self.iterations.unwrap_or(usual) };
        let mut plan = Plan::tomobar(&padded, scan, 0.0, stage);
        // The grid holds all that the rays cross, and has the same middle as the slice.
        plan.geometry.size += 2 * (radius(padded.columns, padded.centre) - size as f64 / 2.0).ceil() as usize;
        if self.algorithm == Algorithm::Tv {
            let subsets = TV_SUBSETS.min(scan.shape[0].div_ceil(TV_SUBSETS));
            plan.subsets = Subsets::interleaved(scan.shape[0], subsets);
            plan.halo = Some(halo(&variation, stage.iterations * subsets));
        }
        Some((plan, added))
    }

    /// What turns attenuation per pixel into the result.
    fn scale(&self, scan: &Scan) -> Result<f32> {
        Ok(if self.per == Length::Cm { (1e4 / pixel_size(self.pixel_size, scan)?) as f32 } else { 1.0 })
    }

    fn notices(&self, scan: &Scan) -> impl Iterator<Item = String> {
        let idle = [
            ("filter", self.filter.is_some() && self.algorithm != Algorithm::Fbp, "`algorithm`"),
            ("iterations", self.iterations.is_some() && self.algorithm == Algorithm::Fbp, "`algorithm`"),
            ("smoothing", self.smoothing.is_some() && self.algorithm != Algorithm::Tv, "`algorithm`"),
            ("pixel_size", self.pixel_size.is_some() && self.per == Length::Pixel, "`per`"),
        ];
        let wedge = missing_directions(&scan.angles)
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
            .cites("Kak and Slaney (1988), Principles of Computerized Tomographic Imaging, IEEE Press")
            .examples(&[
                r#"{"center": 77, "per": "cm", "pixel_size": 2, "filter": "hann"}"#,
                r#"{"center": 77, "algorithm": "cgls", "iterations": 1, "size": 31, "pad": 2}"#,
                r#"{"center": 77, "algorithm": "tv", "iterations": 1, "size": 31, "pad": 0}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let frame = self.frame(input)?;
        self.scale(input)?;
        let (mut description, added) = match self.solver(&frame, input) {
            Some((plan, added)) => (plan.describe(input), added),
            None => (self.fbp(&frame).describe_weighted(input)?, [0; 2]),
        };
        description.output.value_units = (self.per == Length::Cm).then(|| "1/cm".into());
        Ok(self.notices(input).fold(Staging::describe(description, input, added), Description::notice))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (scan, frame) = (context.scan, self.frame(context.scan)?);
        let (inner, preparation) = match self.solver(&frame, scan) {
            // A solver that fits all rays needs no weights to get the grey levels right.
            Some((plan, added)) => (plan.role(), Preparation::Pad(added)),
            None => {
                let coverage = Coverage::new(&scan.angles, frame.columns, frame.centre);
                (self.fbp(&frame).role(scan), Preparation::Weigh(coverage))
            }
        };
        Staging::role(inner, preparation, self.describe(scan)?.batch, self.scale(scan)?)
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        if self.algorithm != Algorithm::Fbp {
            return Err(Error::parameter("algorithm", "only fbp runs on a device"));
        }
        let (scan, frame) = (context.scan, self.frame(context.scan)?);
        let coverage = Coverage::new(&scan.angles, frame.columns, frame.centre);
        self.fbp(&frame).scaled(self.scale(scan)?.into()).device_role(scan, target, Some(coverage.weights()))
    }
}
