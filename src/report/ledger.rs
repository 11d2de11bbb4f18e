//! The time and the memory that each step took, beside what was planned.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::cluster::Cluster;
use crate::execute::{Activity, Timing};
use crate::plan::Plan;

/// One rank's running totals. Its size does not grow with the number of blocks.
#[derive(Default)]
pub struct Ledger(Mutex<Book>);

#[derive(Default)]
struct Book {
    accounts: Accounts,
    current: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Accounts {
    pub sections: Vec<Account>,
    /// The most memory that the process has had, where the system tells.
    pub peak: Option<usize>,
}

/// One section, however often it ran.
#[derive(Serialize, Deserialize)]
pub struct Account {
    pub title: String,
    /// The estimate for the whole process.
    pub planned: usize,
    pub lines: Vec<Line>,
}

#[derive(Serialize, Deserialize)]
pub struct Line {
    activity: Activity,
    pub label: String,
    /// A method's own estimate, without the blocks.
    pub planned: Option<usize>,
    pub seconds: f64,
    /// The most that the process held when the step had done a block.
    pub resident: Option<usize>,
}

impl Line {
    fn new(activity: Activity, label: String, planned: Option<usize>) -> Self {
        Self { activity, label, planned, seconds: 0.0, resident: None }
    }
}

impl Ledger {
    /// Later timings belong to this section. Those of a `repeated` plan add up over its runs.
    pub fn open(&self, plan: &Plan, index: usize, repeated: bool) {
        let (section, mut book) = (&plan.sections[index], self.0.lock());
        let (pattern, sizing) = (section.route.pattern, section.sizing);
        let which = if repeated { format!("For all values, section {index}") } else { format!("Section {index}") };
        let title = format!(
            "{which}, by {pattern}{}",
            if section.route.probe.is_some() { ", on a few slices only" } else { "" }
        );
        if let Some(known) = book.accounts.sections.iter().position(|account| repeated && account.title == title) {
            let planned = &mut book.accounts.sections[known].planned;
            *planned = sizing.bytes.max(*planned);
            book.current = known;
            return;
        }
        let mut workers: Vec<_> = section.layout.workers().collect();
        workers.sort_by_key(|&(stage, _)| stage);
        let methods = workers.into_iter().map(|(stage, station)| {
            let stage = &plan.stages[stage];
            let planned = stage.description.bytes(pattern, station.slices(sizing.block_length), sizing.threads);
            Line::new(Activity::of(stage), stage.step.to_string(), Some(planned))
        });
        let reading = Line::new(Activity::Source { section: index }, "reading".to_owned(), None);
        let writing = Line::new(Activity::Sink { section: index }, "writing".to_owned(), None);
        let lines = [reading].into_iter().chain(methods).chain([writing]).collect();
        book.current = book.accounts.sections.len();
        book.accounts.sections.push(Account { title, planned: sizing.bytes, lines });
    }

    pub fn add(&self, timing: &Timing) {
        let Book { accounts, current } = &mut *self.0.lock();
        let mut lines = accounts.sections.get_mut(*current).into_iter().flat_map(|account| &mut account.lines);
        let activity = match timing.activity {
            Activity::Exchange { section } => &Activity::Sink { section },
            ref other => other,
        };
        if let Some(line) = lines.find(|line| line.activity == *activity) {
            (line.seconds, line.resident) = (line.seconds + timing.seconds, line.resident.max(memory("VmRSS:")));
        }
    }

    /// On rank 0, the most that any rank took of each thing. All ranks call this.
    pub(super) fn close(&self, cluster: &dyn Cluster) -> Result<Accounts> {
        let own = Accounts { peak: memory("VmHWM:"), ..std::mem::take(&mut self.0.lock().accounts) };
        let mut ranks = cluster.collect(&own)?;
        // In a sweep, a rank with no value of its own lacks the last sections.
        ranks.sort_by_key(|accounts| accounts.sections.len());
        let mut most = ranks.pop().unwrap_or_default();
        for other in ranks {
            most.peak = most.peak.max(other.peak);
            let lines = most.sections.iter_mut().flat_map(|account| &mut account.lines);
            for (line, other) in lines.zip(other.sections.iter().flat_map(|account| &account.lines)) {
                (line.seconds, line.resident) = (line.seconds.max(other.seconds), line.resident.max(other.resident));
            }
        }
        Ok(most)
    }
}

/// A figure of this process's memory, in bytes.
fn memory(field: &str) -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kibibytes.parse::<usize>().ok()? << 10)
}
