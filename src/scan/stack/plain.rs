//! Values that lie in a file as they are, of which only the wanted ones are read.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::unix::fs::FileExt;

use super::{Sample, Segment, Target, room};
use crate::base::vectored;

/// The most that a thread allocates for a read, apart from one line.
pub const STAGING: usize = 2 * SPAN;
const SPAN: usize = 128 << 10;
/// Reading across a gap this long costs about as much as another system call.
const LONGEST_GAP: usize = 4 << 10;
/// Shorter lines are copied faster by us than by the kernel.
const SHORTEST_DIRECT: usize = 512;
const MOST_SEGMENTS: usize = 1024;

/// Reads segments of the box that starts at `offset`.
pub fn read(
    (file, offset): (&File, u64),
    sample: Sample,
    segments: impl Iterator<Item = Segment>,
    target: &Target<'_>,
    staging: &mut Vec<u8>,
) -> io::Result<()> {
    let size = sample.size();
    let mut segments = segments.peekable();
    let mut run = Vec::new();
    while let Some(first) = segments.next() {
        let mut end = first.start + first.len;
        // Whole lines only: another thread may be filling the rest of a line, and locks are held together.
        let direct = sample.is(target.number)
            && first.len * size >= SHORTEST_DIRECT
            && first.len * size == target.line(first.line).len()
            && segments.peek().is_none_or(|next| next.start == end || (next.start - end) * size > LONGEST_GAP);
        run.clear();
        run.push(first);
        while run.len() < MOST_SEGMENTS
            && let Some(next) = segments.next_if(|next| match direct {
                true => next.start == end,
                false => {
                    (next.start - end) * size <= LONGEST_GAP && (next.start + next.len - first.start) * size <= SPAN
                }
            })
        {
            end = next.start + next.len;
            run.push(next);
        }
        let offset = offset + (first.start * size) as u64;
        if direct {
            scatter(file, offset, &run, target)?;
        } else {
            let bytes = room(staging, (end - first.start) * size);
            file.read_exact_at(bytes, offset)?;
            run.iter().for_each(|segment| target.put(*segment, sample, &bytes[(segment.start - first.start) * size..]));
        }
    }
    Ok(())
}

/// The cause of a failed read in a few words.
pub fn cause(error: io::Error) -> String {
    if error.kind() == io::ErrorKind::UnexpectedEof { "the file is truncated".into() } else { error.to_string() }
}

/// Has the kernel copy adjacent lines straight to their places.
fn scatter(file: &File, offset: u64, run: &[Segment], target: &Target<'_>) -> io::Result<()> {
    let mut lines: Vec<_> = run.iter().map(|segment| target.line(segment.line)).collect();
    let mut slices: Vec<_> = lines.iter_mut().map(|line| IoSliceMut::new(line)).collect();
    vectored::read_exact_at(file, offset, &mut slices)
}
