//! The files that a job reads, and noticing if the scan has gone. An open file stays readable after it is
//! removed, but on a network file system only for a while, and one that is replaced is no longer the scan.

use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use httomo_api::{BlockMut, Error, Pattern, Place, Result};
use parking_lot::Mutex;

use super::Job;
use crate::pipeline::Step;
use crate::scan::{Access, Opened, Source};

const INTERVAL: Duration = Duration::from_secs(1);
/// A scan of more files than this opens each for every read, which fails by itself.
const MOST_FILES: usize = 64;

impl Job {
    /// The files of the scan, and those that parameters name.
    pub fn files_read(&self) -> impl Iterator<Item = &Path> {
        let named = self.pipeline.written.iter().flat_map(Step::files);
        self.opened.files.iter().map(PathBuf::as_path).chain(named)
    }

    /// The file or folder that the scan is named by. For a pattern, that is the folder which it lies in.
    pub fn scan_location(&self) -> Option<PathBuf> {
        std::path::absolute(self.input.as_ref()?).ok()?.ancestors().find_map(|path| path.canonicalize().ok())
    }
}

/// A scan's source that checks now and then that the files are still there.
pub struct CheckedSource<'a> {
    source: &'a dyn Source,
    /// With their inodes and sizes. A streaming writer may still add to one.
    files: Vec<(&'a Path, u64, u64)>,
    last_check: Mutex<Instant>,
}

impl<'a> CheckedSource<'a> {
    pub fn new(opened: &'a Opened) -> Self {
        let stamp = |path: &'a Path| path.metadata().map(|found| (path, found.ino(), found.len()));
        let files = opened.files.iter().take(MOST_FILES).flat_map(|path| stamp(path)).collect();
        Self { source: &*opened.source, files, last_check: Mutex::new(Instant::now()) }
    }

    /// Passes on the `outcome` of a read.
    fn check_if_due(&self, outcome: Result<()>) -> Result<()> {
        let is_due = self.last_check.lock().elapsed() >= INTERVAL;
        if is_due || outcome.is_err() { self.check().and(outcome) } else { outcome }
    }

    fn check(&self) -> Result<()> {
        *self.last_check.lock() = Instant::now();
        self.files.iter().try_for_each(|&(path, inode, len)| {
            let problem = match path.metadata() {
                Ok(found) if found.ino() != inode => "it has been replaced".to_owned(),
                Ok(found) if found.len() < len => "it has been truncated".to_owned(),
                Ok(_) => return Ok(()),
                Err(error) => error.to_string(),
            };
            Err(Error::new(format!("the input {} is gone: {problem}", path.display())))
        })
    }
}

impl Source for CheckedSource<'_> {
    fn access(&self, pattern: Pattern) -> Access {
        self.source.access(pattern)
    }

    fn read(&self, block: BlockMut<'_>) -> Result<()> {
        let outcome = self.source.read(block);
        self.check().and(outcome)
    }

    fn read_lines(&self, place: &Place, lines: Range<usize>, values: &mut [u8]) -> Result<()> {
        self.check_if_due(self.source.read_lines(place, lines, values))
    }

    fn lend(&self, place: &Place) -> Option<&[u8]> {
        self.source.lend(place)
    }

    fn read_before(&self, block: BlockMut<'_>, next: Range<usize>) -> Result<()> {
        self.check_if_due(self.source.read_before(block, next))
    }
}
