//! Sorting each column of sinograms, and putting values back where they came from.

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, Launch, Program};

use super::KEYS;

const THREADS: usize = 256;
/// A work-item of the sort holds 2 to this power of values.
const HELD_BITS: usize = 3;
/// The most views that a group sorts. Longer columns are sorted in runs, which are then merged.
const TILE: usize = THREADS << HELD_BITS;
/// The `[views, columns]` that a group puts back. They fill its local memory, in rows of 32 bytes.
const STRIP: [usize; 2] = [992, 8];
/// The size of a value and its view.
const ENTRY_BYTES: usize = size_of::<f32>() + size_of::<u16>();

/// Some consecutive sinograms of floats in a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Sinograms<'a> {
    pub buffer: &'a Buffer,
    /// The number of sinograms before them.
    pub first: usize,
    /// `[slices, views, columns]`
    pub shape: [usize; 3],
}

impl Sinograms<'_> {
    pub fn values(&self) -> usize {
        self.shape.iter().product()
    }
}

/// Sorted values and the view that each came from, both by `[slice, column, rank]`.
struct Table {
    values: Buffer,
    order: Buffer,
}

impl Table {
    fn new(device: &Device, count: usize) -> Result<Self> {
        Ok(Self { values: device.buffer(count * size_of::<f32>())?, order: device.buffer(count * size_of::<u16>())? })
    }
}

/// Sorts the columns of sinograms, and remembers their order. Equal values keep the order of their views, and NaN
/// comes last.
///
/// `wanted` holds an `int` for each `[slice, column]`, or is `None` for all columns. The work on the wanted columns
/// is not known to the host, so it does not count in a launch's bytes.
pub(crate) struct ColumnSorter {
    program: Program,
    table: Table,
    runs: Option<Table>,
}

impl ColumnSorter {
    /// The most views, since a view is stored in 16 bits.
    pub const MOST_VIEWS: usize = 1 << u16::BITS;
    /// The most columns, since they lie along a launch's second axis.
    pub const MOST_COLUMNS: usize = u16::MAX as usize;

    /// For up to `slices` sinograms at a time.
    pub fn new(device: &Device, [slices, views, columns]: [usize; 3]) -> Result<Self> {
        let constants =
            [("THREADS", THREADS), ("HELD_BITS", HELD_BITS), ("STRIP_VIEWS", STRIP[0]), ("STRIP_COLUMNS", STRIP[1])];
        let table = || Table::new(device, slices * views * columns);
        Ok(Self {
            program: device.program(&[KEYS, include_str!("columns.cl")], &constants)?,
            table: table()?,
            runs: (views > TILE).then(table).transpose()?,
        })
    }

    pub fn bytes_per_slice([views, columns]: [usize; 2]) -> usize {
        let tables = if views > TILE { 2 } else { 1 };
        tables * views * columns * ENTRY_BYTES
    }

    /// The sorted values, by `[slice, column, rank]`.
    pub fn sorted(&self) -> &Buffer {
        &self.table.values
    }

    /// Sorts the wanted columns, and perhaps others.
    pub fn sort(&self, sinograms: Sinograms<'_>, wanted: Option<&Buffer>) -> Result<()> {
        let Sinograms { buffer, first, shape: [slices, views, columns] } = sinograms;
        // A kernel needs a buffer even for an argument that it does not read.
        let (all, wanted) = (wanted.is_none(), wanted.unwrap_or(buffer));
        let values = if all { sinograms.values() } else { 0 };
        let run = views.next_power_of_two().clamp(1 << HELD_BITS, TILE);
        let launch = Launch {
            kernel: "sort_columns",
            groups: [(slices * columns).div_ceil(TILE / run), views.div_ceil(TILE), 1],
            threads: THREADS,
            bytes: values * (size_of::<f32>() + ENTRY_BYTES),
        };
        let (table, runs) = (&self.table, self.runs.as_ref().unwrap_or(&self.table));
        self.program.run(
            launch,
            &[buffer, &runs.values, &runs.order, wanted, &all, &first, &slices, &views, &columns, &run.ilog2()],
        )?;
        if self.runs.is_none() {
            return Ok(());
        }
        let launch = Launch {
            kernel: "merge_sorted_runs",
            groups: [views.div_ceil(THREADS), columns, slices],
            threads: THREADS,
            bytes: values * 2 * ENTRY_BYTES,
        };
        self.program.run(launch, &[&runs.values, &runs.order, &table.values, &table.order, wanted, &all, &views])
    }

    /// Gives each pixel of the wanted columns the value that `table` holds at the pixel's rank.
    pub fn unsort(&self, table: &Buffer, sinograms: Sinograms<'_>, wanted: Option<&Buffer>) -> Result<()> {
        let Sinograms { buffer, first, shape: [slices, views, columns] } = sinograms;
        let (all, wanted) = (wanted.is_none(), wanted.unwrap_or(table));
        let launch = Launch {
            kernel: "unsort_columns",
            groups: [views.div_ceil(STRIP[0]), columns.div_ceil(STRIP[1]), slices],
            threads: THREADS,
            bytes: if all { sinograms.values() * (ENTRY_BYTES + size_of::<f32>()) } else { 0 },
        };
        self.program.run(launch, &[table, &self.table.order, buffer, wanted, &all, &first, &views, &columns])
    }
}
