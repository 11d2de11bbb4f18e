//! HTTomo's two monitors, made from the timings of all ranks.

use std::fmt::Write;

use crate::base::timing::{Activity, Timing};

const BENCH_COLUMNS: &str = "Type,Rank,Name,Task id,Module,Slicing dim,Block offset (chunk),Block offset (global),\
    Block dim z,Block dim y,Block dim x,CPU time,GPU kernel time,GPU H2D time,GPU D2H time";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Monitor {
    /// CSV with a row for each block and step
    Bench,
    /// Totals for each method
    Summary,
}

/// One rank's timings, and the seconds that its run took.
pub type Timeline = (Vec<Timing>, f64);

impl Monitor {
    pub fn report(self, ranks: &[Timeline]) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        match self {
            Self::Bench => bench(ranks, &mut text),
            Self::Summary => summary(ranks, &mut text),
        }
        .ok();
        text
    }
}

fn bench(ranks: &[Timeline], out: &mut String) -> std::fmt::Result {
    writeln!(out, "{BENCH_COLUMNS}")?;
    for (rank, (timings, total)) in ranks.iter().enumerate() {
        for Timing { activity, axis, offset_in_chunk, offset, shape: [z, y, x], seconds, .. } in timings {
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
        writeln!(out, "total,{rank},,,,0,0,0,0,0,0,{total:.6},0.0,0.0,0.0")?;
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

fn summary(ranks: &[Timeline], out: &mut String) -> std::fmt::Result {
    let (mut methods, mut sources, mut sinks): (Vec<(&str, f64)>, _, _) = (Vec::new(), 0.0, 0.0);
    let mut on_device = [0.0; 3];
    for Timing { activity, seconds, .. } in ranks.iter().flat_map(|(timings, _)| timings) {
        on_device.iter_mut().zip(device_seconds(activity, *seconds)).for_each(|(sum, more)| *sum += more);
        match activity {
            Activity::Source { .. } => sources += seconds,
            Activity::Sink { .. } | Activity::Exchange { .. } => sinks += seconds,
            Activity::Once(_) | Activity::Upload { .. } | Activity::Download { .. } => {}
            Activity::Method { name, .. } => match methods.iter_mut().find(|(known, _)| known == name) {
                Some((_, sum)) => *sum += seconds,
                None => methods.push((name, *seconds)),
            },
        }
    }
    let in_methods = methods.iter().fold(0.0, |sum, (_, seconds)| sum + seconds);
    let (total, wall): (f64, f64) =
        (ranks.iter().map(|(_, total)| total).sum(), ranks.first().map_or(0.0, |&(_, total)| total));
    writeln!(out, "Summary Statistics (aggregated across {} processes):", ranks.len())?;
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
