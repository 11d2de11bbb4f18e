//! `run --follow`: waiting for a scan to be complete. Rank 0 takes in its frames meanwhile, and the run that follows is
//! an ordinary one, so it gives the same bits.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::job::JobSpec;
use super::{Resume, RunRequest, Runner};
use crate::base::error::{Error, Problem, Result};
use crate::base::events::{Event, Events};
use crate::cluster::Share;
use crate::execute::thread_pool;
use crate::output::RunFolder;
use crate::pipeline::{LoaderStep, Step};
use crate::record::RecordFolder;
use crate::registry::Registry;
use crate::report::{Found, LivePage, Logs, REPORT_FILE, Status, Summary, refuse_foreign_results, write_results};
use crate::scan::{Arrivals, Decoded, Progress, is_images};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// How often the number of frames is logged.
const COUNT_INTERVAL: Duration = Duration::from_secs(10);

/// A scan that is complete.
pub(super) struct Followed {
    /// With the name of the run folder.
    pub request: RunRequest,
    pub decoded: Option<Decoded>,
    /// On rank 0, once there is a run folder.
    waiting: Option<Waiting>,
}

/// What all ranks do after a look.
#[derive(Serialize, Deserialize)]
enum Next {
    Look,
    Sleep,
    /// With so many frames decoded.
    Run(usize),
}

/// What rank 0 keeps while it waits.
struct Waiting {
    scan: PathBuf,
    folder: RunFolder,
    logs: Logs,
    summary: Summary,
    centre: Option<f64>,
    arrivals: Arrivals,
    /// Whether the folder has the results of an earlier run.
    is_reused: bool,
    /// What it has last said that it waits for.
    reason: String,
    /// When a frame last came, the report was last written, and the number of frames was last logged.
    grown: Instant,
    reported: Option<Instant>,
    counted: Instant,
}

impl Runner<'_> {
    /// Returns when the scan is complete, or fails once no frame has come for `timeout`. All ranks call this.
    pub(super) fn follow(
        &self,
        request: &RunRequest,
        timeout: Duration,
        share: &Share,
        registry: &Registry,
    ) -> Result<Followed> {
        let (cluster, text) = (self.cluster, &request.pipeline);
        let spec = request.options.job_spec(text, request.input.as_deref(), share, cluster.size(), registry);
        let parsed = spec.parse(registry);
        let (loader, mut followed) =
            (parsed.loader, Followed { request: request.clone(), decoded: None, waiting: None });
        Error::unless_any(parsed.problems, ())?;
        let Some((scan, loader)) = loader.as_ref().and_then(|loader| Some((spec.scan_path(loader)?, loader))) else {
            followed.request.warnings.push("--follow has no effect, since the scan is no file".to_owned());
            return Ok(followed);
        };
        if is_images(&scan) {
            let problem = Problem::new(format!("--follow needs an HDF5 file, and {} is none", scan.display()));
            return Err(problem.help("`watch` takes other scans once they stop changing.".to_owned()).into());
        }
        let look = || loader.loader.follow(&spec.request([0; 2]), &mut Arrivals::default());
        if cluster.on_root(|| Ok(look().is_ok_and(|progress| progress == Progress::Complete)))? {
            return Ok(followed);
        }

        let folder = RunFolder::create(&request.output, request.folder_name.as_deref(), cluster)?;
        let mut record = RecordFolder::of(folder.path());
        followed.request.folder_name = request.folder_name.clone().or(folder.path().file_name().map(PathBuf::from));
        // What the folder holds cannot be of a scan that is still growing.
        followed.request.resume = Resume::Never;
        let pool = cluster.agree(thread_pool(request.options.limits.own_threads(share)))?;
        cluster.on_root(|| {
            record.lock()?;
            followed.waiting = Some(Waiting::start(scan, folder, &record, &spec, &parsed.steps)?);
            Ok(())
        })?;
        self.events.send(&Event::WorkStarted);
        let frames = loop {
            let stop = cluster.share(&self.cancel.error())?.into_iter().flatten().next();
            let mut look = || {
                followed.waiting.as_mut().map_or(Ok(Next::Look), |it| it.look(loader, &spec, timeout, &*self.events))
            };
            match stop.map_or_else(|| cluster.on_root(|| pool.install(&mut look)), Err) {
                Ok(Next::Look) => {}
                Ok(Next::Sleep) => std::thread::sleep(POLL_INTERVAL),
                Ok(Next::Run(frames)) => break frames,
                Err(error) => {
                    followed.fail(&error, self);
                    return Err(error);
                }
            }
        };
        followed.decoded = (frames > 0).then(|| Decoded { path: record.decoded_frames(), frames });
        Ok(followed)
    }
}

