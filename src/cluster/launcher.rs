//! What the environment says about how this process was started.

use std::process::Command;

use crate::base::error::{Problem, Result};

/// A program that starts ranks, and the variables in which it gives each its number and their count.
struct Launcher {
    name: &'static str,
    rank: &'static str,
    size: Option<&'static str>,
}

/// In a script of `sbatch`, a plain process has this rank variable too, but not the size.
const SRUN: Launcher = Launcher { name: "srun", rank: "SLURM_PROCID", size: Some("SLURM_STEP_NUM_TASKS") };
/// The innermost first: under Slurm, mpirun starts its own daemons with srun.
const LAUNCHERS: [Launcher; 7] = [
    Launcher { name: "Open MPI's mpirun", rank: "OMPI_COMM_WORLD_RANK", size: Some("OMPI_COMM_WORLD_SIZE") },
    Launcher { name: "MPICH's launcher or srun", rank: "PMI_RANK", size: Some("PMI_SIZE") },
    Launcher { name: "MPICH's launcher", rank: "PMI_ID", size: None },
    // It counts only the ranks on this node.
    Launcher { name: "Cray's PALS", rank: "PALS_RANKID", size: Some("PALS_LOCAL_SIZE") },
    Launcher { name: "Cray's aprun", rank: "ALPS_APP_PE", size: None },
    SRUN,
    Launcher { name: "a PMIx launcher", rank: "PMIX_RANK", size: None },
];
/// Slurm numbers a batch script and an interactive shell from here on, and the steps of srun from 0.
const FIRST_SPECIAL_STEP: usize = 0xffff_fff0;

/// Gives the number in a variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<usize>;

fn own_environment(name: &str) -> Option<usize> {
    std::env::var(name).ok()?.parse().ok()
}

impl Launcher {
    fn variables(&self) -> impl Iterator<Item = &'static str> {
        self.size.into_iter().chain([self.rank])
    }

    /// The fewest processes that it can have started, if its variables say anything of that.
    fn started(&self, number: Environment<'_>) -> Option<usize> {
        let (rank, mut size) = (number(self.rank), self.size.and_then(number));
        if self.rank == SRUN.rank && rank.is_some() && is_slurm_step(number) {
            size = size.or(number("SLURM_NTASKS"));
        }
        size.max(rank.filter(|&rank| rank > 0).map(|rank| rank.saturating_add(1)))
    }
}

fn is_slurm_step(number: Environment<'_>) -> bool {
    number("SLURM_STEP_ID").or(number("SLURM_STEPID")).is_some_and(|step| step < FIRST_SPECIAL_STEP)
}

/// How this process was started. Without a launcher, starting MPI only costs time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    Plain,
    /// As one of several tasks of srun, with none of the variables that Open MPI needs to find the others.
    SlurmOnly,
    Rank,
}

impl Launch {
    pub fn own() -> Self {
        Self::of(&own_environment)
    }

    fn of(number: Environment<'_>) -> Self {
        if LAUNCHERS.iter().any(|launcher| launcher.rank != SRUN.rank && number(launcher.rank).is_some()) {
            Self::Rank
        } else if number(SRUN.rank).is_some() && SRUN.started(number) > Some(1) {
            Self::SlurmOnly
        } else {
            Self::Plain
        }
    }
}

pub fn is_launched() -> bool {
    Launch::own() != Launch::Plain
}

/// The innermost launcher that says how many processes it has started, and that number.
fn started(number: Environment<'_>) -> Option<(&'static Launcher, usize)> {
    LAUNCHERS.iter().find_map(|launcher| Some((launcher, launcher.started(number)?)))
}

/// Fails if more processes were started than have joined, since each would do the whole run.
pub fn require_all(joined: usize, library: impl FnOnce() -> String) -> Result<()> {
    let Some((launcher, count)) = started(&own_environment).filter(|&(_, count)| count > joined) else { return Ok(()) };
    let more = if launcher.size.and_then(own_environment) == Some(count) { "" } else { " or more" };
    let variables: Vec<_> = launcher.variables().filter(|name| own_environment(name).is_some()).collect();
    Err(Problem::new(format!(
        "{} has started {count} processes{more}, but they cannot work together: this program is built {}",
        launcher.name,
        library()
    ))
    .help(format!(
        "Use the launcher of the MPI that the program is built with; srun needs --mpi=pmix or --mpi=pmi2. \
         If each process is meant to be a run of its own, unset {}.",
        variables.join(" and ")
    ))
    .into())
}

/// Makes a child process one that no launcher has started.
pub fn disown(command: &mut Command) -> &mut Command {
    let names = LAUNCHERS.iter().flat_map(Launcher::variables);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_told_from_plain_processes_in_a_job() {
        for (variables, launch, count) in [
            ("", Launch::Plain, None),
            // A script of sbatch, the shell of salloc, and a step of one task.
            ("SLURM_PROCID=0 SLURM_NTASKS=4", Launch::Plain, None),
            ("SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_ID=4294967290", Launch::Plain, None),
            ("SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1", Launch::Plain, Some(1)),
            // What `disown` leaves of a task's variables.
            ("SLURM_NTASKS=4 SLURM_STEP_ID=0", Launch::Plain, None),
            ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4", Launch::SlurmOnly, Some(4)),
            ("SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_ID=2", Launch::SlurmOnly, Some(4)),
            ("SLURM_PROCID=2", Launch::SlurmOnly, Some(3)),
            ("PMIX_RANK=1 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4", Launch::Rank, Some(4)),
            ("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 SLURM_PROCID=5", Launch::Rank, Some(2)),
            ("ALPS_APP_PE=0", Launch::Rank, None),
            ("ALPS_APP_PE=3 SLURM_PROCID=0 SLURM_NTASKS=9", Launch::Rank, Some(4)),
            ("PALS_RANKID=0 PALS_LOCAL_SIZE=2", Launch::Rank, Some(2)),
            ("PALS_RANKID=5 PALS_LOCAL_SIZE=2", Launch::Rank, Some(6)),
        ] {
            let number = |name: &str| {
                variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
            };
            assert_eq!((Launch::of(&number), started(&number).map(|found| found.1)), (launch, count), "{variables}");
        }
    }
}
