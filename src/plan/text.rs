//! A plan's sections in words, for `plan` and for the log of a run.

use super::{DeviceBudget, Input, Plan, Producer, Section, Space};
use crate::base::chunks::chunk;
use crate::base::size;
use crate::store::Location;

pub fn overview(plan: &Plan) -> Vec<String> {
    let (resources, scan) = (&plan.resources, &plan.work.scan);
    let mut lines = vec![
        format!("Data: {} {}, {}", shape(scan.shape), scan.dtype, size::show(scan.place(scan.auto_axis).bytes())),
        format!(
            "{}, each with {} and a memory budget of {} ({})",
            counted(resources.ranks, "rank"),
            counted(resources.threads, "thread"),
            size::show(resources.budget),
            resources.budget_origin
        ),
    ];
    if let Some(DeviceBudget { name, bytes, origin, .. }) = &resources.device {
        lines.push(format!("Device: {name}, with a budget of {} for each rank ({origin})", size::show(*bytes)));
    }
    lines.push(format!("Pipeline has been separated into {} sections", plan.sections.len()));
    lines
}

pub fn methods(plan: &Plan, index: usize) -> Vec<String> {
    let section = &plan.sections[index];
    let line = |stage: usize| {
        let step = Some(&plan.stages[stage].step).filter(|step| !step.info.passive)?;
        let saves = section.layout.outputs().any(|it| it.stage == stage && !it.is_sink);
        let input = section.layout.input_of(stage);
        let place = match input.map(|input| input.space) {
            Some(Space::Device) => ", on the device",
            Some(Space::Host) if plan.resources.device.is_some() => ", on the CPU",
            _ => "",
        };
        match &step.result_file {
            Some(file) if saves => Some(format!("    {step}{place}, saved as {file}")),
            _ => input.map(|_| format!("    {step}{place}")),
        }
    };
    let heading = format!("Section {index} (pattern={}) with the following methods:", section.route.pattern);
    std::iter::once(heading).chain(section.route.stages.clone().filter_map(line)).collect()
}

pub fn details(plan: &Plan, index: usize) -> Vec<String> {
    let section @ Section { route, layout, sizing, .. } = &plan.sections[index];
    let ranks = plan.resources.ranks;
    let store = |store: usize| {
        let store = &plan.stores[store];
        format!(
            "a store {}, {} for each rank",
            if store.location == Location::Ram { "in RAM" } else { "on disk" },
            size::show(store.bytes(ranks))
        )
    };
    let input = match route.input {
        Input::Source => "the scan".to_owned(),
        Input::Store(index) => store(index),
        Input::Saved(stage) => plan.stages[stage].step.result_file.clone().unwrap_or_default(),
    };
    let halo = if layout.first().halo > 0 { format!(" and a halo of {}", layout.first().halo) } else { String::new() };
    let overlap = if sizing.depth > 1 { "" } else { ", with no overlap of reading, computing and writing" };
    let mut lines = vec![
        format!("  input:  {input}"),
        format!("  chunk:  {}", chunks(section, ranks)),
        format!("  block:  {}{halo}, limited by {}", counted(sizing.block_length, "slice"), sizing.limit),
        format!("  memory: {} on {}{overlap}", size::show(sizing.bytes), counted(sizing.threads, "thread")),
    ];
    if layout.uses_device() {
        let [up, down] = [Space::Device, Space::Host].map(|to| {
            let transfers = layout.states.iter().filter(|it| it.producer == Producer::Transfer && it.space == to);
            size::show(transfers.map(|state| state.place.slice_bytes()).sum())
        });
        lines.push(format!(
            "  device: {}; for each slice, {up} goes up and {down} comes down",
            size::show(sizing.device_bytes)
        ));
    }
    lines.extend(route.output.map(|index| {
        let reslice = if plan.stores[index].place.pattern == route.pattern { "" } else { ", re-sliced" };
        format!("  output: {}{reslice}", store(index))
    }));
    lines
}

fn chunks(section: &Section, ranks: usize) -> String {
    let place = &section.layout.first().place;
    if let Some(region) = &section.route.probe {
        return format!("only the {} to be measured", counted(region.slices.len(), "slice"));
    }
    let of_rank = |rank| {
        let mut whole = place.whole;
        whole[place.pattern.axis()] = chunk(place.slices.end, rank, ranks).len();
        shape(whole)
    };
    match place.slices.end % ranks {
        0 => format!("{} for each rank", of_rank(0)),
        longer => format!(
            "{} for {}, {} for {}",
            of_rank(0),
            counted(ranks - longer, "rank"),
            of_rank(ranks - 1),
            counted(longer, "rank")
        ),
    }
}

fn shape([angles, rows, columns]: [usize; 3]) -> String {
    format!("({angles}, {rows}, {columns})")
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
