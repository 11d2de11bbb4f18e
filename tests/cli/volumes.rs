//! `save_volume`, `rechunk`, provenance, and what is saved as the input of another pipeline.

use hdf5::types::VarLenUnicode;
use ndarray::{Array3, Axis, s};
use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Bench, Outcome, h5, simulated};
use crate::resume::{is_partly_kept, journalled};

const MIB: usize = 1 << 20;
const DATA: &str = "entry/data/data";
const RECONSTRUCT: &str = "\
- method: dark_flat_field_correction
- method: minus_log
- {method: find_center_vo, parameters: {smin: -8, smax: 8}}
- method: FBP3d_tomobar
";
/// Saves what is loaded as a result file.
const COPY: &str = "- {method: pad, parameters: {axis: 2, npad: 0}, save_result: true}\n";

/// A scan of 40 rows with pixels of 2 µm, and a loader for its rows from 3 on.
fn scan(bench: &Bench) -> &'static str {
    bench.call("simulate scan.nxs --angles 91 --rows 40 --columns 70").succeeded();
    let file = h5().open_rw(bench.path("scan.nxs")).unwrap();
    let size = file.new_dataset_builder().with_data(&[0.002]).create("entry/sample/x_pixel_size").unwrap();
    let millimetres: VarLenUnicode = "mm".parse().unwrap();
    size.new_attr::<VarLenUnicode>().create("units").unwrap().write_scalar(&millimetres).unwrap();
    "- {method: standard_tomo, parameters: {input: scan.nxs, preview: {detector_y: {start: 3}}}}\n"
}

fn dataset(outcome: &Outcome, file: &str) -> hdf5::Dataset {
    h5().open(outcome.folder.join(file)).unwrap().dataset(DATA).unwrap()
}

fn numbers(object: &hdf5::Location, name: &str) -> Vec<f64> {
    object.attr(name).unwrap().read_raw().unwrap()
}

fn text(object: &hdf5::Location, name: &str) -> String {
    object.attr(name).unwrap().read_scalar::<VarLenUnicode>().unwrap().to_string()
}

fn rows_first(values: Array3<f64>) -> Array3<f64> {
    values.permuted_axes([1, 0, 2])
}

#[test]
fn every_format_holds_the_reconstruction_on_any_split_and_loads_again() {
    let bench = Bench::new();
    let saves = "\
- method: save_volume
- {method: save_volume, parameters: {name: small, compress: true}}
- {method: save_volume, parameters: {format: zarr, compress: true}}
";
    let pipeline = format!("{}{RECONSTRUCT}{saves}", scan(&bench));
    let expected = bench.run("whole", &pipeline, 1, "").succeeded().volume("FBP3d");
    let split = bench.run("split", &pipeline, 3, "--max-cpu-slices 5").succeeded();
    assert!(!split.files("").iter().any(|name| name.contains("partial")), "{:?}", split.files(""));
    for file in ["volume.nxs", "small.nxs"] {
        assert!(dataset(&split, file).read::<f64, _>().unwrap() == rows_first(expected.clone()), "{file}");
    }
    for input in ["whole/volume.zarr", "split/volume.zarr", "split/volume.nxs", "split/small.nxs"] {
        let pipeline = format!("- {{method: standard_tomo, parameters: {{input: {input}}}}}\n{COPY}");
        let again = bench.run("again", &pipeline, 1, "--max-cpu-slices 9").succeeded();
        assert!(again.volume("pad") == expected && !again.text.contains("no flats"), "{input}: {}", again.text);
    }
    bench.call("inspect split/volume.zarr").succeeded().says(&["OME-Zarr", "zstd"]);
}

