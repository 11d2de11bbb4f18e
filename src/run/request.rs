//! What to run and where to, and what came of it.

use std::path::PathBuf;
use std::time::Duration;

use super::{Monitoring, PlanOptions};
use crate::pipeline::Text;
use crate::report::Spooled;
use crate::scan::Arrays;

/// In seconds.
pub const DEFAULT_PEER_TIMEOUT: u32 = 60;

#[derive(Debug, Clone)]
pub struct RunRequest {
    pub pipeline: Text,
    /// The scan. By default it is the one that the loader names.
    pub input: Option<PathBuf>,
    /// A scan in memory, in place of that.
    pub arrays: Option<Arrays>,
    /// Where to make the run folder.
    pub output: PathBuf,
    /// The run folder's name. By default it is named for the time.
    pub folder_name: Option<PathBuf>,
    pub resume: Resume,
    /// For a scan that may still be growing: how long to wait for its next frame.
    pub follow: Option<Duration>,
    pub options: PlanOptions,
    /// An existing folder for data that does not fit in memory. By default it is the run folder.
    pub scratch: Option<PathBuf>,
    /// The seconds after which a rank that gives no sign of life ends the run, or 0 to wait for ever.
    pub peer_timeout: u32,
    pub monitoring: Monitoring,
    /// The host and port that also get the debug log.
    pub syslog: Option<(String, u16)>,
    /// The caller's own warnings, such as of options without effect. They are logged with the run's.
    pub warnings: Vec<String>,
}

impl RunRequest {
    /// A run into a new folder in the current one.
    pub fn new(pipeline: Text) -> Self {
        Self {
            pipeline,
            input: None,
            arrays: None,
            output: PathBuf::new(),
            folder_name: None,
            resume: Resume::Never,
            follow: None,
            options: PlanOptions::default(),
            scratch: None,
            peer_timeout: DEFAULT_PEER_TIMEOUT,
            monitoring: Monitoring::default(),
            syslog: None,
            warnings: Vec::new(),
        }
    }
}

/// What to do with the work that the run folder already holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resume {
    /// Starts again.
    Never,
    /// Goes on with it, and refuses if it belongs to a different run.
    Strictly,
    /// Goes on with it, but starts again if it belongs to a different run on the same scan.
    IfAlike,
}

#[derive(Debug, Clone)]
pub struct Outcome {
    /// The run folder, whose `results.json` has the rest.
    pub folder: PathBuf,
    /// Whether an earlier attempt had left nothing to do.
    pub was_finished_before: bool,
    /// On rank 0, what the monitors report, unless that went to a file.
    pub monitor_text: Option<Spooled>,
}
