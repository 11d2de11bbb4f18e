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

/// What fills a station.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Producer {
    Input,
    /// The conversion to float32 that a stage wants.
    Conversion,
    /// A copy from the other space.
    Transfer,
    Map(usize),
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
pub struct Station {
    pub producer: Producer,
    /// The earlier station that it is made from. The input has none.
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
    /// Each phase has a thread, which hands a block on to the next. Without a device there is one phase. With one,
    /// an upload ends a phase and a download starts one, so that both overlap with the kernels.
    pub phase: usize,
    /// The pool that lends its buffer.
    pub pool: usize,
}

impl Station {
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
    pub stations: Vec<Station>,
    pools: Vec<PoolUse>,
}

impl Layout {
    pub fn new(route: &Route, stages: &[Stage], scan: &Scan, resources: &Resources) -> Self {
        let input = route.stages.start.checked_sub(1).map_or(scan, |before| &stages[before].description.output);
        let mut chain = Chain { stations: vec![Station::input(input.place(route.pattern))], current: 0 };
        for index in route.stages.clone() {
            let stage = &stages[index];
            let is_probed = route.probed.contains(&index);
            let is_before_probe = route.probe.is_some() && index + 1 < route.stages.end;
            if stage.is_map() || !(is_probed || is_before_probe) {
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
        let mut layout = Self { stations: chain.stations, pools: Vec::new() };
        layout.set_halos(route, stages);
        layout.assign_pools();
        layout
    }

    fn set_halos(&mut self, route: &Route, stages: &[Stage]) {
        for index in (0..self.stations.len()).rev() {
            let Station { producer, source: Some(source), halo, .. } = self.stations[index] else { continue };
            let own =
                if let Producer::Map(stage) = producer { stages[stage].description.halo(route.pattern) } else { 0 };
            self.stations[source].halo = self.stations[source].halo.max(halo.saturating_add(own));
        }
    }

    /// Stations that stay within one thread share buffers, once nothing more is made from the earlier one.
    fn assign_pools(&mut self) {
        let mut last_readers: Vec<usize> = Vec::new();
        for index in 0..self.stations.len() {
            let station = &self.stations[index];
            let readers = || self.readers(index).map(|reader| &self.stations[reader]);
            let is_transferred = readers().chain([station]).any(|station| station.producer == Producer::Transfer);
            let kind = match station.space {
                Space::Device => PoolKind::Device,
                Space::Host if is_transferred => PoolKind::Pinned,
                Space::Host => PoolKind::Host,
            };
            let is_handed_over = station.producer == Producer::Input
                || station.is_written()
                || readers().any(|reader| reader.phase != station.phase);
            let wanted = PoolUse { kind, phase: (!is_handed_over).then_some(station.phase) };
            let is_free = |&pool: &usize| !is_handed_over && self.pools[pool] == wanted && last_readers[pool] < index;
            let pool = (0..self.pools.len()).find(is_free).unwrap_or(self.pools.len());
            if pool == self.pools.len() {
                self.pools.push(wanted);
                last_readers.push(index);
            }
            last_readers[pool] = self.readers(index).max().unwrap_or(index);
            self.stations[index].pool = pool;
        }
    }

    /// For a finished section, which runs again only because its store was lost.
    pub fn keep_only_the_store(&mut self) {
        for station in &mut self.stations {
            (station.measures, station.outputs) = Default::default();
        }
    }

    pub fn first(&self) -> &Station {
        &self.stations[0]
    }

    pub fn last(&self) -> &Station {
        &self.stations[self.stations.len() - 1]
    }

    /// The stations that are made from one.
    pub fn readers(&self, station: usize) -> impl Iterator<Item = usize> {
        (0..self.stations.len()).filter(move |&reader| self.stations[reader].source == Some(station))
    }

    pub fn phases(&self) -> usize {
        self.stations.iter().map(|station| station.phase + 1).max().unwrap_or(1)
    }

    pub fn uses_device(&self) -> bool {
        self.stations.iter().any(|station| station.space == Space::Device)
    }

    /// The buffers of each pool, for blocks of `length` with `depth` in flight.
    pub fn buffers(&self, length: usize, depth: usize) -> impl Iterator<Item = PoolSize> {
        self.pools.iter().enumerate().map(move |(pool, &PoolUse { kind, phase })| {
            let users = self.stations.iter().filter(|station| station.pool == pool);
            let bytes = users.map(|station| station.slices(length) * station.place.slice_bytes()).max().unwrap_or(0);
            PoolSize { kind, bytes, count: if phase.is_none() { depth } else { 1 } }
        })
    }

    /// Each stage that works in this section, with the station that it reads.
    pub fn workers(&self) -> impl Iterator<Item = (usize, &Station)> {
        let maps = self.stations.iter().filter_map(|station| match station.producer {
            Producer::Map(stage) => Some((stage, &self.stations[station.source?])),
            _ => None,
        });
        maps.chain(self.stations.iter().flat_map(|station| {
            let sinks = station.outputs.iter().filter(|output| output.is_sink).map(|output| output.stage);
            station.measures.iter().copied().chain(sinks).map(move |stage| (stage, station))
        }))
    }

    /// The station that a stage reads, if it works in this section.
    pub fn input_of(&self, stage: usize) -> Option<&Station> {
        self.workers().find(|&(worker, _)| worker == stage).map(|(_, station)| station)
    }

    /// All that the section writes blocks to, apart from its store.
    pub fn outputs(&self) -> impl Iterator<Item = &StageOutput> {
        self.stations.iter().flat_map(|station| &station.outputs)
    }
}

/// The stations so far.
struct Chain {
    stations: Vec<Station>,
    /// The station with the newest values. The only one after it, if any, is its copy in the other space.
    current: usize,
}

impl Chain {
    fn add_stage(&mut self, index: usize, stage: &Stage, route: &Route, has_device: bool) {
        let description = &stage.description;
        if description.kind == Kind::Pass && description.takes == self.stations[self.current].place.dtype {
            return;
        }
        // A look at a few values is not worth an upload.
        let stays_on_host = (stage.step.info.passive || stage.region().is_some()) && self.find(Space::Host).is_some();
        let has_form = has_device && description.device[route.pattern.axis()].is_some();
        let input = self.typed(if has_form && !stays_on_host { Space::Device } else { Space::Host }, description.takes);
        match (&description.kind, &stage.output) {
            (Kind::Map, _) => {
                let (space, place) = (self.stations[input].space, description.output.place(route.pattern));
                self.current = self.push(Producer::Map(index), input, space, place);
            }
            (Kind::Measure { .. }, _) => self.stations[input].measures.push(index),
            (_, Some(output)) => {
                self.stations[input].outputs.push(StageOutput { stage: index, output: output.clone(), is_sink: true });
            }
            _ => {}
        }
    }

    fn find(&self, space: Space) -> Option<usize> {
        (self.current..self.stations.len()).find(|&station| self.stations[station].space == space)
    }

    /// The station with the newest values in `space`, which is added if there is none.
    fn within(&mut self, space: Space) -> usize {
        let place = self.stations[self.current].place.clone();
        self.find(space).unwrap_or_else(|| self.push(Producer::Transfer, self.current, space, place))
    }

    fn on_host(&mut self) -> &mut Station {
        let station = self.within(Space::Host);
        &mut self.stations[station]
    }

    /// The same with values of `dtype`. The conversion follows the transfer, since integers are the shorter.
    fn typed(&mut self, space: Space, dtype: DataType) -> usize {
        let station = self.within(space);
        if self.stations[station].place.dtype == dtype {
            return station;
        }
        let place = Place { dtype, ..self.stations[station].place.clone() };
        self.current = self.push(Producer::Conversion, station, space, place);
        self.current
    }

    fn push(&mut self, producer: Producer, source: usize, space: Space, place: Place) -> usize {
        let before = &self.stations[source];
        let follows_upload = before.producer == Producer::Transfer && before.space == Space::Device;
        let is_download = producer == Producer::Transfer && space == Space::Host;
        let phase = before.phase + usize::from(follows_upload || is_download);
        self.stations.push(Station { producer, source: Some(source), space, phase, ..Station::input(place) });
        self.stations.len() - 1
    }
}
