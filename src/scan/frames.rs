//! The frames of an opened scan, for a program that reads some of them itself.

use std::ops::Range;
use std::sync::Arc;

use httomo_api::DataType;
use httomo_kernels::buffer::Buffer;

use super::Opened;
use super::fields::Field;
use super::stack::{Crop, Stack};
use crate::base::cancel::Cancel;
use crate::base::error::{Error, Result};
use crate::base::size::MIB;

/// About this much is read between two looks at whether to stop.
const BATCH_BYTES: usize = 64 * MIB;

/// The previewed projections, flats or darks, as they are stored and without repairs.
#[derive(Clone)]
pub struct Frames {
    stack: Arc<dyn Stack>,
    frames: Vec<usize>,
    crop: Crop,
    /// The type that they are read as.
    pub dtype: DataType,
}

impl Opened {
    pub fn projections(&self) -> Frames {
        let (stack, frames, crop) = (self.stack.clone(), self.frames.clone(), self.fields.crop.clone());
        Frames { stack, frames, crop, dtype: self.scan.dtype }
    }

    /// Each is none if the scan has none.
    pub fn darks_and_flats(&self) -> [Option<Frames>; 2] {
        [&self.fields.dark, &self.fields.flat].map(|Field { stack, frames, .. }| {
            let (crop, dtype) = (self.fields.crop.clone(), stack.form().sample.loaded_as());
            (!frames.is_empty()).then(|| Frames { stack: stack.clone(), frames: frames.clone(), crop, dtype })
        })
    }
}

impl Frames {
    /// `[frame, row, column]`.
    pub fn shape(&self) -> [usize; 3] {
        [self.frames.len(), self.crop.rows.len(), self.crop.columns.len()]
    }

    /// Reads `[frame, row, column]` on the current pool. The frames and the rows rise.
    pub fn read(&self, frames: &[usize], rows: &[usize], columns: Range<usize>, cancel: &Cancel) -> Result<Buffer<u8>> {
        let [count, height, width] = self.shape();
        let fits = |indices: &[usize], length| indices.is_sorted_by(|a, b| a < b) && indices.last() < Some(&length);
        if !fits(frames, count) || !fits(rows, height) || columns.end > width {
            return Err(Error::new(format!("the indices do not fit the shape {:?}", self.shape())));
        }
        let frames: Vec<usize> = frames.iter().map(|&frame| self.frames[frame]).collect();
        let rows: Vec<usize> = rows.iter().map(|row| self.crop.rows.start + row).collect();
        let columns = self.crop.columns.start + columns.start..self.crop.columns.start + columns.end;
        let frame_bytes = rows.len() * columns.len() * self.dtype.size();
        let mut values = Buffer::try_zeroed(frames.len() * frame_bytes)
            .ok_or_else(|| Error::new("these frames do not fit in memory"))?;
        // A compressed frame is decoded whole, however little of it is wanted.
        let [frames_in_unit, rows_in_unit] = self.stack.form().unit;
        let decoded_bytes = frame_bytes.max(rows_in_unit * width * self.dtype.size());
        let batch = (BATCH_BYTES / decoded_bytes).max(rayon::current_num_threads()).next_multiple_of(frames_in_unit);
        for (frames, values) in frames.chunks(batch).zip(values.chunks_mut((batch * frame_bytes).max(1))) {
            cancel.error().map_or(Ok(()), Err)?;
            self.stack.read_into(frames, &rows, columns.clone(), self.dtype.into(), values)?;
        }
        Ok(values)
    }
}
