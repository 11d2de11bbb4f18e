//! Which frames hold no data.

use std::collections::{BTreeMap, BTreeSet};

use httomo_api::{Pattern, Result};
use httomo_kernels::workspaces::Workspaces;

use crate::scan::stack::{Crop, Lines, Number, Selection, Stack, Target};

/// The frames that hold data, and what to say of the others.
pub type Shortfall = (Vec<usize>, String);

/// None if all the `wanted` frames were stored.
pub fn unstored(stack: &dyn Stack, wanted: &[usize], crop: &Crop, what: &str) -> Result<Option<Shortfall>> {
    let mut selection = Selection::new(wanted, crop.rows.clone(), crop.columns.clone(), Pattern::Projection);
    selection.picks[0].iter_mut().for_each(|pick| pick.to = pick.from);
    let mut reasons: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
    for gap in stack.gaps(&selection)? {
        reasons.entry(gap.reason).or_default().extend(gap.frames);
    }
    let missing: BTreeSet<usize> = reasons.values().flatten().copied().collect();
    let good: Vec<usize> = wanted.iter().copied().filter(|frame| !missing.contains(frame)).collect();
    if missing.is_empty() {
        return Ok(None);
    }
    let mut reasons: Vec<_> = reasons.into_iter().collect();
    reasons.sort_by_key(|(_, frames)| frames.first().copied());
    let listed: Vec<String> =
        reasons.iter().take(3).map(|(reason, frames)| format!("{}: {reason}", name_frames(frames))).collect();
    let more = if reasons.len() > listed.len() { "; and more" } else { "" };
    let message = format!("only {} of {} {what} hold data ({}{more})", good.len(), wanted.len(), listed.join("; "));
    Ok(Some((good, message)))
}

/// A writer that sets room aside for all its frames, and then stops, leaves zeros at the end. They
/// are found by bisection, on the last row of the crop, where single rows can be read.
pub fn blank_end(stack: &dyn Stack, frames: &[usize], crop: &Crop) -> Result<Option<Shortfall>> {
    let form = stack.form();
    let is_blank = |index: usize| -> Result<bool> {
        let (mut row, scratch) = (vec![0f32; form.shape[2]], Workspaces::default());
        let lines = Lines::new([bytemuck::cast_slice_mut(&mut row)], form.shape[2] * size_of::<f32>());
        let last_row = crop.rows.end - 1..crop.rows.end;
        let selection = Selection::new(&frames[index..=index], last_row, 0..form.shape[2], Pattern::Projection);
        stack.read(&selection, &Target { lines, number: Number::F32, scratch: &scratch })?;
        Ok(row.iter().all(|&value| value == 0.0))
    };
    let (mut filled, mut blank) = (0, frames.len() - 1);
    if form.unit != [1, 1] || !is_blank(blank)? || is_blank(filled)? {
        return Ok(None);
    }
    while blank - filled > 1 {
        let middle = filled.midpoint(blank);
        *(if is_blank(middle)? { &mut blank } else { &mut filled }) = middle;
    }
    let blanks = name_frames(&frames[blank..].iter().copied().collect());
    let (total, name) = (frames.len(), &form.name);
    let message = format!("only {blank} of {total} projections hold data ({blanks}: left as zeros in {name})");
    Ok(Some((frames[..blank].to_vec(), message)))
}

/// Such as `frames 3, 7 to 9`.
fn name_frames(frames: &BTreeSet<usize>) -> String {
    let frames: Vec<usize> = frames.iter().copied().collect();
    let name =
        |run: &[usize]| if let [first, .., last] = run { format!("{first} to {last}") } else { run[0].to_string() };
    let runs: Vec<String> = frames.chunk_by(|a, b| a + 1 == *b).map(name).collect();
    let (noun, more) = (if frames.len() == 1 { "frame" } else { "frames" }, if runs.len() > 4 { ", ..." } else { "" });
    format!("{noun} {}{more}", runs[..runs.len().min(4)].join(", "))
}
