//! The run folder, in which nothing incomplete has the name of a result, and nothing is lost that a run did not make.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Result as IoResult, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::inventory::{Inventory, RECORD_FOLDER};
use crate::base::error::{FileResult, Problem, Result};
use crate::base::paths::{folder_of, remove, sync_folder};
use crate::cluster::Cluster;

/// The first rank to make this file reports a failure, so that it is said once.
const FAILURE_MARKER: &str = "failed";
/// The ending of a result that is being written.
const PARTIAL: &str = ".partial";
/// The ending of an earlier result that has made way for a new one.
const REPLACED: &str = ".replaced";

/// Only rank 0 calls the methods that change it, unless they say otherwise.
pub struct RunFolder {
    path: PathBuf,
    inventory: Inventory,
    /// Whether the whole folder goes with its partials.
    is_transient: bool,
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
        Ok(Self { inventory: Inventory::of(&path), path, is_transient: false })
    }

    /// Where [`transient`](Self::transient) makes `result`.
    pub fn transient_path(result: &Path) -> PathBuf {
        result.with_added_extension(&PARTIAL[1..])
    }

    /// An empty folder in which to make `result`, in place of one that an earlier try has left. All ranks call this.
    pub fn transient(result: &Path, cluster: &dyn Cluster) -> Result<Self> {
        let path = Self::transient_path(result);
        let inventory = Inventory::of(&path);
        cluster.on_root(|| {
            if !inventory.exists() && path.symlink_metadata().is_ok() && fs::remove_dir(&path).is_err() {
                return Err(foreign(&path).help("Move it, or choose another name.".to_owned()).into());
            }
            let made = remove(&path).and_then(|()| fs::create_dir(&path)).and_then(|()| inventory.create());
            made.cannot("make the folder", &path)
        })?;
        Ok(Self { path, inventory, is_transient: true })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether a name is that of the record, or one that unfinished or replaced results get.
    pub fn is_reserved(name: &str) -> bool {
        name.ends_with(PARTIAL) || name.ends_with(REPLACED) || name == RECORD_FOLDER
    }

    /// Where the file or folder `name` is written until it is complete.
    pub fn partial(&self, name: &str) -> PathBuf {
        self.path.join(partial_name(name))
    }

    /// Refuses if writing the result `name` would replace something that no run has made.
    pub fn check_free(&self, name: &str) -> Result<()> {
        self.check_listed(name).and_then(|()| self.check_listed(&partial_name(name)))
    }

    fn check_listed(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        if path.symlink_metadata().is_err() || self.inventory.lists(name) {
            return Ok(());
        }
        Err(foreign(&path).help("Move it, or choose another run folder.".to_owned()).into())
    }

    /// Lists what a release without an inventory has left at `path`. Files modified after its run `ended` are the user's.
    pub fn adopt(&self, path: &Path, ended: SystemTime) -> Result<()> {
        match path.strip_prefix(&self.path).ok().and_then(Path::to_str) {
            Some(name) if path.exists() && !self.inventory.lists(name) => {
                self.inventory.add_files(name, path, Some(ended)).cannot("list", path)
            }
            _ => Ok(()),
        }
    }

    /// Takes the partial name of a result, and clears away what an earlier attempt has left there.
    pub fn start(&self, name: &str) -> Result<PathBuf> {
        let path = self.partial(name);
        self.check_listed(&partial_name(name))?;
        self.inventory.add_name(&partial_name(name)).cannot("write to the run folder", &self.path)?;
        // A rank that has outlived its run may still be writing to the old file, so the new one must be another.
        remove(&path).cannot("replace", &path)?;
        Ok(path)
    }

    /// Starts a folder. All ranks call this.
    pub fn partial_folder(&self, name: &str, cluster: &dyn Cluster) -> Result<PathBuf> {
        let path = self.partial(name);
        cluster.on_root(|| fs::create_dir_all(self.start(name)?).cannot("make the folder", &path))?;
        Ok(path)
    }

    /// Writes and completes a text file. Gives a warning as [`complete`](Self::complete) does.
    pub fn write(&self, name: &str, contents: impl Display) -> Result<Option<String>> {
        let path = self.start(name)?;
        let write = || {
            let mut file = BufWriter::new(File::create(&path)?);
            write!(file, "{contents}")?;
            file.into_inner()?.sync_all()
        };
        write().cannot("write", &self.path.join(name))?;
        self.complete(name)
    }

    /// Gives a synced result its name, in place of any earlier one. What the user has changed in that one or added to
    /// it is kept under another name, and the warning that this gives says where.
    pub fn complete(&self, name: &str) -> Result<Option<String>> {
        let (partial, path) = (self.partial(name), self.path.join(name));
        // A folder cannot be renamed over another, and one that is half removed must not keep its name.
        let is_overwritten = path.is_file() && partial.is_file() && self.inventory.is_intact(name);
        let mut replaced = None;
        if !is_overwritten && path.symlink_metadata().is_ok() {
            let aside = replaced.insert(self.free_name_to_replace(name));
            let moved = self.inventory.copy(name, aside).and_then(|()| fs::rename(&path, self.path.join(aside)));
            moved.cannot("replace", &path)?;
        }
        if partial.is_dir() {
            sync_folder(&partial);
        }
        let named = self.inventory.add_files(name, &partial, None).and_then(|()| fs::rename(&partial, &path));
        named.cannot("name the result", &path)?;
        sync_folder(folder_of(&path));
        self.remove_partial(name)?;
        replaced.map_or(Ok(None), |aside| self.remove_replaced(&aside))
    }

    fn free_name_to_replace(&self, name: &str) -> String {
        let numbered = (2..).map(|number| format!("{name}.{number}{REPLACED}"));
        let mut names = std::iter::once(format!("{name}{REPLACED}")).chain(numbered);
        names.find(|name| self.path.join(name).symlink_metadata().is_err()).unwrap_or_default()
    }

    fn remove_replaced(&self, name: &str) -> Result<Option<String>> {
        let path = self.path.join(name);
        self.inventory.remove_unchanged(name).and_then(|()| self.inventory.forget(name)).cannot("remove", &path)?;
        let warning = || format!("{} keeps what had been changed in, or added to, an earlier result", path.display());
        Ok(path.symlink_metadata().is_ok().then(warning))
    }

    /// Removes a partial that has been [started](Self::start).
    pub fn remove_partial(&self, name: &str) -> Result<()> {
        let path = self.partial(name);
        remove(&path).and_then(|()| self.inventory.forget(&partial_name(name))).cannot("remove", &path)
    }

    /// Whether a complete result is still as it was written.
    pub fn is_intact(&self, name: &str) -> bool {
        self.inventory.is_intact(name)
    }

    /// Lists the files so far of a folder that a later section will add to.
    pub fn list_partial(&self, name: &str) -> Result<()> {
        let path = self.partial(name);
        self.inventory.add_files(&partial_name(name), &path, None).cannot("list", &path)
    }

    /// Whether those files are still as they were written.
    pub fn is_partial_intact(&self, name: &str) -> bool {
        self.inventory.is_intact(&partial_name(name))
    }

    /// The unfinished files and folders that runs have made here.
    pub fn partials(&self) -> Vec<PathBuf> {
        let names = self.inventory.names().into_iter();
        names.filter(|name| name.ends_with(PARTIAL)).map(|name| self.path.join(name)).collect()
    }

    /// Removes what an earlier run left behind, except for the partials if this one `resumes` it. Gives warnings.
    pub fn tidy(&self, resumes: bool) -> Result<Vec<String>> {
        let (marker, mut warnings) = (self.failure_marker(), Vec::new());
        remove(&marker).cannot("remove", &marker)?;
        for name in self.inventory.names() {
            match name.strip_suffix(PARTIAL) {
                Some(name) if !resumes => self.remove_partial(name)?,
                None if name.ends_with(REPLACED) => warnings.extend(self.remove_replaced(&name)?),
                _ => {}
            }
        }
        Ok(warnings)
    }

    /// Whether this rank is the one to report the failure of the run. Any rank may call this.
    pub fn claim_failure(&self) -> bool {
        !File::create_new(self.failure_marker()).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
    }

    fn failure_marker(&self) -> PathBuf {
        self.path.join(RECORD_FOLDER).join(FAILURE_MARKER)
    }

    /// Removes what is incomplete, as far as that is possible. Any rank may call this. The names stay listed, since a
    /// thread that has not yet stopped may make its file again.
    pub fn discard_partials(&self) {
        let paths = if self.is_transient { vec![self.path.clone()] } else { self.partials() };
        paths.iter().for_each(|path| drop(remove(path)));
    }

    /// Frees the names of the partials that are gone, once no thread is left to write them.
    pub fn forget_missing_partials(&self) {
        let names = self.inventory.names().into_iter().filter(|name| name.ends_with(PARTIAL));
        names.filter(|name| !self.path.join(name).exists()).for_each(|name| drop(self.inventory.forget(&name)));
    }
}

fn partial_name(name: &str) -> String {
    format!("{name}{PARTIAL}")
}

fn foreign(path: &Path) -> Problem {
    Problem::new(format!("the run would replace {}, which no run is known to have written", path.display()))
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
