//! A run that is killed at any moment is finished by `--resume`, with the same bits.
//! `KILLS=N` makes the seeded test that long.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rand::prelude::*;
use rustix::process::Signal;

use crate::harness::{Bench, Outcome, simulated};

/// A probe, a store with a halo, a saved result that is read back, measures and images.
const STEPS: &str = "\
- method: dark_flat_field_correction
- {method: find_center_vo, parameters: {smin: -10, smax: 10}}
- {method: paganin_filter, parameters: {distance: 0.001}}
- {method: remove_stripe_based_sorting, parameters: {size: 5}}
- {method: recon, parameters: {algorithm: gridrec}}
- method: calculate_stats
- method: rescale_to_int
- method: save_to_images
";
const SHAPE: [usize; 3] = [180, 120, 200];

/// The blocks that the journals of the run list as done.
pub fn journalled(folder: &Path) -> u64 {
    let files = folder.join(".record").read_dir().into_iter().flatten().flatten();
    let journals = files.filter(|file| file.file_name().to_string_lossy().starts_with("journal"));
    let blocks = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).matches(r#"{"Block""#).count() as u64;
    journals.filter_map(|file| fs::read(file.path()).ok()).map(blocks).sum()
}

fn images(outcome: &Outcome) -> Vec<Vec<u8>> {
    let read = |name: &String| fs::read(outcome.folder.join("images8bit_tif").join(name)).unwrap();
    outcome.files("images8bit_tif").iter().map(read).collect()
}

