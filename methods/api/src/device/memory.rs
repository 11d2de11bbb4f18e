//! A device, and buffers in its memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Pod;

use super::{BufferId, Driver, Queue};
use crate::Result;

/// A handle to a device. Its clones share one count of the memory in use.
#[derive(Clone)]
pub struct Device {
    driver: Arc<dyn Driver>,
    usage: Arc<Usage>,
}

#[derive(Default)]
struct Usage {
    held: AtomicUsize,
    peak: AtomicUsize,
}

impl Device {
    /// A device with nothing allocated.
    pub fn new(driver: Arc<dyn Driver>) -> Self {
        Self { driver, usage: Arc::default() }
    }

    /// The back end.
    pub fn driver(&self) -> &dyn Driver {
        &*self.driver
    }

    /// A buffer with undefined contents.
    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        // Drivers refuse empty buffers.
        let id = self.driver.allocate(bytes.max(size_of::<u32>()))?;
        self.usage.peak.fetch_max(self.usage.held.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        Ok(Buffer { id, bytes, device: self.clone() })
    }

    /// A buffer that holds `values`.
    pub fn table<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        let buffer = self.buffer(size_of_val(values))?;
        buffer.write(0, values).map(|()| buffer)
    }

    /// The most bytes that buffers have held since the last call.
    pub fn take_peak(&self) -> usize {
        self.usage.peak.swap(self.usage.held.load(Relaxed), Relaxed)
    }
}

/// Memory on a device, which is freed when this is dropped.
pub struct Buffer {
    id: BufferId,
    bytes: usize,
    device: Device,
}

impl Buffer {
    /// The driver's name for it.
    pub fn id(&self) -> BufferId {
        self.id
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Stores `values` from the value at `first` on, after the kernels that have been launched.
    pub fn write<T: Pod>(&self, first: usize, values: &[T]) -> Result<()> {
        self.device.driver.write(Queue::Kernels, self.id, first * size_of::<T>(), bytemuck::cast_slice(values))
    }

    /// Fills `values` from the value at `first` on, after the kernels that have been launched.
    pub fn read<T: Pod>(&self, first: usize, values: &mut [T]) -> Result<()> {
        self.device.driver.read(Queue::Kernels, self.id, first * size_of::<T>(), bytemuck::cast_slice_mut(values))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.driver.release(self.id);
        self.device.usage.held.fetch_sub(self.bytes, Relaxed);
    }
}
