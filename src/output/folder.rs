//! The run folder, in which nothing incomplete has the name of a result.

use std::fs::{self, File};
use std::io::{ErrorKind, Result as IoResult};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::base::error::{FileResult, Result};
use crate::base::paths::{remove, sync_folder};
use crate::cluster::Cluster;

/// The first rank to make this file reports a failure, so that it is said once.
const FAILURE_MARKER: &str = ".failed";

pub struct RunFolder {
    path: PathBuf,
    partials: Mutex<Vec<PathBuf>>,
}

impl RunFolder {
    /// Makes it, or reuses the one of that name. Without a name, it is a new one named for the time.
    pub fn create(parent: &Path, name: Option<&Path>, cluster: &dyn Cluster) -> Result<Self> {
        let timestamp = cluster.on_root(|| match name {
            Some(name) => {
                fs::create_dir_all(parent.join(name)).cannot("make the run folder", &parent.join(name)).map(|()| None)
            }
            None => create_timed(parent).cannot("make a run folder in", &Path::new(".").join(parent)).map(Some),
        })?;
        let path = parent.join(name.or(timestamp.as_deref().map(Path::new)).unwrap_or(Path::new("")));
        Ok(Self { path, partials: Mutex::default() })
    }

    /// An empty folder in which to make `result`. It is itself a partial, and is discarded with the others.
    pub fn transient(result: &Path, cluster: &dyn Cluster) -> Result<Self> {
        let path = result.with_added_extension("partial");
        cluster.on_root(|| remove(&path).and_then(|()| fs::create_dir(&path)).cannot("make the folder", &path))?;
        Ok(Self { partials: vec![path.clone()].into(), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where the file or folder `name` is written until it is complete.
    pub fn partial(&self, name: &str) -> PathBuf {
        let path = self.path.join(format!("{}.partial", name.trim_end_matches('/')));
        self.partials.lock().push(path.clone());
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
            // A folder cannot be renamed over another, and one that is half removed must not keep its name.
            let replaced = self.path.join(format!("{}.replaced", name.trim_end_matches('/')));
            if partial.is_dir() {
                sync_folder(&partial);
                remove(&replaced).cannot("remove", &replaced)?;
                if path.symlink_metadata().is_ok() {
                    fs::rename(&path, &replaced).cannot("replace", &path)?;
                }
            }
            fs::rename(&partial, &path).cannot("name the result", &path)?;
            sync_folder(path.parent().unwrap_or(&self.path));
            remove(&replaced).cannot("remove", &replaced)
        })
    }

    /// The unfinished files of earlier runs.
    pub fn leftovers(&self) -> impl Iterator<Item = PathBuf> {
        let paths = fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|end| end == "partial" || end == "replaced"))
    }

    /// Removes what an earlier run left behind, except for the unfinished files if this one `resumes` it.
    pub fn tidy(&self, resumes: bool) -> Result<()> {
        let mut paths = vec![self.path.join(FAILURE_MARKER)];
        if !resumes {
            paths.extend(self.leftovers());
        }
        paths.iter().try_for_each(|path| remove(path).cannot("remove", path))
    }

    /// Whether this rank is the one to report the failure of the run.
    pub fn claim_failure(&self) -> bool {
        !File::create_new(self.path.join(FAILURE_MARKER)).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
    }

    /// Removes what is incomplete, as far as that is possible.
    pub fn discard_partials(&self) {
        for path in self.partials.lock().iter() {
            remove(path).ok();
        }
    }
}

/// Runs that start within a second take the seconds that follow.
fn create_timed(parent: &Path) -> IoResult<String> {
    fs::create_dir_all(Path::new(".").join(parent))?;
    let mut time = jiff::Zoned::now();
    loop {
        let name = time.strftime("%d-%m-%Y_%H_%M_%S_output").to_string();
        match fs::create_dir(parent.join(&name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => time += std::time::Duration::from_secs(1),
            outcome => return outcome.map(|()| name),
        }
    }
}
