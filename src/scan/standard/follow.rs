//! Taking in the frames of a scan while it is written. The files are opened anew for each look, and are never locked.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use httomo_api::{Error, Result};
use ndarray::{Array1, Array2, aview1};

use super::{StandardTomo, Survey, angles, unstored};
use crate::base::chunks::blocks;
use crate::scan::Notes;
use crate::scan::hdf::has_writer;
use crate::scan::layout::Kind;
use crate::scan::stack::{Crop, Decoded, Stack};

/// A look ends after about this long, so that the report and a signal do not wait for a backlog.
const LONGEST_LOOK: Duration = Duration::from_secs(1);
/// Each read allocates memory for its decoders, so each thread decodes this many stored units in one read.
const UNITS_PER_THREAD: usize = 8;
/// The most columns and views of the sinogram so far.
const COLUMNS: usize = 512;
const VIEWS: usize = 800;
/// The darks or flats of a file of their own that it is corrected with.
const FIELD_FRAMES: usize = 4;
/// The transmission of a pixel counts as at least this.
const DARKEST: f32 = 1e-3;

#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    Complete,
    /// Another look is needed at once: frames are left to take in, or the writer has only just closed its files.
    Behind,
    /// This file is open for writing.
    Writing(PathBuf),
    /// No file is open for writing, but frames are missing that another file may bring.
    Missing,
}

/// The middle row of the views so far, as attenuation.
pub struct Sinogram {
    /// `[view, column]`, with `bin` columns in each.
    pub values: Array2<f32>,
    pub bin: usize,
    pub angles: Vec<f64>,
    pub has_flats: bool,
}

/// What has been taken in of a growing scan. By default it only counts the frames.
#[derive(Default)]
pub struct Arrivals {
    /// The frames from the first on that are stored.
    pub frames: usize,
    pub sinogram: Option<Sinogram>,
    /// Why frames are no longer decoded ahead.
    pub problem: Option<String>,
    /// Where to decode frames to, and how much memory that may take.
    room: Option<(PathBuf, usize)>,
    /// For each frame that has been decoded, the bytes that it was stored in.
    sizes: Vec<Option<u64>>,
    /// The binned middle row of each frame that has been taken in.
    lines: Vec<Array1<f32>>,
    /// The same of the mean dark and flat, if they lie apart.
    fields: [Option<Array1<f32>>; 2],
    /// Whether the last look found a writer, which may have added frames since the files were opened.
    had_writer: bool,
}

impl Arrivals {
    /// From now on, it keeps a sinogram, and decodes compressed frames into the file at `path`.
    pub fn keep(&mut self, path: PathBuf, bytes: usize) {
        self.room = Some((path, bytes));
    }

    pub fn decoded(&self) -> Option<Decoded> {
        let (path, _) = self.room.as_ref().filter(|_| !self.sizes.is_empty())?;
        Some(Decoded { path: path.clone(), frames: self.sizes.len() })
    }

    pub(super) fn take_in(&mut self, loader: &StandardTomo, survey: &Survey) -> Result<Progress> {
        let (stack, form) = (&survey.stack, survey.stack.form());
        let ([count, rows, columns], files) = (form.shape, &survey.files | &form.files);
        let writer = files.iter().find(|path| has_writer(path));
        let is_closed = !std::mem::replace(&mut self.had_writer, writer.is_some()) && writer.is_none();
        if count < self.frames {
            // The file has been replaced.
            *self = Self { room: self.room.take(), had_writer: true, ..Self::default() };
        }
        let new = Vec::from_iter(self.frames..count);
        let stored = unstored(&**stack, &new, &Crop { rows: 0..rows, columns: 0..columns }, "frames")?;
        let stored =
            &new[..stored.map_or(new.len(), |(good, _)| good.iter().zip(&new).take_while(|(a, b)| a == b).count())];
        // Room that a writer has set aside reads as its fill value.
        let is_filled = |&frame: &usize| {
            let line = stack.read_rows(&[frame], &[rows / 2], 0..columns);
            line.is_ok_and(|line| stack.fill_values().iter().all(|fill| line.iter().any(|value| value != fill)))
        };
        self.frames += match stored.last() {
            Some(last) if !is_closed && !is_filled(last) => stored.partition_point(is_filled),
            _ => stored.len(),
        };
        // The last frames that are stored together may not all have been filled in yet.
        let safe = if is_closed { self.frames } else { self.frames.saturating_sub(1) / form.unit[0] * form.unit[0] };
        if self.room.is_some() {
            self.decode(&**stack, safe, is_closed)?;
            let end = if self.is_decoding(&**stack) { self.sizes.len() } else { safe };
            // The run will say what is wrong with the preview or the angles, if they stay so.
            if let Ok(sinogram) = self.sinogram(loader, survey, end) {
                self.sinogram = Some(sinogram);
            }
            if end < safe {
                return Ok(Progress::Behind);
            }
        }
        Ok(match writer {
            Some(path) => Progress::Writing(path.clone()),
            None if !is_closed => Progress::Behind,
            None if files.len() > 1 && (self.frames < count || survey.keys.kinds.len() > count) => Progress::Missing,
            None => Progress::Complete,
        })
    }

    /// Frames that are not compressed gain little by it, and their size would not show that they were written again.
    fn is_decoding(&self, stack: &dyn Stack) -> bool {
        let compresses = |filter: &String| !["shuffle", "fletcher32"].contains(&filter.to_lowercase().as_str());
        stack.form().storage.filters.iter().any(compresses) && self.problem.is_none()
    }

