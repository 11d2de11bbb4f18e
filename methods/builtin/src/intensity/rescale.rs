//! Conversion to integers.

use httomo_api::device::{DeviceContext, DeviceForm};
use httomo_api::*;
use httomo_device::pixel::Quantiser;
use httomo_kernels::pixel::{Integers, quantise};
use httomo_kernels::simd::Level;
use schemars::JsonSchema;
use serde::Deserialize;

/// Maps a range of values linearly onto unsigned integers, rounding down and clipping the rest.
///
/// The limits are fractions of the way from the global minimum to the global maximum, not
/// percentiles. NaN and infinity count as 0. Unlike in httomolib, the top of a 32-bit range does
/// not wrap round to 0.
#[derive(Deserialize, JsonSchema)]
pub struct RescaleToInt {
    /// The value that becomes 0.
    #[schemars(range(min = 0, max = 100), extend("default" = 0.0, "x-unit" = "% of the range"))]
    perc_range_min: f64,
    /// The value that becomes the largest integer.
    #[schemars(range(min = 0, max = 100), extend("default" = 100.0, "x-unit" = "% of the range"))]
    perc_range_max: f64,
    /// The size of the integers.
    #[schemars(extend("default" = 8, "enum" = [8, 16, 32]))]
    bits: u32,
    /// The minimum, maximum, mean and count from `calculate_stats`. Only the first two matter.
    /// HTTomo takes null to mean each block's own range; here it is an error.
    #[schemars(extend("default" = "${{statistics.side_outputs.glob_stats}}", "x-output" = "glob_stats"))]
    glob_stats: Option<[f64; 4]>,
}

impl RescaleToInt {
    fn limits(&self) -> Result<[f64; 2]> {
        let Some([min, max, ..]) = self.glob_stats else {
            return Err(Error::parameter(
                "glob_stats",
                "without global statistics each block would get its own grey scale; add `calculate_stats` before \
                 this step and refer to its `glob_stats`",
            ));
        };
        if min > max {
            return Err(Error::parameter("glob_stats", format!("the minimum, {min}, exceeds the maximum, {max}")));
        }
        if self.perc_range_min >= self.perc_range_max {
            let problem = format!("must be less than `perc_range_max`, which is {}", self.perc_range_max);
            return Err(Error::parameter("perc_range_min", problem));
        }
        Ok([self.perc_range_min, self.perc_range_max].map(|percent| min + percent / 100.0 * (max - min)))
    }
}

impl Method for RescaleToInt {
    fn info() -> Info {
        Info::new("rescale_to_int", &["httomolibgpu.misc.rescale", "httomolib.misc.rescale"]).exports().examples(&[
            r#"{"glob_stats": [0.2, 1.1, 0.7, 100]}"#,
            r#"{"glob_stats": [0.2, 1.1, 0.7, 100], "bits": 16, "perc_range_min": 30}"#,
            r#"{"glob_stats": [0.2, 1.1, 0.7, 100], "bits": 32, "perc_range_max": 60}"#,
        ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(describe(input, self.limits()?, self.bits))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(role(self.limits()?))
    }

    fn prepare_device(&self, _: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        device_role(self.limits()?, target)
    }
}

/// A map to integers of 8, 16 or 32 bits.
pub fn describe(input: &Scan, [low, high]: [f64; 2], bits: u32) -> Description {
    let dtype = match bits {
        8 => DataType::U8,
        16 => DataType::U16,
        _ => DataType::U32,
    };
    let slope = (high - low) / (256f64.powi(dtype.size() as i32) - 1.0);
    Description::map(input)
        .quantised(input, slope, low)
        .dtype(dtype)
        .unchecked()
        .any_cut(|_| Cut::default())
        .on_device(|_| DeviceForm::PLAIN)
}

/// Maps `limits` to the ends of the integers' range.
pub fn role(limits: [f64; 2]) -> Role {
    let level = Level::new();
    Role::map(move |input, output| {
        let output = match output.place.dtype {
            DataType::U8 => Integers::U8(output.values()?),
            DataType::U16 => Integers::U16(output.values()?),
            _ => Integers::U32(output.values()?),
        };
        quantise(level, limits, input.values()?, output);
        Ok(())
    })
}

/// The same on a device.
pub fn device_role(limits: [f64; 2], target: DeviceContext<'_>) -> Result<Role> {
    Ok(Role::DeviceMap(Box::new(Quantiser::new(target.device, limits)?)))
}
