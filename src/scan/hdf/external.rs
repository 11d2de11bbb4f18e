//! External storage: values that lie in files which are not HDF5. HDF5 would read zeros past the end of one.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use httomo_api::Result;

use super::search::{self, Reference};
use super::{Node, size};
use crate::scan::stack::plain;

/// The bytes of a dataset, in pieces.
pub struct External(Vec<Piece>);

struct Piece {
    /// Its place among the dataset's bytes.
    bytes: Range<usize>,
    /// Its file, or why that cannot be had.
    path: Result<PathBuf, String>,
    /// Where it starts in that file.
    offset: u64,
}

impl External {
    /// Finds the files of a dataset. None if it has no external storage.
    pub fn of(node: &Node) -> Result<Option<Self>> {
        let creation = node.creation()?;
        if creation.external.is_empty() {
            return Ok(None);
        }
        let total = size(&creation.shape).saturating_mul(creation.value_bytes);
        let (mut pieces, mut start) = (Vec::new(), 0);
        for stretch in &creation.external {
            let end = total.min((stretch.size as usize).saturating_add(start));
            // Files may be declared for frames that were never taken.
            if start == end {
                continue;
            }
            let found = search::find(Reference::ExternalStorage, &node.input.path, &stretch.name);
            node.files.note_use(&node.input, &found);
            let path = found.map(|found| found.path).map_err(|error| error.message);
            pieces.push(Piece { bytes: start..end, path, offset: stretch.offset });
            start = end;
        }
        if start < total {
            pieces.push(Piece { bytes: start..total, path: Err(format!("{node} names no file for them")), offset: 0 });
        }
        Ok(Some(Self(pieces)))
    }

    /// The dataset's bytes that its files lack, with the reasons.
    pub fn missing(&self) -> impl Iterator<Item = (Range<usize>, String)> {
        self.0.iter().filter_map(|Piece { bytes, path, offset }| match path {
            Err(reason) => Some((bytes.clone(), reason.clone())),
            Ok(path) => {
                let length = path.metadata().map_or(0, |metadata| metadata.len());
                let present = length.saturating_sub(*offset) as usize;
                let reason = || format!("{} is truncated: it ends after {length} bytes", path.display());
                (present < bytes.len()).then(|| (bytes.start + present..bytes.end, reason()))
            }
        })
    }

    /// Fills `memory` with the dataset's bytes from `start` on. No file stays open, since there may be thousands.
    pub fn read(&self, start: usize, memory: &mut [u8]) -> Result<(), String> {
        let end = start + memory.len();
        let first = self.0.partition_point(|piece| piece.bytes.end <= start);
        for piece in self.0[first..].iter().take_while(|piece| piece.bytes.start < end) {
            let (path, from) = (piece.path.as_ref()?, start.max(piece.bytes.start));
            let part = &mut memory[from - start..end.min(piece.bytes.end) - start];
            let offset = piece.offset.saturating_add((from - piece.bytes.start) as u64);
            let read = File::open(path).and_then(|file| file.read_exact_at(part, offset));
            read.map_err(|error| format!("{}: {}", path.display(), plain::cause(error)))?;
        }
        Ok(())
    }
}
