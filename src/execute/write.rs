//! Where finished blocks go: result files, sinks and the section's store. While blocks stream,
//! only this thread speaks to other ranks.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use httomo_api::{Block, Error as MethodError, Role};

use super::compute::{Harvest, wrong_role};
use super::observer::{Activity, Lane};
use super::pool::Lease;
use super::section::SectionRun;
use super::{Executor, resume};
use crate::base::error::{Error, Result};
use crate::output::{Contents, Images, Provenance, ResultFile, VolumeWriter};
use crate::pipeline::Findings;
use crate::plan::Station;
use crate::record::{Entry, Record};
use crate::store::{Location, Medium, Part, Store, StorePlan, StoreWriter};

pub enum Parcel<'a> {
    Block {
        station: &'a Station,
        lease: Arc<Lease<'a>>,
        owned: Range<usize>,
    },
    /// A block has passed its last station.
    Done {
        slices: Range<usize>,
        harvest: Harvest,
    },
}

pub struct Writer<'a> {
    run: &'a SectionRun<'a>,
    /// By stage.
    results: BTreeMap<usize, ResultFile>,
    volumes: BTreeMap<usize, VolumeWriter<'a>>,
    store: Option<StoreWriter<'a>>,
    /// The blocks of each rank, which all ranks give to the store in step.
    schedule: Vec<Vec<Range<usize>>>,
    round: usize,
    harvest: Harvest,
    /// Where to note each block, if a later attempt could go on from it.
    record: Option<&'a Record>,
    /// Held so that the record's syncs include them.
    _folders: Vec<Arc<File>>,
}

impl<'a> Writer<'a> {
    pub fn open(run: &'a SectionRun<'a>, findings: &Findings) -> Result<Self> {
        let &Executor { cluster, folder, scratch, record, .. } = run.executor;
        let store_plan = run.section.route.output.map(|store| &run.plan.stores[store]);
        let record = record.filter(|_| {
            resume::can_go_on(run.plan, run.section) && store_plan.is_none_or(|plan| plan.location == Location::Disk)
        });
        let track = |file: &Arc<File>| record.into_iter().for_each(|record| record.track(file));
        let (mut results, mut volumes, mut folders) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let resumes = !run.section.done.is_empty();
        for station in &run.section.layout.stations {
            for &index in &station.saves {
                let stage = &run.plan.stages[index];
                let contents = Contents {
                    place: &station.place,
                    scan: &stage.description.output,
                    format: run.plan.resources.results,
                    provenance: &provenance(run, index, findings),
                };
                let name = stage.step.result_file.as_deref().unwrap_or_default();
                let file = ResultFile::create(name, contents, resumes, folder, scratch, cluster)?;
                results.insert(index, file);
            }
            for &index in &station.sinks {
                if let Some(volume) = &run.plan.stages[index].volume {
                    let provenance = provenance(run, index, findings);
                    volumes.insert(index, VolumeWriter::create(volume, provenance, resumes, folder, cluster)?);
                }
            }
            let paths = station.sinks.iter().filter_map(|&index| run.folder_of(&run.plan.stages[index]));
            folders.extend(paths.flat_map(File::open).map(Arc::new));
        }
        results
            .values()
            .map(ResultFile::handle)
            .chain(volumes.values().flat_map(VolumeWriter::handles))
            .chain(&folders)
            .for_each(track);
        let open_store = |plan: &StorePlan| -> Result<_> {
            let medium = match record {
                Some(record) => Medium::named(&record.store_path(run.index, None, cluster.rank()))?,
                None => plan.medium(cluster, scratch)?,
            };
            medium.file().into_iter().for_each(track);
            Ok(StoreWriter::new(plan, medium, cluster))
        };
        let store = store_plan.map(open_store).transpose()?;
        let givers = if store.is_some() { cluster.size() } else { 0 };
        let schedule = (0..givers).map(|rank| run.section.blocks(rank, givers)).collect();
        Ok(Self {
            run,
            results,
            volumes,
            store,
            schedule,
            round: 0,
            harvest: Harvest::default(),
            record,
            _folders: folders,
        })
    }

