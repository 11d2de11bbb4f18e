//! The memory that Linux's control groups leave to this process, in versions 1 and 2.

use std::fs;
use std::path::{Path, PathBuf};

/// How one version names things.
struct Version {
    file_system: &'static str,
    /// What marks the hierarchy that governs memory. Version 2 has only one.
    controller: Option<&'static str>,
    limit_files: &'static [&'static str],
    /// The line of `memory.stat` with the limit of the groups above, which a container cannot see.
    inherited_limit: Option<&'static str>,
    /// The lines of `memory.stat` that count as used. The page cache does not, since the system gives it back.
    used: [&'static str; 2],
}

const VERSIONS: [Version; 2] = [
    Version {
        file_system: "cgroup",
        controller: Some("memory"),
        limit_files: &["memory.limit_in_bytes"],
        inherited_limit: Some("hierarchical_memory_limit"),
        used: ["total_rss", "total_shmem"],
    },
    Version {
        file_system: "cgroup2",
        controller: None,
        // Above `memory.high` a process is not killed, but it is slowed almost to a stop.
        limit_files: &["memory.max", "memory.high"],
        inherited_limit: None,
        used: ["anon", "shmem"],
    },
];

/// The least that this process's group, or any above it, has left. `root` is the folder that holds `proc`.
pub fn free_memory(root: &Path) -> Option<usize> {
    let [groups, mounts] = ["cgroup", "mountinfo"].map(|name| read(&root.join("proc/self").join(name)));
    let free_under = |version: &Version| {
        let group = groups.lines().find_map(|line| version.own_group(line))?;
        let mounts = mounts.lines().filter_map(|line| version.mount(line));
        let folders = mounts.flat_map(|[mounted_group, point]| {
            // A container may see only its own group, under another name.
            let below = group.strip_prefix(mounted_group).unwrap_or(Path::new(""));
            let point = root.join(point.strip_prefix("/").unwrap_or(&point));
            below.ancestors().map(move |path| point.join(path))
        });
        folders.filter_map(|folder| version.free_in(&folder)).min()
    };
    VERSIONS.iter().filter_map(free_under).min()
}

impl Version {
    /// From a line of `/proc/self/cgroup`, if that is about this version's memory.
    fn own_group<'a>(&self, line: &'a str) -> Option<&'a Path> {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == self.controller.unwrap_or_default()).then(|| Path::new(group))
    }

    /// The group that a line of `/proc/self/mountinfo` mounts, and where, if it is about this version's memory.
    fn mount(&self, line: &str) -> Option<[PathBuf; 2]> {
        let (mount, source) = line.split_once(" - ")?;
        let (mut places, mut source) = (mount.split(' ').skip(3), source.split(' '));
        let (file_system, options) = (source.next()?, source.nth(1)?);
        let governs_memory = self.controller.is_none_or(|name| options.split(',').any(|option| option == name));
        let unescaped = |path: &str| PathBuf::from(path.replace("\\040", " ").replace("\\134", "\\"));
        (file_system == self.file_system && governs_memory).then_some([places.next()?, places.next()?].map(unescaped))
    }

    /// None if the group has no limit, or no memory controller.
    fn free_in(&self, folder: &Path) -> Option<usize> {
        let statistics = read(&folder.join("memory.stat"));
        let statistic = |name: &str| -> Option<usize> {
            statistics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
        };
        let limits = self.limit_files.iter().filter_map(|name| read(&folder.join(name)).trim().parse().ok());
        let limit = limits.chain(self.inherited_limit.and_then(statistic)).min()?;
        Some(self.used.into_iter().filter_map(statistic).fold(limit, usize::saturating_sub))
    }
}

/// A file that is missing reads as empty.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIFIED: &str = "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n";
    const NO_LIMIT: &str = "9223372036854771712\n";

    fn free(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [("proc/self/cgroup", groups), ("proc/self/mountinfo", mounts)].iter().chain(files) {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        }
        free_memory(root.path())
    }

    #[test]
    fn version_2_takes_the_tightest_of_all_groups_above() {
        let of = |files: &[_]| free("0::/job/step/task\n", UNIFIED, files);
        let job =
            [("cg/job/memory.max", "1000\n"), ("cg/job/memory.stat", "anon_thp 7\nanon 100\nfile 600\nshmem 50\n")];
        let with = |file| of(&[&job[..], &[file]].concat());
        assert_eq!(with(("cg/job/step/task/cgroup.procs", "1\n")), Some(850));
        assert_eq!(with(("cg/job/step/task/memory.max", "max\n")), Some(850));
        assert_eq!(with(("cg/job/step/task/memory.max", "900\n")), Some(850));
        assert_eq!(with(("cg/job/step/memory.high", "400\n")), Some(400));
        assert_eq!(with(("cg/job/memory.high", "120\n")), Some(0));
        assert_eq!(with(("cg/other/memory.max", "1\n")), Some(850));
        assert_eq!(of(&[("cg/job/memory.max", "max\n"), ("cg/job/memory.high", "max\n")]), None);
    }

    #[test]
    fn version_1_is_found_among_other_hierarchies() {
        let groups = "5:cpu,cpuacct:/other\n4:blkio,memory:/job/step\n0::/\n";
        let mounts = "31 24 0:27 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n\
                      32 24 0:28 / /my\\040memory rw - cgroup cgroup rw,blkio,memory\n";
        let files = [
            ("cpu/job/memory.limit_in_bytes", "1\n"),
            ("my memory/job/step/memory.limit_in_bytes", NO_LIMIT),
            ("my memory/job/memory.limit_in_bytes", "1000\n"),
            ("my memory/job/memory.stat", "rss 1\ntotal_cache 500\ntotal_rss 300\ntotal_shmem 20\n"),
        ];
        assert_eq!(free(groups, &(UNIFIED.to_owned() + mounts), &files), Some(680));
    }

    #[test]
    fn a_container_sees_its_own_group_at_the_mount_point() {
        let mount = "32 24 0:28 /pod/box /cg ro - cgroup cgroup rw,memory\n";
        let files = [("cg/memory.limit_in_bytes", NO_LIMIT), ("cg/memory.stat", "hierarchical_memory_limit 700\n")];
        assert_eq!(free("4:memory:/pod/box\n", mount, &files), Some(700));
        assert_eq!(free("4:memory:/pod/box/in\n", mount, &[("cg/in/memory.limit_in_bytes", "60\n")]), Some(60));
        assert_eq!(free("0::/\n", UNIFIED, &[("cg/memory.max", "500\n")]), Some(500));
        assert_eq!(free("", "", &[]), None);
    }
}