impl Followed {
    /// Leaves the reason in the run folder, if that has been made.
    pub fn fail(&self, error: &Error, runner: &Runner<'_>) {
        let Some(waiting) = self.waiting.as_ref().filter(|waiting| waiting.may_write()) else { return };
        let status = if runner.cancel.error().is_some() { Status::Interrupted(error) } else { Status::Failed(error) };
        waiting.logs.send(&Event::Failed(error.clone()));
        write_results(waiting.folder.path(), status, &waiting.summary).ok();
        waiting.report(&format!("The run has ended: {error}"), false).ok();
    }
}

impl Waiting {
    fn start(
        scan: PathBuf,
        folder: RunFolder,
        record: &RecordFolder,
        spec: &JobSpec<'_>,
        steps: &[Step],
    ) -> Result<Self> {
        folder.check_free(REPORT_FILE)?;
        refuse_foreign_results(folder.path())?;
        let (mut arrivals, now) = (Arrivals::default(), Instant::now());
        arrivals.keep(record.decoded_frames(), spec.resources.budget.saturating_sub(spec.resources.held) / 2);
        Ok(Self {
            scan,
            is_reused: Found::in_folder(folder.path()).is_some(),
            logs: Logs::open(folder.path(), 0)?,
            folder,
            summary: Summary::of(steps),
            centre: steps.iter().find_map(|step| step.value(step.info.centre_parameter?)?.as_f64()),
            arrivals,
            reason: String::new(),
            grown: now,
            reported: None,
            counted: now,
        })
    }

    fn look(
        &mut self,
        loader: &LoaderStep,
        spec: &JobSpec<'_>,
        timeout: Duration,
        events: &dyn Events,
    ) -> Result<Next> {
        let (before, had_problem) = (self.arrivals.frames, self.arrivals.problem.is_some());
        let progress = loader.loader.follow(&spec.request([0; 2]), &mut self.arrivals);
        let both = |event: &Event| [events, &self.logs].into_iter().for_each(|events| events.send(event));
        let (events, frames): (&dyn Events, _) = (&both, self.arrivals.frames);
        if let Some(problem) = self.arrivals.problem.as_ref().filter(|_| !had_problem) {
            events.warn(format!("frames are not decoded until the scan ends: {problem}"));
        }
        if frames != before || progress.as_ref().is_ok_and(|progress| *progress == Progress::Behind) {
            self.grown = Instant::now();
        }
        let (seconds, is_late) = (timeout.as_secs_f64(), self.grown.elapsed() > timeout);
        let run = Next::Run(self.arrivals.decoded().map_or(0, |decoded| decoded.frames));
        let reason = match &progress {
            Ok(Progress::Behind) => self.reason.clone(),
            Ok(Progress::Writing(path)) => format!("Waiting for more frames, or for {} to be closed", path.display()),
            Ok(Progress::Missing) if !is_late => "Waiting for the files that hold the missing frames".to_owned(),
            // The run says what is missing, or goes on if its loader allows that.
            Ok(Progress::Complete | Progress::Missing) => {
                events.info(format!("The scan has ended with {frames} frames"));
                return Ok(run);
            }
            // Reading can fail for a moment while the writer changes the file.
            Err(_) if frames > 0 && !is_late => self.reason.clone(),
            Err(error) => format!("Waiting until the scan can be read: {error}"),
        };
        if is_late {
            let problem = Problem::new(format!("no frame has come for {seconds} s, with {frames} so far. {reason}"));
            let help = "Raise --follow-timeout, or leave out --follow to use the frames that there are.";
            return Err(problem.help(help.to_owned()).into());
        }
        if reason != self.reason {
            events.info(format!("{reason}. It gives up after {seconds} s without a new frame"));
        }
        if self.reported.is_none() && self.may_write() {
            events.info(format!("The report so far is {}", self.folder.path().join(REPORT_FILE).display()));
        }
        if self.counted.elapsed() > COUNT_INTERVAL {
            events.info(format!("{frames} frames so far"));
            self.counted = Instant::now();
        }
        if self.may_write() && self.reported.is_none_or(|time| time.elapsed() > REPORT_INTERVAL) {
            self.report(&format!("{frames} frames have come. {reason}"), true)?.inspect(|warning| events.warn(warning));
            self.reported = Some(Instant::now());
        }
        self.reason = reason;
        Ok(if progress.is_ok_and(|progress| progress == Progress::Behind) { Next::Look } else { Next::Sleep })
    }

    /// An earlier run's report and status stay until the scan is there, since its name may be mistyped.
    fn may_write(&self) -> bool {
        !self.is_reused || self.arrivals.frames > 0
    }

    fn report(&self, state: &str, is_waiting: bool) -> Result<Option<String>> {
        let (scan, sinogram): (&Path, _) = (&self.scan, self.arrivals.sinogram.as_ref());
        self.folder.write(REPORT_FILE, LivePage { scan, state, is_waiting, sinogram, centre: self.centre })
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        std::fs::remove_file(RecordFolder::of(self.folder.path()).decoded_frames()).ok();
    }
}
