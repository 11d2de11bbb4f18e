//! What only a whole process shows of HDF5 inputs: damage that stops the library, the environment, and memory.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use ndarray::Array3;
use rustix::process::Signal;

use crate::harness::{Bench, h5, simulated};
use crate::resume::journalled;

const LOAD: &str =
    "- {method: standard_tomo, parameters: {input: scan.nxs}}\n- {method: flat_field, save_result: true}\n";
const DATA: &str = "exchange/data";

/// A Data Exchange file, to which `write` adds the frames.
fn exchange(bench: &Bench, write: impl FnOnce(&hdf5::File)) {
    let file = h5().create(bench.path("scan.nxs")).unwrap();
    let exchange = file.create_group("exchange").unwrap();
    write(&file);
    let theta = exchange.new_dataset_builder().with_data(&[0.0, 90.0, 180.0]).create("theta").unwrap();
    let units: hdf5::types::VarLenUnicode = "degree".parse().unwrap();
    theta.new_attr::<hdf5::types::VarLenUnicode>().create("units").unwrap().write_scalar(&units).unwrap();
}

fn put_frames(file: &hdf5::File, path: &str, count: usize) {
    file.new_dataset_builder().with_data(&Array3::from_elem([count, 2, 8], 7u16)).create(path).unwrap();
}

/// A scan with one bit flipped, at a distance from the text of its units.
fn flipped(distance: isize, bit: u8) -> Bench {
    let bench = Bench::new();
    exchange(&bench, |file| put_frames(file, DATA, 3));
    let mut bytes = fs::read(bench.path("scan.nxs")).unwrap();
    let text = bytes.windows(6).position(|bytes| bytes == b"degree").unwrap();
    bytes[text.strict_add_signed(distance)] ^= bit;
    bench.write("scan.nxs", bytes);
    bench
}

/// HDF5 1.10 has the faults that these tests provoke. A later one may refuse the file, or read it.
fn is_old_library() -> bool {
    hdf5::library_version() < (1, 10, 9)
}

#[test]
fn a_crash_of_hdf5_names_the_file_once() {
    // The length of the string becomes 2^50.
    let bench = flipped(-2, 4);
    for outcome in [bench.call("inspect --tree scan.nxs"), bench.run("ranks", LOAD, 2, "")] {
        assert!(matches!(outcome.code, Some(0 | 1)), "{}", outcome.text);
        if is_old_library() {
            let outcome = outcome.refused(&["scan.nxs: the HDF5 library crashed"]);
            assert_eq!(outcome.text.matches("Error:").count(), 1, "{}", outcome.text);
        }
    }
}

#[test]
fn a_loop_in_hdf5_names_the_file() {
    // The free space after the string becomes shorter, and what follows it has a length of zero.
    let outcome = flipped(17, 1).call("inspect scan.nxs");
    assert!(matches!(outcome.code, Some(0 | 1)), "{}", outcome.text);
    if is_old_library() {
        outcome.refused(&["cannot read scan.nxs", "seems stuck"]);
    }
}

#[test]
fn a_crash_elsewhere_is_still_a_crash() {
    let bench = Bench::new();
    let pipeline =
        simulated([90, 2000, 200]) + "- {method: SIRT3d_tomobar, parameters: {center: 103, iterations: 30}}\n";
    let mut command = bench.limited("-c 0", &bench.run_command("run", &pipeline, 1, "--max-cpu-slices 1"));
    let mut running = bench.start(&mut command, "run");
    assert!(running.reaches(|folder| journalled(folder) > 0));
    running.signal(Signal::ABORT);
    assert_eq!(running.child.wait().unwrap().signal(), Some(libc::SIGABRT));
}

#[test]
fn sources_are_found_by_the_variables_of_hdf5_and_in_the_current_folder() {
    type Refer = fn(&hdf5::File);
    let link: Refer = |file| file.link_external("camera.h5", "frames", DATA).unwrap();
    let map: Refer = |file| {
        let builder = file.new_dataset_builder().virtual_map("camera.h5", "frames", [3, 2, 8], .., [3, 2, 8], ..);
        builder.empty::<u16>().shape([3, 2, 8]).create(DATA).unwrap();
    };
    let raw: Refer =
        |file| drop(file.new_dataset::<u16>().external("camera.raw", 0, 96).shape([3, 2, 8]).create(DATA).unwrap());
    for (variable, refer) in [("HDF5_EXT_PREFIX", link), ("HDF5_VDS_PREFIX", map), ("HDF5_EXTFILE_PREFIX", raw)] {
        let bench = Bench::new();
        bench.write("far/camera.raw", [1; 96]);
        put_frames(&h5().create(bench.path("far/camera.h5")).unwrap(), "frames", 3);
        exchange(&bench, refer);
        bench.call("inspect scan.nxs").refused(&["is missing", variable]);
        let inspect = || {
            let mut command = bench.command(1);
            command.arg("inspect").arg(bench.path("scan.nxs")).env("HDF5_USE_FILE_LOCKING", "TRUE");
            command
        };
        let named = bench.finish(inspect().env(variable, "/nowhere:${ORIGIN}/far"), "").succeeded();
        assert!(!named.text.contains("same name"), "{}", named.text);
        bench.finish(inspect().current_dir(bench.path("far")), "").succeeded();
    }
}

#[test]
fn a_mapping_for_each_frame_is_counted_in_the_budget() {
    const FRAMES: usize = 2000;
    let bench = Bench::new();
    let file = h5().create(bench.path("scan.nxs")).unwrap();
    put_frames(&file, "frames", FRAMES);
    let map = |builder: hdf5::DatasetBuilder, frame: usize| {
        let one = || (frame..frame + 1, 0..2, 0..8);
        builder.virtual_map(".", "frames", [FRAMES, 2, 8], one(), [FRAMES, 2, 8], one())
    };
    (0..FRAMES).fold(file.new_dataset_builder(), map).empty::<u16>().shape([FRAMES, 2, 8]).create(DATA).unwrap();
    drop(file);
    let mut budget = 1;
    let outcome = loop {
        let outcome = bench.run("run", LOAD, 1, &format!("--max-memory {budget}M"));
        let needed =
            outcome.text.split("needs ").nth(1).and_then(|rest| rest.split(" MiB").next()?.parse::<f64>().ok());
        match needed {
            Some(needed) if outcome.code != Some(0) && needed as usize >= budget => budget = needed as usize + 1,
            _ => break outcome.succeeded(),
        }
    };
    assert!(outcome.peak_bytes <= budget << 20 && budget < 150, "{} bytes under {budget} MiB", outcome.peak_bytes);
}
