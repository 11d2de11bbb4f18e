//! `run`: all ranks plan and agree, and only then is anything written.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use clap::error::ErrorKind;
use parking_lot::Mutex;

use super::failure::Failure;
use super::monitoring::Monitoring;
use super::options::Options;
use super::premises::{Address, Premises, Resume};
use super::progress::Progress;
use super::watch::Watch;
use super::{log, print, sentinels};
use crate::base::error::{Error, FileResult, Result, guarded};
use crate::cluster::{self, Cluster, Share};
use crate::execute::{self, Executor, Observer};
use crate::job::Job;
use crate::pipeline::Text;
use crate::record::{Identity, Record};
use crate::report::Report;

const USAGE: &str = "httomo-rs run PIPELINE [--input SCAN] [--output DIR] [OPTIONS]\n       httomo-rs run INPUT PIPELINE OUT_DIR [OPTIONS]";
const SYSLOG_PORT: u16 = 514;

/// Run a pipeline, alone or under mpirun
#[derive(clap::Args)]
#[command(override_usage = USAGE)]
pub struct Run {
    /// PIPELINE, or HTTomo's INPUT PIPELINE OUT_DIR
    #[arg(value_name = "PATHS", required = true)]
    paths: Vec<PathBuf>,
    /// The scan [default: the loader's `input`]
    #[arg(long, value_name = "SCAN")]
    input: Option<PathBuf>,
    /// Where to make the run folder [default: the current folder]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The run folder's name [default: DD-MM-YYYY_HH_MM_SS_output]
    #[arg(long, value_name = "NAME")]
    output_folder_name: Option<PathBuf>,
    /// Finish an interrupted run: the one in the named folder, or else the latest like this one
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    settings: Settings,
}

/// The options of a run that do not say what to run or where to.
#[derive(clap::Args)]
pub struct Settings {
    /// An existing folder for data that does not fit in memory; it may be local to each node [default: the run folder]
    #[arg(long, value_name = "DIR", help_heading = "Resources")]
    reslice_dir: Option<PathBuf>,
    #[command(flatten)]
    pub options: Options,
    /// End the run when a rank has given no sign of life for this long; 0 waits for ever
    #[arg(long, value_name = "SECONDS", default_value_t = sentinels::PEER_TIMEOUT, help_heading = "Resources")]
    pub peer_timeout: u32,

    #[command(flatten)]
    pub monitoring: Monitoring,
    /// Also send the debug log to this host, as GELF over TCP
    #[arg(long, value_name = "HOST", help_heading = "Monitoring")]
    syslog_host: Option<String>,
    /// The port on that host [default: 514]
    #[arg(long, value_name = "PORT", help_heading = "Monitoring")]
    syslog_port: Option<u16>,

    /// Has no effect: every method runs on the CPU
    #[arg(long, value_name = "ID", allow_negative_numbers = true, help_heading = "For HTTomo's job scripts")]
    gpu_id: Option<i64>,
    /// Always on: a failure ends every rank
    #[arg(long, help_heading = "For HTTomo's job scripts")]
    mpi_abort_hook: bool,
}

/// What to run, and where to.
pub struct Errand<'a> {
    pub pipeline: &'a Path,
    pub input: Option<&'a Path>,
    pub parent: &'a Path,
    pub name: Option<&'a Path>,
    pub resume: Resume,
}

/// A job that every rank has planned, and the places that it writes to.
struct Ready {
    job: Job,
    identity: Identity,
    share: Share,
    premises: Premises,
    progress: Arc<Progress>,
}

impl Run {
    pub fn run(&self) -> Result<(), Failure> {
        let (input, pipeline, parent) = self.paths();
        let resume = if self.resume { Resume::Strictly } else { Resume::Never };
        self.settings.run(&Errand { pipeline, input, parent, name: self.output_folder_name.as_deref(), resume })
    }

    /// The scan, the pipeline and the parent of the run folder.
    fn paths(&self) -> (Option<&Path>, &Path, &Path) {
        match (&self.paths[..], &self.input, &self.output) {
            ([pipeline], input, output) => (input.as_deref(), pipeline, output.as_deref().unwrap_or(Path::new(""))),
            ([input, pipeline, parent], None, None) => (Some(input), pipeline, parent),
            _ => clap::Error::raw(ErrorKind::WrongNumberOfValues, format!("`run` has two forms:\n       {USAGE}\n"))
                .exit(),
        }
    }
}

impl Settings {
    pub fn run(&self, errand: &Errand<'_>) -> Result<(), Failure> {
        let cluster = cluster::join()?;
        let outcome = cluster.agree(self.options.text(errand.pipeline)).map_err(Failure::from).and_then(|text| {
            let ready = self.prepare(&text, errand, &*cluster).map_err(Failure::about(&text))?;
            match &ready.premises.record {
                Some(record) => self.execute(&ready, record, &text, &*cluster),
                None if cluster.is_root() => {
                    print(format_args!("The run in {} is already finished.", ready.premises.folder.path().display()));
                }
                None => {}
            }
            Ok(())
        });
        outcome.map_err(|failure| failure.shown_once(&*cluster))
    }

