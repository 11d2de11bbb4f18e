//! The buffers that a block passes through in one section. The memory estimate and the executor
//! both follow this layout, so they cannot disagree.

use std::sync::Arc;

use httomo_api::{DataType, Kind, Place, Scan};

use super::{Resources, Route, Stage};
use crate::output::{Output, ResultFile};

/// The memory that a buffer lies in, which is also where the steps that read it run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Host,
    Device,
}

/// What fills a state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Producer {
    Input,
    /// The conversion to float32 that a stage wants.
    Conversion,
    /// A copy from the other space.
    Transfer,
    Map(usize),
    /// A map that reads the section's input itself.
    Assembly(usize),
}

/// An output, and the stage that it belongs to.
#[derive(Clone)]
pub struct StageOutput {
    pub stage: usize,
    pub output: Arc<dyn Output>,
    /// Whether it is the stage's own work, rather than the file that saves the stage's result.
    pub is_sink: bool,
}

/// One state of a block on its way.
#[derive(Clone)]
pub struct BlockState {
    pub producer: Producer,
    /// The earlier state that it is made from. The first has none.
    pub source: Option<usize>,
    pub space: Space,
    /// The whole dataset in this state.
    pub place: Place,
    /// The halo that later maps still need.
    pub halo: usize,
    /// The stages that measure it.
    pub measures: Vec<usize>,
    pub outputs: Vec<StageOutput>,
    /// Whether it goes into the section's store.
    pub stored: bool,
    /// Whether it is made in the array that the caller gets, and not in a pool's buffer.
    pub returned: bool,
    /// Each phase has a thread, which hands a block on to the next. Without a device there is one phase. With one,
    /// an upload ends a phase and a download starts one, so that both overlap with the kernels.
    pub phase: usize,
    /// The pool that lends its buffer.
    pub pool: usize,
}

impl BlockState {
    fn input(place: Place) -> Self {
        Self {
            producer: Producer::Input,
            source: None,
            space: Space::Host,
            place,
            halo: 0,
            measures: Vec::new(),
            outputs: Vec::new(),
            stored: false,
            returned: false,
            phase: 0,
            pool: 0,
        }
    }

    /// Whether the writing thread gets it.
    pub fn is_written(&self) -> bool {
        self.stored || !self.outputs.is_empty()
    }

    /// The slices that it holds for a block of `length`.
    pub fn slices(&self, length: usize) -> usize {
        length.saturating_add(self.halo.saturating_mul(2)).min(self.place.slices.end)
    }
}

/// What a pool's buffers are made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PoolKind {
    Host,
    /// Host memory at either end of a transfer.
    Pinned,
    Device,
}

/// The buffers of one pool.
#[derive(Debug, Clone, Copy)]
pub struct PoolSize {
    pub kind: PoolKind,
    pub bytes: usize,
    pub count: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct PoolUse {
    kind: PoolKind,
    /// The phase that alone uses it, or none if its buffers pass between threads, so that a second lets them overlap.
    phase: Option<usize>,
}

#[derive(Clone)]
pub struct Layout {
    /// The input first, and each after its source. The last holds the section's result.
    pub states: Vec<BlockState>,
    pools: Vec<PoolUse>,
}

impl Layout {
    pub fn new(route: &Route, stages: &[Stage], scan: &Scan, resources: &Resources) -> Self {
        let input = route.stages.start.checked_sub(1).map_or(scan, |before| &stages[before].description.output);
        let mut chain = Chain { states: vec![BlockState::input(input.place(route.pattern))], current: 0 };
        for index in route.stages.clone() {
            let stage = &stages[index];
            let is_probed = route.probed.contains(&index);
            let is_before_probe = route.probe.is_some() && index + 1 < route.stages.end;
            if stage.needs().is_some() {
                let has_form = resources.device.is_some() && stage.description.device[route.pattern.axis()].is_some();
                chain.states[0] = BlockState {
                    producer: Producer::Assembly(index),
                    space: if has_form { Space::Device } else { Space::Host },
                    ..BlockState::input(stage.description.output.place(route.pattern))
                };
            } else if stage.is_map() || !(is_probed || is_before_probe) {
                chain.add_stage(index, stage, route, resources.device.is_some());
            }
            if let (Some(name), None) = (&stage.step.result_file, &route.probe) {
                let scan = stage.description.output.clone();
                let place = scan.place(route.pattern);
                let output = Arc::new(ResultFile { name: name.clone(), place, scan, format: resources.results });
                chain.on_host().outputs.push(StageOutput { stage: index, output, is_sink: false });
            }
        }
        if route.output.is_some() {
            chain.on_host().stored = true;
        }
        if route.returns {
            chain.on_host().returned = true;
        }
        let mut layout = Self { states: chain.states, pools: Vec::new() };
        layout.set_halos(route, stages);
        layout.assign_pools();
        layout
    }

