//! Checking what the record lists against the files, which may have been damaged since.

use std::collections::BTreeSet;

use super::Executor;
use super::threads::thread_pool;
use crate::base::checksum::Checksum;
use crate::base::error::Result;
use crate::output::{ReadBack, RunFolder};
use crate::plan::{Plan, Section};
use crate::record::FinishedBlock;

/// Takes out of the `finished` sections each that has a file which is no longer as it was written. Gives their names.
pub fn drop_damaged_sections(plan: &Plan, folder: &RunFolder, finished: &mut BTreeSet<usize>) -> BTreeSet<String> {
    let writers = |name: &str| -> BTreeSet<usize> {
        (0..plan.sections.len()).filter(|&index| plan.written_by(&plan.sections[index]).contains(&name)).collect()
    };
    let mut damaged = BTreeSet::new();
    // A folder that several sections write has its name only once all have finished.
    while let Some(name) = plan.results().find(|name| match writers(name) {
        writers if writers.is_disjoint(finished) => false,
        writers if writers.is_subset(finished) => !folder.is_intact(name),
        _ => !folder.is_partial_intact(name),
    }) {
        *finished = &*finished - &writers(name);
        damaged.insert(name.to_owned());
    }
    damaged
}

/// The indices of the `blocks` that the section's outputs do not hold as they were written. All ranks call this, and
/// each reads a share of them.
pub fn failed_blocks(executor: &Executor<'_>, section: &Section, blocks: &[&FinishedBlock]) -> Result<BTreeSet<usize>> {
    let Executor { cluster, events, folder, .. } = executor;
    let outputs: Option<Vec<ReadBack>> =
        section.layout.outputs().map(|it| it.output.read_back(folder, section.route.pattern)).collect();
    let workers = thread_pool(section.sizing.threads.min(executor.threads))?;
    if cluster.is_root() && section.layout.outputs().next().is_some() {
        events.info(format!("Resuming: reading {} blocks back to check them", blocks.len()));
    }
    let mut failed = Vec::new();
    for (index, block) in blocks.iter().enumerate().skip(cluster.rank()).step_by(cluster.size()) {
        executor.check_stop()?;
        let read = || outputs.as_ref()?.iter().map(|read| read(block.slices.clone())).sum::<Option<Checksum>>();
        if workers.install(read) != Some(block.written) {
            failed.push(index);
        }
    }
    Ok(cluster.share(&failed)?.into_iter().flatten().collect())
}
