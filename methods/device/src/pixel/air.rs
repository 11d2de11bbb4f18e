//! Dividing each line by the air at its ends.

use httomo_api::Result;
use httomo_api::device::{Device, DeviceBlock, Launch, Program};

use super::program;
use super::values::THREADS;

/// Does what [`httomo_kernels::pixel::level_by_air`] does.
pub struct AirLevelling(Program);

impl AirLevelling {
    /// Compiles the kernel.
    pub fn new(device: &Device) -> Result<Self> {
        program(device).map(Self)
    }

    /// Levels a block of float32 in place.
    pub fn apply(&self, [left, right]: [usize; 2], floor: f32, block: &DeviceBlock<'_>) -> Result<()> {
        let (columns, bytes) = (block.place.whole[2], 2 * block.place.bytes());
        let launch =
            Launch { kernel: "level_by_air", groups: [block.values() / columns, 1, 1], threads: THREADS, bytes };
        self.0.run(launch, &[block.buffer, &columns, &left, &right, &floor])
    }
}
