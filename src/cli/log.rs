//! Where log lines go: the terminal, `user.log`, `debug.log` and, if one is named, a syslog host.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use httomo_api::Importance;
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::print;
use super::progress::Progress;
use crate::base::error::{Error, FileResult, Result};

pub const USER_LOG: &str = "user.log";
/// Starts the first line of each run, and of each attempt to finish it.
pub const OPENING: &str = "See the full log file at: ";
const WARNING: &str = "Warning: ";
const DEBUG_LOG: &str = "debug.log";
/// A slow log host must not hold up a run.
const SYSLOG_TIMEOUT: Duration = Duration::from_secs(2);

/// A line as the user sees it, if at all.
pub fn user_line(importance: Importance, text: &str) -> Option<String> {
    match importance {
        Importance::Debug => None,
        Importance::Info => Some(text.to_owned()),
        Importance::Warning => Some(format!("{WARNING}{text}")),
    }
}

/// The warnings that the last `attempts` in a run folder have logged, each once.
pub fn warnings(folder: &Path, attempts: usize) -> Vec<String> {
    let log = String::from_utf8_lossy(&std::fs::read(folder.join(USER_LOG)).unwrap_or_default()).into_owned();
    let start = log.rmatch_indices(OPENING).nth(attempts - 1).map_or(0, |(start, _)| start);
    let (warnings, mut seen) = (log[start..].lines().filter_map(|line| line.strip_prefix(WARNING)), BTreeSet::new());
    warnings.filter(|&warning| seen.insert(warning)).map(str::to_owned).collect()
}

struct Logs {
    rank: usize,
    user: File,
    debug: File,
    syslog: Mutex<Option<TcpStream>>,
    progress: Arc<Progress>,
}

/// Sends this process's events to the logs in `folder`, after whatever they already hold.
pub fn start(folder: &Path, rank: usize, progress: Arc<Progress>, syslog: Option<(&str, u16)>) -> Result<()> {
    let open = |name: &str| {
        File::options().create(true).append(true).open(folder.join(name)).cannot("write", &folder.join(name))
    };
    let (stream, unreachable) = match syslog.map(connect).transpose() {
        Ok(stream) => (stream, None),
        Err(error) => (None, Some(error)),
    };
    let logs = Logs { rank, user: open(USER_LOG)?, debug: open(DEBUG_LOG)?, syslog: Mutex::new(stream), progress };
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(logs))
        .map_err(|error| Error::new(error.to_string()))?;
    if let Some(((host, port), error)) = syslog.zip(unreachable).filter(|_| rank == 0) {
        tracing::warn!("the log is not sent to {host}:{port}: {error}");
    }
    Ok(())
}

fn connect(address: (&str, u16)) -> std::io::Result<TcpStream> {
    let mut outcome = Err(std::io::Error::other("the name has no address"));
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, SYSLOG_TIMEOUT));
    }
    outcome.and_then(|stream| stream.set_write_timeout(Some(SYSLOG_TIMEOUT)).map(|()| stream))
}

impl<S: Subscriber> Layer<S> for Logs {
    /// A log that cannot be written does not stop the run. Each line is one write, so ranks' lines do not mix.
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| text = format!("{value:?}"));
        let (level, now) = (*event.metadata().level(), jiff::Zoned::now());
        let ranked = format!("RANK: [{}], {text}", self.rank);
        (&self.debug)
            .write_all(format!("{} | {level:<5} | {ranked}\n", now.strftime("%Y-%m-%d %H:%M:%S%.3f")).as_bytes())
            .ok();
        self.send(level, &ranked, now.timestamp());
        let line = match level {
            Level::ERROR => Some(format!("Error: {text}")),
            Level::WARN => user_line(Importance::Warning, &text),
            Level::INFO if self.rank == 0 => user_line(Importance::Info, &text),
            _ => None,
        };
        if let Some(line) = line {
            (&self.user).write_all(format!("{line}\n").as_bytes()).ok();
            // Errors reach the terminal with their excerpt, by another way.
            if level != Level::ERROR {
                self.progress.aside(|| print(line));
            }
        }
    }
}

impl Logs {
    /// As GELF over TCP: one JSON object and a NUL for each line.
    fn send(&self, level: Level, text: &str, time: jiff::Timestamp) {
        let mut syslog = self.syslog.lock();
        let Some(stream) = syslog.as_mut() else { return };
        let severity = match level {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 6,
            _ => 7,
        };
        let message = serde_json::json!({
            "version": "1.1",
            "host": rustix::system::uname().nodename().to_string_lossy(),
            "short_message": text,
            "timestamp": time.as_millisecond() as f64 / 1e3,
            "level": severity,
        });
        if stream.write_all(format!("{message}\0").as_bytes()).is_err() {
            *syslog = None;
        }
    }
}
