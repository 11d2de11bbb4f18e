//! Starting the program in a folder of its own, and reading what it wrote.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use ndarray::{Array2, Array3};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::launcher::mpirun;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_httomo-rs");
/// Only a hang takes this long.
const TIMEOUT: Duration = Duration::from_secs(300);

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A loader entry for a simulated scan. Its axis is 3.5 columns right of the middle.
pub fn simulated([angles, rows, columns]: [usize; 3]) -> String {
    format!("- {{method: simulate, parameters: {{angles: {angles}, rows: {rows}, columns: {columns}}}}}\n")
}

/// A temporary working folder.
pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// Writes a scan of these frames, with lists that each have a path in its entry, units and values.
    pub fn write_nxtomo(&self, name: &str, frames: &Array3<f32>, lists: &[(&str, &str, Vec<f64>)]) {
        let file = h5().create(self.path(name)).unwrap();
        let text = |text: &str| ndarray::arr0(text.parse::<hdf5::types::VarLenUnicode>().unwrap());
        file.new_dataset_builder().with_data(frames).create("entry/instrument/detector/data").unwrap();
        file.new_dataset_builder().with_data(&text("NXtomo")).create("entry/definition").unwrap();
        for (path, units, values) in lists {
            let list = file.new_dataset_builder().with_data(values).create(&*format!("entry/{path}")).unwrap();
            list.new_attr_builder().with_data(&text(units)).create("units").unwrap();
        }
    }

    /// What a run has left in a folder.
    pub fn folder(&self, name: &str) -> Outcome {
        Outcome { code: None, text: String::new(), folder: self.path(name), peak_bytes: 0 }
    }

    /// The program, under mpirun if there are several ranks.
    pub fn command(&self, ranks: usize) -> Command {
        let mut command = if ranks > 1 { mpirun(ranks) } else { Command::new(PROGRAM) };
        if ranks > 1 {
            command.arg(PROGRAM);
        }
        command.current_dir(self.0.path());
        command
    }

    /// Runs it alone with arguments that are separated by spaces.
    pub fn call(&self, arguments: &str) -> Outcome {
        self.finish(self.command(1).args(arguments.split_whitespace()), "")
    }

    /// The command for `run`, on a pipeline's text, into the run folder `name`.
    pub fn run_command(&self, name: &str, pipeline: &str, ranks: usize, flags: &str) -> Command {
        let mut command = self.command(ranks);
        command.arg("run").arg(self.write(&format!("{name}.yaml"), pipeline));
        command.args(["--output-folder-name", name]).args(flags.split_whitespace());
        command
    }

    /// The same under the shell's `ulimit` with these arguments.
    pub fn limited(&self, limit: &str, command: &Command) -> Command {
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("ulimit {limit} && exec \"$@\""), "-"]).arg(command.get_program());
        shell.args(command.get_args()).current_dir(self.0.path());
        shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell
    }

    pub fn run(&self, name: &str, pipeline: &str, ranks: usize, flags: &str) -> Outcome {
        self.finish(&mut self.run_command(name, pipeline, ranks, flags), name)
    }

    /// Runs any command that writes to the run folder `name`.
    pub fn finish(&self, command: &mut Command, name: &str) -> Outcome {
        self.start(command, name).wait()
    }

    pub fn start(&self, command: &mut Command, name: &str) -> Running {
        let (log, path) = tempfile::NamedTempFile::new_in(self.0.path()).unwrap().keep().unwrap();
        let child = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        Running { child, log: path, folder: self.path(name) }
    }
}

pub struct Running {
    pub child: Child,
    log: PathBuf,
    pub folder: PathBuf,
}

impl Running {
    /// The process and its children, which are the ranks if it is mpirun.
    pub fn family(&self) -> Vec<u32> {
        fn with_children(pid: u32) -> Vec<u32> {
            let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
            let lists: Vec<String> =
                tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
            let children = lists
                .iter()
                .flat_map(|list| list.split_whitespace())
                .flat_map(|pid| with_children(pid.parse().unwrap()));
            std::iter::once(pid).chain(children).collect()
        }
        with_children(self.child.id())
    }

