//! Pinned memory. OpenCL has no call for it: it is a mapped buffer that no kernel uses. NVIDIA's driver overlaps a
//! copy with kernels only if the host's side is such memory.

use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::CL_BLOCKING;

pub(super) struct Pinned {
    start: *mut u8,
    bytes: usize,
    buffer: Buffer<u8>,
    queue: Arc<CommandQueue>,
}

// SAFETY: the mapping is plain memory that only this value refers to, and OpenCL's calls are thread-safe.
unsafe impl Send for Pinned {}
// SAFETY: a shared reference only reads the memory.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn new(context: &Context, queue: &Arc<CommandQueue>, bytes: usize) -> Result<Self, ClError> {
        let (mut start, flags) = (null_mut(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR);
        // SAFETY: no host pointer is passed. The map blocks, and then gives `bytes` of memory, which is initialised here.
        let buffer = unsafe {
            let buffer = Buffer::<u8>::create(context, flags, bytes, null_mut())?;
            queue.enqueue_map_buffer(&buffer, CL_BLOCKING, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, &mut start, &[])?;
            start.cast::<u8>().write_bytes(0, bytes);
            buffer
        };
        Ok(Self { start: start.cast(), bytes, buffer, queue: queue.clone() })
    }
}

impl Deref for Pinned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the memory is initialised, and stays mapped until `self` is dropped.
        unsafe { std::slice::from_raw_parts(self.start, self.bytes) }
    }
}

impl DerefMut for Pinned {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: this is the pointer that the map gave, and no reference to its memory is left.
        let unmapped = unsafe { self.queue.enqueue_unmap_mem_object(self.buffer.get(), self.start.cast(), &[]) };
        unmapped.and_then(|event| event.wait()).ok();
    }
}
