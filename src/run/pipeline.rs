//! The run of a pipeline: all ranks plan and agree, and only then is anything written.

use std::sync::Arc;
use std::time::Instant;

use super::device::{OpenDevice, PlannedJob, plan_for_device};
use super::job::JobSpec;
use super::supervisor::Setup;
use super::workspace::Workspace;
use super::{Job, Outcome, RunRequest, Runner};
use crate::base::error::{Error, Result};
use crate::base::events::{Event, Events};
use crate::cluster::Share;
use crate::execute::Executor;
use crate::plugin::PluginLog;
use crate::record::{Identity, Record};
use crate::registry::Registry;
use crate::report::{Logs, REPORT_FILE, Recorder, Report, Spooled, Status, USER_LOG, write_results};
use crate::scan::Decoded;

/// A job that every rank has planned.
pub(super) struct PlannedRun<'a> {
    pub request: &'a RunRequest,
    pub job: Job,
    pub device: Option<OpenDevice>,
    pub identity: Identity,
    pub share: Share,
}

impl Runner<'_> {
    /// Runs a pipeline into a run folder.
    pub fn run(&self, request: &RunRequest) -> Result<Outcome> {
        let (cluster, share) = (self.cluster, Share::of(self.cluster)?);
        let recorder = Arc::new(Recorder::new(self.events.clone()));
        let registry = request.options.registry(&request.pipeline, &share, PluginLog::to(&recorder));
        let registry = cluster.agree(registry)?.agree(cluster)?;
        let followed = request.follow.map(|timeout| self.follow(request, timeout, &share, &registry)).transpose()?;
        let (request, decoded) = followed.as_ref().map_or((request, None), |it| (&it.request, it.decoded.as_ref()));
        let planned = self.plan(request, share, &registry, None, decoded);
        let planned = planned.inspect_err(|error| followed.iter().for_each(|it| it.fail(error, self)))?;
        self.run_planned(&planned, &recorder)
    }

    /// Fails on all ranks or on none. [`JobSpec`] explains `measured` and `decoded`.
    pub(super) fn plan<'r>(
        &self,
        request: &'r RunRequest,
        share: Share,
        registry: &Registry,
        measured: Option<&str>,
        decoded: Option<&Decoded>,
    ) -> Result<PlannedRun<'r>> {
        let (cluster, text) = (self.cluster, &request.pipeline);
        let spec = request.options.job_spec(text, request.input.as_deref(), &share, cluster.size(), registry);
        let spec = JobSpec { arrays: request.arrays.as_ref(), measured, decoded, ..spec };
        let open =
            |info, job: &Job| OpenDevice::open(info).and_then(|open| open.try_allocation(&job.plans()).map(|()| open));
        let plan = |spec: &JobSpec<'_>| Job::new(spec.parse(registry), spec);
        let PlannedJob { job, device } =
            plan_for_device(&request.options.device, &spec, plan, cluster, &share, Some(open))?;
        let pipeline = [&text.content].into_iter().chain(&text.settings);
        let checksum = pipeline.fold(0, |sum, part| crc32c::crc32c_append(sum, part.as_bytes()));
        let seen = cluster.share(&(checksum, job.opened.scan.shape))?;
        if let Some(rank) = seen.iter().position(|other| *other != seen[0]) {
            return Err(Error::new(format!("rank {rank} sees another pipeline or scan than rank 0 does")));
        }
        let identity = cluster.on_root(|| Ok(job.identity(&spec)))?;
        Ok(PlannedRun { request, job, device, identity, share })
    }

    fn run_planned(&self, run: &PlannedRun<'_>, recorder: &Recorder) -> Result<Outcome> {
        let PlannedRun { request, job, share, .. } = run;
        let workspace = Workspace::open(run, self.cluster)?;
        let folder = workspace.folder.path().to_owned();
        let Some(record) = &workspace.record else {
            return Ok(Outcome { folder, was_finished_before: true, monitor_text: None });
        };
        self.start_logs(run, &workspace, recorder)
            .inspect_err(|error| run.write_failed_results(&folder, error, self.cluster))?;
        let setup = Setup {
            folder: &workspace.folder,
            scratch: &workspace.scratch,
            threads: request.options.limits.own_threads(share),
            device: run.device.as_ref().map(|open| &open.device),
            peer_timeout: request.peer_timeout,
            provenance: &|findings| job.provenance(findings),
            record: Some(record),
            resume: request.resume,
            recorder: Some(recorder),
            roles: None,
        };
        let monitor_text = self.execute(&setup, |executor| run.execute(executor, record, recorder))?;
        Ok(Outcome { folder, was_finished_before: false, monitor_text })
    }

    /// Writes the files that a run starts with, and logs what is known so far. Fails on all ranks or on none.
    fn start_logs(&self, run: &PlannedRun<'_>, workspace: &Workspace, recorder: &Recorder) -> Result<()> {
        let (PlannedRun { request, job, .. }, cluster, folder) = (run, self.cluster, workspace.folder.path());
        let kept = cluster.on_root(|| {
            let Some(name) = run.pipeline_copy(folder) else { return Ok(None) };
            workspace.folder.write(&name, job.pipeline.filled_in(&request.pipeline, job.input.as_deref())?)
        })?;
        let mut logs = cluster.agree(Logs::open(folder, cluster.rank()))?;
        let mut warnings = self.warnings_of_options(run);
        warnings.extend(kept);
        if let Some((host, port)) = &request.syslog
            && let Err(error) = logs.connect(host, *port)
        {
            warnings.push(format!("the log is not sent to {host}:{port}: {error}"));
        }
        recorder.start(folder, logs, &job.pipeline.written, request.monitoring.needs_timings(job));
        let events: &dyn Events = recorder;
        events.send(&Event::RunStarted { folder: folder.to_owned() });
        if let Some(diagnosis) = &job.diagnosis {
            events.send(&Event::Diagnosed(diagnosis.clone()));
        }
        if cluster.is_root() {
            let arguments: Vec<_> = std::env::args_os().collect();
            events.info(format!("See the full log file at: {}", folder.join(USER_LOG).display()));
            events.debug(format!("httomo-rs {}, started as {arguments:?}", env!("CARGO_PKG_VERSION")));
            job.notes.iter().for_each(|(importance, note)| events.say(*importance, note));
            warnings.iter().chain(&workspace.warnings).for_each(|warning| events.warn(warning));
        }
        Ok(())
    }

    fn warnings_of_options(&self, PlannedRun { request, job, share, .. }: &PlannedRun<'_>) -> Vec<String> {
        let mut warnings = [request.warnings.clone(), request.monitoring.warnings(job)].concat();
        if request.peer_timeout > 0 && self.cluster.size() > 1 && !self.cluster.has_heartbeat() {
            warnings.push("--peer-timeout has no effect: this MPI library lacks MPI_THREAD_MULTIPLE".to_owned());
        }
        if share.bound_cores < share.launcher_cores {
            warnings.push(format!(
                "the launcher has bound the ranks to {} of this node's {} cores, and the rest stay idle; \
                 start mpirun with --bind-to none",
                share.bound_cores, share.launcher_cores
            ));
        }
        warnings
    }
}

