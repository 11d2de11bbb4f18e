//! What is done with one scan of a batch.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use httomo_api::SideOutputs;

use super::{BatchItem, ItemOutcome, Task};
use crate::base::error::{FileResult, Result};
use crate::base::paths::folder_of;
use crate::base::stamp::Stamp;
use crate::cluster::Share;
use crate::output::RunFolder;
use crate::plugin::PluginLog;
use crate::run::pipeline::PlannedRun;
use crate::run::supervisor::Setup;
use crate::run::{Outcome, RunRequest, Runner};
use crate::scan::has_writer;

/// The most places of one scan that `watch` checks for changes, since it does so each time it lists the folder.
const MOST_PLACES: usize = 8;

impl Runner<'_> {
    /// Does the task of an item, given what all have in common. It is for a lone process. A run also gives its outcome.
    pub fn do_item(&self, common: &RunRequest, item: &BatchItem) -> Result<(ItemOutcome, Option<Outcome>)> {
        let (request, started) = (item.request(common), Instant::now());
        match &item.task {
            Task::Measure(id) => Ok((ItemOutcome::Measured(self.measure(&request, id)?), None)),
            Task::Inspect => Ok((self.inspect(&request, Path::new(&item.scan))?, None)),
            Task::Run => {
                let (run, seconds) = (self.run(&request)?, started.elapsed().as_secs_f64());
                Ok((
                    if run.was_finished_before { ItemOutcome::Skipped } else { ItemOutcome::Done { seconds } },
                    Some(run),
                ))
            }
        }
    }

    /// The side outputs of the step `id`.
    fn measure(&self, request: &RunRequest, id: &str) -> Result<SideOutputs> {
        let share = Share::of(self.cluster)?;
        let registry = request.options.registry(&request.pipeline, &share, PluginLog::default())?;
        let PlannedRun { job, device, share, .. } = self.plan(request, share, &registry, Some(id), None)?;
        // Stores may be as large as the scan, so they go where the run's would.
        let parent = Path::new(".").join(request.scratch.as_ref().unwrap_or(&request.output));
        let temporary = std::fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(&parent));
        let temporary = temporary.cannot("make a folder in", &parent)?;
        let folder = RunFolder::create(temporary.path(), Some(Path::new("")), self.cluster)?;
        let setup = Setup {
            device: device.as_ref().map(|open| &open.device),
            ..Setup::unrecorded(&folder, request.options.limits.own_threads(&share))
        };
        let (findings, _) = self.execute(&setup, |executor| job.run(executor))?;
        let step = job.pipeline.steps.iter().find(|step| step.id == id);
        Ok(step.and_then(|step| step.declared_outputs(&findings)).unwrap_or_default())
    }

    /// An error is why the scan cannot be loaded, which may change.
    fn inspect(&self, request: &RunRequest, scan: &Path) -> Result<ItemOutcome> {
        let waiting = |path: &Path| ItemOutcome::Waiting(format!("{} is open for writing", path.display()));
        if has_writer(scan) {
            return Ok(waiting(scan));
        }
        let share = Share::of(self.cluster)?;
        let registry = request.options.registry(&request.pipeline, &share, PluginLog::default())?;
        let spec = request.options.job_spec(&request.pipeline, Some(scan), &share, 1, &registry);
        let files = spec.open_alone(&registry)?.files;
        if let Some(path) = files.iter().find(|path| has_writer(path)) {
            return Ok(waiting(path));
        }
        let stamps = format!("{:?}", Vec::from_iter(files.iter().map(|path| Stamp::of(path))));
        let places: BTreeSet<&Path> =
            files.iter().map(|path| if scan.is_dir() { folder_of(path) } else { path }).collect();
        let places = places.into_iter().take(MOST_PLACES).map(Into::into).collect();
        Ok(ItemOutcome::Loadable { checksum: crc32c::crc32c(stamps.as_bytes()), places })
    }
}
