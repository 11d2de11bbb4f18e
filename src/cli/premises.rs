//! Taking a run folder: finding it, keeping other runs out, and seeing what is already there.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::error::{FileResult, Problem, Result};
use crate::cluster::{Cluster, Share};
use crate::job::{Destination, Job};
use crate::output::RunFolder;
use crate::plan::Plan;
use crate::record::{Identity, Record, Shelf, Standing};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resume {
    Never,
    /// Refuses to go on from a different run.
    Strictly,
    /// Starts again after a different run on the same scan.
    IfAlike,
}

/// Where a run writes.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub parent: &'a Path,
    pub name: Option<&'a Path>,
    pub scratch: Option<&'a Path>,
    pub resume: Resume,
}

pub struct Premises {
    pub folder: RunFolder,
    pub scratch: PathBuf,
    /// None if the run has been finished already.
    pub record: Option<Record>,
    pub warnings: Vec<String>,
}

impl Address<'_> {
    /// Fails on all ranks or on none, and changes nothing that an earlier run left before it is sure to start.
    pub fn take(&self, job: &Job, identity: &Identity, share: &Share, cluster: &dyn Cluster) -> Result<Premises> {
        if let Some(scratch) = self.scratch {
            let probe = tempfile::tempfile_in(scratch).map_err(|error| std::io::Error::from(error.kind()));
            cluster.agree(probe.cannot("write to the --reslice-dir", scratch))?;
        }
        let latest = match (self.name, self.resume) {
            (None, Resume::Strictly) => cluster.on_root(|| latest_attempt(self.parent, job, identity))?,
            _ => None,
        };
        let folder = RunFolder::create(self.parent, self.name.or(latest.as_deref()), cluster)?;
        cluster.agree(folder.path().metadata().cannot("see the run folder", folder.path()))?;
        cluster.on_root(|| {
            let results = |plan| Plan::results(plan).map(|name| folder.path().join(name));
            job.plans().into_iter().flat_map(results).try_for_each(|result| Ok(job.spare_input(&result)?))
        })?;
        let (scratch, mut shelf) = (self.scratch.unwrap_or(folder.path()).to_owned(), Shelf::of(folder.path()));
        let mut warnings = Vec::new();
        if !cluster.on_root(|| shelf.lock())? {
            warnings.push("this file system has no locks, so nothing keeps a second run out of the folder".to_owned());
        }
        let standing = cluster.on_root(|| match self.resume {
            Resume::Never => Ok(None),
            Resume::Strictly => shelf.standing(identity),
            Resume::IfAlike if shelf.is_of_another_scan(job.home()) => {
                let problem = Problem::new(format!("{} holds the run of another scan", folder.path().display()));
                Err(problem.help("Choose another --output, or remove that folder.".to_owned()).into())
            }
            Resume::IfAlike => Ok(shelf.standing(identity).unwrap_or_default()),
        })?;
        match &standing {
            Some(Standing::Finished { results }) if cluster.on_root(|| Ok(all_exist(folder.path(), results)))? => {
                return Ok(Premises { folder, scratch, record: None, warnings });
            }
            None if self.resume == Resume::Strictly => {
                warnings.push("there is no run to resume: starting one".to_owned())
            }
            _ => {}
        }
        let reusable = cluster.on_root(|| Ok(folder.leftovers().map(|path| allocated_bytes(&path)).sum()))?;
        let stores = Destination { path: &scratch, reusable: shelf.stored_bytes(&scratch) };
        warnings.extend(cluster.agree(job.check_space(
            &Destination { path: folder.path(), reusable },
            &stores,
            share,
        ))?);
        let resumes = standing == Some(Standing::Unfinished);
        let record = Record::open(shelf, identity, resumes, &scratch, cluster)?;
        cluster.on_root(|| folder.tidy(resumes))?;
        Ok(Premises { folder, scratch, record: Some(record), warnings })
    }
}

/// The newest folder of this run among those that end in `_output`. Without one, it is an error
/// that another run on the scan is unfinished, since that is most likely the one that was meant.
fn latest_attempt(parent: &Path, job: &Job, identity: &Identity) -> Result<Option<PathBuf>> {
    let entries = std::fs::read_dir(Path::new(".").join(parent)).into_iter().flatten().flatten();
    let names =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| name.ends_with("_output"));
    let mut shelves: Vec<(Shelf, String)> = names.map(|name| (Shelf::of(&parent.join(&name)), name)).collect();
    shelves.sort_by_key(|(shelf, _)| std::cmp::Reverse(shelf.labelled()));
    if let Some((_, name)) = shelves.iter().find(|(shelf, _)| matches!(shelf.standing(identity), Ok(Some(_)))) {
        return Ok(Some(name.into()));
    }
    let unfinished = shelves.iter().find(|(shelf, _)| shelf.is_unfinished() && !shelf.is_of_another_scan(job.home()));
    unfinished.map(|(shelf, _)| shelf.standing(identity)).transpose().map(|_| None)
}

fn all_exist(folder: &Path, names: &[String]) -> bool {
    names.iter().all(|name| folder.join(name).exists())
}

fn allocated_bytes(path: &Path) -> u64 {
    let Ok(found) = path.symlink_metadata() else { return 0 };
    let inside = path.read_dir().into_iter().filter(|_| found.is_dir()).flatten().flatten();
    found.blocks() * 512 + inside.map(|entry| allocated_bytes(&entry.path())).sum::<u64>()
}