    /// Fails on all ranks or on none.
    fn prepare(&self, text: &Text, errand: &Errand<'_>, cluster: &dyn Cluster) -> Result<Ready> {
        let share = Share::of(cluster)?;
        let registry = cluster.agree(self.options.registry(text, &share))?.agree(cluster)?;
        let order = self.options.order(text, errand.input, &share, cluster.size(), &registry);
        let job = cluster.agree(guarded(|| Job::new(order.parse(&registry), &order)))?;
        let seen = cluster.share(&(crc32c::crc32c(text.content.as_bytes()), job.opened.scan.shape))?;
        if let Some(rank) = seen.iter().position(|other| *other != seen[0]) {
            return Err(Error::new(format!("rank {rank} sees another pipeline or scan than rank 0 does")));
        }
        let identity = cluster.on_root(|| Ok(job.identity(&order)))?;
        let &Errand { parent, name, resume, .. } = errand;
        let address = Address { parent, name, scratch: self.reslice_dir.as_deref(), resume };
        let premises = address.take(&job, &identity, &share, cluster)?;
        let folder = &premises.folder;
        cluster.on_root(|| self.monitoring.check_files(&job))?;
        cluster.on_root(|| copy_pipeline(&job, text, folder.path()))?;
        let progress = Arc::new(Progress::new(cluster.is_root()));
        let syslog = self.syslog_host.as_deref().map(|host| (host, self.syslog_port.unwrap_or(SYSLOG_PORT)));
        cluster.agree(log::start(folder.path(), cluster.rank(), progress.clone(), syslog))?;
        Ok(Ready { job, identity, share, premises, progress })
    }

    /// Returns only if the run succeeds.
    fn execute(&self, ready: &Ready, record: &Record, text: &Text, cluster: &dyn Cluster) {
        let Ready { job, identity, share, premises: Premises { folder, scratch, warnings, .. }, progress } = ready;
        let started = Instant::now();
        if cluster.is_root() {
            tracing::info!("{}{}", log::OPENING, folder.path().join(log::USER_LOG).display());
            tracing::debug!(
                "httomo-rs {}, started as {:?}",
                env!("CARGO_PKG_VERSION"),
                std::env::args_os().collect::<Vec<_>>()
            );
            job.notes.iter().for_each(|(importance, note)| execute::log(*importance, note));
            self.notices(job, share, cluster).chain(warnings.clone()).for_each(|notice| tracing::warn!("{notice}"));
        }
        let timings = self.monitoring.needs_timings(job).then(Mutex::default);
        let watch = Watch {
            cluster,
            folder,
            record: Some(record),
            text,
            progress,
            timings,
            ledger: Default::default(),
            has_failed: false.into(),
        };
        let executor = Executor {
            cluster,
            observer: &watch,
            folder,
            scratch,
            threads: self.options.limits.threads.unwrap_or(share.threads),
            record: Some(record),
            provenance: &|findings| job.provenance(findings),
        };
        let work = || {
            let (outcome, earlier) = (job.run(&executor)?, record.past.attempts);
            let warnings = if cluster.is_root() { log::warnings(folder.path(), earlier + 1) } else { Vec::new() };
            let seconds = started.elapsed().as_secs_f64();
            Report { job, text, outcome, warnings, is_resumed: earlier > 0, seconds }.write(
                &watch.ledger,
                folder,
                cluster,
            )?;
            record.close(identity, folder.completed(), cluster)?;
            let seconds = started.elapsed().as_secs_f64();
            tracing::info!("Pipeline finished. Took {seconds:.3}s");
            match &watch.timings {
                Some(timings) => self.monitoring.report(&(std::mem::take(&mut *timings.lock()), seconds), cluster),
                None => Ok(()),
            }
        };
        sentinels::around(&watch, self.peer_timeout, || guarded(work).unwrap_or_else(|error| watch.fail(error)));
    }

    fn notices(&self, job: &Job, share: &Share, cluster: &dyn Cluster) -> impl Iterator<Item = String> {
        let idle_cores = (share.bound_cores < share.launcher_cores).then(|| {
            format!(
                "the launcher has bound the ranks to {} of this node's {} cores, and the rest stay idle; start mpirun with --bind-to none",
                share.bound_cores, share.launcher_cores
            )
        });
        let unused = [
            (
                self.peer_timeout > 0 && cluster.size() > 1 && !cluster.has_pulse(),
                "--peer-timeout has no effect: this MPI library lacks MPI_THREAD_MULTIPLE",
            ),
            (self.gpu_id.is_some(), "--gpu-id has no effect: the run is on the CPU"),
            (
                self.syslog_port.is_some() && self.syslog_host.is_none(),
                "--syslog-port has no effect without --syslog-host",
            ),
        ];
        unused
            .into_iter()
            .chain(self.monitoring.unused(job))
            .filter(|&(applies, _)| applies)
            .map(|(_, notice)| notice)
            .chain(self.options.notice())
            .map(str::to_owned)
            .chain(idle_cores)
    }
}

fn copy_pipeline(job: &Job, text: &Text, folder: &Path) -> Result<()> {
    let path = folder.join(text.name().file_name().unwrap_or("pipeline.yaml".as_ref()));
    // Running an earlier copy, or into the pipeline's own folder, must not rewrite the original.
    let original = text.path.as_ref().and_then(|original| fs::canonicalize(original).ok());
    if original.is_some() && original == fs::canonicalize(&path).ok() {
        return Ok(());
    }
    fs::write(&path, job.pipeline.filled_in(text, job.input.as_deref())?).cannot("write", &path)
}
