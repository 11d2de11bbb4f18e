//! Reconstruction, and the parameters that all reconstructions share.

pub(crate) mod align;
mod astra;
mod fbp;
mod fbp3d;
mod frame;
pub(crate) mod iterative;
mod lprec;
pub(crate) mod reconstruct;
pub(crate) mod sketch;
#[cfg(test)]
mod tests;
mod tomopy;

use httomo_api::{Declaration, Description, Memory, Pattern};
use httomo_kernels::fft::Footprint;

pub(crate) use fbp::{Fbp, windowed_ramp};
pub(crate) use frame::{DetectorPad, Frame, Framing, LARGEST, check_angles, checked_centre};

const TOO_LARGE_FOR_DEVICE: &str = "a slice is too large for a device; use --device cpu";

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<fbp3d::Fbp3d>(),
        Declaration::of::<lprec::LpRec>(),
        Declaration::of::<astra::Fbp2d>(),
        Declaration::of::<tomopy::Recon>(),
    ]
}

/// Allows `pattern`, with the memory and the batch of a Fourier kernel.
pub(crate) fn with_footprint(description: Description, pattern: Pattern, footprint: Footprint) -> Description {
    let Footprint { fixed, per_thread, per_slice, batch } = footprint;
    description.cut(pattern, Memory { fixed, per_thread, per_slice }).batch(batch)
}
