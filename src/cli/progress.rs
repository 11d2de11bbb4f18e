//! A bar on a terminal, and a plain line now and then in a batch log.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;

use super::print;
use crate::cluster::launcher_has_terminal;

const TEMPLATE: &str = "  {prefix} [{bar:30}] {pos}/{len} {msg}, {eta} left";
const LINE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Progress {
    style: Style,
    /// The task in hand, and when a line was last printed about it.
    task: Mutex<(ProgressBar, Instant)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Hidden,
    Bar,
    Lines,
}

impl Progress {
    pub fn new(shown: bool) -> Self {
        let style = match std::io::stdout().is_terminal() && launcher_has_terminal() {
            _ if !shown => Style::Hidden,
            true => Style::Bar,
            false => Style::Lines,
        };
        Self { style, task: Mutex::new((ProgressBar::hidden(), Instant::now())) }
    }

    pub fn begin(&self, task: &str, total: usize, unit: &str) {
        let target = if self.style == Style::Bar && total > 0 {
            ProgressDrawTarget::stdout()
        } else {
            ProgressDrawTarget::hidden()
        };
        let style = ProgressStyle::with_template(TEMPLATE)
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .progress_chars("=> ");
        let bar = ProgressBar::with_draw_target(Some(total as u64), target)
            .with_style(style)
            .with_prefix(task.to_owned())
            .with_message(unit.to_owned());
        self.clear();
        bar.tick();
        *self.task.lock() = (bar, Instant::now());
    }

    pub fn advance(&self, units: usize) {
        let (bar, last_line) = &mut *self.task.lock();
        bar.inc(units as u64);
        let (done, total) = (bar.position(), bar.length().unwrap_or(0));
        if done >= total {
            bar.finish_and_clear();
        } else if self.style == Style::Lines && last_line.elapsed() >= LINE_INTERVAL {
            print(format_args!(
                "  {}: {done} of {total} {}, about {} left",
                bar.prefix(),
                bar.message(),
                HumanDuration(bar.eta())
            ));
            *last_line = Instant::now();
        }
    }

    /// Lets `work` print without tearing the bar.
    pub fn aside(&self, work: impl FnOnce()) {
        self.bar().suspend(work);
    }

    pub fn clear(&self) {
        self.bar().finish_and_clear();
    }

    fn bar(&self) -> ProgressBar {
        self.task.lock().0.clone()
    }
}
