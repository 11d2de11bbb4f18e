//! Fitting sections into the budgets of the host and the device: by shortening blocks, then by spilling stores, then with
//! fewer slices in a batch, no overlap and fewer threads.

use std::fmt;
use std::ops::Range;

use httomo_api::device::{DeviceForm, MAX_BLOCK_VALUES};
use httomo_device::blocks::BlockKernels;

use super::{BlockState, DeviceBudget, Input, Plan, PoolKind, PoolSize, Resources, Section, Space, Stage, bookkeeping};
use crate::base::error::Result;
use crate::base::size::MIB;
use crate::output::mapped_bytes;
use crate::scan::{self, Access};
use crate::store::Location;

/// Longer blocks than this gain nothing, and delay the overlap of reading, computing and writing.
const EFFICIENT_BLOCK_BYTES: usize = 64 * MIB;
/// A device needs longer ones to keep all its cores busy between two waits for the host.
const EFFICIENT_DEVICE_BLOCK_BYTES: usize = 256 * MIB;
/// On a device, more threads than this do not lengthen a block, since its pinned buffers are slow to make.
const DEVICE_SLICES_FOR_THREADS: usize = 16;
/// On the CPU, threads lengthen a block to this many batches at most. More would cost more in fresh memory than they gain.
const BATCHES_FOR_THREADS: usize = 2;
/// With this many slices for each of the halo, a quarter of the work at most is done twice.
const SLICES_PER_HALO_SLICE: usize = 8;
/// Where the halo is not iterated on, it costs little, and this many are enough for a block that would be this large.
const FEWEST_SLICES_PER_HALO_SLICE: usize = 3;
const LARGE_BLOCK_BYTES: usize = 512 * MIB;
/// A halo of one slice that only the first step needs is read twice, but not computed twice.
const SLICES_PER_READ_HALO: usize = 4;
/// This many keep the threads busy, and the lists of their lines small.
const ASSEMBLY_READ_SLICES: usize = 16;
/// The stacks and allocator arenas of a thread in each of the three pools.
const THREAD_BYTES: usize = MIB / 2;
/// A store that is kept leaves the rest of the budget to the work that reads it.
const KEPT_STORE_DIVISOR: usize = 3;

/// Why blocks are no longer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Limit {
    #[default]
    Chunk,
    Efficiency,
    Cap,
    Memory,
    DeviceMemory,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Chunk => "the length of a chunk",
            Self::Efficiency => "speed: longer blocks would be no faster",
            Self::Cap => "--max-cpu-slices",
            Self::Memory => "the memory budget",
            Self::DeviceMemory => "the device's memory",
        })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sizing {
    pub block_length: usize,
    pub threads: usize,
    /// Two lets reading and writing overlap with computing; one does not.
    pub depth: usize,
    /// The buffers in a pool that threads share, which is `depth` unless one block covers a chunk.
    pub in_flight: usize,
    /// The estimate for a whole process.
    pub bytes: usize,
    /// The estimate for its buffers on the device.
    pub device_bytes: usize,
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
        if let Some(device) = &plan.resources.device
            && !fitters().all(|fitter| fitter.fits_device(1, 1))
        {
            let needed = fitters().map(|fitter| fitter.device_bytes(1, 1)).max().unwrap_or_default();
            return Err(device.too_small(needed).into());
        }
        let needed = fitters().map(|fitter| fitter.bytes(1, 1, 1)).max().unwrap_or_default();
        return Err(plan.resources.too_small_for_a_slice(needed).into());
    };
    plan.sections.iter_mut().skip(first).zip(sizings).for_each(|(section, sizing)| section.sizing = sizing);
    Ok(())
}

/// The least budget that the plan could be fitted to.
pub fn least_bytes(plan: &Plan) -> usize {
    let mut plan = plan.clone();
    plan.stores.iter_mut().for_each(|store| store.location = Location::Disk);
    let sections = plan.sections.iter().map(|section| Fitter { plan: &plan, section }.bytes(1, 1, 1));
    sections.fold(averaging_bytes(&plan, 1), usize::max)
}

/// The estimate for a whole process while it averages the darks and flats.
pub fn averaging_bytes(plan: &Plan, threads: usize) -> usize {
    // What is held already has the means.
    let scratch = plan.work.averaging.bytes(1, threads).saturating_sub(plan.work.scan.field_bytes());
    let process = [plan.resources.held, bookkeeping::lasting_bytes(plan), threads * THREAD_BYTES];
    process.into_iter().fold(scratch, usize::saturating_add)
}

/// The most slices that are read at once for a stage that reads its input itself.
pub fn slices_in_a_read(access: Access) -> usize {
    ASSEMBLY_READ_SLICES.next_multiple_of(access.granule.max(1))
}

