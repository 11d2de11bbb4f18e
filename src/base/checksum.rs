//! Checksums, by which a resume verifies what an earlier attempt wrote.

use std::fs::File;
use std::io::Result as IoResult;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Range};
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

const READ_BYTES: usize = 32 << 10;

/// The checksum of some runs of bytes, each at its place. The runs may be added in any order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum(u32);

impl Checksum {
    /// For one run of bytes. `place` is any number that tells it from the other runs.
    pub fn of(place: u64, bytes: &[u8]) -> Self {
        Self(crc32c::crc32c(&place.to_le_bytes())).extended(bytes)
    }

    /// The same for a run of bytes in a file. It fails if the file is too short.
    pub fn read(place: u64, file: &File, range: Range<u64>) -> IoResult<Self> {
        let (mut checksum, mut buffer) = (Self::of(place, &[]), [0; READ_BYTES]);
        for start in range.clone().step_by(READ_BYTES) {
            let bytes = &mut buffer[..(range.end - start).min(READ_BYTES as u64) as usize];
            file.read_exact_at(bytes, start)?;
            checksum = checksum.extended(bytes);
        }
        Ok(checksum)
    }

    /// The checksum of a single run, after `bytes` have been appended to it.
    pub fn extended(self, bytes: &[u8]) -> Self {
        Self(crc32c::crc32c_append(self.0, bytes))
    }

    /// The same for `len` bytes by which the default checksum was extended, so that threads can share the work.
    pub fn followed_by(self, next: Self, len: usize) -> Self {
        Self(crc32c::crc32c_combine(self.0, next.0, len))
    }
}

impl Add for Checksum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl AddAssign for Checksum {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Checksum {
    fn sum<I: Iterator<Item = Self>>(checksums: I) -> Self {
        checksums.fold(Self::default(), Add::add)
    }
}
