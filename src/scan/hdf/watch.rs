//! Which input file HDF5 is working on. A damaged file can make HDF5 crash, loop or allocate without end, and the owner
//! of the process can then name the file.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::base::size::{GIB, MIB};

/// HDF5 serves one thread at a time, so one record is enough for the process.
static CURRENT: Mutex<Option<Call>> = Mutex::new(None);
static CALLS: AtomicU64 = AtomicU64::new(0);

/// What is known of a file before HDF5 opens it.
pub struct Subject {
    /// What messages call it.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// Whether it is marked as open for writing.
    pub has_writer: bool,
}

/// Why HDF5 may make no sense of a file, and what to do.
pub fn advice(has_writer: bool) -> &'static str {
    if has_writer {
        "Its writer has not closed it. If it is still being written, try again when it is complete"
    } else {
        "The file is probably damaged. Copy it again"
    }
}

/// What a call does, which sets how much it may take.
#[derive(Clone, Copy)]
pub(super) enum Work {
    /// It reads metadata, and decodes this many bytes of values.
    Reading(usize),
    /// It opens or describes what may be a virtual dataset.
    Opening,
}

/// A call to HDF5 that has not returned. Copying it allocates nothing.
#[derive(Clone)]
pub struct Call {
    /// Tells it from the next.
    pub number: u64,
    /// The file that it reads.
    pub file: Arc<Subject>,
    work: Work,
    thread: usize,
    clock: libc::clockid_t,
}

impl Call {
    /// The call that is under way. A signal handler may ask.
    pub fn current() -> Option<Self> {
        CURRENT.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether the calling thread made it.
    pub fn is_on_this_thread(&self) -> bool {
        self.thread == this_thread()
    }

    /// The CPU time that its thread has used so far. Waiting for a disk adds nothing to it.
    pub fn cpu_time(&self) -> Option<Duration> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live value. The clock of a thread that has ended gives an error.
        let status = unsafe { libc::clock_gettime(self.clock, &mut time) };
        (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    /// More CPU time than a sound file needs. A small file cannot hold much metadata, and filters can be slow.
    pub fn time_limit(&self) -> Duration {
        let decoded_bytes = if let Work::Reading(bytes) = self.work { bytes } else { 0 };
        Duration::from_secs((3 + self.file.bytes / MIB as u64).min(10) + (decoded_bytes / MIB) as u64)
    }

    /// Whether it decodes values, which may go on while other threads fill their blocks.
    pub fn is_decoding(&self) -> bool {
        matches!(self.work, Work::Reading(1..))
    }

    /// More memory than a sound file needs. A virtual mapping takes some 250 times its size in the file.
    pub fn memory_limit(&self) -> usize {
        const LEAST: usize = 256 * MIB;
        match self.work {
            Work::Reading(bytes) => bytes.saturating_mul(8).saturating_add(LEAST),
            Work::Opening => (self.file.bytes as usize).saturating_mul(500).clamp(LEAST, 2 * GIB),
        }
    }
}

pub(super) fn this_thread() -> usize {
    // SAFETY: this has no precondition.
    unsafe { libc::pthread_self() as usize }
}

/// The clock of this thread's CPU time that other threads can read, or else that of the whole process.
fn cpu_clock() -> libc::clockid_t {
    #[cfg(target_os = "linux")]
    {
        let mut clock = 0;
        // SAFETY: the thread is alive, and the pointer is to a live value.
        if unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) } == 0 {
            return clock;
        }
    }
    libc::CLOCK_PROCESS_CPUTIME_ID
}

/// Puts the record of an outer call back, after a panic too.
struct Outer(Option<Call>);

impl Drop for Outer {
    fn drop(&mut self) {
        replace(self.0.take());
    }
}

fn replace(call: Option<Call>) -> Option<Call> {
    std::mem::replace(&mut *CURRENT.lock().unwrap_or_else(PoisonError::into_inner), call)
}

/// Runs `run` with HDF5's lock, on record as a call for `file`.
pub(super) fn watch<T>(file: &Arc<Subject>, work: Work, run: impl FnOnce() -> T) -> T {
    hdf5::sync::sync(|| {
        let number = CALLS.fetch_add(1, Ordering::Relaxed);
        let call = Call { number, file: file.clone(), work, thread: this_thread(), clock: cpu_clock() };
        let _outer = Outer(replace(Some(call)));
        run()
    })
}

/// An HDF5 handle into an input file. It can only be used, and closed, on record.
pub(super) struct Watched<T> {
    file: Arc<Subject>,
    /// None only while it is dropped.
    handle: Option<T>,
}

impl<T> Watched<T> {
    pub fn new(file: &Arc<Subject>, handle: T) -> Self {
        Self { file: file.clone(), handle: Some(handle) }
    }

    /// For work on metadata.
    pub fn with<R>(&self, run: impl FnOnce(&T) -> R) -> R {
        self.doing(Work::Reading(0), run)
    }

    pub fn doing<R>(&self, work: Work, run: impl FnOnce(&T) -> R) -> R {
        watch(&self.file, work, || run(self.handle.as_ref().expect("only dropping takes the handle")))
    }
}

impl<T> Drop for Watched<T> {
    fn drop(&mut self) {
        let handle = self.handle.take();
        watch(&self.file, Work::Reading(0), || drop(handle));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_on_record_for_its_own_thread_and_waiting_is_not_counted() {
        let file = Arc::new(Subject { name: "slow.h5".into(), bytes: 0, has_writer: false });
        watch(&file, Work::Reading(0), || {
            let call = Call::current().unwrap();
            assert!(call.file.name == "slow.h5" && call.is_on_this_thread());
            let before = call.cpu_time().unwrap();
            let elsewhere = std::thread::spawn(|| {
                std::thread::sleep(Duration::from_millis(100));
                Call::current().unwrap().is_on_this_thread()
            });
            assert!(!elsewhere.join().unwrap());
            assert!(!cfg!(target_os = "linux") || call.cpu_time().unwrap() - before < Duration::from_millis(50));
        });
        assert!(Call::current().is_none_or(|call| !call.is_on_this_thread()));
    }
}
