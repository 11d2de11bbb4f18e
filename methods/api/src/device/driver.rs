//! What a back end such as OpenCL provides.

use std::ops::DerefMut;

use crate::Result;

/// A driver's name for a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct BufferId(pub usize);

/// A driver's name for a compiled program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProgramId(pub usize);

/// Work in one queue is done in order, and the queues overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// Kernels, and the tables and results that methods copy themselves.
    Kernels,
    /// Blocks on their way to the device.
    Uploads,
    /// Blocks on their way to the host.
    Downloads,
}

/// The value of a kernel's argument.
#[derive(Debug, Clone, Copy)]
pub enum Value {
    /// A `__global` pointer.
    Buffer(BufferId),
    /// The bits of an `int`, a `uint` or a `float`.
    Word(u32),
}

/// One start of a kernel.
#[derive(Debug, Clone, Copy)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: &'static str,
    /// The number of work-groups along each axis. Only the first may exceed 65535.
    pub groups: [usize; 3],
    /// The work-items in a group, which lie along the first axis.
    pub threads: usize,
    /// The least that it must read from and write to the device's memory, which sets a floor on its time.
    pub bytes: usize,
}

/// Host memory that the device can copy to and from while it computes.
pub type PinnedMemory = Box<dyn DerefMut<Target = [u8]> + Send + Sync>;

/// One device of a back end. Methods use it through [`Device`](super::Device), which counts their memory.
pub trait Driver: Send + Sync {
    /// Makes a buffer with undefined contents.
    fn allocate(&self, bytes: usize) -> Result<BufferId>;

    /// Frees a buffer once the kernels that use it have ended.
    fn release(&self, buffer: BufferId);

    /// Makes pinned memory on the host.
    fn pin(&self, bytes: usize) -> Result<PinnedMemory>;

    /// Copies to a buffer, from its byte `offset` on. It returns when the copy has ended.
    fn write(&self, queue: Queue, buffer: BufferId, offset: usize, bytes: &[u8]) -> Result<()>;

    /// Copies from a buffer, from its byte `offset` on. It returns when the copy has ended.
    fn read(&self, queue: Queue, buffer: BufferId, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Compiles kernels, unless it has the same text compiled already.
    fn compile(&self, source: &str) -> Result<ProgramId>;

    /// Adds a kernel to [`Queue::Kernels`], and does not wait for it.
    fn launch(&self, program: ProgramId, launch: Launch, arguments: &[Value]) -> Result<()>;

    /// Waits until all kernels have ended.
    fn finish(&self) -> Result<()>;
}
