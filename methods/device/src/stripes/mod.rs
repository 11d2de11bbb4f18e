//! Stripe removal.
//!
//! A block is cleaned in batches of sinograms. Except by [`DefectKernels`], nothing is read back: which columns are faulty is decided on the
//! device, and later kernels skip the others.

mod defects;
mod faults;
mod rings;
mod sorting;

use httomo_api::Result;
use httomo_api::device::{Buffer, DeviceBlock, DeviceForm, Launch};

pub use self::defects::DefectKernels;
pub use self::rings::{RingFilter, RingRules};
pub use self::sorting::StripeSorter;
use crate::rank::Sinograms;

const THREADS: usize = 256;
const ARITHMETIC: &str = include_str!("arithmetic.cl");

/// The sinograms of `[views, columns]` in a batch: enough to fill a large card, within 256 MiB of floats.
fn batch([views, columns]: [usize; 2]) -> usize {
    1 << ((1 << 26) / views.saturating_mul(columns)).clamp(1, 16).ilog2()
}

fn form(shape: [usize; 2], per_slice: usize, tolerance: f64) -> DeviceForm {
    DeviceForm { per_slice, batch: Some(batch(shape)), tolerance, ..DeviceForm::PLAIN }
}

/// Calls `clean` with the input and the output of each batch of a block.
fn for_each_batch(
    input: &DeviceBlock<'_>,
    output: &Buffer,
    clean: impl Fn(Sinograms<'_>, Sinograms<'_>) -> Result<()>,
) -> Result<()> {
    let (slices, shape @ [views, columns]) = (input.place.slices.len(), input.place.slice_shape());
    (0..slices).step_by(batch(shape)).try_for_each(|first| {
        let input =
            Sinograms { buffer: input.buffer, first, shape: [batch(shape).min(slices - first), views, columns] };
        clean(input, Sinograms { buffer: output, ..input })
    })
}

/// A launch with a work-item for each `[slice, part, column]`, which moves `words` of four bytes.
fn by_column(kernel: &'static str, [slices, parts, columns]: [usize; 3], words: usize) -> Launch {
    Launch { kernel, groups: [columns.div_ceil(THREADS), parts, slices], threads: THREADS, bytes: 4 * words }
}

/// A launch of `groups` groups, which moves `words` of four bytes.
fn by_group(kernel: &'static str, groups: usize, words: usize) -> Launch {
    Launch { kernel, groups: [groups, 1, 1], threads: THREADS, bytes: 4 * words }
}
