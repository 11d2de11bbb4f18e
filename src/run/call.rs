//! What a program can ask for beside a run: one method on its arrays, and the frames of a scan.

use std::path::Path;

use httomo_api::{Place, SideOutputs};
use httomo_kernels::buffer::Buffer;
use parking_lot::Mutex;

use super::device::{OpenDevice, PlannedJob, plan_for_device};
use super::job::{JobSpec, initial_state};
use super::supervisor::Setup;
use super::{Job, PlanOptions, Runner};
use crate::base::error::{FileResult, Result};
use crate::base::size::GIB;
use crate::cluster::Share;
use crate::execute::RoleCache;
use crate::output::RunFolder;
use crate::pipeline::{Findings, Text};
use crate::registry::Registry;
use crate::scan::{Arrays, Opened};

/// The tables and scratch of a few methods at full width. No more than a quarter of the free memory is taken.
const MOST_KEPT_BYTES: usize = 2 * GIB;

/// What one call leaves for the next.
pub struct Reuse {
    roles: RoleCache,
    /// A call holds the lock for as long as it may use the device.
    device: Mutex<Option<OpenDevice>>,
}

impl Default for Reuse {
    fn default() -> Self {
        let free = Share::for_ranks(1).map_or(0, |share| share.memory);
        Self { roles: RoleCache::new(MOST_KEPT_BYTES.min(free / 4)), device: Mutex::default() }
    }
}

/// What a method has made of its arrays.
pub struct Returned {
    /// A map's result, one slice after another.
    pub array: Option<(Place, Buffer<u8>)>,
    pub side_outputs: SideOutputs,
}

impl Runner<'_> {
    /// Applies the one step that follows the loader in `text`. It is for a lone process.
    pub fn call(&self, text: &Text, arrays: &Arrays, options: &PlanOptions, reuse: &Reuse) -> Result<Returned> {
        let (share, registry) = (Share::of(self.cluster)?, Registry::builtin());
        let spec = options.job_spec(text, None, &share, 1, &registry);
        let mut kept = options.device.may_use_one().then(|| reuse.device.lock());
        let open = |info, _: &Job| match kept.as_deref_mut() {
            Some(Some(open)) if open.is(&info) => Ok(open.clone()),
            kept => {
                reuse.roles.forget_device();
                OpenDevice::open(info).inspect(|open| kept.into_iter().for_each(|kept| *kept = Some(open.clone())))
            }
        };
        let plan = |spec: &JobSpec<'_>| Job::of_call(spec.parse(&registry), arrays, spec);
        let PlannedJob { job, device } =
            plan_for_device(&options.device, &spec, plan, self.cluster, &share, Some(open))?;
        job.notes.iter().for_each(|(importance, note)| self.events.say(*importance, note));

        // It stays empty, unless data that is stored between two passes does not fit in memory.
        let scratch = tempfile::tempdir().cannot("make a folder in", &std::env::temp_dir())?;
        let folder = RunFolder::create(scratch.path(), Some(Path::new("")), self.cluster)?;
        let setup = Setup {
            device: device.as_ref().map(|open| &open.device),
            roles: Some(&reuse.roles),
            ..Setup::unrecorded(&folder, options.limits.own_threads(&share))
        };
        let returned = self.execute(&setup, |executor| {
            let (plan, step) = (job.plans()[0], &job.pipeline.written[0]);
            let mut state = initial_state(&job.opened, plan, Findings::new(), executor)?;
            let array = executor.run(plan, &*job.opened.source, &mut state)?.array;
            Ok(Returned { array, side_outputs: step.declared_outputs(&state.findings).unwrap_or_default() })
        })?;
        // The driver would otherwise keep the time of every kernel.
        device.as_ref().map(OpenDevice::take_kernel_times).transpose()?;
        Ok(returned)
    }

    /// Opens the scan at `input` with the loader of `text`, and reads no more than a few rows of it.
    pub fn open(&self, text: &Text, input: &Path) -> Result<Opened> {
        let registry = Registry::builtin();
        let spec = PlanOptions::default().job_spec(text, Some(input), &Share::of(self.cluster)?, 1, &registry);
        let opened = spec.open_alone(&registry)?;
        opened.notes.iter().for_each(|(importance, note)| self.events.say(*importance, note));
        Ok(opened)
    }
}
