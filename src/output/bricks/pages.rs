//! Gives each page of a file one writer. An NFS client writes whole pages back, so two nodes that write parts of one
//! page can erase each other's bytes, and locks against that are often switched off.
//!
//! A rank writes only the pages that are wholly its own. The rest of its bytes wait in a scratch file, and at the end
//! each goes to the rank that its page's number selects.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::base::chunks::partners;
use crate::base::error::{FileResult, Result};
use crate::cluster::Cluster;

/// What a rank sends in one round.
const ROUND_BYTES: usize = if cfg!(test) { 10_000 } else { 256 << 10 };

/// The number of a file, an offset and a length. That many bytes follow, which lie within one page.
type Header = [[u8; 8]; 3];

/// One rank's bytes in pages that other ranks may write to as well.
pub struct SharedPages {
    page_bytes: u64,
    /// Where the bricks of each file end.
    ends: Vec<u64>,
    scratch: PathBuf,
    waiting: Mutex<BufWriter<File>>,
}

impl SharedPages {
    /// None for a lone process. All ranks call this.
    pub fn new(ends: Vec<u64>, cluster: &dyn Cluster, scratch: &Path) -> Result<Option<Self>> {
        if cluster.size() == 1 {
            return Ok(None);
        }
        let page_bytes = cluster.share(&rustix::param::page_size())?.into_iter().max().unwrap_or(1) as u64;
        let waiting = BufWriter::new(tempfile::tempfile_in(scratch).cannot("make a scratch file in", scratch)?);
        Ok(Some(Self { page_bytes, ends, scratch: scratch.to_owned(), waiting: waiting.into() }))
    }

    /// Keeps back those of `bytes`, which go to `offset` in a file, whose pages reach beyond the range that is
    /// `exclusive` to this rank. Gives the indices of the others.
    pub fn keep_back(&self, file: usize, offset: u64, bytes: &[u8], exclusive: Range<u64>) -> Result<Range<usize>> {
        let index = |at: u64| (at.clamp(offset, offset + bytes.len() as u64) - offset) as usize;
        let start = index(exclusive.start.next_multiple_of(self.page_bytes));
        let end = index(exclusive.end - exclusive.end % self.page_bytes).max(start);
        for part in [0..start, end..bytes.len()].into_iter().filter(|part| !part.is_empty()) {
            let kept = self.keep(file, offset + part.start as u64, &bytes[part]);
            kept.cannot("write the scratch file in", &self.scratch)?;
        }
        Ok(start..end)
    }

    fn keep(&self, file: usize, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        let mut waiting = self.waiting.lock();
        while !bytes.is_empty() {
            let length = (self.page_bytes - offset % self.page_bytes).min(bytes.len() as u64);
            let header: Header = [file as u64, offset, length].map(u64::to_le_bytes);
            waiting.write_all(header.as_flattened())?;
            waiting.write_all(&bytes[..length as usize])?;
            (offset, bytes) = (offset + length, &bytes[length as usize..]);
        }
        Ok(())
    }

    /// Sends what was kept back to the ranks that `write` it to a file and an offset. All ranks call this.
    pub fn deliver(self, cluster: &dyn Cluster, write: impl Fn(usize, u64, &[u8]) -> Result<()>) -> Result<()> {
        let rewound = |mut file: File| file.rewind().map(|()| BufReader::new(file));
        let waiting = self.waiting.into_inner().into_inner().map_err(io::Error::from).and_then(rewound);
        let mut waiting = waiting.cannot("write the scratch file in", &self.scratch)?;
        // The last page is rank 0's, since that rank has written whatever follows the bricks.
        let pages_to_end =
            |file: usize, offset: u64| (self.ends[file] - 1) / self.page_bytes - offset / self.page_bytes;
        let writer_of = |file, offset| pages_to_end(file, offset) as usize % cluster.size();
        loop {
            let outgoing = next_round(&mut waiting, writer_of, cluster.size());
            let mut outgoing = outgoing.cannot("read the scratch file in", &self.scratch)?;
            if !cluster.share(&outgoing.iter().any(|message| !message.is_empty()))?.contains(&true) {
                return Ok(());
            }
            for (to, from) in partners(cluster.rank(), cluster.size()) {
                let mut message = std::mem::take(&mut outgoing[to]);
                if to != cluster.rank() {
                    message = cluster.exchange_unsized(to, &message, from);
                }
                let mut rest = &message[..];
                while let Ok(Some(([file, offset, _], bytes))) = read_entry(&mut rest) {
                    write(file as usize, offset, &bytes)?;
                }
            }
        }
    }
}

/// The next entries, as a message for each rank.
fn next_round(
    waiting: &mut impl Read,
    writer_of: impl Fn(usize, u64) -> usize,
    ranks: usize,
) -> io::Result<Vec<Vec<u8>>> {
    let (mut messages, mut total) = (vec![Vec::new(); ranks], 0);
    while total < ROUND_BYTES
        && let Some((header @ [file, offset, _], bytes)) = read_entry(waiting)?
    {
        let message = &mut messages[writer_of(file as usize, offset)];
        message.extend_from_slice(header.map(u64::to_le_bytes).as_flattened());
        message.extend_from_slice(&bytes);
        total += size_of::<Header>() + bytes.len();
    }
    Ok(messages)
}

fn read_entry(from: &mut impl Read) -> io::Result<Option<([u64; 3], Vec<u8>)>> {
    let mut header = Header::default();
    match from.read_exact(header.as_flattened_mut()) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        outcome => outcome?,
    }
    let header @ [_, _, length] = header.map(u64::from_le_bytes);
    let mut bytes = vec![0; length as usize];
    from.read_exact(&mut bytes).map(|()| Some((header, bytes)))
}
