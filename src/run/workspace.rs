//! Opening a run folder: finding it, keeping other runs out, and seeing what is already there.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::job::Destination;
use super::pipeline::PlannedRun;
use super::{Job, Resume};
use crate::base::error::{Error, FileResult, Problem, Result};
use crate::base::paths::remove;
use crate::cluster::Cluster;
use crate::output::{RunFolder, Volume};
use crate::record::{Identity, Record, RecordFolder, RunState};
use crate::report::{RESULTS_FILE, Recorder, Status, Summary, says_finished, write_results};

/// The places that a run writes to.
pub struct Workspace {
    pub folder: RunFolder,
    pub scratch: PathBuf,
    /// None if the run has been finished already. It holds the folder's lock.
    pub record: Option<Record>,
    pub warnings: Vec<String>,
}

impl Workspace {
    /// Fails on all ranks or on none, and changes nothing that an earlier run left before it is sure to start.
    pub fn open(run: &PlannedRun<'_>, cluster: &dyn Cluster) -> Result<Self> {
        let PlannedRun { request, identity, .. } = run;
        run.check_names()?;
        let folder = run.create_folder(cluster)?;
        let (path, mut record_folder) = (folder.path().to_owned(), RecordFolder::of(folder.path()));
        let scratch = request.scratch.clone().unwrap_or(path.clone());
        let mut warnings = Vec::new();
        if !cluster.on_root(|| record_folder.lock())? {
            warnings.push("this file system has no locks, so nothing keeps a second run out of the folder".to_owned());
        }
        let state = cluster.on_root(|| run.earlier_state(&record_folder))?;
        cluster
            .on_root(|| run.adopt_older_results(&folder, &record_folder).and_then(|()| run.check_folder(&folder)))?;
        match &state {
            Some(RunState::Finished { results }) => {
                let damaged = cluster.on_root(|| Ok(results.iter().find(|name| !folder.is_intact(name)).cloned()))?;
                if let Some(name) = damaged {
                    warnings.push(format!(
                        "{name} is missing or has changed since it was written, so the run starts again"
                    ));
                } else if cluster.on_root(|| Ok(says_finished(&path)))? {
                    return Ok(Self { folder, scratch, record: None, warnings });
                }
            }
            None if request.resume == Resume::Strictly => {
                warnings.push("there is no run to resume: starting one".to_owned());
            }
            _ => {}
        }

        let reusable = cluster.on_root(|| Ok(folder.partials().iter().map(|path| allocated_bytes(path)).sum()))?;
        let results = Destination { path: &path, reusable };
        let stores = Destination { path: &scratch, reusable: record_folder.stored_bytes(&scratch) };
        let space = cluster.agree(run.job.check_space(&results, &stores, &run.share));
        warnings.extend(space.inspect_err(|error| run.write_failed_results(&path, error, cluster))?);

        let resumes = state == Some(RunState::Unfinished);
        let record = Record::open(record_folder, identity, resumes, &scratch, cluster)?;
        warnings.extend(cluster.on_root(|| {
            if !resumes {
                Recorder::forget_warnings(&path)?;
            }
            // If this run is killed, the status of an earlier one must not pass for its own.
            remove(&path.join(RESULTS_FILE)).cannot("remove", &path.join(RESULTS_FILE))?;
            folder.tidy(resumes)
        })?);
        Ok(Self { folder, scratch, record: Some(record), warnings })
    }
}

impl PlannedRun<'_> {
    /// Writes `results.json` for a run that has taken its folder but cannot start, unless an earlier run's is there.
    pub fn write_failed_results(&self, folder: &Path, error: &Error, cluster: &dyn Cluster) {
        if cluster.is_root() && !folder.join(RESULTS_FILE).exists() {
            write_results(folder, Status::Failed(error), &Summary::of(&self.job.pipeline.written)).ok();
        }
    }

    fn create_folder(&self, cluster: &dyn Cluster) -> Result<RunFolder> {
        let Self { request, job, identity, .. } = self;
        if let Some(scratch) = &request.scratch {
            let probe = tempfile::tempfile_in(scratch).map_err(|error| std::io::Error::from(error.kind()));
            cluster.agree(probe.cannot("write to the --reslice-dir", scratch))?;
        }
        let name = match (&request.folder_name, request.resume) {
            (None, Resume::Strictly) => cluster.on_root(|| latest_attempt(&request.output, job, identity))?,
            (name, _) => name.clone(),
        };
        let folder = RunFolder::create(&request.output, name.as_deref(), cluster)?;
        cluster.agree(folder.path().metadata().cannot("see the run folder", folder.path()))?;
        Ok(folder)
    }

    /// Lets the run replace what a release without an inventory has written in its folder.
    fn adopt_older_results(&self, folder: &RunFolder, record: &RecordFolder) -> Result<()> {
        let Some((state, ended)) = record.run_before_inventory() else { return Ok(()) };
        let (names, are_unfinished) = match state {
            RunState::Finished { results } => {
                ([results, Vec::from_iter(self.pipeline_copy(folder.path()))].concat(), false)
            }
            // Its record names no files, so those of this run stand in for them.
            RunState::Unfinished => (self.listed_names(folder.path()), true),
        };
        for name in names {
            folder.adopt(&folder.path().join(&name), ended)?;
            if are_unfinished {
                [Volume::spool_name(&name), name]
                    .iter()
                    .try_for_each(|name| folder.adopt(&folder.partial(name), ended))?;
            }
        }
        Ok(())
    }

    /// How far earlier attempts at this run have come, if it is to go on from them.
    fn earlier_state(&self, record: &RecordFolder) -> Result<Option<RunState>> {
        match self.request.resume {
            Resume::Never => Ok(None),
            Resume::Strictly => record.state(&self.identity),
            Resume::IfAlike if record.is_of_another_scan(self.job.scan_location()) => {
                let problem = Problem::new(format!("{} holds the run of another scan", record.run_folder().display()));
                Err(problem.help("Choose another --output, or remove that folder.".to_owned()).into())
            }
            Resume::IfAlike => Ok(record.state(&self.identity).unwrap_or_default()),
        }
    }
}

/// The newest folder of this run among those that end in `_output`. Without one, it is an error
/// that another run on the scan is unfinished, since that is most likely the one that was meant.
fn latest_attempt(parent: &Path, job: &Job, identity: &Identity) -> Result<Option<PathBuf>> {
    let entries = std::fs::read_dir(Path::new(".").join(parent)).into_iter().flatten().flatten();
    let names =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| name.ends_with("_output"));
    let mut records: Vec<(RecordFolder, String)> =
        names.map(|name| (RecordFolder::of(&parent.join(&name)), name)).collect();
    records.sort_by_key(|(record, _)| std::cmp::Reverse(record.state_changed_at()));
    if let Some((_, name)) = records.iter().find(|(record, _)| matches!(record.state(identity), Ok(Some(_)))) {
        return Ok(Some(name.into()));
    }
    let unfinished =
        records.iter().find(|(record, _)| record.is_unfinished() && !record.is_of_another_scan(job.scan_location()));
    unfinished.map(|(record, _)| record.state(identity)).transpose().map(|_| None)
}

fn allocated_bytes(path: &Path) -> u64 {
    let Ok(found) = path.symlink_metadata() else { return 0 };
    let mut bytes = found.blocks() * 512;
    if found.is_dir() {
        bytes +=
            path.read_dir().into_iter().flatten().flatten().map(|entry| allocated_bytes(&entry.path())).sum::<u64>();
    }
    bytes
}
