//! Virtual datasets. HDF5 reads a missing source as zeros, so the sources are opened and read here.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use hdf5::dataset::Layout;
use httomo_api::{Error, Result};

use super::raw::{self, Mapping, Slab, Strided};
use super::{Files, Frames, Node, flatten, misshapen};
use crate::scan::stack::{Form, Gap, Mosaic, Part, Run, Selection, Stack, Target};

const DEEPEST: usize = 8;
/// An open file takes two descriptors and up to a megabyte.
const MOST_OPEN_FILES: usize = 64;
const OPEN_FILE_BYTES: usize = 1 << 20;

/// The indices of each of frames, rows and columns.
type Spans = [Vec<Range<usize>>; 3];

/// The frames of a dataset that is `depth` virtual datasets away from the scan's own.
pub fn any_stack(node: &Node, depth: usize) -> Result<Arc<dyn Stack>> {
    let dataset = node.handle()?;
    if dataset.layout() != Layout::Virtual {
        return Ok(Arc::new(Frames::new(node)?));
    }
    if depth == DEEPEST {
        return Err(Error::new(format!("the sources of {node} go round in a circle")));
    }
    let extent = dataset.shape();
    let shape = flatten(&extent).ok_or_else(|| misshapen(node))?;
    let mappings = mappings(node)?;
    let files = mappings.iter().map(|mapping| &mapping.file).collect::<BTreeSet<_>>().len();
    let keep_open = files <= MOST_OPEN_FILES;
    let open = |mapping: &Mapping| {
        let source = source(node, mapping)?;
        let stack = any_stack(&source, depth + 1)?;
        Ok((source.handle()?.shape(), if keep_open { stack } else { Arc::new(Closed::new(&source, stack.form())) }))
    };
    let unsupported = |mapping: &Mapping| {
        let Mapping { file, path, .. } = mapping;
        Error::new(format!("{node} takes {path} in {file} in another shape than frames, rows and columns"))
    };
    let mut sources: BTreeMap<_, Result<_>> = BTreeMap::new();
    let mut parts = Vec::new();
    for mapping in &mappings {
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
    Ok(Arc::new(mosaic))
}

/// Fails if a dataset is virtual and HDF5 would not find one of its sources.
pub fn check_sources(node: &Node) -> Result<()> {
    if node.handle()?.layout() == Layout::Virtual {
        for mapping in mappings(node)? {
            source(node, &mapping).map_err(|error| Error::new(format!("cannot read {node}: {error}")))?;
        }
    }
    Ok(())
}

fn source(node: &Node, mapping: &Mapping) -> Result<Node> {
    let (files, own) = (&node.files, &node.input.path);
    if mapping.file == "." { files.root(own) } else { files.linked(own, &mapping.file) }?.require(&mapping.path)
}

/// With one mapping for each source that a name with `%b`, the number of a block, stands for.
fn mappings(node: &Node) -> Result<Vec<Mapping>> {
    let dataset = node.handle()?;
    let extent = dataset.shape();
    let mut all = Vec::new();
    for mapping in raw::mappings(dataset).map_err(|error| node.failure(error))? {
        let named = |block: u64, to: Slab| {
            let name = |name: &str| {
                name.split("%%").map(|part| part.replace("%b", &block.to_string())).collect::<Vec<_>>().join("%")
            };
            Mapping { file: name(&mapping.file), path: name(&mapping.path), from: mapping.from.clone(), to }
        };
        if let Slab::Product(axes) = &mapping.to
            && (mapping.file.contains("%b") || mapping.path.contains("%b"))
            && let Some(axis) = axes.iter().position(|axis| axis.first().is_some_and(|blocks| blocks.count == u64::MAX))
        {
            let blocks = axes[axis][0];
            for (block, start) in (0..).zip((blocks.start..extent[axis] as u64).step_by(blocks.stride.max(1) as usize))
            {
                let mut axes = axes.clone();
                axes[axis] = vec![Strided { start, count: 1, ..blocks }];
                all.push(named(block, Slab::Product(axes)));
            }
        } else {
            all.push(named(0, mapping.to.clone()));
        }
    }
    Ok(all)
}

/// The selected indices within `extent`, with the axes of frames run together. A source that is
/// shorter than it was meant to be only loses its last frames.
fn spans(slab: &Slab, extent: &[usize]) -> Option<Spans> {
    let expand = |(blocks, &len): (&Vec<Strided>, &usize)| -> Vec<Range<usize>> {
        let expand = |&Strided { start, stride, count, block }: &Strided| {
            let (count, block) = if stride == block { (1, block.saturating_mul(count)) } else { (count, block) };
            let starts = (start as usize..len).step_by(stride.max(1) as usize).take(count as usize);
            starts.map(move |start| start..len.min(start.saturating_add(block as usize)))
        };
        blocks.iter().flat_map(expand).collect()
    };
    let mut axes: Vec<Vec<Range<usize>>> = match slab {
        Slab::All => extent.iter().map(|&len| std::iter::once(0..len).collect()).collect(),
        Slab::Product(axes) if axes.len() == extent.len() => axes.iter().zip(extent).map(expand).collect(),
        _ => return None,
    };
    let (columns, rows) = (axes.pop()?, axes.pop()?);
    let mut frames: Vec<Range<usize>> = std::iter::once(0..1).collect();
    for (spans, len) in axes.iter().zip(extent) {
        let inner = |outer: usize| spans.iter().map(move |span| outer * len + span.start..outer * len + span.end);
        frames = frames.into_iter().flatten().flat_map(inner).collect();
    }
    Some([frames, rows, columns])
}

/// Matches the indices of two lists in order, for as long as both last.
fn pair(from: &[Range<usize>], to: &[Range<usize>]) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (source, start) in from.iter().cloned().flatten().zip(to.iter().cloned().flatten()) {
        match runs.last_mut() {
            Some(run) if (run.source + run.len, run.start + run.len) == (source, start) => run.len += 1,
            _ => runs.push(Run { start, source, len: 1 }),
        }
    }
    runs
}

/// One of very many sources, which is only open while it is read.
struct Closed {
    files: Files,
    file: PathBuf,
    path: String,
    form: Form,
}

impl Closed {
    fn new(node: &Node, form: &Form) -> Self {
        let mut form = form.clone();
        // Opening is too slow to do for a few rows at a time.
        form.unit[1] = form.shape[1];
        form.cost.per_thread += OPEN_FILE_BYTES + std::mem::take(&mut form.cost.fixed);
        Self { files: node.files.clone(), file: node.input.path.clone(), path: node.path.clone(), form }
    }

    fn open(&self) -> Result<Arc<dyn Stack>> {
        let stack = any_stack(&self.files.root(&self.file)?.require(&self.path)?, 1)?;
        let same = stack.form().shape[0] >= self.form.shape[0] && stack.form().shape[1..] == self.form.shape[1..];
        if same { Ok(stack) } else { Err(Error::new(format!("{} has changed", self.form.name))) }
    }
}

impl Stack for Closed {
    fn form(&self) -> &Form {
        &self.form
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        self.open()?.gaps(selection)
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        self.open()?.read(selection, target)
    }
}
