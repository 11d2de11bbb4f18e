//! HDF5's filters, undone on our own threads.

mod blosc;
mod blosc2;
mod framed;
mod lz;

use std::fmt;

use httomo_kernels::simd::Level;
use httomo_kernels::unshuffle;

use super::stack::{Scratch, room};

/// Why a stored chunk cannot be decoded.
type Fault = String;

const CORRUPT: &str = "its data are corrupt";
/// Enough for Zstandard's decoder, which is the largest.
const DECODER_STATE: usize = 256 << 10;
const LONGEST_LZ4_BLOCK: usize = 0x7e00_0000;

const GZIP: i32 = 1;
const SHUFFLE: i32 = 2;
const FLETCHER32: i32 = 3;
const LZF: i32 = 32000;
const BLOSC: i32 = 32001;
const LZ4: i32 = 32004;
const BITSHUFFLE: i32 = 32008;
const ZSTANDARD: i32 = 32015;
const BLOSC2: i32 = 32026;

/// A stage of a dataset's filter pipeline.
#[derive(Debug, Clone)]
pub struct Filter {
    /// Its registered number.
    pub id: i32,
    /// What the file calls it.
    pub name: String,
    /// Its settings.
    pub values: Vec<u32>,
}

impl Filter {
    fn own_name(&self) -> Option<&'static str> {
        Some(match self.id {
            GZIP => "gzip",
            SHUFFLE => "shuffle",
            FLETCHER32 => "Fletcher32",
            LZF => "LZF",
            BLOSC => "Blosc",
            LZ4 => "LZ4",
            BITSHUFFLE => "bitshuffle",
            ZSTANDARD => "Zstandard",
            BLOSC2 => "Blosc2",
            _ => return None,
        })
    }

    /// Whether [`decode`] knows it.
    pub fn is_built_in(&self) -> bool {
        self.own_name().is_some()
    }

    /// Returns how much of `to` it filled.
    fn undo(&self, from: &[u8], to: &mut [u8], spare: &mut Vec<u8>) -> Result<usize, Fault> {
        let value = |index: usize| self.values.get(index).map_or(0, |&value| value as usize);
        match self.id {
            GZIP => Compressor::Zlib.expand(from, to),
            SHUFFLE => {
                unshuffle::bytes(Level::new(), from, to.get_mut(..from.len()).ok_or(CORRUPT)?, value(0));
                Ok(from.len())
            }
            LZF => Compressor::Lzf.expand(from, to),
            BLOSC => blosc::decode(from, to, spare),
            LZ4 => framed::lz4(from, to),
            BITSHUFFLE => framed::bitshuffle(from, to, spare, [value(2), value(3), value(4)]),
            ZSTANDARD => Compressor::Zstandard.expand(from, to),
            BLOSC2 => blosc2::decode(from, to, spare),
            _ => Err(format!("it needs {self}")),
        }
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.own_name(), self.name.split(';').next().unwrap_or_default()) {
            (Some(name), _) => f.write_str(name),
            (None, "") => write!(f, "filter {}", self.id),
            (None, name) => write!(f, "filter {} ({name})", self.id),
        }
    }
}

/// The size of each buffer for a chunk of `bytes`. Noise grows a little when compressed.
pub fn buffer_size(bytes: usize) -> usize {
    bytes + bytes / 32 + 1024
}

/// The most that a thread allocates for chunks of `bytes`.
pub fn memory(filters: &[Filter], bytes: usize) -> usize {
    // At worst a block is the whole chunk.
    let buffers = |filter: &Filter| match filter.id {
        BLOSC2 => 5,
        BLOSC | BITSHUFFLE => 3,
        _ => 2,
    };
    filters.iter().map(buffers).max().unwrap_or(1) * buffer_size(bytes) + DECODER_STATE
}

/// Decodes the first `stored` bytes of the first buffer to a chunk of `bytes`. A set bit of
/// `skipped` marks a filter that this chunk did not go through.
pub fn decode<'a>(
    filters: &[Filter],
    skipped: u32,
    [stored, bytes]: [usize; 2],
    [from, to, spare]: &'a mut Scratch,
) -> Result<&'a [u8], Fault> {
    let mut len = stored;
    for (_, filter) in filters.iter().enumerate().rev().filter(|(index, _)| skipped >> index & 1 == 0) {
        if filter.id == FLETCHER32 {
            len = without_checksum(&from[..len])?;
        } else {
            let undone = filter.undo(&from[..len], room(to, buffer_size(bytes)), spare);
            len = undone.map_err(|fault| format!("{fault} ({filter})"))?;
            std::mem::swap(from, to);
        }
    }
    if len == bytes { Ok(&from[..len]) } else { Err(format!("{CORRUPT} ({len} bytes instead of {bytes})")) }
}

/// The length of the data in front of a Fletcher checksum that matches them.
fn without_checksum(stored: &[u8]) -> Result<usize, Fault> {
    let (data, &[a, b, c, d]) = stored.split_last_chunk().ok_or(CORRUPT)?;
    let (mut low, mut high) = (0u64, 0u64);
    for part in data.chunks(1 << 20) {
        let (words, odd) = part.as_chunks();
        for word in words.iter().copied().chain(odd.iter().map(|&byte| [byte, 0])) {
            low += u64::from(u16::from_be_bytes(word));
            high += low;
        }
        (low, high) = (low % 65535, high % 65535);
    }
    // HDF5 before 1.6.3 wrote each half the other way round.
    let matches = |halves: [[u8; 2]; 2]| halves.map(|half| u64::from(u16::from_le_bytes(half)) % 65535) == [low, high];
    if matches([[a, b], [c, d]]) || matches([[b, a], [d, c]]) {
        Ok(data.len())
    } else {
        Err(format!("{CORRUPT} (the Fletcher32 checksum differs)"))
    }
}

/// A format of compressed bytes.
#[derive(Debug, Clone, Copy)]
enum Compressor {
    BloscLz,
    Lz4,
    Lzf,
    Snappy,
    Zlib,
    Zstandard,
}

impl Compressor {
    /// Returns how much of `to` it filled.
    fn expand(self, from: &[u8], to: &mut [u8]) -> Result<usize, Fault> {
        let filled = match self {
            Self::BloscLz => lz::expand::<true>(from, to),
            Self::Lz4 => lz4::block::decompress_to_buffer(from, Some(to.len().min(LONGEST_LZ4_BLOCK) as i32), to).ok(),
            Self::Lzf => lz::expand::<false>(from, to),
            Self::Snappy => snap::raw::Decoder::new().decompress(from, to).ok(),
            Self::Zlib => libdeflater::Decompressor::new().zlib_decompress(from, to).ok(),
            Self::Zstandard => zstd::zstd_safe::decompress(to, from).ok(),
        };
        Ok(filled.ok_or(CORRUPT)?)
    }

    /// Expands data of a known size.
    fn fill(self, from: &[u8], to: &mut [u8]) -> Result<(), Fault> {
        if self.expand(from, to)? == to.len() { Ok(()) } else { Err(CORRUPT.into()) }
    }
}

/// Takes the next `len` bytes.
fn take<'a>(from: &mut &'a [u8], len: usize) -> Result<&'a [u8], Fault> {
    Ok(from.split_off(..len).ok_or(CORRUPT)?)
}

/// Takes a big-endian integer of `len` bytes.
fn take_big_endian(from: &mut &[u8], len: usize) -> Result<usize, Fault> {
    Ok(take(from, len)?.iter().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}
