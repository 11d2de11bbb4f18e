//! What the executor tells the program around it.

use httomo_api::Place;
use serde::{Deserialize, Serialize};

use crate::base::error::Error;
use crate::plan::{Plan, Stage};

pub trait Observer: Sync {
    fn section_started(&self, _plan: &Plan, _section: usize) {}

    /// A section starts that runs for each value of a sweep.
    fn section_repeated(&self, _plan: &Plan, _section: usize) {}

    /// This rank sets out on a task of `total` units.
    fn began(&self, _task: &str, _total: usize, _unit: &str) {}

    /// That many more units are done.
    fn advanced(&self, _units: usize) {}

    fn timed(&self, _timing: Timing) {}

    /// Ends the run on all ranks. The thread that fails calls this itself, since the others may
    /// be deep in a block or waiting for a peer.
    fn fail(&self, error: Error) -> !;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    Source {
        section: usize,
    },
    Method {
        name: String,
        id: String,
        module: String,
        /// Whether users do not see the step.
        passive: bool,
    },
    Sink {
        section: usize,
    },
    Exchange {
        section: usize,
    },
    /// What is done once for a section, rather than for each block.
    Chore(String),
}

/// The thread that an activity belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lane {
    Main,
    Reading,
    Computing,
    Writing,
}

impl Activity {
    pub fn of(Stage { step, .. }: &Stage) -> Self {
        Self::Method {
            name: step.name.method.to_owned(),
            id: step.id.clone(),
            module: step.name.module.to_owned(),
            passive: step.info.passive,
        }
    }
}

/// The time that one block spent in one activity.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Timing {
    pub activity: Activity,
    pub lane: Lane,
    pub axis: usize,
    /// Its first slice, counted in the rank's chunk and in the whole.
    pub offset_in_chunk: usize,
    pub offset: usize,
    pub shape: [usize; 3],
    /// In seconds since 1970, which ranks agree on as well as their clocks do.
    pub start: f64,
    pub seconds: f64,
}

impl Timing {
    pub(super) fn new(activity: Activity, lane: Lane, place: &Place, chunk_start: usize, seconds: f64) -> Self {
        let (axis, offset, mut shape) = (place.pattern.axis(), place.slices.start, place.whole);
        shape[axis] = place.slices.len();
        let start = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() - seconds;
        Self {
            activity,
            lane,
            axis,
            offset_in_chunk: offset.saturating_sub(chunk_start),
            offset,
            shape,
            start,
            seconds,
        }
    }
}