    /// Waits until `condition` holds, and gives false if the program ends first.
    pub fn reaches(&mut self, condition: impl Fn(&Path) -> bool) -> bool {
        let started = Instant::now();
        while !condition(&self.folder) {
            assert!(started.elapsed() < TIMEOUT, "{}", fs::read_to_string(&self.log).unwrap());
            if self.child.try_wait().unwrap().is_some() {
                return false;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        true
    }

    /// Signals its last rank, if that is still there.
    pub fn signal(&self, signal: Signal) {
        let last = self.family().into_iter().rfind(|&pid| high_water_mark(pid).is_some());
        last.and_then(|pid| Pid::from_raw(pid as i32)).map(|pid| kill_process(pid, signal));
    }

    pub fn wait(mut self) -> Outcome {
        let (started, mut peak_bytes) = (Instant::now(), 0);
        let status = loop {
            peak_bytes = self.family().into_iter().filter_map(high_water_mark).fold(peak_bytes, usize::max);
            if let Some(status) = self.child.try_wait().unwrap() {
                break status;
            }
            if started.elapsed() > TIMEOUT {
                self.child.kill().unwrap();
                panic!("still running after {TIMEOUT:?}:\n{}", fs::read_to_string(&self.log).unwrap());
            }
            std::thread::sleep(Duration::from_millis(10));
        };
        let text = String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned();
        Outcome { code: status.code(), text, folder: self.folder, peak_bytes }
    }
}

fn high_water_mark(pid: u32) -> Option<usize> {
    // Until it starts its own program, a child has the memory of the tests.
    fs::read_link(format!("/proc/{pid}/exe"))
        .ok()
        .filter(|program| program.file_name() == Path::new(PROGRAM).file_name())?;
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        1024 * status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))?
            .split_whitespace()
            .next()?
            .parse::<usize>()
            .ok()?,
    )
}

pub struct Outcome {
    pub code: Option<i32>,
    /// All that it printed.
    pub text: String,
    pub folder: PathBuf,
    /// The most memory that any rank had.
    pub peak_bytes: usize,
}

impl Outcome {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        phrases.iter().for_each(|phrase| assert!(self.text.contains(phrase), "no {phrase:?} in:\n{}", self.text));
        self
    }

    /// A clean error with these phrases.
    #[track_caller]
    pub fn refused(self, phrases: &[&str]) -> Self {
        assert!(self.code.is_some_and(|code| code != 0), "exit {:?}:\n{}", self.code, self.text);
        assert!(
            !["panicked", "internal error", "HDF5-DIAG"].iter().any(|trace| self.text.contains(trace)),
            "{}",
            self.text
        );
        self.says(phrases)
    }

    /// The names in a folder of the run that are not hidden, sorted.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.folder.join(folder)).into_iter().flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    }

    /// The one result file whose name holds `word`.
    #[track_caller]
    pub fn result(&self, word: &str) -> hdf5::File {
        let found: Vec<String> =
            self.files("").into_iter().filter(|name| name.contains(word) && name.ends_with(".h5")).collect();
        assert_eq!(found.len(), 1, "{word} among {:?}:\n{}", self.files(""), self.text);
        h5().open(self.folder.join(&found[0])).unwrap()
    }

    #[track_caller]
    pub fn volume(&self, word: &str) -> Array3<f64> {
        self.result(word).dataset("data").unwrap().read().unwrap()
    }

    pub fn read(&self, name: impl AsRef<OsStr>) -> String {
        fs::read_to_string(self.folder.join(name.as_ref())).unwrap()
    }

    pub fn results(&self) -> serde_json::Value {
        serde_json::from_str(&self.read("results.json")).unwrap()
    }

    pub fn tiff(&self, name: &str) -> Array2<f64> {
        use tiff::decoder::{Decoder, DecodingResult::*};
        let mut decoder = Decoder::new(File::open(self.folder.join(name)).unwrap()).unwrap();
        let (width, height) = decoder.dimensions().unwrap();
        let values = match decoder.read_image().unwrap() {
            U8(values) => values.into_iter().map(f64::from).collect(),
            U16(values) => values.into_iter().map(f64::from).collect(),
            F32(values) => values.into_iter().map(f64::from).collect(),
            _ => panic!("{name} has an unexpected type"),
        };
        Array2::from_shape_vec((height as usize, width as usize), values).unwrap()
    }
}

/// The L2 norm of the difference over that of the second values.
pub fn relative_error<'a>(pairs: impl IntoIterator<Item = (&'a f64, &'a f64)>) -> f64 {
    let (difference, norm) =
        pairs.into_iter().fold((0.0, 0.0), |(difference, norm), (a, b)| (difference + (a - b).powi(2), norm + b * b));
    f64::sqrt(difference / norm)
}

/// Opens HDF5 files without locks. A child that another test starts would inherit a lock, and hold it for a moment.
pub fn h5() -> hdf5::FileBuilder {
    let mut builder = hdf5::File::with_options();
    builder.fapl().file_locking(false);
    builder
}
