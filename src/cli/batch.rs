//! `batch`: one pipeline over many scans.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::failure::Failure;
use super::options::count;
use super::run::Settings;
use super::terminal::Terminal;
use super::{child, print};
use crate::base::error::Error;
use crate::cluster;
use crate::report::Found;
use crate::run::{BatchRequest, ItemOutcome, RunRequest, SubScans};

/// It is more than any option takes, so a longer list of scans is never mistaken for an option's values.
const SCANS_PASSED_ON: usize = 4;
/// For each run in the table. Its `results.json` has them all.
const WARNINGS_SHOWN: usize = 5;

/// Run a pipeline over many scans, skipping those that are finished
#[derive(clap::Args)]
pub struct Batch {
    /// The pipeline file
    pipeline: PathBuf,
    /// The scans
    #[arg(required = true)]
    scans: Vec<PathBuf>,
    /// Where to make the run folders, which are named for their scans [default: the current folder]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Use one value of this side output in all runs, such as the median `cor` or a `range` that covers all; repeatable
    #[arg(long, value_name = "OUTPUT")]
    same: Vec<String>,
    /// Cut each continuous acquisition into sub-scans of this many projections
    #[arg(long, value_name = "N", value_parser = count(u32::MAX.into()), conflicts_with = "continuous_scan_subset")]
    sub_scans: Option<usize>,
    /// Projections from the start of one sub-scan to that of the next [default: the length of one]
    #[arg(long, value_name = "N", value_parser = count(u32::MAX.into()), requires = "sub_scans")]
    sub_scan_step: Option<usize>,
    #[command(flatten)]
    settings: Settings,
}

impl Batch {
    pub fn run(&self) -> Result<(), Failure> {
        let output = self.output.clone().unwrap_or_default();
        if let Some(item) = child::own_item() {
            return child::work(&item, &self.settings, &self.pipeline, &output);
        }
        let cluster = &*cluster::join()?;
        let text = self.settings.options.text_on_all_ranks(&self.pipeline, cluster)?;
        let request = BatchRequest {
            run: RunRequest { output, ..self.settings.request(text.clone()) },
            scans: self.scans.clone(),
            sub_scans: self.sub_scans.map(|length| SubScans { length, step: self.sub_scan_step.unwrap_or(length) }),
            same: self.same.clone(),
        };
        let arguments = self.child_arguments();
        Terminal { text: Some(text), ..Terminal::default() }.attach(cluster, |runner| {
            let outcomes = runner.batch(&request, &|item| child::start(item, &arguments, runner))?;
            if cluster.is_root() {
                print(table(&outcomes, &request.run.output));
            }
            match outcomes.iter().filter(|(_, outcome)| matches!(outcome, ItemOutcome::Failed(_))).count() {
                0 => Ok(()),
                failed => Err(Error::new(format!("{failed} of {} runs failed", outcomes.len()))),
            }
        })
    }

    /// Our own arguments with a long list of scans cut short, or else each child would take time for every scan.
    fn child_arguments(&self) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
        let count = self.scans.len();
        if count > SCANS_PASSED_ON
            && let Some(first) = arguments.windows(count).rposition(|window| window.iter().eq(&self.scans))
        {
            arguments.drain(first + SCANS_PASSED_ON..first + count);
        }
        arguments
    }
}

/// A line for each run, with the warnings of its folder in `parent` below it.
pub fn table(rows: &[(String, ItemOutcome)], parent: &Path) -> String {
    let width = rows.iter().map(|(name, _)| name.chars().count()).fold("Run folder".len(), usize::max);
    let mut lines = vec![format!("\n{:width$}  {:>8}  Warnings  Outcome", "Run folder", "Centre")];
    for (name, outcome) in rows {
        // The folder of a run that was refused may hold an earlier one's results.
        let found = Found::in_folder(&parent.join(name))
            .filter(|found| found.is_finished != matches!(outcome, ItemOutcome::Failed(_)));
        let centre = found.as_ref().and_then(Found::centre).map_or("-".to_owned(), |centre| format!("{centre:.2}"));
        let count = found.as_ref().map_or("-".to_owned(), |found| found.warnings.len().to_string());
        let outcome = match outcome {
            ItemOutcome::Done { seconds } => format!("done in {seconds:.1} s"),
            ItemOutcome::Skipped => "skipped: it was finished before".to_owned(),
            ItemOutcome::Failed(reason) => format!("FAILED: {reason}"),
            ItemOutcome::Waiting(_) | ItemOutcome::Loadable(_) | ItemOutcome::Measured(_) => "not run".to_owned(),
        };
        lines.push(format!("{name:width$}  {centre:>8}  {count:>8}  {outcome}"));
        let warnings = found.iter().flat_map(|found| &found.warnings).take(WARNINGS_SHOWN);
        lines.extend(warnings.map(|warning| format!("    Warning: {warning}")));
    }
    lines.join("\n")
}
