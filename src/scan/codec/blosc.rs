//! Blosc's chunk format, of which Blosc2's is an extension.

use httomo_kernels::simd::Level;
use httomo_kernels::unshuffle;

use super::{CORRUPT, Compressor, Fault, take};
use crate::scan::stack::room;

const BYTE_SHUFFLED: u8 = 0x01;
const UNCOMPRESSED: u8 = 0x02;
const BIT_SHUFFLED: u8 = 0x04;
const UNSPLIT: u8 = 0x10;

/// What was done to a block before it was compressed.
#[derive(Clone, Copy)]
enum Preparation {
    ByteShuffle,
    BitShuffle,
    Delta,
}

/// A chunk whose blocks can be decoded one by one.
pub struct Chunk<'a> {
    stored: &'a [u8],
    /// What follows the header.
    body: &'a [u8],
    flags: u8,
    extended: bool,
    /// The code of a value that fills the whole chunk, or 0.
    special: u8,
    preparations: Vec<Preparation>,
    /// The size of a value.
    pub size: usize,
    /// The decoded size of the chunk.
    pub total: usize,
    /// The decoded size of every block but the last.
    pub block: usize,
}

fn take_integer(from: &mut &[u8]) -> Result<i32, Fault> {
    Ok(take(from, 4)?.iter().rev().fold(0, |value, &byte| value << 8 | i32::from(byte)))
}

fn take_length(from: &mut &[u8]) -> Result<usize, Fault> {
    Ok(usize::try_from(take_integer(from)?).map_err(|_| CORRUPT)?)
}

impl<'a> Chunk<'a> {
    /// Reads the header.
    pub fn parse(stored: &'a [u8]) -> Result<Self, Fault> {
        let mut body = stored;
        let start = take(&mut body, 4)?;
        let (flags, size) = (start[2], usize::from(start[3]));
        let [total, block, length] = [take_length(&mut body)?, take_length(&mut body)?, take_length(&mut body)?];
        if size == 0 || block == 0 || length > stored.len() {
            return Err(CORRUPT.into());
        }
        let extended = flags & BYTE_SHUFFLED != 0 && flags & BIT_SHUFFLED != 0;
        let (codes, more_flags) = if extended {
            take(&mut body, 16).map(|extension| (extension[..6].to_vec(), extension[15]))?
        } else {
            (vec![flags & BYTE_SHUFFLED, (flags & BIT_SHUFFLED) >> 1], 0)
        };
        if more_flags & 1 != 0 {
            return Err("it was compressed with a dictionary, which is not supported".into());
        }
        let preparation = |code| match code {
            // Truncated precision has nothing to undo.
            0 | 4 => None,
            1 => Some(Ok(Preparation::ByteShuffle)),
            2 => Some(Ok(Preparation::BitShuffle)),
            3 => Some(Ok(Preparation::Delta)),
            _ => Some(Err(format!("its inner filter {code} is not supported"))),
        };
        let preparations = codes.into_iter().filter_map(preparation).collect::<Result<_, _>>()?;
        Ok(Self { stored, body, flags, extended, special: more_flags >> 4 & 7, preparations, size, total, block })
    }

    /// Whether later blocks are differences from the first.
    pub fn is_delta(&self) -> bool {
        self.preparations.iter().any(|preparation| matches!(preparation, Preparation::Delta))
    }

