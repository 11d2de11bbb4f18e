//! Bytes that are appended and later read back, in RAM or in a scratch file.

use std::fs::File;
use std::io::IoSliceMut;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use httomo_kernels::buffer::Buffer;
use httomo_kernels::workspaces::Workspaces;
use rayon::prelude::*;

use crate::base::checksum::Checksum;
use crate::base::error::{FileResult, Result};
use crate::base::vectored;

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
    Disk { file: Arc<File>, folder: PathBuf, staging: Workspaces<Vec<u8>> },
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
        let backing = Backing::Disk { file: Arc::new(file), folder: folder.to_owned(), staging: Workspaces::default() };
        Self { backing, len, checksum: None }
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
            Backing::Disk { file, folder, .. } => {
                file.write_all_at(bytes, range.start as u64).cannot("write the scratch file in", folder)?
            }
        }
        self.len = range.end;
        self.checksum = self.checksum.map(|checksum| checksum.extended(bytes));
        Ok(range)
    }

    /// Appends `len` bytes on all threads of the pool. `fill` makes each piece, given its offset among them.
    pub fn append_pieces(
        &mut self,
        len: usize,
        piece_bytes: usize,
        fill: impl Fn(usize, &mut [u8]) + Sync,
    ) -> Result<()> {
        let (end, is_checked) = (self.len, self.checksum.is_some());
        match &mut self.backing {
            Backing::Ram(buffer) => {
                let pieces = buffer[end..end + len].par_chunks_mut(piece_bytes);
                pieces.enumerate().for_each(|(index, piece)| fill(index * piece_bytes, piece));
            }
            Backing::Disk { file, folder, staging } => {
                let write = |offset: usize, staging: &mut Vec<u8>| -> Result<_> {
                    let piece = &mut staging[..piece_bytes.min(len - offset)];
                    fill(offset, piece);
                    file.write_all_at(piece, (end + offset) as u64).cannot("write the scratch file in", folder)?;
                    Ok(is_checked.then(|| (Checksum::default().extended(piece), piece.len())))
                };
                let join = |first: Option<(Checksum, usize)>, next: Option<(Checksum, usize)>| {
                    Ok(first.zip(next).map(|(a, b)| (a.0.followed_by(b.0, b.1), a.1 + b.1)).or(first).or(next))
                };
                let added = (0..len).into_par_iter().step_by(piece_bytes);
                let added = added.map(|offset| staging.with(|| vec![0; piece_bytes], |staging| write(offset, staging)));
                if let Some((added, len)) = added.try_reduce(|| None, join)? {
                    self.checksum = self.checksum.map(|checksum| checksum.followed_by(added, len));
                }
            }
        }
        self.len += len;
        Ok(())
    }

    /// Frees what appending has needed.
    pub fn finish(&mut self) {
        if let Backing::Disk { staging, .. } = &mut self.backing {
            *staging = Workspaces::default();
        }
    }

    /// Fills `buffers` in turn with the bytes from `offset` on.
    pub fn read_at(&self, mut offset: usize, buffers: &mut [IoSliceMut<'_>]) -> httomo_api::Result<()> {
        match &self.backing {
            Backing::Ram(bytes) => {
                for buffer in buffers {
                    let range = offset..offset + buffer.len();
                    offset = range.end;
                    buffer.copy_from_slice(&bytes[range]);
                }
            }
            Backing::Disk { file, folder, .. } => {
                vectored::read_exact_at(file, offset as u64, buffers).map_err(|error| {
                    httomo_api::Error::new(format!("cannot read the scratch file in {}: {error}", folder.display()))
                })?
            }
        }
        Ok(())
    }

    /// The bytes that [`append`](Self::append) has put there.
    pub fn read(&self, range: Range<usize>) -> httomo_api::Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        self.read_at(range.start, &mut [IoSliceMut::new(&mut bytes)])?;
        Ok(bytes)
    }
}
