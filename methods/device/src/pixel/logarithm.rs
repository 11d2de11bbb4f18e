//! The negative logarithm.

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, Launch, Program};

const THREADS: usize = 256;

/// Computes `-ln(x)`.
pub struct MinusLog(Program);

impl MinusLog {
    /// Compiles the kernel.
    pub fn new(device: &Device) -> Result<Self> {
        device.program(&[include_str!("logarithm.cl")], &[("THREADS", THREADS)]).map(Self)
    }

    /// Maps the first `count` floats.
    pub fn apply(&self, input: &Buffer, output: &Buffer, count: usize) -> Result<()> {
        let launch =
            Launch { kernel: "minus_log", groups: [count.div_ceil(THREADS), 1, 1], threads: THREADS, bytes: 8 * count };
        self.0.run(launch, &[input, output, &count])
    }
}
