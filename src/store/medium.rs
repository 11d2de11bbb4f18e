//! Bytes that are appended and later read back, in RAM or in a scratch file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use httomo_kernels::buffer::Buffer;

use crate::error::{FileResult, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    Ram,
    Disk,
}

pub struct Medium {
    backing: Backing,
    len: usize,
}

enum Backing {
    Ram(Buffer<u8>),
    /// The file has no name, so the system removes it however the process ends.
    Disk {
        file: File,
        folder: PathBuf,
    },
}

impl Medium {
    /// In RAM it holds `capacity` bytes and no more.
    pub fn new(location: Location, capacity: usize, folder: &Path) -> Result<Self> {
        let backing = match location {
            Location::Ram => Backing::Ram(Buffer::zeroed(capacity)),
            Location::Disk => Backing::Disk {
                file: tempfile::tempfile_in(folder).cannot("make a scratch file in", folder)?,
                folder: folder.to_owned(),
            },
        };
        Ok(Self { backing, len: 0 })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Gives the place to read them from.
    pub fn append(&mut self, bytes: &[u8]) -> Result<Range<usize>> {
        let range = self.len..self.len + bytes.len();
        match &mut self.backing {
            Backing::Ram(buffer) => buffer[range.clone()].copy_from_slice(bytes),
            Backing::Disk { file, folder } => {
                file.write_all_at(bytes, range.start as u64).cannot("write the scratch file in", folder)?
            }
        }
        self.len = range.end;
        Ok(range)
    }

    /// `staging` is used for bytes that are not in RAM.
    pub fn read<'a>(&'a self, range: Range<usize>, staging: &'a mut Vec<u8>) -> httomo_api::Result<&'a [u8]> {
        match &self.backing {
            Backing::Ram(buffer) => Ok(&buffer[range]),
            Backing::Disk { file, folder } => {
                if staging.len() < range.len() {
                    *staging = Vec::new();
                    *staging = vec![0; range.len()];
                }
                let bytes = &mut staging[..range.len()];
                let failed = |error| {
                    httomo_api::Error::new(format!("cannot read the scratch file in {}: {error}", folder.display()))
                };
                file.read_exact_at(bytes, range.start as u64).map_err(failed)?;
                Ok(bytes)
            }
        }
    }
}
