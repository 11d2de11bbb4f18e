//! A block's way through the maps and measures of a section.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use httomo_api::{Block, Error as MethodError, Measure, Region, Role};
use rayon::prelude::*;

use super::pool::{Lease, Lender, misplaced};
use super::reader::SourceReader;
use super::section::SectionRun;
use super::values::{ValueCheck, count_clipped, to_float};
use super::write::WriteRequest;
use crate::base::error::Result;
use crate::base::timing::{Activity, Track};
use crate::plan::{BlockState, Producer, Space};
use crate::record::{Partials, Tally};
use crate::scan::Source;

/// What the checks and the measures have found in some blocks, by stage.
#[derive(Default)]
pub struct BlockResults {
    pub tallies: BTreeMap<usize, Tally>,
    pub partials: Partials,
}

impl BlockResults {
    pub fn add(&mut self, other: Self) {
        other.tallies.into_iter().for_each(|(stage, tally)| self.count(stage, tally));
        other.partials.into_iter().for_each(|(stage, more)| self.partials.entry(stage).or_default().extend(more));
    }

    pub fn count(&mut self, stage: usize, tally: Tally) {
        let sum = self.tallies.entry(stage).or_default();
        *sum = *sum + tally;
    }
}

/// A block between being read and being written.
pub struct BlockInFlight<'a> {
    pub owned: Range<usize>,
    /// By state, the buffers that something is still to be made from.
    leases: BTreeMap<usize, Arc<Lease<'a>>>,
    pub results: BlockResults,
}

impl<'a> BlockInFlight<'a> {
    /// There is no `input` if the section's first stage reads that itself.
    pub fn new(owned: Range<usize>, input: Option<Lease<'a>>) -> Self {
        Self {
            owned,
            leases: input.map(|input| (0, Arc::new(input))).into_iter().collect(),
            results: BlockResults::default(),
        }
    }

    /// Takes the block through the states of one phase.
    pub fn compute(
        &mut self,
        run: &'a SectionRun<'a>,
        phase: usize,
        input: &dyn Source,
        lender: &Lender<'a>,
        to_write: &Sender<WriteRequest<'a>>,
    ) -> Result<()> {
        let layout = &run.section.layout;
        for (index, state) in layout.states.iter().enumerate().filter(|(_, state)| state.phase == phase) {
            let lease = if state.producer == Producer::Input {
                self.lease(index)?
            } else {
                let mut lease = lender.lend(state, self.owned.clone())?;
                match (state.source, state.producer) {
                    (Some(source), _) => self.produce(run, state, &*self.lease(source)?, &mut lease)?,
                    (None, Producer::Assembly(stage)) => self.assemble(run, stage, state, input, &mut lease)?,
                    (None, _) => return Err(misplaced().into()),
                }
                Arc::new(lease)
            };
            self.leases.insert(index, lease.clone());
            let is_to_come = |reader: usize| (layout.states[reader].phase, reader) > (phase, index);
            self.leases.retain(|&held, _| layout.readers(held).any(is_to_come));
            if state.is_written() {
                // Sending fails only when the run is stopping.
                to_write.send(WriteRequest::Block { state, lease: lease.clone(), owned: self.owned.clone() }).ok();
            }
            for &stage in &state.measures {
                // Most slices give a picture nothing, and keeping that would take memory for each of them.
                let mut partials = self.measure(run, stage, state, &lease)?;
                partials.retain(|(_, partial)| !partial.is_empty());
                self.results.partials.entry(stage).or_default().extend(partials);
            }
        }
        Ok(())
    }

