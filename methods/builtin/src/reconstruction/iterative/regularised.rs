//! ToMoBAR's solvers with ordered subsets and total variation.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::denoise::{Scheme, TotalVariation};
use httomo_kernels::iterative::{self, Algorithm, Fidelity, Problem, Stage, Start, Subsets};
use schemars::JsonSchema;
use serde::Deserialize;

use super::algebraic::ONES;
use super::plan::{Plan, check_subsets};
use super::{MODULES, MOST_ITERATIONS};
use crate::denoise::halo;
use crate::reconstruction::{Fbp, Framing};

const WARM_CGLS: Stage = Stage { algorithm: Algorithm::Cgls { nonnegative: true }, iterations: 15 };
const WARM_SIRT: Stage = Stage { algorithm: Algorithm::Sirt { nonnegative: true }, iterations: 150 };

// The parameters of the regulariser whose defaults all three share.
#[derive(Deserialize, JsonSchema)]
struct Regulariser {
    /// The denoiser: `total_variation_PD` with a `lipschitz_const` of 12, or `total_variation_ROF` with a time step of 0.005.
    #[schemars(extend("default" = "PD_TV"))]
    regularisation_type: Denoiser,
    /// Has no effect: all work is done in single precision.
    #[schemars(extend("default" = true))]
    regularisation_half_precision: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Denoiser {
    #[serde(rename = "PD_TV")]
    PrimalDual,
    #[serde(rename = "ROF_TV")]
    Rof,
}

impl Regulariser {
    fn variation(&self, weight: f32, iterations: usize, nonnegative: bool) -> TotalVariation {
        let scheme = match self.regularisation_type {
            Denoiser::PrimalDual => Scheme::PrimalDual { lipschitz: 12.0, isotropic: true, nonnegative },
            Denoiser::Rof => Scheme::Rof { time_step: 0.005 },
        };
        TotalVariation { weight, iterations, scheme }
    }

