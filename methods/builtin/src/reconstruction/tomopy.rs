//! TomoPy's `recon`.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::fft::best_length;
use httomo_kernels::gridding::{Filtering, Geometry, Window, ramp};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Fbp;
use super::fbp::{Response, windowed_ramp};
use super::frame::{LARGEST, check_angles, checked_centre};
use crate::reconstruction::iterative::tomopy::{Iterations, Iterative};

/// Reconstructs with one of TomoPy's algorithms, in its orientation and with its axis position.
///
/// `gridrec` and `fbp` give true attenuation per pixel, with the textbook windows. TomoPy's own
/// `gridrec` does not pad, which adds cupping and a gain, and its `fbp` applies no filter.
///
/// `sirt`, `mlem` and `osem` weight each pixel by the ray's length in it, as TomoPy does. `mlem` and
/// `osem` take negative data as 0, where TomoPy's streak.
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
    /// For `custom`: the whole filter, as n gains at the frequencies 0, 1/2n, 2/2n, … On this scale
    /// the plain ramp is twice the frequency.
    filter_par: Option<Vec<f64>>,
    #[serde(flatten)]
    iterations: Iterations,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    Gridrec,
    Fbp,
    Sirt,
    Mlem,
    Osem,
}

impl Algorithm {
    fn iterative(self) -> Option<Iterative> {
        match self {
            Self::Gridrec | Self::Fbp => None,
            Self::Sirt => Some(Iterative::Sirt),
            Self::Mlem => Some(Iterative::Mlem),
            Self::Osem => Some(Iterative::Osem),
        }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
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
    Custom,
}

impl Method for Recon {
    fn info() -> Info {
        Info::new("recon", &["tomopy.recon.algorithm"])
            .reconstruction()
            .cites("Gürsoy, De Carlo, Xiao and Jacobsen (2014), TomoPy: a framework for the analysis of synchrotron tomographic data, J. Synchrotron Rad. 21, 1188")
            .examples(&[
                r#"{"center": 77, "algorithm": "gridrec"}"#,
                r#"{"center": null, "algorithm": "fbp", "filter_name": "butterworth", "num_gridx": 33, "num_gridy": 70}"#,
                r#"{"center": 77, "algorithm": "osem", "num_block": 2, "num_gridx": 20, "num_gridy": 32}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        if let Some(algorithm) = self.algorithm()?.iterative() {
            let plan = self.iterations.plan(algorithm, &self.geometry(input)?, input)?;
            let description = self.iterations.notices(Some(algorithm), plan.describe(input));
            return Ok(match self.filter_name.is_some() || self.filter_par.is_some() {
                true => description.notice("`filter_name` and `filter_par` have no effect on this `algorithm`"),
                false => description,
            });
        }
        let description = self.iterations.notices(None, self.fbp(self.geometry(input)?)?.describe(input)?);
        Ok(if self.filter_par.is_some() && !matches!(self.filter_name, Some(Filter::Butterworth | Filter::Custom)) {
            description.notice("`filter_par` has no effect unless `filter_name` is butterworth or custom")
        } else {
            description
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (scan, geometry) = (context.scan, self.geometry(context.scan)?);
        Ok(match self.algorithm()?.iterative() {
            Some(algorithm) => self.iterations.plan(algorithm, &geometry, scan)?.role(),
            None => self.fbp(geometry)?.role(scan),
        })
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let (scan, geometry) = (context.scan, self.geometry(context.scan)?);
        match self.algorithm()?.iterative() {
            Some(algorithm) => self.iterations.plan(algorithm, &geometry, scan)?.device_role(scan, target),
            None => self.fbp(geometry)?.device_role(scan, target),
        }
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
            _ => (centre - 0.5, shape.map(|side| (side - 1) as f64 / 2.0)),
        };
        Ok(Geometry { columns, centre, shape, axis, mask: None })
    }

    fn fbp(&self, geometry: Geometry) -> Result<Fbp> {
        // A filtered row does not end with the detector, and its tails keep the image's corners at 0.
        let (seen, columns) = (geometry.seen(), geometry.columns as isize);
        let kept = seen.start.min(0)..seen.end.max(columns);
        let period = best_length(2 * kept.end.max(columns - kept.start) as usize);
        let filtering = Filtering { edges: [0, 0], period, kept, repeats: false, linear: false };
        Ok(Fbp { geometry, filtering, response: self.response()? })
    }

    fn response(&self) -> Result<Response> {
        let refuse = |problem: &str| Err(Error::parameter("filter_par", problem));
        let window = match (self.filter_name.unwrap_or(Filter::Shepp), self.filter_par.as_deref()) {
            (Filter::None, _) => return Ok(Box::new(|period| vec![1.0; period / 2 + 1])),
            (Filter::Shepp, _) => Window::SheppLogan,
            (Filter::Cosine, _) => Window::Cosine,
            (Filter::Hann, _) => Window::Hann,
            (Filter::Hamming, _) => Window::Hamming,
            (Filter::Ramlak, _) => Window::Flat,
            (Filter::Parzen, _) => Window::Parzen,
            (Filter::Butterworth, None) => Window::Butterworth { corner: 1.0, order: 8.0 },
            (Filter::Butterworth, Some(&[corner, order])) if corner > 0.0 && order > 0.0 => {
                Window::Butterworth { corner: 2.0 * corner, order }
            }
            (Filter::Butterworth, _) => {
                return refuse("butterworth needs a corner frequency and an order, both above 0");
            }
            (Filter::Custom, Some(gains @ [_, _, ..])) => {
                let gains = gains.to_vec();
                return Ok(Box::new(move |period| custom_response(period, &gains)));
            }
            (Filter::Custom, _) => return refuse("a custom filter needs a list of at least two gains"),
        };
        Ok(Box::new(move |period| windowed_ramp(period, window, 1.0)))
    }
}

/// Interpolates between `gains`, and gives their slope at 0 the ramp's share of the lowest bins.
fn custom_response(period: usize, gains: &[f64]) -> Vec<f64> {
    let slope = (gains[1] - gains[0]) * gains.len() as f64;
    let gain = |(bin, ramp): (usize, f64)| {
        let frequency = bin as f64 / period as f64;
        let position = 2.0 * frequency * gains.len() as f64;
        let [below, above] = [0, 1].map(|step| gains[(position as usize + step).min(gains.len() - 1)]);
        (below + position.fract() * (above - below)) / 2.0 + slope * (ramp - frequency)
    };
    ramp(period).into_iter().enumerate().map(gain).collect()
}
