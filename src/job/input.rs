//! Noticing that the scan has gone. An open file stays readable after it is removed, but on a
//! network file system only for a while, and one that is replaced is no longer the scan.

use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use httomo_api::{BlockMut, Error, Pattern, Result};

use crate::scan::{Access, Opened, Source};

const INTERVAL: Duration = Duration::from_secs(1);
/// A scan of more files than this opens each for every read, which fails by itself.
const MOST_FILES: usize = 64;

pub struct Watched<'a> {
    source: &'a dyn Source,
    /// With their inodes and sizes. A streaming writer may still add to one.
    files: Vec<(&'a Path, u64, u64)>,
    looked: Mutex<Instant>,
}

impl<'a> Watched<'a> {
    pub fn new(opened: &'a Opened) -> Self {
        let stamp = |path: &'a Path| path.metadata().map(|found| (path, found.ino(), found.len()));
        let files = opened.files.iter().take(MOST_FILES).flat_map(|path| stamp(path)).collect();
        Self { source: &*opened.source, files, looked: Mutex::new(Instant::now()) }
    }

    fn look(&self) -> Result<()> {
        *self.looked.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        self.files.iter().try_for_each(|&(path, inode, len)| {
            let fate = match path.metadata() {
                Ok(found) if found.ino() != inode => "it has been replaced".to_owned(),
                Ok(found) if found.len() < len => "it has been truncated".to_owned(),
                Ok(_) => return Ok(()),
                Err(error) => error.to_string(),
            };
            Err(Error::new(format!("the input {} is gone: {fate}", path.display())))
        })
    }
}

impl Source for Watched<'_> {
    fn access(&self, pattern: Pattern) -> Access {
        self.source.access(pattern)
    }

    fn read(&self, block: BlockMut<'_>) -> Result<()> {
        let outcome = self.source.read(block);
        self.look().and(outcome)
    }

    fn read_before(&self, block: BlockMut<'_>, next: Range<usize>) -> Result<()> {
        let outcome = self.source.read_before(block, next);
        let is_due = self.looked.lock().unwrap_or_else(PoisonError::into_inner).elapsed() >= INTERVAL;
        if is_due || outcome.is_err() { self.look().and(outcome) } else { outcome }
    }
}
