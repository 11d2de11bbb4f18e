//! TomoPy's phase retrieval.

use std::f64::consts::{PI, TAU};

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::phase::PaddedAxis;
use schemars::JsonSchema;
use serde::Deserialize;

use super::filter::{CITATION, LARGEST_PAD, PhaseFilter, inclusive_frequency, wavelength};

/// Single-distance phase retrieval by Paganin's filter. It gives transmission, so `minus_log` should follow.
#[derive(Deserialize, JsonSchema)]
pub struct RetrievePhase {
    /// The size of a pixel at the sample.
    #[schemars(extend("default" = 1e-4, "exclusiveMinimum" = 0, "x-unit" = "cm"))]
    pixel_size: f64,
    /// From the sample to the detector.
    #[schemars(range(min = 0), extend("default" = 50, "x-unit" = "cm"))]
    dist: f64,
    /// The energy of the beam.
    #[schemars(extend("default" = 20, "exclusiveMinimum" = 0, "x-unit" = "keV"))]
    energy: f64,
    /// Stands for β / (4π² δ). A smaller value smooths more.
    #[schemars(extend("default" = 1e-3, "exclusiveMinimum" = 0))]
    alpha: f64,
    /// Whether to repeat the edges before filtering. Without that, opposite edges blur into each other.
    /// (TomoPy 1.15 then fills each projection with its last pixel, which is not copied here.)
    #[schemars(extend("default" = true))]
    pad: bool,
}

impl RetrievePhase {
    fn filter(&self, scan: &Scan) -> Result<PhaseFilter> {
        let fresnel_area = 100.0 * wavelength(self.energy) * self.dist / self.pixel_size.powi(2);
        let fringes = (PI * fresnel_area).ceil();
        if self.pad && !(0.0..=LARGEST_PAD as f64).contains(&fringes) {
            let problem = format!("the padding would be {fringes:.1e} pixels; `pixel_size` and `dist` are in cm");
            return Err(Error::new(problem));
        }
        let axes = [scan.shape[1], scan.shape[2]].map(|len| {
            let added = if self.pad { (len + fringes as usize).next_power_of_two() - len } else { 0 };
            PaddedAxis { len, edges: [added / 2; 2] }
        });
        // TomoPy's frequencies are in cycles, not radians.
        let decay = (fresnel_area / (4.0 * PI * self.alpha)).sqrt() / TAU;
        Ok(PhaseFilter { decay, aspect: 1.0, axes, minus_log: false, frequency: inclusive_frequency, shape: None })
    }
}

impl Method for RetrievePhase {
    fn info() -> Info {
        Info::new("retrieve_phase", &["tomopy.prep.phase"])
            .pattern(Pattern::Projection)
            .cites(CITATION)
            .examples(&[r#"{"dist": 5}"#, r#"{"pad": false}"#])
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
