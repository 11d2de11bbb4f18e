//! Virtual datasets. HDF5 reads a missing source as zeros, so the sources are opened and read here.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use hdf5::dataset::Layout;
use httomo_api::{Error, Result};

use super::raw::{self, Mapping, Slab};
use super::sources::{self, Resolved};
use super::{Files, Frames, Node, flatten, misshapen};
use crate::scan::stack::{Form, Gap, Mosaic, Part, Run, Selection, Stack, Target};

/// An open file takes two descriptors and up to a megabyte.
const MOST_OPEN_FILES: usize = 64;
const OPEN_FILE_BYTES: usize = 1 << 20;
const MOST_OPEN_DATASETS: usize = 1024;

/// The indices of each of frames, rows and columns.
type Spans = [Vec<Range<usize>>; 3];

/// The shape and the frames of a dataset that is `depth` virtual datasets away from the scan's own.
pub fn any_stack(node: &Node, depth: usize) -> Result<(Vec<usize>, Arc<dyn Stack>)> {
    let Resolved { shape: extent, mappings } = sources::resolve(node, depth)?;
    node.note_use();
    if node.creation()?.layout != Layout::Virtual {
        return Ok((extent, Arc::new(Frames::new(node)?)));
    }
    let shape = flatten(&extent).ok_or_else(|| misshapen(node))?;
    let files = mappings.iter().map(|mapping| &mapping.file).collect::<BTreeSet<_>>().len();
    let datasets = mappings.iter().map(|mapping| (&mapping.file, &mapping.path)).collect::<BTreeSet<_>>().len();
    let keep_open = files <= MOST_OPEN_FILES && datasets <= MOST_OPEN_DATASETS;
    // Kept so that one file of many sources is opened once.
    let mut _previous = None;
    let mut open = |mapping: &Mapping| {
        let source = sources::source(node, mapping)?;
        _previous = Some(source.input.clone());
        let (own, stack) = any_stack(&source, depth + 1)?;
        Ok((own, if keep_open { stack } else { Arc::new(Closed::new(&source, stack.as_ref())) }))
    };
    let unsupported = |mapping: &Mapping| {
        let (file, path) = (mapping.file.display(), &mapping.path);
        Error::new(format!("{node} takes {path} in {file} in another shape than frames, rows and columns"))
    };
    let mut sources: BTreeMap<_, Result<_>> = BTreeMap::new();
    let mut parts = Vec::new();
    for mapping in mappings.iter() {
        let to = spans(&mapping.to, &extent).ok_or_else(|| unsupported(mapping))?;
        parts.push(match sources.entry((&mapping.file, &mapping.path)).or_insert_with(|| open(mapping)) {
            Ok((own, stack)) => {
                let from = spans(&mapping.from, own).ok_or_else(|| unsupported(mapping))?;
                let count = |spans: &[Range<usize>]| spans.iter().map(Range::len).sum::<usize>();
                if (1..3).any(|axis| count(&from[axis]) != count(&to[axis])) {
                    return Err(unsupported(mapping));
                }
                Part { source: Ok(stack.clone()), runs: [0, 1, 2].map(|axis| pair(&from[axis], &to[axis])) }
            }
            Err(error) => Part { source: Err(error.message.clone()), runs: to.each_ref().map(|to| pair(to, to)) },
        });
    }
    let mut mosaic = Mosaic::new(node.to_string(), "virtual", shape, parts)?;
    mosaic.form.cost.fixed += if keep_open { files * OPEN_FILE_BYTES } else { 0 };
    Ok((extent, Arc::new(mosaic)))
}

/// The selected indices within `extent`, with the axes of frames run together. A source that is
/// shorter than it was meant to be only loses its last frames.
fn spans(slab: &Slab, extent: &[usize]) -> Option<Spans> {
    let mut axes = slab.ranges(extent)?;
    let (columns, rows) = (axes.pop()?, axes.pop()?);
    Some([raw::run_together(&axes, extent), rows, columns])
}

/// Matches the indices of two lists in order, for as long as both last.
fn pair(from: &[Range<usize>], to: &[Range<usize>]) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::with_capacity(1);
    let [mut from, mut to] = [from, to].map(|ranges| ranges.iter().filter(|range| !range.is_empty()).cloned());
    let (mut next_from, mut next_to) = (from.next(), to.next());
    while let (Some(source), Some(place)) = (next_from, next_to) {
        let len = source.len().min(place.len());
        match runs.last_mut() {
            Some(run) if (run.source + run.len, run.start + run.len) == (source.start, place.start) => run.len += len,
            _ => runs.push(Run { start: place.start, source: source.start, len }),
        }
        next_from = if len < source.len() { Some(source.start + len..source.end) } else { from.next() };
        next_to = if len < place.len() { Some(place.start + len..place.end) } else { to.next() };
    }
    runs
}

/// One of very many sources, which is only open while it is read.
struct Closed {
    files: Files,
    file: PathBuf,
    path: String,
    form: Form,
    fills: Vec<f32>,
}

impl Closed {
    fn new(node: &Node, stack: &dyn Stack) -> Self {
        let (mut form, fills) = (stack.form().clone(), stack.fill_values().to_vec());
        // Opening is too slow to do for a few rows at a time.
        form.unit[1] = form.shape[1];
        form.cost.per_thread += OPEN_FILE_BYTES + std::mem::take(&mut form.cost.fixed);
        Self { files: node.files.clone(), file: node.input.path.clone(), path: node.path.clone(), form, fills }
    }

    fn open(&self) -> Result<Arc<dyn Stack>> {
        let (_, stack) = any_stack(&self.files.root(&self.file)?.require(&self.path)?, 1)?;
        let same = stack.form().shape[0] >= self.form.shape[0] && stack.form().shape[1..] == self.form.shape[1..];
        if same { Ok(stack) } else { Err(Error::new(format!("{} has changed", self.form.name))) }
    }
}

impl Stack for Closed {
    fn form(&self) -> &Form {
        &self.form
    }

    fn fill_values(&self) -> &[f32] {
        &self.fills
    }

    fn stored_bytes(&self, at: [usize; 3]) -> Option<u64> {
        self.open().ok()?.stored_bytes(at)
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        self.open()?.gaps(selection)
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        self.open()?.read(selection, target)
    }
}
