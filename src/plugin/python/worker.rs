//! What runs the Python functions of a rank: a process of its own, or a thread of the Python program that has called it.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use httomo_api::{Error, Importance, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::shared::Shared;
use crate::base::size;
use crate::cluster;
use crate::plugin::PluginLog;

/// The text of a file of the Python package.
macro_rules! source {
    ($name:literal) => {
        include_str!(concat!("../../../python/httomo_rs/", $name, ".py"))
    };
}

/// The module that plugins import.
pub const DECORATOR: &str = source!("_decorator");
/// In the order of their imports. The last one serves.
const MODULES: [(&str, &str); 4] = [
    ("httomo_rs", DECORATOR),
    ("httomo_rs._function", source!("_function")),
    ("httomo_rs._loading", source!("_loading")),
    ("httomo_rs._worker", source!("_worker")),
];
/// Set unless the user has. The sums of a threaded library depend on the number of its threads,
/// and glibc would learn to keep large freed arrays.
const DEFAULT_VARIABLES: [(&str, &str); 5] = [
    ("OMP_NUM_THREADS", "1"),
    ("OPENBLAS_NUM_THREADS", "1"),
    ("MKL_NUM_THREADS", "1"),
    ("NUMBA_NUM_THREADS", "1"),
    ("MALLOC_MMAP_THRESHOLD_", "4194304"),
];
/// How often a worker that is busy has its health and memory checked.
const PULSE: Duration = Duration::from_millis(10);

/// Starts a thread that answers requests on a socket, with arrays in a file of shared memory.
#[derive(Clone)]
pub struct OwnFunctions(pub Arc<dyn Fn(OwnedFd, OwnedFd) -> Result<()> + Send + Sync>);

impl std::fmt::Debug for OwnFunctions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OwnFunctions")
    }
}

pub struct Worker {
    /// None for a thread.
    child: Option<Child>,
    /// Of the interpreter, which a wrapper script may have started.
    pid: u32,
    socket: BufReader<UnixStream>,
    pub shared: Shared,
    log: PluginLog,
}

#[derive(Deserialize)]
struct Raised {
    message: String,
    trace: String,
}

impl Worker {
    pub fn start(python: &Path, log: &PluginLog) -> Result<Self> {
        let mut worker = Self::spawn(python, log).map_err(|error| Error::new(error.to_string()))?;
        worker.pid = worker.exchange(&json!(MODULES), None)?;
        Ok(worker)
    }

    pub fn attach(functions: &OwnFunctions, log: &PluginLog) -> Result<Self> {
        let connect = || -> io::Result<_> {
            let (shared, (ours, theirs)) = (Shared::new()?, UnixStream::pair()?);
            Ok((shared.file.try_clone()?, shared, ours, theirs))
        };
        let (file, shared, ours, theirs) = connect().map_err(|error| Error::new(error.to_string()))?;
        functions.0(theirs.into(), file.into())?;
        Ok(Self { child: None, pid: std::process::id(), socket: BufReader::new(ours), shared, log: log.clone() })
    }

    fn spawn(python: &Path, log: &PluginLog) -> io::Result<Self> {
        let (shared, (ours, theirs)) = (Shared::new()?, UnixStream::pair()?);
        ours.set_read_timeout(Some(PULSE))?;
        let mut command = Command::new(python);
        command.args(["-B", "-u", "-c", source!("_start")]);
        command.stdin(OwnedFd::from(theirs)).stdout(shared.file.try_clone()?);
        command.envs(DEFAULT_VARIABLES.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        // A package that imports mpi4py must not pose as the rank.
        cluster::disown(&mut command);
        // Ctrl-C is for the rank to handle, and would look like a crash here.
        command.process_group(0);
        end_with_parent(&mut command);
        let child = command.spawn()?;
        Ok(Self { pid: child.id(), child: Some(child), socket: BufReader::new(ours), shared, log: log.clone() })
    }

    /// Calls a function of `Worker` in `_worker.py`. The worker is ended if it and this
    /// process together outgrow `budget`.
    pub fn ask<T: DeserializeOwned>(&mut self, action: &str, arguments: Value, budget: Option<usize>) -> Result<T> {
        self.exchange(&json!([action, arguments]), budget)
    }

    fn exchange<T: DeserializeOwned>(&mut self, request: &Value, budget: Option<usize>) -> Result<T> {
        // A worker that has gone is noticed below.
        self.socket.get_mut().write_all(format!("{request}\n").as_bytes()).ok();
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            let is_open = match self.socket.read_until(b'\n', &mut line) {
                Ok(count) => count > 0,
                // A child of the worker may keep the socket open after it.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.child.as_mut().is_none_or(|child| matches!(child.try_wait(), Ok(None)))
                }
                Err(_) => false,
            };
            if !is_open {
                let Some(child) = &mut self.child else { return Err(Error::new("the thread that runs it has ended")) };
                let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
                return Err(Error::new(format!("the Python worker ended with {status}")));
            }
            if let Some(budget) = budget {
                self.keep_within(budget)?;
            }
        }
        match serde_json::from_slice::<Result<T, Raised>>(&line) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(Raised { message, trace })) => {
                self.log.say(Importance::Debug, &trace);
                Err(Error::new(message))
            }
            Err(error) => {
                let reason = error.to_string();
                Err(Error::new(format!("it declares an {}", reason.split(" at line").next().unwrap_or_default())))
            }
        }
    }

    fn keep_within(&mut self, budget: usize) -> Result<()> {
        let Some((worker, rank)) = self.resident_bytes().zip(resident_bytes(std::process::id())) else { return Ok(()) };
        if (worker + rank).saturating_sub(self.shared.size()) <= budget {
            return Ok(());
        }
        self.end();
        Err(Error::new(format!(
            "the Python worker grew to {}, which takes the rank over its memory budget of {}; \
             raise the step's `memory_factor`, so that blocks are shorter, or allow more memory",
            size::show(worker),
            size::show(budget)
        )))
    }

    /// A thread ends once its socket is closed.
    fn end(&mut self) {
        self.child.as_mut().map(|child| child.kill().and_then(|()| child.wait()));
    }

    /// None for a thread, and where the system does not say.
    pub fn resident_bytes(&self) -> Option<usize> {
        self.child.as_ref().and_then(|_| resident_bytes(self.pid))
    }

    pub fn is_process(&self) -> bool {
        self.child.is_some()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}

fn resident_bytes(pid: u32) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    size::parse(status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?).ok()
}

/// However the rank ends, and whatever the worker is doing. The thread that starts it must last.
#[cfg(target_os = "linux")]
fn end_with_parent(command: &mut Command) {
    use rustix::process::{Signal, set_parent_process_death_signal};
    // SAFETY: between fork and exec this makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// The worker ends when it finds its socket closed.
#[cfg(not(target_os = "linux"))]
fn end_with_parent(_: &mut Command) {}
