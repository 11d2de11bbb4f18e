//! What the executor does to blocks between methods: conversion to float32, the check for NaN and infinity, and
//! pictures.

mod cells;

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, DeviceBlock, Program};
use parking_lot::Mutex;

pub use self::cells::{CellMeans, SliceCells};
use crate::pixel::values::{self, type_code};
use crate::pixel::{VALUES, flat_launch};

/// The most groups of the check, which is enough to fill the largest cards.
const GROUPS: usize = 1024;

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
        let program = values::program(device, &[include_str!("blocks.cl")], VALUES)?;
        Ok(Self { program, counts: Mutex::new(device.buffer(Self::BYTES)?) })
    }

    /// Fills `output` with the values of `input` as float32.
    pub fn to_float(&self, input: &DeviceBlock<'_>, output: &Buffer) -> Result<()> {
        let count = input.values();
        let launch = flat_launch("convert_to_float", count, input.place.bytes() + count * size_of::<f32>());
        self.program.run(launch, &[input.buffer, &type_code(input.place.dtype), output, &count])
    }

    /// Zeroes NaN and infinity if `zeroes` is set. Returns how many of them the `owned` slices had, and how many of
    /// their values are then `watched`.
    pub fn check(
        &self,
        block: &DeviceBlock<'_>,
        owned: &Range<usize>,
        zeroes: bool,
        watched: Watched,
    ) -> Result<[usize; 2]> {
        let (place, count, counts) = (&block.place, block.values(), self.counts.lock());
        let per_slice: usize = place.slice_shape().iter().product();
        let [first, end] = [owned.start, owned.end].map(|slice| (slice - place.slices.start) * per_slice);
        let mut launch = flat_launch("check_values", count, place.bytes());
        launch.groups[0] = launch.groups[0].min(GROUPS);
        let (Watched::Equal([a, b]) | Watched::Outside([a, b])) = watched;
        let (dtype, outside, groups) =
            (type_code(place.dtype), matches!(watched, Watched::Outside(_)), launch.groups[0]);
        self.program
            .run(launch, &[block.buffer, &dtype, &count, &first, &end, &zeroes, &a, &b, &outside, &groups, &*counts])?;
        let mut by_group = vec![[0u32; 2]; groups];
        counts.read(0, &mut by_group)?;
        Ok([0, 1].map(|kind| by_group.iter().map(|counts| counts[kind] as usize).sum()))
    }
}

/// The values to count.
#[derive(Clone, Copy)]
pub enum Watched {
    /// Those that equal either of these.
    Equal([f32; 2]),
    /// Those below the first or above the second.
    Outside([f32; 2]),
}
