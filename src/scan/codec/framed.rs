//! The LZ4 and bitshuffle filters: a header, then blocks that each start with their length.

use httomo_kernels::simd::Level;
use httomo_kernels::unshuffle;

use super::{CORRUPT, Compressor, Fault, take, take_big_endian};
use crate::scan::stack::room;

/// The decoded size and the size of a block.
fn header(from: &mut &[u8]) -> Result<[usize; 2], Fault> {
    Ok([take_big_endian(from, 8)?, take_big_endian(from, 4)?])
}

fn next_block<'a>(from: &mut &'a [u8]) -> Result<&'a [u8], Fault> {
    let len = take_big_endian(from, 4)?;
    take(from, len)
}

/// Returns how much of `to` it filled.
pub fn lz4(mut from: &[u8], to: &mut [u8]) -> Result<usize, Fault> {
    let [total, block] = header(&mut from)?;
    for place in to.get_mut(..total).ok_or(CORRUPT)?.chunks_mut(block.max(1)) {
        match next_block(&mut from)? {
            stored if stored.len() == place.len() => place.copy_from_slice(stored),
            stored => Compressor::Lz4.fill(stored, place)?,
        }
    }
    Ok(total)
}

/// Takes the filter's settings for the size of a value, the values in a block, and the compressor.
pub fn bitshuffle(
    mut from: &[u8],
    to: &mut [u8],
    spare: &mut Vec<u8>,
    [size, values, compressor]: [usize; 3],
) -> Result<usize, Fault> {
    let compressor = match compressor {
        0 => None,
        2 => Some(Compressor::Lz4),
        3 => Some(Compressor::Zstandard),
        other => return Err(format!("its compressor {other} is unknown")),
    };
    let size = size.max(1);
    let [total, block] = if compressor.is_some() { header(&mut from)? } else { [from.len(), values * size] };
    let block = if block > 0 { block } else { (8192 / size / 8 * 8).max(128) * size };
    let (shuffled, tail) = to.get_mut(..total).ok_or(CORRUPT)?.split_at_mut(total - total % (8 * size));
    for place in shuffled.chunks_mut(block) {
        if let Some(compressor) = compressor {
            let planes = room(spare, place.len());
            compressor.fill(next_block(&mut from)?, planes)?;
            unshuffle::bits(Level::new(), planes, place, size);
        } else {
            unshuffle::bits(Level::new(), take(&mut from, place.len())?, place, size);
        }
    }
    tail.copy_from_slice(take(&mut from, tail.len())?);
    Ok(total)
}
