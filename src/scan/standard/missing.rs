//! Which frames hold no data.

use std::collections::{BTreeMap, BTreeSet};

use httomo_api::{Pattern, Result};
use httomo_kernels::workspaces::Workspaces;

use crate::scan::layout::Kind;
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
/// are found by bisection, on the last row that the first frame lights, where single rows can be read.
pub fn blank_end(stack: &dyn Stack, frames: &[usize], crop: &Crop, kind: Kind) -> Result<Option<Shortfall>> {
    let form = stack.form();
    let [_, height, width] = form.shape;
    if form.unit != [1, 1] || frames.is_empty() {
        return Ok(None);
    }
    let lit_pixels = |index: usize, row: usize| -> Result<usize> {
        let (mut values, scratch) = (vec![0f32; width], Workspaces::default());
        let lines = Lines::new([bytemuck::cast_slice_mut(&mut values)], width * size_of::<f32>());
        let selection = Selection::new(&frames[index..=index], row..row + 1, 0..width, Pattern::Projection);
        stack.read(&selection, &Target { lines, number: Number::F32, scratch: &scratch })?;
        Ok(values.iter().filter(|&&value| value != 0.0).count())
    };
    // A detector that counts photons has darks that are nearly all zero.
    let least = if kind == Kind::Dark { width / 2 } else { 0 };
    let is_lit = |row: &usize| lit_pixels(0, *row).map_or(true, |count| count > least);
    let filled = match crop.rows.clone().rfind(is_lit) {
        Some(row) if lit_pixels(frames.len() - 1, row)? > 0 => return Ok(None),
        Some(row) => {
            let (mut filled, mut blank) = (0, frames.len() - 1);
            while blank - filled > 1 {
                let middle = filled.midpoint(blank);
                *(if lit_pixels(middle, row)? == 0 { &mut blank } else { &mut filled }) = middle;
            }
            blank
        }
        // Darks and flats may be placeholders, and the preview may lie between a detector's modules.
        None if kind != Kind::Projection || (0..height).any(|row| is_lit(&row)) => return Ok(None),
        None => 0,
    };
    let blanks = name_frames(&frames[filled..].iter().copied().collect());
    let (total, what, name) = (frames.len(), kind.plural(), &form.name);
    let message = format!("only {filled} of {total} {what} hold data ({blanks}: left as zeros in {name})");
    Ok(Some((frames[..filled].to_vec(), message)))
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
