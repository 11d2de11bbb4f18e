//! The mean dark and the mean flat.

use std::sync::Arc;

use httomo_api::{Fields, Importance, Memory, Pattern, Result, Timeline};
use httomo_kernels::workspaces::Workspaces;
use ndarray::Array2;

use super::stack::{Crop, Lines, Number, Selection, Stack, Target};
use super::timeline::Series;
use super::{FieldSource, Notes};

/// How much is read at once, unless one frame's decoded rows are more.
const BATCH_BYTES: usize = 8 << 20;

/// The darks or the flats of a scan.
#[derive(Clone)]
pub struct Field {
    /// Where they are.
    pub stack: Arc<dyn Stack>,
    /// Which ones, in ascending order.
    pub frames: Vec<usize>,
    /// The value of every pixel if there are none, or only a placeholder of zeros.
    pub otherwise: f32,
}

/// Both, and the part of them that is wanted.
pub struct FieldPair {
    /// The darks.
    pub dark: Field,
    /// The flats.
    pub flat: Field,
    /// As for the projections.
    pub crop: Crop,
    /// How the flats lie among the projections.
    pub series: Series,
}

impl FieldPair {
    fn line_bytes(&self, stack: &dyn Stack) -> usize {
        self.crop.columns.len() * (size_of::<f32>() + stack.form().cost.per_value) + Lines::OVERHEAD
    }

    /// The `[frames, rows]` to read at once: whole stored units, and all frames if they fit.
    fn batch(&self, stack: &dyn Stack, count: usize) -> [usize; 2] {
        let rows = self.crop.rows.len();
        let lines = BATCH_BYTES / self.line_bytes(stack);
        let unit = stack.form().unit[1];
        let band = (lines / count / unit).max(1) * unit;
        [(lines / band.min(rows)).clamp(1, count), band]
    }

    fn frame(&self, field: &Field, name: &str, notes: &mut Notes) -> Result<Array2<f32>> {
        let Field { stack, frames, otherwise } = field;
        if frames.is_empty() {
            return Ok(Array2::from_elem(self.crop.shape(), *otherwise));
        }
        let mut mean = self.mean(stack.as_ref(), frames)?;
        if *otherwise != 0.0 && mean.iter().all(|&value| value == 0.0) {
            notes.warn(format!("The {name} are all zero: using {otherwise} everywhere"));
            mean.fill(*otherwise);
        }
        let count = mean.iter().filter(|value| !value.is_finite()).count();
        if count > 0 {
            notes.warn(format!("The {name} hold NaN or infinity in {count} of {} pixels", mean.len()));
        }
        Ok(mean)
    }

    fn mean(&self, stack: &dyn Stack, frames: &[usize]) -> Result<Array2<f32>> {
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
                stack.read(&selection, &Target { lines, number: Number::F32, scratch: &scratch })?;
                for frame in values.chunks_exact(sums.len()) {
                    sums.iter_mut().zip(frame).for_each(|(sum, value)| *sum += f64::from(*value));
                }
            }
            sums.iter().zip(&mut means).for_each(|(sum, mean)| *mean = (sum / frames.len() as f64) as f32);
        }
        Ok(mean)
    }

    fn review(&self, dark: &Array2<f32>, flat: &Array2<f32>, notes: &mut Notes) {
        let sample = self.flat.stack.form().sample;
        let percent = |count: usize| 100.0 * count as f64 / flat.len() as f64;
        // Detectors of 8, 12, 14 and 16 bits, whatever type their counts were saved as.
        let top = flat.iter().copied().fold(0.0, f32::max);
        if [4095.0, 16383.0, 65535.0].contains(&top) || (top == 255.0 && sample.number == Number::U8) {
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
        for Field { stack, frames, .. } in [&self.dark, &self.flat] {
            let series = self.series.kept().iter().map(Vec::len);
            for count in series.chain([frames.len()]).filter(|&count| count > 0) {
                let [batch, band] = self.batch(stack.as_ref(), count);
                let row = batch * self.line_bytes(stack.as_ref()) + columns * size_of::<f64>();
                most.fixed = most.fixed.max(band.min(rows) * row);
                most.per_thread = most.per_thread.max(stack.form().cost.per_thread);
            }
        }
        most + Memory::fixed((2 + self.series.kept().len()) * rows * columns * size_of::<f32>())
    }

    fn read(&self) -> Result<(Fields, Vec<(Importance, String)>)> {
        let mut notes = Notes::default();
        let (dark, flat) = (self.frame(&self.dark, "darks", &mut notes)?, self.frame(&self.flat, "flats", &mut notes)?);
        if !self.flat.frames.is_empty() {
            self.review(&dark, &flat, &mut notes);
        }
        let mut fields = Fields::new(dark.into_shared(), flat.into_shared());
        for (number, frames) in (1..).zip(self.series.kept()) {
            let series = Field { frames: frames.clone(), ..self.flat.clone() };
            fields.series.push(self.frame(&series, &format!("flats of series {number}"), &mut notes)?.into_shared());
        }
        Ok((fields, notes.0))
    }

    fn keep_series(&mut self) -> Option<Timeline> {
        self.series.keep()
    }
}
