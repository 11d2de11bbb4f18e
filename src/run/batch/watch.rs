//! `watch`: a batch of the scans that appear in a folder. It looks again and again, since network file systems send no
//! notifications.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::names::folder_names;
use super::{BatchItem, ItemOutcome, Task, Worker};
use crate::base::error::{Error, FileResult, Result};
use crate::base::events::Event;
use crate::base::paths::resolved;
use crate::base::stamp::Stamp;
use crate::cluster::Share;
use crate::record::RecordFolder;
use crate::run::{RunRequest, Runner};
use crate::scan::{fits_pattern, may_be_scan};

const POLL_INTERVAL: Duration = Duration::from_millis(300);
/// A scan that cannot be loaded may lack another file, so it is tried again, after pauses that double up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone)]
pub struct WatchRequest {
    /// What the runs have in common.
    pub run: RunRequest,
    pub folder: PathBuf,
    /// The names of the scans, with `*` and `?`. By default they are told by their endings.
    pub pattern: Option<String>,
    /// How long the files of a scan must stay unchanged.
    pub settle: Duration,
}

/// A file or folder that may be a scan.
struct Candidate {
    /// That of its run folder.
    name: String,
    /// Of itself, and of the places that its last inspection has named.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    /// What came of its last task.
    outcome: Option<ItemOutcome>,
    /// Its next task and when that is due. None once it has been run.
    next: Option<(Task, Instant)>,
    pause: Duration,
}

/// What rank 0 knows of the folder.
struct Watcher<'a> {
    request: &'a WatchRequest,
    candidates: BTreeMap<PathBuf, Candidate>,
    /// The latest reason why the folder could not be listed.
    problem: Option<String>,
}

impl Runner<'_> {
    /// Runs until it is cancelled, and then gives the folder name and the outcome of each scan.
    pub fn watch(&self, request: &WatchRequest, worker: Worker<'_>) -> Result<Vec<(String, ItemOutcome)>> {
        let (cluster, share) = (self.cluster, Share::of(self.cluster)?);
        self.check_pipeline(&request.run, &share)?;
        let mut watcher = Watcher { request, candidates: BTreeMap::new(), problem: None };
        cluster.on_root(|| watcher.list())?;
        self.events.send(&Event::WorkStarted);
        if cluster.is_root() {
            self.events.info(format!("Watching {} until this is stopped", request.folder.display()));
        }
        let mut shown = None;
        while !cluster.share(&self.cancel.error().is_some())?.contains(&true) {
            let items = cluster.on_root(|| Ok(watcher.due(cluster.size(), self)))?;
            let outcomes = self.take_turns(&items, &share, worker)?;
            items.iter().zip(outcomes).for_each(|(item, outcome)| watcher.note(item, outcome, self));
            let outcomes = watcher.outcomes();
            if shown.as_ref() != Some(&outcomes) {
                self.update_index(&request.run, &outcomes, true);
                shown = Some(outcomes);
            }
            if items.is_empty() {
                std::thread::sleep(POLL_INTERVAL);
            }
        }
        self.update_index(&request.run, &watcher.outcomes(), false);
        Ok(watcher.outcomes())
    }
}

