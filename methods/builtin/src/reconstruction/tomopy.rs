//! TomoPy's `recon`.

use httomo_api::*;
use httomo_kernels::fft::fast_length;
use httomo_kernels::gridding::{Filtering, Geometry, Window};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Fbp;
use super::fbp::windowed_ramp;
use super::frame::{LARGEST, check_angles, checked_centre};

/// Butterworth's corner frequency and order.
const DEFAULT_FILTER_PAR: [f64; 2] = [0.5, 8.0];

/// Reconstructs with one of TomoPy's algorithms, in its orientation and with its axis position.
///
/// `gridrec` and `fbp` give true attenuation per pixel, with the textbook windows. TomoPy's own
/// `gridrec` does not pad, which adds cupping and a gain, and its `fbp` applies no filter.
#[derive(Deserialize, JsonSchema)]
pub struct Recon {
    /// The column of the rotation axis, counted in the preview. Null means half the width.
    #[schemars(extend("default" = "${{centering.side_outputs.centre_of_rotation}}", "x-output" = "cor", "x-unit" = "pixels"))]
    center: Option<f64>,
    /// Must be false: a pipeline's data are always in the order angle, row, column.
    #[schemars(extend("default" = false))]
    sinogram_order: bool,
    /// The algorithm. It has to be given.
    algorithm: Option<Algorithm>,
    /// Must be null: a pipeline cannot hold a starting image.
    #[serde(default, rename = "init_recon")]
    _init_recon: (),
    /// The rows of each slice, which are axis 0 of the volume. Null means the detector's width.
    #[schemars(range(min = 1, max = LARGEST), extend("x-unit" = "pixels"))]
    num_gridx: Option<usize>,
    /// The columns of each slice. Null means the detector's width.
    #[schemars(range(min = 1, max = LARGEST), extend("x-unit" = "pixels"))]
    num_gridy: Option<usize>,
    /// The window of the ramp filter. Null means `shepp`, `ramlak` is the plain ramp, and `none`
    /// back-projects unfiltered.
    filter_name: Option<Filter>,
    /// For `butterworth`: the corner frequency in cycles per pixel, and the order. Null means `[0.5, 8]`.
    filter_par: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    Gridrec,
    Fbp,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Filter {
    None,
    Shepp,
    Cosine,
    Hann,
    Hamming,
    Ramlak,
    Parzen,
    Butterworth,
}

impl Method for Recon {
    fn info() -> Info {
        Info::new("recon", &["tomopy.recon.algorithm"])
            .reconstruction()
            .cites("Gürsoy, De Carlo, Xiao and Jacobsen (2014), TomoPy: a framework for the analysis of synchrotron tomographic data, J. Synchrotron Rad. 21, 1188")
            .examples(&[
                r#"{"center": 77, "algorithm": "gridrec"}"#,
                r#"{"center": null, "algorithm": "fbp", "filter_name": "butterworth", "num_gridx": 33, "num_gridy": 70}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let description = self.fbp(self.geometry(input)?)?.describe(input)?;
        Ok(if self.filter_par.is_some() && self.filter_name != Some(Filter::Butterworth) {
            description.notice("`filter_par` has no effect unless `filter_name` is butterworth")
        } else {
            description
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.fbp(self.geometry(context.scan)?)?.role(context.scan))
    }
}

impl Recon {
    fn algorithm(&self) -> Result<Algorithm> {
        self.algorithm.ok_or_else(|| Error::parameter("algorithm", "it has to be given, for instance as gridrec"))
    }

    fn geometry(&self, scan: &Scan) -> Result<Geometry> {
        if self.sinogram_order {
            return Err(Error::parameter(
                "sinogram_order",
                "axis 0 of a pipeline's data is the angle; set it to false",
            ));
        }
        check_angles(scan)?;
        let columns = scan.shape[2];
        let centre = checked_centre(self.center.unwrap_or(columns as f64 / 2.0), columns)?;
        let shape = [self.num_gridx, self.num_gridy].map(|side| side.unwrap_or(columns));
        let (centre, axis) = match self.algorithm()? {
            Algorithm::Gridrec => (centre, [((shape[0] - 1) / 2) as f64, (shape[1] / 2) as f64]),
            Algorithm::Fbp => (centre - 0.5, shape.map(|side| (side - 1) as f64 / 2.0)),
        };
        Ok(Geometry { columns, centre, shape, axis, mask: None })
    }

    fn fbp(&self, geometry: Geometry) -> Result<Fbp> {
        // A filtered row does not end with the detector, and its tails keep the image's corners at 0.
        let (seen, columns) = (geometry.seen(), geometry.columns as isize);
        let kept = seen.start.min(0)..seen.end.max(columns);
        let period = 4 * fast_length((kept.end.max(columns - kept.start) as usize).div_ceil(2));
        let window = self.window()?;
        Ok(Fbp {
            geometry,
            filtering: Filtering { edges: [0, 0], period, kept, repeats: false, linear: false },
            response: Box::new(move |period| match window {
                Some(window) => windowed_ramp(period, window, 1.0),
                None => vec![1.0; period / 2 + 1],
            }),
        })
    }

    fn window(&self) -> Result<Option<Window>> {
        Ok(Some(match self.filter_name.unwrap_or(Filter::Shepp) {
            Filter::None => return Ok(None),
            Filter::Shepp => Window::SheppLogan,
            Filter::Cosine => Window::Cosine,
            Filter::Hann => Window::Hann,
            Filter::Hamming => Window::Hamming,
            Filter::Ramlak => Window::Flat,
            Filter::Parzen => Window::Parzen,
            Filter::Butterworth => match self.filter_par.unwrap_or(DEFAULT_FILTER_PAR) {
                [corner, order] if corner > 0.0 && order > 0.0 => Window::Butterworth { corner: 2.0 * corner, order },
                _ => return Err(Error::parameter("filter_par", "the corner frequency and the order must be above 0")),
            },
        }))
    }
}
