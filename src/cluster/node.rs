//! A rank's share of its node's cores and memory.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::launcher::started_by_mpirun;
use super::{Cluster, cgroup, process};
use crate::base::error::{Error, Result};
use crate::base::size::MIB;

/// Of the memory that is free, the part that a run may plan with.
const USABLE_FRACTION: f64 = 0.85;
/// The address space of a thread's stack in each of the three pools.
const STACK_BYTES: usize = 7 * MIB;

#[derive(Debug, Clone)]
pub struct Share {
    /// This rank's threads.
    pub threads: usize,
    /// The most threads that any rank has, which the plan must allow for.
    pub most_threads: usize,
    /// The least memory that any rank has, and what sets it.
    pub memory: usize,
    pub memory_origin: String,
    /// This rank's part of its node's memory, which also has to hold any files on tmpfs.
    pub node_memory: usize,
    /// The most that the program itself takes on any rank.
    pub program_bytes: usize,
    pub ranks_on_node: usize,
    /// How many of them come before this one.
    pub rank_on_node: usize,
    /// The cores of this node that the ranks are bound to, and those that their launcher may use.
    pub bound_cores: usize,
    pub launcher_cores: usize,
}

/// What one rank sees.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct View {
    host: String,
    cores: BTreeSet<usize>,
    /// Fewer than the cores under a CPU quota.
    parallelism: usize,
    memory: usize,
    memory_origin: String,
    /// What `ulimit -v` leaves to this process alone.
    address_space: Option<usize>,
    program_bytes: usize,
}

impl Share {
    pub fn of(cluster: &dyn Cluster) -> Result<Self> {
        let views = cluster.share(&cluster.agree(View::own())?)?;
        let mut share = Self::among(&views, cluster.rank());
        if started_by_mpirun() {
            share.launcher_cores = cores_of(rustix::process::getppid()).len();
        }
        Ok(share)
    }

    /// The share that each of `ranks` would have on this node, were they not bound to cores.
    pub fn for_ranks(ranks: usize) -> Result<Self> {
        Ok(Self::among(&vec![View::own()?; ranks], 0))
    }

    fn among(views: &[View], rank: usize) -> Self {
        let mut nodes: BTreeMap<&str, Vec<&View>> = BTreeMap::new();
        views.iter().for_each(|view| nodes.entry(&view.host).or_default().push(view));
        let node_of = |view: &View| &nodes[view.host.as_str()];
        let threads = |view: &View| {
            let node = node_of(view);
            let rivals = node.iter().filter(|other| !other.cores.is_disjoint(&view.cores)).count();
            let quota = if view.parallelism < view.cores.len() { view.parallelism / node.len() } else { usize::MAX };
            (view.cores.len() / rivals.max(1)).min(quota).max(1)
        };
        let usable = |bytes: usize| (bytes as f64 * USABLE_FRACTION) as usize;
        let node_memory = |view: &View| usable(view.memory) / node_of(view).len();
        let address_space = |view: &View| {
            view.address_space
                .map_or(usize::MAX, |bytes| usable(bytes.saturating_sub((threads(view) + 2) * STACK_BYTES)))
        };
        let memory = |view: &View| node_memory(view).min(address_space(view));
        let own = &views[rank];
        let poorest = views.iter().min_by_key(|view| memory(view)).unwrap_or(own);
        let bound_cores = node_of(own).iter().flat_map(|view| &view.cores).collect::<BTreeSet<_>>().len();
        let memory_origin = match node_of(poorest).len() {
            _ if memory(poorest) < node_memory(poorest) => "what `ulimit -v` leaves".to_owned(),
            1 => poorest.memory_origin.clone(),
            ranks => format!("{}, shared among {ranks} ranks", poorest.memory_origin),
        };
        Self {
            threads: threads(own),
            most_threads: views.iter().map(threads).max().unwrap_or(1),
            memory: memory(poorest),
            memory_origin,
            node_memory: node_memory(own),
            program_bytes: views.iter().map(|view| view.program_bytes).max().unwrap_or(0),
            ranks_on_node: node_of(own).len(),
            rank_on_node: views[..rank].iter().filter(|view| view.host == own.host).count(),
            bound_cores,
            launcher_cores: bound_cores,
        }
    }
}

