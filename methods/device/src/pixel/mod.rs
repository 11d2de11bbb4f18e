//! Operations on single values, and their statistics.

mod air;
mod copy;
mod drift;
mod flat_field;
mod logarithm;
mod quantise;
mod summary;
pub(crate) mod values;

pub use air::AirLevelling;
pub use copy::ByteCopy;
pub use drift::DriftCorrection;
pub use flat_field::FieldCorrection;
use httomo_api::Result;
use httomo_api::device::{Device, Launch, Program};
pub use logarithm::MinusLog;
pub use quantise::Quantiser;
pub use summary::Summariser;

use self::values::THREADS;

/// The values that a work-item loads before it uses any. With one each, too few loads are in flight to fill the bus.
pub(crate) const VALUES: usize = 8;

/// The kernels are small and most pipelines use most of them, so they are compiled together.
fn program(device: &Device) -> Result<Program> {
    let sources = [
        include_str!("air.cl"),
        include_str!("copy.cl"),
        include_str!("correction.cl"),
        include_str!("logarithm.cl"),
        include_str!("quantise.cl"),
        include_str!("summary.cl"),
    ];
    values::program(device, &sources, VALUES)
}

/// Covers `count` values with a kernel that finds its own by `FLAT_INDEX`.
pub(crate) fn flat_launch(kernel: &'static str, count: usize, bytes: usize) -> Launch {
    Launch { kernel, groups: [count.div_ceil(THREADS * VALUES), 1, 1], threads: THREADS, bytes }
}
