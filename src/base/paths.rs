//! Checking names, and small operations on files and folders.

use std::fs::{self, File};
use std::io::{BufWriter, Result as IoResult, Write};
use std::path::{Component, Path};

/// Leaves room for the rest of a file name.
const MAX_NAME_BYTES: usize = 160;

/// Makes the names in a folder survive a crash, on the file systems that can.
pub fn sync_folder(path: &Path) {
    File::open(path).and_then(|folder| folder.sync_all()).ok();
}

/// Replaces a file in such a way that readers, even after a crash, find all of the old one or all of the new one.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> IoResult<()> {
    write_atomically_with(path, |out| out.write_all(bytes))
}

/// The same for content that is made piece by piece.
pub fn write_atomically_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> IoResult<()>) -> IoResult<()> {
    let partial = path.with_added_extension("partial");
    let write = || {
        let mut file = BufWriter::new(File::create(&partial)?);
        fill(&mut file)?;
        file.into_inner()?.sync_all()?;
        fs::rename(&partial, path)
    };
    if let Err(error) = write() {
        fs::remove_file(&partial).ok();
        return Err(error);
    }
    sync_folder(Path::new(".").join(path).parent().unwrap_or(Path::new(".")));
    Ok(())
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