impl View {
    fn own() -> Result<Self> {
        let mut system =
            System::new().map_err(|error| Error::new(format!("cannot find how much memory is free: {error}")))?;
        system.refresh_memory();
        let pid = sysinfo::Pid::from_u32(std::process::id());
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[pid]),
            false,
            ProcessRefreshKind::nothing().with_memory(),
        );
        let mapped = system.process(pid).map_or(0, sysinfo::Process::virtual_memory) as usize;
        let cgroup = cgroup::free_memory(Path::new("/"));
        let (memory, origin) = [(cgroup, "the cgroup's limit"), (slurm_grant(), "Slurm's grant")]
            .into_iter()
            .filter_map(|(bytes, origin)| Some((bytes?, origin)))
            .fold((system.available_memory() as usize, "available RAM"), |least, limit| least.min(limit));
        Ok(Self {
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            cores: cores_of(None),
            parallelism: std::thread::available_parallelism().map_or(1, NonZero::get),
            memory,
            memory_origin: origin.to_owned(),
            address_space: address_space_limit().map(|limit| limit.saturating_sub(mapped)),
            program_bytes: process::program_bytes(),
        })
    }
}

pub fn address_space_limit() -> Option<usize> {
    rustix::process::getrlimit(rustix::process::Resource::As).current.map(|bytes| bytes as usize)
}

fn slurm_grant() -> Option<usize> {
    let number = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok().filter(|&number| number > 0);
    let per_cpu = || number("SLURM_MEM_PER_CPU")?.checked_mul(number("SLURM_CPUS_ON_NODE")?);
    number("SLURM_MEM_PER_NODE").or_else(per_cpu)?.checked_mul(MIB)
}

/// The cores that a process may run on; by default, this one.
#[cfg(target_os = "linux")]
fn cores_of(process: Option<rustix::process::Pid>) -> BTreeSet<usize> {
    use rustix::thread::{CpuSet, sched_getaffinity};
    sched_getaffinity(process)
        .map(|set| (0..CpuSet::MAX_CPU).filter(|&core| set.is_set(core)).collect())
        .unwrap_or_default()
}

#[cfg(not(target_os = "linux"))]
fn cores_of(_: Option<rustix::process::Pid>) -> BTreeSet<usize> {
    (0..std::thread::available_parallelism().map_or(1, NonZero::get)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(host: &str, cores: std::ops::Range<usize>, memory: usize) -> View {
        View {
            host: host.into(),
            parallelism: cores.len(),
            cores: cores.collect(),
            memory,
            memory_origin: host.into(),
            address_space: None,
            program_bytes: 0,
        }
    }

    #[test]
    fn ranks_share_the_cores_that_they_have_in_common_and_plan_for_the_poorest() {
        let views = [view("a", 0..8, 3000), view("a", 0..8, 3000), view("a", 8..9, 3000), view("b", 0..6, 2000)];
        let shares: Vec<Share> = (0..4).map(|rank| Share::among(&views, rank)).collect();
        assert_eq!(shares.iter().map(|share| share.threads).collect::<Vec<_>>(), [4, 4, 1, 6]);
        assert!(shares.iter().all(|share| (share.memory, share.most_threads) == (850, 6)));
        assert_eq!((shares[0].bound_cores, shares[3].bound_cores), (9, 6));
    }

    #[test]
    fn an_address_space_limit_is_each_rank_s_own() {
        let limited = View { address_space: Some(121 * MIB), ..view("a", 0..2, 4000 * MIB) };
        let share = Share::among(&[limited.clone(), limited], 0);
        assert_eq!((share.memory, share.node_memory), (85 * MIB, 1700 * MIB));
    }

    #[test]
    fn a_cpu_quota_is_shared_too() {
        let limited = View { parallelism: 4, ..view("a", 0..64, 1000) };
        assert_eq!(Share::among(&[limited.clone(), limited], 1).threads, 2);
    }
}
