//! Checking names, and small operations on files and folders.

use std::fs::{self, File};
use std::io::{Read, Result as IoResult, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use tempfile::NamedTempFile;

/// Leaves room for the rest of a file name.
const MAX_NAME_BYTES: usize = 160;
/// Linux follows no more links than this.
const MAX_LINKS: usize = 40;

/// Makes the names in a folder survive a crash, on the file systems that can.
pub fn sync_folder(path: &Path) {
    File::open(path).and_then(|folder| folder.sync_all()).ok();
}

/// The folder that holds a file, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A new file beside `path`, in which to write its replacement. Its name is one that no other file has.
pub fn temporary_beside(path: &Path) -> IoResult<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".httomo-rs-").suffix(".partial").permissions(fs::Permissions::from_mode(0o666));
    // The library's message would name the temporary file, which means nothing to the user.
    builder.tempfile_in(folder_of(path)).map_err(|error| error.kind().into())
}

/// Syncs a temporary file and renames it, so that readers, even after a crash, find all of the old file or all of the new.
pub fn replace_with(temporary: NamedTempFile, path: &Path) -> IoResult<()> {
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    sync_folder(folder_of(path));
    Ok(())
}

pub fn write_atomically(path: &Path, bytes: &[u8]) -> IoResult<()> {
    let temporary = temporary_beside(path)?;
    temporary.as_file().write_all(bytes)?;
    replace_with(temporary, path)
}

/// The one spelling of the file that writing to `path` would reach, whether or not it exists yet.
pub fn resolved(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    let path = std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default();
    let path = std::path::absolute(&path).unwrap_or(path);
    let below = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(below).unwrap_or_default().components().collect()
}

/// The one spelling of a relative path: without `.` or needless slashes.
pub fn normalised(path: &str) -> String {
    path.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/")
}

/// Whether a file starts with this text, or would if it were not cut short.
pub fn could_start_with(path: &Path, text: &str) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(text.len() as u64).read_to_end(&mut start));
    read.is_ok() && text.as_bytes().starts_with(&start)
}

/// Removes a file or a folder, if there is one.
pub fn remove(path: &Path) -> IoResult<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Whether text can be part of one file's name.
pub fn is_plain_name(text: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.chars().any(|letter| letter == '/' || letter.is_control())
}

/// Whether a relative path names something below the folder that it is joined to.
pub fn is_inside_folder(path: &str) -> bool {
    let parts = || Path::new(path).components().filter(|part| *part != Component::CurDir);
    parts().next().is_some()
        && parts().all(|part| matches!(part, Component::Normal(name) if name.to_str().is_some_and(is_plain_name)))
}
