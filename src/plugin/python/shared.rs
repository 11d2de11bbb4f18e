//! The memory that a rank shares with its worker.

use std::fs::File;
use std::io;
use std::ptr::{NonNull, null_mut};

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

pub struct Shared {
    /// It has no name, so it is gone when both processes are.
    pub file: File,
    mapping: NonNull<[u8]>,
}

// SAFETY: the mapping belongs to this value alone.
unsafe impl Send for Shared {}

impl Shared {
    pub fn new() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        let file = rustix::fs::memfd_create("httomo-rs-blocks", rustix::fs::MemfdFlags::CLOEXEC)?.into();
        #[cfg(not(target_os = "linux"))]
        let file = tempfile::tempfile()?;
        Ok(Self { file, mapping: NonNull::from(&mut [][..]) })
    }

    pub fn size(&self) -> usize {
        self.mapping.len()
    }

    /// Loses the contents if it has to grow.
    pub fn at_least(&mut self, size: usize) -> io::Result<&mut [u8]> {
        if self.size() < size {
            self.release();
            self.file.set_len(self.file.metadata()?.len().max(size as u64))?;
            let access = ProtFlags::READ | ProtFlags::WRITE;
            // SAFETY: a new mapping, of a file that is that long.
            let start = unsafe { mmap(null_mut(), size, access, MapFlags::SHARED, &self.file, 0) }?;
            let start = NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?;
            self.mapping = NonNull::slice_from_raw_parts(start, size);
        }
        // SAFETY: the worker touches the memory only during a request, which needs `self` too.
        Ok(unsafe { self.mapping.as_mut() })
    }

    /// Gives the memory back to the system. The file keeps its length, since Python may still have an array on it.
    pub fn release(&mut self) {
        let mapping = std::mem::replace(&mut self.mapping, NonNull::from(&mut [][..]));
        if !mapping.is_empty() {
            // SAFETY: the mapping is ours, and nothing borrows it any more.
            unsafe { munmap(mapping.as_ptr().cast(), mapping.len()) }.ok();
            #[cfg(target_os = "linux")]
            {
                use rustix::fs::{FallocateFlags as Flags, fallocate};
                fallocate(&self.file, Flags::PUNCH_HOLE | Flags::KEEP_SIZE, 0, mapping.len() as u64).ok();
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.release();
    }
}
