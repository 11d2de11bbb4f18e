//! From the stored bytes of a strip or a tile to values in this machine's byte order.

use weezl::decode::Configuration;
use weezl::{BitOrder, LzwStatus};

use crate::scan::stack::room;

/// No compression here expands its data further.
const GREATEST_RATIO: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Lzw,
    Deflate,
    PackBits,
}

/// What each stored value is the difference from.
#[derive(Clone, Copy, PartialEq)]
pub enum Predictor {
    None,
    /// The value to its left, as an integer.
    Horizontal,
    /// Each row is split into planes of bytes, the highest first, and each byte is the difference from the one before.
    FloatingPoint,
}

/// What was done to the values of a page.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub compression: Compression,
    pub predictor: Predictor,
    /// Whether the bits of each stored byte are in reverse order, which is `FillOrder` 2.
    pub is_bit_reversed: bool,
    /// Whether the file's byte order is the opposite of this machine's.
    pub is_swapped: bool,
}

impl Encoding {
    pub fn compression_name(self) -> Option<&'static str> {
        match self.compression {
            Compression::None => None,
            Compression::Lzw => Some("LZW"),
            Compression::Deflate => Some("deflate"),
            Compression::PackBits => Some("PackBits"),
        }
    }

    /// Decodes `[rows, columns]` values of `size` bytes into `buffer`, and spoils `stored`. The last strip may
    /// have been padded to `most_rows`. None if the data are corrupt.
    pub fn decode<'a>(
        self,
        stored: &mut [u8],
        ([rows, columns], most_rows): ([usize; 2], usize),
        size: usize,
        buffer: &'a mut Vec<u8>,
        spare: &mut Vec<u8>,
    ) -> Option<&'a mut [u8]> {
        let (line, longest) = (columns * size, stored.len().saturating_mul(GREATEST_RATIO));
        if rows * line > longest {
            return None;
        }
        if self.is_bit_reversed {
            stored.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        let padded = room(buffer, (most_rows * line).min(longest));
        match self.compression {
            Compression::None => padded[..rows * line].copy_from_slice(stored.get(..rows * line)?),
            Compression::Lzw => expand_lzw(stored, &mut padded[..rows * line])?,
            Compression::PackBits => unpack_bits(stored, &mut padded[..rows * line])?,
            Compression::Deflate => {
                if libdeflater::Decompressor::new().zlib_decompress(stored, padded).ok()? < rows * line {
                    return None;
                }
            }
        }
        let values = &mut padded[..rows * line];
        for row in values.chunks_exact_mut(line) {
            match (self.predictor, size) {
                (Predictor::FloatingPoint, _) => join_planes(row, size, room(spare, line)),
                (_, 1) => self.restore::<1>(row),
                (_, 2) => self.restore::<2>(row),
                (_, 4) => self.restore::<4>(row),
                _ => self.restore::<8>(row),
            }
        }
        Some(values)
    }

    /// Undoes the byte order and the horizontal predictor in a row.
    fn restore<const SIZE: usize>(self, row: &mut [u8]) {
        let values = row.as_chunks_mut::<SIZE>().0;
        if self.is_swapped {
            values.iter_mut().for_each(|value| value.reverse());
        }
        if self.predictor == Predictor::Horizontal {
            let low = if cfg!(target_endian = "little") { 0..SIZE } else { 8 - SIZE..8 };
            let mut sum = 0u64;
            for value in values {
                let mut wide = [0; 8];
                wide[low.clone()].copy_from_slice(value);
                sum = sum.wrapping_add(u64::from_ne_bytes(wide));
                value.copy_from_slice(&sum.to_ne_bytes()[low.clone()]);
            }
        }
    }
}

/// Stops once `to` is full, since some writers leave out the code that ends the data.
fn expand_lzw(mut from: &[u8], mut to: &mut [u8]) -> Option<()> {
    let mut decoder = Configuration::with_tiff_size_switch(BitOrder::Msb, 8).with_yield_on_full_buffer(true).build();
    while !to.is_empty() {
        let step = decoder.decode_bytes(from, to);
        (from, to) = (&from[step.consumed_in..], &mut to[step.consumed_out..]);
        // The status says `NoProgress` whenever no input was taken, even if there was output.
        let is_stuck = matches!(step.status, Ok(LzwStatus::Done) | Err(_)) || step.consumed_in + step.consumed_out == 0;
        if is_stuck && !to.is_empty() {
            return None;
        }
    }
    Some(())
}

fn unpack_bits(mut from: &[u8], mut to: &mut [u8]) -> Option<()> {
    while !to.is_empty() {
        let code = from.split_off_first()?.cast_signed();
        if code == i8::MIN {
            continue;
        }
        let run = to.split_off_mut(..(usize::from(code.unsigned_abs()) + 1).min(to.len()))?;
        if code < 0 {
            run.fill(*from.split_off_first()?);
        } else {
            run.copy_from_slice(from.split_off(..run.len())?);
        }
    }
    Some(())
}

/// Undoes the floating-point predictor in a row. `planes` is as long.
fn join_planes(row: &mut [u8], size: usize, planes: &mut [u8]) {
    let mut sum = 0u8;
    for (byte, difference) in planes.iter_mut().zip(&*row) {
        sum = sum.wrapping_add(*difference);
        *byte = sum;
    }
    for (rank, plane) in planes.chunks_exact(row.len() / size).enumerate() {
        let place = if cfg!(target_endian = "little") { size - 1 - rank } else { rank };
        row.chunks_exact_mut(size).zip(plane).for_each(|(value, byte)| value[place] = *byte);
    }
}
