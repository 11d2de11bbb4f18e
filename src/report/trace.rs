//! `--trace`: the timings of all ranks in Chrome's trace format, which Perfetto opens.

use serde_json::{Value, json};

use super::monitor::Timeline;
use crate::base::timing::{Activity, Timing, Track};

const TRACKS: [(Track, &str); 7] = [
    (Track::Main, "between blocks"),
    (Track::Reading, "reading"),
    (Track::Computing, "computing"),
    (Track::Writing, "writing"),
    (Track::Uploading, "uploading"),
    (Track::Downloading, "downloading"),
    (Track::Device, "device"),
];

/// Each rank is a process, with a track for each kind of work that it has done.
pub fn trace(ranks: &[Timeline]) -> Value {
    let timings = ranks.iter().flat_map(|(timings, _)| timings);
    let origin = timings.map(|timing| timing.start).fold(f64::INFINITY, f64::min);
    let mut events = Vec::new();
    for (rank, (timings, _)) in ranks.iter().enumerate() {
        events.push(
            json!({ "ph": "M", "name": "process_name", "pid": rank, "args": { "name": format!("rank {rank}") } }),
        );
        let used = TRACKS.into_iter().filter(|(track, _)| timings.iter().any(|timing| timing.track == *track));
        events.extend(used.map(|(track, name)| {
            json!({ "ph": "M", "name": "thread_name", "pid": rank, "tid": track as usize + 1, "args": { "name": name } })
        }));
        events.extend(timings.iter().map(|timing| event(timing, rank, origin)));
    }
    json!({ "traceEvents": events, "displayTimeUnit": "ms" })
}

fn event(timing: &Timing, rank: usize, origin: f64) -> Value {
    let (category, name) = match &timing.activity {
        Activity::Source { section } => ("read", format!("read for section {section}")),
        Activity::Method { name, .. } => ("compute", name.clone()),
        Activity::Upload { section } => ("transfer", format!("upload for section {section}")),
        Activity::Download { section } => ("transfer", format!("download for section {section}")),
        Activity::Sink { section } => ("write", format!("write for section {section}")),
        Activity::Exchange { section } => ("exchange", format!("exchange after section {section}")),
        Activity::Once(name) => ("chore", name.clone()),
    };
    json!({
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": rank,
        "tid": timing.track as usize + 1,
        "ts": ((timing.start - origin) * 1e6).round(),
        "dur": (timing.seconds * 1e6).floor(),
        "args": { "first slice": timing.offset, "slices": timing.shape[timing.axis] },
    })
}