    fn describe(&self, plan: &Plan, framing: &Framing, input: &Scan) -> Result<Description> {
        let description = plan.describe_framed(&framing.resolve(input)?, input)?;
        Ok(match self.regularisation_half_precision {
            true => description
                .notice("`regularisation_half_precision` has no effect: all work is done in single precision"),
            false => description,
        })
    }
}

// The data term, for the solvers that have a choice.
#[derive(Deserialize, JsonSchema)]
struct DataTerm {
    /// How projections of the image are held against the data b. `LS` is least squares. `PWLS` weights
    /// each ray by its transmission `exp(-b)`, which trusts dark rays less. `KL` is the Kullback-Leibler
    /// divergence; unlike HTTomo's, it turns quadratic below half the sinogram's mean, and takes steps
    /// short enough not to diverge. `SWLS` is refused: it needs raw counts, and fails in HTTomo too.
    #[schemars(extend("default" = "LS"))]
    data_fidelity: FidelityName,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum FidelityName {
    Ls,
    Pwls,
    Swls,
    Kl,
}

impl DataTerm {
    fn fidelity(&self) -> Result<Fidelity> {
        match self.data_fidelity {
            FidelityName::Ls => Ok(Fidelity::LeastSquares),
            FidelityName::Pwls => Ok(Fidelity::Weighted),
            FidelityName::Kl => Ok(Fidelity::KullbackLeibler),
            FidelityName::Swls => Err(Error::parameter(
                "data_fidelity",
                "SWLS needs the raw counts, which a reconstruction does not get; use PWLS after a stripe filter such as `remove_all_stripe`",
            )),
        }
    }
}

fn with_subsets(plan: Plan, count: usize, halo: usize, scan: &Scan) -> Result<Plan> {
    let subsets = Subsets::interleaved(scan.shape[0], check_subsets("subsets_number", count, scan)?);
    Ok(Plan { problem: Problem { subsets, ..plan.problem }, halo, ..plan })
}

/// Gradient descent with momentum, denoised after every step. It suits noisy data and few angles,
/// and gives attenuation per pixel.
///
/// The denoiser couples the slices, so blocks and ranks change the result slightly. The overlap between
/// blocks grows with the regularisation to keep that under 1e-3. With `detector_pad`, the result is cut
/// from a larger image and is not masked.
#[derive(Deserialize, JsonSchema)]
pub struct Fista {
    #[serde(flatten)]
    framing: Framing,
    /// The passes over all the data.
    #[schemars(range(min = 1, max = MOST_ITERATIONS), extend("default" = 20))]
    iterations: usize,
    /// The steps in each pass, each on its share of the angles. More converge faster, but momentum
    /// makes the result unsteady when they have few angles each.
    #[schemars(range(min = 1), extend("default" = 6))]
    subsets_number: usize,
    #[serde(flatten)]
    data_term: DataTerm,
    #[serde(flatten)]
    regulariser: Regulariser,
    /// The denoiser's weight λ at each step, in attenuation per pixel. Larger is smoother.
    #[schemars(range(min = 0, max = 1e12), extend("default" = 1e-6))]
    regularisation_parameter: f32,
    /// The denoiser's iterations at each step.
    #[schemars(range(max = MOST_ITERATIONS), extend("default" = 50))]
    regularisation_iterations: usize,
    /// Sets negative values to 0 before each denoising.
    #[schemars(extend("default" = true))]
    nonnegativity: bool,
}

impl Fista {
    fn plan(&self, scan: &Scan) -> Result<Plan> {
        let Self { iterations, subsets_number, nonnegativity: nonnegative, .. } = *self;
        let variation =
            self.regulariser.variation(self.regularisation_parameter, self.regularisation_iterations, nonnegative);
        let algorithm = Algorithm::Fista { fidelity: self.data_term.fidelity()?, nonnegative, variation };
        let plan = Plan::tomobar(&self.framing.resolve(scan)?, scan, 0.0, Stage { algorithm, iterations });
        with_subsets(plan, subsets_number, halo(&variation, iterations.saturating_mul(subsets_number)), scan)
    }
}

impl Method for Fista {
    fn info() -> Info {
        Info::new("FISTA3d_tomobar", MODULES)
            .reconstruction()
            .padded()
            .cites("Beck and Teboulle (2009), A fast iterative shrinkage-thresholding algorithm for linear inverse problems, SIAM J. Imaging Sci. 2, 183")
            .examples(&[r#"{"center": 77, "recon_size": 32, "iterations": 1, "subsets_number": 3, "data_fidelity": "PWLS", "regularisation_iterations": 4}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.regulariser.describe(&self.plan(input)?, &self.framing, input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.plan(context.scan)?.role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.plan(context.scan)?.device_role(context.scan, target)
    }
}

/// The alternating direction method of multipliers, which ties an image that fits the data to a
/// denoised one, and returns that. From a warm start it needs few passes. It tends to attenuation per pixel.
///
/// The denoiser couples the slices, so blocks and ranks change the result slightly. The overlap between
/// blocks grows with the regularisation to keep that under 1e-3. With `detector_pad`, the result is cut
/// from a larger image and is not masked; unlike in HTTomo, it has `recon_size` after a warm start too.
#[derive(Deserialize, JsonSchema)]
pub struct Admm {
    #[serde(flatten)]
    framing: Framing,
    /// The passes over all the data.
    #[schemars(range(min = 1, max = MOST_ITERATIONS), extend("default" = 3))]
    iterations: usize,
    /// The steps in each pass, each on its share of the angles. More converge faster.
    #[schemars(range(min = 1), extend("default" = 24))]
    subsets_number: usize,
    #[serde(flatten)]
    data_term: DataTerm,
    /// What to start from: `FBP3d_tomobar`, at its larger scale, 15 iterations of CGLS, 150 of SIRT, or zeros for null.
    #[schemars(extend("default" = "FBP"))]
    initialisation: Option<Initialisation>,
    /// The weight ρ of the tie between the two images.
    #[serde(rename = "ADMM_rho_const")]
    #[schemars(range(min = 1e-12, max = 1e12), extend("default" = 1.0))]
    penalty: f32,
    /// The over-relaxation α, from the third pass on. 1 is none.
    #[serde(rename = "ADMM_relax_par")]
    #[schemars(range(max = 2), extend("exclusiveMinimum" = 0, "default" = 1.7))]
    relaxation: f32,
    #[serde(flatten)]
    regulariser: Regulariser,
    /// The denoiser's weight λ times ρ, in attenuation per pixel. Larger is smoother.
    #[schemars(range(min = 0, max = 1e12), extend("default" = 0.0025))]
    regularisation_parameter: f32,
    /// The denoiser's iterations at each step.
    #[schemars(range(max = MOST_ITERATIONS), extend("default" = 40))]
    regularisation_iterations: usize,
    /// Sets negative values to 0 before each denoising.
    #[schemars(extend("default" = false))]
    nonnegativity: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Initialisation {
    Fbp,
    Cgls,
    Sirt,
}

impl Admm {
    fn plan(&self, scan: &Scan) -> Result<Plan> {
        let Self { iterations, penalty, relaxation, nonnegativity: nonnegative, .. } = *self;
        let variation = self.regulariser.variation(
            self.regularisation_parameter / penalty,
            self.regularisation_iterations,
            nonnegative,
        );
        let fidelity = self.data_term.fidelity()?;
        let algorithm = Algorithm::Admm(iterative::Admm { fidelity, nonnegative, variation, penalty, relaxation });
        let mut plan = Plan::tomobar(&self.framing.resolve(scan)?, scan, 0.0, Stage { algorithm, iterations });
        if let Some(initialisation) = self.initialisation {
            let grid = Framing { recon_size: Some(plan.problem.geometry.size), ..self.framing }.resolve(scan)?;
            plan.problem.start_mask = grid.mask;
            plan.problem.start = match initialisation {
                Initialisation::Fbp => Fbp::fbp3d(&grid, None).into_start(scan.shape[0], None),
                Initialisation::Cgls => Start::Solver(0.0, WARM_CGLS),
                Initialisation::Sirt => Start::Solver(ONES, WARM_SIRT),
            };
        }
        // Within a pass each denoising starts afresh, and only the multiplier carries it on to the next.
        with_subsets(plan, self.subsets_number, halo(&variation, iterations), scan)
    }
}

impl Method for Admm {
    fn info() -> Info {
        Info::new("ADMM3d_tomobar", MODULES)
            .reconstruction()
            .padded()
            .cites("Boyd, Parikh, Chu, Peleato and Eckstein (2011), Distributed optimization and statistical learning via the alternating direction method of multipliers, Found. Trends Mach. Learn. 3, 1")
            .examples(&[r#"{"center": 77, "recon_size": 32, "iterations": 1, "subsets_number": 2, "data_fidelity": "KL", "regularisation_type": "ROF_TV", "regularisation_iterations": 4}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.regulariser.describe(&self.plan(input)?, &self.framing, input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.plan(context.scan)?.role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.plan(context.scan)?.device_role(context.scan, target)
    }
}

/// Expectation maximisation over ordered subsets, denoised after every step. It is meant for emission
/// data, such as fluorescence counts, and gives the data's units per pixel. Negative data count as 0.
///
/// HTTomo multiplies by the sensitivity where it should divide, so its values are too large by the
/// square of the angles per subset. Ours are not, and λ is divided by that square, so that a value tuned
/// there smooths as much here. The denoiser couples the slices, so blocks and ranks change the result
/// slightly; the overlap between blocks grows with the regularisation to keep that under 1e-3.
#[derive(Deserialize, JsonSchema)]
pub struct Osem {
    #[serde(flatten)]
    framing: Framing,
    /// The passes over all the data.
    #[schemars(range(min = 1, max = MOST_ITERATIONS), extend("default" = 20))]
    iterations: usize,
    /// The steps in each pass, each on its share of the angles. With 1 this is MLEM.
    #[schemars(range(min = 1), extend("default" = 12))]
    subsets_number: usize,
    #[serde(flatten)]
    regulariser: Regulariser,
    /// The denoiser's weight λ at each step, times the square of the angles per subset. Larger is smoother.
    #[schemars(range(min = 0, max = 1e12), extend("default" = 1.0))]
    regularisation_parameter: f32,
    /// The denoiser's iterations at each step.
    #[schemars(range(max = MOST_ITERATIONS), extend("default" = 30))]
    regularisation_iterations: usize,
    /// Keeps the iterations of `PD_TV` from going negative. The other steps never do.
    #[schemars(extend("default" = true))]
    nonnegativity: bool,
}

impl Osem {
    fn plan(&self, scan: &Scan) -> Result<Plan> {
        let Self { iterations, subsets_number, .. } = *self;
        let weight = self.regularisation_parameter / (scan.shape[0].div_ceil(subsets_number) as f32).powi(2);
        let variation = self.regulariser.variation(weight, self.regularisation_iterations, self.nonnegativity);
        let algorithm = Algorithm::Osem { variation: Some(variation) };
        let plan = Plan::tomobar(&self.framing.resolve(scan)?, scan, ONES, Stage { algorithm, iterations });
        with_subsets(plan, subsets_number, halo(&variation, iterations.saturating_mul(subsets_number)), scan)
    }
}

impl Method for Osem {
    fn info() -> Info {
        Info::new("OSEM3d_tomobar", MODULES)
            .reconstruction()
            .padded()
            .cites("Hudson and Larkin (1994), Accelerated image reconstruction using ordered subsets of projection data, IEEE Trans. Med. Imaging 13, 601")
            .examples(&[r#"{"center": 77, "recon_size": 32, "iterations": 1, "subsets_number": 2, "regularisation_iterations": 3}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.regulariser.describe(&self.plan(input)?, &self.framing, input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.plan(context.scan)?.role())
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.plan(context.scan)?.device_role(context.scan, target)
    }
}