impl PlannedRun<'_> {
    /// Runs the job and writes the files that it ends with. Gives the monitors' text, if any.
    fn execute(&self, executor: &Executor<'_>, record: &Record, recorder: &Recorder) -> Result<Option<Spooled>> {
        let (Self { request, job, identity, .. }, started) = (self, Instant::now());
        let (&Executor { cluster, events, .. }, folder) = (executor, executor.folder.path());
        let (findings, series) = job.run(executor)?;
        if let Some(device) = &self.device {
            events.send(&Event::KernelsTimed(device.take_kernel_times()?));
        }
        let mut summary = recorder.gather_summary(cluster)?;
        let report = Report {
            text: &request.pipeline,
            steps: &job.pipeline.written,
            parts: &job.pipeline.steps,
            starts_as_volume: job.opened.scan.is_volume(),
            notes: &job.notes,
            budget: job.plans().first().map(|plan| plan.resources.budget),
            findings: &findings,
            series: &series,
            summary: &summary,
            is_resumed: record.past.attempts > 0,
            seconds: started.elapsed().as_secs_f64(),
        };
        let kept =
            cluster.on_root(|| report.keep_slice(folder).and_then(|()| executor.folder.write(REPORT_FILE, &report)))?;
        if let (Some(warning), true) = (kept, cluster.is_root()) {
            summary.add_warning(&warning);
            events.warn(warning);
        }
        events.info(format!("The report is {}", folder.join(REPORT_FILE).display()));
        let monitor_text = match request.monitoring.needs_timings(job) {
            true => {
                let ranks = recorder.gather_timelines(started.elapsed().as_secs_f64(), cluster)?;
                request.monitoring.report(&ranks, folder, cluster)?
            }
            false => None,
        };
        executor.check_stop()?;
        cluster.on_root(|| write_results(folder, Status::Finished, &summary))?;
        record.close(identity, [&summary.outputs[..], &[REPORT_FILE.to_owned()]].concat(), cluster)?;
        cluster.on_root(|| Recorder::forget_warnings(folder))?;
        events.info(format!("Pipeline finished. Took {:.3}s", started.elapsed().as_secs_f64()));
        Ok(monitor_text)
    }
}
