//! The HDF5 files of a scan that is being opened. A damaged one can make HDF5 overwrite memory and return, so that the
//! crash comes a little later, in our own code.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::watch::{Subject, this_thread};

const NAMES_BYTES: usize = 1024;

static OPENING: Mutex<Option<Suspects>> = Mutex::new(None);

/// The first files that HDF5 has read for a scan. None of it is on the heap, where HDF5 might overwrite it.
#[derive(Clone, Copy)]
pub struct Suspects {
    thread: usize,
    names: [u8; NAMES_BYTES],
    len: usize,
    /// Whether any of them is marked as open for writing.
    pub has_writer: bool,
}

fn opening() -> MutexGuard<'static, Option<Suspects>> {
    OPENING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Suspects {
    /// Those of the scan that is being opened, if it has any. A signal handler may ask.
    pub fn current() -> Option<Self> {
        opening().filter(|suspects| suspects.len > 0)
    }

    /// Whether the calling thread is opening the scan.
    pub fn are_of_this_thread(&self) -> bool {
        self.thread == this_thread()
    }

    /// Such as `scan.nxs or camera.h5`.
    pub fn names(&self) -> &str {
        str::from_utf8(&self.names[..self.len]).unwrap_or_default()
    }

    /// Adds a file that HDF5 is about to open, if there is room.
    pub(super) fn add(file: &Subject) {
        let mut opening = opening();
        let Some(suspects) = opening.as_mut().filter(|suspects| suspects.are_of_this_thread()) else { return };
        suspects.has_writer |= file.has_writer;
        if suspects.names().split(" or ").any(|name| name == file.name) {
            return;
        }
        // Allocating could crash, and the handler of that needs the lock that is held here.
        let separator = if suspects.len == 0 { "" } else { " or " };
        let end = suspects.len + separator.len() + file.name.len();
        if let Some(room) = suspects.names.get_mut(suspects.len..end) {
            room.iter_mut().zip(separator.bytes().chain(file.name.bytes())).for_each(|(place, byte)| *place = byte);
            suspects.len = end;
        }
    }
}

/// Says that this thread is opening a scan, until it is dropped.
pub struct OpeningScan(());

impl OpeningScan {
    pub fn begin() -> Self {
        *opening() = Some(Suspects { thread: this_thread(), names: [0; NAMES_BYTES], len: 0, has_writer: false });
        Self(())
    }
}

impl Drop for OpeningScan {
    fn drop(&mut self) {
        opening().take_if(|suspects| suspects.are_of_this_thread());
    }
}
