//! Which values of a dataset that holds its own are really stored.

use std::ops::Range;

use httomo_api::{Error, Result};

use super::external::External;
use super::{Node, raw, size, watch};

/// For a dataset without HDF5 chunks, the values that are not stored, with the reasons.
pub fn missing(node: &Node, external: Option<&External>) -> Result<Vec<(Range<usize>, String)>> {
    let creation = node.creation()?;
    let (count, value_bytes) = (size(&creation.shape), creation.value_bytes.max(1));
    if let Some(external) = external {
        let values = |bytes: Range<usize>| bytes.start / value_bytes..bytes.end.div_ceil(value_bytes);
        return Ok(external.missing().map(|(bytes, reason)| (values(bytes), reason)).collect());
    }
    let (bytes, offset) = node.dataset(|dataset| Ok((dataset.storage_size() as usize, dataset.offset())))?;
    // Text of variable length has another size in the file than in memory.
    if bytes != 0 && bytes != count.saturating_mul(value_bytes) && !node.is_text() {
        let shape = &creation.shape;
        return Err(Error::new(format!("{node} has {bytes} bytes for the shape {shape:?}, so the file is damaged")));
    }
    let length = node.input.plain.metadata().map_or(0, |metadata| metadata.len());
    let present = offset.map_or(bytes, |offset| bytes.min(length.saturating_sub(offset) as usize)) / value_bytes;
    Ok(Vec::from_iter((present < count).then(|| (present..count, format!("missing or truncated in {node}")))))
}

/// Whether the HDF5 chunk that starts at `origin` is stored.
pub fn has_chunk(node: &Node, origin: &[u64]) -> bool {
    node.decoding(0, |dataset| Ok(raw::chunk_size(dataset, origin) > 0)).unwrap_or(false)
}

/// HDF5 tells the size that an unfiltered chunk should have, but reads as much as its index says, into our buffer. So the
/// index of up to `count` chunks must agree that each has this many `bytes`.
pub fn check_chunk_sizes(node: &Node, count: usize, bytes: usize) -> Result<()> {
    const ENTRY_BYTES: usize = 8;
    let totals = |dataset: &hdf5::Dataset| Ok((dataset.num_chunks().unwrap_or(0), dataset.storage_size() as usize));
    match node.decoding(count.saturating_mul(ENTRY_BYTES), totals) {
        Ok((stored, total)) if stored.checked_mul(bytes) == Some(total) => Ok(()),
        _ => Err(Error::new(format!(
            "the index of the HDF5 chunks of {node} gives wrong sizes. {}",
            watch::advice(node.input.subject.has_writer)
        ))),
    }
}

/// For each value of a list, whether it is stored. External storage that is missing or short is an error.
pub fn stored_values(node: &Node) -> Result<Vec<bool>> {
    let creation = node.creation()?;
    let (shape, count) = (&creation.shape, size(&creation.shape));
    let Some(chunk) = &creation.chunk else {
        let (external, mut stored) = (External::of(node)?, vec![true; count]);
        for (values, reason) in missing(node, external.as_ref())? {
            if external.is_some() {
                return Err(Error::new(format!("cannot read {node}: {reason}")));
            }
            stored[values].fill(false);
        }
        return Ok(stored);
    };
    let (mut stored, mut origin) = (Vec::with_capacity(count), vec![0; shape.len()]);
    for index in 0..count {
        // The first value of its HDF5 chunk, which is the only one that HDF5 is asked about.
        let (mut first, mut step) = (0, 1);
        for axis in (0..shape.len()).rev() {
            let start = index / step % shape[axis] / chunk[axis] * chunk[axis];
            origin[axis] = start as u64;
            first += start * step;
            step *= shape[axis];
        }
        stored.push(if first == index { has_chunk(node, &origin) } else { stored[first] });
    }
    Ok(stored)
}
