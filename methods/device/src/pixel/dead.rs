//! Interpolating the pixels that do not answer to the beam.

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, DeviceBlock, Launch, Program};
use httomo_kernels::pixel::DeadPixels;

use super::values::{Projections, THREADS};

/// The live pixel before a cluster, counted through the whole detector, and the steps to the live pixel after it.
type Cluster = [u32; 2];

/// The clusters of [`DeadPixels`] on a device.
pub(super) struct DeadClusters {
    table: Buffer,
    /// For each row and for the end of the detector, how many clusters come before it.
    before_row: Vec<usize>,
}

impl DeadClusters {
    /// The most that the table holds: every other pixel may be dead.
    pub fn device_bytes([rows, columns]: [usize; 2]) -> usize {
        rows * (columns / 2) * size_of::<Cluster>()
    }

    /// The most that it allocates on the host.
    pub fn host_bytes(shape: [usize; 2]) -> usize {
        Self::device_bytes(shape) + (shape[0] + 1) * size_of::<usize>()
    }

    pub fn new(device: &Device, dead: &DeadPixels, [rows, columns]: [usize; 2]) -> Result<Self> {
        let mut table: Vec<Cluster> = Vec::with_capacity((0..rows).map(|row| dead.clusters(row).count()).sum());
        let mut before_row = vec![0; rows + 1];
        for row in 0..rows {
            table.extend(dead.clusters(row).map(|run| [(row * columns + run.start - 1) as u32, run.len() as u32 + 1]));
            before_row[row + 1] = table.len();
        }
        Ok(Self { table: device.table(&table)?, before_row })
    }

    /// Interpolates them along the rows of a block of floats.
    pub fn fill(&self, program: &Program, values: &DeviceBlock<'_>) -> Result<()> {
        let Projections { views, rows, columns, view_stride, row_stride } = Projections::of(&values.place);
        let (first, first_pixel) = (self.before_row[rows.start], rows.start * columns);
        let (views, count) = (views.len(), self.before_row[rows.end] - first);
        let (groups, bytes) = ([(views * count).div_ceil(THREADS), 1, 1], 3 * size_of::<f32>() * views * count);
        program.run(
            Launch { kernel: "fill_dead_pixels", groups, threads: THREADS, bytes },
            &[values.buffer, &views, &columns, &view_stride, &row_stride, &first_pixel, &self.table, &first, &count],
        )
    }
}
