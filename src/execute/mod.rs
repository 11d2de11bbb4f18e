//! The one executor: it streams the blocks of a plan, section by section.

mod announce;
mod compute;
mod device;
mod pool;
mod reader;
mod report;
mod resume;
mod roles;
mod section;
mod stop;
mod stream;
mod threads;
mod values;
mod verify;
mod write;

use std::collections::BTreeMap;
use std::path::Path;

use httomo_api::device::Device;
use httomo_api::{Fields, Place};
use httomo_kernels::buffer::Buffer;

pub use self::device::compare_block_kernels;
pub use self::report::Curve;
use self::resume::Start;
pub use self::roles::RoleCache;
use self::section::SectionRun;
pub use self::stop::{Cause, Stop};
pub use self::threads::thread_pool;
use crate::base::error::{Error, Result};
use crate::base::events::{Event, Events};
use crate::cluster::Cluster;
use crate::output::{Provenance, RunFolder};
use crate::pipeline::Findings;
use crate::plan::{Input, Plan};
use crate::record::{Entry, Record};
use crate::scan::{self, Source};
use crate::store::Store;

/// What is needed to run a plan.
#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pub cluster: &'a dyn Cluster,
    pub events: &'a dyn Events,
    pub stop: &'a Stop,
    /// The value of a sweep that it runs for, in words. It then reports only costs, warnings and errors.
    pub swept_value: Option<&'a str>,
    pub folder: &'a RunFolder,
    /// Where stores go when they do not fit in memory.
    pub scratch: &'a Path,
    /// This rank's threads, of which a section may use fewer.
    pub threads: usize,
    /// This rank's device, if the plan has one.
    pub device: Option<&'a Device>,
    /// What earlier attempts have done, and where to note what this one does.
    pub record: Option<&'a Record>,
    /// Where to keep the prepared methods for a later plan.
    pub roles: Option<&'a RoleCache>,
    /// What results record of the run, given the side outputs so far.
    pub provenance: &'a (dyn Fn(&Findings) -> Provenance + Sync),
}

/// What steps leave for later ones, beside the data.
#[derive(Clone)]
pub struct CarriedState {
    /// The dark and the flat.
    pub fields: Fields,
    pub findings: Findings,
}

/// What a plan or a section leaves of its result, beside files.
#[derive(Default)]
pub struct Kept {
    pub store: Option<Store>,
    /// For a plan that returns its result: the whole of it, one slice after another.
    pub array: Option<(Place, Buffer<u8>)>,
}

impl Executor<'_> {
    /// Runs a plan on all ranks of the cluster.
    pub fn run(&self, plan: &Plan, source: &dyn Source, state: &mut CarriedState) -> Result<Kept> {
        let starts = resume::survey(self, plan, &mut state.findings)?;
        self.announce_side_outputs(plan, &state.findings);
        let mut folders = BTreeMap::new();
        for (name, keeps_files) in resume::open_folders(plan, &starts) {
            let path = self.folder.partial(name);
            let path = if keeps_files { path } else { self.folder.partial_folder(name, self.cluster)? };
            folders.insert(name.to_owned(), path);
        }
        let (mut plan, mut kept, mut filled_by) = (plan.clone(), Kept::default(), None);
        for (index, Start { is_finished, earlier }) in starts.into_iter().enumerate() {
            self.check_stop()?;
            // Only side outputs change a plan, and planning again for every section would take quadratic time.
            if index == 0 || plan.sections[index - 1].layout.has_measures() {
                plan = plan.revised(&state.findings, index)?;
            }
            if is_finished {
                plan.results_of(index).for_each(|name| self.announce_output(name));
                plan.sections[index].layout.keep_only_the_store();
            }
            plan.sections[index].done = earlier.iter().flat_map(|earlier| earlier.done.clone()).collect();
            // A section that is passed over may still change the dark and flat.
            let run = SectionRun::start(self, &plan, index, &folders, &mut state.fields)?;
            let Some(earlier) = earlier else {
                self.events.send(&Event::SectionSkipped(self.section_info(&plan, index)));
                continue;
            };
            let route = &plan.sections[index].route;
            let saved;
            let input: &dyn Source = match (route.input, &kept.store) {
                _ if run.section.is_done() => source,
                (Input::Source, _) => source,
                (Input::Store(_), Some(store)) => store,
                (Input::Saved(stage), _) => {
                    let name = plan.stages[stage].step.result_file.as_deref().unwrap_or_default();
                    saved = scan::open_result(&self.folder.path().join(name))?;
                    &*saved
                }
                (Input::Store(_), None) => return Err(Error::new("a section reads a store that none has filled")),
            };
            let filled = run.run(input, earlier, &mut state.findings)?;
            self.announce_side_outputs(&plan, &state.findings);
            if !is_finished {
                self.complete(&plan, index, &state.findings)?;
            }
            if route.probe.is_none() {
                self.release(std::mem::replace(&mut filled_by, route.output.map(|_| index)))?;
                kept = filled;
            }
        }
        Ok(kept)
    }

    /// Stops the run. The thread that fails calls this at once, since the others may be waiting for a peer.
    pub fn fail(&self, mut error: Error) {
        if let Some(value) = self.swept_value {
            error = error.during(value);
        }
        if !self.stop.set(Cause::Failure, &error) {
            self.events.debug(format!("also failed: {error}"));
        }
    }

    /// Fails if the run is stopping. It first syncs the finished blocks, since the error will close their files.
    pub fn check_stop(&self) -> Result<()> {
        let checked = self.stop.check();
        if let (Err(_), Some(record)) = (&checked, self.record) {
            record.sync().ok();
        }
        checked
    }

    /// Gives a file or folder its final name. All ranks call this.
    pub fn complete_output(&self, name: &str) -> Result<()> {
        // Each rank has synced its part by now.
        self.cluster.barrier();
        self.cluster
            .on_root(|| self.folder.complete(name).map(|kept| kept.map_or((), |warning| self.events.warn(warning))))?;
        self.announce_output(name);
        Ok(())
    }

    /// Gives a section's results their final names, and notes that it is finished.
    fn complete(&self, plan: &Plan, section: usize, findings: &Findings) -> Result<()> {
        for name in plan.results_of(section) {
            self.complete_output(name)?;
            if let Some(record) = self.record {
                record.count_as_progress();
            }
        }
        let Some(record) = self.record else { return Ok(()) };
        self.cluster.barrier();
        self.cluster.on_root(|| {
            let mut still_open = plan.folders_of(&plan.sections[section]);
            still_open.retain(|&name| plan.results_of(section).all(|result| result != name));
            still_open.into_iter().try_for_each(|name| self.folder.list_partial(name))?;
            record.note(&Entry::Finished { section, findings: findings.clone() }, &[])
        })
    }

    /// Removes the store that a section has filled.
    fn release(&self, filled_by: Option<usize>) -> Result<()> {
        self.record.zip(filled_by).map_or(Ok(()), |(record, section)| record.release(section, self.cluster.rank()))
    }
}
