//! Shows a runner's events, cancels it on a signal, and ends the process if the runner cannot return.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use httomo_api::Importance;

use super::failure::Failure;
use super::progress::Progress;
use super::{hdf5_guard, print, process};
use crate::base::cancel::Cancel;
use crate::base::error::{Error, Result};
use crate::base::events::{Event, Events};
use crate::cluster::Cluster;
use crate::pipeline::Text;
use crate::report::user_line;
use crate::run::Runner;

/// A process is gone this long after it has failed, even if a disk or the network does not answer.
const DEADLINE: Duration = Duration::from_secs(7);

/// How a command wants to be shown.
#[derive(Default)]
pub struct Terminal {
    /// The pipeline that errors point into.
    pub text: Option<Text>,
    /// Whether to show only warnings and progress.
    pub is_brief: bool,
    /// Called with a failure when it is shown.
    pub on_failure: Option<fn(&Failure)>,
}

impl Terminal {
    /// Gives `work` a runner. A failure is shown once, however many ranks have it, before it is returned.
    pub fn attach<T>(self, cluster: &dyn Cluster, work: impl FnOnce(&Runner<'_>) -> Result<T>) -> Result<T, Failure> {
        hdf5_guard::join_ranks(cluster.rank());
        let receiver = Arc::new(Receiver {
            terminal: self,
            rank: cluster.rank(),
            progress: Progress::new(cluster.is_root()),
            cancel: Cancel::default(),
            has_shown_failure: AtomicBool::new(false),
        });
        let outcome = work(&Runner { cluster, events: receiver.clone(), cancel: receiver.cancel.clone() });
        receiver.progress.clear();
        outcome.map_err(|error| {
            if cluster.is_root() {
                receiver.show_failure(error);
            }
            Failure::after_showing(cluster)
        })
    }
}

struct Receiver {
    terminal: Terminal,
    rank: usize,
    progress: Progress,
    cancel: Cancel,
    has_shown_failure: AtomicBool,
}

impl Receiver {
    fn show_failure(&self, error: Error) {
        if self.has_shown_failure.swap(true, Ordering::SeqCst) {
            return;
        }
        self.progress.clear();
        let failure = Failure::new(error, self.terminal.text.clone());
        failure.show();
        if let Some(on_failure) = self.terminal.on_failure {
            on_failure(&failure);
        }
    }
}

impl Events for Receiver {
    fn send(&self, event: &Event) {
        match event {
            Event::Message { importance: Importance::Info, .. } if self.terminal.is_brief => {}
            Event::Message { importance, text } => {
                if let Some(line) = user_line(*importance, text, self.rank) {
                    self.progress.aside(|| print(line));
                }
            }
            Event::BatchItemStarted { number, total, name, is_run } => {
                let task = if *is_run { "Run" } else { "Measuring scan" };
                let count = if *total > 1 { format!(" {number} of {total}") } else { String::new() };
                print(format_args!("{task}{count}: {}", name.escape_debug()));
            }
            Event::RunStarted { folder } => process::log_panics_in(folder, self.rank),
            Event::WorkStarted => process::cancel_on_signals(self.cancel.clone()),
            Event::SectionStarted(section) if !section.is_repeated => process::trim_allocator(),
            Event::TaskStarted { name, total, unit } => self.progress.begin(name, *total, unit),
            Event::TaskAdvanced(units) => self.progress.advance(*units),
            Event::Stopping => process::exit_failed_after(DEADLINE),
            Event::Failed(error) => self.show_failure(error.clone()),
            Event::Abandoned => process::exit_failed(),
            _ => {}
        }
    }
}
