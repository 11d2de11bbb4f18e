//! Dividing slices among ranks and blocks.

use std::ops::Range;

/// A rank's part of `slices`. Chunks differ by one slice at most, and the highest ranks have the longer.
pub fn chunk(slices: usize, rank: usize, ranks: usize) -> Range<usize> {
    let short_chunks = ranks - slices % ranks;
    let start = |rank: usize| rank * (slices / ranks) + rank.saturating_sub(short_chunks);
    start(rank)..start(rank + 1)
}

pub fn blocks(slices: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    slices.clone().step_by(length).map(move |start| start..slices.end.min(start + length))
}

/// Joins ascending indices into runs of consecutive ones.
pub fn runs(slices: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for slice in slices {
        match runs.last_mut() {
            Some(run) if run.end == slice => run.end += 1,
            _ => runs.push(slice..slice + 1),
        }
    }
    runs
}

/// The ranks that a rank sends to and receives from, turn by turn, when all exchange with all. It begins with itself.
pub fn partners(rank: usize, ranks: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..ranks).map(move |shift| ((rank + shift) % ranks, (rank + ranks - shift) % ranks))
}
