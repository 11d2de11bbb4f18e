//! Paganin's filter as in the paper.

use std::f64::consts::TAU;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::fft::best_length;
use httomo_kernels::phase::PaddedAxis;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::convention::{self, given_or_filed, pixel_aspect, pixel_size};
use crate::phase::filter::{CITATION, PhaseFilter, REACH, decay};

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

impl Paganin {
    fn filter(&self, scan: &Scan) -> Result<PhaseFilter> {
        let decay = decay(
            pixel_size(self.pixel_size, scan)?,
            given_or_filed("distance", self.distance, scan.physics.distance, "m")?,
            given_or_filed("energy", self.energy, scan.physics.energy, "keV")?,
            self.delta_beta,
        );
        let padded = |len: usize, decay: f64| {
            let added = best_length(len + 2 * ((REACH * decay).ceil() as usize).min(2 * len)) - len;
            PaddedAxis { len, edges: [added / 2, added - added / 2] }
        };
        let frequency = |period: usize, bin: usize| TAU * bin.min(period - bin) as f64 / period as f64;
        let aspect = pixel_aspect(scan);
        let axes = [padded(scan.shape[1], decay / aspect), padded(scan.shape[2], decay)];
        Ok(PhaseFilter { decay, aspect, axes, minus_log: false, frequency })
    }
}

impl Method for Paganin {
    fn info() -> Info {
        Info::new("paganin", convention::MODULES)
            .gives(Quantity::Transmission)
            .pattern(Pattern::Projection)
            .reads_beyond_preview()
            .cites(CITATION)
            .examples(&[r#"{"pixel_size": 6.5, "distance": 0.3, "energy": 20}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.filter(input)?.describe(input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.filter(context.scan)?.role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.filter(context.scan)?.device_role(target)
    }
}
