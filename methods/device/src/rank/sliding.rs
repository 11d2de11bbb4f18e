//! Medians across the columns of sorted tables, from a window that is kept sorted as it slides.

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, Launch, Program};

use super::KEYS;

const THREADS: usize = 128;
/// The columns that a work-item slides along. Longer runs fill the window less often, but make fewer work-items.
const RUN: usize = 128;

/// A median along axis 1 of `[slice, column, rank]`, with symmetric ends, at a cost proportional to its size.
pub(crate) struct SlidingMedian(Program);

impl SlidingMedian {
    /// The widest window that fits a work-item's registers.
    pub const WIDEST: usize = 161;

    /// Compiles the kernel for a window of `size`.
    pub fn new(device: &Device, size: usize) -> Result<Self> {
        let constants = [("THREADS", THREADS), ("RUN", RUN), ("SIZE", size)];
        device.program(&[KEYS, include_str!("sliding.cl")], &constants).map(Self)
    }

    pub fn apply(&self, table: &Buffer, [slices, columns, ranks]: [usize; 3], medians: &Buffer) -> Result<()> {
        let launch = Launch {
            kernel: "sliding_median",
            groups: [ranks.div_ceil(THREADS), columns.div_ceil(RUN), slices],
            threads: THREADS,
            bytes: 2 * size_of::<f32>() * slices * columns * ranks,
        };
        self.0.run(launch, &[table, medians, &columns, &ranks])
    }
}
