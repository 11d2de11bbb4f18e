//! Datasets that are read whole: keys, angles, readings, settings and text.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use hdf5::dataset::Layout;
use httomo_api::{Error, Result};

use super::raw::{self, Mapping, Slab};
use super::sources::{self, Resolved};
use super::{Frames, Node, size, written};

/// Anything longer is not a list of keys or angles, and might not fit in memory.
const LONGEST_LIST: usize = 1 << 24;

/// A dataset's shape and its values, with None for each that was never written.
type List<T> = (Vec<usize>, Vec<Option<T>>);
/// Reads a dataset that is not virtual, given which of its values are stored.
type Reader<T> = fn(&Node, &[bool]) -> Result<Vec<Option<T>>>;

impl Node {
    /// The values of a dataset of numbers, or of numbers written as text. None stands for one that was never written.
    pub fn measurements(&self) -> Result<Vec<Option<f64>>> {
        Ok(list(self, own_measurements, 0)?.1)
    }

    /// As [`measurements`](Self::measurements), with NaN for those that were never written.
    pub fn readings(&self) -> Result<Vec<f64>> {
        Ok(self.measurements()?.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect())
    }

    /// As [`measurements`](Self::measurements), for a list in which the fill value may have a meaning too.
    pub fn codes(&self) -> Result<Vec<Option<f64>>> {
        Ok(list(self, own_codes, 0)?.1)
    }

    /// As [`measurements`](Self::measurements), for a dataset that must be complete.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        let unwritten = |index| Error::new(format!("value {index} of {self} was never written"));
        self.measurements()?
            .into_iter()
            .enumerate()
            .map(|(index, value)| value.ok_or_else(|| unwritten(index)))
            .collect()
    }

    /// The first value of a dataset, if it is a number and was written.
    pub fn number(&self) -> Option<f64> {
        *self.measurements().ok()?.first()?
    }

    /// The values of a dataset of strings. Those that were never written are empty.
    pub fn texts(&self) -> Vec<String> {
        let texts = list(self, own_texts, 0).map_or_else(|_| Vec::new(), |(_, texts)| texts);
        texts.into_iter().map(Option::unwrap_or_default).collect()
    }

    /// Whether it is a dataset of strings.
    pub fn is_text(&self) -> bool {
        self.dataset(|dataset| raw::is_text(dataset)).unwrap_or(false)
    }

    /// The value of a dataset that is one string.
    pub fn text(&self) -> Option<String> {
        if size(&self.shape()?) == 1 { self.texts().pop() } else { None }
    }
}

/// Reads a dataset that is `depth` virtual datasets away from the one that was asked for.
fn list<T: Clone>(node: &Node, read: Reader<T>, depth: usize) -> Result<List<T>> {
    let Resolved { shape, mappings } = sources::resolve(node, depth)?;
    let creation = node.creation()?;
    let count = if creation.is_null { 0 } else { size(&shape) };
    if count > LONGEST_LIST {
        return Err(Error::new(format!("cannot read {node}: its shape {shape:?} is not that of a list")));
    }
    node.note_use();
    if count == 0 {
        return Ok((shape, Vec::new()));
    }
    if creation.layout != Layout::Virtual {
        return Ok((shape, read(node, &written::stored_values(node)?)?));
    }
    let (mut values, mut lists) = (vec![None; count], BTreeMap::new());
    // Kept so that one file of many sources is opened once.
    let mut _previous = None;
    for mapping in mappings.iter() {
        let (source_shape, source_values) = match lists.entry((&mapping.file, &mapping.path)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let failed = |error| Error::new(format!("cannot read {node}: {error}"));
                let source = sources::source(node, mapping).map_err(failed)?;
                _previous = Some(source.input.clone());
                new.insert(list(&source, read, depth + 1).map_err(failed)?)
            }
        };
        let Some(places) = places(mapping, source_shape, &shape) else {
            let (path, file) = (&mapping.path, mapping.file.display());
            return Err(Error::new(format!("{node} takes {path} in {file} in a shape that it does not have")));
        };
        for (from, to) in places {
            values[to] = source_values.get(from).cloned().flatten();
        }
    }
    Ok((shape, values))
}

