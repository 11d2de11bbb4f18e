//! What a method declares and builds in order to run on a device.

use std::ops::Range;

use super::{Buffer, Device};
use crate::{Memory, Place, Reader, Report, Result, SideOutputs};

/// No block on a device has more values than this, so a kernel can index one with an `int`.
pub const MAX_BLOCK_VALUES: usize = i32::MAX as usize;

/// What it takes to run a method on a device in one pattern. The halo and the types are those of its CPU form.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DeviceForm {
    /// The bytes of tables and scratch on the device. The blocks belong to the host and do not count.
    pub fixed: usize,
    /// The bytes on the device for each slice of the input, halo included, up to the `batch`.
    pub per_slice: usize,
    /// How many slices it works on at once, if it has such a number.
    pub batch: Option<usize>,
    /// The most bytes that it allocates on the host, for instance while it makes its tables.
    pub host: usize,
    /// What it allocates there besides, if the host's threads do part of its work.
    pub host_scratch: Memory,
    /// How far its result may lie from the CPU form's on the test sample, as a relative L2 error.
    pub tolerance: f64,
}

impl DeviceForm {
    /// A form that allocates nothing, and differs from the CPU's only by rounding.
    pub const PLAIN: Self =
        Self { fixed: 0, per_slice: 0, batch: None, host: 0, host_scratch: Memory::fixed(0), tolerance: 1e-5 };

    /// The bytes on the host for input blocks of up to `slices`, halo included.
    pub fn host_bytes(&self, slices: usize, threads: usize) -> usize {
        self.host.saturating_add(self.host_scratch.bytes(self.batch.map_or(slices, |batch| batch.min(slices)), threads))
    }

    /// The bytes on the device for input blocks of up to `slices`, halo included.
    pub fn bytes(&self, slices: usize) -> usize {
        let at_once = self.batch.map_or(slices, |batch| batch.min(slices));
        self.fixed.saturating_add(self.per_slice.saturating_mul(at_once))
    }
}

/// The device that a method is prepared for.
#[derive(Clone, Copy)]
pub struct DeviceContext<'a> {
    /// Where to allocate and compile.
    pub device: &'a Device,
    /// The most slices that an input block will have, halo included. Scratch for them is allocated at once.
    pub slices: usize,
}

/// Slices at the start of a buffer, laid out as in a [`Block`](crate::Block).
#[derive(Clone)]
pub struct DeviceBlock<'a> {
    /// Where they lie. A map's input includes its halo.
    pub place: Place,
    /// The memory, which may be longer than the slices.
    pub buffer: &'a Buffer,
}

impl DeviceBlock<'_> {
    /// The number of values.
    pub fn values(&self) -> usize {
        self.place.bytes() / self.place.dtype.size()
    }
}

/// The device form of a [`Map`](crate::Map).
pub trait DeviceMap: Send + Sync {
    /// Launches the kernels that fill `output` from `input`, which they do not change. It need not wait for them.
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()>;
}

impl<F: Fn(DeviceBlock<'_>, DeviceBlock<'_>) -> Result<()> + Send + Sync> DeviceMap for F {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        self(input, output)
    }
}

/// The device form of an [`Assemble`](crate::Assemble). It uploads what it reads.
pub trait DeviceAssemble: Send + Sync {
    /// Launches the kernels that fill `output`. It need not wait for the last of them.
    fn apply(&self, input: &dyn Reader, output: DeviceBlock<'_>) -> Result<()>;
}

/// The device form of a [`Measure`](crate::Measure) of all the data.
pub trait DeviceMeasure: Send + Sync {
    /// What each of `slices` contributes. They lie within the block, and are counted in the whole dataset.
    fn partials(&self, block: DeviceBlock<'_>, slices: Range<usize>) -> Result<Vec<Vec<u8>>>;

    /// See [`Measure::finish`](crate::Measure::finish).
    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs>;
}
