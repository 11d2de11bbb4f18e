//! The run folder, as HTTomo's users and their scripts know it.

use std::io::Read;
use std::net::TcpListener;

use ndarray::Axis;

use crate::harness::{Bench, simulated};

const SHAPE: [usize; 3] = [61, 5, 64];
const STEPS: &str = "\
- method: normalize
- {method: find_center_vo, parameters: {smin: -10, smax: 10}}
- method: minus_log
- {method: recon, parameters: {algorithm: gridrec}}
- method: calculate_stats
- method: rescale_to_int
- method: save_to_images
";

fn pipeline() -> String {
    simulated(SHAPE) + STEPS
}

#[test]
fn result_files_and_logs_follow_httomo() {
    let bench = Bench::new();
    let outcome = bench.run("all", &pipeline(), 1, "--save-all --save-snapshots").succeeded();
    let results: Vec<String> =
        outcome.files("").into_iter().filter_map(|name| Some(name.strip_suffix(".h5")?.to_owned())).collect();
    let expected = [
        "reducer_0-httomolib-data_reducer",
        "task_1-tomopy-normalize",
        "task_3-httomolibgpu-minus_log",
        "task_4-tomopy-recon-gridrec",
        "task_5-httomo-calculate_stats",
        "task_6-httomolibgpu-rescale_to_int",
    ];
    assert_eq!(results, expected);
    assert_eq!(
        outcome.files("pipeline_stages_snapshots"),
        ["00minus_log.jpeg", "01recon.jpeg", "02rescale_to_int.jpeg"]
    );

    let file = outcome.result("recon");
    let read = |name| file.dataset(name).unwrap().read_raw::<f64>().unwrap();
    assert_eq!((read("angles").len(), read("angles")[60]), (61, std::f64::consts::PI));
    assert_eq!(
        (read("data_dims/detector_x_y"), read("task_4-tomopy-recon-gridrec.h5")),
        (vec![64.0, 5.0], vec![0.0, 0.0])
    );
    assert_eq!(file.dataset("data").unwrap().chunk(), Some(vec![64, 1, 64]));
    assert_eq!(outcome.result("normalize").dataset("data").unwrap().chunk(), Some(vec![1, 5, 64]));
    assert_eq!(outcome.tiff("images8bit_tif/00003.tif"), outcome.volume("rescale").index_axis(Axis(1), 3));

    assert_eq!(outcome.read("user.log"), outcome.text);
    assert!(outcome.read("debug.log").contains("Global min "));
    outcome.says(&[
        "See the full log file at: all/user.log",
        "Pipeline has been separated into ",
        "Section 0 (pattern=projection) with the following methods:",
        "---> The center of rotation is 35.0",
        "Pipeline finished. Took ",
    ]);
}

#[test]
fn the_copy_of_the_pipeline_is_filled_in_and_gives_the_same_result() {
    let bench = Bench::new();
    let first = bench.run("first", &pipeline(), 1, "").succeeded();
    let copy = first.read("first.yaml");
    assert!(
        copy.starts_with("# Created with")
            && copy.contains("module_path: tomopy.recon.algorithm")
            && copy.contains("bits: 8"),
        "{copy}"
    );
    assert_eq!(bench.run("second", &copy, 1, "").succeeded().volume("recon"), first.volume("recon"));
}

#[test]
fn images_come_in_three_formats_along_either_axis() {
    let savers = "- {method: save_to_images, parameters: {file_format: png, axis: 0}}\n- {method: save_to_images, parameters: {file_format: jpeg, subfolder_name: j}}\n";
    let bench = Bench::new();
    let outcome = bench.run("images", &(pipeline() + savers), 2, "--save-all").succeeded();
    let png = std::io::BufReader::new(std::fs::File::open(outcome.folder.join("images8bit_png/00040.png")).unwrap());
    let mut pixels = vec![0; 5 * 64];
    png::Decoder::new(png).read_info().unwrap().next_frame(&mut pixels).unwrap();
    assert!(pixels.into_iter().map(f64::from).eq(outcome.volume("rescale").index_axis(Axis(0), 40).iter().copied()));
    let jpeg = std::fs::read(outcome.folder.join("j8bit_jpeg/00063.jpeg")).unwrap();
    assert!(jpeg.starts_with(&[0xff, 0xd8]) && jpeg.ends_with(&[0xff, 0xd9]));
}

#[test]
fn a_rerun_leaves_no_stale_images() {
    let bench = Bench::new();
    bench.run("same", &pipeline(), 1, "").succeeded();
    assert_eq!(
        bench.run("same", &(simulated([61, 2, 64]) + STEPS), 1, "").succeeded().files("images8bit_tif"),
        ["00000.tif", "00001.tif"]
    );
}

