//! The two total variation denoisers.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_device::denoise as device;
use httomo_kernels::denoise::{Denoiser, Denoising, Scheme, TotalVariation};
use httomo_kernels::simd::Level;
use httomo_kernels::workspaces::Workspaces;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{END_MARGIN, end_margins, halo, owned};

const MODULES: &[&str] = &["httomolibgpu.misc.denoise"];

/// Denoises in three dimensions by marching down the total variation, which flattens noise and
/// keeps edges. `total_variation_PD` gets further in fewer iterations.
///
/// Every voxel affects every other, so blocks and ranks change the result slightly. The overlap
/// between blocks grows with the weight and the iterations to keep that under 1e-3, where HTTomo's
/// is always 5 slices. As in HTTomo, the first and last slice of the data are repeated 5 times.
#[derive(Deserialize, JsonSchema)]
pub struct Rof {
    /// The weight λ of the total variation, in the units of the data. Larger is smoother.
    #[schemars(range(min = 0, max = 1e12), extend("default" = 1e-5))]
    regularisation_parameter: f32,
    /// The number of time steps.
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = 3000))]
    iterations: usize,
    /// The length of a time step. Flat regions keep a ripple of about this times λ.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0, "default" = 0.001))]
    time_marching_parameter: f32,
    /// Has no effect: all work is done in single precision.
    #[schemars(extend("default" = false))]
    half_precision: bool,
}

impl Rof {
    fn variation(&self) -> TotalVariation {
        let scheme = Scheme::Rof { time_step: self.time_marching_parameter };
        TotalVariation { weight: self.regularisation_parameter, iterations: self.iterations, scheme }
    }
}

impl Method for Rof {
    fn info() -> Info {
        Info::new("total_variation_ROF", MODULES)
            .padded()
            .cites("Rudin, Osher and Fatemi (1992), Nonlinear total variation based noise removal algorithms, Physica D 60, 259")
            .examples(&[r#"{"regularisation_parameter": 0.002, "iterations": 8, "time_marching_parameter": 0.02}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(describe(&self.variation(), self.half_precision, input))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(prepare(self.variation(), context.scan.auto_axis))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        prepare_device(self.variation(), &context, target)
    }
}

/// Denoises in three dimensions by minimising the total variation with a primal-dual iteration,
/// which flattens noise and keeps edges.
///
/// Every voxel affects every other, so blocks and ranks change the result slightly. The overlap
/// between blocks grows with the weight and the iterations to keep that under 1e-3, where HTTomo's
/// is always 5 slices. As in HTTomo, the first and last slice of the data are repeated 5 times.
#[derive(Deserialize, JsonSchema)]
pub struct PrimalDual {
    /// The weight λ of the total variation, in the units of the data. Larger is smoother.
    #[schemars(range(min = 0, max = 1e12), extend("default" = 1e-5))]
    regularisation_parameter: f32,
    /// The number of iterations.
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = 1000))]
    iterations: usize,
    /// Measures the gradient by its length. Otherwise its components add up, which favours edges along the axes.
    #[schemars(extend("default" = true))]
    isotropic: bool,
    /// Starts each iteration from the positive part of the last. Slightly negative values can remain.
    #[schemars(extend("default" = false))]
    nonnegativity: bool,
    /// The inverse of the product of the two step sizes. Larger is slower and steadier; from 12 on, flat regions keep no ripple.
    #[schemars(range(min = 0.001, max = 1e12), extend("default" = 8.0))]
    lipschitz_const: f32,
    /// Has no effect: all work is done in single precision.
    #[schemars(extend("default" = false))]
    half_precision: bool,
}

impl PrimalDual {
    fn variation(&self) -> TotalVariation {
        let scheme = Scheme::PrimalDual {
            lipschitz: self.lipschitz_const,
            isotropic: self.isotropic,
            nonnegative: self.nonnegativity,
        };
        TotalVariation { weight: self.regularisation_parameter, iterations: self.iterations, scheme }
    }
}

impl Method for PrimalDual {
    fn info() -> Info {
        Info::new("total_variation_PD", MODULES)
            .padded()
            .cites("Chan, Golub and Mulet (1999), A nonlinear primal-dual method for total variation-based image restoration, SIAM J. Sci. Comput. 20, 1964")
            .examples(&[
                r#"{"iterations": 8}"#,
                r#"{"regularisation_parameter": 0.02, "iterations": 6, "isotropic": false, "nonnegativity": true}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(describe(&self.variation(), self.half_precision, input))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(prepare(self.variation(), context.scan.auto_axis))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        prepare_device(self.variation(), &context, target)
    }
}

/// The most slices that the margins add, and the shape of a slice with its margins.
fn with_margins(input: &Scan, pattern: Pattern) -> (usize, [usize; 2]) {
    let [_, lines, columns] = pattern.arrange(input.shape);
    if pattern == input.auto_axis { (2 * END_MARGIN, [lines, columns]) } else { (0, [lines + 2 * END_MARGIN, columns]) }
}

fn denoising(variation: TotalVariation, auto_axis: Pattern, place: &Place) -> Denoising<'static> {
    let margins = if place.pattern == auto_axis { [end_margins(place), [0; 2]] } else { [[0; 2], [END_MARGIN; 2]] };
    Denoising::new(variation, margins)
}

fn describe(variation: &TotalVariation, half_precision: bool, input: &Scan) -> Description {
    let cut = |pattern| {
        let (more_slices, [lines, columns]) = with_margins(input, pattern);
        let per_slice = Denoiser::slice_bytes(lines, columns);
        Cut {
            halo: halo(variation, 1),
            memory: Memory { fixed: (more_slices + 1) * per_slice, per_thread: 0, per_slice },
        }
    };
    let form = |pattern| {
        let (more_slices, shape) = with_margins(input, pattern);
        device::Denoiser::form(shape, more_slices)
    };
    let description = Description::map(input)
        .same_units(input)
        .unbounded()
        .row_reach(halo(variation, 1))
        .any_cut(cut)
        .on_device(form);
    if half_precision {
        return description.notice("`half_precision` has no effect: all work is done in single precision");
    }
    description
}

fn prepare(variation: TotalVariation, auto_axis: Pattern) -> Role {
    let denoisers = Workspaces::default();
    Role::map(move |input, output| {
        let denoising = denoising(variation, auto_axis, &input.place);
        let first = owned(&input.place, &output.place).start;
        let (data, output) = (input.stack()?, output.stack()?);
        denoisers
            .with(Denoiser::default, |denoiser| denoiser.run(Level::new(), &denoising, data).copy_to(first, output));
        Ok(())
    })
}

fn prepare_device(variation: TotalVariation, context: &Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
    let ((more_slices, [lines, columns]), auto_axis) =
        (with_margins(context.scan, context.pattern), context.scan.auto_axis);
    let denoiser = device::Denoiser::new(target.device, [target.slices + more_slices, lines, columns])?;
    Ok(Role::device_map(move |input, output| {
        let (place, [lines, columns]) = (&input.place, input.place.slice_shape());
        let (data, kept) = ((input.buffer, [place.slices.len(), lines, columns]), owned(place, &output.place));
        denoiser.run(&denoising(variation, auto_axis, place), data, kept, output.buffer)
    }))
}
