//! Where each section starts, given what earlier attempts have left.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::compute::BlockResults;
use super::{Executor, verify};
use crate::base::error::Result;
use crate::pipeline::Findings;
use crate::plan::{Input, Plan, Section, Stage};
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
pub fn can_resume(plan: &Plan, section: &Section) -> bool {
    // The record does not know which files a map writes for which block.
    let writes_files = |stage: &Stage| stage.is_map() && stage.description.folder.is_some();
    section.route.probe.is_none()
        && !section.layout.workers().any(|(stage, _)| writes_files(&plan.stages[stage]))
        && section.layout.outputs().all(|it| it.output.can_resume())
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
    let finished = executor.cluster.on_root(|| Ok(survey.finished_sections()))?;
    let (mut starts, mut wanted_stores) = (Vec::new(), BTreeSet::new());
    // From the last, since a finished section runs only for the sake of a later one.
    for (index, section) in plan.sections.iter().enumerate().rev() {
        let is_finished = finished.contains(&index);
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

    /// The sections that were finished, and whose files are all intact.
    fn finished_sections(&self) -> BTreeSet<usize> {
        let mut finished = (0..self.plan.sections.len()).filter(|&index| self.was_finished(index)).collect();
        for name in verify::drop_damaged_sections(self.plan, self.executor.folder, &mut finished) {
            self.executor
                .events
                .warn(format!("{name} is missing or has changed since it was written, so it is made again"));
        }
        finished
    }

    /// What can be kept of a section. If that is nothing, the record says so before any file is touched.
    fn earlier(&self, index: usize, is_finished: bool) -> Result<Earlier> {
        let earlier = self.recover(index, is_finished)?.filter(|earlier| !earlier.done.is_empty());
        if earlier.is_none() && !is_finished {
            self.executor.cluster.on_root(|| self.record.note_and_sync(&Entry::Restarted { section: index }))?;
        }
        Ok(earlier.unwrap_or_default())
    }

    /// None on all ranks or on none. A section that `is_finished` runs only to fill its store.
    fn recover(&self, index: usize, is_finished: bool) -> Result<Option<Earlier>> {
        let (section, &Executor { cluster, folder, .. }) = (&self.plan.sections[index], self.executor);
        let Some(attempts) = self.record.past.sections.get(&index).map(|past| &past.attempts) else { return Ok(None) };
        let can_add = !self.was_finished(index)
            && can_resume(self.plan, section)
            && self.plan.folders_of(section).into_iter().all(|name| folder.partial(name).exists());
        let parts = (is_finished || can_add).then(|| self.recover_store(index, attempts)).flatten();
        let all_have_parts = !cluster.share(&parts.is_some())?.contains(&false);
        let (Some(parts), true) = (parts, all_have_parts) else { return Ok(None) };

        let slices = &section.layout.first().place.slices;
        let listed = attempts.iter().flat_map(|attempt| usable_blocks(attempt, section)).flatten();
        let blocks: Vec<_> =
            listed.filter(|block| !block.slices.is_empty() && block.slices.end <= slices.end).collect();
        let failed =
            if is_finished { BTreeSet::new() } else { verify::failed_blocks(self.executor, section, &blocks)? };
        if !failed.is_empty() {
            let count = failed.len();
            self.executor
                .events
                .info(format!("Resuming: {count} blocks are not wholly in their files, and are done again"));
        }
        let mut earlier = Earlier { parts, ..Earlier::default() };
        for (_, block) in blocks.into_iter().enumerate().filter(|(index, _)| !failed.contains(index)) {
            // Slices that were done again are listed twice, and must be counted once.
            if earlier.done.range(block.slices.clone()).next().is_none() {
                earlier.done.extend(block.slices.clone());
                if cluster.is_root() {
                    block.tallies.iter().for_each(|(&stage, &tally)| earlier.results.count(stage, tally));
                }
            }
        }
        if !is_finished {
            let mut partials = self.record.partials.lock();
            let measures = section.layout.states.iter().flat_map(|state| &state.measures);
            earlier.results.partials = measures.filter_map(|stage| partials.remove_entry(stage)).collect();
        }
        Ok(Some(earlier))
    }

    /// What this rank wants of the store that the attempts have filled. None if any of it is lost or damaged.
    fn recover_store(&self, index: usize, attempts: &[SectionAttempt]) -> Option<Vec<Part>> {
        let (section, mut parts) = (&self.plan.sections[index], Vec::new());
        let Some(store) = section.route.output.map(|store| &self.plan.stores[store]) else { return Some(parts) };
        for attempt in attempts {
            let blocks = usable_blocks(attempt, section);
            let rounds: Vec<Vec<Range<usize>>> =
                blocks.iter().map(|blocks| blocks.iter().map(|block| block.slices.clone()).collect()).collect();
            if rounds.iter().any(|blocks| !blocks.is_empty()) {
                let checksum = |rank: usize| blocks[rank].last().map(|block| block.stored).unwrap_or_default();
                let file_of = |rank| (self.record.store_path(index, Some(attempt), rank), checksum(rank));
                parts.extend(store.recover(&section.layout.last().place, &rounds, file_of, self.executor.cluster)?);
            }
        }
        Some(parts)
    }
}

/// By rank, the blocks that count. A block's tiles go to all ranks, so a store needs all to have ended the round.
fn usable_blocks<'a>(attempt: &'a SectionAttempt, section: &Section) -> Vec<&'a [FinishedBlock]> {
    let rounds = if section.route.output.is_some() { attempt.blocks.iter().map(Vec::len).min() } else { None };
    attempt.blocks.iter().map(|blocks| &blocks[..rounds.unwrap_or(blocks.len())]).collect()
}
