//! Ends the process with the name of the file, if HDF5 crashes, loops or allocates without end while it reads an input.
//!
//! HDF5 holds its lock then, and may have damaged the heap. So nothing here allocates, and the run cannot be wound up.

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::base::size::MIB;
use crate::scan::{Hdf5Call, Suspects, damage_advice};

const CRASHES: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGFPE, libc::SIGILL];
const INTERVAL: Duration = Duration::from_millis(50);
/// All ranks usually meet the same damage. The others wait this long for rank 0 to report it and end them.
const TURN_OF_RANK_0: Duration = Duration::from_secs(4);

static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static HAS_CRASHED: AtomicBool = AtomicBool::new(false);
static HAS_CRASHED_AFTER_HDF5: AtomicBool = AtomicBool::new(false);
static RANK: AtomicUsize = AtomicUsize::new(0);
/// What each of [`CRASHES`] did before.
static EARLIER_ACTIONS: Mutex<[Option<libc::sigaction>; CRASHES.len()]> = Mutex::new([None; CRASHES.len()]);

pub fn start() {
    IS_WATCHING.store(std::thread::Builder::new().stack_size(128 << 10).spawn(watch).is_ok(), SeqCst);
    catch_crashes();
}

/// For a process that has started MPI, whose libraries may have replaced our handler.
pub fn join_ranks(rank: usize) {
    RANK.store(rank, SeqCst);
    catch_crashes();
}

fn catch_crashes() {
    if !IS_WATCHING.load(SeqCst) {
        return;
    }
    let mut earlier_actions = EARLIER_ACTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    for (signal, earlier) in CRASHES.into_iter().zip(earlier_actions.iter_mut()) {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that SA_SIGINFO asks for.
        unsafe {
            let [mut ours, mut replaced]: [libc::sigaction; 2] = std::mem::zeroed();
            ours.sa_sigaction = on_crash as *const () as usize;
            // The stack for signals, because a loop in a file can make HDF5 recurse until its own is full.
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            if libc::sigaction(signal, &ours, &mut replaced) == 0 && replaced.sa_sigaction != ours.sa_sigaction {
                *earlier = Some(replaced);
            }
        }
    }
}

/// Stops a thread that has crashed in HDF5, or while it opens an HDF5 scan, for [`watch`] to report. Any other crash
/// goes on as it would have.
extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the system passes a valid `info`, which has a sender unless the signal comes from a fault.
    let (is_fault, is_own) = unsafe { ((*info).si_code > 0, (*info).si_pid() == libc::getpid()) };
    if is_fault || is_own {
        if Hdf5Call::current().is_some_and(|call| call.is_on_this_thread()) {
            stop_thread(&HAS_CRASHED);
        }
        if Suspects::current().is_some_and(|suspects| suspects.are_of_this_thread()) {
            stop_thread(&HAS_CRASHED_AFTER_HDF5);
        }
    }
    // Each earlier action is taken once, since its handler may hand the signal back to ours.
    let index = CRASHES.iter().position(|&crash| crash == signal);
    let earlier = EARLIER_ACTIONS.try_lock().ok().and_then(|mut actions| actions[index?].take());
    // SAFETY: the action is one that the system gave us, or all zeros, which is the default.
    unsafe {
        libc::sigaction(signal, &earlier.unwrap_or(std::mem::zeroed()), std::ptr::null_mut());
        // A fault happens again when this returns.
        if !is_fault {
            libc::raise(signal);
        }
    }
}

fn stop_thread(reason: &AtomicBool) -> ! {
    reason.store(true, SeqCst);
    loop {
        std::thread::sleep(INTERVAL);
    }
}

/// What a call has been seen to use.
struct Usage {
    number: u64,
    /// Its thread's CPU time at the first look and at the last.
    cpu_times: [Duration; 2],
    /// The process's peak at the last look.
    peak_bytes: usize,
    taken_bytes: usize,
}

impl Usage {
    /// Other threads take memory too, so growth counts only while the call's own thread computes.
    fn update(&mut self, cpu_time: Duration, peak_bytes: usize) {
        if cpu_time > self.cpu_times[1] + INTERVAL / 50 {
            self.taken_bytes += peak_bytes.saturating_sub(self.peak_bytes);
        }
        (self.cpu_times[1], self.peak_bytes) = (cpu_time, peak_bytes);
    }
}

fn watch() {
    let mut usage: Option<Usage> = None;
    loop {
        std::thread::sleep(INTERVAL);
        if HAS_CRASHED_AFTER_HDF5.load(SeqCst)
            && let Some(suspects) = Suspects::current()
        {
            wait_for_rank_0();
            let what = format_args!("the program crashed just after the HDF5 library had read it");
            end_with(suspects.names(), suspects.has_writer, what);
        }
        let has_crashed = HAS_CRASHED.load(SeqCst);
        let Some(call) = Hdf5Call::current() else { continue };
        if has_crashed {
            wait_for_rank_0();
            end(&call, format_args!("the HDF5 library crashed on it"));
        }
        let Some(cpu_time) = call.cpu_time() else { continue };
        usage.take_if(|usage| usage.number != call.number);
        let (number, peak_bytes) = (call.number, peak_bytes());
        let usage = usage.get_or_insert(Usage { number, cpu_times: [cpu_time; 2], peak_bytes, taken_bytes: 0 });
        usage.update(cpu_time, peak_bytes);
        if cpu_time.saturating_sub(usage.cpu_times[0]) > call.time_limit() {
            wait_for_rank_0();
            let seconds = call.time_limit().as_secs();
            end(&call, format_args!("the HDF5 library has spent {seconds} s of CPU time on one step, and seems stuck"));
        }
        let may_be_of_others = call.is_decoding() && Suspects::current().is_none();
        if usage.taken_bytes > call.memory_limit() && !may_be_of_others {
            let limit = call.memory_limit() / MIB;
            let other_cause = "as only a damaged length or far too many virtual mappings make it do";
            end(&call, format_args!("the HDF5 library has taken over {limit} MiB for one step, {other_cause}"));
        }
    }
}

/// The most memory that the process has had.
fn peak_bytes() -> usize {
    // SAFETY: all zeros is a valid `rusage`, which the call only fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_maxrss as usize * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

fn wait_for_rank_0() {
    if RANK.load(SeqCst) > 0 {
        std::thread::sleep(TURN_OF_RANK_0);
    }
}

fn end(call: &Hdf5Call, what: std::fmt::Arguments<'_>) -> ! {
    end_with(&call.file.name, call.file.has_writer, what)
}

fn end_with(name: &str, has_writer: bool, what: std::fmt::Arguments<'_>) -> ! {
    let mut line = std::io::Cursor::new([0; 8192]);
    writeln!(line, "Error: cannot read {name}: {what}. {}", damage_advice(has_writer)).ok();
    // SAFETY: the bytes are within the buffer, and `_exit` runs no code of ours.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize);
        libc::_exit(1)
    }
}
