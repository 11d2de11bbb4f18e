//! The commands and pipelines that the manual shows.
//!
//! Each `sh` block that uses only our program is run, a page's in order and in one folder. Each
//! `yaml` block of steps is checked. docs/plugins.md and docs/methods.md have tests of their own.

use std::path::Path;
use std::process::Command;

use rayon::prelude::*;

use crate::harness::{Bench, PROGRAM, repository};
use crate::launcher::mpirun;

/// The language and text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn follow(page: &Path) -> usize {
    let (bench, text) = (Bench::new(), std::fs::read_to_string(page).unwrap());
    std::os::unix::fs::symlink(repository("pipelines"), bench.path("pipelines")).unwrap();
    let path = format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let is_ours = |line: &str| ["httomo-rs ", "mpirun ", " ", "#"].iter().any(|start| line.starts_with(start));
    let mut followed = 0;
    for (language, block) in blocks(&text) {
        if language == "sh" && block.lines().all(is_ours) {
            let launcher = mpirun(1);
            let mut shell = Command::new("bash");
            shell.args(["-ec", block]).current_dir(bench.path("")).env("PATH", &path);
            bench
                .finish(shell.envs(launcher.get_envs().filter_map(|(name, value)| Some((name, value?)))), "")
                .succeeded();
        } else if language == "yaml" && block.lines().any(|line| line.starts_with("- ")) {
            let has_loader = block.contains("standard_tomo") || block.contains("simulate");
            bench.write("shown.yaml", format!("{}{block}", if has_loader { "" } else { "- method: standard_tomo\n" }));
            if !bench.path("scan.nxs").exists() {
                bench.call("simulate scan.nxs --angles 9 --rows 600 --columns 256").succeeded();
            }
            bench.call("check shown.yaml").succeeded();
        } else {
            continue;
        }
        followed += 1;
    }
    followed
}

fn pages() -> Vec<std::path::PathBuf> {
    let docs = repository("docs").read_dir().unwrap().map(|page| page.unwrap().path());
    let all = docs.chain(["README.md", "CONTRIBUTING.md"].map(repository));
    all.filter(|page| page.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn what_the_manual_shows_works() {
    let pages = pages().into_par_iter().filter(|page| !page.ends_with("plugins.md") && !page.ends_with("methods.md"));
    assert!(pages.map(|page| follow(&page)).sum::<usize>() >= 8);
}

#[test]
fn links_between_pages_lead_somewhere() {
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(link.starts_with("http") || page.with_file_name(link).exists(), "{link} in {}", page.display());
        }
    }
}
