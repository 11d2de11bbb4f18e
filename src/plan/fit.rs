//! Fitting sections into the budget: by shortening blocks, then by spilling stores, then with
//! fewer lanes, no overlap and fewer threads.

use std::fmt;

use super::{Input, Plan, Section};
use crate::base::error::{Problem, Result};
use crate::base::size::{self, MIB};
use crate::output::ResultFormat;
use crate::scan::{self, Access};
use crate::store::Location;

/// Longer blocks than this gain nothing, and delay the overlap of reading, computing and writing.
const EFFICIENT_BLOCK_BYTES: usize = 64 * MIB;
/// With this many slices for each of the halo, a quarter of the work at most is done twice.
const SLICES_PER_HALO_SLICE: usize = 8;
/// A halo of one slice that only the first step needs is read twice, but not computed twice.
const SLICES_PER_READ_HALO: usize = 4;
/// The stacks and allocator arenas of a thread in each of the three pools.
const THREAD_BYTES: usize = MIB / 2;
/// A store that is kept leaves the rest of the budget to the work that reads it.
const KEPT_STORE_DIVISOR: usize = 3;

/// What each rank may use.
#[derive(Debug, Clone)]
pub struct Resources {
    pub ranks: usize,
    pub threads: usize,
    /// The bytes that a whole process may have, and what sets that figure.
    pub budget: usize,
    pub budget_origin: String,
    /// Of those, what is taken whatever a section does: the program, MPI, the dark and the flat.
    pub held: usize,
    /// A cap on the block length.
    pub max_slices: Option<usize>,
    pub results: ResultFormat,
}

impl Resources {
    pub fn too_small(&self, needed: usize, purpose: &str) -> Problem {
        let message = format!(
            "the memory budget of {} for each rank ({}) is too small: {purpose} needs {}",
            size::show(self.budget),
            self.budget_origin,
            size::show(needed)
        );
        Problem::new(message).help(
            "Allow more memory, run fewer ranks on a node, or crop the scan with the loader's `preview`.".to_owned(),
        )
    }
}

/// Why blocks are no longer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Limit {
    #[default]
    Chunk,
    Efficiency,
    Cap,
    Memory,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Chunk => "the length of a chunk",
            Self::Efficiency => "speed: longer blocks would be no faster",
            Self::Cap => "--max-cpu-slices",
            Self::Memory => "the memory budget",
        })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sizing {
    pub block_length: usize,
    pub threads: usize,
    /// Two lets reading and writing overlap with computing; one does not.
    pub depth: usize,
    /// The estimate for a whole process.
    pub bytes: usize,
    pub limit: Limit,
}

pub fn place_stores(plan: &mut Plan) {
    let Resources { ranks, budget, threads, .. } = plan.resources;
    for store in
        plan.stores.iter_mut().filter(|store| store.halo.is_none() && store.bytes(ranks) > budget / KEPT_STORE_DIVISOR)
    {
        store.location = Location::Disk;
    }
    let to_spill = |plan: &Plan| {
        let fitters = plan.sections.iter().map(|section| Fitter { plan, section });
        let cramped = fitters.filter(|fitter| fitter.bytes(fitter.full_speed_length(), threads, 2) > budget);
        let in_ram = cramped
            .flat_map(|fitter| fitter.section.route.stores())
            .filter(|&store| plan.stores[store].location == Location::Ram);
        in_ram.max_by_key(|&store| plan.stores[store].bytes(ranks))
    };
    while let Some(store) = to_spill(plan) {
        plan.stores[store].location = Location::Disk;
    }
}

pub fn size_sections(plan: &mut Plan, first: usize) -> Result<()> {
    let fitters = || plan.sections.iter().skip(first).map(|section| Fitter { plan, section });
    let Some(sizings) = fitters().map(|fitter| fitter.sizing()).collect::<Option<Vec<_>>>() else {
        let needed = fitters().map(|fitter| fitter.bytes(1, 1, 1)).max().unwrap_or_default();
        return Err(plan.resources.too_small(needed, "working on one slice at a time").into());
    };
    plan.sections.iter_mut().skip(first).zip(sizings).for_each(|(section, sizing)| section.sizing = sizing);
    Ok(())
}

