//! What `batch` and `watch` have in common.

use std::ffi::OsString;
use std::path::Path;

use super::failure::Failure;
use super::run::Settings;
use super::terminal::Terminal;
use super::{child, print};
use crate::base::error::Error;
use crate::cluster;
use crate::pipeline::Text;
use crate::report::Found;
use crate::run::{ItemOutcome, RunRequest, Runner, Worker};

/// For each run in the table. Its `results.json` has them all.
const WARNINGS_SHOWN: usize = 5;

/// The arguments that all runs share.
pub struct Series<'a> {
    pub pipeline: &'a Path,
    pub output: Option<&'a Path>,
    pub settings: &'a Settings,
}

impl Series<'_> {
    /// Does the task of this process if it is a child. Otherwise `lead` hands out tasks to children with `arguments`.
    pub fn run(
        &self,
        arguments: &[OsString],
        lead: impl FnOnce(&Runner<'_>, RunRequest, Worker<'_>) -> Result<(), Error>,
    ) -> Result<(), Failure> {
        let (options, output) = (&self.settings.options, self.output.unwrap_or(Path::new("")));
        let request = |text: Text| RunRequest { output: output.to_owned(), ..self.settings.request(text) };
        if let Some(item) = child::own_item() {
            return child::work(&item, options.text(self.pipeline).map(request));
        }
        let cluster = &*cluster::join()?;
        let text = options.text_on_all_ranks(self.pipeline, cluster)?;
        let terminal = Terminal { text: Some(text.clone()), ..Terminal::default() };
        terminal.attach(cluster, |runner| lead(runner, request(text), &|item| child::start(item, arguments, runner)))
    }
}

/// On rank 0, prints a line for each run, with the warnings of its folder in `parent` below it.
pub fn print_table(rows: &[(String, ItemOutcome)], parent: &Path, runner: &Runner<'_>) {
    if !runner.cluster.is_root() {
        return;
    }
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
            ItemOutcome::Waiting(_) | ItemOutcome::Loadable { .. } | ItemOutcome::Measured(_) => "not run".to_owned(),
        };
        lines.push(format!("{name:width$}  {centre:>8}  {count:>8}  {outcome}"));
        let warnings = found.iter().flat_map(|found| &found.warnings).take(WARNINGS_SHOWN);
        lines.extend(warnings.map(|warning| format!("    Warning: {warning}")));
    }
    print(lines.join("\n"));
}