#[test]
fn a_run_that_was_killed_goes_on_with_the_slices_that_its_volumes_have() {
    let bench = Bench::new();
    let pipeline = simulated([90, 130, 100])
        + "\
- {method: SIRT3d_tomobar, parameters: {center: 53, iterations: 1}, save_result: false}
- {method: save_volume, parameters: {name: a}}
- {method: save_volume, parameters: {name: b, compress: true}}
- {method: save_volume, parameters: {name: c, format: zarr}}
- {method: save_volume, parameters: {name: d, format: zarr, compress: true}}
";
    let whole = bench.run("whole", &pipeline, 1, "").succeeded();
    let mut running = bench.start(&mut bench.run_command("run", &pipeline, 1, "--max-cpu-slices 1"), "run");
    assert!(running.reaches(|folder| journalled(folder) > 4));
    running.signal(Signal::KILL);
    assert!(running.wait().files("").iter().all(|name| !name.ends_with(".nxs") && !name.ends_with(".zarr")));
    let resumed = bench.run("run", &pipeline, 2, "--resume").succeeded();
    assert!(resumed.text.lines().any(is_partly_kept), "{}", resumed.text);
    for file in ["a.nxs", "b.nxs"] {
        assert!(dataset(&resumed, file).read_raw::<f32>().unwrap() == dataset(&whole, file).read_raw::<f32>().unwrap());
    }
    for shard in ["c.zarr/0/c/0/0/0", "c.zarr/2/c/0/0/0", "d.zarr/0/c/0/0/0", "d.zarr/2/c/0/0/0"] {
        assert!(std::fs::read(resumed.folder.join(shard)).unwrap() == std::fs::read(whole.folder.join(shard)).unwrap());
    }
    assert_eq!(resumed.files("d.zarr"), ["0", "1", "2", "zarr.json"]);
}

#[test]
fn a_volume_says_where_it_lies_what_its_integers_mean_and_how_it_was_made() {
    let bench = Bench::new();
    let steps = "\
- method: calculate_stats
- {method: rescale_to_int, parameters: {bits: 16}}
- {method: save_volume, parameters: {value_units: 1/voxel}}
";
    let outcome = bench.run("first", &format!("{}{RECONSTRUCT}{steps}", scan(&bench)), 1, "").succeeded();
    let (data, floats) = (dataset(&outcome, "volume.nxs"), rows_first(outcome.volume("FBP3d")));
    assert_eq!((numbers(&data, "voxel_size"), numbers(&data, "first_row")), (vec![2.0; 3], vec![3.0]));
    assert_eq!([text(&data, "voxel_units"), text(&data, "units")], ["um", "1/voxel"]);
    let [slope, offset] = ["scaling", "offset"].map(|name| numbers(&data, name)[0]);
    let errors = data.read::<f64, ndarray::Ix3>().unwrap() * slope + offset - floats;
    assert!(errors.iter().all(|error| (-1.02 * slope..0.02 * slope).contains(error)));

    for file in [data.file().unwrap(), outcome.result("FBP3d")] {
        let pipeline: Value = serde_json::from_str(&text(&file, "pipeline")).unwrap();
        let centre = numbers(&file, "centre")[0];
        assert!((centre - 38.0).abs() < 1.0 && pipeline[4]["parameters"]["center"] == centre, "{pipeline}");
        assert_eq!(text(&file, "input"), bench.path("scan.nxs").to_str().unwrap());
        assert_eq!(text(&file, "version"), env!("CARGO_PKG_VERSION"));
        assert_eq!(numbers(&file, "format_version"), [1.0]);
    }

    let cropped = "\
- {method: standard_tomo, parameters: {input: first/volume.nxs, preview: {detector_y: {start: 4}}}}
- {method: save_volume, parameters: {name: cropped}}
- {method: downsample, parameters: {axis: 1}}
- {method: save_volume, parameters: {name: coarse}}
- {method: save_volume, parameters: {name: given, voxel_size: [6, 3, 3]}}
";
    let second = bench.run("second", cropped, 1, "").succeeded();
    let [cropped, coarse, given] = ["cropped.nxs", "coarse.nxs", "given.nxs"].map(|file| dataset(&second, file));
    assert_eq!((numbers(&cropped, "first_row"), numbers(&cropped, "scaling")), (vec![7.0], vec![slope]));
    assert_eq!((numbers(&coarse, "voxel_size"), numbers(&coarse, "first_row")), (vec![4.0, 2.0, 2.0], vec![7.5]));
    let heights =
        |data: &hdf5::Dataset| data.file().unwrap().dataset("entry/data/z").unwrap().read_raw::<f64>().unwrap();
    assert_eq!([&heights(&coarse)[..2], &heights(&given)[..2]], [[15.0, 19.0], [22.5, 28.5]]);
}

