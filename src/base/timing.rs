//! The time that a block spends in each activity.

use httomo_api::Place;
use serde::{Deserialize, Serialize};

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
        on_device: bool,
    },
    Upload {
        section: usize,
    },
    Download {
        section: usize,
    },
    Sink {
        section: usize,
    },
    Exchange {
        section: usize,
    },
    /// What is done once for a section, rather than for each block.
    Once(String),
}

/// The track of a timeline that an activity belongs to. Each stands for a thread of the executor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Track {
    Main,
    Reading,
    Computing,
    Writing,
    Uploading,
    Downloading,
    Device,
}

/// The time that one block spent in one activity.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Timing {
    pub activity: Activity,
    pub track: Track,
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
    pub fn new(activity: Activity, track: Track, place: &Place, chunk_start: usize, seconds: f64) -> Self {
        let (axis, offset, mut shape) = (place.pattern.axis(), place.slices.start, place.whole);
        shape[axis] = place.slices.len();
        let start = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() - seconds;
        Self {
            activity,
            track,
            axis,
            offset_in_chunk: offset.saturating_sub(chunk_start),
            offset,
            shape,
            start,
            seconds,
        }
    }
}
