//! HTTomo's two monitors, made from the timings of all ranks.

use std::io::{Result, Write};

use super::timeline::Timeline;
use crate::base::timing::{Activity, Timing};

pub const SUMMARY_START: &str = "Summary Statistics";
pub const BENCH_COLUMNS: &str = "Type,Rank,Name,Task id,Module,Slicing dim,Block offset (chunk),Block offset (global),\
    Block dim z,Block dim y,Block dim x,CPU time,GPU kernel time,GPU H2D time,GPU D2H time";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Monitor {
    /// CSV with a row for each block and step
    Bench,
    /// Totals for each method
    Summary,
}

impl Monitor {
    /// Writes the text of each of `monitors`, with an empty line after it.
    pub fn write_all(monitors: &[Self], ranks: &[Timeline], out: &mut dyn Write) -> Result<()> {
        for monitor in monitors {
            match monitor {
                Self::Bench => bench(ranks, out)?,
                Self::Summary => summary(ranks, out)?,
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

fn bench(ranks: &[Timeline], out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{BENCH_COLUMNS}")?;
    for (rank, timeline) in ranks.iter().enumerate() {
        for timing in timeline.timings() {
            let Timing { activity, axis, offset_in_chunk, offset, shape: [z, y, x], seconds, .. } = &timing?;
            let who = match activity {
                Activity::Source { section } => format!("source,{rank},sec_{section},,"),
                Activity::Once(_) => continue,
                Activity::Upload { section } | Activity::Download { section } => {
                    format!("transfer,{rank},sec_{section},,")
                }
                Activity::Sink { section } | Activity::Exchange { section } => format!("sink,{rank},sec_{section},,"),
                Activity::Method { name, id, module, .. } => {
                    format!("method,{rank},{},{},{}", cell(name), cell(id), cell(module))
                }
            };
            let on_device = device_seconds(activity, *seconds)
                .map(|it| if it > 0.0 { format!("{it:.6}") } else { "0.0".to_owned() });
            writeln!(out, "{who},{axis},{offset_in_chunk},{offset},{z},{y},{x},{seconds:.6},{}", on_device.join(","))?;
        }
        writeln!(out, "total,{rank},,,,0,0,0,0,0,0,{:.6},0.0,0.0,0.0", timeline.seconds)?;
    }
    Ok(())
}

/// The part of an activity's time that is spent in kernels, in uploading and in downloading.
fn device_seconds(activity: &Activity, seconds: f64) -> [f64; 3] {
    match activity {
        Activity::Method { on_device: true, .. } => [seconds, 0.0, 0.0],
        Activity::Upload { .. } => [0.0, seconds, 0.0],
        Activity::Download { .. } => [0.0, 0.0, seconds],
        _ => [0.0; 3],
    }
}

/// Text that stays one cell, and that a spreadsheet does not take for a formula.
fn cell(text: &str) -> String {
    let text = if text.starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.to_owned() };
    if text.contains([',', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

fn summary(ranks: &[Timeline], out: &mut dyn Write) -> Result<()> {
    let (mut methods, mut sources, mut sinks): (Vec<(String, f64)>, _, _) = (Vec::new(), 0.0, 0.0);
    let mut on_device = [0.0; 3];
    for timing in ranks.iter().flat_map(Timeline::timings) {
        let Timing { activity, seconds, .. } = &timing?;
        on_device.iter_mut().zip(device_seconds(activity, *seconds)).for_each(|(sum, more)| *sum += more);
        match activity {
            Activity::Source { .. } => sources += seconds,
            Activity::Sink { .. } | Activity::Exchange { .. } => sinks += seconds,
            Activity::Once(_) | Activity::Upload { .. } | Activity::Download { .. } => {}
            Activity::Method { name, .. } => match methods.iter_mut().find(|(known, _)| known == name) {
                Some((_, sum)) => *sum += seconds,
                None => methods.push((name.clone(), *seconds)),
            },
        }
    }
    let in_methods = methods.iter().fold(0.0, |sum, (_, seconds)| sum + seconds);
    let (total, wall): (f64, f64) =
        (ranks.iter().map(|rank| rank.seconds).sum(), ranks.first().map_or(0.0, |rank| rank.seconds));
    writeln!(out, "{SUMMARY_START} (aggregated across {} processes):", ranks.len())?;
    for (label, seconds) in [
        ("Total methods CPU time", in_methods),
        ("Total methods GPU time", on_device[0]),
        ("Total host2device time", on_device[1]),
        ("Total device2host time", on_device[2]),
        ("Total sources time", sources),
        ("Total sinks time", sinks),
        // Reading and writing overlap with the methods, so the parts can exceed the whole.
        ("Other overheads", (total - in_methods - sources - sinks).max(0.0)),
        ("Total pipeline time", total),
        ("Total wall time", wall),
    ] {
        writeln!(out, "  {:<24}{seconds:>10.3}s", format!("{label}:"))?;
    }
    writeln!(out, "Method breakdowns:")?;
    methods.iter().try_for_each(|(name, seconds)| {
        writeln!(out, "  {:<40}{seconds:>10.3}s ({:.1}%)", format!("{name}:"), 100.0 * seconds / wall)
    })
}