    fn set_halos(&mut self, route: &Route, stages: &[Stage]) {
        for index in (0..self.states.len()).rev() {
            let BlockState { producer, source: Some(source), halo, .. } = self.states[index] else { continue };
            let own =
                if let Producer::Map(stage) = producer { stages[stage].description.halo(route.pattern) } else { 0 };
            self.states[source].halo = self.states[source].halo.max(halo.saturating_add(own));
        }
    }

    /// States that stay within one thread share buffers, once nothing more is made from the earlier one.
    fn assign_pools(&mut self) {
        let mut last_readers: Vec<usize> = Vec::new();
        for index in 0..self.states.len() {
            let state = &self.states[index];
            let readers = || self.readers(index).map(|reader| &self.states[reader]);
            let is_transferred = readers().chain([state]).any(|state| state.producer == Producer::Transfer);
            let kind = match state.space {
                Space::Device => PoolKind::Device,
                Space::Host if is_transferred => PoolKind::Pinned,
                Space::Host => PoolKind::Host,
            };
            let is_handed_over = state.producer == Producer::Input
                || state.is_written()
                || readers().any(|reader| reader.phase != state.phase);
            let wanted = PoolUse { kind, phase: (!is_handed_over).then_some(state.phase) };
            let is_free = |&pool: &usize| !is_handed_over && self.pools[pool] == wanted && last_readers[pool] < index;
            let pool = (0..self.pools.len()).find(is_free).unwrap_or(self.pools.len());
            if pool == self.pools.len() {
                self.pools.push(wanted);
                last_readers.push(index);
            }
            last_readers[pool] = self.readers(index).max().unwrap_or(index);
            self.states[index].pool = pool;
        }
    }

    /// For a finished section, which runs again only because its store was lost.
    pub fn keep_only_the_store(&mut self) {
        for state in &mut self.states {
            (state.measures, state.outputs) = Default::default();
        }
    }

    pub fn first(&self) -> &BlockState {
        &self.states[0]
    }

    pub fn last(&self) -> &BlockState {
        &self.states[self.states.len() - 1]
    }

    /// The states that are made from one.
    pub fn readers(&self, state: usize) -> impl Iterator<Item = usize> {
        (0..self.states.len()).filter(move |&reader| self.states[reader].source == Some(state))
    }

    pub fn phases(&self) -> usize {
        self.states.iter().map(|state| state.phase + 1).max().unwrap_or(1)
    }

    pub fn has_measures(&self) -> bool {
        self.states.iter().any(|state| !state.measures.is_empty())
    }

    pub fn uses_device(&self) -> bool {
        self.states.iter().any(|state| state.space == Space::Device)
    }

    /// The buffers of each pool, for blocks of `length` with `depth` in flight.
    pub fn buffers(&self, length: usize, depth: usize) -> impl Iterator<Item = PoolSize> {
        self.pools.iter().enumerate().map(move |(pool, &PoolUse { kind, phase })| {
            let users = self.states.iter().filter(|state| state.pool == pool);
            let bytes = users.map(|state| state.slices(length) * state.place.slice_bytes()).max().unwrap_or(0);
            PoolSize { kind, bytes, count: if phase.is_none() { depth } else { 1 } }
        })
    }

