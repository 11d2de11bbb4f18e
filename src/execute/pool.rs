//! Block buffers that go round and round, which is what bounds memory.

use httomo_api::{Block, BlockMut, Place, Result};
use httomo_kernels::buffer::Buffer;
use parking_lot::{Condvar, Mutex};

pub struct Pool {
    bytes: usize,
    /// A stack, so that a buffer which is never needed is never touched.
    idle: Mutex<Vec<Buffer<u8>>>,
    returned: Condvar,
}

impl Pool {
    pub fn new(bytes: usize, count: usize) -> Self {
        Self { bytes, idle: Mutex::new((0..count).map(|_| Buffer::default()).collect()), returned: Condvar::new() }
    }

    /// Waits for a buffer.
    pub fn lend(&self, place: Place) -> Lease<'_> {
        let mut buffer = {
            let mut idle = self.idle.lock();
            self.returned.wait_while(&mut idle, |idle| idle.is_empty());
            idle.pop().unwrap_or_default()
        };
        buffer.at_least(self.bytes);
        Lease { place, buffer, pool: self }
    }
}

/// A block in a borrowed buffer.
pub struct Lease<'a> {
    place: Place,
    buffer: Buffer<u8>,
    pool: &'a Pool,
}

impl Lease<'_> {
    pub fn block(&self) -> Result<Block<'_>> {
        Block::new(self.place.clone(), &self.buffer)
    }

    pub fn block_mut(&mut self) -> Result<BlockMut<'_>> {
        BlockMut::new(self.place.clone(), &mut self.buffer)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.idle.lock().push(std::mem::take(&mut self.buffer));
        self.pool.returned.notify_one();
    }
}
