//! A fixed number of block buffers that are used again and again, which is what bounds memory.

use httomo_api::device::{self, Device, DeviceBlock, PinnedMemory};
use httomo_api::{Block, BlockMut, Error, Place, Result};
use httomo_kernels::buffer::Buffer;
use parking_lot::{Condvar, Mutex};

use crate::plan::{PoolKind, PoolSize};

enum Memory {
    Host(Buffer<u8>),
    Pinned(PinnedMemory),
    Device(device::Buffer),
}

pub struct BufferPool<'a> {
    size: PoolSize,
    device: Option<&'a Device>,
    /// A stack, so that a buffer which is never needed is never allocated.
    idle: Mutex<Vec<Option<Memory>>>,
    returned: Condvar,
}

impl<'a> BufferPool<'a> {
    pub fn new(size: PoolSize, device: Option<&'a Device>) -> Self {
        Self { size, device, idle: Mutex::new((0..size.count).map(|_| None).collect()), returned: Condvar::new() }
    }

    /// Waits for a buffer.
    pub fn lend(&self, place: Place) -> Result<Lease<'_>> {
        let mut lease = {
            let mut idle = self.idle.lock();
            self.returned.wait_while(&mut idle, |idle| idle.is_empty());
            Lease { place, memory: idle.pop().flatten(), pool: self }
        };
        if lease.memory.is_none() {
            lease.memory = Some(self.allocate()?);
        }
        Ok(lease)
    }

    fn allocate(&self) -> Result<Memory> {
        let (bytes, device) = (self.size.bytes, self.device.ok_or_else(misplaced));
        Ok(match self.size.kind {
            PoolKind::Host => {
                let mut buffer = Buffer::default();
                buffer.at_least(bytes);
                Memory::Host(buffer)
            }
            PoolKind::Pinned => Memory::Pinned(device?.driver().pin(bytes)?),
            PoolKind::Device => Memory::Device(device?.buffer(bytes)?),
        })
    }
}

/// A block in a borrowed buffer.
pub struct Lease<'a> {
    place: Place,
    memory: Option<Memory>,
    pool: &'a BufferPool<'a>,
}

impl Lease<'_> {
    pub fn block(&self) -> Result<Block<'_>> {
        match &self.memory {
            Some(Memory::Host(buffer)) => Block::new(self.place.clone(), buffer),
            Some(Memory::Pinned(pinned)) => Block::new(self.place.clone(), pinned),
            _ => Err(misplaced()),
        }
    }

    pub fn block_mut(&mut self) -> Result<BlockMut<'_>> {
        match &mut self.memory {
            Some(Memory::Host(buffer)) => BlockMut::new(self.place.clone(), buffer),
            Some(Memory::Pinned(pinned)) => BlockMut::new(self.place.clone(), pinned),
            _ => Err(misplaced()),
        }
    }

    pub fn device_block(&self) -> Result<DeviceBlock<'_>> {
        match &self.memory {
            Some(Memory::Device(buffer)) => Ok(DeviceBlock { place: self.place.clone(), buffer }),
            _ => Err(misplaced()),
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.idle.lock().push(self.memory.take());
        self.pool.returned.notify_one();
    }
}

pub fn misplaced() -> Error {
    Error::new("a block is not in the memory that was planned for it")
}