    /// Each stage that works in this section, with the state that it reads, or else with the one that it assembles.
    pub fn workers(&self) -> impl Iterator<Item = (usize, &BlockState)> {
        let maps = self.states.iter().filter_map(|state| match state.producer {
            Producer::Map(stage) => Some((stage, &self.states[state.source?])),
            Producer::Assembly(stage) => Some((stage, state)),
            _ => None,
        });
        maps.chain(self.states.iter().flat_map(|state| {
            let sinks = state.outputs.iter().filter(|output| output.is_sink).map(|output| output.stage);
            state.measures.iter().copied().chain(sinks).map(move |stage| (stage, state))
        }))
    }

    /// The state that a stage reads, if it works in this section.
    pub fn input_of(&self, stage: usize) -> Option<&BlockState> {
        self.workers().find(|&(worker, _)| worker == stage).map(|(_, state)| state)
    }

    /// All that the section writes blocks to, apart from its store.
    pub fn outputs(&self) -> impl Iterator<Item = &StageOutput> {
        self.states.iter().flat_map(|state| &state.outputs)
    }
}

/// The states so far.
struct Chain {
    states: Vec<BlockState>,
    /// The state with the newest values. The only one after it, if any, is its copy in the other space.
    current: usize,
}

impl Chain {
    fn add_stage(&mut self, index: usize, stage: &Stage, route: &Route, has_device: bool) {
        let description = &stage.description;
        if description.kind == Kind::Pass && description.takes == self.states[self.current].place.dtype {
            return;
        }
        // A look at a few values is not worth an upload.
        let stays_on_host = (stage.step.info.passive || stage.region().is_some()) && self.find(Space::Host).is_some();
        let has_form = has_device && description.device[route.pattern.axis()].is_some();
        let input = self.typed(if has_form && !stays_on_host { Space::Device } else { Space::Host }, description.takes);
        match (&description.kind, &stage.output) {
            (Kind::Map, _) => {
                let (space, place) = (self.states[input].space, description.output.place(route.pattern));
                self.current = self.push(Producer::Map(index), input, space, place);
            }
            (Kind::Measure { .. }, _) => self.states[input].measures.push(index),
            (_, Some(output)) => {
                self.states[input].outputs.push(StageOutput { stage: index, output: output.clone(), is_sink: true });
            }
            _ => {}
        }
    }

    fn find(&self, space: Space) -> Option<usize> {
        (self.current..self.states.len()).find(|&state| self.states[state].space == space)
    }

    /// The state with the newest values in `space`, which is added if there is none.
    fn within(&mut self, space: Space) -> usize {
        let place = self.states[self.current].place.clone();
        self.find(space).unwrap_or_else(|| self.push(Producer::Transfer, self.current, space, place))
    }

    fn on_host(&mut self) -> &mut BlockState {
        let state = self.within(Space::Host);
        &mut self.states[state]
    }

    /// The same with values of `dtype`. The conversion follows the transfer, since integers are the shorter.
    fn typed(&mut self, space: Space, dtype: DataType) -> usize {
        let state = self.within(space);
        if self.states[state].place.dtype == dtype {
            return state;
        }
        let place = Place { dtype, ..self.states[state].place.clone() };
        self.current = self.push(Producer::Conversion, state, space, place);
        self.current
    }

    fn push(&mut self, producer: Producer, source: usize, space: Space, place: Place) -> usize {
        let before = &self.states[source];
        let follows_upload = before.producer == Producer::Transfer && before.space == Space::Device;
        let is_download = producer == Producer::Transfer && space == Space::Host;
        let phase = before.phase + usize::from(follows_upload || is_download);
        self.states.push(BlockState { producer, source: Some(source), space, phase, ..BlockState::input(place) });
        self.states.len() - 1
    }
}
