//! Steps, a scan and a budget become sections, block lengths and stores. Nothing here has effects.

mod bookkeeping;
mod fit;
mod json;
mod layout;
mod needs;
mod outline;
mod positions;
mod resources;
mod stage;
#[cfg(test)]
mod tests;
pub mod text;

use std::collections::BTreeSet;
use std::ops::Range;

use httomo_api::device::DeviceForm;
use httomo_api::{Memory, Needs, Pattern, Place, Region, Scan};

pub use self::bookkeeping::opened_bytes;
pub use self::fit::{Sizing, slices_in_a_read};
pub use self::layout::{BlockState, Layout, PoolKind, PoolSize, Producer, Space, StageOutput};
pub use self::needs::needed;
pub use self::positions::add_grid;
pub use self::resources::{DeviceBudget, Resources};
pub use self::stage::{Stage, describe, stand_ins};
use crate::base::chunks::{self, chunk};
use crate::base::error::{Error, Result};
use crate::pipeline::{Findings, Step};
use crate::scan::Access;
use crate::store::{Location, StorePlan};

/// Steps to plan, and the data that they start from.
#[derive(Clone)]
pub struct Work {
    pub steps: Vec<Step>,
    pub scan: Scan,
    /// How the source reads, by axis.
    pub access: [Access; 2],
    /// What averaging the darks and flats takes before the first section, with the means.
    pub averaging: Memory,
    /// Leaves the whole result on every rank, stored for reading in this pattern.
    pub keep: Option<Pattern>,
    /// Gives the whole result to the caller, as one array. It is for a lone process.
    pub returns: bool,
}

#[derive(Clone)]
pub struct Plan {
    pub work: Work,
    pub resources: Resources,
    /// One for each step.
    pub stages: Vec<Stage>,
    pub sections: Vec<Section>,
    pub stores: Vec<StorePlan>,
}

/// Where a section's blocks come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Source,
    Store(usize),
    /// The saved result of a stage.
    Saved(usize),
}

/// The part of a section that depends on neither the budget nor the ranks.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    pub stages: Range<usize>,
    pub pattern: Pattern,
    pub input: Input,
    /// The store that it fills.
    pub output: Option<usize>,
    /// For a probe, which runs ahead on the few slices that its last stage measures: those slices.
    pub probe: Option<Region>,
    /// The measures among its stages that a probe has already served.
    pub probed: Vec<usize>,
    /// Whether its result goes to the caller.
    pub returns: bool,
}

impl Route {
    /// What its first stage needs, if that reads the input itself.
    pub fn needs<'a>(&self, stages: &'a [Stage]) -> Option<&'a Needs> {
        stages[self.stages.clone()].first()?.needs()
    }

    /// The pattern in which its input is read.
    pub fn read_as(&self, stages: &[Stage]) -> Pattern {
        self.needs(stages).map_or(self.pattern, |needs| needs.pattern)
    }

    /// The stores that it reads and fills.
    pub fn stores(&self) -> impl Iterator<Item = usize> + use<> {
        let read = if let Input::Store(store) = self.input { Some(store) } else { None };
        read.into_iter().chain(self.output)
    }
}

#[derive(Clone)]
pub struct Section {
    pub route: Route,
    pub layout: Layout,
    pub sizing: Sizing,
    /// The slices that an earlier attempt has finished.
    pub done: BTreeSet<usize>,
}

impl Plan {
    /// Side outputs that `findings` lacks are planned with their stand-ins.
    pub fn new(work: Work, findings: &Findings, resources: Resources) -> Result<Self> {
        let stages = describe(&work.steps, &work.scan, findings)?;
        let routes = outline::routes(&stages, &work, resources.results);
        let mut plan = Self::laid_out(work, resources, stages, routes, &[]);
        fit::place_stores(&mut plan);
        let to_average = fit::averaging_bytes(&plan, 1);
        if to_average > plan.resources.budget && to_average == plan.least_bytes() {
            return Err(plan.resources.too_small(to_average, "averaging the darks and flats").into());
        }
        fit::size_sections(&mut plan, 0)?;
        Ok(plan)
    }

    /// Plans the sections from `first` on again, now that more is known. Stores stay where they are.
    pub fn revised(&self, findings: &Findings, first: usize) -> Result<Self> {
        let stages = describe(&self.work.steps, &self.work.scan, findings)?;
        let routes = outline::routes(&stages, &self.work, self.resources.results);
        let mut plan = Self::laid_out(self.work.clone(), self.resources.clone(), stages, routes, &self.stores);
        let same_routes =
            plan.sections.iter().map(|section| &section.route).eq(self.sections.iter().map(|section| &section.route));
        let mut filled = self.sections.iter().take(first).filter_map(|section| section.route.output);
        if !same_routes || filled.any(|store| plan.stores[store] != self.stores[store]) {
            return Err(Error::new(
                "a side output changes how a later step cuts the data; give that parameter as a plain value",
            ));
        }
        fit::size_sections(&mut plan, first)?;
        Ok(plan)
    }

