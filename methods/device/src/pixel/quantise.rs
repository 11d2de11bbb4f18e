//! Mapping a range of floats onto the integers of a type.

use httomo_api::Result;
use httomo_api::device::{Device, DeviceBlock, DeviceMap, Program};
use httomo_kernels::pixel::Ramp;

use super::values::type_code;
use super::{flat_launch, program};

/// Gives the same integers as [`httomo_kernels::pixel::quantise`], in the type of the output.
pub struct Quantiser {
    program: Program,
    limits: [f64; 2],
}

impl Quantiser {
    /// Maps `limits` to the ends of the integers' range.
    pub fn new(device: &Device, limits: [f64; 2]) -> Result<Self> {
        Ok(Self { program: program(device)?, limits })
    }
}

impl DeviceMap for Quantiser {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        let (count, dtype) = (input.values(), output.place.dtype);
        let largest = u32::MAX >> (32 - 8 * dtype.size());
        let Ramp { low, high, factor, top } = Ramp::new(self.limits, largest);
        self.program.run(
            flat_launch("quantise", count, input.place.bytes() + output.place.bytes()),
            &[input.buffer, output.buffer, &type_code(dtype), &count, &low, &high, &factor, &top, &largest],
        )
    }
}
