//! Settings of the whole process, and leaving it.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::base::cancel::Cancel;
use crate::base::events::Events;
use crate::report::Logs;

const OPEN_FILES: u64 = 8192;

pub fn set_up() {
    // Panics are caught and reported as errors.
    std::panic::set_hook(Box::new(|_| {}));
    // SAFETY: no handler is installed. A file-size limit then fails the write, which can be reported.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    // SAFETY: no other thread has started. This variable outranks our own choice to open HDF5 files without locks.
    unsafe { std::env::set_var("HDF5_USE_FILE_LOCKING", "FALSE") };
    tune_allocator();
    // A scan may be many files, and so may the stores of an earlier attempt on many ranks.
    let files = getrlimit(Resource::Nofile);
    let current = files.current.map(|current| current.max(files.maximum.unwrap_or(u64::MAX).min(OPEN_FILES)));
    setrlimit(Resource::Nofile, Rlimit { current, ..files }).ok();
}

/// glibc would otherwise learn to keep large freed blocks, which count against the budget, and
/// reserve 64 MiB of a limited address space for each thread.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn tune_allocator() {
    const OWN_MAPPING_BYTES: i32 = 256 << 10;
    // SAFETY: this only sets a threshold, before any thread is started.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, OWN_MAPPING_BYTES) };
    // Handing back less than this after each small temporary array would cost more than the work on it.
    const KEPT_BYTES: i32 = 4 << 20;
    // SAFETY: as above.
    unsafe { libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_BYTES) };
    if crate::cluster::address_space_limit().is_some() {
        // SAFETY: as above.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn tune_allocator() {}

/// Hands back the small blocks that a section has freed, which glibc would keep beside the next one's.
pub fn trim_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this only releases pages that hold no allocation, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Where a panic happened is for the debug log of the run.
pub fn log_panics_in(folder: &Path, rank: usize) {
    if let Ok(logs) = Logs::open(folder, rank) {
        std::panic::set_hook(Box::new(move |panic| (&logs as &dyn Events).debug(panic.to_string())));
    }
}

/// From now on, the signals that would end the process cancel the run instead.
pub fn cancel_on_signals(cancel: Cancel) {
    // A process that is told to ignore a hang-up, as by nohup, keeps doing so.
    let heeded = [SIGTERM, SIGINT].into_iter().chain((!ignores(SIGHUP)).then_some(SIGHUP));
    let on_signal = cancel.clone();
    let listening = Signals::new(heeded).and_then(|mut signals| {
        std::thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                on_signal.request(signal_hook::low_level::signal_name(signal).unwrap_or("a signal"));
            }
        })
    });
    if let Err(error) = listening {
        cancel.request(&format!("a failure to listen for signals: {error}"));
    }
}

fn ignores(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Asks for SIGTERM when the parent process ends, where the system can.
pub fn end_with_parent() {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM)).ok();
}

pub fn exit_failed_after(delay: Duration) {
    let exit = move || {
        std::thread::sleep(delay);
        exit_failed()
    };
    std::thread::Builder::new().spawn(exit).ok();
}

/// Exits with 1 at once. HDF5's exit handler would hang on a file that other ranks hold open, or
/// crash on one that it could not write.
pub fn exit_failed() -> ! {
    std::io::stdout().flush().ok();
    // SAFETY: `_exit` runs no code of ours and does not return.
    unsafe { libc::_exit(1) }
}
