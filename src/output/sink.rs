//! The folder that a plugin's sink fills with files of its own choosing.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use httomo_api::{Block, Sink};

use super::{Output, OutputContext, OutputWriter};
use crate::base::checksum::Checksum;
use crate::base::error::{Error, FileResult, Result};
use crate::base::paths::sync_folder;

pub struct SinkFolder {
    pub name: String,
    /// The size of the data that the sink gets.
    pub bytes: usize,
}

impl Output for SinkFolder {
    fn name(&self) -> &str {
        &self.name
    }

    fn disk_bytes(&self) -> [usize; 2] {
        [0, self.bytes]
    }

    /// A sink may keep state from one block to the next.
    fn can_resume(&self) -> bool {
        false
    }

    fn open<'a>(&'a self, context: OutputContext<'a>) -> Result<Box<dyn OutputWriter + 'a>> {
        let sink = context.sink.ok_or_else(|| Error::new("its role is not the one that it described"))?;
        Ok(Box::new(SinkWriter { sink, folder: context.folder.partial(&self.name) }))
    }
}

struct SinkWriter<'a> {
    sink: &'a dyn Sink,
    folder: PathBuf,
}

impl OutputWriter for SinkWriter<'_> {
    fn write(&mut self, block: &Block<'_>) -> Result<Checksum> {
        self.sink.write(block.clone())?;
        Ok(Checksum::default())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.close()?;
        sync_all_in(&self.folder)
    }
}

/// Only a node that wrote a file can sync it, and which one did is not known, so each rank syncs all that it sees.
fn sync_all_in(folder: &Path) -> Result<()> {
    let sync = |entry: &fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => sync_all_in(&entry.path()),
        Ok(kind) if kind.is_file() => unless_gone(File::open(entry.path()).and_then(|file| file.sync_all()))
            .cannot("sync", &entry.path())
            .map(drop),
        _ => Ok(()),
    };
    for entry in unless_gone(fs::read_dir(folder)).cannot("list", folder)?.into_iter().flatten() {
        sync(&entry.cannot("list", folder)?)?;
    }
    sync_folder(folder);
    Ok(())
}

/// Another rank may still be renaming or removing its files, and will sync them itself.
fn unless_gone<T>(outcome: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
