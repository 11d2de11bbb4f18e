//! Plugins and hosts of different releases work together.

use std::process::Command;

use super::libraries::{SHAPE, SINK, described, probe};
use super::{RELEASED, built_library, tool};
use crate::harness::{Bench, Outcome, repository, simulated};

#[test]
fn plugins_with_shorter_or_longer_tables_run() {
    let (bench, released) = (Bench::new(), format!("-I{}", repository(RELEASED).display()));
    let pipeline = simulated(SHAPE) + &described("other", SINK);
    for (name, flag) in [("older", &*released), ("newer", "-DLONGER_TABLES")] {
        probe(&bench, "probe.so", &[flag]);
        let outcome = bench.run(name, &pipeline, 1, "--plugin probe.so").succeeded();
        assert_eq!(outcome.files("marks"), ["0", "1", "2", "3", "4"], "{name}");
    }
}

#[test]
fn tables_that_are_shorter_than_any_release_are_refused() {
    let bench = Bench::new();
    for (flag, words) in [("-DPLUGIN_SIZE=32", "sizeof(httomo_plugin)"), ("-DMETHOD_SIZE=72", "sizeof(httomo_method)")]
    {
        probe(&bench, "short.so", &[flag]);
        bench.call("methods --plugin short.so").refused(&["short.so", words]);
    }
}

#[test]
fn the_released_host_runs_new_plugins() {
    let bench = Bench::new();
    tool(&bench, "", Command::new("cc").arg(repository(RELEASED).join("host.c")).args(["-o", "host", "-ldl"]));
    let run = |library: &str, method: &str| -> Outcome {
        std::fs::create_dir_all(bench.path(method)).unwrap();
        let mut host = Command::new(bench.path("host"));
        bench.finish(host.args([library, method, method]).current_dir(bench.path("")), method)
    };
    // That host knows no `close`, so `export!` closes the sink as it is released.
    let outcome = run(&built_library("httomo_twin"), "count_slices").succeeded().says(&["\"role\":\"sink\""]);
    assert_eq!(outcome.files(""), ["3_from_0"]);

    probe(&bench, "probe.so", &[]);
    assert_eq!(run("./probe.so", "other").succeeded().files(""), ["0", "1", "2"]);
    probe(&bench, "probe.so", &["-DNEEDS_CLOSE"]);
    run("./probe.so", "other").refused(&["the host is too old"]);
    bench.run("new", &(simulated(SHAPE) + &described("other", SINK)), 1, "--plugin probe.so").succeeded();
}
