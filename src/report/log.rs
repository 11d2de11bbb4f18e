//! The events of a run as lines of `user.log` and `debug.log`, which also go to a syslog host if one is named.

use std::fs::File;
use std::io::Write;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use httomo_api::Importance;
use parking_lot::Mutex;

use crate::base::error::{FileResult, Result};
use crate::base::events::{Event, Events};

pub const USER_LOG: &str = "user.log";
pub const DEBUG_LOG: &str = "debug.log";
/// A slow log host must not hold up a run.
const SYSLOG_TIMEOUT: Duration = Duration::from_secs(2);

/// A rank's message as the user sees it, on the terminal and in `user.log`, if at all.
pub fn user_line(importance: Importance, text: &str, rank: usize) -> Option<String> {
    match importance {
        Importance::Warning => Some(format!("Warning: {text}")),
        Importance::Info if rank == 0 => Some(text.to_owned()),
        _ => None,
    }
}

/// The numbers are syslog's.
#[derive(Clone, Copy)]
enum Level {
    Error = 3,
    Warning = 4,
    Info = 6,
    Debug = 7,
}

/// A log that cannot be written does not stop the run. Each line is one write, so the lines of ranks do not mix.
pub struct Logs {
    rank: usize,
    user: File,
    debug: File,
    syslog: Mutex<Option<TcpStream>>,
}

impl Logs {
    /// New lines go after whatever the logs in `folder` already hold.
    pub fn open(folder: &Path, rank: usize) -> Result<Self> {
        let open = |name: &str| {
            File::options().create(true).append(true).open(folder.join(name)).cannot("write", &folder.join(name))
        };
        Ok(Self { rank, user: open(USER_LOG)?, debug: open(DEBUG_LOG)?, syslog: Mutex::default() })
    }

    /// Sends the debug log to this host as well.
    pub fn connect(&mut self, host: &str, port: u16) -> std::io::Result<()> {
        let mut outcome = Err(std::io::Error::other("the name has no address"));
        for address in (host, port).to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, SYSLOG_TIMEOUT));
        }
        let stream = outcome?;
        stream.set_write_timeout(Some(SYSLOG_TIMEOUT))?;
        *self.syslog.get_mut() = Some(stream);
        Ok(())
    }

    fn write(&self, level: Level, text: &str, user_line: Option<String>) {
        let name = match level {
            Level::Error => "ERROR",
            Level::Warning => "WARN",
            Level::Info => "INFO",
            Level::Debug => "DEBUG",
        };
        let (now, ranked) = (jiff::Zoned::now(), format!("RANK: [{}], {text}", self.rank));
        let line = format!("{} | {name:<5} | {ranked}\n", now.strftime("%Y-%m-%d %H:%M:%S%.3f"));
        (&self.debug).write_all(line.as_bytes()).ok();
        self.send_to_syslog(level, &ranked, now.timestamp());
        if let Some(line) = user_line {
            (&self.user).write_all(format!("{line}\n").as_bytes()).ok();
        }
    }

    /// As GELF over TCP: one JSON object and a NUL for each line.
    fn send_to_syslog(&self, level: Level, text: &str, time: jiff::Timestamp) {
        let mut syslog = self.syslog.lock();
        let Some(stream) = syslog.as_mut() else { return };
        let message = serde_json::json!({
            "version": "1.1",
            "host": rustix::system::uname().nodename().to_string_lossy(),
            "short_message": text,
            "timestamp": time.as_millisecond() as f64 / 1e3,
            "level": level as u8,
        });
        if stream.write_all(format!("{message}\0").as_bytes()).is_err() {
            *syslog = None;
        }
    }
}

impl Events for Logs {
    fn send(&self, event: &Event) {
        match event {
            Event::Message { importance, text } => {
                let level = match importance {
                    Importance::Debug => Level::Debug,
                    Importance::Info => Level::Info,
                    Importance::Warning => Level::Warning,
                };
                self.write(level, text, user_line(*importance, text, self.rank));
            }
            Event::TaskStarted { name, total, unit } => {
                self.write(Level::Debug, &format!("{name}: {total} {unit}"), None);
            }
            Event::Failed(error) => self.write(Level::Error, &error.to_string(), Some(format!("Error: {error}"))),
            _ => {}
        }
    }
}
