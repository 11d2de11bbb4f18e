//! Opening HDF5 files without changing or locking them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use httomo_api::{Error, Result};
use parking_lot::Mutex;

use super::{Node, raw};
use crate::base::h5::reason;

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// An input file, open both to HDF5 and for plain reads.
pub struct Input {
    /// As the user or a link spelled it.
    pub path: PathBuf,
    /// For everything but frames.
    pub hdf: hdf5::File,
    /// For frames.
    pub plain: fs::File,
    /// Whether its writer has not closed it.
    pub unfinished: bool,
}

impl Input {
    fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        let plain = fs::File::open(path).map_err(|error| Error::new(format!("cannot open {name}: {error}")))?;
        let head = superblock(&plain).ok_or_else(|| Error::new(format!("{name} is not an HDF5 file")))?;
        // Only version 3 of the superblock has flags that mean anything.
        let unfinished = head[8] >= 3 && head[11] & 0b101 != 0;
        let hdf = raw::open(path, unfinished).map_err(|error| {
            let cause = reason(&error);
            Error::new(if cause.contains("truncated") {
                let size = plain.metadata().map_or(0, |metadata| metadata.len());
                format!("{name} is truncated: it ends after {size} bytes, before its data do. Copy it again")
            } else {
                format!("cannot open {name}: {}", explain(&error))
            })
        })?;
        Ok(Self { path: path.to_owned(), hdf, plain, unfinished })
    }
}

/// The start of the superblock, which lies at 0, 512, 1024, 2048 and so on.
fn superblock(file: &fs::File) -> Option<[u8; 12]> {
    let mut head = [0; 12];
    for offset in [0].into_iter().chain((9..32).map(|power| 1 << power)) {
        file.read_exact_at(&mut head, offset).ok()?;
        if head.starts_with(SIGNATURE) {
            return Some(head);
        }
    }
    None
}

/// The cause of a failure to read, with advice where HDF5's own words mislead.
pub fn explain(error: &hdf5::Error) -> String {
    let cause = reason(error);
    if !cause.contains("version") {
        return cause;
    }
    let (major, minor, patch) = hdf5::library_version();
    format!("{cause}. It is damaged, or in a newer format than this build's HDF5 {major}.{minor}.{patch} reads")
}

/// The files of one scan, each opened once however many links lead to it.
#[derive(Clone, Default)]
pub struct Files(Arc<Mutex<BTreeMap<PathBuf, Weak<Input>>>>);

impl Files {
    /// The root group of a file.
    pub fn root(&self, path: &Path) -> Result<Node> {
        let mut open = self.0.lock();
        let input = open.get(path).and_then(Weak::upgrade).map_or_else(|| Input::open(path).map(Arc::new), Ok)?;
        open.insert(path.to_owned(), Arc::downgrade(&input));
        Node::root(self.clone(), input)
    }

    /// The files opened so far that their writers have not closed.
    pub fn unfinished(&self) -> Vec<PathBuf> {
        let open = self.0.lock();
        open.values()
            .filter_map(Weak::upgrade)
            .filter(|input| input.unfinished)
            .map(|input| input.path.clone())
            .collect()
    }

    /// The root group of the file that `referrer` calls `name`. Scans get moved, so a file of
    /// that name near the referrer will do, with as many of its folders as match.
    pub fn linked(&self, referrer: &Path, name: &str) -> Result<Node> {
        let real = referrer.canonicalize().unwrap_or_default();
        let folders = [referrer, &real].map(|path| path.parent().unwrap_or(Path::new("")));
        let parts: Vec<_> = Path::new(name).components().collect();
        let tails = (0..parts.len()).map(|skipped| parts[skipped..].iter().collect::<PathBuf>());
        let found = tails.flat_map(|tail| folders.map(|folder| folder.join(&tail))).find(|path| path.is_file());
        let absent = || Error::new(format!("the file {name} is missing. Put it beside {}", referrer.display()));
        self.root(&found.ok_or_else(absent)?)
    }
}
