//! The commands that only tell.

use crate::harness::{Bench, repository, simulated};

#[test]
fn every_snippet_is_a_valid_step() {
    let bench = Bench::new();
    let list = bench.call("methods").succeeded().text;
    let snippets = |name: &str| {
        let pages = bench.call(&format!("methods {name}")).succeeded().text;
        pages
            .split("\n\n")
            .filter(|part| part.starts_with("- method:"))
            .map(|snippet| snippet.trim_end().to_owned() + "\n")
            .collect::<Vec<_>>()
    };
    let finders = snippets("find_center_360")[0].replace("id: centering", "id: first")
        + "- {method: calculate_stats, id: second}\n"
        + "- {method: find_center, id: third}\n- {method: find_percentiles, id: fourth}\n";
    let names: std::collections::BTreeSet<&str> =
        list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    for snippet in names
        .iter()
        .flat_map(|name| snippets(name))
        .filter(|snippet| snippet.contains("module_path") && !snippet.contains("simulate"))
    {
        let snippet = snippet.replace("centering.side_outputs.tilt", "third.side_outputs.tilt");
        let snippet = snippet.replace("percentiles.side", "fourth.side");
        let snippet = snippet.replace("centering.side", "first.side").replace("statistics.side", "second.side");
        bench.write(
            "p.yaml",
            if snippet.contains("loaders") {
                snippet.clone()
            } else {
                format!("- method: standard_tomo\n{finders}{snippet}")
            },
        );
        let outcome = bench.call("check p.yaml");
        assert_eq!(
            outcome.text.matches("Error:").count(),
            snippet.matches("REQUIRED").count(),
            "{snippet}{}",
            outcome.text
        );
    }
    bench.call("methods minus_lgo").refused(&["`minus_log`?"]);
}

#[test]
fn the_manual_of_methods_is_current() {
    let current = Bench::new().call("methods --markdown").succeeded().text;
    let written = std::fs::read_to_string(repository("docs/methods.md")).unwrap();
    assert!(written == current, "run: target/debug/httomo-rs methods --markdown > docs/methods.md");
}

#[test]
fn the_schema_knows_each_method_and_its_parameters() {
    let schema: serde_json::Value = serde_json::from_str(&Bench::new().call("schema").succeeded().text).unwrap();
    let rules = schema["items"]["allOf"].as_array().unwrap();
    let paganin = rules.iter().find(|rule| rule["if"]["properties"]["method"]["const"] == "paganin_filter").unwrap();
    let forms = paganin["then"]["anyOf"].as_array().unwrap();
    assert_eq!(
        forms
            .iter()
            .map(|form| form["properties"]["parameters"]["properties"].get("alpha").is_some())
            .collect::<Vec<_>>(),
        [false, true]
    );
}

#[test]
fn plan_and_memory_check_agree() {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 180 --rows 9 --columns 160").succeeded();
    bench.write(
        "p.yaml",
        "- method: standard_tomo\n- method: paganin_filter\n- {method: FBP3d_tomobar, parameters: {center: 83}}\n",
    );
    let phrases = [
        "(90, 9, 160) for each rank",
        "(180, 4, 160) for 1 rank, (180, 5, 160) for 1 rank",
        "in RAM",
        "re-sliced",
        "limited by --max-cpu-slices",
    ];
    let plan = bench.call("plan p.yaml scan.nxs --ranks 2 --max-cpu-slices 45").succeeded().says(&phrases).text;
    let figure =
        |text: &str, after: &str| text.split(after).nth(1).unwrap().split(' ').next().unwrap().parse::<f64>().unwrap();
    let total = bench.call("memory-check scan.nxs p.yaml 2 --max-cpu-slices 45").succeeded().text;
    assert!(
        (figure(&total, "Estimated peak CPU memory usage for 2 process run: ") * 512.0
            - figure(&plan, "Peak memory for each rank: "))
        .abs()
            < 2.0
    );
}

#[test]
fn a_run_can_be_planned_for_hundreds_of_ranks() {
    let bench = Bench::new();
    bench.write(
        "p.yaml",
        simulated([4000, 4096, 4096])
            + "- method: paganin_filter\n- {method: FBP3d_tomobar, parameters: {center: 2051}}\n",
    );
    bench.call("plan p.yaml --ranks 512 --ranks-per-node 1").succeeded().says(&["(4000, 8, 4096) for each rank"]);
}

#[test]
fn completions_and_man_pages_know_the_options() {
    let bench = Bench::new();
    bench.call("completions bash").succeeded().says(&["--max-memory"]);
    bench.call("man pages").succeeded();
    assert!(std::fs::read_to_string(bench.path("pages/httomo-rs-run.1")).unwrap().contains(r"\-\-resume"));
}

#[test]
fn the_version_is_a_bare_number() {
    assert_eq!(Bench::new().call("--version").succeeded().text.trim(), env!("CARGO_PKG_VERSION"));
}
