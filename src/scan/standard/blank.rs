//! Frames for which a writer set room aside, and which it never filled. Only their values tell.

use std::collections::BTreeSet;
use std::ops::Range;

use httomo_api::{Error, Pattern, Result};
use httomo_kernels::workspaces::Workspaces;

use super::missing::{Shortfall, name_frames};
use crate::scan::layout::Kind;
use crate::scan::stack::{Crop, Lines, Number, Pick, Selection, Stack, Target};

/// A compressed stack is not looked into if decoding a part of it takes more memory than this.
const MOST_DECODER_BYTES: usize = 128 << 20;
/// How many rows of a compressed frame are looked at.
const SAMPLED_ROWS: usize = 32;

/// Reads a few rows of frames.
struct Probe<'a> {
    stack: &'a dyn Stack,
    crop: &'a Crop,
    /// One thread, since the memory budget may allow no more.
    pool: rayon::ThreadPool,
}

impl<'a> Probe<'a> {
    /// None for a compressed stack that has no fill values, or that is too costly to decode.
    fn new(stack: &'a dyn Stack, crop: &'a Crop) -> Result<Option<Self>> {
        let form = stack.form();
        if form.unit != [1, 1] && (stack.fill_values().is_empty() || form.cost.per_thread > MOST_DECODER_BYTES) {
            return Ok(None);
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
        let pool = pool.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?;
        Ok(Some(Self { stack, crop, pool }))
    }

    fn is_compressed(&self) -> bool {
        self.stack.form().unit != [1, 1]
    }

    /// The previewed rows to look at, in groups that are read together, from the last to the first. Of a compressed stack
    /// they are some of the last that are decoded together.
    fn row_groups(&self) -> Vec<Vec<usize>> {
        let (rows, [frames, band]) = (self.crop.rows.clone(), self.stack.form().unit);
        if !self.is_compressed() {
            return rows.rev().map(|row| vec![row]).collect();
        }
        let last_band = rows.start.max((rows.end - 1) / band * band)..rows.end;
        let step = last_band.len().div_ceil(SAMPLED_ROWS.div_ceil(frames));
        let mut sample: Vec<usize> = last_band.rev().step_by(step).collect();
        sample.reverse();
        vec![sample]
    }

    /// For each of `rows` of each of `frames`, the share of its pixels that are not `blank`.
    fn lit(&self, frames: &[usize], rows: &[usize], blank: &[f32]) -> Result<Vec<f32>> {
        // The mean of a bin of fill values may be rounded.
        let is_blank = |value: f32| {
            blank
                .iter()
                .any(|&fill| value == fill || (value / fill - 1.0).abs() < 2e-6 || (value.is_nan() && fill.is_nan()))
        };
        let read = |columns: Range<usize>| {
            let (width, scratch) = (columns.len(), Workspaces::default());
            let mut values = vec![0f32; frames.len() * rows.len() * width];
            let mut selection = Selection::new(frames, 0..rows.len(), columns, Pattern::Projection);
            selection.picks[1] = rows.iter().enumerate().map(|(to, &from)| Pick { from, to }).collect();
            let lines = Lines::new([bytemuck::cast_slice_mut(&mut values)], width * size_of::<f32>());
            self.pool
                .install(|| self.stack.read(&selection, &Target { lines, number: Number::F32, scratch: &scratch }))?;
            let share = |row: &[f32]| row.iter().filter(|&&value| !is_blank(value)).count() as f32 / width as f32;
            Ok(values.chunks_exact(width).map(share).collect())
        };
        // Whole rows say more, but only the preview has to be there.
        read(0..self.stack.form().shape[2]).or_else(|_: Error| read(self.crop.columns.clone()))
    }

    /// Those of `frames` that hold nothing but `fills` in the rows that are looked at.
    fn all_fill(&self, frames: &[usize], fills: &[f32]) -> Result<Vec<usize>> {
        let (mut blank, depth) = (Vec::new(), self.stack.form().unit[0]);
        // A narrow preview might be saturated, so the other rows are looked at too.
        let groups = match self.stack.form().shape[1] {
            _ if self.is_compressed() => self.row_groups(),
            height => self
                .crop
                .rows
                .clone()
                .rev()
                .chain(0..self.crop.rows.start)
                .chain(self.crop.rows.end..height)
                .map(|row| vec![row])
                .collect(),
        };
        for together in frames.chunk_by(|a, b| a / depth == b / depth) {
            let mut suspects = together.to_vec();
            for rows in &groups {
                let mut lit = match self.lit(&suspects, rows, fills) {
                    Err(_) if !self.crop.rows.contains(&rows[0]) => continue,
                    lit => lit?.into_iter(),
                };
                suspects.retain(|_| lit.by_ref().take(rows.len()).sum::<f32>() == 0.0);
                if suspects.is_empty() {
                    break;
                }
            }
            blank.extend(suspects);
        }
        Ok(blank)
    }
}

/// A writer that chooses a fill value other than zero leaves it in every frame that it does not write. All frames of a
/// compressed stack are looked at only if the first or the last is such a frame.
pub fn left_as_fill(stack: &dyn Stack, frames: &[usize], crop: &Crop, kind: Kind) -> Result<Option<Shortfall>> {
    let fills: Vec<f32> = stack.fill_values().iter().copied().filter(|&fill| fill != 0.0).collect();
    let (Some(&first), Some(&last), false) = (frames.first(), frames.last(), fills.is_empty()) else { return Ok(None) };
    let Some(probe) = Probe::new(stack, crop)? else { return Ok(None) };
    if probe.is_compressed() && probe.all_fill(&[first, last], &fills)?.is_empty() {
        return Ok(None);
    }
    let blank: BTreeSet<usize> = probe.all_fill(frames, &fills)?.into_iter().collect();
    Ok((!blank.is_empty()).then(|| shortfall(stack, frames, &blank, kind, &format!("the fill value {}", fills[0]))))
}

/// A writer that stops leaves zeros or fill values at the end, perhaps from the middle of a frame on. They are found by
/// bisection, on the last row that is not blank in the first frame.
pub fn blank_end(stack: &dyn Stack, frames: &[usize], crop: &Crop, kind: Kind) -> Result<Option<Shortfall>> {
    let (false, Some(probe)) = (frames.is_empty(), Probe::new(stack, crop)?) else { return Ok(None) };
    let blank = [stack.fill_values(), &[0.0]].concat();
    let is_blank =
        |index: usize, row: usize| Ok::<_, Error>(probe.lit(&frames[index..=index], &[row], &blank)?[0] == 0.0);
    let last = frames.len() - 1;
    if !is_blank(last, crop.rows.end - 1)? {
        return Ok(None);
    }
    // A detector that counts photons has darks that are nearly all zero.
    let least = if kind == Kind::Dark { 0.5 } else { 0.0 };
    let last_lit = |rows: &[usize]| match probe.lit(&frames[..1], rows, &blank) {
        Ok(lit) => lit.iter().rposition(|&share| share > least).map(|index| rows[index]),
        Err(_) => rows.last().copied(),
    };
    let filled = match probe.row_groups().iter().find_map(|rows| last_lit(rows)) {
        Some(row) if !is_blank(last, row)? => return Ok(None),
        Some(row) => {
            let (mut filled, mut empty) = (0, last);
            while empty - filled > 1 {
                let middle = filled.midpoint(empty);
                *(if is_blank(middle, row)? { &mut empty } else { &mut filled }) = middle;
            }
            empty
        }
        // Darks and flats may be placeholders, and the preview may lie between a detector's modules.
        None if kind != Kind::Projection || probe.is_compressed() => return Ok(None),
        None if (0..stack.form().shape[1]).any(|row| last_lit(&[row]).is_some()) => return Ok(None),
        None => 0,
    };
    let what = if blank.iter().all(|&fill| fill == 0.0) { "zeros" } else { "zeros or fill values" };
    Ok(Some(shortfall(stack, frames, &frames[filled..].iter().copied().collect(), kind, what)))
}

fn shortfall(stack: &dyn Stack, frames: &[usize], blank: &BTreeSet<usize>, kind: Kind, values: &str) -> Shortfall {
    let good: Vec<usize> = frames.iter().copied().filter(|frame| !blank.contains(frame)).collect();
    let (count, total, what, name) = (good.len(), frames.len(), kind.plural(), &stack.form().name);
    (good, format!("only {count} of {total} {what} hold data ({}: left as {values} in {name})", name_frames(blank)))
}
