//! What the executor does to blocks between methods: conversion to float32, and the check for NaN and infinity.

use std::ops::Range;

use httomo_api::device::{Buffer, Device, DeviceBlock, Launch, Program};
use httomo_api::{DataType, Result};
use parking_lot::Mutex;

const THREADS: usize = 256;
/// Enough to fill the largest cards. Each work-item takes every `GROUPS * THREADS`th value.
const GROUPS: usize = 1024;
const VALUES: &str = include_str!("values.cl");

/// The `type` that `value_at` takes.
fn type_code(dtype: DataType) -> u32 {
    match dtype {
        DataType::U8 => 0,
        DataType::U16 => 1,
        DataType::U32 => 2,
        DataType::F32 => 3,
    }
}

/// The kernels of one section.
pub struct BlockKernels {
    program: Program,
    counts: Mutex<Buffer>,
}

impl BlockKernels {
    /// What it allocates on the device.
    pub const BYTES: usize = 2 * GROUPS * size_of::<u32>();

    /// Compiles the kernels.
    pub fn new(device: &Device) -> Result<Self> {
        let program =
            device.program(&[VALUES, include_str!("blocks.cl")], &[("THREADS", THREADS), ("GROUPS", GROUPS)])?;
        Ok(Self { program, counts: Mutex::new(device.buffer(Self::BYTES)?) })
    }

    /// Fills `output` with the values of `input` as float32.
    pub fn to_float(&self, input: &DeviceBlock<'_>, output: &Buffer) -> Result<()> {
        let count = input.values();
        let launch = launch("convert_to_float", count, input.place.bytes() + count * size_of::<f32>());
        self.program.run(launch, &[input.buffer, &type_code(input.place.dtype), output, &count])
    }

    /// Zeroes NaN and infinity if `zeroes` is set. Returns how many of them the `owned` slices had, and how many of
    /// their values then equal one of the `watched`.
    pub fn check(
        &self,
        block: &DeviceBlock<'_>,
        owned: &Range<usize>,
        zeroes: bool,
        watched: [f32; 2],
    ) -> Result<[usize; 2]> {
        let (place, count, counts) = (&block.place, block.values(), self.counts.lock());
        let per_slice: usize = place.slice_shape().iter().product();
        let [first, end] = [owned.start, owned.end].map(|slice| (slice - place.slices.start) * per_slice);
        let (launch, dtype) = (launch("check_values", count, place.bytes()), type_code(place.dtype));
        self.program
            .run(launch, &[block.buffer, &dtype, &count, &first, &end, &zeroes, &watched[0], &watched[1], &*counts])?;
        let mut by_group = vec![[0u32; 2]; launch.groups[0]];
        counts.read(0, &mut by_group)?;
        Ok([0, 1].map(|kind| by_group.iter().map(|counts| counts[kind] as usize).sum()))
    }
}

fn launch(kernel: &'static str, values: usize, bytes: usize) -> Launch {
    Launch { kernel, groups: [values.div_ceil(THREADS).min(GROUPS), 1, 1], threads: THREADS, bytes }
}
