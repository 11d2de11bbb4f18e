//! `devices`: the OpenCL devices of this machine, and whether their kernels are right.

use httomo_device::opencl::{self, DeviceInfo};

use super::print;
use crate::base::error::{Error, Problem, Result};
use crate::base::size;
use crate::run::{OpenDevice, Rates, SelfTest};

/// List the OpenCL devices, and test them
#[derive(clap::Args)]
pub struct Devices {
    /// Compare every kernel with the CPU's on a small input, and time both
    #[arg(long)]
    test: bool,
    /// Measure how fast the memory and the transfers are
    #[arg(long)]
    rates: bool,
    /// Take only the device with this index
    #[arg(long, value_name = "ID")]
    gpu_id: Option<usize>,
}

impl Devices {
    pub fn run(&self) -> Result<()> {
        let found = match opencl::devices() {
            Err(reason) if !self.test && !self.rates => {
                print(format_args!("There is no device: {reason}."));
                return Ok(());
            }
            found => found?,
        };
        if let Some(id) = self.gpu_id.filter(|&id| id >= found.len()) {
            return Err(Error::new(format!("--gpu-id is {id}, but the last device has the index {}", found.len() - 1)));
        }
        let mut problems = Vec::new();
        for (index, info) in
            found.into_iter().enumerate().filter(|(index, _)| self.gpu_id.is_none_or(|id| id == *index))
        {
            let DeviceInfo { name, kind, memory, driver, .. } = &info;
            print(format_args!("{index}: {name}, a {kind} device with {} (driver {driver})", size::show(*memory)));
            if let Err(error) = self.examine(info) {
                problems.extend(error.during(format_args!("device {index}")).0);
            }
        }
        Error::unless_any(problems, ())
    }

    fn examine(&self, info: DeviceInfo) -> Result<()> {
        if !self.test && !self.rates {
            return Ok(());
        }
        let device = OpenDevice::open(info)?;
        if self.rates {
            let Rates { memory, upload, download } = Rates::measure(&device)?;
            let [memory, upload, download] = [memory, upload, download].map(|rate| rate * 1e-9);
            print(format_args!("   memory {memory:.1} GB/s, upload {upload:.1} GB/s, download {download:.1} GB/s"));
        }
        if self.test { test(&device) } else { Ok(()) }
    }
}

fn test(device: &OpenDevice) -> Result<()> {
    print(format_args!("   {:<68} {:>8} {:>9} {:>12}", "Kernels of", "Error", "CPU (ms)", "Device (ms)"));
    let mut problems = Vec::new();
    for test in SelfTest::all() {
        // The first run compiles the kernels, and the second is timed.
        let found = test
            .run(device)
            .and_then(|first| if first.trials == 0 || first.is_wrong { Ok(first) } else { test.run(device) });
        match found {
            Ok(found) if found.trials == 0 => {}
            Ok(found) => {
                let [cpu, on_device] = [found.cpu, found.device].map(|time| time.as_secs_f64() * 1e3);
                let verdict = if found.is_wrong { "WRONG" } else { "ok" };
                print(format_args!(
                    "   {:<68} {:>8.1e} {cpu:>9.1} {on_device:>12.1}  {verdict}",
                    test.name(),
                    found.distance
                ));
                problems.extend(
                    found.is_wrong.then(|| Problem::new(format!("its result for {} is not the CPU's", test.name()))),
                );
            }
            Err(error) => problems.extend(error.0),
        }
    }
    Error::unless_any(problems, ())
}
