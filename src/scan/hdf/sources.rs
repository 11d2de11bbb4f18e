//! The sources of a virtual dataset, and the shape that they give it.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use httomo_api::{Error, Result};

use super::Node;
use super::raw::{MOST_MAPPINGS, Mapping, Slab, Strided, too_many_mappings};
use super::search::{self, Reference};

/// How many virtual datasets may lie between a scan and its values.
const DEEPEST: usize = 8;
/// A series of numbered sources ends where this many in a row are absent. HDF5 would end it at the first, in silence.
const LONGEST_GAP: u64 = 64;

/// A dataset as it is now.
pub struct Resolved<'a> {
    /// An unlimited axis is as long as its sources make it.
    pub shape: Vec<usize>,
    /// With one for each source of a numbered series. Empty unless the dataset is virtual.
    pub mappings: Cow<'a, [Mapping]>,
}

/// The shape of a dataset that is `depth` virtual datasets away from the scan's own.
pub fn shape(node: &Node, depth: usize) -> Result<Vec<usize>> {
    Ok(resolve(node, depth)?.shape)
}

/// The dataset that a mapping of `node` takes its values from.
pub fn source(node: &Node, mapping: &Mapping) -> Result<Node> {
    source_root(node, mapping)?.require(&mapping.path)
}

fn source_root(node: &Node, mapping: &Mapping) -> Result<Node> {
    if mapping.file == Path::new(".") {
        return node.own_root();
    }
    node.root_of(search::find(Reference::VirtualSource, &node.input.path, &mapping.file)?)
}

/// Looks at sources only where the dataset grows with them.
pub fn resolve(node: &Node, depth: usize) -> Result<Resolved<'_>> {
    let creation = node.creation()?;
    let (stored, declared) = (&creation.shape, &creation.mappings[..]);
    if depth == DEEPEST && !declared.is_empty() {
        return Err(Error::new(format!("the sources of {node} go round in a circle")));
    }
    let is_plain = |mapping: &Mapping| {
        mapping.to.unlimited().is_none()
            && !mapping.file.as_os_str().as_bytes().contains(&b'%')
            && !mapping.path.contains('%')
    };
    if declared.iter().all(is_plain) {
        return Ok(Resolved { shape: stored.clone(), mappings: declared.into() });
    }
    let mut shape = stored.clone();
    for (axis, len) in shape.iter_mut().enumerate() {
        if declared.iter().any(|mapping| mapping.to.unlimited().is_some_and(|(unlimited, _)| unlimited == axis)) {
            *len = declared.iter().map(|mapping| mapping.to.limited_end(axis, *len)).max().unwrap_or(0);
        }
    }
    for mapping in declared {
        let Some((axis, blocks)) = mapping.to.unlimited().filter(|&(axis, _)| axis < shape.len()) else { continue };
        let end = if is_series(mapping) {
            blocks.end_of(series_length(node, mapping)?.max(1).saturating_mul(blocks.block))
        } else {
            // A source that cannot be had is reported when its part is wanted, so it must have one.
            let lost = stored[axis].max(blocks.end_of(1));
            available(node, &numbered(mapping, 0), depth).map_or(lost, |count| blocks.end_of(count))
        };
        shape[axis] = shape[axis].max(end);
    }
    let mut mappings = Vec::new();
    for mapping in declared {
        match (&mapping.to, mapping.to.unlimited()) {
            (Slab::Product(axes), Some((axis, blocks))) if is_series(mapping) && axis < shape.len() => {
                let starts = (blocks.start..shape[axis] as u64).step_by(blocks.stride.max(1) as usize);
                for (number, start) in (0..).zip(starts.take(MOST_MAPPINGS + 1)) {
                    let mut axes = axes.clone();
                    axes[axis] = vec![Strided { start, count: 1, ..blocks }];
                    mappings.push(Mapping { to: Slab::Product(axes), ..numbered(mapping, number) });
                }
            }
            _ => mappings.push(numbered(mapping, 0)),
        }
        if mappings.len() > MOST_MAPPINGS {
            return Err(Error::new(format!("cannot read {node}: {}", too_many_mappings())));
        }
    }
    Ok(Resolved { shape, mappings: mappings.into() })
}

/// How many indices a source has now on the axis that its mapping leaves unlimited.
fn available(node: &Node, mapping: &Mapping, depth: usize) -> Option<u64> {
    let (axis, blocks) = mapping.from.unlimited()?;
    let len = *shape(&source(node, mapping).ok()?, depth + 1).ok()?.get(axis)?;
    Some(blocks.count_below(len as u64))
}

/// Whether a mapping stands for a source for each block, with the block's number in its name.
fn is_series(mapping: &Mapping) -> bool {
    let (first, second) = (numbered(mapping, 0), numbered(mapping, 1));
    (first.file, first.path) != (second.file, second.path)
}

/// One more than the number of the last source of a series that exists, whether it can be read or not.
fn series_length(node: &Node, mapping: &Mapping) -> Result<u64> {
    let is_by_path = numbered(mapping, 0).path != numbered(mapping, 1).path;
    // Kept so that one file of many sources is opened once.
    let mut root = None;
    let (mut length, mut number) = (0, 0);
    while number < length + LONGEST_GAP {
        let one = numbered(mapping, number);
        let mut exists =
            one.file == Path::new(".") || search::find(Reference::VirtualSource, &node.input.path, &one.file).is_ok();
        if exists && is_by_path {
            root = source_root(node, &one).ok();
            exists = root.as_ref().is_some_and(|root| !matches!(root.find(&one.path), Ok(None)));
        }
        number += 1;
        if exists {
            length = number;
        }
        if length > MOST_MAPPINGS as u64 {
            return Err(Error::new(format!("cannot read {node}: {}", too_many_mappings())));
        }
    }
    drop(root);
    Ok(length)
}

/// In the names of a source, `%b` stands for the number of a block and `%%` for a per cent sign.
fn numbered(mapping: &Mapping, number: u64) -> Mapping {
    let expand = |mut rest: &[u8]| {
        let mut name = Vec::new();
        loop {
            rest = match rest {
                [] => return name,
                [b'%', b'b', rest @ ..] => {
                    name.extend(number.to_string().bytes());
                    rest
                }
                [b'%', byte @ b'%', rest @ ..] | [byte, rest @ ..] => {
                    name.push(*byte);
                    rest
                }
            }
        }
    };
    Mapping {
        file: OsString::from_vec(expand(mapping.file.as_os_str().as_bytes())).into(),
        path: super::raw::decode(&expand(mapping.path.as_bytes())),
        ..mapping.clone()
    }
}
