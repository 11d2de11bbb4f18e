//! The negative logarithm.

use httomo_api::device::{DeviceContext, DeviceForm};
use httomo_api::*;
use httomo_kernels::pixel::minus_log;
use httomo_kernels::simd::Level;
use schemars::JsonSchema;
use serde::Deserialize;

/// Turns transmission into attenuation: `-ln(data)`.
///
/// Values that are not positive have no logarithm, and become 0 with a warning. The Paganin filters
/// take the logarithm themselves.
#[derive(Deserialize, JsonSchema)]
pub struct MinusLog {}

impl Method for MinusLog {
    fn info() -> Info {
        Info::new("minus_log", &["httomolibgpu.prep.normalize"]).gives(Quantity::Attenuation)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(Description::map(input).any_cut(|_| Cut::default()).on_device(|_| DeviceForm::PLAIN))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        let level = Level::new();
        Ok(Role::map(move |input, output| {
            minus_log(level, input.values()?, output.values()?);
            Ok(())
        }))
    }

    fn prepare_device(&self, _: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let kernel = httomo_device::pixel::MinusLog::new(target.device)?;
        Ok(Role::device_map(move |input, output| kernel.apply(input.buffer, output.buffer, input.values())))
    }
}

/// Turns transmission into attenuation: `-ln(data)`.
///
/// Values that are not positive have no logarithm, and become 0 with a warning.
#[derive(Deserialize, JsonSchema)]
pub struct TomopyMinusLog {}

impl Method for TomopyMinusLog {
    fn info() -> Info {
        Info::new("minus_log", &["tomopy.prep.normalize"]).gives(Quantity::Attenuation).pattern(Pattern::Projection)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        MinusLog {}.describe(input)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        MinusLog {}.prepare(context)
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        MinusLog {}.prepare_device(context, target)
    }
}
