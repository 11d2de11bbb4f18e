//! Joining the two half turns of a half acquisition.

use httomo_api::Result;
use httomo_api::device::{Device, DeviceBlock, DeviceMap, Launch, Program};
use httomo_kernels::geometry::{Join, Side};

use crate::pixel::values::{THREADS, program, type_code};

/// The projections that a work-item makes.
const VIEWS: usize = 8;

/// Applies a [`Join`] to sinograms of uint16 or float32.
///
/// Where a faded count is exactly whole, the CPU's doubles can fall just short of it and give one less.
pub struct Stitcher {
    program: Program,
    join: Join,
}

impl Stitcher {
    /// Compiles the kernel.
    pub fn new(device: &Device, join: Join) -> Result<Self> {
        Ok(Self { program: program(device, &[include_str!("stitch.cl")], VIEWS)?, join })
    }
}

impl DeviceMap for Stitcher {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        let ([views, columns], [joined, width]) = (input.place.slice_shape(), output.place.slice_shape());
        let groups = [width.div_ceil(THREADS) * joined.div_ceil(VIEWS) * output.place.slices.len(), 1, 1];
        let bytes = input.place.bytes() / views * 2 * joined + output.place.bytes();
        let Join { side, overlap, padding } = self.join;
        // The overlap is smaller than the width, whose range the launch checks.
        let (dtype, overlap, axis_left) = (type_code(input.place.dtype), overlap as i32, side == Side::Left);
        self.program.run(
            Launch { kernel: "join_half_turns", groups, threads: THREADS, bytes },
            &[input.buffer, output.buffer, &dtype, &views, &columns, &width, &overlap, &padding, &axis_left],
        )
    }
}