#[test]
fn an_intermediate_file_goes_on_to_the_same_volume() {
    let bench = Bench::new();
    let save = "- method: save_volume\n";
    let whole = bench.run("whole", &format!("{}{RECONSTRUCT}{save}", scan(&bench)), 1, "--save-all").succeeded();
    let file = whole.files("").into_iter().find(|name| name.contains("minus_log")).unwrap();
    let rest = RECONSTRUCT.split_once("minus_log\n").unwrap().1;
    let pipeline = format!("- {{method: standard_tomo, parameters: {{input: whole/{file}}}}}\n{rest}{save}");
    let [first, second] =
        [&whole, &bench.run("rest", &pipeline, 1, "").succeeded()].map(|run| dataset(run, "volume.nxs"));
    assert!(first.read_raw::<f32>().unwrap() == second.read_raw::<f32>().unwrap());
    assert_eq!((numbers(&second, "voxel_size"), numbers(&second, "first_row")), (vec![2.0; 3], vec![3.0]));
}

#[test]
fn mistakes_are_refused_and_gaps_in_the_description_are_told() {
    let (bench, loader) = (Bench::new(), simulated([20, 4, 24]));
    let run = |steps: &str| bench.run("out", &format!("{loader}{steps}"), 1, "");
    run("- {method: save_volume, parameters: {name: ../up}}").refused(&["`name`"]);
    run("- {method: save_volume, parameters: {voxel_size: 0}}").refused(&["`voxel_size`"]);
    run("- method: save_volume\n- method: save_volume").refused(&["would overwrite volume.nxs"]);
    let outcome = run("- method: save_volume").succeeded().says(&["voxel size is not known", "no slope"]);
    assert!(!outcome.text.contains("no step saves"));
    std::fs::copy(bench.path("out/volume.nxs"), bench.path("volume.nxs.partial")).unwrap();
    bench.call("inspect volume.nxs.partial").refused(&["unfinished"]);
    let file = h5().open_rw(bench.path("out/volume.nxs")).unwrap();
    file.attr("format_version").unwrap().write_scalar(&2).unwrap();
    drop(file);
    bench.call("inspect out/volume.nxs").refused(&["later version"]);
}

