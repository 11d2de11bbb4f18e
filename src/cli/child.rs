//! Each task of a batch is done by a child process with the same options, so that no crash reaches the next.

use std::ffi::OsString;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::failure::Failure;
use super::process;
use super::run::show_outcome;
use super::terminal::Terminal;
use crate::base::error::Error;
use crate::cluster::{self, Alone};
use crate::run::{BatchItem, ItemOutcome, RunRequest, Runner};

/// Tells a child which item is its own.
const ITEM_VARIABLE: &str = "HTTOMO_RS_BATCH_ITEM";
/// How often the parent looks whether it has been told to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Has a child with these `arguments` do the task of an item.
pub fn start(item: &BatchItem, arguments: &[OsString], runner: &Runner<'_>) -> ItemOutcome {
    wait_for_reply(item, arguments, runner)
        .unwrap_or_else(|error| ItemOutcome::Failed(format!("cannot start a process for it: {error}")))
}

/// The child's standard input is a socket, on which it replies with its outcome as a line of JSON.
fn wait_for_reply(item: &BatchItem, arguments: &[OsString], runner: &Runner<'_>) -> std::io::Result<ItemOutcome> {
    let (mut ours, theirs) = UnixStream::pair()?;
    ours.shutdown(std::net::Shutdown::Write)?;
    ours.set_read_timeout(Some(POLL_INTERVAL))?;
    let shown = |is_shown: bool| if is_shown { Stdio::inherit() } else { Stdio::null() };
    let mut child = cluster::disown(&mut Command::new(std::env::current_exe()?))
        .args(arguments)
        .env(ITEM_VARIABLE, serde_json::to_string(item)?)
        .stdin(OwnedFd::from(theirs))
        .stdout(shown(item.is_run() && runner.cluster.size() == 1))
        .stderr(shown(item.is_run()))
        .spawn()?;
    let mut reply = Vec::new();
    let is_late = |error: std::io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
    while ours.read_to_end(&mut reply).is_err_and(is_late) && !reply.contains(&b'\n') {
        if runner.cancel.error().is_some() {
            kill_process(Pid::from_child(&child), Signal::TERM).ok();
        }
    }
    let status = child.wait()?;
    Ok(match serde_json::from_slice(reply.split(|&byte| byte == b'\n').next().unwrap_or_default()) {
        Ok(outcome) if status.success() || matches!(outcome, ItemOutcome::Failed(_)) => outcome,
        _ => ItemOutcome::Failed(status.to_string()),
    })
}

/// The item of this process, if it is a child.
pub fn own_item() -> Option<BatchItem> {
    serde_json::from_str(&std::env::var(ITEM_VARIABLE).ok()?).ok()
}

/// Does the task of a child, given what all runs have in common.
pub fn work(item: &BatchItem, common: Result<RunRequest, Error>) -> Result<(), Failure> {
    process::end_with_parent();
    let reply_failure = |failure: &Failure| reply(&ItemOutcome::Failed(failure.headline()));
    let common = common.map_err(Failure::from).inspect_err(reply_failure)?;
    let terminal =
        Terminal { text: Some(common.pipeline.clone()), on_failure: Some(reply_failure), ..Terminal::default() };
    let (outcome, run) = terminal.attach(&Alone, |runner| runner.do_item(&common, item))?;
    run.iter().for_each(show_outcome);
    reply(&outcome);
    Ok(())
}

fn reply(outcome: &ItemOutcome) {
    if let Ok(socket) = std::io::stdin().as_fd().try_clone_to_owned() {
        File::from(socket).write_all(format!("{}\n", serde_json::json!(outcome)).as_bytes()).ok();
    }
}
