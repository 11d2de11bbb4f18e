//! ToMoBAR's solvers without regularisation.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::iterative::{Algorithm, Stage};
use schemars::JsonSchema;
use serde::Deserialize;

use super::plan::Plan;
use super::{MODULES, MOST_ITERATIONS};
use crate::reconstruction::{Frame, Framing};

/// What SIRT and OSEM start from, as in HTTomo.
pub const ONES: f32 = 1.0;

/// The simultaneous iterative reconstruction technique: slow, steady, and tolerant of noise and few
/// angles. It gives attenuation per pixel.
///
/// As in HTTomo it starts from an image of ones, which takes a hundred iterations or so to fade. The
/// image has to hold the whole sample, so set `detector_pad` if the sample is wider than `recon_size`.
/// With padding, the result is cut from a larger image and is not masked.
#[derive(Deserialize, JsonSchema)]
pub struct Sirt {
    #[serde(flatten)]
    framing: Framing,
    /// The number of iterations. More give a sharper and noisier image.
    #[schemars(range(min = 1, max = MOST_ITERATIONS), extend("default" = 300))]
    iterations: usize,
    /// Sets negative values to 0 after each iteration.
    #[schemars(extend("default" = true))]
    nonnegativity: bool,
}

impl Sirt {
    fn plan(&self, frame: &Frame, scan: &Scan) -> Plan {
        let algorithm = Algorithm::Sirt { nonnegative: self.nonnegativity };
        Plan::tomobar(frame, scan, ONES, Stage { algorithm, iterations: self.iterations })
    }
}

impl Method for Sirt {
    fn info() -> Info {
        Info::new("SIRT3d_tomobar", MODULES)
            .reconstruction()
            .cites("Gilbert (1972), Iterative methods for the three-dimensional reconstruction of an object from projections, J. Theor. Biol. 36, 105")
            .examples(&[r#"{"center": 77, "iterations": 2, "recon_size": 33}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let frame = self.framing.resolve(input)?;
        self.plan(&frame, input).describe_framed(&frame, input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.plan(&self.framing.resolve(context.scan)?, context.scan).role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.plan(&self.framing.resolve(context.scan)?, context.scan).device_role(context.scan, target)
    }
}

/// Conjugate gradients for least squares, which gets in tens of iterations where SIRT needs hundreds.
/// It gives attenuation per pixel.
///
/// Each slice has its own step sizes, where HTTomo shares them within a block. The image has to hold
/// the whole sample, so set `detector_pad` if the sample is wider than `recon_size`. With padding, the
/// result is cut from a larger image and is not masked.
#[derive(Deserialize, JsonSchema)]
pub struct Cgls {
    #[serde(flatten)]
    framing: Framing,
    /// The number of iterations. Beyond a few tens they mostly add noise.
    #[schemars(range(min = 1, max = MOST_ITERATIONS), extend("default" = 20))]
    iterations: usize,
    /// Sets negative values to 0 after each iteration. Later iterations do not make up for it.
    #[schemars(extend("default" = true))]
    nonnegativity: bool,
}

impl Cgls {
    fn plan(&self, frame: &Frame, scan: &Scan) -> Plan {
        let algorithm = Algorithm::Cgls { nonnegative: self.nonnegativity };
        Plan::tomobar(frame, scan, 0.0, Stage { algorithm, iterations: self.iterations })
    }
}

impl Method for Cgls {
    fn info() -> Info {
        Info::new("CGLS3d_tomobar", MODULES)
            .reconstruction()
            .cites("Hestenes and Stiefel (1952), Methods of conjugate gradients for solving linear systems, J. Res. Natl. Bur. Stand. 49, 409")
            .examples(&[r#"{"center": 77, "iterations": 2, "recon_size": 30, "nonnegativity": false}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let frame = self.framing.resolve(input)?;
        self.plan(&frame, input).describe_framed(&frame, input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.plan(&self.framing.resolve(context.scan)?, context.scan).role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.plan(&self.framing.resolve(context.scan)?, context.scan).device_role(context.scan, target)
    }
}
