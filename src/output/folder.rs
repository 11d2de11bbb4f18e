//! The run folder, in which nothing incomplete has the name of a result.

use std::fs::{self, File};
use std::io::{ErrorKind, Result as IoResult};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::cluster::Cluster;
use crate::error::{FileResult, Result};

/// The first rank to make this file reports a failure, so that it is said once.
const FAILURE_MARKER: &str = ".failed";
/// Leaves room for the rest of a file name.
const MAX_NAME_BYTES: usize = 160;

pub struct RunFolder {
    path: PathBuf,
    partials: Mutex<Vec<PathBuf>>,
}

impl RunFolder {
    /// Makes it, or reuses one that exists. Without a name, it is named for the time.
    pub fn create(parent: &Path, name: Option<&Path>, cluster: &dyn Cluster) -> Result<Self> {
        let timestamp = cluster.on_root(|| Ok(jiff::Zoned::now().strftime("%d-%m-%Y_%H_%M_%S_output").to_string()))?;
        let path = parent.join(name.unwrap_or(Path::new(&timestamp)));
        cluster.on_root(|| {
            fs::create_dir_all(&path)
                .and_then(|()| remove(&path.join(FAILURE_MARKER)))
                .cannot("make the run folder", &path)
        })?;
        Ok(Self { path, partials: Mutex::default() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where the file or folder `name` is written until it is complete.
    pub fn partial(&self, name: &str) -> PathBuf {
        let path = self.path.join(format!("{}.partial", name.trim_end_matches('/')));
        self.partials.lock().unwrap_or_else(PoisonError::into_inner).push(path.clone());
        path
    }

    /// An empty partial folder. All ranks call this.
    pub fn partial_folder(&self, name: &str, cluster: &dyn Cluster) -> Result<PathBuf> {
        let path = self.partial(name);
        cluster.on_root(|| remove(&path).and_then(|()| fs::create_dir_all(&path)).cannot("make the folder", &path))?;
        Ok(path)
    }

    /// Gives a result its name, in place of any earlier one, once all ranks have synced their part.
    pub fn complete(&self, name: &str, cluster: &dyn Cluster) -> Result<()> {
        let (partial, path) = (self.partial(name), self.path.join(name));
        cluster.barrier();
        cluster.on_root(|| {
            if partial.is_dir() {
                remove(&path).cannot("replace", &path)?;
            }
            fs::rename(&partial, &path).cannot("name the result", &path)?;
            // Some file systems cannot sync a folder, and the data itself is already safe.
            File::open(&self.path).and_then(|folder| folder.sync_all()).ok();
            Ok(())
        })
    }

    /// Whether this rank is the one to report the failure of the run.
    pub fn claim_failure(&self) -> bool {
        !File::create_new(self.path.join(FAILURE_MARKER)).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
    }

    /// Removes what is incomplete, as far as that is possible.
    pub fn discard_partials(&self) {
        for path in self.partials.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            remove(path).ok();
        }
    }
}

fn remove(path: &Path) -> IoResult<()> {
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
