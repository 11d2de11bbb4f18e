//! The record's folder: who may use it, and which run it is about.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Identity;
use super::past::JOURNAL_PREFIX;
use crate::base::error::{Error, FileResult, Problem, Result};
use crate::base::paths::{sync_folder, write_atomically};
use crate::output::RECORD_FOLDER;

const LOCK: &str = "lock";
const RUN_FILE: &str = "run.json";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunState {
    Unfinished,
    Finished { results: Vec<String> },
}

#[derive(Serialize, Deserialize)]
struct RunFile {
    #[serde(flatten)]
    identity: Identity,
    #[serde(rename = "standing")]
    state: RunState,
}

pub struct RecordFolder {
    run_folder: PathBuf,
    path: PathBuf,
    /// Held until this is dropped, or until the process ends in any way.
    lock: Option<File>,
}

impl RecordFolder {
    pub fn of(run_folder: &Path) -> Self {
        Self { run_folder: run_folder.to_owned(), path: run_folder.join(RECORD_FOLDER), lock: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn run_folder(&self) -> &Path {
        &self.run_folder
    }

    /// Keeps other runs out. False if the file system has no locks.
    pub fn lock(&mut self) -> Result<bool> {
        let path = self.path.join(LOCK);
        let file = fs::create_dir_all(&self.path)
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .cannot("write to the run folder", &self.run_folder)?;
        match file.try_lock() {
            Ok(()) => self.lock = Some(file),
            Err(TryLockError::Error(_)) => return Ok(false),
            Err(TryLockError::WouldBlock) => {
                let problem = Problem::new(format!("another run is using the folder {}", self.run_folder.display()));
                return Err(problem.help("Wait for it, or choose another --output-folder-name.".to_owned()).into());
            }
        }
        Ok(true)
    }

    /// How far the run of this identity has come: none if there has been no run, and an error if it was another.
    pub fn state(&self, identity: &Identity) -> Result<Option<RunState>> {
        let Some(run) = self.read_run_file() else { return Ok(None) };
        let differences = match run {
            Ok(run) => match identity.differences(&run.identity) {
                none if none.is_empty() => return Ok(Some(run.state)),
                some => some,
            },
            Err(_) => vec!["its record is damaged, or is that of another version".to_owned()],
        };
        let refusal = |difference| {
            Problem::new(format!("cannot resume the run in {}: {difference}", self.run_folder.display()))
                .help("Leave out --resume to start again.".to_owned())
        };
        Err(Error(differences.into_iter().map(refusal).collect()))
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.read_run_file(), Some(Ok(RunFile { state: RunState::Unfinished, .. })))
    }

    /// Whether it has a run that read nothing at or below `home`.
    pub fn is_of_another_scan(&self, home: Option<PathBuf>) -> bool {
        let (Some(Ok(run)), Some(home)) = (self.read_run_file(), home) else { return false };
        let home = home.display().to_string();
        !run.identity.files.keys().any(|file| Path::new(file).starts_with(&home))
    }

    /// If its run is from a release that kept no inventory, how far it came and when it last wrote.
    pub fn run_before_inventory(&self) -> Option<(RunState, SystemTime)> {
        let run = self.read_run_file()?.ok().filter(|run| run.identity.format == 1)?;
        let files = self.path.read_dir().ok()?.flatten().filter_map(|file| file.metadata().ok());
        Some((run.state, files.filter(|file| file.is_file()).filter_map(|file| file.modified().ok()).max()?))
    }

    fn read_run_file(&self) -> Option<serde_json::Result<RunFile>> {
        Some(serde_json::from_slice(&fs::read(self.path.join(RUN_FILE)).ok()?))
    }

    /// When its run was started or finished.
    pub fn state_changed_at(&self) -> Option<SystemTime> {
        self.path.join(RUN_FILE).metadata().and_then(|found| found.modified()).ok()
    }

    /// Replaces the run file atomically, and then removes the journals.
    pub fn set_state(&self, identity: &Identity, state: RunState) -> Result<()> {
        let path = self.path.join(RUN_FILE);
        let json = serde_json::to_vec(&RunFile { identity: identity.clone(), state }).cannot("write", &path)?;
        write_atomically(&path, &json).cannot("write", &path)?;
        self.remove(JOURNAL_PREFIX)
    }

    /// The run file is removed first, since journals mean nothing without it.
    pub fn clear(&self) -> Result<()> {
        self.remove(RUN_FILE)?;
        self.remove(JOURNAL_PREFIX)
    }

    fn remove(&self, prefix: &str) -> Result<()> {
        remove_files(&self.path, prefix).cannot("clear", &self.path)?;
        sync_folder(&self.path);
        Ok(())
    }

    /// The file that a scan's frames are decoded into as they arrive.
    pub fn decoded_frames(&self) -> PathBuf {
        self.path.join("decoded-frames")
    }

    /// What the names of this run's stores start with, in a scratch folder that other runs may use too.
    pub fn store_prefix(&self) -> String {
        let path = self.run_folder.canonicalize().unwrap_or(self.run_folder.clone());
        let digest = format!("{:x}", Sha256::digest(path.as_os_str().as_encoded_bytes()));
        format!(".httomo-rs-{digest:.16}-store-")
    }

    /// Removes the stores whose names have `which` after the prefix. Other ranks may be doing the same.
    pub fn remove_stores(&self, scratch: &Path, which: &str) {
        remove_files(scratch, &(self.store_prefix() + which)).ok();
    }

    /// The bytes in a scratch folder that are this run's stores.
    pub fn stored_bytes(&self, scratch: &Path) -> u64 {
        let prefix = self.store_prefix();
        let files = fs::read_dir(scratch).into_iter().flatten().flatten();
        let stores = files.filter(|file| file.file_name().to_string_lossy().starts_with(&prefix));
        stores.filter_map(|file| file.metadata().ok()).map(|found| found.len()).sum()
    }
}

impl Drop for RecordFolder {
    /// Closing the file is not enough while a child process that is just starting has a copy of it.
    fn drop(&mut self) {
        if let Some(lock) = &self.lock {
            lock.unlock().ok();
        }
    }
}

fn remove_files(folder: &Path, prefix: &str) -> std::io::Result<()> {
    for file in fs::read_dir(folder)?.flatten().filter(|file| file.file_name().to_string_lossy().starts_with(prefix)) {
        match fs::remove_file(file.path()) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
