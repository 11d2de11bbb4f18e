//! `batch`: one pipeline over many scans. Each run is a child process, so that no crash reaches the next.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::failure::Failure;
use super::options::count;
use super::run::{Settings, show_outcome};
use super::terminal::Terminal;
use super::{print, process};
use crate::base::error::Error;
use crate::cluster::{self, Alone};
use crate::pipeline::Text;
use crate::report::Found;
use crate::run::{BatchItem, BatchRequest, ItemOutcome, RunRequest, SubScans};

/// Tells a child, which has the same options, which of the runs is its own.
const ITEM_VARIABLE: &str = "HTTOMO_RS_BATCH_ITEM";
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
        if let Some(item) = std::env::var(ITEM_VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok()) {
            return self.run_as_child(&item);
        }
        let cluster = &*cluster::join()?;
        let text = self.settings.options.text_on_all_ranks(&self.pipeline, cluster)?;
        let (request, arguments) = (self.request(text.clone()), self.child_arguments());
        Terminal { text: Some(text), ..Terminal::default() }.attach(cluster, |runner| {
            let outcomes = runner.batch(&request, |item| {
                run_child(item, &arguments, cluster.size() == 1)
                    .unwrap_or_else(|error| ItemOutcome::Failed(format!("cannot start a process for it: {error}")))
            })?;
            if cluster.is_root() {
                print(table(&outcomes, &request.run.output));
            }
            match outcomes.iter().filter(|(_, outcome)| matches!(outcome, ItemOutcome::Failed(_))).count() {
                0 => Ok(()),
                failed => Err(Error::new(format!("{failed} of {} runs failed", outcomes.len()))),
            }
        })
    }

    fn request(&self, text: Text) -> BatchRequest {
        BatchRequest {
            run: RunRequest { output: self.output.clone().unwrap_or_default(), ..self.settings.request(text) },
            scans: self.scans.clone(),
            sub_scans: self.sub_scans.map(|length| SubScans { length, step: self.sub_scan_step.unwrap_or(length) }),
        }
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

    fn run_as_child(&self, item: &BatchItem) -> Result<(), Failure> {
        process::end_with_parent();
        let (started, reply_failure) =
            (Instant::now(), |failure: &Failure| reply(&ItemOutcome::Failed(failure.headline())));
        let text = self.settings.options.text(&self.pipeline).map_err(Failure::from).inspect_err(reply_failure)?;
        let request = self.request(text.clone()).request_for(item);
        let terminal = Terminal { text: Some(text), on_failure: Some(reply_failure), ..Terminal::default() };
        let outcome = terminal.attach(&Alone, |runner| runner.run(&request))?;
        show_outcome(&outcome);
        let seconds = started.elapsed().as_secs_f64();
        reply(&if outcome.was_finished_before { ItemOutcome::Skipped } else { ItemOutcome::Done { seconds } });
        Ok(())
    }
}

/// The child's standard input is a socket, on which it replies with its outcome as a line of JSON.
fn run_child(item: &BatchItem, arguments: &[OsString], is_shown: bool) -> std::io::Result<ItemOutcome> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.shutdown(std::net::Shutdown::Write)?;
    let mut child = cluster::disown(&mut Command::new(std::env::current_exe()?))
        .args(arguments)
        .env(ITEM_VARIABLE, serde_json::to_string(item)?)
        .stdin(OwnedFd::from(theirs))
        .stdout(if is_shown { Stdio::inherit() } else { Stdio::null() })
        .spawn()?;
    let mut line = String::new();
    BufReader::new(ours).read_line(&mut line).ok();
    let status = child.wait()?;
    Ok(match serde_json::from_str(&line) {
        Ok(outcome) if status.success() || matches!(outcome, ItemOutcome::Failed(_)) => outcome,
        _ => ItemOutcome::Failed(status.to_string()),
    })
}

fn reply(outcome: &ItemOutcome) {
    if let Ok(socket) = std::io::stdin().as_fd().try_clone_to_owned() {
        File::from(socket).write_all(format!("{}\n", serde_json::json!(outcome)).as_bytes()).ok();
    }
}

/// A line for each run, with the warnings of its folder in `parent` below it.
fn table(rows: &[(String, ItemOutcome)], parent: &Path) -> String {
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
        };
        lines.push(format!("{name:width$}  {centre:>8}  {count:>8}  {outcome}"));
        let warnings = found.iter().flat_map(|found| &found.warnings).take(WARNINGS_SHOWN);
        lines.extend(warnings.map(|warning| format!("    Warning: {warning}")));
    }
    lines.join("\n")
}
