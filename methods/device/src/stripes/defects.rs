//! The two passes over the data that [`httomo_kernels::rings`] makes. Between them, the host works on small summaries.

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, DeviceBlock, Program};
use httomo_kernels::rings::{CORRECTION_LINES, SECTORS, SUMMARY_LINES};
use ndarray::{Array2, Array3};

use super::{ARITHMETIC, THREADS, by_column};

/// The views that a work-item corrects.
const BAND: usize = 64;

/// Summarises and corrects sinograms.
pub struct DefectKernels {
    program: Program,
    /// The summaries of some sinograms, or their corrections.
    tables: Buffer,
    order: Buffer,
}

impl DefectKernels {
    /// What it allocates for so many sinograms at once, unless they have more views than a launch can cover.
    pub fn bytes([slices, views, columns]: [usize; 3]) -> Option<usize> {
        (views <= BAND * usize::from(u16::MAX)).then_some((slices * SUMMARY_LINES * columns + views) * size_of::<f32>())
    }

    /// For up to `slices` sinograms at once, whose views are taken in this `order`.
    pub fn new(device: &Device, slices: usize, columns: usize, order: &[usize]) -> Result<Self> {
        let constants = [("THREADS", THREADS), ("BAND", BAND), ("SECTORS", SECTORS)];
        let program = device.program(&[ARITHMETIC, include_str!("defects.cl")], &constants)?;
        let order = device.table(&order.iter().map(|&view| view as u32).collect::<Vec<_>>())?;
        Ok(Self { program, order, tables: device.buffer(slices * SUMMARY_LINES * columns * size_of::<f32>())? })
    }

    /// The summary of each of a block's `slices`. It waits for the device.
    pub fn summarise(&self, block: &DeviceBlock<'_>, slices: Range<usize>) -> Result<Array3<f32>> {
        let ([views, columns], first) = (block.place.slice_shape(), slices.start - block.place.slices.start);
        let launch = by_column("summarise_sectors", [slices.len(), SECTORS, columns], slices.len() * views * columns);
        self.program.run(launch, &[block.buffer, &self.tables, &self.order, &first, &views, &columns])?;
        let mut summaries = Array3::zeros([slices.len(), SUMMARY_LINES, columns]);
        self.tables.read(0, summaries.as_slice_mut().unwrap_or_default())?;
        Ok(summaries)
    }

    /// Applies a correction to each slice from `first` on.
    pub fn apply(
        &self,
        [input, output]: [&DeviceBlock<'_>; 2],
        first: usize,
        corrections: &[Array2<f32>],
        multiplies: bool,
    ) -> Result<()> {
        let ([views, columns], slices) = (input.place.slice_shape(), corrections.len());
        for (index, correction) in corrections.iter().enumerate() {
            self.tables.write(index * CORRECTION_LINES * columns, correction.as_slice().unwrap_or_default())?;
        }
        let [from, to] = [input, output].map(|block| first - block.place.slices.start);
        let launch =
            by_column("correct_defects", [slices, views.div_ceil(BAND), columns], 2 * slices * views * columns);
        self.program.run(
            launch,
            &[input.buffer, output.buffer, &self.tables, &self.order, &from, &to, &views, &columns, &multiplies],
        )
    }
}