#[test]
fn httomos_form_takes_json_text_and_names_the_folder_for_the_time() {
    let bench = Bench::new();
    bench.call("simulate scan.nxs --angles 61 --rows 5 --columns 64").succeeded();
    let json = r#"[{"method": "standard_tomo"}, {"method": "normalize"}, {"method": "LPRec3d_tomobar", "parameters": {"center": 35}}]"#;
    let flags = "out --pipeline-format JSON --recon-filename-stem sample --continuous-scan-subset 30 70 --gpu-id 1 --mpi-abort-hook --intermediate-format HDF5";
    let mut outcome = bench
        .finish(bench.command(1).args(["run", "scan.nxs", json]).args(flags.split(' ')), "out")
        .succeeded()
        .says(&["no GPU can be used"]);
    let name = outcome.files("").remove(0);
    assert!(jiff::civil::DateTime::strptime("%d-%m-%Y_%H_%M_%S_output", &name).is_ok(), "{name}");
    outcome.folder.push(name);
    let copy: serde_json::Value = serde_json::from_str(&outcome.read("pipeline.json")).unwrap();
    assert_eq!(copy[0]["parameters"]["continuous_scan_subset"]["start"], 30);
    assert_eq!(copy[2]["parameters"]["center"], 35);
    assert_eq!(outcome.result("sample.h5").dataset("angles").unwrap().size(), 40);
}

#[test]
fn the_loaders_input_is_relative_to_the_pipeline() {
    let bench = Bench::new();
    bench.write(
        "beamline/p.yaml",
        "- {method: standard_tomo, parameters: {input: scan.nxs}}\n- {method: normalize, save_result: true}\n",
    );
    bench.call("simulate beamline/scan.nxs --angles 7 --rows 2 --columns 16").succeeded();
    let outcome = bench.finish(
        bench.command(1).args("run beamline/p.yaml --output results --output-folder-name a/b".split(' ')),
        "results/a/b",
    );
    assert_eq!(outcome.succeeded().volume("normalize").dim(), (7, 2, 16));
}

#[test]
fn monitors_account_for_every_block_of_every_rank() {
    let bench = Bench::new();
    let pipeline = pipeline().replace("{method: recon,", "{method: recon, id: '=a,b',");
    let report = bench
        .run("watched", &pipeline, 2, "--max-cpu-slices 2 --monitor bench --monitor summary --monitor-output times.csv")
        .succeeded()
        .read("../times.csv");
    let blocks = report.lines().filter_map(|line| line.split_once(",recon,\"'=a,b\",tomopy.recon.algorithm,1,"));
    let blocks: Vec<(&str, &str)> = blocks.map(|(rank, rest)| (rank, &rest[..11])).collect();
    assert_eq!(blocks, [("method,0", "0,0,64,2,64"), ("method,1", "0,2,64,2,64"), ("method,1", "2,4,64,1,64")]);
    assert!(
        report.starts_with("Type,Rank,Name,Task id,")
            && report.contains("Summary Statistics (aggregated across 2 processes):")
    );
}

#[test]
fn the_log_goes_to_a_syslog_host_only_when_one_is_named() {
    let (bench, listener) = (Bench::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    listener.set_nonblocking(true).unwrap();
    bench
        .run("quiet", &pipeline(), 1, &format!("--syslog-port {port}"))
        .succeeded()
        .says(&["--syslog-port has no effect"]);
    assert!(listener.accept().is_err());
    bench.run("sent", &pipeline(), 1, &format!("--syslog-host 127.0.0.1 --syslog-port {port}")).succeeded();
    let mut received = String::new();
    listener.accept().unwrap().0.read_to_string(&mut received).unwrap();
    let messages: Vec<serde_json::Value> =
        received.split_terminator('\0').map(|message| serde_json::from_str(message).unwrap()).collect();
    assert!(messages.iter().any(|message| message["short_message"].as_str().unwrap().contains("Pipeline finished")));
}

#[test]
fn values_that_are_not_finite_become_zero_with_one_warning() {
    let steps = "- {method: dark_flat_field_correction, parameters: {upper_bound: 0}}\n- {method: minus_log, save_result: true}\n";
    let outcome = Bench::new()
        .run("zeroed", &(simulated([9, 4, 16]) + steps), 2, "--max-cpu-slices 2")
        .succeeded()
        .says(&["576 of 576 values were NaN or infinite"]);
    assert_eq!(outcome.text.matches("NaN").count(), 1);
}

#[test]
fn nothing_is_written_over_the_scan() {
    let (bench, pipeline) =
        (Bench::new(), "- method: standard_tomo\n- {method: save_volume, parameters: {name: scan}}\n");
    bench.write("data/notes.txt", "");
    bench.call("simulate data/scan.nxs --angles 10 --rows 2 --columns 16").succeeded();
    let before = std::fs::read(bench.path("data/scan.nxs")).unwrap();
    bench.run("data", pipeline, 1, "--input data/scan.nxs").refused(&["would replace the input"]);
    bench
        .run("other", pipeline, 1, "--input data/scan.nxs --trace data/scan.nxs")
        .refused(&["would replace the input"]);
    assert!(std::fs::read(bench.path("data/scan.nxs")).unwrap() == before);
}
