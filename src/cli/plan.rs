//! `plan`: what a run would do, and the same words for the log of one that does.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use super::failure::Failure;
use super::log::user_line;
use super::options::{MAX_RANKS, Options, count};
use super::print;
use crate::cluster::Share;
use crate::job::{Course, Job};
use crate::plan::{Input, Plan, Section, chunk};
use crate::registry::Name;
use crate::size;
use crate::store::Location;

/// Show the sections, blocks and memory of a run, without running it
#[derive(clap::Args)]
#[command(override_usage = "httomo-rs plan PIPELINE [INPUT] [OPTIONS]")]
pub struct ShowPlan {
    /// The pipeline file and the scan, in either order
    #[arg(value_name = "FILES", required = true, num_args = 1..=2)]
    files: Vec<PathBuf>,
    /// The scan [default: the loader's `input`]
    #[arg(long)]
    input: Option<PathBuf>,
    /// Plan for this many ranks
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(MAX_RANKS))]
    ranks: usize,
    /// How many of them share a node like this one [default: all, up to one for each core]
    #[arg(long, value_name = "N", value_parser = count(4096))]
    ranks_per_node: Option<usize>,
    #[command(flatten)]
    options: Options,
}

impl ShowPlan {
    pub fn run(&self) -> Result<(), Failure> {
        let is_pipeline = |path: &PathBuf| {
            path.extension().is_some_and(|extension| {
                ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            })
        };
        let mut files = self.files.clone();
        files.sort_by_key(|path| !is_pipeline(path));
        let on_node = self.ranks_per_node.map_or(ranks_on_this_node(self.ranks), |ranks| ranks.min(self.ranks));
        let job = suppose(
            &files[0],
            self.input.as_ref().or(files.get(1)).map(PathBuf::as_path),
            &self.options,
            [self.ranks, on_node],
        )?;
        job.notes.iter().filter_map(|(importance, note)| user_line(*importance, note)).for_each(print);
        match &job.course {
            Course::Once(plan) => print_plan(plan),
            Course::Quick(quick) => quick.plans().for_each(print_plan),
            Course::Sweep(sweep) => {
                let titles = [
                    "Ahead of the sweep".to_owned(),
                    "Once".to_owned(),
                    format!("For each of {} values of {}", sweep.values.len(), sweep.subject),
                ];
                for (title, plan) in
                    titles.iter().zip([sweep.ahead.as_ref(), Some(&sweep.shared), sweep.variants.first()])
                {
                    plan.inspect(|_| print(format_args!("\n== {title}"))).into_iter().for_each(print_plan);
                }
            }
        }
        Ok(())
    }
}

pub fn ranks_on_this_node(ranks: usize) -> usize {
    ranks.min(std::thread::available_parallelism().map_or(1, NonZero::get))
}

/// The job as it would be on `ranks`, of which `on_node` share a node like this one.
pub fn suppose(
    pipeline: &Path,
    input: Option<&Path>,
    options: &Options,
    [ranks, on_node]: [usize; 2],
) -> Result<Job, Failure> {
    let text = options.text(pipeline)?;
    let share = Share::supposing(on_node)?;
    let registry = options.registry(&text, &share)?;
    let order = options.order(&text, input, &share, ranks, &registry);
    Job::new(order.parse(&registry), &order).map_err(Failure::about(&text))
}

fn print_plan(plan: &Plan) {
    overview(plan).into_iter().for_each(print);
    for index in 0..plan.sections.len() {
        print("");
        methods(plan, index).into_iter().chain(details(plan, index)).for_each(print);
    }
    print(format_args!("\nPeak memory for each rank: {}", size::show(plan.peak_bytes())));
}

pub fn overview(plan: &Plan) -> [String; 3] {
    let (resources, scan) = (&plan.resources, &plan.work.scan);
    [
        format!("Data: {} {}, {}", shape(scan.shape), scan.dtype, size::show(scan.place(scan.auto_axis).bytes())),
        format!(
            "{}, each with {} and a memory budget of {} ({})",
            counted(resources.ranks, "rank"),
            counted(resources.threads, "thread"),
            size::show(resources.budget),
            resources.budget_origin
        ),
        format!("Pipeline has been separated into {} sections", plan.sections.len()),
    ]
}

pub fn methods(plan: &Plan, index: usize) -> Vec<String> {
    let section = &plan.sections[index];
    let line = |stage: usize| {
        let step = Some(&plan.stages[stage].step).filter(|step| step.name != Name::ONLOOKER)?;
        let saves = section.layout.stations.iter().any(|station| station.saves.contains(&stage));
        match step.result_file.as_ref().filter(|_| saves) {
            Some(file) => Some(format!("    {step}, saved as {file}")),
            None => section.layout.workers().any(|(worker, _)| worker == stage).then(|| format!("    {step}")),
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
