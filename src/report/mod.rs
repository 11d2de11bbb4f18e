//! What a run says of itself: its logs, `results.json`, `report.html`, timings and pictures.
//!
//! The report's pictures are the findings of inserted steps, so they reach it from any rank and any attempt.

mod cells;
mod chart;
mod effect;
mod gallery;
mod html;
mod index;
mod live;
mod log;
mod monitor;
mod page;
mod picture_step;
mod preview;
mod recorder;
mod results;
mod seams;
mod sheet;
mod spool;
mod summary;
mod timeline;
mod trace;

use httomo_api::Importance;
use serde_json::Value;

pub use self::gallery::{Gallery, Strip};
pub use self::html::{check_page_is_free, write_page};
pub use self::index::{IndexEntry, write_index};
pub use self::live::LivePage;
pub use self::log::{DEBUG_LOG, Logs, USER_LOG, user_line};
pub use self::monitor::Monitor;
pub use self::picture_step::{result_pictures, with_sinograms, with_slices, with_snapshots};
pub use self::preview::held_bytes;
pub use self::recorder::Recorder;
pub use self::results::{Found, RESULTS_FILE, Status, refuse_foreign_results, says_finished, write_results};
pub use self::seams::SeamsPage;
pub use self::spool::Spooled;
pub use self::summary::Summary;
pub use self::timeline::Timeline;
pub use self::trace::write_trace;
use crate::output::label;
pub use crate::output::label::value_text;
use crate::pipeline::{Findings, Step, Text};

pub const REPORT_FILE: &str = "report.html";
/// How the files of `--trace` and `--monitor-output` start.
pub const TIMINGS_STARTS: [&str; 3] = [trace::TRACE_START, monitor::BENCH_COLUMNS, monitor::SUMMARY_START];

/// All that `report.html` shows.
pub struct Report<'a> {
    pub text: &'a Text,
    pub steps: &'a [Step],
    /// The same, with its parts in place of each step that has any.
    pub parts: &'a [Step],
    /// Whether the input has been reconstructed already.
    pub starts_as_volume: bool,
    /// What the user was told before the work started.
    pub notes: &'a [(Importance, String)],
    /// The memory budget of a rank.
    pub budget: Option<usize>,
    pub findings: &'a Findings,
    pub series: &'a Series<'a>,
    pub summary: &'a Summary,
    /// Whether earlier attempts did part of the work.
    pub is_resumed: bool,
    pub seconds: f64,
}

/// The images that a sweep or a quick run makes in place of results.
pub enum Series<'a> {
    None,
    Quick {
        rows: &'a [usize],
        strips: Vec<Strip>,
    },
    /// The subject is `method.parameter`.
    Sweep {
        subject: &'a str,
        values: &'a [Value],
        strips: Vec<Strip>,
    },
}
