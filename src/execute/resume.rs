//! Where each section starts, given what earlier attempts have left.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Executor;
use super::compute::BlockResults;
use crate::base::error::Result;
use crate::pipeline::Findings;
use crate::plan::{Input, Plan, Section};
use crate::record::{Entry, FinishedBlock, Record, SectionAttempt};
use crate::store::Part;

pub struct Start {
    /// Whether its results have their names and its side outputs are known.
    pub is_finished: bool,
    /// None if it is finished and no section needs its store.
    pub earlier: Option<Earlier>,
}

/// What a section need not do again.
#[derive(Default)]
pub struct Earlier {
    pub done: BTreeSet<usize>,
    /// What those slices left behind, on rank 0.
    pub results: BlockResults,
    /// What they put in the store, of what this rank wants.
    pub parts: Vec<Part>,
}

/// Whether a section that is interrupted can go on with the remaining slices.
pub fn can_resume(section: &Section) -> bool {
    section.route.probe.is_none() && section.layout.outputs().all(|it| it.output.can_resume())
}

/// One start for each section, the same on all ranks. Adds what the finished ones found to `findings`.
pub fn survey(executor: &Executor<'_>, plan: &Plan, findings: &mut Findings) -> Result<Vec<Start>> {
    let Some(record) = executor.record.filter(|record| record.past.attempts > 0) else {
        let afresh = |_| Start { is_finished: false, earlier: Some(Earlier::default()) };
        return Ok(plan.sections.iter().map(afresh).collect());
    };
    findings.extend(record.past.sections.values().filter_map(|progress| progress.findings.clone()).flatten());
    let plan = &plan.revised(findings, 0)?;
    let survey = Survey { executor, record, plan };
    let (mut starts, mut wanted_stores) = (Vec::new(), BTreeSet::new());
    // From the last, since a finished section runs only for the sake of a later one.
    for (index, section) in plan.sections.iter().enumerate().rev() {
        let is_finished = executor.cluster.on_root(|| Ok(survey.is_finished(index)))?;
        let runs = !is_finished || section.route.output.is_some_and(|store| wanted_stores.contains(&store));
        let earlier = runs.then(|| survey.earlier(index, is_finished)).transpose()?;
        let slices = section.layout.first().place.slices.end;
        let left = earlier.as_ref().map_or(0, |earlier| slices - earlier.done.len());
        if let (Input::Store(store), 1..) = (section.route.input, left) {
            wanted_stores.insert(store);
        }
        starts.push((Start { is_finished, earlier }, (slices - left, slices)));
    }
    record.partials.lock().clear();
    for (index, (_, (done, slices))) in starts.iter().rev().enumerate() {
        let pattern = plan.sections[index].route.pattern;
        executor.events.info(format!("Resuming: section {index} keeps {done} of {slices} {pattern}s"));
    }
    Ok(starts.into_iter().rev().map(|(start, _)| start).collect())
}

/// The folders that are still to be written to, and whether each has files of earlier attempts to keep.
pub fn open_folders<'a>(plan: &'a Plan, starts: &[Start]) -> BTreeMap<&'a str, bool> {
    let (mut open, mut kept) = (BTreeSet::new(), BTreeSet::new());
    for (section, start) in plan.sections.iter().zip(starts) {
        let has_begun = start.is_finished || start.earlier.as_ref().is_some_and(|earlier| !earlier.done.is_empty());
        if !start.is_finished {
            open.extend(plan.folders_of(section));
        }
        if has_begun {
            kept.extend(plan.folders_of(section));
        }
    }
    open.into_iter().map(|name| (name, kept.contains(name))).collect()
}

struct Survey<'a> {
    executor: &'a Executor<'a>,
    record: &'a Record,
    plan: &'a Plan,
}

impl Survey<'_> {
    fn was_finished(&self, index: usize) -> bool {
        self.record.past.sections.get(&index).is_some_and(|progress| progress.findings.is_some())
    }

    /// Whether it was finished, and all that it wrote is still there.
    fn is_finished(&self, index: usize) -> bool {
        let (section, folder) = (&self.plan.sections[index], self.executor.folder);
        let is_there = |name: &str| {
            let mut completers = (index..self.plan.sections.len()).filter(|&last| self.was_finished(last));
            let is_named = completers.any(|last| self.plan.results_of(last).any(|result| result == name));
            if is_named { folder.path().join(name) } else { folder.partial(name) }.exists()
        };
        self.was_finished(index) && self.plan.written_by(section).into_iter().all(is_there)
    }

    /// What can be kept of a section. If that is nothing, the record says so before any file is touched.
    fn earlier(&self, index: usize, is_finished: bool) -> Result<Earlier> {
        let cluster = self.executor.cluster;
        let found = self.recover(index, is_finished).filter(|earlier| !earlier.done.is_empty());
        if cluster.share(&found.is_some())?.contains(&false) {
            let entry = if is_finished { None } else { Some(Entry::Restarted { section: index }) };
            cluster.on_root(|| entry.map_or(Ok(()), |entry| self.record.note_and_sync(&entry)))?;
            return Ok(Earlier::default());
        }
        Ok(found.unwrap_or_default())
    }

    fn recover(&self, index: usize, is_finished: bool) -> Option<Earlier> {
        let (section, cluster) = (&self.plan.sections[index], self.executor.cluster);
        let mut earlier = Earlier::default();
        for attempt in &self.record.past.sections.get(&index)?.attempts {
            let blocks = usable_blocks(attempt, section);
            let rounds: Vec<Vec<Range<usize>>> =
                blocks.iter().map(|blocks| blocks.iter().map(|block| block.slices.clone()).collect()).collect();
            if let Some(store) = section.route.output
                && rounds.iter().any(|blocks| !blocks.is_empty())
            {
                let path_of = |rank| self.record.store_path(index, Some(attempt), rank);
                let written = &section.layout.last().place;
                earlier.parts.extend(self.plan.stores[store].recover(written, &rounds, path_of, cluster)?);
            }
            earlier.done.extend(rounds.into_iter().flatten().flatten());
            if cluster.is_root() {
                for (&stage, &tally) in blocks.iter().flat_map(|blocks| blocks.iter()).flat_map(|block| &block.tallies)
                {
                    earlier.results.count(stage, tally);
                }
            }
        }
        earlier.done.retain(|slice| section.layout.first().place.slices.contains(slice));
        if is_finished {
            return Some(earlier);
        }
        let mut partials = self.record.partials.lock();
        let measures = section.layout.states.iter().flat_map(|state| &state.measures);
        earlier.results.partials = measures.filter_map(|stage| partials.remove_entry(stage)).collect();
        let is_intact = !cluster.is_root() || self.has_files_for(section, earlier.done.len());
        (!self.was_finished(index) && can_resume(section) && is_intact).then_some(earlier)
    }

    /// Whether the unfinished files of a section are there, with that many slices.
    fn has_files_for(&self, section: &Section, slices: usize) -> bool {
        let folder = self.executor.folder;
        self.plan.folders_of(section).into_iter().all(|name| folder.partial(name).exists())
            && section.layout.outputs().all(|it| it.output.has_partial(folder, slices))
    }
}

/// By rank, the blocks that count. A block's tiles go to all ranks, so a store needs all to have ended the round.
fn usable_blocks<'a>(attempt: &'a SectionAttempt, section: &Section) -> Vec<&'a [FinishedBlock]> {
    let rounds = if section.route.output.is_some() { attempt.blocks.iter().map(Vec::len).min() } else { None };
    attempt.blocks.iter().map(|blocks| &blocks[..rounds.unwrap_or(blocks.len())]).collect()
}
