//! A scratch file for what a run keeps until it ends, and would otherwise hold more and more of in memory.

use std::fmt;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::chunks::blocks;
use crate::base::error::{Error, Result};
use crate::cluster::Cluster;
use crate::store::{Location, Medium};

/// The most that one rank sends to another at once.
const PIECE_BYTES: usize = 64 << 10;

/// Its clones share the file, which goes with the last of them.
#[derive(Clone)]
pub struct Spool(Arc<Mutex<Medium>>);

/// Some bytes of a spool. If they are text, displaying them gives that text.
#[derive(Clone)]
pub struct Spooled {
    spool: Spool,
    range: Range<usize>,
}

impl Spool {
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Medium::new(Location::Disk, 0, folder)?))))
    }

    pub fn len(&self) -> usize {
        self.0.lock().len()
    }

    pub fn append(&self, bytes: &[u8]) -> Result<Spooled> {
        Ok(self.part(self.0.lock().append(bytes)?))
    }

    pub fn part(&self, range: Range<usize>) -> Spooled {
        Spooled { spool: self.clone(), range }
    }

    /// On rank 0, the `parts` of all ranks in their order, with those of the others copied into this spool.
    /// Elsewhere none. All ranks call this.
    pub fn gather(&self, mut parts: Vec<Spooled>, cluster: &dyn Cluster) -> Result<Vec<Spooled>> {
        let lengths = cluster.collect(&parts.iter().map(|part| part.range.len()).collect::<Vec<_>>())?;
        if !cluster.is_root() {
            for Spooled { spool, range } in parts {
                for piece in blocks(range, PIECE_BYTES) {
                    cluster.exchange(0, &spool.part(piece).to_vec()?, 0, &mut []);
                }
            }
            return Ok(Vec::new());
        }
        for (rank, lengths) in lengths.into_iter().enumerate().skip(1) {
            for length in lengths {
                let start = self.len();
                for piece in blocks(0..length, PIECE_BYTES) {
                    let mut bytes = vec![0; piece.len()];
                    cluster.exchange(rank, &[], rank, &mut bytes);
                    self.append(&bytes)?;
                }
                parts.push(self.part(start..start + length));
            }
        }
        Ok(parts)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|_| bytes.len()).map_err(|error| io::Error::other(error.to_string()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Spooled {
    /// All that `write` writes, in a spool of its own.
    pub fn written(folder: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let spool = Spool::new(folder)?;
        let mut out = BufWriter::new(spool.clone());
        write(&mut out).and_then(|()| out.flush()).map_err(|error| Error::new(error.to_string()))?;
        Ok(spool.part(0..spool.len()))
    }

    pub fn to_vec(&self) -> Result<Vec<u8>> {
        Ok(self.spool.0.lock().read(self.range.clone())?)
    }

    pub fn reader(&self) -> impl BufRead + use<> {
        BufReader::new(self.clone())
    }
}

impl Read for Spooled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range { start, end } = self.range;
        let piece = self.spool.part(start..end.min(start + buffer.len()));
        let bytes = piece.to_vec().map_err(|error| io::Error::other(error.to_string()))?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.range.start += bytes.len();
        Ok(bytes.len())
    }
}

impl fmt::Display for Spooled {
    /// The end of the last line is left out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, line) in self.reader().lines().enumerate() {
            let separator = if index == 0 { "" } else { "\n" };
            match line {
                Ok(line) => write!(f, "{separator}{line}")?,
                Err(error) => return write!(f, "{separator}The rest is lost: {error}"),
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Spooled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes in a scratch file", self.range.len())
    }
}
