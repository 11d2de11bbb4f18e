//! Paganin's filter as in the paper.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::convention::{self, given_or_filed, pixel_size};
use crate::phase::filter::{CITATION, PhaseFilter, Shape, decay};

/// The standard deviations after which a Gaussian's weight is below a thousandth.
const GAUSSIAN_REACH: f64 = 4.0;

/// Single-distance phase retrieval for a sample of one material, with δ/β as in Paganin's formula.
///
/// It turns the transmission at the detector into that at the sample, so `minus_log` follows it,
/// which is not so for HTTomo's `paganin_filter`. In a preview, the rows that the filter reaches are
/// read as well. The detector's edges are repeated as far as it reaches.
#[derive(Deserialize, JsonSchema)]
pub struct Paganin {
    /// The material's δ/β. A larger value smooths more, and 0 not at all.
    #[schemars(range(min = 0), extend("default" = 100.0))]
    delta_beta: f64,
    #[serde(flatten)]
    optics: Optics,
    /// How much of the detail that the filter has smoothed is added again, by an unsharp mask: the
    /// result `t` becomes `t + unsharp (t - blurred t)`. Usual values are 0 to 1.
    #[schemars(range(min = 0, max = 100), extend("default" = 0.0))]
    unsharp: f64,
    /// For `unsharp`: the standard deviation of the Gaussian blur. Null means 1.
    #[schemars(range(min = 0, max = 1000), extend("x-unit" = "pixels"))]
    unsharp_sigma: Option<f64>,
}

// What phase retrieval needs to know of the beamline, for `#[serde(flatten)]`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Optics {
    /// The width of a pixel at the sample. Null takes the scan's. The height keeps the scan's proportion to it.
    #[schemars(extend("exclusiveMinimum" = 0, "x-unit" = "µm"))]
    pixel_size: Option<f64>,
    /// From the sample to the detector. Null takes the scan's.
    #[schemars(range(min = 0), extend("x-unit" = "m"))]
    distance: Option<f64>,
    /// The energy of the beam. Null takes the scan's.
    #[schemars(extend("exclusiveMinimum" = 0, "x-unit" = "keV"))]
    energy: Option<f64>,
}

impl Optics {
    /// The length over which Paganin's formula blurs, in pixels.
    pub fn decay(&self, scan: &Scan, delta_beta: f64) -> Result<f64> {
        Ok(decay(
            pixel_size(self.pixel_size, scan)?,
            given_or_filed("distance", self.distance, scan.physics.distance, "m")?,
            given_or_filed("energy", self.energy, scan.physics.energy, "keV")?,
            delta_beta,
        ))
    }
}

impl Paganin {
    fn filter(&self, scan: &Scan) -> Result<PhaseFilter> {
        let (amount, sigma) = (self.unsharp, self.unsharp_sigma.unwrap_or(1.0));
        let factor = Box::new(move |square: f64| 1.0 + amount * (1.0 - (-0.5 * sigma.powi(2) * square).exp()));
        let mask = (amount > 0.0).then_some(Shape { factor, reach: GAUSSIAN_REACH * sigma });
        Ok(PhaseFilter::exact(scan, self.optics.decay(scan, self.delta_beta)?, mask))
    }
}

impl Method for Paganin {
    fn info() -> Info {
        Info::new("paganin", convention::MODULES)
            .gives(Quantity::Transmission)
            .pattern(Pattern::Projection)
            .reads_beyond_preview()
            .cites(CITATION)
            .examples(&[
                r#"{"pixel_size": 6.5, "distance": 0.3, "energy": 20}"#,
                r#"{"pixel_size": 6.5, "distance": 0.3, "energy": 20, "unsharp": 0.6}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let description = self.filter(input)?.describe(input)?;
        Ok(match self.unsharp_sigma.is_some() && self.unsharp == 0.0 {
            true => description.notice("`unsharp_sigma` has no effect while `unsharp` is 0"),
            false => description,
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.filter(context.scan)?.role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.filter(context.scan)?.device_role(target)
    }
}
