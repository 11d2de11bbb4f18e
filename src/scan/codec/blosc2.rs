//! The Blosc2 filter: a frame with a MessagePack header and one chunk, whose blocks may be boxes.

use super::blosc::{self, Chunk};
use super::{CORRUPT, Fault, take, take_big_endian};
use crate::scan::stack::room;

/// Takes a MessagePack integer of `len` bytes.
fn take_packed(from: &mut &[u8], len: usize) -> Result<usize, Fault> {
    take(from, 1)?;
    take_big_endian(from, len)
}

/// How a chunk is cut into boxes, with the last axis in values.
struct Boxes {
    array: Vec<usize>,
    chunk: Vec<usize>,
    block: Vec<usize>,
}

impl Boxes {
    /// From the `b2nd` metalayer of a frame's header, if there is one.
    fn parse(header: &[u8]) -> Result<Option<Self>, Fault> {
        const KEY: &[u8] = b"\xa4b2nd";
        let Some(key) = header.windows(KEY.len()).position(|window| window == KEY) else { return Ok(None) };
        let start = take_packed(&mut &header[key + KEY.len()..], 4)?;
        let mut layer = header.get(start..).ok_or(CORRUPT)?;
        // The layer's length, the mark of an array and a version come before the number of axes.
        let axes = take(&mut layer, 8)?[7];
        let mut shape = |len| {
            take(&mut layer, 1)?;
            let shape = (0..axes).map(|_| take_packed(&mut layer, len)).collect::<Result<Vec<_>, Fault>>()?;
            let count = shape.iter().try_fold(1u32, |count, &len| count.checked_mul(len.try_into().ok()?));
            if axes == 0 || count.is_none_or(|count| count == 0) { Err(Fault::from(CORRUPT)) } else { Ok(shape) }
        };
        Ok(Some(Self { array: shape(8)?, chunk: shape(4)?, block: shape(4)? }))
    }

    /// Copies a block to its place in the array, leaving out what overhangs it.
    fn place(&self, index: usize, block: &[u8], size: usize, to: &mut [u8]) {
        let last = self.array.len() - 1;
        for (line, values) in block.chunks_exact(self.block[last] * size).enumerate() {
            let (mut index, mut within) = (index, line * self.block[last]);
            let (mut offset, mut stride, mut len) = (0, size, values.len());
            for axis in (0..=last).rev() {
                let across = self.chunk[axis].div_ceil(self.block[axis]);
                let position = index % across * self.block[axis] + within % self.block[axis];
                let left = self.array[axis].saturating_sub(position);
                len = if axis == last || left == 0 { len.min(left * size) } else { len };
                (offset, stride) = (offset + position * stride, stride * self.array[axis]);
                (index, within) = (index / across, within / self.block[axis]);
            }
            if len > 0 {
                to[offset..][..len].copy_from_slice(&values[..len]);
            }
        }
    }
}

/// Returns how much of `to` it filled.
pub fn decode(from: &[u8], to: &mut [u8], spare: &mut Vec<u8>) -> Result<usize, Fault> {
    let mut fields = from.strip_prefix(b"\x9e\xa8b2frame\0").ok_or(CORRUPT)?;
    let (header, stored) = from.split_at_checked(take_packed(&mut fields, 4)?).ok_or(CORRUPT)?;
    // The frame's length and flags.
    take(&mut fields, 14)?;
    let [decoded, compressed] = [take_packed(&mut fields, 8)?, take_packed(&mut fields, 8)?];
    let size = take_packed(&mut fields, 4)?;
    let boxes = Boxes::parse(header)?;
    let total = boxes.as_ref().map_or(decoded, |boxes| boxes.array.iter().product::<usize>() * size);
    let to = to.get_mut(..total).ok_or(CORRUPT)?;
    if compressed == 0 {
        // There is no chunk, only the index, whose one entry says what value to repeat.
        let mut entry = [0; 8];
        blosc::decode(stored, &mut entry, spare)?;
        return blosc::repeat(entry[7] & 7, size, &[], to).map(|()| total);
    }
    let Some(boxes) = boxes else { return blosc::decode(stored, to, spare) };
    let chunk = Chunk::parse(stored)?;
    let blocks: usize = boxes.chunk.iter().zip(&boxes.block).map(|(chunk, block)| chunk.div_ceil(*block)).product();
    let covered = boxes.chunk.iter().zip(&boxes.array).all(|(chunk, array)| chunk >= array);
    let fits = chunk.block == boxes.block.iter().product::<usize>() * size && chunk.total == blocks * chunk.block;
    if !covered || !fits || chunk.size != size || chunk.block > 8 * total {
        return Err("it is not one whole chunk".into());
    }
    let (block, rest) = room(spare, (2 + usize::from(chunk.is_delta())) * chunk.block).split_at_mut(chunk.block);
    let (other, first) = rest.split_at_mut(chunk.block);
    for index in 0..blocks {
        chunk.decode_block(index, first, block, other)?;
        if index == 0 && chunk.is_delta() {
            first.copy_from_slice(block);
        }
        boxes.place(index, block, size, to);
    }
    Ok(total)
}
