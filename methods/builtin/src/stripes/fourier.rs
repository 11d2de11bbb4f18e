//! Titarenko's and Raven's filters.

use httomo_api::*;
use httomo_kernels::boundary::Boundary;
use httomo_kernels::stripes::{Padding, Raven, StripeFilter, Titarenko};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{GPU_MODULE, stripe_method};

/// Removes stripes that are the same at every angle: smooths the mean over angle across the
/// columns, and adds the change to each projection.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveStripeTi {
    /// Smaller removes wider stripes, up to about `1 / (2 beta)` columns. 1 changes nothing.
    #[schemars(range(max = 1), extend("default" = 0.1, "exclusiveMinimum" = 0))]
    beta: f64,
}

impl RemoveStripeTi {
    fn filter(&self, _: &Scan) -> Result<Titarenko> {
        Ok(Titarenko { beta: self.beta })
    }
}

stripe_method!(
    RemoveStripeTi,
    "remove_stripe_ti",
    GPU_MODULE,
    "Titarenko, Withers and Yagola, An analytical formula for ring artefact suppression in X-ray tomography, \
    Applied Mathematics Letters 23, 1489 (2010)",
    ["{}"]
);

/// Removes stripes with a Butterworth low-pass filter across the columns, applied to the lowest
/// angular frequencies of the sinogram's 2D spectrum.
///
/// As in HTTomo, the filter is one bin off centre and is multiplied by `1 + i`, so that tuned
/// values keep their effect.
#[derive(Deserialize, JsonSchema)]
pub struct RavenFilter {
    /// The angles added on each side.
    #[schemars(range(max = 65536), extend("default" = 20, "x-unit" = "pixels"))]
    pad_y: usize,
    /// The columns added on each side.
    #[schemars(range(max = 65536), extend("default" = 20, "x-unit" = "pixels"))]
    pad_x: usize,
    /// What fills them, by NumPy's name for it.
    #[schemars(extend("default" = "edge"))]
    pad_method: PadMethod,
    /// The cut-off across the columns. Smaller removes wider stripes.
    #[schemars(extend("default" = 20.0, "exclusiveMinimum" = 0, "x-unit" = "frequency bins"))]
    uvalue: f64,
    /// The filter's order. Larger makes the cut-off sharper.
    #[schemars(range(min = 1, max = 1000), extend("default" = 4))]
    nvalue: i32,
    /// The highest angular frequency that is filtered.
    #[schemars(extend("default" = 2, "x-unit" = "frequency bins"))]
    vvalue: usize,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum PadMethod {
    Edge,
    Reflect,
    Symmetric,
    Wrap,
    Constant,
    Mean,
    LinearRamp,
}

impl RavenFilter {
    fn filter(&self, _: &Scan) -> Result<impl StripeFilter> {
        let padding = match self.pad_method {
            PadMethod::Edge => Padding::Copy(Boundary::Edge),
            PadMethod::Reflect => Padding::Copy(Boundary::Reflect),
            PadMethod::Symmetric => Padding::Copy(Boundary::Symmetric),
            PadMethod::Wrap => Padding::Copy(Boundary::Wrap),
            PadMethod::Constant => Padding::Zero,
            PadMethod::Mean => Padding::Mean,
            PadMethod::LinearRamp => Padding::Ramp,
        };
        let gain = |bin: f64| [1.0 / (1.0 + ((bin + 1.0) / self.uvalue).powi(2 * self.nvalue)); 2];
        Ok(Raven { pad: [self.pad_y, self.pad_x], padding, band: self.vvalue, gain })
    }
}

stripe_method!(
    RavenFilter,
    "raven_filter",
    GPU_MODULE,
    "Raven, Numerical removal of ring artifacts in microtomography, Review of Scientific Instruments 69, 2978 (1998)",
    ["{}", r#"{"pad_method": "mean", "pad_x": 500, "vvalue": 9}"#]
);
