//! The rows that a sweep has to read for its middle row to look as it would in the full run.

use std::ops::Range;

use httomo_api::{Kind, Pattern, Scan};

use crate::base::error::{Error, Result};
use crate::pipeline::{Findings, Step};
use crate::plan::{self, Stage};

pub struct Crop {
    /// None for all of them.
    pub rows: Option<Range<usize>>,
    /// How many of the first steps run ahead on the whole preview, for the sake of their measures.
    pub ahead: usize,
    /// The pattern that the swept step starts in.
    pub pattern: Pattern,
}

/// `rests` are the steps from the swept one on, for each value. All are checked on the whole scan, one at a time.
pub fn choose(before: &[Step], rests: impl Iterator<Item = Vec<Step>> + Clone, scan: &Scan) -> Result<Crop> {
    let variants = || rests.clone().map(|rest| plan::describe(&[before, &rest].concat(), scan, &Findings::new()));
    let (mut problems, mut first, mut pattern, mut start) = (Vec::new(), Vec::new(), Pattern::Sinogram, usize::MAX);
    for stages in variants().filter_map(|stages| stages.map_err(|error| problems.extend(error.0)).ok()) {
        if !stages[before.len()].can_cut(Pattern::Sinogram) {
            pattern = Pattern::Projection;
        }
        start = start.min(margin(&stages, scan.shape[1]));
        if first.is_empty() {
            first = stages;
        }
    }
    Error::unless_any(problems, ())?;
    let uncropped = Crop { rows: None, ahead: 0, pattern };

    let rows = start..scan.shape[1] - start;
    // A margin holds just the rows that are needed.
    if start == 0 || scan.margin != [0; 2] {
        return Ok(uncropped);
    }
    let mut cropped = scan.clone();
    (cropped.shape[1], cropped.field_shape[0], cropped.origin[0]) = (rows.len(), rows.len(), scan.origin[0] + start);

    // In the crop, a measure of a given row would see another row, and a measure of all rows would see too few.
    let misplaced = |stages: &[Stage], index: usize| {
        let mut input = stages[index].input.clone();
        input.shape[1] = rows.len();
        let Kind::Measure { region, .. } = &stages[index].description.kind else { return false };
        region.as_ref().is_none_or(|region| {
            let in_crop =
                stages[index].method.describe(&input).ok().and_then(|description| description.region().cloned());
            region.pattern != Pattern::Sinogram
                || in_crop.is_none_or(|in_crop| {
                    !in_crop.slices.iter().map(|row| row + start).eq(region.slices.iter().copied())
                })
        })
    };
    let ahead = (0..before.len()).rfind(|&index| misplaced(&first, index)).map_or(0, |last| last + 1);
    let misplaced_later =
        variants().flatten().any(|stages| (before.len()..stages.len()).any(|index| misplaced(&stages, index)));
    let known = plan::stand_ins(&first[..ahead]);
    let remaining = |rest: &Vec<Step>| {
        before.iter().filter(|step| !known.contains_key(&step.id)).chain(rest).cloned().collect::<Vec<_>>()
    };
    if misplaced_later || rests.clone().any(|rest| plan::describe(&remaining(&rest), &cropped, &known).is_err()) {
        return Ok(uncropped);
    }
    Ok(Crop { rows: Some(rows), ahead, ..uncropped })
}

/// How many rows can be left out at each end. The crop is symmetric, so the middle of the preview stays its middle.
fn margin(stages: &[Stage], height: usize) -> usize {
    // Measures of a few slices need the rows around the middle. One that looks elsewhere runs ahead instead.
    let regions = stages.iter().filter_map(Stage::region).filter(|region| region.pattern == Pattern::Sinogram);
    let measured: usize = regions.map(|region| region.slices.len() / 2).sum();
    let start = ((height - 1) / 2).saturating_sub(measured);
    let others = stages.iter().filter(|stage| stage.region().is_none());
    let rows = plan::needed(others, Pattern::Sinogram, start..height - start).slices;
    rows.start.min(height.saturating_sub(rows.end))
}
