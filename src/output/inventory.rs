//! The list of what runs have made in a folder. A run removes or replaces nothing else.
//!
//! Each listed name has a file of records that end in NUL: the name, then a stamp and a relative path for each of its
//! files, then a mark that none is left out. They are read one by one, since a result may have very many files.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::base::paths::{remove, replace_with, temporary_beside};
use crate::base::stamp::Stamp;

/// The hidden folder that holds the inventory and the rest of a run's record.
pub const RECORD_FOLDER: &str = ".record";
const FOLDER: &str = "made";
const END: &[u8] = b"end";

pub struct Inventory {
    run_folder: PathBuf,
    path: PathBuf,
}

impl Inventory {
    pub fn of(run_folder: &Path) -> Self {
        Self { run_folder: run_folder.to_owned(), path: run_folder.join(RECORD_FOLDER).join(FOLDER) }
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir()
    }

    pub fn create(&self) -> io::Result<()> {
        fs::create_dir_all(&self.path)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.listing(name).exists()
    }

    pub fn names(&self) -> Vec<String> {
        let listings = fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.path());
        let name_in = |listing: PathBuf| {
            let name = String::from_utf8(records(&listing).next()?).ok()?;
            (self.listing(&name) == listing).then_some(name)
        };
        listings.filter_map(name_in).collect()
    }

    /// Lists a name without any files, before they are written.
    pub fn add_name(&self, name: &str) -> io::Result<()> {
        self.write(name, |_| Ok(()))
    }

    /// Lists `name` with the files that are now at or below `source`, except those modified after `until`.
    pub fn add_files(&self, name: &str, source: &Path, until: Option<SystemTime>) -> io::Result<()> {
        self.write(name, |listing| {
            let mut is_whole = true;
            for_each_file(source, &mut |path| {
                // NFS shows what other nodes have written only once the file has been opened.
                let modified = path.is_file().then(|| File::open(path)?.metadata()?.modified()).transpose()?;
                if until.is_some_and(|until| modified.is_none_or(|modified| modified > until)) {
                    is_whole = false;
                    return Ok(());
                }
                let Some(stamp) = Stamp::of(path) else { return Ok(()) };
                let relative = path.strip_prefix(source).unwrap_or(path).as_os_str().as_bytes();
                listing.write_all(&[&serde_json::to_vec(&stamp)?, &b"\n"[..], relative, b"\0"].concat())
            })?;
            if is_whole { listing.write_all(&[END, b"\0"].concat()) } else { Ok(()) }
        })
    }

    /// Lists the files of `name` under `new_name` too.
    pub fn copy(&self, name: &str, new_name: &str) -> io::Result<()> {
        let mut rest = records(&self.listing(name)).skip(1);
        self.write(new_name, |listing| rest.try_for_each(|record| listing.write_all(&[&record, &b"\0"[..]].concat())))
    }

    pub fn forget(&self, name: &str) -> io::Result<()> {
        remove(&self.listing(name))
    }

    /// Whether it is there, and each of its listed files is as it was.
    pub fn is_intact(&self, name: &str) -> bool {
        let is_unchanged = |(path, stamp): (PathBuf, Stamp)| Stamp::of(&path) == Some(stamp);
        let first_other =
            records(&self.listing(name)).skip(1).find(|it| !self.parse(name, it).is_some_and(is_unchanged));
        first_other.is_some_and(|record| record == END) && self.run_folder.join(name).exists()
    }

    /// Removes those of its files that are as they were listed, and the folders that are then empty.
    pub fn remove_unchanged(&self, name: &str) -> io::Result<()> {
        let top = self.run_folder.join(name);
        // The user has moved it elsewhere.
        if top.is_symlink() {
            return Ok(());
        }
        let files = records(&self.listing(name)).filter_map(|record| self.parse(name, &record));
        files
            .filter(|(path, stamp)| Stamp::of(path) == Some(*stamp))
            .try_for_each(|(path, _)| fs::remove_file(path))?;
        remove_empty_folders(&top);
        Ok(())
    }

    fn parse(&self, name: &str, record: &[u8]) -> Option<(PathBuf, Stamp)> {
        let (stamp, relative) = record.split_at(record.iter().position(|&byte| byte == b'\n')?);
        let path = self.run_folder.join(name).join(OsStr::from_bytes(&relative[1..]));
        // Collecting drops the slash that an empty relative path leaves.
        Some((path.components().collect(), serde_json::from_slice(stamp).ok()?))
    }

    fn listing(&self, name: &str) -> PathBuf {
        self.path.join(format!("{:.32}", format!("{:x}", Sha256::digest(name))))
    }

    fn write(&self, name: &str, files: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        self.create()?;
        let temporary = temporary_beside(&self.listing(name))?;
        let mut listing = BufWriter::new(temporary.as_file());
        write!(listing, "{name}\0")?;
        files(&mut listing)?;
        listing.into_inner()?;
        replace_with(temporary, &self.listing(name))
    }
}

fn records(listing: &Path) -> impl Iterator<Item = Vec<u8>> + use<> {
    File::open(listing).into_iter().flat_map(|file| BufReader::new(file).split(0).map_while(Result::ok))
}

/// Visits all that is not a folder, without following links.
fn for_each_file(path: &Path, visit: &mut dyn FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return visit(path);
    }
    path.read_dir()?.try_for_each(|entry| for_each_file(&entry?.path(), visit))
}

fn remove_empty_folders(path: &Path) {
    let entries = path.read_dir().into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.for_each(|folder| remove_empty_folders(&folder.path()));
    fs::remove_dir(path).ok();
}
