//! Which frames were not stored.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use httomo_api::{Pattern, Result};

use crate::base::chunks::runs;
use crate::scan::stack::{Crop, Selection, Stack};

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

/// Such as `frames 3, 7 to 9`.
pub fn name_frames(frames: &BTreeSet<usize>) -> String {
    name_runs("frame", &runs(frames.iter().copied()))
}

/// The same for runs of any `thing`.
pub fn name_runs(thing: &str, runs: &[Range<usize>]) -> String {
    let name = |run: &Range<usize>| match run.len() {
        1 => run.start.to_string(),
        _ => format!("{} to {}", run.start, run.end - 1),
    };
    let named: Vec<String> = runs.iter().take(4).map(name).collect();
    let plural = if runs.iter().map(Range::len).sum::<usize>() == 1 { "" } else { "s" };
    format!("{thing}{plural} {}{}", named.join(", "), if runs.len() > named.len() { ", ..." } else { "" })
}
