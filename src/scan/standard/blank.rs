//! Frames for which a writer set room aside, and which it never filled. Only their values tell.

use std::collections::BTreeSet;
use std::ops::Range;

use httomo_api::{Error, Result};

use super::missing::{Shortfall, name_frames};
use crate::scan::layout::Kind;
use crate::scan::stack::{Crop, Stack};

/// A compressed stack is not looked into if decoding a part of it takes more memory than this.
const MOST_DECODER_BYTES: usize = 128 << 20;
/// How many rows of a frame are looked at together.
const SAMPLED_ROWS: usize = 32;

/// Reads a few rows of frames, of the whole detector or of what one source gives.
struct Probe<'a> {
    stack: &'a dyn Stack,
    /// The pixels that it may look at.
    bounds: Crop,
    /// Those of them that are previewed, and so have to be there.
    crop: Crop,
    pool: &'a rayon::ThreadPool,
}

/// The frames that `check` finds blank, in the whole stack or in any one of its sources. It finds none in a compressed
/// stack that has no fill values, or that is too costly to decode.
fn find_blank(
    stack: &dyn Stack,
    frames: &[usize],
    crop: &Crop,
    check: impl Fn(&Probe<'_>, &[usize]) -> Result<Vec<usize>>,
) -> Result<BTreeSet<usize>> {
    let (form, mut blank) = (stack.form(), BTreeSet::new());
    if form.unit != [1, 1] && (stack.fill_values().is_empty() || form.cost.per_thread > MOST_DECODER_BYTES) {
        return Ok(blank);
    }
    // The memory budget may allow no more than one thread.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    let pool = &pool.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?;
    let whole = Crop { rows: 0..form.shape[1], columns: 0..form.shape[2] };
    let within = |run: &Range<usize>| {
        &frames[frames.partition_point(|&frame| frame < run.start)..frames.partition_point(|&frame| frame < run.end)]
    };
    let sources =
        stack.areas().into_iter().map(|area| (area.frames.iter().flat_map(within).copied().collect(), area.pixels));
    for (mut frames, bounds) in [(frames.to_vec(), whole)].into_iter().chain(sources) {
        frames.sort_unstable();
        frames.dedup();
        if let (Some(crop), false) = (crop.overlap(&bounds), frames.is_empty()) {
            blank.extend(check(&Probe { stack, bounds, crop, pool }, &frames)?);
        }
    }
    Ok(blank)
}

impl Probe<'_> {
    /// Whether it sees all of each frame, and not one module of the detector.
    fn has_whole_frames(&self) -> bool {
        self.bounds.shape()[..] == self.stack.form().shape[1..]
    }

    /// Some of `rows`, evenly spread and with the last.
    fn sample(&self, rows: Range<usize>) -> Vec<usize> {
        let step = rows.len().div_ceil(SAMPLED_ROWS.div_ceil(self.stack.form().unit[0]).max(3));
        let mut sample: Vec<usize> = rows.rev().step_by(step).collect();
        sample.reverse();
        sample
    }

    fn is_compressed(&self) -> bool {
        self.stack.form().unit != [1, 1]
    }

    /// The previewed rows to look at, in groups that are read together, from the last to the first. Of a compressed stack
    /// they are some of the last that are decoded together.
    fn row_groups(&self) -> Vec<Vec<usize>> {
        let (rows, band) = (self.crop.rows.clone(), self.stack.form().unit[1]);
        match self.is_compressed() {
            true => vec![self.sample(rows.start.max((rows.end - 1) / band * band)..rows.end)],
            false => rows.rev().map(|row| vec![row]).collect(),
        }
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
            let (width, values) =
                (columns.len(), self.pool.install(|| self.stack.read_rows(frames, rows, columns.clone()))?);
            let share = |row: &[f32]| row.iter().filter(|&&value| !is_blank(value)).count() as f32 / width as f32;
            Ok(values.chunks_exact(width).map(share).collect())
        };
        // Whole rows say more, but only the preview has to be there.
        read(self.bounds.columns.clone()).or_else(|_: Error| read(self.crop.columns.clone()))
    }

    /// Those of `frames` that hold nothing but `fills` in the rows that are looked at.
    fn all_fill(&self, frames: &[usize], fills: &[f32]) -> Result<Vec<usize>> {
        let (mut blank, depth) = (Vec::new(), self.stack.form().unit[0]);
        // Some rows might be masked or saturated in every frame, so those beyond the preview are looked at too.
        let last_rows = if self.is_compressed() { self.row_groups().concat() } else { vec![self.crop.rows.end - 1] };
        let groups = [last_rows, self.sample(self.crop.rows.clone()), self.sample(self.bounds.rows.clone())];
        for together in frames.chunk_by(|a, b| a / depth == b / depth) {
            let mut suspects = together.to_vec();
            for rows in &groups {
                let mut lit = match self.lit(&suspects, rows, fills) {
                    Err(_) if !rows.iter().all(|row| self.crop.rows.contains(row)) => continue,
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
    let Some(fill) = fills.first() else { return Ok(None) };
    let check = |probe: &Probe<'_>, frames: &[usize]| {
        let mut ends = vec![frames[0], frames[frames.len() - 1]];
        ends.dedup();
        if probe.is_compressed() && probe.all_fill(&ends, &fills)?.is_empty() {
            return Ok(Vec::new());
        }
        probe.all_fill(frames, &fills)
    };
    Ok(shortfall(stack, frames, &find_blank(stack, frames, crop, check)?, kind, &format!("the fill value {fill}")))
}

/// A writer that stops leaves zeros or fill values at the end, perhaps from the middle of a frame on. They are found by
/// bisection, on the last row that is not blank in the first frame.
pub fn blank_end(stack: &dyn Stack, frames: &[usize], crop: &Crop, kind: Kind) -> Result<Option<Shortfall>> {
    let blank = [stack.fill_values(), &[0.0]].concat();
    let check = |probe: &Probe<'_>, frames: &[usize]| Ok(frames[count_filled(probe, frames, &blank, kind)?..].to_vec());
    let what = if blank.iter().all(|&fill| fill == 0.0) { "zeros" } else { "zeros or fill values" };
    Ok(shortfall(stack, frames, &find_blank(stack, frames, crop, check)?, kind, what))
}

/// How many of `frames` come before those that end the stack with `blank` values.
fn count_filled(probe: &Probe<'_>, frames: &[usize], blank: &[f32], kind: Kind) -> Result<usize> {
    let is_blank =
        |index: usize, row: usize| Ok::<_, Error>(probe.lit(&frames[index..=index], &[row], blank)?[0] == 0.0);
    let last = frames.len() - 1;
    if !is_blank(last, probe.crop.rows.end - 1)? {
        return Ok(frames.len());
    }
    // A detector that counts photons has darks that are nearly all zero, and so may a module behind the sample be.
    let least = if kind == Kind::Dark || !probe.has_whole_frames() { 0.5 } else { 0.0 };
    let last_lit = |rows: &[usize]| match probe.lit(&frames[..1], rows, blank) {
        Ok(lit) => lit.iter().rposition(|&share| share > least).map(|index| rows[index]),
        Err(_) => rows.last().copied(),
    };
    Ok(match probe.row_groups().iter().find_map(|rows| last_lit(rows)) {
        Some(row) if !is_blank(last, row)? => frames.len(),
        Some(row) => {
            let (mut filled, mut empty) = (0, last);
            while empty - filled > 1 {
                let middle = filled.midpoint(empty);
                *(if is_blank(middle, row)? { &mut empty } else { &mut filled }) = middle;
            }
            empty
        }
        // Darks and flats may be placeholders, a module may be dead, and the preview may lie between two.
        None if kind != Kind::Projection || !probe.has_whole_frames() => frames.len(),
        None if probe.is_compressed() || probe.bounds.rows.clone().any(|row| last_lit(&[row]).is_some()) => {
            frames.len()
        }
        None => 0,
    })
}

fn shortfall(
    stack: &dyn Stack,
    frames: &[usize],
    blank: &BTreeSet<usize>,
    kind: Kind,
    values: &str,
) -> Option<Shortfall> {
    let good: Vec<usize> = frames.iter().copied().filter(|frame| !blank.contains(frame)).collect();
    let (count, total, what, name) = (good.len(), frames.len(), kind.plural(), &stack.form().name);
    let message =
        format!("only {count} of {total} {what} hold data ({}: left as {values} in {name})", name_frames(blank));
    (count < total).then_some((good, message))
}
