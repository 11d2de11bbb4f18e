//! The checks, before a run writes anything, that none of its files will replace another that matters.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::pipeline::PlannedRun;
use crate::base::error::{Error, FileResult, Result};
use crate::base::paths::{could_start_with, resolved};
use crate::output::{RECORD_FOLDER, RunFolder};
use crate::report::{DEBUG_LOG, REPORT_FILE, RESULTS_FILE, TIMINGS_STARTS, USER_LOG, refuse_foreign_results};

/// What every run writes beside its results.
const FIXED_NAMES: [&str; 4] = [USER_LOG, DEBUG_LOG, RESULTS_FILE, REPORT_FILE];
const DEFAULT_PIPELINE_NAME: &str = "pipeline.yaml";

impl PlannedRun<'_> {
    /// The name of the pipeline's copy in `folder`. None if the pipeline itself lies there under that name.
    pub(super) fn pipeline_copy(&self, folder: &Path) -> Option<String> {
        let (text, results) = (&self.request.pipeline, self.job.results());
        let is_free = |name: &&str| {
            !FIXED_NAMES.contains(name) && !RunFolder::is_reserved(name) && results.iter().all(|result| result != name)
        };
        let name =
            text.name().file_name().and_then(|name| name.to_str()).filter(is_free).unwrap_or(DEFAULT_PIPELINE_NAME);
        let is_original = text.path.as_ref().is_some_and(|original| resolved(original) == resolved(&folder.join(name)));
        (!is_original).then(|| name.to_owned())
    }

    /// What it writes through the run folder's inventory.
    pub(super) fn listed_names(&self, folder: &Path) -> Vec<String> {
        self.job.results().into_iter().chain([REPORT_FILE.to_owned()]).chain(self.pipeline_copy(folder)).collect()
    }

    /// Refuses results that would lie in one another, or in a place that the run needs for itself.
    pub(super) fn check_names(&self) -> Result<()> {
        let results = self.job.results();
        for (index, name) in results.iter().enumerate() {
            if name.split('/').any(RunFolder::is_reserved)
                || FIXED_NAMES.iter().any(|own| Path::new(name).starts_with(own))
            {
                return Err(Error::new(format!("a step would write {name}, but the run needs that name for itself")));
            }
            let holds_it = |&(other, outer): &(usize, &String)| other != index && Path::new(name).starts_with(outer);
            if let Some((_, outer)) = results.iter().enumerate().find(holds_it) {
                return Err(Error::new(format!(
                    "one step would write {name}, and another would replace it by {outer}"
                )));
            }
        }
        Ok(())
    }

    /// Refuses a run that would replace or remove one of its inputs, or a file that no run has made.
    pub(super) fn check_folder(&self, folder: &RunFolder) -> Result<()> {
        let names = self.listed_names(folder.path());
        let finished = names.iter().map(String::as_str).chain(FIXED_NAMES).map(|name| folder.path().join(name));
        let own: Vec<PathBuf> =
            finished.chain(names.iter().map(|name| folder.partial(name))).chain(folder.partials()).collect();
        own.iter().try_for_each(|path| self.refuse_to_replace_input(path))?;
        names.iter().try_for_each(|name| folder.check_free(name))?;
        refuse_foreign_results(folder.path())?;
        self.check_monitor_files(own)
    }

    /// `taken` are the paths that the run writes otherwise.
    fn check_monitor_files(&self, mut taken: Vec<PathBuf>) -> Result<()> {
        for (option, path) in self.request.monitoring.files() {
            let refusal =
                |reason: &str| Err(Error::new(format!("the {option} cannot be {}, {reason}", path.display())));
            self.refuse_to_replace_input(path)?;
            // What is behind a name such as /dev/stdout is the caller's choice, and may hold anything.
            if ["/dev/std", "/dev/fd/", "/dev/null", "/dev/tty", "/proc/"].iter().any(|start| starts_with(path, start))
            {
                continue;
            }
            let target = resolved(path);
            if target.iter().any(|part| part == RECORD_FOLDER) || taken.iter().any(|own| would_replace(own, path)) {
                return refusal("which the run writes itself");
            }
            if path.is_file() && !holds_only_timings(path) {
                return refusal("which holds something other than earlier timings");
            }
            // Failing now is better than after the run.
            File::options().create(true).append(true).open(path).cannot(&format!("write the {option}"), path)?;
            taken.push(target);
        }
        Ok(())
    }

    fn refuse_to_replace_input(&self, output: &Path) -> Result<()> {
        if !output.exists() {
            return Ok(());
        }
        let (job, text) = (&self.job, &self.request.pipeline);
        let plugins = job.plugins.iter().map(|plugin| Path::new(&plugin.path));
        let inputs =
            job.input.as_deref().into_iter().chain(job.files_read()).chain(text.path.as_deref()).chain(plugins);
        refuse_to_replace(output, inputs)
    }
}

/// Refuses an `output` that is one of the `inputs`, or a folder that holds one.
pub(super) fn refuse_to_replace<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    inputs.into_iter().find(|input| would_replace(output, input)).map_or(Ok(()), |input| {
        Err(Error::new(format!("writing {} would replace the input {}", output.display(), input.display())))
    })
}

fn would_replace(output: &Path, other: &Path) -> bool {
    let inode = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    match output.is_file() {
        // Hard links have different paths.
        true => inode(output) == inode(other),
        false => resolved(other).starts_with(resolved(output)),
    }
}

fn starts_with(path: &Path, text: &str) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(text.as_bytes())
}

fn holds_only_timings(path: &Path) -> bool {
    TIMINGS_STARTS.iter().any(|start| could_start_with(path, start))
}
