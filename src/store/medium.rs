//! Bytes that are appended and later read back, in RAM or in a scratch file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use httomo_kernels::buffer::Buffer;

use crate::base::checksum::Checksum;
use crate::base::error::{FileResult, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    Ram,
    Disk,
}

pub struct Medium {
    backing: Backing,
    len: usize,
    /// The checksum of all its bytes, if a later attempt may read them.
    checksum: Option<Checksum>,
}

enum Backing {
    Ram(Buffer<u8>),
    Disk { file: Arc<File>, folder: PathBuf },
}

impl Medium {
    /// In RAM it holds `capacity` bytes and no more. A file has no name, so the system removes it
    /// however the process ends.
    pub fn new(location: Location, capacity: usize, folder: &Path) -> Result<Self> {
        Ok(match location {
            Location::Ram => Self { backing: Backing::Ram(Buffer::zeroed(capacity)), len: 0, checksum: None },
            Location::Disk => {
                Self::on(tempfile::tempfile_in(folder).cannot("make a scratch file in", folder)?, folder, 0)
            }
        })
    }

    /// An empty file that outlives the process.
    pub fn named(path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(path);
        let file = File::options().read(true).write(true).create(true).truncate(true).open(path);
        let checksum = Some(Checksum::of(0, &[]));
        Ok(Self { checksum, ..Self::on(file.cannot("make a scratch file in", folder)?, folder, 0) })
    }

    /// What an earlier process left, if its first `len` bytes still have that checksum.
    pub fn left(path: &Path, len: usize, checksum: Checksum) -> Option<Self> {
        let file = File::open(path).ok()?;
        let is_intact = Checksum::read(0, &file, 0..len as u64).ok()? == checksum;
        is_intact.then_some(Self::on(file, path.parent()?, len))
    }

    fn on(file: File, folder: &Path, len: usize) -> Self {
        Self { backing: Backing::Disk { file: Arc::new(file), folder: folder.to_owned() }, len, checksum: None }
    }

    pub fn file(&self) -> Option<&Arc<File>> {
        match &self.backing {
            Backing::Ram(_) => None,
            Backing::Disk { file, .. } => Some(file),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn checksum(&self) -> Checksum {
        self.checksum.unwrap_or_default()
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
        self.checksum = self.checksum.map(|checksum| checksum.extended(bytes));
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