#[test]
fn rechunk_keeps_values_that_no_float32_holds_through_every_layout() {
    let bench = Bench::new();
    let values = Array3::from_shape_fn((35, 41, 67), |(a, b, c)| -(1i64 << 60) + (a * 10_007 + b * 101 + c) as i64);
    let file = h5().create(bench.path("0.h5")).unwrap();
    file.new_dataset_builder().with_data(&values).chunk((35, 1, 67)).deflate(1).create("some/where").unwrap();
    drop(file);
    let hops = [
        ("0.h5 1.h5 --chunks projections --compress", 2, Some([1, 41, 67])),
        ("1.h5 2.h5 --chunks sinograms", 1, Some([35, 1, 67])),
        ("2.h5 3.zarr --chunks sinograms --compress", 2, None),
        ("3.zarr 4.zarr", 1, None),
        ("4.zarr 5.nxs --chunks cubes", 3, Some([32; 3])),
    ];
    for (arguments, ranks, chunk) in hops {
        let outcome = bench.finish(bench.command(ranks).arg("rechunk").args(arguments.split(' ')), "").succeeded();
        assert!(!outcome.files("").iter().any(|name| name.contains("partial")));
        if let Some(chunk) = chunk {
            let data = dataset(&outcome, arguments.split(' ').nth(1).unwrap());
            assert!(data.dtype().unwrap().is::<i64>() && data.chunk().unwrap() == chunk, "{arguments}");
            assert!(data.read::<i64, _>().unwrap() == values, "{arguments}");
        }
    }
    bench.call("rechunk 0.h5 1.h5").refused(&["1.h5 exists"]);
    bench.call("rechunk 0.h5 out.tif").refused(&[".zarr"]);
    let file = h5().open_rw(bench.path("0.h5")).unwrap();
    let holed = file.new_dataset::<u8>().shape((4, 5, 6)).chunk((1, 5, 6)).create("holed").unwrap();
    holed.write_slice(&Array3::<u8>::ones((3, 5, 6)), s![..3, .., ..]).unwrap();
    drop((holed, file));
    bench.call("rechunk 0.h5 out.h5").refused(&["--dataset /some/where", "--dataset /holed"]);
    bench.call("rechunk 0.h5 out.h5 --dataset holed").refused(&["frame 3", "never written"]);
}

#[test]
fn a_rechunked_scan_is_still_that_scan() {
    let bench = Bench::new();
    let pipeline = format!("{}{RECONSTRUCT}- method: save_volume\n", scan(&bench));
    let expected = bench.run("plain", &pipeline, 1, "").succeeded().volume("FBP3d");
    for output in ["rows.nxs", "rows.zarr"] {
        bench.call(&format!("rechunk scan.nxs {output} --chunks sinograms")).succeeded();
        let outcome = bench.run("rows", &pipeline, 1, &format!("--input {output}")).succeeded();
        assert!(outcome.volume("FBP3d") == expected, "{output}");
        assert_eq!(numbers(&dataset(&outcome, "volume.nxs"), "voxel_size"), [2.0; 3]);
    }
    bench.call("rechunk plain/volume.nxs slices.nxs --chunks projections").succeeded();
    let slices = h5().open(bench.path("slices.nxs")).unwrap().dataset(DATA).unwrap();
    assert_eq!((slices.chunk().unwrap(), numbers(&slices, "first_row")), (vec![1, 70, 70], vec![3.0]));
    assert!(slices.read::<f64, _>().unwrap() == rows_first(expected));
}

#[test]
fn a_volume_whose_layer_of_bricks_exceeds_the_budget_is_written_within_it() {
    // 32 slices of it take 128 MiB.
    let bench = Bench::new();
    let values = Array3::from_shape_fn((34, 1024, 1024), |(z, y, x)| (z * 7 + y / 8 + x % 5) as f32);
    h5().create(bench.path("0.h5")).unwrap().new_dataset_builder().with_data(&values).create("data").unwrap();
    let load = "- {method: standard_tomo, parameters: {input: 1.h5}}\n";
    let save = "- {method: save_volume, parameters: {format: zarr, compress: true}}\n";
    let outcomes = [
        bench.call("rechunk 0.h5 1.h5 --compress --max-memory 80M"),
        bench.run("saved", &format!("{load}{save}"), 1, "--max-memory 80M"),
        bench.call("rechunk saved/volume.zarr 2.h5 --chunks sinograms --max-memory 80M"),
    ];
    for outcome in outcomes {
        let peak = outcome.succeeded().peak_bytes;
        assert!(peak <= 80 * MIB, "{} MiB", peak / MIB);
    }
    let last = h5().open(bench.path("2.h5")).unwrap().dataset(DATA).unwrap();
    assert!(last.read_slice_2d::<f32, _>(s![.., 33, ..]).unwrap() == values.index_axis(Axis(0), 33));
}
