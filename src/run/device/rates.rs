//! How fast a device moves bytes, which sets a floor on the time of its kernels and transfers.

use std::time::Instant;

use httomo_api::device::{DeviceBlock, Queue};
use httomo_api::{DataType, Pattern, Place};
use httomo_device::blocks::BlockKernels;

use super::OpenDevice;
use crate::base::error::Result;
use crate::base::size::MIB;

/// Far more than any cache holds.
const BYTES: usize = 512 * MIB;
const REPEATS: usize = 5;

/// In bytes per second.
pub struct Rates {
    /// What a kernel that only copies reads and writes.
    pub memory: f64,
    pub upload: f64,
    pub download: f64,
}

impl Rates {
    pub fn measure(open: &OpenDevice) -> Result<Self> {
        let (device, driver) = (&open.device, open.device.driver());
        let values = BYTES.min(open.info.largest_buffer / 2) / size_of::<f32>();
        let place = Place { whole: [1, 1, values], dtype: DataType::F32, pattern: Pattern::Projection, slices: 0..1 };
        let bytes = place.bytes();
        let (input, output, mut host) = (device.buffer(bytes)?, device.buffer(bytes)?, driver.pin(bytes)?);
        let (kernels, block) = (BlockKernels::new(device)?, DeviceBlock { place, buffer: &input });
        Ok(Self {
            upload: best_rate(bytes, || driver.write(Queue::Uploads, input.id(), 0, &host))?,
            memory: best_rate(2 * bytes, || kernels.to_float(&block, &output).and_then(|()| driver.finish()))?,
            download: best_rate(bytes, || driver.read(Queue::Downloads, output.id(), 0, &mut host))?,
        })
    }
}

fn best_rate(bytes: usize, mut work: impl FnMut() -> httomo_api::Result<()>) -> Result<f64> {
    let mut best = 0.0_f64;
    for _ in 0..REPEATS {
        let started = Instant::now();
        work()?;
        best = best.max(bytes as f64 / started.elapsed().as_secs_f64());
    }
    Ok(best)
}
