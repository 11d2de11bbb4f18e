//! `batch`: one pipeline over many scans. Each run is a process of its own, so that no failure
//! reaches the next; under mpirun, the ranks take turns at the scans.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::failure::Failure;
use super::options::count;
use super::premises::Resume;
use super::run::{Errand, Settings};
use super::{print, process, sentinels};
use crate::base::error::{Error, FileResult, Result};
use crate::cluster::{self, Cluster, Share};
use crate::record::Shelf;

/// Tells a child, which has the same arguments, which of the runs is its own.
const ITEM_VARIABLE: &str = "HTTOMO_RS_BATCH_ITEM";

/// Run a pipeline over many scans, skipping those that are finished
#[derive(clap::Args)]
pub struct Batch {
    /// The pipeline file
    pipeline: PathBuf,
    /// The scans
    #[arg(required = true)]
    scans: Vec<PathBuf>,
    /// Where to make the run folders, which are named for their scans [default: the current folder]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Cut each continuous acquisition into sub-scans of this many projections
    #[arg(long, value_name = "N", value_parser = count(u32::MAX.into()), conflicts_with = "continuous_scan_subset")]
    sub_scans: Option<usize>,
    /// Projections from the start of one sub-scan to that of the next [default: the length of one]
    #[arg(long, value_name = "N", value_parser = count(u32::MAX.into()), requires = "sub_scans")]
    sub_scan_step: Option<usize>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Item {
    /// Its place among the arguments.
    scan: usize,
    /// Its run folder.
    name: String,
    frames: Option<[u64; 2]>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Fate {
    Done { seconds: f64 },
    Skipped,
    Failed(String),
}

impl Batch {
    pub fn run(mut self) -> Result<(), Failure> {
        if let Some((item, limits)) =
            std::env::var(ITEM_VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok())
        {
            return self.run_own(&item, limits);
        }
        let cluster = cluster::join()?;
        self.supervise(&*cluster).map_err(|failure| failure.shown_once(&*cluster))
    }

    fn parent(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new(""))
    }

    fn run_own(&mut self, item: &Item, (threads, memory): (usize, usize)) -> Result<(), Failure> {
        process::end_with_parent();
        self.settings.options.confine(item.frames, threads, memory);
        self.settings.monitoring.confine(&self.parent().join(&item.name));
        self.settings.run(&Errand {
            pipeline: &self.pipeline,
            input: self.scans.get(item.scan).map(PathBuf::as_path),
            parent: self.parent(),
            name: Some(Path::new(&item.name)),
            resume: Resume::IfAlike,
        })
    }

    fn supervise(&self, cluster: &dyn Cluster) -> Result<(), Failure> {
        let (share, text) = (Share::of(cluster)?, cluster.agree(self.settings.options.text(&self.pipeline))?);
        let registry = cluster.agree(self.settings.options.registry(&text, &share))?.agree(cluster)?;
        let mut order = self.settings.options.order(&text, None, &share, 1, &registry);
        let parsed = order.parse(&registry);
        registry.end_worker();
        Error::unless_any(parsed.problems, ()).map_err(Failure::about(&text))?;
        if cluster.is_root() && self.settings.peer_timeout != sentinels::PEER_TIMEOUT {
            print("Warning: --peer-timeout has no effect in a batch, where each run is alone");
        }
        let items: Vec<(Item, Option<Error>)> = cluster.on_root(|| {
            let mut items = Vec::new();
            for (scan, name) in folder_names(&self.scans).into_iter().enumerate() {
                let whole = Item { scan, name, frames: None };
                order.input = Some(&self.scans[scan]);
                match self.sub_scans.zip(parsed.loader.as_ref()) {
                    None => items.push((whole, None)),
                    Some((length, loader)) => {
                        match order.open(loader, None).and_then(|it| self.cut(&whole, &it.frames, length)) {
                            Ok(parts) => items.extend(parts.into_iter().map(|part| (part, None))),
                            Err(error) => items.push((whole, Some(error))),
                        }
                    }
                }
            }
            Ok(items)
        })?;
        let own =
            items.iter().enumerate().skip(cluster.rank()).step_by(cluster.size()).map(|(index, (item, error))| {
                print(format_args!("Run {} of {}: {}", index + 1, items.len(), item.name.escape_debug()));
                let fate = error.clone().map_or_else(|| self.start(item, &share, cluster.size() == 1), Err);
                (index, fate.unwrap_or_else(|error| Fate::Failed(error.to_string())))
            });
        let mut fates = cluster.share(&own.collect::<Vec<_>>())?.concat();
        fates.sort_by_key(|&(index, _)| index);
        if cluster.is_root() {
            print(table(&fates.iter().map(|(index, fate)| (items[*index].0.name.as_str(), fate)).collect::<Vec<_>>()));
        }
        match fates.iter().filter(|(_, fate)| matches!(fate, Fate::Failed(_))).count() {
            0 => Ok(()),
            failed => Err(Error::new(format!("{failed} of {} runs failed", items.len())).into()),
        }
    }

    /// The sub-scans of a scan whose projections are these of its `frames`.
    fn cut(&self, whole: &Item, frames: &[usize], length: usize) -> Result<Vec<Item>> {
        let step = self.sub_scan_step.unwrap_or(length);
        let Some(spare) = frames.len().checked_sub(length) else {
            return Err(Error::new(format!("it has {} projections, and a sub-scan needs {length}", frames.len())));
        };
        if spare % step > 0 {
            print(format_args!("Warning: {} ends with {} projections that fill no sub-scan", whole.name, spare % step));
        }
        let part = |(number, part): (usize, &[usize])| Item {
            name: format!("{}_{number:04}", whole.name),
            frames: Some([part[0] as u64, part[length - 1] as u64 + 1]),
            ..*whole
        };
        Ok(frames.windows(length).step_by(step).enumerate().map(part).collect())
    }

    fn start(&self, item: &Item, share: &Share, is_shown: bool) -> Result<Fate> {
        let (program, started) = (std::env::current_exe().cannot("find", Path::new("httomo-rs"))?, Instant::now());
        let shelf = Shelf::of(&self.parent().join(&item.name));
        let labelled = shelf.labelled();
        let output = cluster::disown(&mut Command::new(&program))
            .args(std::env::args_os().skip(1))
            .env(ITEM_VARIABLE, serde_json::json!([item, [share.threads, share.memory]]).to_string())
            .stdout(if is_shown { Stdio::inherit() } else { Stdio::null() })
            .output()
            .cannot("start", &program)?;
        let errors = String::from_utf8_lossy(&output.stderr);
        std::io::Write::write_all(&mut std::io::stderr(), errors.as_bytes()).ok();
        let reason = errors.lines().find_map(|line| Some(line.split_once("Error: ")?.1.to_owned()));
        Ok(match output.status.success() {
            true if shelf.labelled() == labelled => Fate::Skipped,
            true => Fate::Done { seconds: started.elapsed().as_secs_f64() },
            false => Fate::Failed(reason.unwrap_or(output.status.to_string())),
        })
    }
}

/// Each scan's name without its extension, after as many of its folders as tell it from the others.
fn folder_names(scans: &[PathBuf]) -> Vec<String> {
    let name = |scan: &Path, depth: usize| {
        let whole = scan.canonicalize().ok().filter(|_| scan.file_name().is_none()).unwrap_or(scan.to_owned());
        let path = if depth == 1 && !whole.is_dir() { whole.with_extension("") } else { whole };
        let mut parts: Vec<_> = path.iter().rev().take(depth).map(|part| part.to_string_lossy()).collect();
        parts.reverse();
        let plain = |letter: char| if letter.is_alphanumeric() || "-.+".contains(letter) { letter } else { '_' };
        parts.join("_").chars().map(plain).collect::<String>().trim_start_matches(['_', '.']).to_owned() + "_output"
    };
    let distinct = |scan: &PathBuf| {
        let deepest = scan.iter().count().max(1) + 1;
        let is_clear =
            |&depth: &usize| scans.iter().all(|other| other == scan || name(other, depth) != name(scan, depth));
        match (1..=deepest).find(is_clear) {
            Some(depth) => name(scan, depth),
            None => format!("{:08x}_{}", crc32c::crc32c(scan.as_os_str().as_encoded_bytes()), name(scan, 1)),
        }
    };
    scans.iter().map(distinct).collect()
}

fn table(rows: &[(&str, &Fate)]) -> String {
    let width = rows.iter().map(|(name, _)| name.chars().count()).fold("Run folder".len(), usize::max);
    let line = |(name, fate): &(&str, &Fate)| match fate {
        Fate::Done { seconds } => format!("{name:width$}  done in {seconds:.1} s"),
        Fate::Skipped => format!("{name:width$}  skipped: it was finished before"),
        Fate::Failed(reason) => format!("{name:width$}  FAILED: {reason}"),
    };
    format!("\n{:width$}  Outcome\n{}", "Run folder", rows.iter().map(line).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn scans_of_one_name_get_different_folders() {
        let scans = ["a/1.nxs", "b/1.nxs", "b/2.nxs", "b/2.h5", "x y.h5", "x_y.h5"].map(Into::into);
        let names = super::folder_names(&scans);
        assert_eq!(names[..4], ["a_1.nxs_output", "b_1.nxs_output", "b_2.nxs_output", "b_2.h5_output"]);
        assert!(names[4] != names[5] && names[4].ends_with("x_y_output"));
        assert_eq!(super::folder_names(&scans[..1]), ["1_output"]);
    }
}
