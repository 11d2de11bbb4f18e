//! Choosing a rank's device, and making sure that it works before a run depends on it.

mod choice;
mod planning;
mod rates;
mod self_test;

use std::sync::Arc;

use httomo_api::device::Device;
use httomo_device::opencl::{Cache, DeviceInfo, OpenCl};

pub use self::choice::{DeviceChoice, DeviceRequest};
pub use self::planning::{PlannedJob, plan_for_device};
pub use self::rates::Rates;
pub use self::self_test::SelfTest;
use crate::base::chunks::blocks;
use crate::base::error::Result;
use crate::base::events::KernelSummary;
use crate::plan::{Plan, Space};
use crate::registry::Name;

/// A device that this rank has opened.
#[derive(Clone)]
pub struct OpenDevice {
    pub info: DeviceInfo,
    pub device: Device,
    driver: Arc<OpenCl>,
}

impl OpenDevice {
    pub fn open(info: DeviceInfo) -> Result<Self> {
        let driver = Arc::new(OpenCl::open(&info, Some(Cache::of(&info)))?);
        Ok(Self { info, device: Device::new(driver.clone()), driver })
    }

    pub fn is(&self, other: &DeviceInfo) -> bool {
        (&self.info.name, &self.info.driver, &self.info.address) == (&other.name, &other.driver, &other.address)
    }

    /// Checks that the device forms which `plans` use are right on this device.
    pub fn verify(&self, plans: &[&Plan]) -> Result<()> {
        let mut used = Vec::new();
        for plan in plans {
            let workers = plan.sections.iter().flat_map(|section| section.layout.workers());
            let on_device = workers.filter(|(_, input)| input.space == Space::Device);
            used.extend(on_device.map(|(stage, _)| plan.stages[stage].step.name));
        }
        if used.is_empty() {
            return Ok(());
        }
        let is_used = |test: &SelfTest| test.info().is_none_or(|info| Name::all(info).any(|name| used.contains(&name)));
        for test in SelfTest::all().iter().filter(|test| is_used(test)) {
            test.require(self)?;
        }
        // The run's own kernels are counted from here.
        self.take_kernel_times().map(drop)
    }

    /// Checks that the memory for `plans` is free. OpenCL does not say how much is, and a driver allocates a buffer only
    /// when it is first used.
    pub fn try_allocation(&self, plans: &[&Plan]) -> Result<()> {
        let bytes = plans.iter().map(|plan| plan.device_peak_bytes()).max().unwrap_or(0);
        let pieces = blocks(0..bytes, self.info.largest_buffer.max(1));
        let buffers = pieces.map(|piece| self.device.buffer(piece.len())).collect::<httomo_api::Result<Vec<_>>>()?;
        Ok(buffers.iter().try_for_each(|buffer| buffer.write(0, &[0u8]))?)
    }

    /// The time of each kernel since the last call.
    pub fn take_kernel_times(&self) -> Result<Vec<KernelSummary>> {
        let times = self.driver.take_kernel_times()?.into_iter();
        Ok(times
            .map(|it| KernelSummary {
                name: it.kernel.to_owned(),
                launches: it.launches,
                seconds: it.seconds,
                bytes: it.bytes,
            })
            .collect())
    }
}
