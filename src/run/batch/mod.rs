//! A batch: one pipeline over many scans, or over the parts of continuous ones. The ranks take turns at the runs.

mod names;
mod task;
mod watch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use httomo_api::SideOutputs;
use httomo_builtin::is_sure;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::names::folder_names;
pub use self::watch::WatchRequest;
use super::sweep::common_value;
use super::{DEFAULT_PEER_TIMEOUT, Resume, RunRequest, Runner};
use crate::base::error::{Error, Problem, Result, suggest};
use crate::base::events::Event;
use crate::cluster::Share;
use crate::pipeline::{Findings, Step, expand};
use crate::plugin::PluginLog;
use crate::registry::Registry;
use crate::report::{IndexEntry, write_index};
use crate::scan::Opened;

/// Does the task of an item. It can keep crashes from the other items by starting a process for it.
pub type Worker<'a> = &'a dyn Fn(&BatchItem) -> ItemOutcome;

#[derive(Debug, Clone)]
pub struct BatchRequest {
    /// What the runs have in common. Each has its own input and folder name.
    pub run: RunRequest,
    pub scans: Vec<PathBuf>,
    pub sub_scans: Option<SubScans>,
    /// The side outputs that are to have one value in all runs.
    pub same: Vec<String>,
}

/// How to cut a continuous acquisition, in projections.
#[derive(Debug, Clone, Copy)]
pub struct SubScans {
    pub length: usize,
    /// From the start of one to the start of the next.
    pub step: usize,
}

