//! Comparing a device's kernels with the CPU's on a small input. Drivers differ, and a faulty one can give a
//! plausible but wrong volume.

use std::time::{Duration, Instant};

use httomo_api::testing::{Trial, for_each_trial};
use httomo_api::{Declaration, Info};
use httomo_device::opencl::Cache;

use super::OpenDevice;
use crate::base::error::{Problem, Result};
use crate::cluster::program_file;
use crate::execute::compare_block_kernels;

/// One set of kernels that is tested, and whose verdict is remembered, as a whole.
pub enum SelfTest {
    /// The kernels that the executor runs between methods.
    Blocks,
    Method(Box<Declaration>),
}

/// What a test has found.
#[derive(Default)]
pub struct Comparison {
    /// The number of inputs, which is 0 for a method without a device form.
    pub trials: usize,
    /// The largest relative error.
    pub distance: f64,
    /// Whether a trial was further from the CPU's result than its method allows.
    pub is_wrong: bool,
    pub cpu: Duration,
    /// With the transfers, and with the compilation if it is the first.
    pub device: Duration,
}

impl SelfTest {
    pub fn all() -> Vec<Self> {
        let methods = httomo_builtin::methods().into_iter().map(|method| Self::Method(Box::new(method)));
        [Self::Blocks].into_iter().chain(methods).collect()
    }

    pub fn info(&self) -> Option<&Info> {
        match self {
            Self::Blocks => None,
            Self::Method(method) => Some(&method.info),
        }
    }

    pub fn name(&self) -> String {
        let of_method = |info: &Info| format!("{}.{}", info.modules.first().unwrap_or(&""), info.name);
        self.info().map_or("conversion, the check for NaN and pictures".to_owned(), of_method)
    }

    /// Fails unless the test passes on this device, or has passed before.
    pub fn require(&self, device: &OpenDevice) -> Result<()> {
        let is_wrong = match Cache::of(&device.info).get(&self.key()).as_deref() {
            Some(&[is_wrong]) => is_wrong != 0,
            _ => self.run(device).map_err(|error| error.during("in the device's self-test"))?.is_wrong,
        };
        if !is_wrong {
            return Ok(());
        }
        let message =
            format!("{} fails the self-test: its result for {} is not the CPU's", device.info.name, self.name());
        let help = "Update its driver, or use --device cpu. `httomo-rs devices --test` runs the test again.";
        Err(Problem::new(message).help(help.to_owned()).into())
    }

    /// Runs the test and remembers its verdict. An error, such as a full memory, is no verdict.
    pub fn run(&self, device: &OpenDevice) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        match self {
            Self::Blocks => {
                let (is_same, [cpu, device]) = compare_block_kernels(&device.device)?;
                comparison = Comparison { trials: 1, distance: f64::from(!is_same), is_wrong: !is_same, cpu, device };
            }
            Self::Method(method) => for_each_trial(method, |trial| comparison.add(trial, device))?,
        }
        Cache::of(&device.info).put(&self.key(), &[comparison.is_wrong.into()]);
        Ok(comparison)
    }

    /// A verdict holds for one build, since two of the same version may have different kernels.
    fn key(&self) -> String {
        let built = program_file().and_then(|program| program.metadata().ok()?.modified().ok());
        format!("verdict {} {built:?} {}", env!("CARGO_PKG_VERSION"), self.name())
    }
}

impl Comparison {
    fn add(&mut self, trial: Trial<'_>, device: &OpenDevice) -> httomo_api::Result<()> {
        let Some(form) = trial.description.device.into_iter().flatten().next() else { return Ok(()) };
        let started = Instant::now();
        let expected = trial.run_whole()?;
        let cpu = started.elapsed();
        let found = trial.on(&device.device).run_whole()?;
        (self.cpu, self.device) = (self.cpu + cpu, self.device + (started.elapsed() - cpu));
        let distance = found.distance(&expected);
        self.trials += 1;
        self.distance = self.distance.max(distance);
        self.is_wrong |= distance > form.tolerance;
        Ok(())
    }
}
