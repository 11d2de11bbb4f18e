//! Passing a block on unchanged.

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, Program};

use super::{flat_launch, program};

/// Copies values of any type.
pub struct ByteCopy(Program);

impl ByteCopy {
    /// Compiles the kernel.
    pub fn new(device: &Device) -> Result<Self> {
        program(device).map(Self)
    }

    /// Copies the first `bytes`.
    pub fn apply(&self, input: &Buffer, output: &Buffer, bytes: usize) -> Result<()> {
        let launch = flat_launch("copy_values", bytes.div_ceil(4), 2 * bytes);
        self.0.run(launch, &[input, output, &(bytes / 4), &(bytes % 4)])
    }
}
