//! One rank's list of what it has finished. It only grows, and an incomplete last entry is ignored.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::FinishedBlock;
use crate::pipeline::Findings;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// The first of each journal. `boot` names the machine and its page cache.
    Opened { ranks: usize, boot: Option<String>, scratch: PathBuf },
    /// What earlier attempts did in a section no longer counts.
    Restarted { section: usize },
    /// A block has been written. A rank that only received in a round has one without slices.
    Block { section: usize, block: FinishedBlock },
    /// The attachment is what one slice has contributed to a measure.
    Partial { stage: usize, slice: usize },
    /// A section's results have their final names.
    Finished { section: usize, findings: Findings },
    /// A section's store is being removed.
    Released { section: usize },
    /// The data that the first `entries` describe has been synced to the disk.
    Synced { entries: usize },
}

/// The checksum of the rest, the length of the entry's JSON, and that of its attachment.
type Header = [[u8; 8]; 3];

pub struct Journal {
    file: File,
    entries: usize,
}

impl Journal {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::options().append(true).create_new(true).open(path)?, entries: 0 })
    }

    pub fn entries(&self) -> usize {
        self.entries
    }

    pub fn handle(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    pub fn append(&mut self, entry: &Entry, attachment: &[u8]) -> io::Result<()> {
        let json = serde_json::to_vec(entry)?;
        let header: Header =
            [checksum(&json, attachment), json.len() as u64, attachment.len() as u64].map(u64::to_le_bytes);
        self.file.write_all(&[header.as_flattened(), &json].concat())?;
        self.file.write_all(attachment)?;
        self.entries += 1;
        Ok(())
    }
}

fn checksum(json: &[u8], attachment: &[u8]) -> u64 {
    crc32c::crc32c_append(crc32c::crc32c(json), attachment).into()
}

/// The entries up to the first that is incomplete or damaged.
pub fn read(path: &Path) -> Vec<(Entry, Vec<u8>)> {
    let Ok(mut file) = File::open(path).map(BufReader::new) else { return Vec::new() };
    std::iter::from_fn(|| read_entry(&mut file)).collect()
}

fn read_entry(file: &mut impl Read) -> Option<(Entry, Vec<u8>)> {
    let mut header = Header::default();
    file.read_exact(header.as_flattened_mut()).ok()?;
    let [expected, json_length, attachment_length] = header.map(u64::from_le_bytes);
    let mut take = |length: u64| {
        let mut bytes = Vec::new();
        (file.by_ref().take(length).read_to_end(&mut bytes).ok()? as u64 == length).then_some(bytes)
    };
    let (json, attachment) = (take(json_length)?, take(attachment_length)?);
    (checksum(&json, &attachment) == expected).then_some((serde_json::from_slice(&json).ok()?, attachment))
}
