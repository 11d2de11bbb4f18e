//! Where finished blocks go: result files, sinks and the section's store. While blocks stream,
//! only this thread speaks to other ranks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use httomo_api::{Block, Error as MethodError, Role};

use super::compute::BlockResults;
use super::pool::Lease;
use super::section::SectionRun;
use super::{Executor, resume};
use crate::base::checksum::Checksum;
use crate::base::error::{Error, Result};
use crate::base::timing::{Activity, Track};
use crate::output::{OutputContext, OutputWriter, Provenance, SyncTracker, Untracked};
use crate::pipeline::Findings;
use crate::plan::Stage;
use crate::plan::{BlockState, StageOutput};
use crate::record::{Entry, FinishedBlock, Record};
use crate::store::{Location, Medium, Part, Store, StorePlan, StoreWriter};

pub enum WriteRequest<'a> {
    Block {
        state: &'a BlockState,
        lease: Arc<Lease<'a>>,
        owned: Range<usize>,
    },
    /// A block has passed its last state.
    Done {
        slices: Range<usize>,
        results: BlockResults,
    },
}

pub struct Writer<'a> {
    run: &'a SectionRun<'a>,
    outputs: Vec<(&'a StageOutput, Box<dyn OutputWriter + 'a>)>,
    store: Option<StoreWriter<'a>>,
    /// The blocks of each rank, which all ranks give to the store in step.
    schedule: Vec<Vec<Range<usize>>>,
    round: usize,
    results: BlockResults,
    /// The checksums so far of the blocks that are not yet done, by their first slices.
    unfinished: BTreeMap<usize, FinishedBlock>,
    /// Where to note each block, if a later attempt could go on from it.
    record: Option<&'a Record>,
}

impl<'a> Writer<'a> {
    pub fn open(run: &'a SectionRun<'a>, findings: &Findings) -> Result<Self> {
        let &Executor { cluster, folder, scratch, record, .. } = run.executor;
        let store_plan = run.section.route.output.map(|store| &run.plan.stores[store]);
        let is_durable = store_plan.is_none_or(|plan| plan.location == Location::Disk);
        let record = if is_durable && resume::can_resume(run.plan, run.section) { record } else { None };
        let tracker: &dyn SyncTracker = record.map_or(&Untracked, |record| record);
        let mut outputs = Vec::new();
        for planned in run.section.layout.outputs() {
            let sink = match run.roles.get(&planned.stage) {
                Some(Role::Sink(sink)) => Some(&**sink),
                _ => None,
            };
            let (provenance, resumes) = (provenance(run, planned.stage, findings), !run.section.done.is_empty());
            let context = OutputContext { cluster, folder, scratch, provenance, resumes, tracker, sink };
            outputs.push((planned, planned.output.open(context)?));
        }
        let open_store = |plan: &StorePlan| -> Result<_> {
            let medium = match record {
                Some(record) => Medium::named(&record.store_path(run.index, None, cluster.rank()))?,
                None => plan.medium(cluster, scratch)?,
            };
            if let Some(file) = medium.file() {
                tracker.track(file);
            }
            Ok(StoreWriter::new(plan, medium, cluster))
        };
        let store = store_plan.map(open_store).transpose()?;
        let senders = if store.is_some() { cluster.size() } else { 0 };
        let schedule = (0..senders).map(|rank| run.section.blocks(rank, senders)).collect();
        let (results, unfinished) = Default::default();
        Ok(Self { run, outputs, store, schedule, round: 0, results, unfinished, record })
    }

    pub fn write(&mut self, requests: &Receiver<WriteRequest<'_>>) -> Result<()> {
        for request in requests {
            match request {
                WriteRequest::Block { state, lease, owned } => self.write_block(state, &lease.block()?.part(owned)?)?,
                WriteRequest::Done { slices, results } => {
                    self.run.executor.show_progress(slices.len());
                    self.note(slices, &results)?;
                    self.results.add(results);
                }
            }
        }
        // A failure in another thread also closes the channel.
        self.run.executor.stop.check()?;
        // A rank that has run out of blocks still receives from those that have not.
        let nothing = Block::new(self.run.section.layout.last().place.at(0..0), &[])?;
        for _ in self.round..self.schedule.iter().map(Vec::len).max().unwrap_or(0) {
            self.exchange(&nothing)?;
            self.note(0..0, &BlockResults::default())?;
        }
        Ok(())
    }

    fn note(&mut self, slices: Range<usize>, results: &BlockResults) -> Result<()> {
        let checksums = self.unfinished.remove(&slices.start).unwrap_or_default();
        let Some(record) = self.record else { return Ok(()) };
        for (&stage, partials) in &results.partials {
            partials.iter().try_for_each(|(&slice, partial)| record.note(&Entry::Partial { stage, slice }, partial))?;
        }
        let block = FinishedBlock { slices, tallies: results.tallies.clone(), ..checksums };
        record.note(&Entry::Block { section: self.run.index, block }, &[])
    }

    fn write_block(&mut self, state: &BlockState, block: &Block<'_>) -> Result<()> {
        let run = self.run;
        let is_here = |planned: &StageOutput| state.outputs.iter().any(|own| std::ptr::eq(own, planned));
        for (planned, writer) in self.outputs.iter_mut().filter(|(planned, _)| is_here(planned)) {
            let checksum: Checksum = if planned.is_sink {
                run.as_stage(planned.stage, &block.place, || writer.write(block).map_err(as_method_error))?
            } else {
                run.timed(Activity::Sink { section: run.index }, Track::Writing, &block.place, || writer.write(block))?
            };
            self.unfinished.entry(block.place.slices.start).or_default().written += checksum;
        }
        if state.stored {
            run.timed(Activity::Exchange { section: run.index }, Track::Writing, &block.place, || {
                self.exchange(block)
            })?;
        }
        Ok(())
    }

    fn exchange(&mut self, block: &Block<'_>) -> Result<()> {
        if let Some(store) = &mut self.store {
            store.exchange(block, |rank| self.schedule[rank].get(self.round).cloned().unwrap_or_default())?;
            self.unfinished.entry(block.place.slices.start).or_default().stored = store.checksum();
        }
        self.round += 1;
        Ok(())
    }

    /// Syncs the results. Gives the store, if any, with the `earlier` parts of it.
    pub fn finish(self, earlier: Vec<Part>) -> Result<(BlockResults, Option<Store>)> {
        for (planned, writer) in self.outputs {
            let finished = self.run.workers.install(|| writer.finish());
            let step = &self.run.plan.stages[planned.stage].step;
            finished.map_err(|error| {
                if planned.is_sink { step.locate_error(&as_method_error(error)).into() } else { error }
            })?;
        }
        Ok((self.results, self.store.map(|store| store.finish(earlier))))
    }
}

fn as_method_error(error: Error) -> MethodError {
    MethodError::new(error.to_string())
}

/// For what a stage writes, with the centre of the last reconstruction up to it.
fn provenance(run: &SectionRun<'_>, stage: usize, findings: &Findings) -> Provenance {
    let reconstruction = run.plan.stages[..=stage].iter().rfind(|stage| stage.step.info.reconstruction);
    let centre = reconstruction.and_then(|Stage { step, referred, .. }| {
        step.resolved(step.info.centre_parameter?, &referred.findings)?.as_f64()
    });
    Provenance { centre, ..(run.executor.provenance)(findings) }
}