    fn laid_out(
        work: Work,
        resources: Resources,
        stages: Vec<Stage>,
        routes: Vec<Route>,
        earlier: &[StorePlan],
    ) -> Self {
        let section = |route: Route| Section {
            layout: Layout::new(&route, &stages, &work.scan, &resources),
            route,
            sizing: Sizing::default(),
            done: BTreeSet::new(),
        };
        let sections: Vec<Section> = routes.into_iter().map(section).collect();
        let store = |(index, writer): (usize, &Section)| {
            let readers = || sections.iter().filter(|section| section.route.input == Input::Store(index));
            let pattern = readers()
                .map(|reader| reader.route.read_as(&stages))
                .next()
                .or(work.keep)
                .unwrap_or(writer.route.pattern);
            let written = &writer.layout.last().place;
            StorePlan {
                place: Place { pattern, slices: 0..written.whole[pattern.axis()], ..*written },
                halo: readers().map(|reader| reader.layout.first().halo).max(),
                needs: readers().find_map(|reader| reader.route.needs(&stages)).cloned(),
                location: earlier.get(index).map_or(Location::Ram, |store| store.location),
            }
        };
        let stores = sections.iter().filter(|section| section.route.output.is_some()).enumerate().map(store).collect();
        Self { work, resources, stages, sections, stores }
    }

    /// The data after the last step.
    pub fn output(&self) -> &Scan {
        self.stages.last().map_or(&self.work.scan, |stage| &stage.description.output)
    }

    /// The folders that a section's methods fill with files, which must exist before they are prepared.
    pub fn folders_of(&self, section: &Section) -> BTreeSet<&str> {
        section.layout.workers().filter_map(|(stage, _)| self.stages[stage].description.folder.as_deref()).collect()
    }

    /// The files and folders that a section writes to.
    pub fn written_by<'a>(&'a self, section: &'a Section) -> Vec<&'a str> {
        let folders = self.folders_of(section);
        let outputs = section.layout.outputs().map(|it| it.output.name()).filter(|name| !folders.contains(name));
        outputs.chain(folders.iter().copied()).collect()
    }

    /// The files and folders that are complete once a section ends.
    pub fn results_of(&self, index: usize) -> impl Iterator<Item = &str> {
        let later: BTreeSet<_> = self.sections[index + 1..].iter().flat_map(|later| self.folders_of(later)).collect();
        self.written_by(&self.sections[index]).into_iter().filter(move |name| !later.contains(name))
    }

    /// All the files and folders that it writes.
    pub fn results(&self) -> impl Iterator<Item = &str> {
        (0..self.sections.len()).flat_map(|index| self.results_of(index))
    }

    /// The most memory that a rank needs on its device.
    pub fn device_peak_bytes(&self) -> usize {
        self.sections.iter().map(|section| section.sizing.device_bytes).max().unwrap_or(0)
    }

    /// What a rank still holds of this plan and of its scan while later plans run.
    pub fn held_after_bytes(&self) -> usize {
        bookkeeping::lasting_bytes(self)
    }

    /// How many of `threads` can average the darks and flats within the budget.
    pub fn threads_to_average(&self, threads: usize) -> usize {
        (1..=threads).rfind(|&threads| fit::averaging_bytes(self, threads) <= self.resources.budget).unwrap_or(1)
    }

    /// The least budget that a plan for the same work could have.
    pub fn least_bytes(&self) -> usize {
        fit::least_bytes(self)
    }

    /// The most memory that a rank needs.
    pub fn peak_bytes(&self) -> usize {
        let averaging = fit::averaging_bytes(self, self.threads_to_average(self.resources.threads));
        self.sections.iter().map(|section| section.sizing.bytes).fold(averaging, usize::max)
    }
}

impl Section {
    /// The slices that a rank works on, block by block.
    pub fn blocks(&self, rank: usize, ranks: usize) -> Vec<Range<usize>> {
        let own = chunk(self.layout.first().place.slices.end, rank, ranks);
        let runs = match &self.route.probe {
            Some(region) => chunks::runs(region.slices.iter().copied().filter(|slice| own.contains(slice))),
            None => chunks::runs(own.filter(|slice| !self.done.contains(slice))),
        };
        runs.into_iter().flat_map(|run| chunks::blocks(run, self.sizing.block_length)).collect()
    }

    /// The form of a stage, if it runs on the device in this section.
    pub fn device_form(&self, stages: &[Stage], stage: usize) -> Option<DeviceForm> {
        match self.layout.input_of(stage)?.space {
            Space::Host => None,
            Space::Device => stages[stage].description.device[self.route.pattern.axis()],
        }
    }

    /// Whether earlier attempts have left no slice to do.
    pub fn is_done(&self) -> bool {
        self.done.len() == self.layout.first().place.slices.end
    }

    /// The most slices that any rank works on.
    pub fn longest_chunk(&self, ranks: usize) -> usize {
        let longest = self.layout.first().place.slices.end.div_ceil(ranks);
        self.route.probe.as_ref().map_or(longest, |region| longest.min(region.slices.len()))
    }
}