    pub fn write(&mut self, parcels: &Receiver<Parcel<'_>>) -> Result<()> {
        for parcel in parcels {
            match parcel {
                Parcel::Block { station, lease, owned } => self.write_block(station, &lease.block()?.part(owned)?)?,
                Parcel::Done { slices, harvest } => {
                    self.run.executor.observer.advanced(slices.len());
                    self.note(slices, &harvest)?;
                    self.harvest.add(harvest);
                }
            }
        }
        // A rank that has run out of blocks still receives from those that have not.
        let nothing = Block::new(self.run.section.layout.last().place.at(0..0), &[])?;
        for _ in self.round..self.schedule.iter().map(Vec::len).max().unwrap_or(0) {
            self.exchange(&nothing)?;
            self.note(0..0, &Harvest::default())?;
        }
        Ok(())
    }

    fn note(&self, slices: Range<usize>, harvest: &Harvest) -> Result<()> {
        let Some(record) = self.record else { return Ok(()) };
        for (&stage, partials) in &harvest.partials {
            partials.iter().try_for_each(|(&slice, partial)| record.note(&Entry::Partial { stage, slice }, partial))?;
        }
        record.note(&Entry::Block { section: self.run.index, slices, tallies: harvest.tallies.clone() }, &[])
    }

    fn write_block(&mut self, station: &Station, block: &Block<'_>) -> Result<()> {
        let run = self.run;
        for &stage in &station.sinks {
            run.as_stage(stage, &block.place, || self.sink(stage, block))?;
        }
        for (_, file) in self.results.iter_mut().filter(|(stage, _)| station.saves.contains(stage)) {
            run.timed(Activity::Sink { section: run.index }, Lane::Writing, &block.place, || file.write(block))?;
        }
        if station.stored {
            run.timed(Activity::Exchange { section: run.index }, Lane::Writing, &block.place, || self.exchange(block))?;
        }
        Ok(())
    }

    fn sink(&self, stage: usize, block: &Block<'_>) -> httomo_api::Result<()> {
        let as_method_error = |error: Error| MethodError::new(error.to_string());
        if let Some(volume) = self.volumes.get(&stage) {
            return volume.write(block).map_err(as_method_error);
        }
        let Some(role @ Role::Sink(sink)) = self.run.roles.get(&stage) else { return Err(wrong_role()) };
        let (Some(images), slices) = (Images::of(role), &block.place.slices) else { return sink.write(block.clone()) };
        slices.clone().step_by(Images::BATCH).try_for_each(|first| {
            let batch = first..slices.end.min(first + Images::BATCH);
            sink.write(block.part(batch.clone())?)?;
            if let Some(record) = self.record {
                images.newest(batch.len()).iter().for_each(|file| record.track(file));
            }
            or_discard(self.record, images.sync_older()).map_err(as_method_error)
        })
    }

    fn exchange(&mut self, block: &Block<'_>) -> Result<()> {
        if let Some(store) = &mut self.store {
            store.exchange(block, |rank| self.schedule[rank].get(self.round).cloned().unwrap_or_default())?;
        }
        self.round += 1;
        Ok(())
    }

    /// Syncs the results. Gives the store, if any, with the `earlier` parts of it.
    pub fn finish(self, earlier: Vec<Part>) -> Result<(Harvest, Option<Store>)> {
        let cluster = self.run.executor.cluster;
        or_discard(self.record, self.results.into_values().try_for_each(|file| file.finish(cluster)))?;
        self.run.workers.install(|| {
            or_discard(self.record, self.run.roles.values().filter_map(Images::of).try_for_each(Images::sync))?;
            or_discard(self.record, self.volumes.values().try_for_each(VolumeWriter::sync))?;
            self.volumes.into_values().try_for_each(|volume| volume.finish(cluster))
        })?;
        Ok((self.harvest, self.store.map(|store| store.finish(earlier))))
    }
}

/// A sync that fails may have lost blocks which the record counts as done.
fn or_discard(record: Option<&Record>, synced: Result<()>) -> Result<()> {
    synced.inspect_err(|_| record.into_iter().for_each(Record::discard))
}

/// For what a stage writes, with the centre of the last reconstruction up to it.
fn provenance(run: &SectionRun<'_>, stage: usize, findings: &Findings) -> Provenance {
    let reconstruction = run.plan.stages[..=stage].iter().rfind(|stage| stage.step.info.reconstruction);
    let centre =
        reconstruction.and_then(|stage| stage.step.resolved(stage.step.info.centre_parameter?, findings)?.as_f64());
    Provenance { centre, ..(run.executor.provenance)(findings) }
}
