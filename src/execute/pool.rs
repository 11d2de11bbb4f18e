//! A fixed number of block buffers that are used again and again, which is what bounds memory.

use std::ops::Range;

use httomo_api::device::{self, Device, DeviceBlock, PinnedMemory};
use httomo_api::{Block, BlockMut, Error, Place, Result};
use httomo_kernels::buffer::Buffer;
use parking_lot::{Condvar, Mutex};

use crate::plan::{BlockState, PoolKind, PoolSize};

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
    fn lend(&self, place: Place) -> Result<Lease<'_>> {
        let mut loan = {
            let mut idle = self.idle.lock();
            self.returned.wait_while(&mut idle, |idle| idle.is_empty());
            Loan { memory: idle.pop().flatten(), pool: self }
        };
        if loan.memory.is_none() {
            loan.memory = Some(self.allocate()?);
        }
        Ok(Lease { place, holding: Holding::Pooled(loan) })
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

/// A block in borrowed memory.
pub struct Lease<'a> {
    place: Place,
    holding: Holding<'a>,
}

enum Holding<'a> {
    Pooled(Loan<'a>),
    /// A part of the caller's input.
    Input(&'a [u8]),
    /// A part of the array that the caller gets.
    Returned(&'a mut [u8]),
}

/// A buffer that goes back to its pool.
struct Loan<'a> {
    memory: Option<Memory>,
    pool: &'a BufferPool<'a>,
}

impl<'a> Lease<'a> {
    pub fn of_input(place: Place, bytes: &'a [u8]) -> Self {
        Self { place, holding: Holding::Input(bytes) }
    }

    pub fn block(&self) -> Result<Block<'_>> {
        let bytes: &[u8] = match &self.holding {
            Holding::Pooled(Loan { memory: Some(Memory::Host(buffer)), .. }) => buffer,
            Holding::Pooled(Loan { memory: Some(Memory::Pinned(pinned)), .. }) => pinned,
            Holding::Input(bytes) => bytes,
            Holding::Returned(bytes) => bytes,
            Holding::Pooled(_) => return Err(misplaced()),
        };
        Block::new(self.place.clone(), bytes)
    }

    pub fn block_mut(&mut self) -> Result<BlockMut<'_>> {
        let bytes: &mut [u8] = match &mut self.holding {
            Holding::Pooled(Loan { memory: Some(Memory::Host(buffer)), .. }) => buffer,
            Holding::Pooled(Loan { memory: Some(Memory::Pinned(pinned)), .. }) => pinned,
            Holding::Returned(bytes) => bytes,
            _ => return Err(misplaced()),
        };
        BlockMut::new(self.place.clone(), bytes)
    }

    pub fn device_block(&self) -> Result<DeviceBlock<'_>> {
        match &self.holding {
            Holding::Pooled(Loan { memory: Some(Memory::Device(buffer)), .. }) => {
                Ok(DeviceBlock { place: self.place.clone(), buffer })
            }
            _ => Err(misplaced()),
        }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.pool.idle.lock().push(self.memory.take());
        self.pool.returned.notify_one();
    }
}

/// Where the blocks of a section get their memory.
pub struct Lender<'a> {
    pub pools: &'a [BufferPool<'a>],
    /// What no block has taken yet of the array that the caller gets.
    pub unfilled: Mutex<&'a mut [u8]>,
}

impl<'a> Lender<'a> {
    /// For the `owned` slices of a block in some state, with their halo.
    pub fn lend(&self, state: &BlockState, owned: Range<usize>) -> Result<Lease<'a>> {
        let place = state.place.at(owned).with_halo(state.halo);
        if !state.returned {
            return self.pools[state.pool].lend(place);
        }
        // Blocks come in their order.
        let bytes = self.unfilled.lock().split_off_mut(..place.bytes()).ok_or_else(misplaced)?;
        Ok(Lease { place, holding: Holding::Returned(bytes) })
    }
}

pub fn misplaced() -> Error {
    Error::new("a block is not in the memory that was planned for it")
}
