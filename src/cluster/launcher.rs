//! What the environment says about how this process was started.

use std::process::Command;

use crate::base::error::{Problem, Result};

/// Set by Open MPI's launcher, by PMIx and by MPICH's. Without one, starting MPI only costs time.
const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"];
/// The innermost launcher first: under Slurm, mpirun starts its own daemons with srun.
const SIZE_VARIABLES: [(&str, &str); 3] = [
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun"),
    ("PMI_SIZE", "MPICH's launcher or srun"),
    ("SLURM_STEP_NUM_TASKS", "srun"),
];

pub fn is_launched() -> bool {
    RANK_VARIABLES.iter().any(|name| std::env::var_os(name).is_some())
}

/// Fails if more processes were started than have joined, since each would do the whole run.
pub fn require_all(joined: usize, library: impl FnOnce() -> String) -> Result<()> {
    let stated = |(name, launcher)| Some((std::env::var(name).ok()?.parse::<usize>().ok()?, name, launcher));
    match SIZE_VARIABLES.into_iter().find_map(stated) {
        Some((started, name, launcher)) if started > joined => Err(Problem::new(format!(
            "{launcher} has started {started} processes, but they cannot work together: this program is built {}",
            library()
        ))
        .help(format!(
            "Use the launcher of the MPI that the program is built with; srun needs --mpi=pmix or --mpi=pmi2. \
             If each process is meant to be a run of its own, unset {name}."
        ))
        .into()),
        _ => Ok(()),
    }
}

/// Makes a child process one that no launcher has started.
pub fn disown(command: &mut Command) -> &mut Command {
    let names = RANK_VARIABLES.into_iter().chain(SIZE_VARIABLES.map(|(name, _)| name));
    // MPI would look for the launcher with these, if the child started it.
    let is_mpi = |name: &String| ["OMPI_", "PMIX_", "PMI_"].iter().any(|prefix| name.starts_with(prefix));
    let of_mpi = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_mpi);
    names.map(str::to_owned).chain(of_mpi).fold(command, |command, name| command.env_remove(name))
}

/// After an abort, Open MPI's mpirun waits for every node to answer, which one that is cut off never
/// does. Told twice to end, it gives that up. Does nothing unless this process is mpirun's own child.
pub fn end_mpirun() {
    const BETWEEN_SIGNALS: std::time::Duration = std::time::Duration::from_millis(500);
    let Some(parent) = rustix::process::getppid().filter(|_| started_by_mpirun()) else { return };
    let name = std::fs::read_to_string(format!("/proc/{}/comm", parent.as_raw_nonzero())).unwrap_or_default();
    if ["mpirun", "mpiexec", "orterun", "prterun"].iter().any(|launcher| name.starts_with(launcher)) {
        while rustix::process::getppid() == Some(parent) {
            rustix::process::kill_process(parent, rustix::process::Signal::TERM).ok();
            std::thread::sleep(BETWEEN_SIGNALS);
        }
    }
}

/// False if mpirun's output is not a terminal. A rank's own is one even in a batch job.
pub fn launcher_has_terminal() -> bool {
    if !started_by_mpirun() {
        return true;
    }
    let target = std::fs::read_link(format!("/proc/{}/fd/1", std::os::unix::process::parent_id())).unwrap_or_default();
    target.starts_with("/dev/pts") || target.to_string_lossy().starts_with("/dev/tty")
}

/// Then the parent process may use what the job may. Slurm's daemon may use more.
pub fn started_by_mpirun() -> bool {
    std::env::var_os("OMPI_COMM_WORLD_SIZE").is_some()
}
