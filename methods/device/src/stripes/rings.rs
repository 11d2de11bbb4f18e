//! Ring removal that subtracts one number from each column: how far it stands out in most sectors of the scan.

use httomo_api::Result;
use httomo_api::device::{Buffer, DeviceBlock, DeviceContext, DeviceForm, DeviceMap, Program};

use super::{ARITHMETIC, THREADS, batch, by_column, by_group, for_each_batch, form};
use crate::rank::{KEYS, MedianFilter, Sinograms};

/// The views that a work-item corrects.
const BAND: usize = 64;
/// The arrays of a profile for each sector.
const COPIES: usize = 3;

/// How rings are told from the sample.
#[derive(Debug, Clone, Copy)]
pub struct RingRules {
    /// The parts of the scan that vote on each stripe. There are at least as many views.
    pub sectors: usize,
    /// The windows of the medians across the columns: of a profile's slopes, and of the profile.
    pub windows: [[usize; 3]; 2],
}

/// Removes rings from blocks of sinograms.
pub struct RingFilter {
    program: Program,
    sectors: usize,
    medians: [MedianFilter; 2],
    /// The profiles, their slopes, and the medians of either.
    scratch: [Buffer; COPIES],
}

impl RingFilter {
    /// What it takes for sinograms of `[views, columns]`, unless they have more views than a launch can cover.
    pub fn form(rules: RingRules, shape @ [views, columns]: [usize; 2]) -> Option<DeviceForm> {
        let per_slice = COPIES * rules.sectors * columns * size_of::<f32>();
        (views <= BAND * usize::from(u16::MAX)).then(|| form(shape, per_slice, DeviceForm::PLAIN.tolerance))
    }

    /// Compiles the kernels and allocates the scratch, for a shape that has a [`form`](Self::form).
    pub fn new(target: DeviceContext<'_>, rules: RingRules, shape @ [_, columns]: [usize; 2]) -> Result<Self> {
        let (RingRules { sectors, windows }, device) = (rules, target.device);
        let constants = [("THREADS", THREADS), ("BAND", BAND), ("SECTORS", sectors)];
        let buffer = || device.buffer(target.slices.min(batch(shape)) * sectors * columns * size_of::<f32>());
        Ok(Self {
            program: device.program(&[KEYS, ARITHMETIC, include_str!("rings.cl")], &constants)?,
            sectors,
            medians: [MedianFilter::plain(device, windows[0])?, MedianFilter::plain(device, windows[1])?],
            scratch: [buffer()?, buffer()?, buffer()?],
        })
    }

    fn clean(&self, input: Sinograms<'_>, output: &Buffer) -> Result<()> {
        let Self { program, sectors, medians: [of_slopes, of_values], scratch: [profiles, slopes, smooth] } = self;
        let Sinograms { buffer, first, shape: [slices, views, columns] } = input;
        let (shape, count) = ([slices, *sectors, columns], slices * sectors * columns);
        let launch = by_column("sector_profiles", shape, input.values() + count);
        program.run(launch, &[buffer, profiles, &first, &views, &columns])?;
        // A median does not see a stripe that is smaller than the slope beneath it, so that goes first.
        program.run(by_column("profile_slopes", shape, 2 * count), &[profiles, slopes, &columns])?;
        of_slopes.apply_f32(slopes, shape, smooth)?;
        program.run(by_group("level_profiles", slices * sectors, 3 * count), &[smooth, profiles, &columns])?;
        of_values.apply_f32(profiles, shape, smooth)?;
        let launch = by_column("subtract_rings", [slices, views.div_ceil(BAND), columns], 2 * (input.values() + count));
        program.run(launch, &[buffer, output, profiles, smooth, &first, &views, &columns])
    }
}

impl DeviceMap for RingFilter {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        for_each_batch(&input, output.buffer, |input, output| self.clean(input, output.buffer))
    }
}
