//! Where finished blocks go: result files, sinks and the section's store. While blocks stream,
//! only this thread speaks to other ranks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use httomo_api::{Block, Role};

use super::Executor;
use super::compute::wrong_role;
use super::observer::Activity;
use super::pool::Lease;
use super::section::SectionRun;
use crate::error::Result;
use crate::output::{Contents, ResultFile};
use crate::plan::Station;
use crate::store::{Store, StoreWriter};

pub enum Parcel<'a> {
    Block {
        station: &'a Station,
        lease: Arc<Lease<'a>>,
        owned: Range<usize>,
    },
    /// A block has passed its last station.
    Done {
        slices: usize,
    },
}

pub struct Writer<'a> {
    run: &'a SectionRun<'a>,
    /// By stage.
    results: BTreeMap<usize, ResultFile>,
    store: Option<StoreWriter<'a>>,
    /// The blocks of each rank, which all ranks give to the store in step.
    schedule: Vec<Vec<Range<usize>>>,
    round: usize,
}

impl<'a> Writer<'a> {
    pub fn open(run: &'a SectionRun<'a>) -> Result<Self> {
        let &Executor { cluster, folder, scratch, .. } = run.executor;
        let mut results = BTreeMap::new();
        for station in &run.section.layout.stations {
            for &index in &station.saves {
                let stage = &run.plan.stages[index];
                let contents = Contents {
                    place: &station.place,
                    scan: &stage.description.output,
                    format: run.plan.resources.results,
                };
                results.insert(
                    index,
                    ResultFile::create(
                        stage.step.result_file.as_deref().unwrap_or_default(),
                        contents,
                        folder,
                        scratch,
                        cluster,
                    )?,
                );
            }
        }
        let store = run
            .section
            .route
            .output
            .map(|store| StoreWriter::new(&run.plan.stores[store], cluster, scratch))
            .transpose()?;
        let schedule = (0..cluster.size()).map(|rank| run.section.blocks(rank, cluster.size())).collect();
        Ok(Self { run, results, store, schedule, round: 0 })
    }

    pub fn write(&mut self, parcels: &Receiver<Parcel<'_>>) -> Result<()> {
        for parcel in parcels {
            match parcel {
                Parcel::Block { station, lease, owned } => self.write_block(station, &lease.block()?.part(owned)?)?,
                Parcel::Done { slices } => self.run.executor.observer.advanced(slices),
            }
        }
        // A rank that has run out of blocks still receives from those that have not.
        let nothing = Block::new(self.run.section.layout.last().place.at(0..0), &[])?;
        (self.round..self.schedule.iter().map(Vec::len).max().unwrap_or(0)).try_for_each(|_| self.exchange(&nothing))
    }

    fn write_block(&mut self, station: &Station, block: &Block<'_>) -> Result<()> {
        let run = self.run;
        for &stage in &station.sinks {
            run.as_stage(stage, &block.place, || match run.roles.get(&stage) {
                Some(Role::Sink(sink)) => sink.write(block.clone()),
                _ => Err(wrong_role()),
            })?;
        }
        if station.saves.is_empty() && !station.stored {
            return Ok(());
        }
        run.timed(Activity::Sink { section: run.index }, &block.place, || {
            self.results
                .iter_mut()
                .filter(|(stage, _)| station.saves.contains(stage))
                .try_for_each(|(_, file)| file.write(block))?;
            if station.stored { self.exchange(block) } else { Ok(()) }
        })
    }

    fn exchange(&mut self, block: &Block<'_>) -> Result<()> {
        if let Some(store) = &mut self.store {
            store.exchange(block, |rank| self.schedule[rank].get(self.round).cloned().unwrap_or_default())?;
        }
        self.round += 1;
        Ok(())
    }

    pub fn finish(self) -> Result<Option<Store>> {
        let Executor { cluster, folder, .. } = self.run.executor;
        self.results.into_values().try_for_each(|file| file.finish(folder, *cluster))?;
        Ok(self.store.map(StoreWriter::finish))
    }
}
