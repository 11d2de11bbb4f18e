//! Phase retrieval by the contrast transfer function.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use httomo_api::device::DeviceContext;
use httomo_api::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::filter::{PhaseFilter, REACH, Shape};
use super::retrieval::Optics;
use crate::convention;

/// Single-distance phase retrieval for a weak sample of one material, by the contrast transfer function.
///
/// Unlike `paganin`, it holds where an edge has several fringes, as at long distances or with small
/// pixels, and there it keeps the detail that `paganin` blurs. Its parameters and its result mean
/// the same, and the two agree at short distances. `minus_log` follows it.
#[derive(Deserialize, JsonSchema)]
pub struct Ctf {
    /// The material's δ/β.
    #[schemars(range(min = 0, max = 1e9), extend("default" = 100.0))]
    delta_beta: f64,
    #[serde(flatten)]
    optics: Optics,
    /// Holds down the frequencies at which the function is near 0. It is added to the function's square,
    /// whose peaks are 1. Larger is less noisy.
    #[schemars(range(min = 1e-6, max = 100), extend("default" = 0.01))]
    regularisation: f64,
}

impl Ctf {
    fn filter(&self, scan: &Scan) -> Result<PhaseFilter> {
        // At the frequency k, propagation turns the phase by this times k².
        let spread = self.optics.decay(scan, 1.0)?.powi(2);
        let (peak, start, regularisation) =
            (self.delta_beta.hypot(1.0), 1f64.atan2(self.delta_beta), self.regularisation);
        let factor = Box::new(move |square: f64| {
            let phase = start + spread * square;
            // Up to the first peak nothing is held down, so that the grey levels stay true.
            let held = regularisation * ((phase - FRAC_PI_2) / FRAC_PI_4).clamp(0.0, 1.0).powi(2);
            phase.sin() / (phase.sin().powi(2) + held) / peak
        });
        // The fringes of the finest detail lie 2π times the spread away, and the filter answers them several times.
        let reach = REACH * (spread * peak).sqrt() + 8.0 * PI * spread;
        Ok(PhaseFilter::exact(scan, 0.0, Some(Shape { factor, reach })))
    }
}

impl Method for Ctf {
    fn info() -> Info {
        Info::new("ctf", convention::MODULES).yields_name()
            .gives(Quantity::Transmission)
            .pattern(Pattern::Projection)
            .reads_beyond_preview()
            .cites("Turner et al. (2004), X-ray phase imaging: Demonstration of extended conditions for homogeneous objects, Opt. Express 12, 2960")
            .examples(&[r#"{"pixel_size": 2, "distance": 0.3, "energy": 20}"#])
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
