//! Reading a few rows of frames, and reducing each to the means of a few bins.

use std::ops::Range;

use httomo_api::Result;
use ndarray::{Array2, Array3, Axis};

use super::pixels::PixelMap;
use super::references::References;
use crate::base::quantile::{mean, quantile};
use crate::scan::Opened;
use crate::scan::fields::Field;
use crate::scan::stack::{Crop, Lines, Stack};

const MOST_BINS: usize = 48;
const MOST_ROWS: usize = 16;
/// How much is read at once, unless one frame's rows are more.
const BATCH_BYTES: usize = 1 << 20;
/// Where frames are compressed together, at most one in this many of their rows is decoded.
const DECODED_PART: usize = 32;
/// The darks that stand for all.
const SAMPLED_DARKS: usize = 4;
/// A bin with less than this share of the bright ones' beam is too noisy to judge by.
const LEAST_BEAM: f64 = 0.1;

/// At most `most` of some indices, evenly spread.
pub fn spread(indices: &[usize], most: usize) -> Vec<usize> {
    let count = most.min(indices.len());
    (0..count).map(|index| indices[(2 * index + 1) * indices.len() / (2 * count)]).collect()
}

/// The most that reading and holding profiles takes.
pub fn bytes(opened: &Opened) -> usize {
    let (reader, stack) = (Reader::new(opened), opened.stack.as_ref());
    let lines = reader.rows.len() * (opened.frames.len() + opened.fields.flat.frames.len());
    let batch = (lines * reader.line_bytes(stack)).min(BATCH_BYTES.max(MOST_ROWS * reader.line_bytes(stack)));
    let held = 3 * super::SAMPLED_VIEWS + opened.fields.flat.frames.len();
    batch + held * reader.rows.len() * reader.bins() * size_of::<f64>()
}

pub struct Reader<'a> {
    crop: &'a Crop,
    /// The detector's rows that stand for all.
    pub rows: Vec<usize>,
    skipped: Option<&'a PixelMap>,
}

impl<'a> Reader<'a> {
    pub fn new(opened: &'a Opened) -> Self {
        let (crop, [depth, band]) = (&opened.fields.crop, opened.stack.form().unit);
        let (mut rows, mut count) = (crop.rows.clone(), MOST_ROWS);
        if depth > 1 && band == 1 {
            count = (rows.len() / DECODED_PART).clamp(1, count);
        } else if depth > 1 {
            let first = rows.start.midpoint(rows.end) / band * band;
            rows = first.max(rows.start)..rows.end.min(first + band);
        }
        Self { crop, rows: spread(&Vec::from_iter(rows), count), skipped: None }
    }

    /// From now on, bad pixels do not count.
    pub fn skipping(self, pixels: &'a PixelMap) -> Self {
        Self { skipped: Some(pixels), ..self }
    }

    pub fn bins(&self) -> usize {
        self.crop.columns.len().min(MOST_BINS)
    }

    /// The columns of a bin, counted in the preview.
    pub fn bin(&self, bin: usize) -> Range<usize> {
        let start = |bin: usize| bin * self.crop.columns.len() / self.bins();
        start(bin)..start(bin + 1)
    }

    fn line_bytes(&self, stack: &dyn Stack) -> usize {
        self.crop.columns.len() * (size_of::<f32>() + stack.form().cost.per_value) + Lines::OVERHEAD
    }

    /// Visits each of `rows` of each of `frames`, with its place in both lists.
    pub fn lines(
        &self,
        stack: &dyn Stack,
        frames: &[usize],
        rows: &[usize],
        mut visit: impl FnMut([usize; 2], &mut [f32]),
    ) -> Result<()> {
        let at_once = (BATCH_BYTES / self.line_bytes(stack) / rows.len()).max(1);
        for (batch, frames) in frames.chunks(at_once).enumerate() {
            let mut values = stack.read_rows(frames, rows, self.crop.columns.clone())?;
            for (index, line) in values.chunks_exact_mut(self.crop.columns.len()).enumerate() {
                visit([batch * at_once + index / rows.len(), index % rows.len()], line);
            }
        }
        Ok(())
    }

    /// `[frame, row, bin]`. A bin without a good pixel is NaN.
    pub fn profiles(&self, stack: &dyn Stack, frames: &[usize], rows: &[usize]) -> Result<Array3<f64>> {
        let mut profiles = Array3::zeros([frames.len(), rows.len(), self.bins()]);
        self.lines(stack, frames, rows, |[frame, row], line| {
            if let Some(pixels) = self.skipped {
                pixels.bad_in(rows[row]).for_each(|columns| line[columns].fill(f32::NAN));
            }
            for bin in 0..self.bins() {
                profiles[[frame, row, bin]] = mean(line[self.bin(bin)].iter().copied().map(f64::from));
            }
        })?;
        Ok(profiles)
    }

    /// Makes NaN of the bins of `[frame, row, bin]` that reach into an unlit border.
    pub fn hide_borders(&self, profiles: &mut Array3<f64>, rows: &[usize], pixels: &PixelMap) {
        for (mut profiles, &row) in profiles.axis_iter_mut(Axis(1)).zip(rows) {
            let lit = pixels.lit_columns(row);
            for bin in (0..self.bins()).filter(|&bin| self.bin(bin).start < lit.start || self.bin(bin).end > lit.end) {
                profiles.column_mut(bin).fill(f64::NAN);
            }
        }
    }
}

/// What turns profiles into transmission, or without flats takes the dark from them. Both are `[row, bin]`.
pub struct Scale {
    rows: Vec<usize>,
    pub dark: Array2<f64>,
    /// NaN where there is too little.
    beam: Option<Array2<f64>>,
}

impl Scale {
    /// It has no beam yet.
    pub fn new(opened: &Opened, reader: &Reader<'_>, references: &References) -> Result<Self> {
        let Field { stack, otherwise, .. } = &opened.fields.dark;
        let darks = reader.profiles(stack.as_ref(), &spread(&references.darks, SAMPLED_DARKS), &reader.rows)?;
        let constant = || Array2::from_elem([reader.rows.len(), reader.bins()], f64::from(*otherwise));
        let beam = Some(f64::from(opened.fields.flat.otherwise)).filter(|&flat| flat != 1.0);
        let dark = darks.mean_axis(Axis(0)).unwrap_or_else(constant);
        Ok(Self { rows: reader.rows.clone(), beam: beam.map(|flat| flat - &dark), dark })
    }

    pub fn set_beam(&mut self, beam: Array2<f64>) {
        let least = LEAST_BEAM * quantile(beam.iter().copied(), 0.9);
        self.beam = Some(beam.mapv(|beam| if beam > least.max(0.0) { beam } else { f64::NAN }));
    }

    pub fn has_flats(&self) -> bool {
        self.beam.is_some()
    }

    /// `rows` are those of the profiles, and among the reader's.
    pub fn apply(&self, profiles: &mut Array3<f64>, rows: &[usize]) {
        for (mut profiles, row) in profiles.axis_iter_mut(Axis(1)).zip(rows) {
            let index = self.rows.partition_point(|other| other < row);
            profiles -= &self.dark.row(index);
            if let Some(beam) = &self.beam {
                profiles /= &beam.row(index);
            }
        }
    }
}
