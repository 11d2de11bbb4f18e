//! `--trace`: the timings of all ranks in Chrome's trace format, which Perfetto opens.

use std::io::{Result, Write};

use serde_json::{Value, json};

use super::timeline::Timeline;
use crate::base::timing::{Activity, Timing, Track};

pub const TRACE_START: &str = r#"{"traceEvents":["#;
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
pub fn write_trace(ranks: &[Timeline], out: &mut dyn Write) -> Result<()> {
    let origin = ranks.iter().map(|timeline| timeline.start).fold(f64::INFINITY, f64::min);
    write!(out, "{TRACE_START}")?;
    let mut separator = "";
    let mut add = |event: Value| write!(out, "{}{event}", std::mem::replace(&mut separator, ","));
    for (rank, timeline) in ranks.iter().enumerate() {
        add(json!({ "ph": "M", "name": "process_name", "pid": rank, "args": { "name": format!("rank {rank}") } }))?;
        let mut unnamed = TRACKS.to_vec();
        for timing in timeline.timings() {
            let timing = timing?;
            for (track, name) in unnamed.extract_if(.., |(track, _)| *track == timing.track) {
                let (tid, args) = (track as usize + 1, json!({ "name": name }));
                add(json!({ "ph": "M", "name": "thread_name", "pid": rank, "tid": tid, "args": args }))?;
            }
            add(event(&timing, rank, origin))?;
        }
    }
    write!(out, r#"],"displayTimeUnit":"ms"}}"#)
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