impl Watcher<'_> {
    /// Takes note of what is new or has changed.
    fn list(&mut self) -> Result<()> {
        let WatchRequest { run, folder, pattern, settle } = self.request;
        let entries = folder.read_dir().cannot("list", folder)?.flatten().map(|entry| entry.path());
        let output = resolved(&Path::new(".").join(&run.output));
        let is_wanted = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // Copying programs hide what they have not finished, and results must not be taken for scans.
            !name.starts_with('.')
                && !(path.is_dir() && (RecordFolder::of(path).path().exists() || output.starts_with(resolved(path))))
                && pattern.as_ref().map_or_else(|| may_be_scan(path), |pattern| fits_pattern(pattern, &name))
        };
        let mut paths: Vec<PathBuf> =
            entries.filter(|path| self.candidates.contains_key(path) || is_wanted(path)).collect();
        paths.sort();
        self.candidates.retain(|path, candidate| candidate.next.is_none() || paths.binary_search(path).is_ok());
        for path in paths {
            let known = self.candidates.get(&path);
            if known.is_none_or(|known| known.stamps.iter().any(|(place, stamp)| Stamp::of(place) != *stamp)) {
                let stamps = vec![(path.clone(), Stamp::of(&path))];
                let name = known.map_or_else(|| self.free_name(&path), |known| known.name.clone());
                // It is not opened while it changes.
                let next = Some((Task::Inspect, Instant::now() + *settle / 2));
                self.candidates.insert(path, Candidate { name, stamps, outcome: None, next, pause: *settle });
            }
        }
        Ok(())
    }

    /// The name that a batch would give its run folder, or one with its ending if another scan has that.
    fn free_name(&self, scan: &Path) -> String {
        let [plain, whole] =
            [scan.to_owned(), scan.with_added_extension("x")].map(|path| folder_names(&[path]).concat());
        let is_taken = |name: &String| {
            self.candidates.values().any(|other| other.name == *name)
                || RecordFolder::of(&self.request.run.output.join(name)).is_of_another_scan(scan.canonicalize().ok())
        };
        let numbered = (2..).map(|number| format!("{number}_{whole}"));
        [plain, whole.clone()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
    }

    /// Up to `most` tasks, with those that have waited longest first.
    fn due(&mut self, most: usize, runner: &Runner<'_>) -> Vec<BatchItem> {
        // A network file system may be away for a while.
        let problem = self.list().err().as_ref().map(Error::to_string);
        problem.iter().filter(|_| problem != self.problem).for_each(|problem| runner.events.warn(problem));
        self.problem = problem;
        let pending = self.candidates.iter().filter_map(|(path, it)| Some((it.next.as_ref()?, path, &it.name)));
        let mut due: Vec<_> = pending.filter(|((_, time), ..)| *time <= Instant::now()).collect();
        due.sort_by_key(|((_, time), ..)| *time);
        let item = |((task, _), path, name): (&(Task, Instant), &PathBuf, &String)| BatchItem {
            task: task.clone(),
            ..BatchItem::new(path, name.clone())
        };
        due.into_iter().take(most).map(item).collect()
    }

    /// A scan is run once it has been found loadable and unchanged twice in a row.
    fn note(&mut self, item: &BatchItem, outcome: ItemOutcome, runner: &Runner<'_>) {
        let Some(candidate) = self.candidates.get_mut(Path::new(&item.scan)) else { return };
        let (now, has_changed) = (Instant::now(), candidate.outcome.as_ref() != Some(&outcome));
        candidate.next = match &outcome {
            _ if item.is_run() => None,
            ItemOutcome::Loadable { .. } if !has_changed => Some((Task::Run, now)),
            ItemOutcome::Failed(_) => {
                candidate.pause = (2 * candidate.pause).clamp(POLL_INTERVAL, LONGEST_PAUSE);
                Some((Task::Inspect, now + candidate.pause))
            }
            _ => Some((Task::Inspect, now + self.request.settle.max(POLL_INTERVAL))),
        };
        match &outcome {
            ItemOutcome::Loadable { places, .. } if has_changed => {
                candidate.stamps.truncate(1);
                candidate.stamps.extend(places.iter().map(|place| (place.into(), Stamp::of(place.as_ref()))));
            }
            ItemOutcome::Waiting(reason) if has_changed => runner.events.info(format!("Waiting, since {reason}")),
            ItemOutcome::Failed(reason) if has_changed && !item.is_run() => {
                runner.events.warn(format!("{} is left until it can be loaded: {reason}", item.scan.display()));
            }
            _ => {}
        }
        candidate.outcome = Some(outcome);
    }

    fn outcomes(&self) -> Vec<(String, ItemOutcome)> {
        let shown = |candidate: &Candidate| match &candidate.outcome {
            None | Some(ItemOutcome::Loadable { .. }) => {
                ItemOutcome::Waiting("it is next, once it stops changing".into())
            }
            Some(outcome) => outcome.clone(),
        };
        self.candidates.values().map(|candidate| (candidate.name.clone(), shown(candidate))).collect()
    }
}
