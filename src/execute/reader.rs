//! The input of a stage that reads it piece by piece.

use std::ops::Range;

use httomo_api::{Block, BlockMut, DataType, Error, Place, Reader, Result};
use httomo_kernels::buffer::Buffer;

use super::Stop;
use super::values::to_float;
use crate::base::chunks::blocks;
use crate::plan::slices_in_a_read;
use crate::scan::Source;

pub struct SourceReader<'a> {
    pub source: &'a dyn Source,
    /// The slices that the block in hand needs, in the type that the source has.
    pub needed: Place,
    pub takes: DataType,
    pub stop: &'a Stop,
}

impl Reader for SourceReader<'_> {
    fn read(&self, slices: Range<usize>, lines: Range<usize>, values: &mut [u8]) -> Result<()> {
        let (needed, [all_lines, columns]) = (&self.needed, self.needed.slice_shape());
        if slices.is_empty() || lines.is_empty() {
            return Ok(());
        }
        if slices.start < needed.slices.start || slices.end > needed.slices.end || lines.end > all_lines {
            return Err(Error::new(format!(
                "it reads lines {lines:?} of slices {slices:?}, but has declared {all_lines} lines of slices {:?}",
                needed.slices
            )));
        }
        let slice_bytes = lines.len() * columns * self.takes.size();
        if values.len() != slices.len() * slice_bytes {
            return Err(Error::new("the memory that it reads into does not fit the lines that it asks for"));
        }
        let at_once = if needed.dtype == self.takes { slices_in_a_read(self.source.access(needed.pattern)) } else { 1 };
        let mut stored = Buffer::default();
        for (slices, values) in blocks(slices, at_once).zip(values.chunks_mut(at_once * slice_bytes)) {
            self.stop.check().map_err(|error| Error::new(error.to_string()))?;
            if needed.dtype == self.takes {
                self.source.read_lines(&needed.at(slices), lines.clone(), values)?;
                continue;
            }
            let part = Place { whole: needed.pattern.arrange([1, lines.len(), columns]), ..needed.at(0..1) };
            self.source.read_lines(&needed.at(slices), lines.clone(), stored.at_least(part.bytes()))?;
            to_float(&Block::new(part.clone(), &stored)?, BlockMut::new(Place { dtype: self.takes, ..part }, values)?)?;
        }
        Ok(())
    }
}
