//! Opening HDF5 files without changing or locking them, and keeping account of those that a scan uses.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use httomo_api::{Error, Result};
use parking_lot::Mutex;

use super::raw::{self, Creation};
use super::search::Found;
use super::watch::{Subject, Watched, Work, advice, watch};
use super::{Node, Suspects};
use crate::base::h5::reason;

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
/// What HDF5 takes for one copy of a virtual mapping. It keeps one with the file and two with an open dataset, and makes
/// another to show it to us.
const MAPPING_BYTES: usize = 6800;
/// About what the name of a file takes in all the places where a run lists it.
const NAME_BYTES: usize = 2 << 10;

/// An input file, open both to HDF5 and for plain reads.
pub struct Input {
    /// As the user or a link spelled it.
    pub path: PathBuf,
    /// For everything but frames.
    pub(super) hdf: Watched<hdf5::File>,
    /// For frames.
    pub(super) plain: fs::File,
    pub(super) subject: Arc<Subject>,
    /// Whether its writer has certainly not closed it.
    unfinished: bool,
}

impl Input {
    fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        let plain = fs::File::open(path).map_err(|error| Error::new(format!("cannot open {name}: {error}")))?;
        let bytes = plain.metadata().map_or(0, |metadata| metadata.len());
        let head = superblock(&plain).ok_or_else(|| {
            Error::new(format!("{name} is {}not an HDF5 file", if bytes == 0 { "empty, and so " } else { "" }))
        })?;
        let subject = Arc::new(Subject { name: name.to_string(), bytes, has_writer: is_flagged(&head) });
        let unfinished = is_unfinished(&head);
        let failed = |error| {
            Error::new(if !reason(&error).contains("truncated") || subject.has_writer {
                format!("cannot open {name}: {}", explain(&subject, &error))
            } else {
                format!(
                    "{name} is truncated: it ends after {bytes} bytes, before its data do. Wait if it is still being copied, or copy it again"
                )
            })
        };
        Suspects::add(&subject);
        let hdf =
            Watched::new(&subject, watch(&subject, Work::Opening, || raw::open(path, unfinished).map_err(failed))?);
        Ok(Self { path: path.to_owned(), hdf, plain, subject, unfinished })
    }

    /// The cause of a failure to read it.
    pub(super) fn explain(&self, error: &hdf5::Error) -> String {
        explain(&self.subject, error)
    }
}

/// Whether a superblock says that its file is open for writing.
fn is_flagged(head: &[u8; 24]) -> bool {
    (if head[8] < 2 { head[20] } else { head[11] }) & 0b101 != 0
}

/// Old libraries left the flags set in files that they had closed. They are sure only from version 3 on.
fn is_unfinished(head: &[u8; 24]) -> bool {
    head[8] >= 3 && is_flagged(head)
}

/// Whether a file is open for writing, as its flags say or as a lock on this machine shows. It takes no lock itself.
pub fn has_writer(path: &Path) -> bool {
    let Some((head, found)) = fs::File::open(path).ok().and_then(|file| superblock(&file).zip(file.metadata().ok()))
    else {
        return false;
    };
    let (major, minor) = (rustix::fs::major(found.dev() as _), rustix::fs::minor(found.dev() as _));
    let name = format!(" {major:02x}:{minor:02x}:{} ", found.ino());
    let is_its_lock = |line: &str| line.contains(" WRITE ") && line.contains(&name);
    is_unfinished(&head) || fs::read_to_string("/proc/locks").is_ok_and(|locks| locks.lines().any(is_its_lock))
}

/// The start of the superblock, which lies at 0, 512, 1024, 2048 and so on.
fn superblock(file: &fs::File) -> Option<[u8; 24]> {
    let mut head = [0; 24];
    for offset in [0].into_iter().chain((9..32).map(|power| 1 << power)) {
        file.read_exact_at(&mut head, offset).ok()?;
        if head.starts_with(SIGNATURE) {
            return Some(head);
        }
    }
    None
}

/// The cause of a failure to read, with advice where HDF5's own words mislead.
fn explain(file: &Subject, error: &hdf5::Error) -> String {
    let cause = reason(error);
    if file.has_writer && error.stack().is_some() {
        return format!("{cause}. {}", advice(true));
    }
    if !cause.contains("version") {
        return cause;
    }
    let (major, minor, patch) = hdf5::library_version();
    format!("{cause}. It is damaged, or in a newer format than this build's HDF5 {major}.{minor}.{patch} reads")
}