/// Where each value that a source has is there, and where it goes.
fn places(mapping: &Mapping, source: &[usize], shape: &[usize]) -> Option<impl Iterator<Item = (usize, usize)>> {
    let select = |slab: &Slab, shape: &[usize]| {
        let axes = slab.ranges(shape)?;
        let long_axes = axes.iter().filter(|ranges| ranges.iter().map(Range::len).sum::<usize>() > 1).count();
        Some((raw::run_together(&axes, shape), long_axes <= 1))
    };
    let ((from, is_source_line), (to, is_line)) = (select(&mapping.from, source)?, select(&mapping.to, shape)?);
    let count = |ranges: &[Range<usize>]| ranges.iter().map(Range::len).sum::<usize>();
    // A short line only loses its last values. In a table, the others would shift.
    let is_aligned = count(&from) == count(&to) || (is_source_line && is_line);
    is_aligned.then(|| from.into_iter().flatten().zip(to.into_iter().flatten()))
}

fn own_texts(node: &Node, stored: &[bool]) -> Result<Vec<Option<String>>> {
    let creation = node.creation()?;
    if !creation.external.is_empty() {
        return Err(Error::new(format!("{node} is text in external storage, which cannot be read")));
    }
    let texts =
        node.decoding(stored.len().saturating_mul(creation.value_bytes.min(256)), |dataset| raw::texts(dataset));
    let texts = texts.map_err(|cause| Error::new(format!("cannot read {node}: {cause}")))?;
    Ok(texts.into_iter().zip(stored).map(|(text, stored)| stored.then_some(text)).collect())
}

fn own_numbers(node: &Node, stored: &[bool]) -> Result<Vec<Option<f64>>> {
    if !node.is_text() {
        return Frames::read_list(node, stored);
    }
    let number =
        |text: String| text.parse().map_err(|_| Error::new(format!("cannot read {node}: '{text}' is not a number")));
    own_texts(node, stored)?.into_iter().map(|text| text.map(number).transpose()).collect()
}

/// A writer that chooses a fill value other than zero marks with it what it has not written. One number alone is stored
/// only when it is written.
fn is_fill(node: &Node, count: usize) -> Result<impl Fn(f64) -> bool> {
    let fill = node.creation()?.fill;
    Ok(move |value: f64| count > 1 && fill != 0.0 && (value == fill || (value.is_nan() && fill.is_nan())))
}

/// A motor may pass through the fill value, so that counts as written between a lower and a higher neighbour.
fn own_measurements(node: &Node, stored: &[bool]) -> Result<Vec<Option<f64>>> {
    let (mut values, is_fill) = (own_numbers(node, stored)?, is_fill(node, stored.len())?);
    // The writer may have stopped anywhere in the HDF5 chunk before one that is not stored.
    if node.creation()?.fill == 0.0 {
        for index in (1..values.len()).rev() {
            if values[index].is_none() {
                values[index - 1].take_if(|value| *value == 0.0);
            }
        }
    }
    let is_passed = |index: usize, value: f64| match (
        index.checked_sub(1).and_then(|before| values[before]),
        values.get(index + 1),
    ) {
        (Some(before), Some(&Some(after))) => (value - before) * (after - value) > 0.0,
        _ => false,
    };
    Ok((0..values.len())
        .map(|index| values[index].filter(|&value| !is_fill(value) || is_passed(index, value)))
        .collect())
}

/// Only at the end of the list does the fill value count as never written.
fn own_codes(node: &Node, stored: &[bool]) -> Result<Vec<Option<f64>>> {
    let (mut values, is_fill) = (own_numbers(node, stored)?, is_fill(node, stored.len())?);
    let written =
        values.iter().rposition(|value| value.is_some_and(|value| !is_fill(value))).map_or(0, |last| last + 1);
    values[written..].fill(None);
    Ok(values)
}
