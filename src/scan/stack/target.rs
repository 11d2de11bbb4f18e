//! Which values to read, and where they go.

use std::ops::Range;

use httomo_api::{Pattern, Result};
use httomo_kernels::workspaces::Workspaces;
use parking_lot::{Mutex, MutexGuard};
use rayon::prelude::*;

use super::{Number, Sample};

/// One wanted frame or row.
#[derive(Debug, Clone, Copy)]
pub struct Pick {
    /// Its index in the stack.
    pub from: usize,
    /// A frame's and a row's add up to the number of their line in the target.
    pub to: usize,
}

/// The wanted part of a stack.
#[derive(Debug, Clone)]
pub struct Selection {
    /// Frames and rows, each in ascending order of [`Pick::from`].
    pub picks: [Vec<Pick>; 2],
    /// The stack's columns.
    pub columns: Range<usize>,
    /// Where the first of them goes in its line.
    pub indent: usize,
}

/// Adjacent values of a stored box that go to one line.
#[derive(Debug, Clone, Copy)]
pub struct Segment {
    /// The first, counted in the box.
    pub start: usize,
    /// How many.
    pub len: usize,
    /// The target's line.
    pub line: usize,
    /// Where they go in it.
    pub indent: usize,
}

impl Selection {
    /// For a target that holds one slice of `pattern` after another.
    pub fn new(frames: &[usize], rows: Range<usize>, columns: Range<usize>, pattern: Pattern) -> Self {
        let [frame_step, row_step] = match pattern {
            Pattern::Projection => [rows.len(), 1],
            Pattern::Sinogram => [1, frames.len()],
        };
        let frames = frames.iter().enumerate().map(|(index, &from)| Pick { from, to: index * frame_step });
        let rows = rows.enumerate().map(|(index, from)| Pick { from, to: index * row_step });
        Self { picks: [frames.collect(), rows.collect()], columns, indent: 0 }
    }

    /// The picks of one axis that lie in `range`.
    pub fn within(&self, axis: usize, range: Range<usize>) -> &[Pick] {
        let picks = &self.picks[axis];
        let [start, end] = [range.start, range.end].map(|edge| picks.partition_point(|pick| pick.from < edge));
        &picks[start..end]
    }

    /// What is wanted of a box, in the order of its values.
    pub fn segments(&self, origin: [usize; 3], shape: [usize; 3]) -> impl Iterator<Item = Segment> {
        let [frames, rows] = [0, 1].map(|axis| self.within(axis, origin[axis]..origin[axis] + shape[axis]));
        let columns = self.columns.start.max(origin[2])..self.columns.end.min(origin[2] + shape[2]);
        let (first, len) = (columns.start, columns.len());
        frames.iter().flat_map(move |frame| {
            rows.iter().map(move |row| Segment {
                start: ((frame.from - origin[0]) * shape[1] + row.from - origin[1]) * shape[2] + first - origin[2],
                len,
                line: frame.to + row.to,
                indent: self.indent + first - self.columns.start,
            })
        })
    }

    /// The origins of the boxes of a regular grid that hold anything wanted, as a count and a lookup.
    pub fn boxes(&self, shape: [usize; 3]) -> (usize, impl Fn(usize) -> [usize; 3] + Sync + use<>) {
        let [frames, rows] = [0, 1].map(|axis| {
            let mut starts: Vec<usize> = self.picks[axis].iter().map(|pick| pick.from / shape[axis]).collect();
            starts.dedup();
            starts
        });
        let columns = self.columns.start / shape[2]..self.columns.end.div_ceil(shape[2]);
        let count = frames.len() * rows.len() * columns.len();
        (count, move |index| {
            let (line, column) = (index / columns.len(), columns.start + index % columns.len());
            [frames[line / rows.len()] * shape[0], rows[line % rows.len()] * shape[1], column * shape[2]]
        })
    }
}

/// Memory cut into lines that any thread may fill, since stored boxes cross them in every way.
pub struct Lines<'a>(Vec<Mutex<&'a mut [u8]>>);

impl<'a> Lines<'a> {
    /// A bound on the bookkeeping for each line, its picks included.
    pub const OVERHEAD: usize = 64;

    /// The lines of one or more buffers, numbered straight through.
    pub fn new(buffers: impl IntoIterator<Item = &'a mut [u8]>, line_bytes: usize) -> Self {
        let mut lines = Vec::new();
        for buffer in buffers {
            lines.reserve_exact(buffer.len() / line_bytes);
            lines.extend(buffer.chunks_exact_mut(line_bytes).map(Mutex::new));
        }
        Self(lines)
    }
}

/// A thread's buffers, kept from block to block.
pub type Scratch = [Vec<u8>; 3];

/// Where a read puts its values.
pub struct Target<'a> {
    /// The memory.
    pub lines: Lines<'a>,
    /// The type that values are converted to.
    pub number: Number,
    /// For [`share`](Self::share).
    pub scratch: &'a Workspaces<Scratch>,
}

impl<'a> Target<'a> {
    /// Takes a line for writing.
    pub fn line(&self, line: usize) -> MutexGuard<'_, &'a mut [u8]> {
        self.lines.0[line].lock()
    }

    /// Converts a segment, which `values` starts with, into its place.
    pub fn put(&self, segment: Segment, sample: Sample, values: &[u8]) {
        let size = self.number.size();
        let mut line = self.line(segment.line);
        let place = &mut line[segment.indent * size..][..segment.len * size];
        sample.convert(&values[..segment.len * sample.size()], self.number, place);
    }

    /// Shares numbered jobs among the pool's threads. The error is that of the first job to have one.
    pub fn share(&self, jobs: usize, work: &(dyn Fn(usize, &mut Scratch) -> Result<()> + Sync)) -> Result<()> {
        let failure = |job| self.scratch.with(Scratch::default, |scratch| work(job, scratch)).err();
        (0..jobs).into_par_iter().find_map_first(failure).map_or(Ok(()), Err)
    }
}

/// The first `len` bytes of a scratch buffer, whatever they hold. It never grows by more than is asked.
pub fn room(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        *buffer = Vec::new();
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}
