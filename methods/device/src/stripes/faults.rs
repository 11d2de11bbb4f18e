//! Finding and mending the faulty columns of sinograms.

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, Program};
use httomo_kernels::stripes::rules::{BAND, EDGE_COLUMNS, LEAST_NOISE, MEAN_WINDOW, fitted_ranks};

use super::{ARITHMETIC, THREADS, by_column, by_group};
use crate::rank::{KEYS, MedianFilter, Sinograms};

/// What is known of each `[slice, column]` of a batch, and the kernels that find and use it.
pub(super) struct Faults {
    program: Program,
    /// Each column's roughness or gain, relative to its neighbours'.
    ratios: Buffer,
    /// The roughness itself, and later the sorted ratios.
    scratch: Buffer,
    flagged: Buffer,
}

impl Faults {
    /// For up to `slices` sinograms at a time.
    pub fn new(device: &Device, [slices, _, columns]: [usize; 3]) -> Result<Self> {
        let constants =
            [("THREADS", THREADS), ("BAND", BAND), ("MEAN_WINDOW", MEAN_WINDOW), ("EDGE_COLUMNS", EDGE_COLUMNS)];
        let program = device.program(&[KEYS, ARITHMETIC, include_str!("faults.cl")], &constants)?;
        let buffer = || device.buffer(slices * columns * size_of::<f32>());
        Ok(Self { program, ratios: buffer()?, scratch: buffer()?, flagged: buffer()? })
    }

    pub fn bytes_per_slice(columns: usize) -> usize {
        3 * columns * size_of::<f32>()
    }

    /// The size of the `sums` that [`Self::measure_roughness`] needs.
    pub fn sums_bytes_per_slice([views, columns]: [usize; 2]) -> usize {
        views.div_ceil(BAND) * columns * size_of::<f32>()
    }

    /// An `int` for each `[slice, column]`, which is 1 if [`Self::flag`] found it faulty.
    pub fn flagged(&self) -> &Buffer {
        &self.flagged
    }

    /// Copies sinograms to the same place in `output`, where they can be mended.
    pub fn copy(&self, input: Sinograms<'_>, output: &Buffer) -> Result<()> {
        let [_, views, columns] = input.shape;
        let launch = by_column("copy_sinograms", in_bands(input.shape), 2 * input.values());
        self.program.run(launch, &[input.buffer, output, &input.first, &views, &columns])
    }

    /// Compares how much each column varies with angle to the `median` of its neighbours.
    pub fn measure_roughness(&self, sinograms: Sinograms<'_>, median: &MedianFilter, sums: &Buffer) -> Result<()> {
        let Sinograms { buffer, first, shape: shape @ [slices, views, columns] } = sinograms;
        let (bands, lines, profiles) = (views.div_ceil(BAND), slices * columns, [slices, 1, columns]);
        let launch = by_column("band_roughness", in_bands(shape), (views + bands) * lines);
        self.program.run(launch, &[buffer, sums, &first, &views, &columns])?;
        let launch = by_column("total_roughness", profiles, (bands + 1) * lines);
        self.program.run(launch, &[sums, &self.scratch, &bands, &columns])?;
        median.apply_f32(&self.scratch, profiles, &self.ratios)?;
        self.program.run(by_column("roughness_ratios", profiles, 3 * lines), &[&self.scratch, &self.ratios, &columns])
    }

    /// Compares the mean of some `ranks` of each sorted column to that of their medians.
    pub fn measure_gains(
        &self,
        sorted: &Buffer,
        medians: &Buffer,
        shape: [usize; 3],
        ranks: Range<usize>,
    ) -> Result<()> {
        let [slices, views, columns] = shape;
        let launch = by_group("column_gains", slices * columns, (2 * ranks.len() + 1) * slices * columns);
        self.program.run(launch, &[sorted, medians, &self.ratios, &views, &ranks.start, &ranks.end])
    }

    /// Flags the columns that stand out in the last measurement, and their neighbours.
    pub fn flag(&self, [slices, _, columns]: [usize; 3], snr: f64) -> Result<()> {
        let Self { program, ratios, scratch: sorted, flagged } = self;
        let (lines, Range { start, end }) = (slices * columns, fitted_ranks(columns));
        program.run(by_column("sort_ratios", [slices, 1, columns], 2 * lines), &[ratios, sorted, &columns])?;
        program.run(
            by_group("flag_outlying_columns", slices, 2 * lines + lines / 2),
            &[ratios, sorted, flagged, &columns, &start, &end, &(snr as f32), &(LEAST_NOISE as f32)],
        )
    }

    /// Replaces flagged columns by a line between the nearest others.
    pub fn interpolate(&self, sinograms: Sinograms<'_>) -> Result<()> {
        let Sinograms { buffer, first, shape: shape @ [slices, views, columns] } = sinograms;
        let launch = by_column("interpolate_columns", in_bands(shape), slices * columns);
        self.program.run(launch, &[buffer, &self.flagged, &first, &views, &columns])
    }

    /// Divides each column by the gain that was measured.
    pub fn divide(&self, sinograms: Sinograms<'_>) -> Result<()> {
        let Sinograms { buffer, first, shape: shape @ [_, views, columns] } = sinograms;
        let launch = by_column("divide_by_gains", in_bands(shape), 2 * sinograms.values());
        self.program.run(launch, &[buffer, &self.ratios, &first, &views, &columns])
    }
}

fn in_bands([slices, views, columns]: [usize; 3]) -> [usize; 3] {
    [slices, views.div_ceil(BAND), columns]
}
