//! The one executor: it streams the blocks of a plan, section by section.

mod compute;
mod observer;
mod pool;
mod report;
mod resume;
mod screen;
mod section;
mod stream;
mod write;

use std::collections::BTreeMap;
use std::path::Path;

use httomo_api::Fields;

pub use self::compute::Partials;
pub use self::observer::{Activity, Lane, Observer, Timing};
pub use self::report::{Curve, Log, log};
use self::resume::Start;
pub use self::screen::Tally;
use self::section::SectionRun;
pub use self::section::thread_pool;
use crate::base::error::{Error, Result};
use crate::cluster::Cluster;
use crate::output::{Provenance, RunFolder};
use crate::pipeline::Findings;
use crate::plan::{Input, Plan};
use crate::record::{Entry, Record};
use crate::scan::{self, Source};
use crate::store::Store;

/// What a run has around it.
#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pub cluster: &'a dyn Cluster,
    pub observer: &'a dyn Observer,
    pub folder: &'a RunFolder,
    /// Where stores go when they do not fit in memory.
    pub scratch: &'a Path,
    /// This rank's threads, of which a section may use fewer.
    pub threads: usize,
    /// What earlier attempts have done, and where to note what this one does.
    pub record: Option<&'a Record>,
    /// What results record of the run, given the side outputs so far.
    pub provenance: &'a (dyn Fn(&Findings) -> Provenance + Sync),
}

/// What steps leave for later ones, beside the data.
#[derive(Clone)]
pub struct Legacy {
    pub fields: Fields,
    pub findings: Findings,
}

impl Executor<'_> {
    /// Runs a plan on all ranks of the cluster. Gives the store that the plan keeps, if any.
    pub fn run(&self, plan: &Plan, source: &dyn Source, legacy: &mut Legacy) -> Result<Option<Store>> {
        let starts = resume::survey(self, plan, &mut legacy.findings)?;
        let mut folders = BTreeMap::new();
        for (name, keeps_files) in resume::open_folders(plan, &starts) {
            let path = self.folder.partial(name);
            let path = if keeps_files { path } else { self.folder.partial_folder(name, self.cluster)? };
            folders.insert(name.to_owned(), path);
        }
        let (mut plan, mut store, mut filled_by) = (plan.clone(), None, None);
        for (index, Start { is_finished, earlier }) in starts.into_iter().enumerate() {
            plan = plan.revised(&legacy.findings, index)?;
            if is_finished {
                plan.results_of(index).for_each(|name| self.folder.keep(name));
                plan.sections[index].layout.keep_only_the_store();
            }
            plan.sections[index].done = earlier.iter().flat_map(|earlier| earlier.done.clone()).collect();
            // A section that is passed over may still change the dark and flat.
            let run = SectionRun::start(self, &plan, index, &folders, &mut legacy.fields)?;
            let Some(earlier) = earlier else { continue };
            let route = &plan.sections[index].route;
            let saved;
            let input: &dyn Source = match (route.input, &store) {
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
            let filled = run.run(input, earlier, &mut legacy.findings)?;
            if !is_finished {
                self.complete(&plan, index, &legacy.findings)?;
            }
            if route.probe.is_none() {
                self.release(std::mem::replace(&mut filled_by, route.output.map(|_| index)))?;
                store = filled;
            }
        }
        Ok(store)
    }

    /// Gives a section's results their names, and notes that it is finished.
    fn complete(&self, plan: &Plan, section: usize, findings: &Findings) -> Result<()> {
        for name in plan.results_of(section) {
            self.folder.complete(name, self.cluster)?;
            self.record.into_iter().for_each(Record::count_as_progress);
        }
        self.cluster.on_root(|| match self.record {
            Some(record) => record.note(&Entry::Finished { section, findings: findings.clone() }, &[]),
            None => Ok(()),
        })
    }

    fn release(&self, filled_by: Option<usize>) -> Result<()> {
        self.record.zip(filled_by).map_or(Ok(()), |(record, section)| record.release(section, self.cluster.rank()))
    }
}