/// One scan of a batch, and what to do with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BatchItem {
    /// Its path, which need not be UTF-8.
    scan: OsString,
    /// The name of its run folder.
    name: String,
    frames: Option<[u64; 2]>,
    task: Task,
    shared_outputs: Findings,
    /// The share of the node that its rank has.
    threads: usize,
    memory: usize,
    /// Its rank's turn among those of the node, and their number.
    turn: (usize, usize),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Task {
    Run,
    /// Only finds the side outputs of the step with this id.
    Measure(String),
    /// Only looks whether the scan is complete.
    Inspect,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ItemOutcome {
    Done {
        seconds: f64,
    },
    /// It was finished before.
    Skipped,
    Failed(String),
    Measured(SideOutputs),
    /// The scan can be loaded.
    Loadable {
        /// It changes whenever one of the scan's files does.
        checksum: u32,
        /// A few files and folders in which a later change would show.
        places: Vec<OsString>,
    },
    /// It is not complete yet, for this reason.
    Waiting(String),
}

impl ItemOutcome {
    pub fn failure(&self) -> Option<&str> {
        if let Self::Failed(reason) = self { Some(reason) } else { None }
    }
}

impl BatchItem {
    fn new(scan: &Path, name: String) -> Self {
        let (scan, task, shared_outputs) = (scan.into(), Task::Run, Findings::new());
        Self { scan, name, frames: None, task, shared_outputs, threads: 1, memory: 0, turn: (0, 1) }
    }

    /// Whether it is run, and not just looked at.
    pub fn is_run(&self) -> bool {
        self.task == Task::Run
    }

    /// Its own request, given what all items have in common.
    fn request(&self, common: &RunRequest) -> RunRequest {
        let mut request = RunRequest {
            input: Some(PathBuf::from(&self.scan)),
            folder_name: Some(PathBuf::from(&self.name)),
            resume: Resume::IfAlike,
            ..common.clone()
        };
        request.monitoring.move_into(&request.output.join(&self.name));
        let options = &mut request.options;
        options.frames = self.frames.or(options.frames);
        options.shared_outputs = self.shared_outputs.clone();
        options.limits.threads.get_or_insert(self.threads);
        options.limits.memory = Some(options.limits.memory.map_or(self.memory, |cap| cap.min(self.memory)));
        options.device.turn = Some(self.turn);
        request
    }
}

impl Runner<'_> {
    /// Gives the folder name and the outcome of every run, and writes their index.
    pub fn batch(&self, request: &BatchRequest, worker: Worker<'_>) -> Result<Vec<(String, ItemOutcome)>> {
        let share = Share::of(self.cluster)?;
        let (registry, steps) = self.check_pipeline(&request.run, &share)?;
        let to_share = outputs_to_share(&steps, &request.same)?;
        let listed = self.cluster.on_root(|| Ok(self.list_items(request, &share, &registry)))?;
        let mut items: Vec<BatchItem> = listed.iter().filter(|it| it.1.is_none()).map(|it| it.0.clone()).collect();
        // A later value, such as the range, may depend on an earlier one, such as the centre.
        for (step, names) in to_share {
            items.iter_mut().for_each(|item| item.task = Task::Measure(step.id.clone()));
            let shared = self.share_outputs(step, &names, &self.take_turns(&items, &share, worker)?)?;
            items.iter_mut().for_each(|item| drop(item.shared_outputs.insert(step.id.clone(), shared.clone())));
        }
        items.iter_mut().for_each(|item| item.task = Task::Run);
        let mut outcomes = self.take_turns(&items, &share, worker)?.into_iter();
        let outcome = |(item, error): (BatchItem, Option<Error>)| {
            Some((item.name, error.map(|error| ItemOutcome::Failed(error.to_string())).or_else(|| outcomes.next())?))
        };
        let outcomes: Vec<_> = listed.into_iter().filter_map(outcome).collect();
        self.update_index(&request.run, &outcomes, false);
        Ok(outcomes)
    }

    /// Gives its methods, and the steps that are planned for it.
    fn check_pipeline(&self, request: &RunRequest, share: &Share) -> Result<(Registry, Vec<Step>)> {
        let (cluster, RunRequest { pipeline, options, .. }) = (self.cluster, request);
        let registry = cluster.agree(options.registry(pipeline, share, PluginLog::default()))?.agree(cluster)?;
        let parsed = options.job_spec(pipeline, None, share, 1, &registry).parse(&registry);
        let steps = Error::unless_any(parsed.problems, parsed.steps)?;
        if request.peer_timeout != DEFAULT_PEER_TIMEOUT && cluster.is_root() {
            self.events.warn("--peer-timeout has no effect in a batch, where each run is alone");
        }
        Ok((registry, expand(&steps)))
    }

    /// Has the ranks do the items in turn, and gives the outcomes of all.
    fn take_turns(&self, items: &[BatchItem], share: &Share, worker: Worker<'_>) -> Result<Vec<ItemOutcome>> {
        let mut own = Vec::new();
        for (index, item) in items.iter().enumerate().skip(self.cluster.rank()).step_by(self.cluster.size()) {
            if item.task != Task::Inspect {
                let (number, total, name) = (index + 1, items.len(), item.name.clone());
                self.events.send(&Event::BatchItemStarted { number, total, name, is_run: item.is_run() });
            }
            let outcome = match self.cancel.error() {
                Some(error) => ItemOutcome::Failed(error.to_string()),
                None => worker(&BatchItem {
                    threads: share.threads,
                    memory: share.memory,
                    turn: (share.rank_on_node, share.ranks_on_node),
                    ..item.clone()
                }),
            };
            own.push((index, outcome));
        }
        let mut all = self.cluster.share(&own)?.concat();
        all.sort_by_key(|&(index, _)| index);
        Ok(all.into_iter().map(|(_, outcome)| outcome).collect())
    }

    /// One value for each of the side outputs `names`, from the scans that could be measured.
    fn share_outputs(&self, step: &Step, names: &[&str], outcomes: &[ItemOutcome]) -> Result<SideOutputs> {
        let found = outcomes
            .iter()
            .filter_map(|outcome| if let ItemOutcome::Measured(found) = outcome { Some(found) } else { None });
        // A scan that does not show the axis, such as an empty one, is left out if others do.
        let (sure, unsure): (Vec<_>, Vec<_>) =
            found.partition(|found| found.get("confidence").and_then(Value::as_f64).is_none_or(is_sure));
        let found = if sure.is_empty() { unsure } else { sure };
        let shared = |&name: &&str| {
            let values: Vec<_> = found.iter().filter_map(|found| found.get(name).cloned()).collect();
            let value = common_value(name, &values).ok_or_else(|| {
                let cause = outcomes.iter().find_map(ItemOutcome::failure).unwrap_or("there is none to measure");
                Error::new(format!("{} finds `{name}` in no scan: {cause}", step.name.method))
            })?;
            if self.cluster.is_root() {
                let (measured, all) = (values.len(), outcomes.len());
                self.events.info(format!("All runs use {name} = {value}, from {measured} of {all} scans"));
            }
            Ok((name.to_owned(), value))
        };
        names.iter().map(shared).collect()
    }

    /// A page that cannot be written does not undo the runs.
    fn update_index(&self, request: &RunRequest, outcomes: &[(String, ItemOutcome)], is_live: bool) {
        let entry = |(name, outcome): &'_ (String, ItemOutcome)| IndexEntry {
            folder: name.clone(),
            problem: match outcome {
                ItemOutcome::Waiting(reason) => Some(format!("Waiting: {reason}")),
                _ => outcome.failure().map(|reason| format!("Failed: {reason}")),
            },
        };
        if self.cluster.is_root()
            && let Err(error) = write_index(&request.output, &Vec::from_iter(outcomes.iter().map(entry)), is_live)
        {
            self.events.warn(error.to_string());
        }
    }

    /// A scan that cannot be cut is listed whole, with the reason.
    fn list_items(
        &self,
        request: &BatchRequest,
        share: &Share,
        registry: &Registry,
    ) -> Vec<(BatchItem, Option<Error>)> {
        let mut spec = request.run.options.job_spec(&request.run.pipeline, None, share, 1, registry);
        let (loader, mut items) = (spec.parse(registry).loader, Vec::new());
        for (scan, name) in request.scans.iter().zip(folder_names(&request.scans)) {
            let whole = BatchItem::new(scan, name);
            let Some((sub_scans, loader)) = request.sub_scans.zip(loader.as_ref()) else {
                items.push((whole, None));
                continue;
            };
            spec.input = Some(scan);
            // A simulated scan has no stored frames to choose from.
            let stored = |opened: Opened| if opened.files.is_empty() { Vec::new() } else { opened.frames };
            match spec.open(loader, [0; 2]).and_then(|opened| self.cut(&whole, &stored(opened), sub_scans)) {
                Ok(parts) => items.extend(parts.into_iter().map(|part| (part, None))),
                Err(error) => items.push((whole, Some(error))),
            }
        }
        items
    }

    /// The sub-scans of a scan whose projections are these of its `frames`.
    fn cut(&self, whole: &BatchItem, frames: &[usize], SubScans { length, step }: SubScans) -> Result<Vec<BatchItem>> {
        let Some(spare) = frames.len().checked_sub(length) else {
            return Err(Error::new(format!("it has {} projections, and a sub-scan needs {length}", frames.len())));
        };
        if spare % step > 0 {
            self.events.warn(format!("{} ends with {} projections that fill no sub-scan", whole.name, spare % step));
        }
        let part = |(number, part): (usize, &[usize])| BatchItem {
            name: format!("{}_{number:04}", whole.name),
            frames: Some([part[0] as u64, part[length - 1] as u64 + 1]),
            ..whole.clone()
        };
        Ok(frames.windows(length).step_by(step).enumerate().map(part).collect())
    }
}

/// The steps that publish any of these side outputs, in their order, each with its method's names for them.
fn outputs_to_share<'a>(steps: &'a [Step], names: &[String]) -> Result<Vec<(&'a Step, Vec<&'static str>)>> {
    if let Some(name) = names.iter().find(|name| steps.iter().all(|step| step.output_named(name).is_none())) {
        let help = suggest(name, steps.iter().flat_map(|step| step.info.side_outputs.iter().copied()));
        return Err(Problem::new(format!("--same: no step has the side output `{name}`")).help(help).into());
    }
    let of_step = |step: &'a Step| (step, Vec::from_iter(names.iter().filter_map(|name| step.output_named(name))));
    Ok(steps.iter().map(of_step).filter(|(_, names)| !names.is_empty()).collect())
}
