//! The means of rectangles in a slice. They make the report's pictures without bringing a block to the host.

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, DeviceBlock, Launch, Program};
use parking_lot::Mutex;

use crate::pixel::values::{self, THREADS, type_code};

/// Cells in a slice: each range of lines with each range of columns.
#[derive(Clone, Copy)]
pub struct SliceCells<'a> {
    /// The ranges of lines.
    pub lines: &'a [Range<usize>],
    /// The ranges of columns.
    pub columns: &'a [Range<usize>],
}

impl SliceCells<'_> {
    /// The number of cells.
    pub fn count(&self) -> usize {
        self.lines.len() * self.columns.len()
    }
}

struct Spans {
    table: Buffer,
    lines: usize,
    columns: usize,
    /// The number of values in all the cells.
    values: usize,
}

/// Takes the means of several sets of cells.
pub struct CellMeans {
    program: Program,
    sets: Vec<Spans>,
    means: Mutex<Buffer>,
}

impl CellMeans {
    /// What it allocates on the device.
    pub fn bytes(sets: &[SliceCells<'_>]) -> usize {
        sets.iter().map(|set| (2 * (set.lines.len() + set.columns.len()) + set.count()) * size_of::<u32>()).sum()
    }

    /// Compiles the kernel and uploads the cells.
    pub fn new(device: &Device, sets: &[SliceCells<'_>]) -> Result<Self> {
        let spans = |&SliceCells { lines, columns }: &SliceCells<'_>| {
            let ends: Vec<u32> =
                lines.iter().chain(columns).flat_map(|span| [span.start as u32, span.end as u32]).collect();
            let values = [lines, columns].iter().map(|spans| spans.iter().map(Range::len).sum::<usize>()).product();
            Ok(Spans { table: device.table(&ends)?, lines: lines.len(), columns: columns.len(), values })
        };
        Ok(Self {
            program: values::program(device, &[include_str!("cells.cl")], 1)?,
            sets: sets.iter().map(spans).collect::<Result<_>>()?,
            means: Mutex::new(device.buffer(sets.iter().map(SliceCells::count).sum::<usize>() * size_of::<f32>())?),
        })
    }

    /// The means in one slice of the block, as native `f32`, for each of the sets with these indices in turn.
    pub fn of_slice(
        &self,
        block: &DeviceBlock<'_>,
        slice: usize,
        sets: impl Iterator<Item = usize>,
    ) -> Result<Vec<u8>> {
        let (place, means, mut offset) = (&block.place, self.means.lock(), 0);
        let [height, width] = place.slice_shape();
        let (first, dtype) = ((slice - place.slices.start) * height * width, type_code(place.dtype));
        for Spans { table, lines, columns, values } in sets.map(|set| &self.sets[set]) {
            let cells = lines * columns;
            let bytes = values * place.dtype.size() + cells * size_of::<f32>();
            let launch = Launch {
                kernel: "picture_cell_means",
                groups: [cells.div_ceil(THREADS), 1, 1],
                threads: THREADS,
                bytes,
            };
            self.program
                .run(launch, &[block.buffer, &dtype, &first, &width, table, lines, columns, &*means, &offset])?;
            offset += cells;
        }
        let mut bytes = vec![0; offset * size_of::<f32>()];
        means.read(0, &mut bytes).map(|()| bytes)
    }
}