    /// Adds the frames before `end` to the file, as far as one look allows.
    fn decode(&mut self, stack: &dyn Stack, end: usize, is_closed: bool) -> Result<()> {
        let Some((path, bytes)) = self.room.clone().filter(|_| self.is_decoding(stack)) else { return Ok(()) };
        let (form, started) = (stack.form(), Instant::now());
        let size = |frame: usize| stack.stored_bytes([frame, 0, 0]);
        if is_closed && let Some(rewritten) = (0..self.sizes.len()).find(|&frame| self.sizes[frame] != size(frame)) {
            self.sizes.truncate(rewritten);
        }
        let ([_, rows, columns], number) = (form.shape, form.sample.number);
        let frame_bytes = rows * columns * number.size();
        let unit_bytes = form.unit[0] * (frame_bytes + rows * columns * form.cost.per_value) + form.cost.per_thread;
        let batch = form.unit[0] * (bytes / unit_bytes).min(UNITS_PER_THREAD * rayon::current_num_threads());
        if batch == 0 {
            self.problem = Some("one unit of them takes more than the memory allows".into());
            return Ok(());
        }
        let (rows, mut values) = (Vec::from_iter(0..rows), Vec::new());
        for frames in blocks(self.sizes.len()..end.max(self.sizes.len()), batch) {
            let sizes = Vec::from_iter(frames.clone().map(size));
            values.resize(frames.len() * frame_bytes, 0);
            stack.read_into(&Vec::from_iter(frames.clone()), &rows, 0..columns, number, &mut values)?;
            let file = File::options().create(true).write(true).truncate(false).open(&path);
            if let Err(error) = file.and_then(|file| file.write_all_at(&values, (frames.start * frame_bytes) as u64)) {
                // The run needs the room more.
                std::fs::remove_file(&path).ok();
                (self.sizes, self.problem) = (Vec::new(), Some(format!("cannot write {}: {error}", path.display())));
                break;
            }
            self.sizes.extend(sizes);
            if started.elapsed() > LONGEST_LOOK {
                break;
            }
        }
        Ok(())
    }

    /// Takes in the middle row of the frames before `end`.
    fn sinogram(&mut self, loader: &StandardTomo, survey: &Survey, end: usize) -> Result<Sinogram> {
        let stored = self.decoded().map_or(Ok(survey.stack.clone()), |decoded| decoded.within(survey.stack.clone()))?;
        let (stack, notes) = (loader.adjust(&stored)?, &mut Notes::default());
        let crop = loader.crop(&*stack, notes)?;
        let bin = crop.columns.len().div_ceil(COLUMNS);
        let line = |stack: &dyn Stack, frame: usize| binned_middle(stack, frame, &crop, bin);
        for frame in self.lines.len()..end {
            self.lines.push(line(&*stack, frame)?);
        }
        let mut means = [None, None];
        for ((field, apart), mean) in survey.fields.iter().zip(&mut self.fields).zip(&mut means) {
            if Arc::ptr_eq(&field.stack, &survey.stack) {
                *mean = mean_of(field.frames.iter().filter_map(|&frame| self.lines.get(frame).cloned()));
            } else if field.stack.form().shape[1..] == stored.form().shape[1..] {
                let (stack, first) = (loader.adjust(&field.stack)?, field.frames.iter().take(FIELD_FRAMES));
                *apart = apart.take().or_else(|| mean_of(first.filter_map(|&frame| line(&*stack, frame).ok())));
                mean.clone_from(apart);
            }
        }

        let (list, all_views) = (survey.angles.clone()?, survey.keys.frames(Kind::Projection));
        let by_frame = Vec::from_iter(0..list.values.len());
        let set = if all_views.len() == by_frame.len() { &all_views } else { &by_frame };
        let has_angle =
            |frame: usize| list.values.get(set.partition_point(|&it| it < frame)).is_some_and(|it| it.is_finite());
        let views =
            Vec::from_iter(all_views.iter().copied().filter(|&frame| frame < self.lines.len() && has_angle(frame)));
        let views = Vec::from_iter(views.iter().copied().step_by(views.len().div_ceil(VIEWS).max(1)));
        let first = &self.lines[*views.first().ok_or_else(|| Error::new("there is no view yet"))?];
        let [dark, flat] = means;
        let (dark, has_flats) = (dark.unwrap_or_else(|| Array1::zeros(first.len())), flat.is_some());
        let beam =
            flat.unwrap_or_else(|| Array1::from_elem(first.len(), first.fold(0.0, |most, &it| it.max(most)))) - &dark;
        let values = Array2::from_shape_fn([views.len(), first.len()], |(view, column)| {
            let transmission = (self.lines[views[view]][column] - dark[column]) / beam[column];
            if transmission.is_finite() { -transmission.max(DARKEST).ln() } else { 0.0 }
        });
        Ok(Sinogram { values, bin, angles: angles::radians(&list, &[(set, "frames")], &views, notes)?, has_flats })
    }
}

fn binned_middle(stack: &dyn Stack, frame: usize, crop: &Crop, bin: usize) -> Result<Array1<f32>> {
    let Range { start, end } = crop.rows;
    let line = stack.read_rows(&[frame], &[start.midpoint(end)], crop.columns.clone())?;
    Ok(line.chunks_exact(bin).map(|values| aview1(values).sum() / bin as f32).collect())
}

fn mean_of(lines: impl Iterator<Item = Array1<f32>>) -> Option<Array1<f32>> {
    let (sum, count) = lines.map(|line| (line, 1.0)).reduce(|all, one| (all.0 + one.0, all.1 + one.1))?;
    Some(sum / count)
}
