//! Planning a job for the device that was asked for. Only `auto` falls back to the CPU, and only here.

use httomo_api::Importance;
use httomo_device::opencl::DeviceInfo;

use super::{DeviceChoice, DeviceRequest, OpenDevice};
use crate::base::error::{Error, Result, guarded};
use crate::base::size::MIB;
use crate::cluster::{Cluster, Share, process_memory};
use crate::plan::DeviceBudget;
use crate::run::job::{Job, JobSpec};

/// A job that every rank has planned.
pub struct PlannedJob {
    pub job: Job,
    /// This rank's device, unless the job runs on the CPU or is only looked at.
    pub device: Option<OpenDevice>,
}

/// Plans a job on all ranks, and fails on all or on none. `spec` has no device yet. Without a way to `open` one, it is
/// only planned, for ranks with the `share` on this node.
pub fn plan_for_device(
    request: &DeviceRequest,
    spec: &JobSpec<'_>,
    plan: impl Fn(&JobSpec<'_>) -> Result<Job>,
    cluster: &dyn Cluster,
    share: &Share,
    open: Option<impl FnOnce(DeviceInfo, &Job) -> Result<OpenDevice>>,
) -> Result<PlannedJob> {
    let plan_with = |device: Option<DeviceBudget>, driver_bytes: usize| {
        let mut spec = spec.clone();
        (spec.resources.device, spec.resources.held) = (device, spec.resources.held + driver_bytes);
        cluster.agree(guarded(|| plan(&spec)))
    };
    if !request.may_use_one() {
        let mut job = plan_with(None, 0)?;
        job.notes.extend(request.notes_for_cpu());
        return Ok(PlannedJob { job, device: None });
    }

    let resident = || process_memory("VmRSS:").unwrap_or(0);
    let before = resident();
    let assigned = match open {
        Some(open) => request.assign(cluster, share).map(|it| (it.budget, Some((it.info, open)))),
        None => request.for_ranks(share.ranks_on_node).map(|budget| (budget, None)),
    };
    // It is no fault that a machine has no GPU, unless the user has named one.
    let is_expected = assigned.is_err() && request.gpu_id.is_none();
    let on_device = assigned.and_then(|(budget, to_open)| {
        let (mixed, driver_bytes) = (mixture_warning(&budget), budget.driver_bytes);
        let mut job = plan_with(Some(budget), driver_bytes)?;
        job.notes.extend(mixed.map(|warning| (Importance::Warning, warning)));
        let device = cluster.agree(guarded(|| {
            let device = to_open.map(|(info, open)| open(info, &job)).transpose()?;
            device.iter().try_for_each(|device| device.verify(&job.plans())).map(|()| device)
        }))?;
        Ok(PlannedJob { job, device })
    });
    match on_device {
        Err(reason) if request.choice() == DeviceChoice::Auto => {
            // A driver that has been loaded stays in memory.
            let taken = cluster.share(&resident().saturating_sub(before))?.into_iter().max().unwrap_or(0);
            let mut job = plan_with(None, taken / MIB * MIB)?;
            job.notes.push(fallback_note(&reason, is_expected));
            Ok(PlannedJob { job, device: None })
        }
        outcome => outcome,
    }
}

fn mixture_warning(budget: &DeviceBudget) -> Option<String> {
    let models = budget.models.join("; ");
    (budget.models.len() > 1)
        .then(|| format!("the ranks have different devices or drivers, so the last bits depend on the split: {models}"))
}

fn fallback_note(reason: &Error, is_expected: bool) -> (Importance, String) {
    match is_expected {
        true => (Importance::Info, format!("No GPU was found, so the run is on the CPU: {reason}")),
        false => (Importance::Warning, format!("the run is on the CPU, since no GPU can be used: {reason}")),
    }
}
