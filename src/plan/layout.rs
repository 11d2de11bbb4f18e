//! The buffers that a block passes through in one section. The memory estimate and the executor
//! both follow this layout, so they cannot disagree.

use std::sync::Arc;

use httomo_api::{Kind, Place, Scan};

use super::{Route, Stage};
use crate::output::{Output, ResultFile, ResultFormat};

/// What fills a station.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Producer {
    Input,
    /// The conversion to float32 that a stage wants.
    Conversion,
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
    /// The whole dataset in this state.
    pub place: Place,
    /// The halo that later maps still need.
    pub halo: usize,
    /// The stages that measure it.
    pub measures: Vec<usize>,
    pub outputs: Vec<StageOutput>,
    /// Whether it goes into the section's store.
    pub stored: bool,
    /// The pool that lends its buffer.
    pub pool: usize,
}

impl Station {
    fn new(producer: Producer, place: Place) -> Self {
        Self { producer, place, halo: 0, measures: Vec::new(), outputs: Vec::new(), stored: false, pool: 0 }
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

#[derive(Clone)]
pub struct Layout {
    /// The input first. There is always one.
    pub stations: Vec<Station>,
    /// For each pool, whether its buffers pass between threads, so that a second lets them overlap.
    pools: Vec<bool>,
}

impl Layout {
    pub fn new(route: &Route, stages: &[Stage], scan: &Scan, format: ResultFormat) -> Self {
        let input = route.stages.start.checked_sub(1).map_or(scan, |before| &stages[before].description.output);
        let mut done = Vec::new();
        let mut current = Station::new(Producer::Input, input.place(route.pattern));
        for index in route.stages.clone() {
            let Stage { description, step, output, .. } = &stages[index];
            let is_idle = description.kind != Kind::Map
                && (route.probed.contains(&index) || (route.probe.is_some() && index + 1 < route.stages.end));
            let saved = step.result_file.clone().filter(|_| route.probe.is_none()).map(|name| {
                let scan = description.output.clone();
                let file = ResultFile { name, place: scan.place(route.pattern), scan, format };
                StageOutput { stage: index, output: Arc::new(file), is_sink: false }
            });
            if is_idle {
                current.outputs.extend(saved);
                continue;
            }
            if description.takes != current.place.dtype {
                let converted =
                    Station::new(Producer::Conversion, Place { dtype: description.takes, ..current.place.clone() });
                done.push(std::mem::replace(&mut current, converted));
            }
            match description.kind {
                Kind::Map => {
                    done.push(std::mem::replace(
                        &mut current,
                        Station::new(Producer::Map(index), description.output.place(route.pattern)),
                    ));
                    done.iter_mut().for_each(|station| {
                        station.halo = station.halo.saturating_add(description.halo(route.pattern))
                    });
                }
                Kind::Measure { .. } => current.measures.push(index),
                Kind::Sink => current.outputs.extend(output.clone().map(|output| StageOutput {
                    stage: index,
                    output,
                    is_sink: true,
                })),
                _ => {}
            }
            current.outputs.extend(saved);
        }
        current.stored = route.output.is_some();
        done.push(current);
        Self::with_pools(done)
    }

    /// Stations that never leave the computing thread take turns with two buffers.
    fn with_pools(mut stations: Vec<Station>) -> Self {
        let mut pools = vec![false, false];
        let mut previous = None;
        for station in &mut stations {
            if station.producer == Producer::Input || station.is_written() {
                station.pool = pools.len();
                pools.push(true);
            } else {
                station.pool = usize::from(previous == Some(0));
            }
            previous = Some(station.pool);
        }
        Self { stations, pools }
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

    /// The size and the number of each pool's buffers, for blocks of `length` with `depth` in flight.
    pub fn buffers(&self, length: usize, depth: usize) -> impl Iterator<Item = (usize, usize)> {
        self.pools.iter().enumerate().map(move |(pool, &is_handed_over)| {
            let users = self.stations.iter().filter(|station| station.pool == pool);
            let bytes = users.map(|station| station.slices(length) * station.place.slice_bytes()).max().unwrap_or(0);
            (bytes, if is_handed_over { depth } else { 1 })
        })
    }

    /// Each stage that works in this section, with the station that it reads.
    pub fn workers(&self) -> impl Iterator<Item = (usize, &Station)> {
        let maps = self.stations.windows(2).filter_map(|pair| match pair[1].producer {
            Producer::Map(stage) => Some((stage, &pair[0])),
            _ => None,
        });
        maps.chain(self.stations.iter().flat_map(|station| {
            let sinks = station.outputs.iter().filter(|output| output.is_sink).map(|output| output.stage);
            station.measures.iter().copied().chain(sinks).map(move |stage| (stage, station))
        }))
    }

    /// All that the section writes blocks to, apart from its store.
    pub fn outputs(&self) -> impl Iterator<Item = &StageOutput> {
        self.stations.iter().flat_map(|station| &station.outputs)
    }
}