    /// Fills `to` with a block. `spare` is as long, and `first` is block 0 once that is decoded.
    pub fn decode_block(&self, index: usize, first: &[u8], to: &mut [u8], spare: &mut [u8]) -> Result<(), Fault> {
        if self.special != 0 {
            return repeat(self.special, self.size, self.body, to);
        }
        if self.flags & UNCOMPRESSED != 0 {
            to.copy_from_slice(self.body.get(index * self.block..index * self.block + to.len()).ok_or(CORRUPT)?);
            return Ok(());
        }
        // Each preparation moves the block to the other buffer, and the last must end in `to`.
        let (mut here, mut there) = if self.preparations.len().is_multiple_of(2) { (to, spare) } else { (spare, to) };
        self.expand(index, here)?;
        for preparation in self.preparations.iter().rev() {
            match preparation {
                Preparation::ByteShuffle => unshuffle::bytes(Level::new(), here, there, self.size),
                Preparation::BitShuffle if self.extended || (here.len() / self.size).is_multiple_of(8) => {
                    unshuffle::bits(Level::new(), here, there, self.size);
                }
                Preparation::BitShuffle => there.copy_from_slice(here),
                Preparation::Delta => undo_delta(here, there, self.size, (index > 0).then_some(first)),
            }
            std::mem::swap(&mut here, &mut there);
        }
        Ok(())
    }

    fn expand(&self, index: usize, to: &mut [u8]) -> Result<(), Fault> {
        let compressor = match self.flags >> 5 {
            0 => Compressor::BloscLz,
            1 => Compressor::Lz4,
            2 => Compressor::Snappy,
            3 => Compressor::Zlib,
            4 => Compressor::Zstandard,
            _ => return Err("its inner compressor is not supported".into()),
        };
        let start = take_length(&mut self.body.get(4 * index..).ok_or(CORRUPT)?)?;
        let mut from = self.stored.get(start..).ok_or(CORRUPT)?;
        let may_split = self.extended || (self.size <= 16 && self.block / self.size >= 128);
        let split = may_split && self.flags & UNSPLIT == 0 && to.len() == self.block;
        for stream in to.chunks_mut((to.len() / if split { self.size } else { 1 }).max(1)) {
            match take_integer(&mut from)? {
                0 if self.extended => stream.fill(0),
                run @ -255..0 if self.extended && take(&mut from, 1)? == [1] => stream.fill(-run as u8),
                ..=0 => return Err(CORRUPT.into()),
                len if len as usize == stream.len() => stream.copy_from_slice(take(&mut from, stream.len())?),
                len => compressor.fill(take(&mut from, len as usize)?, stream)?,
            }
        }
        Ok(())
    }
}

/// Fills `to` with the value that a special code stands for.
pub fn repeat(code: u8, size: usize, mut stored: &[u8], to: &mut [u8]) -> Result<(), Fault> {
    let value: &[u8] = match (code, size) {
        (1, _) => &[0],
        (2, 4) => &f32::NAN.to_le_bytes(),
        (2, 8) => &f64::NAN.to_le_bytes(),
        (3, _) => take(&mut stored, size)?,
        _ => return Err("it was never filled".into()),
    };
    to.iter_mut().zip(value.iter().cycle()).for_each(|(to, byte)| *to = *byte);
    Ok(())
}

/// The first block holds each value XOR the one before it, and later ones XOR the first block's.
fn undo_delta(from: &[u8], to: &mut [u8], size: usize, first: Option<&[u8]>) {
    let width = if [2, 4].contains(&size) {
        size
    } else if size.is_multiple_of(8) {
        8
    } else {
        1
    };
    to.copy_from_slice(from);
    match first {
        Some(first) => to.iter_mut().zip(first).for_each(|(to, first)| *to ^= first),
        None => (width..to.len()).for_each(|index| to[index] ^= to[index - width]),
    }
}

/// Returns how much of `to` it filled.
pub fn decode(from: &[u8], to: &mut [u8], spare: &mut Vec<u8>) -> Result<usize, Fault> {
    let chunk = Chunk::parse(from)?;
    let (first, rest) = to.get_mut(..chunk.total).ok_or(CORRUPT)?.split_at_mut(chunk.block.min(chunk.total));
    chunk.decode_block(0, &[], first, room(spare, first.len()))?;
    for (index, place) in (1..).zip(rest.chunks_mut(chunk.block)) {
        chunk.decode_block(index, first, place, room(spare, place.len()))?;
    }
    Ok(chunk.total)
}