#[derive(Clone, Copy)]
struct Fitter<'a> {
    plan: &'a Plan,
    section: &'a Section,
}

impl Fitter<'_> {
    fn sizing(&self) -> Option<Sizing> {
        let Resources { threads, budget, .. } = self.plan.resources;
        let (wanted, limit) = self.wanted_length();
        let overlapping = [(threads, 2, self.full_speed_length().div_ceil(2))];
        let mut attempts = overlapping.into_iter().chain((1..=threads).rev().map(|threads| (threads, 1, 1)));
        attempts.find_map(|(threads, depth, shortest)| {
            let fitting = (shortest..=wanted).rev().filter(|&length| length == wanted || self.is_round(length));
            let (block_length, bytes) = fitting
                .map(|length| (length, self.bytes(length, threads, depth)))
                .find(|&(_, bytes)| bytes <= budget)?;
            Some(Sizing {
                block_length,
                threads,
                depth,
                bytes,
                limit: if block_length < wanted { Limit::Memory } else { limit },
            })
        })
    }

    /// The block length when memory is no concern.
    fn wanted_length(&self) -> (usize, Limit) {
        let Resources { ranks, threads, max_slices, .. } = self.plan.resources;
        let layout = &self.section.layout;
        let widest = layout.stations.iter().map(|station| station.place.slice_bytes()).max().unwrap_or(1);
        let granule = self.access().granule.max(1);
        let for_halo = match layout.first().halo {
            1 if layout.stations[1..].iter().all(|station| station.halo == 0) => SLICES_PER_READ_HALO,
            halo => halo.saturating_mul(SLICES_PER_HALO_SLICE),
        };
        let enough = (EFFICIENT_BLOCK_BYTES / widest).max(threads).max(for_halo);
        let longest = self.section.longest_chunk(ranks).max(1);
        let efficient = enough.min(longest).next_multiple_of(granule).next_multiple_of(self.batch().unwrap_or(1));
        let limits = [(efficient, Limit::Efficiency), (max_slices.unwrap_or(usize::MAX), Limit::Cap)];
        limits.into_iter().fold((longest, Limit::Chunk), |least, limit| if limit.0 < least.0 { limit } else { least })
    }

    /// The shortest block that fills the lanes and the threads.
    fn full_speed_length(&self) -> usize {
        self.batch().unwrap_or(self.plan.resources.threads).min(self.wanted_length().0)
    }

    /// Whether a length wastes no lanes.
    fn is_round(&self, length: usize) -> bool {
        self.batch().is_none_or(|batch| length.is_multiple_of(batch) || (length < batch && length.is_power_of_two()))
    }

    fn batch(&self) -> Option<usize> {
        self.section.layout.workers().filter_map(|(stage, _)| self.plan.stages[stage].description.batch).max()
    }

    fn access(&self) -> Access {
        match self.section.route.input {
            Input::Source => self.plan.work.access[self.section.route.pattern.axis()],
            Input::Store(store) => self.plan.stores[store].access(),
            Input::Saved(_) => scan::result_access(),
        }
    }

    /// The estimate for a whole process.
    fn bytes(&self, length: usize, threads: usize, depth: usize) -> usize {
        let Plan { resources, stages, stores, .. } = self.plan;
        let Section { route, layout, .. } = self.section;
        let depth = depth.min(self.section.longest_chunk(resources.ranks).div_ceil(length)).max(1);
        let buffers = layout.buffers(length, depth).map(|(bytes, count)| bytes * count);
        let methods = layout
            .workers()
            .map(|(stage, station)| stages[stage].description.bytes(route.pattern, station.slices(length), threads));
        let saves = layout.outputs().map(|it| it.output.memory_bytes(threads.min(length)));
        let in_ram = route
            .stores()
            .map(|store| &stores[store])
            .filter(|store| store.location == Location::Ram)
            .map(|store| store.bytes(resources.ranks));
        let exchange = route.output.map(|store| stores[store].writer_bytes());
        let reading = self.access().memory.bytes(layout.first().slices(length), threads);
        let process = [resources.held, threads * THREAD_BYTES, reading];
        buffers.chain(methods).chain(saves).chain(in_ram).chain(exchange).chain(process).fold(0, usize::saturating_add)
    }
}
