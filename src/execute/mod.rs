//! The one executor: it streams the blocks of a plan, section by section.

mod compute;

mod observer;
mod pool;
mod report;
mod screen;
mod section;
mod stream;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use httomo_api::Fields;

pub use self::observer::{Activity, Observer, Timing, guarded};
pub use self::report::log;
use self::section::SectionRun;
pub use self::section::thread_pool;
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::output::RunFolder;
use crate::pipeline::Findings;
use crate::plan::{Input, Plan};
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
        let mut folders: BTreeMap<String, PathBuf> = BTreeMap::new();
        for name in plan.stages.iter().filter_map(|stage| stage.description.folder.as_ref()) {
            folders.insert(name.clone(), self.folder.partial_folder(name, self.cluster)?);
        }
        let (mut plan, mut store) = (plan.clone(), None);
        for index in 0..plan.sections.len() {
            plan = plan.revised(&legacy.findings, index)?;
            let route = &plan.sections[index].route;
            let saved;
            let input: &dyn Source = match (route.input, &store) {
                (Input::Source, _) => source,
                (Input::Store(_), Some(store)) => store,
                (Input::Saved(stage), _) => {
                    saved = scan::open_result(
                        &self.folder.path().join(plan.stages[stage].step.result_file.as_deref().unwrap_or_default()),
                    )?;
                    &*saved
                }
                (Input::Store(_), None) => return Err(Error::new("a section reads a store that none has filled")),
            };
            let filled = SectionRun::start(self, &plan, index, &folders, &mut legacy.fields)?
                .run(input, &mut legacy.findings)?;
            if route.probe.is_none() {
                store = filled;
            }
            let to_come = &plan.sections[index + 1..];
            let workers = || to_come.iter().flat_map(|section| section.layout.workers());
            let is_done = |name: &String, _: &mut PathBuf| {
                !workers().any(|(stage, _)| plan.stages[stage].description.folder.as_ref() == Some(name))
            };
            for (name, _) in folders.extract_if(.., is_done) {
                self.folder.complete(&name, self.cluster)?;
            }
        }
        Ok(store)
    }
}