/// Options for blocks of `length`, with the least memory that will do, which spills the store.
fn spilling(bench: &Bench, ranks: usize, length: usize) -> String {
    let refusal = bench.call(&format!("plan whole.yaml --ranks {ranks} --max-memory 1M")).refused(&["needs "]);
    let needed: usize = refusal.text.split("needs ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    format!("--max-memory {}M --max-cpu-slices {length}", needed + 2)
}

#[test]
fn seeded_kills_during_runs_and_resumes_change_no_bit() {
    let (bench, pipeline) = (Bench::new(), simulated(SHAPE) + STEPS);
    let whole = bench.run("whole", &pipeline, 1, "").succeeded();
    let expected = (whole.volume("recon"), images(&whole));
    let wanted: usize = std::env::var("KILLS").map_or(10, |kills| kills.parse().unwrap());
    let (mut kills, mut partly_kept) = (0, 0);
    fs::create_dir(bench.path("scratch")).unwrap();
    for seed in 0.. {
        let (mut random, name) = (SmallRng::seed_from_u64(seed), format!("seed{seed}"));
        let outcome = loop {
            let (ranks, length) = (random.random_range(1..=3), random.random_range(1..=4));
            let memory =
                if random.random_bool(0.8) { spilling(&bench, ranks, length) } else { "--max-cpu-slices 3".into() };
            let scratch = if random.random_bool(0.5) { "--reslice-dir scratch" } else { "" };
            let mut command = bench.run_command(&name, &pipeline, ranks, &format!("--resume {memory} {scratch}"));
            let goal = journalled(&bench.path(&name)) + random.random_range(1..150);
            let mut running = bench.start(&mut command, &name);
            if running.reaches(|folder| journalled(folder) >= goal) {
                running.signal(if random.random_bool(0.8) { Signal::KILL } else { Signal::TERM });
            }
            let outcome = running.wait();
            partly_kept += outcome.text.lines().filter(|line| is_partly_kept(line)).count();
            if outcome.code == Some(0) {
                break outcome;
            }
            assert!(
                outcome.text.matches("Error:").count() <= outcome.text.matches("stopped by SIG").count(),
                "{}",
                outcome.text
            );
            kills += 1;
            let has_volume = outcome.files("").iter().any(|name| name.ends_with(".h5"));
            assert!(!has_volume || outcome.volume("recon") == expected.0, "seed {seed}");
            assert!(images(&outcome).is_empty() || images(&outcome) == expected.1, "seed {seed}");
        };
        assert!((outcome.volume("recon"), images(&outcome)) == expected, "seed {seed}:\n{}", outcome.read("user.log"));
        assert!(outcome.files("").iter().all(|name| !name.ends_with("partial")), "{:?}", outcome.files(""));
        let mut hidden = [&outcome.folder, &bench.path("scratch")]
            .into_iter()
            .flat_map(|folder| folder.read_dir().unwrap())
            .map(|file| file.unwrap().file_name())
            .collect::<Vec<_>>()
            .into_iter();
        assert!(!hidden.any(|name| name.to_string_lossy().contains("store")), "seed {seed}");
        fs::remove_dir_all(&outcome.folder).unwrap();
        if kills >= wanted {
            break;
        }
    }
    assert!(partly_kept >= kills / 3, "{partly_kept} sections went on from their middle, after {kills} kills");
}

/// For a line such as "Resuming: section 1 keeps 12 of 180 projections".
pub fn is_partly_kept(line: &str) -> bool {
    let numbers: Vec<usize> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
    line.starts_with("Resuming") && matches!(numbers[..], [_, kept, all] if (1..all).contains(&kept))
}

#[test]
fn a_signal_says_how_to_go_on_and_another_run_is_refused() {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 180 --rows 120 --columns 200").succeeded();
    let pipeline = format!("- {{method: standard_tomo, parameters: {{input: scan.nxs}}}}\n{STEPS}");
    bench.write("p.yaml", &pipeline);
    let mut running =
        bench.start(bench.command(1).args("run p.yaml --output out --max-cpu-slices 1".split(' ')), "out");
    assert!(
        running.reaches(|out| out.read_dir().into_iter().flatten().flatten().any(|run| journalled(&run.path()) > 15))
    );
    running.signal(Signal::TERM);
    running.wait().refused(&["stopped by SIGTERM", "--resume"]);

    bench.write("q.yaml", pipeline.replace("size: 5", "size: 7"));
    bench.call("run q.yaml --output out --resume").refused(&["pipeline differs", "`size` changed from 5 to 7"]);
    bench.call("run p.yaml --output out --resume --save-all").refused(&["options differ", "--save-all"]);
    bench.call("run p.yaml --output out --resume").succeeded().says(&["Resuming"]);
    bench.call("run p.yaml --output out --resume").succeeded().says(&["already finished"]);
    let runs: Vec<_> = bench.path("out").read_dir().unwrap().map(|run| run.unwrap().path()).collect();
    assert_eq!(runs.len(), 1);

    let again =
        format!("run p.yaml --resume --output-folder-name {}", runs[0].strip_prefix(bench.path("")).unwrap().display());
    bench.call("simulate scan.nxs --angles 180 --rows 120 --columns 200 --seed 1").succeeded();
    bench.call(&again).refused(&["input differs", "scan.nxs has been modified"]);
    let label = runs[0].join(".record/run.json");
    fs::write(&label, fs::read_to_string(&label).unwrap().replace(env!("CARGO_PKG_VERSION"), "0.0.1")).unwrap();
    bench.call(&again).refused(&["version differs", "0.0.1"]);
}

#[test]
fn work_whose_files_were_removed_or_changed_is_done_again() {
    let (bench, pipeline) = (Bench::new(), simulated(SHAPE) + STEPS);
    let whole = bench.run("whole", &pipeline, 1, "").succeeded();
    let flags = spilling(&bench, 1, 1) + " --resume";
    for (word, is_removed) in [("store", true), ("store", false), (".h5.partial", true)] {
        let mut running = bench.start(&mut bench.run_command("cut", &pipeline, 1, &flags), "cut");
        let mut named = |word: &'static str| running.reaches(|folder| named_with(folder, word).is_some());
        assert!(named(".h5.partial"));
        let goal = journalled(&running.folder) + 15;
        assert!(running.reaches(|folder| journalled(folder) > goal));
        running.signal(Signal::KILL);
        let path = named_with(&running.wait().folder, word).unwrap();
        match is_removed {
            true => fs::remove_file(path).unwrap(),
            false => fs::File::options().write(true).open(path).unwrap().write_all_at(b"damage", 1000).unwrap(),
        }
        let outcome = bench.run("cut", &pipeline, 1, &flags).succeeded().says(&["keeps 0 of"]);
        assert!(outcome.volume("recon") == whole.volume("recon") && images(&outcome) == images(&whole));
        fs::remove_dir_all(outcome.folder).unwrap();
    }
}

fn named_with(folder: &Path, word: &str) -> Option<std::path::PathBuf> {
    let mut files = folder.read_dir().into_iter().flatten().flatten();
    files.find(|file| file.file_name().to_string_lossy().contains(word)).map(|file| file.path())
}