/// The last number for which `holds` is true, given that it is true up to some number and false from there on.
fn last_where(numbers: Range<usize>, holds: impl Fn(usize) -> bool) -> Option<usize> {
    let Range { mut start, mut end } = numbers;
    while start < end {
        let middle = start.midpoint(end);
        if holds(middle) { start = middle + 1 } else { end = middle }
    }
    (start > numbers.start).then(|| start - 1)
}

#[derive(Clone, Copy)]
struct Fitter<'a> {
    plan: &'a Plan,
    section: &'a Section,
}

impl Fitter<'_> {
    fn sizing(&self) -> Option<Sizing> {
        let threads = self.plan.resources.threads;
        let (wanted, limit) = self.wanted_length();
        let overlapping = [(threads, 2, self.full_speed_length().div_ceil(2))];
        let mut attempts = overlapping.into_iter().chain((1..=threads).rev().map(|threads| (threads, 1, 1)));
        attempts.find_map(|(threads, depth, shortest)| {
            let obstacle = |length| self.obstacle(length, threads, depth);
            // A block that covers its chunk has no second in flight. Below that length, shorter always takes less.
            let block_length = match obstacle(wanted) {
                None => wanted,
                Some(_) => {
                    let longest = last_where(shortest..wanted, |length| obstacle(length).is_none())?;
                    (shortest..=longest).rfind(|&length| self.is_round(length))?
                }
            };
            let next = (block_length + 1..wanted).find(|&length| self.is_round(length)).unwrap_or(wanted);
            Some(Sizing {
                block_length,
                threads,
                depth,
                in_flight: self.in_flight(block_length, depth),
                bytes: self.bytes(block_length, threads, depth),
                device_bytes: self.device_bytes(block_length, depth),
                limit: obstacle(next).unwrap_or(limit),
            })
        })
    }

    /// The budget that blocks of this length would exceed, if any.
    fn obstacle(&self, length: usize, threads: usize, depth: usize) -> Option<Limit> {
        if !self.fits_device(length, depth) {
            return Some(Limit::DeviceMemory);
        }
        (self.bytes(length, threads, depth) > self.plan.resources.budget).then_some(Limit::Memory)
    }

    /// The block length when memory is no concern.
    fn wanted_length(&self) -> (usize, Limit) {
        let Resources { ranks, max_slices, .. } = self.plan.resources;
        let layout = &self.section.layout;
        let widest = layout.states.iter().map(|state| state.place.slice_bytes()).max().unwrap_or(1);
        let granule = self.access().granule.max(1);
        let for_halo = match layout.first().halo {
            1 if layout.states[1..].iter().all(|state| state.halo == 0) => SLICES_PER_READ_HALO,
            halo if layout.workers().any(|(stage, _)| self.plan.stages[stage].description.unbounded) => {
                halo.saturating_mul(SLICES_PER_HALO_SLICE)
            }
            halo => (LARGE_BLOCK_BYTES / widest)
                .clamp(halo.saturating_mul(FEWEST_SLICES_PER_HALO_SLICE), halo.saturating_mul(SLICES_PER_HALO_SLICE)),
        };
        let efficient_bytes = if layout.uses_device() { EFFICIENT_DEVICE_BLOCK_BYTES } else { EFFICIENT_BLOCK_BYTES };
        let enough = (efficient_bytes / widest).max(self.slices_for_threads()).max(for_halo);
        let longest = self.section.longest_chunk(ranks).max(1);
        let efficient = enough.min(longest).next_multiple_of(granule).next_multiple_of(self.batch().unwrap_or(1));
        let limits = [(efficient, Limit::Efficiency), (max_slices.unwrap_or(usize::MAX), Limit::Cap)];
        limits.into_iter().fold((longest, Limit::Chunk), |least, limit| if limit.0 < least.0 { limit } else { least })
    }

    /// The shortest block that fills the methods' batches and the threads.
    fn full_speed_length(&self) -> usize {
        self.batch().unwrap_or(self.slices_for_threads()).min(self.wanted_length().0)
    }

    /// One slice for each thread, unless they share a batch, or only read and write for a device.
    fn slices_for_threads(&self) -> usize {
        let most = match self.batch() {
            _ if self.section.layout.uses_device() => DEVICE_SLICES_FOR_THREADS,
            // A store takes fewer and larger tiles from long blocks.
            Some(batch) if self.section.route.output.is_none() => BATCHES_FOR_THREADS * batch,
            _ => usize::MAX,
        };
        self.plan.resources.threads.min(most)
    }

    /// Whether a length leaves no batch half full.
    fn is_round(&self, length: usize) -> bool {
        self.batch().is_none_or(|batch| length.is_multiple_of(batch) || (length < batch && length.is_power_of_two()))
    }

    fn batch(&self) -> Option<usize> {
        let of_worker = |(stage, _)| match self.section.device_form(&self.plan.stages, stage) {
            Some(form) => form.batch,
            None => self.plan.stages[stage].description.batch,
        };
        self.section.layout.workers().filter_map(of_worker).max()
    }

    /// The blocks that are in flight at once, given that a chunk may have fewer than `depth`.
    fn in_flight(&self, length: usize, depth: usize) -> usize {
        depth.min(self.section.longest_chunk(self.plan.resources.ranks).div_ceil(length)).max(1)
    }

    /// The form of each stage that runs on the device, with the slices of its input.
    fn device_forms(&self, length: usize) -> impl Iterator<Item = (DeviceForm, usize)> {
        let workers = self.section.layout.workers();
        workers.filter_map(move |(stage, input)| {
            Some((self.section.device_form(&self.plan.stages, stage)?, input.slices(length)))
        })
    }

    fn fits_device(&self, length: usize, depth: usize) -> bool {
        let Some(DeviceBudget { bytes, largest_buffer, .. }) = self.plan.resources.device else { return true };
        let fits_a_buffer = |state: &BlockState| {
            let bytes = state.slices(length) * state.place.slice_bytes();
            state.space == Space::Host || bytes <= largest_buffer.min(MAX_BLOCK_VALUES * state.place.dtype.size())
        };
        // The scratch for a batch may be one buffer. That for one slice is several, and only the device can refuse it.
        let scratch_fits =
            |(form, slices): (DeviceForm, usize)| length == 1 || form.bytes(slices) - form.fixed <= largest_buffer;
        self.device_bytes(length, depth) <= bytes
            && self.device_forms(length).all(scratch_fits)
            && self.section.layout.states.iter().all(fits_a_buffer)
    }

    /// The estimate for the device.
    fn device_bytes(&self, length: usize, depth: usize) -> usize {
        let layout = &self.section.layout;
        if !layout.uses_device() {
            return 0;
        }
        // A card's driver may set aside memory on the card for a pinned buffer too.
        let is_card = self.plan.resources.device.as_ref().is_some_and(|device| !device.shares_host_memory);
        let counts = |pool: &PoolSize| pool.kind == PoolKind::Device || (is_card && pool.kind == PoolKind::Pinned);
        let pools = layout.buffers(length, self.in_flight(length, depth)).filter(counts);
        let methods = self.device_forms(length).map(|(form, slices)| form.bytes(slices));
        pools.map(|pool| pool.bytes * pool.count).chain(methods).fold(BlockKernels::BYTES, usize::saturating_add)
    }

    fn access(&self) -> Access {
        match self.section.route.input {
            Input::Source => self.plan.work.access[self.section.route.read_as(&self.plan.stages).axis()],
            Input::Store(store) => self.plan.stores[store].access(),
            Input::Saved(_) => scan::result_access(),
        }
    }

    /// The estimate for a whole process.
    fn bytes(&self, length: usize, threads: usize, depth: usize) -> usize {
        let Plan { resources, stages, stores, .. } = self.plan;
        let Section { route, layout, .. } = self.section;
        let pools = layout.buffers(length, self.in_flight(length, depth)).filter(|pool| pool.kind != PoolKind::Device);
        let buffers = pools.map(|pool| pool.bytes * pool.count);
        let methods = layout.workers().map(|(stage, input)| match self.section.device_form(&self.plan.stages, stage) {
            Some(form) => form.host_bytes(input.slices(length), threads),
            None => stages[stage].description.bytes(route.pattern, input.slices(length), threads),
        });
        let saves = layout.outputs().map(|it| it.output.memory_bytes(threads.min(length)));
        let saves = saves.chain(layout.outputs().next().map(|_| mapped_bytes(threads)));
        let in_ram = route
            .stores()
            .map(|store| &stores[store])
            .filter(|store| store.location == Location::Ram)
            .map(|store| store.bytes(resources.ranks));
        let exchange = route.output.map(|store| stores[store].writer_memory().bytes(0, threads));
        let reading = match route.needs(stages) {
            None => self.access().memory.bytes(layout.first().slices(length), threads),
            Some(needs) => {
                let (Stage { input, description, .. }, access) = (&stages[route.stages.start], self.access());
                let converted =
                    if input.dtype == description.takes { 0 } else { input.place(needs.pattern).slice_bytes() };
                access.memory.bytes(slices_in_a_read(access), threads) + converted
            }
        };
        let shares_memory = resources.device.as_ref().is_some_and(|device| device.shares_host_memory);
        let device = if shares_memory { self.device_bytes(length, depth) } else { 0 };
        let process =
            [resources.held, bookkeeping::bytes(self.plan, self.section), threads * THREAD_BYTES, reading, device];
        buffers.chain(methods).chain(saves).chain(in_ram).chain(exchange).chain(process).fold(0, usize::saturating_add)
    }
}
