//! A batch: one pipeline over many scans, or over the parts of continuous ones. The ranks take turns at the runs.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{DEFAULT_PEER_TIMEOUT, Resume, RunRequest, Runner};
use crate::base::error::{Error, Result};
use crate::base::events::Event;
use crate::cluster::Share;
use crate::plugin::PluginLog;
use crate::scan::Opened;

#[derive(Debug, Clone)]
pub struct BatchRequest {
    /// What the runs have in common. Each has its own input and folder name.
    pub run: RunRequest,
    pub scans: Vec<PathBuf>,
    pub sub_scans: Option<SubScans>,
}

/// How to cut a continuous acquisition, in projections.
#[derive(Debug, Clone, Copy)]
pub struct SubScans {
    pub length: usize,
    /// From the start of one to the start of the next.
    pub step: usize,
}

/// One run of a batch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BatchItem {
    /// Its path, which need not be UTF-8.
    scan: OsString,
    /// The name of its run folder.
    name: String,
    frames: Option<[u64; 2]>,
    /// The share of the node that its rank has.
    threads: usize,
    memory: usize,
    /// Its rank's turn among those of the node, and their number.
    turn: (usize, usize),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ItemOutcome {
    Done {
        seconds: f64,
    },
    /// It was finished before.
    Skipped,
    Failed(String),
}

impl BatchRequest {
    /// The request for one run, which a runner without peers is to do.
    pub fn request_for(&self, item: &BatchItem) -> RunRequest {
        let mut request = RunRequest {
            input: Some(PathBuf::from(&item.scan)),
            folder_name: Some(PathBuf::from(&item.name)),
            resume: Resume::IfAlike,
            ..self.run.clone()
        };
        request.monitoring.move_into(&request.output.join(&item.name));
        let options = &mut request.options;
        options.frames = item.frames.or(options.frames);
        options.limits.threads.get_or_insert(item.threads);
        options.limits.memory = Some(options.limits.memory.map_or(item.memory, |cap| cap.min(item.memory)));
        options.device.turn = Some(item.turn);
        request
    }
}

impl Runner<'_> {
    /// Gives the folder name and the outcome of every run. `run_item` does one of them, and can keep its crashes from
    /// the others by starting a process for it.
    pub fn batch(
        &self,
        request: &BatchRequest,
        run_item: impl Fn(&BatchItem) -> ItemOutcome,
    ) -> Result<Vec<(String, ItemOutcome)>> {
        let (cluster, share) = (self.cluster, Share::of(self.cluster)?);
        let items = self.list_items(request, &share)?;
        let mut own = Vec::new();
        for (index, (item, error)) in items.iter().enumerate().skip(cluster.rank()).step_by(cluster.size()) {
            let (number, total) = (index + 1, items.len());
            self.events.send(&Event::BatchItemStarted { number, total, name: item.name.clone() });
            let outcome = match error.clone().or_else(|| self.cancel.error()) {
                Some(error) => ItemOutcome::Failed(error.to_string()),
                None => run_item(&BatchItem {
                    threads: share.threads,
                    memory: share.memory,
                    turn: (share.rank_on_node, share.ranks_on_node),
                    ..item.clone()
                }),
            };
            own.push((index, outcome));
        }
        let mut all = cluster.share(&own)?.concat();
        all.sort_by_key(|&(index, _)| index);
        Ok(all.into_iter().map(|(index, outcome)| (items[index].0.name.clone(), outcome)).collect())
    }

    /// Checks the pipeline, and lists the runs. A scan that cannot be cut is listed whole, with the reason.
    fn list_items(&self, request: &BatchRequest, share: &Share) -> Result<Vec<(BatchItem, Option<Error>)>> {
        let (cluster, RunRequest { pipeline, options, .. }) = (self.cluster, &request.run);
        let registry = cluster.agree(options.registry(pipeline, share, PluginLog::default()))?.agree(cluster)?;
        let mut spec = options.job_spec(pipeline, None, share, 1, &registry);
        let parsed = spec.parse(&registry);
        Error::unless_any(parsed.problems, ())?;
        cluster.on_root(|| {
            if request.run.peer_timeout != DEFAULT_PEER_TIMEOUT {
                self.events.warn("--peer-timeout has no effect in a batch, where each run is alone");
            }
            let mut items = Vec::new();
            for (scan, name) in request.scans.iter().zip(folder_names(&request.scans)) {
                let whole = BatchItem {
                    scan: scan.into(),
                    name,
                    frames: None,
                    threads: share.threads,
                    memory: share.memory,
                    turn: (share.rank_on_node, share.ranks_on_node),
                };
                let Some((sub_scans, loader)) = request.sub_scans.zip(parsed.loader.as_ref()) else {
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
            Ok(items)
        })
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

/// Each scan's name without its extension, after as many of its folders as tell it from the others.
fn folder_names(scans: &[PathBuf]) -> Vec<String> {
    let name = |scan: &Path, depth: usize| {
        // A path such as `..` has no name of its own.
        let whole =
            if scan.file_name().is_none() { scan.canonicalize().unwrap_or(scan.to_owned()) } else { scan.to_owned() };
        let path = if depth == 1 && !whole.is_dir() { whole.with_extension("") } else { whole };
        let mut parts: Vec<_> = path.iter().rev().take(depth).map(|part| part.to_string_lossy()).collect();
        parts.reverse();
        let plain = |letter: char| if letter.is_alphanumeric() || "-.+".contains(letter) { letter } else { '_' };
        parts.join("_").chars().map(plain).collect::<String>().trim_start_matches(['_', '.']).to_owned() + "_output"
    };
    let deepest = |scan: &PathBuf| scan.iter().count().max(1) + 1;
    let mut chosen: Vec<Option<String>> = vec![None; scans.len()];
    for depth in 1..=scans.iter().map(deepest).max().unwrap_or(0) {
        let names: Vec<String> = scans.iter().map(|scan| name(scan, depth)).collect();
        // By name, the only scan that has it.
        let mut owners: HashMap<&str, Option<&PathBuf>> = HashMap::new();
        for (name, scan) in names.iter().zip(scans) {
            owners.entry(name).or_insert(Some(scan)).take_if(|owner| *owner != scan);
        }
        for ((chosen, name), scan) in chosen.iter_mut().zip(&names).zip(scans) {
            if chosen.is_none() && depth <= deepest(scan) && owners[name.as_str()].is_some() {
                *chosen = Some(name.clone());
            }
        }
    }
    let hashed = |scan: &Path| format!("{:08x}_{}", crc32c::crc32c(scan.as_os_str().as_encoded_bytes()), name(scan, 1));
    chosen.into_iter().zip(scans).map(|(chosen, scan)| chosen.unwrap_or_else(|| hashed(scan))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn scans_of_one_name_get_different_folders() {
        let scans = ["a/1.nxs", "b/1.nxs", "b/2.nxs", "b/2.h5", "x y.h5", "x_y.h5"].map(Into::into);
        let names = super::folder_names(&scans);
        assert_eq!(names[..4], ["a_1.nxs_output", "b_1.nxs_output", "b_2.nxs_output", "b_2.h5_output"]);
        assert!(names[4] != names[5] && names[4].ends_with("x_y_output"));
        assert_eq!(super::folder_names(&scans[..1]), ["1_output"]);
    }

    /// Comparing each with each would take hours.
    #[test]
    fn very_many_scans_are_named_at_once() {
        let scans: Vec<_> = (0..30_000).map(|number| format!("{}/{}.nxs", number % 2, number / 2).into()).collect();
        assert_eq!(super::folder_names(&scans)[29_999], "1_14999.nxs_output");
    }
}
