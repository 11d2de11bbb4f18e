//! The mean dark and the mean flat.

use std::sync::Arc;

use httomo_api::{DataType, Fields, Importance, Memory, Pattern, Result};
use httomo_kernels::workspaces::Workspaces;
use ndarray::Array2;

use super::stack::{Crop, Lines, Number, Selection, Stack, Target};
use super::{FieldSource, Notes};

/// How much is read at once, unless one frame's decoded rows are more.
const BATCH_BYTES: usize = 8 << 20;

/// The darks or the flats of a scan.
#[derive(Clone)]
pub enum Field {
    /// The same everywhere.
    Constant(f32),
    /// The mean of at least one frame, in ascending order.
    Frames(Arc<dyn Stack>, Vec<usize>),
}

/// Both, and the part of them that is wanted.
pub struct FieldPair {
    /// The darks.
    pub dark: Field,
    /// The flats.
    pub flat: Field,
    /// As for the projections.
    pub crop: Crop,
}

impl FieldPair {
    /// The `[frames, rows]` to read at once: whole stored units, and all frames if they fit.
    fn batch(&self, stack: &dyn Stack, count: usize) -> [usize; 2] {
        let [rows, columns] = self.crop.shape();
        let lines = BATCH_BYTES / (columns * size_of::<f32>() + Lines::OVERHEAD);
        let unit = stack.form().unit[1];
        let band = (lines / count / unit).max(1) * unit;
        [(lines / band.min(rows)).clamp(1, count), band]
    }

    fn mean(&self, field: &Field) -> Result<Array2<f32>> {
        let (stack, frames) = match field {
            Field::Constant(value) => return Ok(Array2::from_elem(self.crop.shape(), *value)),
            Field::Frames(stack, frames) => (stack.as_ref(), frames),
        };
        let Crop { rows, columns } = &self.crop;
        let [batch, band] = self.batch(stack, frames.len());
        let mut mean = Array2::zeros(self.crop.shape());
        let mut means = mean.iter_mut();
        let mut values = vec![0f32; batch * band.min(rows.len()) * columns.len()];
        let scratch = Workspaces::default();
        for start in (rows.start / band * band..rows.end).step_by(band) {
            let rows = start.max(rows.start)..rows.end.min(start + band);
            let mut sums = vec![0f64; rows.len() * columns.len()];
            for frames in frames.chunks(batch) {
                let values = &mut values[..frames.len() * sums.len()];
                let lines = Lines::new([bytemuck::cast_slice_mut(values)], columns.len() * size_of::<f32>());
                let selection = Selection::new(frames, rows.clone(), columns.clone(), Pattern::Projection);
                stack.read(&selection, &Target { lines, dtype: DataType::F32, scratch: &scratch })?;
                for frame in values.chunks_exact(sums.len()) {
                    sums.iter_mut().zip(frame).for_each(|(sum, value)| *sum += f64::from(*value));
                }
            }
            sums.iter().zip(&mut means).for_each(|(sum, mean)| *mean = (sum / frames.len() as f64) as f32);
        }
        Ok(mean)
    }

    fn review(&self, dark: &Array2<f32>, flat: &Array2<f32>, notes: &mut Notes) {
        for (name, mean) in [("darks", dark), ("flats", flat)] {
            let count = mean.iter().filter(|value| !value.is_finite()).count();
            if count > 0 {
                notes.warn(format!("The {name} hold NaN or infinity in {count} of {} pixels", mean.len()));
            }
        }
        let Field::Frames(stack, _) = &self.flat else { return };
        let percent = |count: usize| 100.0 * count as f64 / flat.len() as f64;
        // Detectors of 8, 12, 14 and 16 bits, whatever type their counts were saved as.
        let top = flat.iter().copied().fold(0.0, f32::max);
        if [4095.0, 16383.0, 65535.0].contains(&top) || (top == 255.0 && stack.form().sample.number == Number::U8) {
            let saturated = percent(flat.iter().filter(|&&value| value == top).count());
            if saturated >= 1.0 {
                notes.warn(format!(
                    "The flats are saturated at {top} in {saturated:.0}% of the pixels, where attenuation will read low"
                ));
            }
        }
        let unlit = percent(flat.iter().zip(dark).filter(|(flat, dark)| flat <= dark).count());
        if unlit >= 10.0 {
            notes.warn(format!("The flats are no brighter than the darks in {unlit:.0}% of the pixels"));
        }
    }
}

impl FieldSource for FieldPair {
    fn memory(&self) -> Memory {
        let [rows, columns] = self.crop.shape();
        let mut most = Memory::default();
        for field in [&self.dark, &self.flat] {
            if let Field::Frames(stack, frames) = field {
                let [batch, band] = self.batch(stack.as_ref(), frames.len());
                let row = batch * (columns * size_of::<f32>() + Lines::OVERHEAD) + columns * size_of::<f64>();
                most.fixed = most.fixed.max(band.min(rows) * row);
                most.per_thread = most.per_thread.max(stack.form().scratch);
            }
        }
        most + Memory::fixed(2 * rows * columns * size_of::<f32>())
    }

    fn read(&self) -> Result<(Fields, Vec<(Importance, String)>)> {
        let (dark, flat) = (self.mean(&self.dark)?, self.mean(&self.flat)?);
        let mut notes = Notes::default();
        self.review(&dark, &flat, &mut notes);
        Ok((Fields::new(dark.into_shared(), flat.into_shared()), notes.0))
    }
}
