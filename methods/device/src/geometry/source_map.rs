//! The table of where each pixel of a warped image comes from.

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, Device};
use httomo_kernels::geometry::Sources;
use rayon::prelude::*;

/// The rows of the table that are on the host at once.
const BAND: usize = 64;

/// The [`Sources`] of every pixel. The host works them out, because they need double precision.
pub(super) struct SourceMap {
    /// `[row][column]`, of a source's row and column.
    pub table: Buffer,
    /// For each row, the whole parts of its sources' rows.
    spans: Vec<Range<usize>>,
}

impl SourceMap {
    pub fn device_bytes([rows, columns]: [usize; 2]) -> usize {
        rows * columns * size_of::<[f32; 2]>()
    }

    pub fn host_bytes([rows, columns]: [usize; 2]) -> usize {
        Self::device_bytes([rows.min(BAND), columns]) + rows * size_of::<Range<usize>>()
    }

    pub fn new(device: &Device, sources: &Sources<impl Fn([f64; 2]) -> [f64; 2] + Sync>) -> Result<Self> {
        let [rows, columns] = sources.shape;
        let table = device.buffer(Self::device_bytes(sources.shape))?;
        let (mut spans, mut band) = (vec![0..0; rows], Vec::new());
        for (top, spans) in (0..).step_by(BAND).zip(spans.chunks_mut(BAND)) {
            band.resize(spans.len() * columns, [0.0; 2]);
            band.par_chunks_mut(columns).zip(spans).enumerate().for_each(|(row, (line, span))| {
                line.iter_mut().enumerate().for_each(|(column, source)| *source = sources.of([top + row, column]));
                *span = enclosing(line.iter().map(|&[row, _]| row as usize..row as usize + 1));
            });
            table.write(top * columns, &band)?;
        }
        Ok(Self { table, spans })
    }

    /// The whole parts of the rows that the pixels of `rows` come from.
    pub fn source_rows(&self, rows: Range<usize>) -> Range<usize> {
        enclosing(self.spans[rows].iter().cloned())
    }
}

fn enclosing(ranges: impl Iterator<Item = Range<usize>>) -> Range<usize> {
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}