    fn lease(&self, state: usize) -> Result<Arc<Lease<'a>>> {
        Ok(self.leases.get(&state).ok_or_else(misplaced)?.clone())
    }

    fn produce(
        &mut self,
        run: &SectionRun<'_>,
        state: &BlockState,
        input: &Lease<'_>,
        output: &mut Lease<'_>,
    ) -> Result<()> {
        let (owned, section) = (&self.owned, run.index);
        let place = state.place.at(owned.clone());
        match (state.producer, state.space) {
            (Producer::Input | Producer::Assembly(_), _) => {}
            (Producer::Conversion, Space::Host) => {
                run.workers.install(|| to_float(&input.block()?, output.block_mut()?))?
            }
            (Producer::Conversion, Space::Device) => {
                run.device()?.to_float(&input.device_block()?, &output.device_block()?)?
            }
            (Producer::Transfer, Space::Device) => {
                run.timed(Activity::Upload { section }, Track::Uploading, &place, || {
                    Ok(run.device()?.upload(&input.block()?, &output.device_block()?)?)
                })?
            }
            (Producer::Transfer, Space::Host) => {
                run.timed(Activity::Download { section }, Track::Downloading, &place, || {
                    Ok(run.device()?.download(&input.device_block()?, output.block_mut()?)?)
                })?
            }
            (Producer::Map(stage), _) => {
                let description = &run.plan.stages[stage].description;
                let (check, kept) = (ValueCheck::of(description), description.clipping.map(|clipping| clipping.range));
                let tally = run.as_stage(stage, &place, || match run.roles.get(&stage) {
                    Some(Role::Map(map)) => run.workers.install(|| {
                        map.apply(input.block()?, output.block_mut()?)?;
                        let clipped = kept.map(|range| count_clipped(&input.block()?, owned, range)).transpose()?;
                        Ok(check.apply(output.block_mut()?, owned)? + clipped.unwrap_or_default())
                    }),
                    Some(Role::DeviceMap(map)) => {
                        run.workers.install(|| map.apply(input.device_block()?, output.device_block()?))?;
                        let (device, input) = (run.device()?, input.device_block()?);
                        let clipped = kept.map(|range| device.count_clipped(&input, owned, range)).transpose()?;
                        Ok(device.check(check, &output.device_block()?, owned)? + clipped.unwrap_or_default())
                    }
                    _ => Err(wrong_role()),
                })?;
                self.results.count(stage, tally);
            }
        }
        Ok(())
    }

    /// Makes the first state with a stage that reads the section's input itself.
    fn assemble(
        &mut self,
        run: &SectionRun<'_>,
        index: usize,
        state: &BlockState,
        source: &dyn Source,
        output: &mut Lease<'_>,
    ) -> Result<()> {
        let (stage, owned, place) = (&run.plan.stages[index], &self.owned, state.place.at(self.owned.clone()));
        let (needs, check) = (stage.needs().ok_or_else(wrong_role)?, ValueCheck::of(&stage.description));
        let needed = stage.input.place(needs.pattern).at(needs.of(place.with_halo(state.halo).slices));
        let reader = SourceReader { source, needed, takes: stage.description.takes, stop: run.executor.stop };
        let tally = run.as_stage(index, &place, || match run.roles.get(&index) {
            Some(Role::Assemble(map)) => run.workers.install(|| {
                map.apply(&reader, output.block_mut()?)?;
                check.apply(output.block_mut()?, owned)
            }),
            Some(Role::DeviceAssemble(map)) => {
                run.workers.install(|| map.apply(&reader, output.device_block()?))?;
                run.device()?.check(check, &output.device_block()?, owned)
            }
            _ => Err(wrong_role()),
        })?;
        self.results.count(index, tally);
        Ok(())
    }

    /// The partial of each slice that a stage measures.
    fn measure(
        &self,
        run: &SectionRun<'_>,
        stage: usize,
        state: &BlockState,
        lease: &Lease<'_>,
    ) -> Result<Vec<(usize, Vec<u8>)>> {
        let (owned, region) = (self.owned.clone(), run.plan.stages[stage].region());
        run.as_stage(stage, &state.place.at(owned.clone()), || match run.roles.get(&stage) {
            Some(Role::Measure(measure)) => {
                run.workers.install(|| partials(&**measure, region, &lease.block()?.part(owned)?))
            }
            Some(Role::DeviceMeasure(measure)) => {
                let partials = run.workers.install(|| measure.partials(lease.device_block()?, owned.clone()))?;
                run.device()?.device.driver().finish()?;
                Ok(owned.zip(partials).collect())
            }
            _ => Err(wrong_role()),
        })
    }
}

fn partials(
    measure: &dyn Measure,
    region: Option<&Region>,
    block: &Block<'_>,
) -> httomo_api::Result<Vec<(usize, Vec<u8>)>> {
    let is_wanted = |&slice: &usize| region.is_none_or(|region| region.meets(block.place.pattern, slice));
    let slices = block.place.slices.clone().into_par_iter().filter(is_wanted);
    slices.map(|slice| Ok((slice, measure.partial(block.part(slice..slice + 1)?)?))).collect()
}

fn wrong_role() -> MethodError {
    MethodError::new("its role is not the one that it described")
}
