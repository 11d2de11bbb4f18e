//! Whether a job's results and scratch files will fit where they go.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Job, RunMode};
use crate::base::error::{Problem, Result};
use crate::base::size;
use crate::cluster::Share;
use crate::plan::{Plan, Stage};
use crate::store::Location;

/// A folder that a run writes to.
pub struct Destination<'a> {
    pub path: &'a Path,
    /// What an earlier attempt takes up there, which this one reuses or frees.
    pub reusable: u64,
}

/// Bytes that are sure to be written, and the most that may be.
#[derive(Debug, Clone, Copy, Default)]
struct Need {
    least: usize,
    most: usize,
}

impl Need {
    fn of(bytes: usize, is_sure: bool) -> Self {
        Self { least: if is_sure { bytes } else { 0 }, most: bytes }
    }

    fn plus(self, other: Self) -> Self {
        Self { least: self.least.saturating_add(other.least), most: self.most.saturating_add(other.most) }
    }
}

impl Job {
    /// Refuses what cannot fit, and gives a warning for what may not.
    pub fn check_space(
        &self,
        results: &Destination<'_>,
        scratch: &Destination<'_>,
        share: &Share,
    ) -> Result<Vec<String>> {
        let plan = match &self.mode {
            RunMode::Full(plan) => plan,
            RunMode::Sweep(sweep) => &sweep.shared,
            RunMode::Quick(quick) => quick.plans().last().ok_or_else(|| Problem::new("the quick run has no rows"))?,
            RunMode::Estimate(_) => return Ok(Vec::new()),
        };
        let device = |place: &Destination<'_>| place.path.metadata().map(|found| found.dev()).ok();
        let ranks = plan.resources.ranks;
        let needs = if device(results) == device(scratch) {
            let both = Destination { reusable: results.reusable + scratch.reusable, ..*results };
            vec![("the results and scratch files", both, result_bytes(plan).plus(scratch_bytes(plan, ranks)))]
        } else {
            // Scratch may be this node's own.
            let on_node = scratch_bytes(plan, share.ranks_on_node);
            vec![
                ("the results", Destination { ..*results }, result_bytes(plan)),
                ("the scratch files", Destination { ..*scratch }, on_node),
            ]
        };
        let (mut warnings, mut in_memory) = (Vec::new(), 0);
        for (what, Destination { path, reusable }, need) in needs {
            let Some(free) = free_bytes(path).map(|free| free.saturating_add(reusable) as usize) else { continue };
            let shortage = |verb, bytes| {
                format!("{what} {verb} {}, and {} has {} free", size::show(bytes), path.display(), size::show(free))
            };
            if need.least > free {
                let advice = "Free some space, or choose another place with --output or --reslice-dir.";
                let message = format!("no space left on device: {}", shortage("need", need.least));
                return Err(Problem::new(message).help(advice.to_owned()).into());
            }
            warnings.extend((need.most > free).then(|| shortage("may need up to", need.most)));
            if is_in_memory(path) {
                in_memory += need.most.saturating_sub(reusable as usize) / share.ranks_on_node;
                if plan.peak_bytes().saturating_add(in_memory) > share.node_memory {
                    return Err(too_much_memory(what, path, plan.peak_bytes() + in_memory, share).into());
                }
            }
        }
        Ok(warnings)
    }
}

fn too_much_memory(what: &str, path: &Path, needed: usize, share: &Share) -> Problem {
    Problem::new(format!(
        "{} is on tmpfs, so {what} count as memory: each rank needs {} with them, and has {}",
        path.display(),
        size::show(needed),
        size::show(share.node_memory)
    ))
    .help("Choose a place on a disk with --output or --reslice-dir.".to_owned())
}

/// A shape that depends on a side output is planned with an upper bound.
fn has_sure_shapes(plan: &Plan) -> bool {
    let is_bound = |stage: &Stage| {
        let (before, after) = (stage.input.shape, stage.description.output.shape);
        // A centre decides a slice's size only in a half acquisition, which is wider than the detector.
        stage.step.depends_on().next().is_some()
            && if stage.step.info.reconstruction { after[2] > before[2] } else { after != before }
    };
    !plan.stages.iter().any(is_bound)
}

fn result_bytes(plan: &Plan) -> Need {
    let is_sure = has_sure_shapes(plan);
    let outputs = plan.sections.iter().flat_map(|section| section.layout.outputs());
    let needs = outputs.map(|it| it.output.disk_bytes()).map(|[least, most]| Need { most, ..Need::of(least, is_sure) });
    needs.fold(Need::default(), Need::plus)
}

/// What that many of the ranks have on disk at once.
fn scratch_bytes(plan: &Plan, ranks: usize) -> Need {
    let on_disk = |store: usize| {
        let store = &plan.stores[store];
        if store.location == Location::Disk { store.bytes(plan.resources.ranks).saturating_mul(ranks) } else { 0 }
    };
    let most = plan.sections.iter().map(|section| section.route.stores().map(on_disk).sum::<usize>()).max();
    Need::of(most.unwrap_or(0), has_sure_shapes(plan))
}

/// None where the file system does not say.
fn free_bytes(path: &Path) -> Option<u64> {
    let found = rustix::fs::statvfs(path).ok().filter(|found| found.f_blocks > 0)?;
    Some(found.f_bavail.saturating_mul(found.f_frsize))
}

#[cfg(target_os = "linux")]
fn is_in_memory(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|found| found.f_type == libc::TMPFS_MAGIC as rustix::fs::FsWord)
}

#[cfg(not(target_os = "linux"))]
fn is_in_memory(_: &Path) -> bool {
    false
}
