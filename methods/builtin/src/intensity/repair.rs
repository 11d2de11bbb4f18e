//! Replacing values that later steps cannot use.

use httomo_api::device::{DeviceContext, DeviceForm};
use httomo_api::*;
use httomo_device::pixel::ByteCopy;
use httomo_kernels::pixel::{Unwanted, replace};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

/// Sets NaN and infinity to 0 with a warning, and can warn of data that is mostly 0.
///
/// The first check follows every step by itself, so this is needed only straight after the loader.
#[derive(Deserialize, JsonSchema)]
pub struct DataChecker {
    /// Whether to set NaN and infinity to 0.
    #[schemars(extend("default" = true))]
    infsnans_correct: bool,
    /// Whether to warn when half or more of the values are 0.
    #[schemars(extend("default" = false))]
    zeros_warning: bool,
    /// Has no effect: a warning names its own step.
    data_to_method_name: Option<String>,
    /// Has no effect: warnings are always given.
    #[schemars(extend("default" = true))]
    verbosity: bool,
}

impl Method for DataChecker {
    fn info() -> Info {
        Info::new("data_checker", &["httomolibgpu.misc.utils", "httomolib.misc.utils"]).unsaveable()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let mut description = Description::map(input)
            .same_units(input)
            .keeping(input.dtype)
            .any_cut(|_| Cut::default())
            .on_device(|_| DeviceForm::PLAIN);
        description.checked = self.infsnans_correct;
        if self.zeros_warning {
            description = description.watch([0.0; 2], "are 0");
        }
        if self.data_to_method_name.is_some() {
            description = description.notice("`data_to_method_name` has no effect: a warning names its own step");
        }
        if !self.verbosity {
            description = description.notice("`verbosity: false` has no effect: warnings are always given");
        }
        Ok(description)
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        const PIECE: usize = 1 << 18;
        Ok(Role::map(|input, output| {
            let pieces = output.bytes().par_chunks_mut(PIECE).zip(input.bytes().par_chunks(PIECE));
            pieces.for_each(|(output, input)| output.copy_from_slice(input));
            Ok(())
        }))
    }

    fn prepare_device(&self, _: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let copy = ByteCopy::new(target.device)?;
        Ok(Role::device_map(move |input, output| copy.apply(input.buffer, output.buffer, input.place.bytes())))
    }
}

/// Replaces NaN by a given value.
///
/// NaN that a step makes becomes 0 at once, so only NaN in the scan's own file gets this far.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveNan {
    /// The value to put in.
    #[schemars(extend("default" = 0.0))]
    val: f32,
}

impl Method for RemoveNan {
    fn info() -> Info {
        Info::new("remove_nan", &["tomopy.misc.corr"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let description = Description::map(input).same_units(input).any_cut(|_| Cut::default());
        Ok(match self.val == 0.0 {
            true => description,
            false => description.notice("`val` has an effect only straight after the loader: later, NaN is 0 already"),
        })
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(replacing(Unwanted::NotANumber, self.val))
    }
}

/// Replaces negative values by a given value.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveNeg {
    /// The value to put in.
    #[schemars(extend("default" = 0.0))]
    val: f32,
}

impl Method for RemoveNeg {
    fn info() -> Info {
        Info::new("remove_neg", &["tomopy.misc.corr"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(Description::map(input).same_units(input).any_cut(|_| Cut::default()))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(replacing(Unwanted::Negative, self.val))
    }
}

fn replacing(unwanted: Unwanted, substitute: f32) -> Role {
    Role::map(move |input, output| {
        replace(unwanted, substitute, input.values()?, output.values()?);
        Ok(())
    })
}
