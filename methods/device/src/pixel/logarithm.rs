//! The negative logarithm.

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, Program};

use super::{flat_launch, program};

/// Computes `-ln(x)`.
pub struct MinusLog(Program);

impl MinusLog {
    /// Compiles the kernel.
    pub fn new(device: &Device) -> Result<Self> {
        program(device).map(Self)
    }

    /// Maps the first `count` floats.
    pub fn apply(&self, input: &Buffer, output: &Buffer, count: usize) -> Result<()> {
        self.0.run(flat_launch("minus_log", count, 8 * count), &[input, output, &count])
    }
}
