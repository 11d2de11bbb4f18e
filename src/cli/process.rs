//! Settings of the whole process, and leaving it.

use std::io::Write;

pub fn set_up() {
    // Panics are caught and reported as errors. Where they happened is for the debug log.
    std::panic::set_hook(Box::new(|panic| tracing::debug!("{panic}")));
    // SAFETY: no handler is installed. A file-size limit then fails the write, which can be reported.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    return_freed_memory();
}

/// glibc would otherwise learn to keep large freed blocks, which count against the budget.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn return_freed_memory() {
    const OWN_MAPPING_BYTES: i32 = 256 << 10;
    // SAFETY: this only sets a threshold, before any thread is started.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, OWN_MAPPING_BYTES) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn return_freed_memory() {}

/// Exits with 1 at once. HDF5's exit handler would hang on a file that other ranks hold open, or
/// crash on one that it could not write.
pub fn exit_failed() -> ! {
    std::io::stdout().flush().ok();
    // SAFETY: `_exit` runs no code of ours and does not return.
    unsafe { libc::_exit(1) }
}
