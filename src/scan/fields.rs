//! The mean dark and the mean flat.

use std::ops::Range;
use std::sync::Arc;

use httomo_api::{Fields, Importance, Memory, Pattern, Result};
use httomo_kernels::workspaces::Workspaces;
use ndarray::{Array2, Axis, s};
use rayon::prelude::*;

use super::Notes;
use super::health::Filling;
use super::stack::{Crop, Lines, Number, Selection, Stack, Target};
use super::timeline::Series;

/// How much is read at once, unless one frame's decoded rows are more.
const BATCH_BYTES: usize = 8 << 20;
/// The pixels whose sums one thread takes at a time.
const SUMMED_PIXELS: usize = 4096;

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
#[derive(Clone)]
pub struct FieldPair {
    /// The darks.
    pub dark: Field,
    /// The flats.
    pub flat: Field,
    /// As for the projections.
    pub crop: Crop,
    /// How the flats lie among the projections.
    pub series: Series,
    /// The repair of bad pixels, which the projections get too.
    pub filling: Option<Arc<Filling>>,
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
        let mut mean = self.mean(stack.as_ref(), frames, self.crop.rows.clone())?;
        let is_placeholder = |mean: &Array2<f32>| *otherwise != 0.0 && mean.iter().all(|&value| value == 0.0);
        let was_placeholder = is_placeholder(&mean);
        // Ones stand for flats that were not taken, and have no bad pixels.
        if let Some(filling) = self.filling.as_ref().filter(|_| mean.iter().any(|&value| value != 1.0)) {
            let read = |row: usize| Ok((row, self.mean(stack.as_ref(), frames, row..row + 1)?));
            let outside: Vec<_> = filling.rows_outside(&self.crop.rows).into_iter().map(read).collect::<Result<_>>()?;
            filling.apply(self.crop.rows.start, mean.view_mut().insert_axis(Axis(0)), &outside);
        }
        // Zeros that are filled from other rows were a gap, and those in an unlit border are meant.
        let is_lit = self.filling.as_ref().is_none_or(|filling| !filling.lit_among(&self.crop.rows).is_empty());
        if was_placeholder && is_lit && is_placeholder(&mean) {
            notes.warn(format!("The {name} are all zero: using {otherwise} everywhere"));
            mean.fill(*otherwise);
        }
        let count = mean.iter().filter(|value| !value.is_finite()).count();
        if count > 0 {
            notes.warn(format!("The {name} hold NaN or infinity in {count} of {} pixels", mean.len()));
        }
        Ok(mean)
    }

    /// The mean of some ascending frames, in `rows` of the stack and the previewed columns.
    pub(super) fn mean(&self, stack: &dyn Stack, frames: &[usize], rows: Range<usize>) -> Result<Array2<f32>> {
        let ([batch, band], columns) = (self.batch(stack, frames.len()), &self.crop.columns);
        let mut mean = Array2::zeros([rows.len(), columns.len()]);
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
                let frame_len = sums.len();
                sums.par_chunks_mut(SUMMED_PIXELS).enumerate().for_each(|(piece, sums)| {
                    for frame in values.chunks_exact(frame_len) {
                        let values = &frame[piece * SUMMED_PIXELS..];
                        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += f64::from(*value));
                    }
                });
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
        let lit = self.filling.as_ref().map_or(0..flat.nrows(), |filling| filling.lit_among(&self.crop.rows));
        let [dark, flat] = [dark, flat].map(|field| field.slice(s![lit.clone(), ..]));
        let unlit = percent(flat.iter().zip(dark).filter(|(flat, dark)| flat <= dark).count());
        if unlit >= 10.0 {
            notes.warn(format!("The flats are no brighter than the darks in {unlit:.0}% of the pixels"));
        }
    }

    /// The most that [`read`](Self::read) allocates, its result included.
    pub fn memory(&self) -> Memory {
        let [rows, columns] = self.crop.shape();
        let mut most = Memory::default();
        for Field { stack, frames, .. } in [&self.dark, &self.flat] {
            let series = self.series.kept().into_iter().map(|series| series.len());
            for count in series.chain([frames.len()]).filter(|&count| count > 0) {
                let [batch, band] = self.batch(stack.as_ref(), count);
                let row = batch * self.line_bytes(stack.as_ref()) + columns * size_of::<f64>();
                most.fixed = most.fixed.max(band.min(rows) * row);
                most.per_thread = most.per_thread.max(stack.form().cost.per_thread);
            }
        }
        most + Memory::fixed((2 + self.series.kept().len()) * rows * columns * size_of::<f32>())
    }

    /// Averages them, a few frames at a time, and says what is amiss with them.
    pub fn read(&self) -> Result<(Fields, Vec<(Importance, String)>)> {
        let mut notes = Notes::default();
        let (dark, flat) = (self.frame(&self.dark, "darks", &mut notes)?, self.frame(&self.flat, "flats", &mut notes)?);
        if !self.flat.frames.is_empty() {
            self.review(&dark, &flat, &mut notes);
        }
        let mut fields = Fields::new(dark.into_shared(), flat.into_shared());
        for (number, frames) in (1..).zip(self.series.kept()) {
            let series = Field { frames, ..self.flat.clone() };
            fields.series.push(self.frame(&series, &format!("flats of series {number}"), &mut notes)?.into_shared());
        }
        Ok((fields, notes.0))
    }
}