/// The files of one scan, each opened once however many links lead to it.
#[derive(Clone, Default)]
pub struct Files(Arc<Mutex<Account>>);

#[derive(Default)]
struct Account {
    open: BTreeMap<PathBuf, Weak<Input>>,
    /// The files that values are taken from, and those that lead to them.
    used: BTreeSet<PathBuf>,
    /// Those of them that their writers have not closed.
    unfinished: BTreeSet<PathBuf>,
    /// The files that stand in for lost ones, by the names of those.
    namesakes: BTreeMap<PathBuf, Found>,
    /// The number of mappings of each virtual dataset that was opened, and a handle that lives while it is open.
    mappings: BTreeMap<String, (usize, Weak<Creation>)>,
    /// The most copies of mappings that open datasets have had at once.
    most_copies: usize,
    /// What HDF5 may keep of the chunk indexes of lists, for each file.
    index_bytes: BTreeMap<PathBuf, usize>,
}

impl Files {
    /// The root group of a file.
    pub fn root(&self, path: &Path) -> Result<Node> {
        let open = &mut self.0.lock().open;
        let input = open.get(path).and_then(Weak::upgrade).map_or_else(|| Input::open(path).map(Arc::new), Ok)?;
        open.insert(path.to_owned(), Arc::downgrade(&input));
        Node::root(self.clone(), input)
    }

    /// Notes that the scan depends on a file, and on the `links` that lead to it.
    pub(super) fn note_use<'a>(&self, input: &Input, links: impl IntoIterator<Item = &'a Found>) {
        let mut account = self.0.lock();
        account.used.insert(input.path.clone());
        if input.unfinished {
            account.unfinished.insert(input.path.clone());
        }
        for link in links {
            account.used.extend([link.referrer.clone(), link.path.clone()]);
            if link.is_namesake {
                account.namesakes.insert(link.name.clone(), link.clone());
            }
        }
    }

    /// Notes the memory of a virtual dataset that has just been opened.
    pub(super) fn note_mappings(&self, identity: String, creation: &Arc<Creation>) {
        let (mut account, count) = (self.0.lock(), creation.mappings.len());
        account.mappings.insert(identity, (count, Arc::downgrade(creation)));
        let open = account.mappings.values().filter(|(_, creation)| creation.strong_count() > 0);
        account.most_copies = account.most_copies.max(2 * open.map(|(count, _)| count).sum::<usize>() + count);
    }

    /// Notes that HDF5 has read the chunk index of a list. It keeps no more than `most` bytes for one file.
    pub(super) fn note_index(&self, input: &Input, bytes: usize, most: usize) {
        let mut account = self.0.lock();
        let total = account.index_bytes.entry(input.path.clone()).or_default();
        *total = most.min(*total + bytes);
    }

    /// The files that values have been taken from so far, and those that lead to them.
    pub fn used(&self) -> BTreeSet<PathBuf> {
        self.0.lock().used.clone()
    }

    /// The memory that opening them has taken, beside what their stacks declare.
    pub fn held_bytes(&self) -> usize {
        let account = self.0.lock();
        let copies = account.most_copies + account.mappings.values().map(|(count, _)| count).sum::<usize>();
        copies * MAPPING_BYTES + account.used.len() * NAME_BYTES + account.index_bytes.values().sum::<usize>()
    }

    /// What the user should know of the files that have been used.
    pub fn warnings(&self) -> Vec<String> {
        let account = self.0.lock();
        let unfinished = account
            .unfinished
            .iter()
            .map(|path| format!("{} was not closed by its writer, so the scan may be unfinished", path.display()));
        let namesakes = account.namesakes.values().map(|Found { referrer, name, path, .. }| {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            let (referrer, name, path) = (referrer.display(), name.display(), path.display());
            format!("{referrer} refers to {name}, which is missing. {path} has the same name, and is read instead")
        });
        [first_few(unfinished), first_few(namesakes)].concat()
    }
}

/// A scan may have a file for each frame, and one warning for each would hide all else.
fn first_few(warnings: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    const MOST: usize = 4;
    let more = warnings.len().saturating_sub(MOST);
    let mut shown: Vec<String> = warnings.take(MOST).collect();
    if more > 0 {
        shown[MOST - 1] += &format!(". The same holds for {more} more files");
    }
    shown
}
