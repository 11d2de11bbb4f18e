//! What files say of themselves reaches the saved volume, and `init` advises only what works.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use hdf5::types::VarLenUnicode;

use crate::harness::{Bench, Outcome, h5, simulated};

/// The first coordinates along z, y and x, and the units of the values.
fn described(outcome: &Outcome, file: &str) -> ([f64; 3], Option<String>) {
    let data = h5().open(outcome.folder.join(file)).unwrap().group("entry/data").unwrap();
    let units = data.dataset("data").unwrap().attr("units").ok();
    (
        ["z", "y", "x"].map(|axis| data.dataset(axis).unwrap().read_raw().unwrap()[0]),
        units.map(|units| units.read_scalar::<VarLenUnicode>().unwrap().to_string()),
    )
}

#[test]
fn a_volume_keeps_its_origin_and_its_units_through_later_steps() {
    let bench = Bench::new();
    let steps = "\
- method: flat_field
- method: minus_log
- {method: pad, parameters: {axis: 2, npad: 4, mode: edge}}
- {method: reconstruct, parameters: {center: 23, per: cm, pixel_size: 2}, save_result: false}
- {method: save_volume, parameters: {voxel_size: 2}}
";
    let first = bench.run("first", &(simulated([31, 6, 32]) + steps), 1, "").succeeded();
    let per_centimetre = Some("1/cm".to_owned());
    assert_eq!(described(&first, "volume.nxs"), ([0.0; 3], per_centimetre.clone()));
    let cropped = "\
- method: standard_tomo
  parameters:
    input: first/volume.nxs
    preview: {angles: {start: 5}, detector_y: {start: 1}, detector_x: {start: 9}}
- {method: save_volume, parameters: {name: cropped}}
- {method: downsample, parameters: {axis: 2}}
- {method: pad, parameters: {axis: 0, npad: 2}}
- {method: save_volume, parameters: {name: resized}}
- method: minus_log
- {method: save_volume, parameters: {name: changed}}
";
    let second = bench.run("second", cropped, 1, "").succeeded();
    assert_eq!(described(&second, "cropped.nxs"), ([2.0, 10.0, 18.0], per_centimetre.clone()));
    assert_eq!(described(&second, "resized.nxs"), ([2.0, 6.0, 19.0], per_centimetre));
    assert_eq!(described(&second, "changed.nxs").1, None);
}

#[test]
fn init_says_to_name_a_scan_whose_path_is_not_text() {
    let (bench, name) = (Bench::new(), OsStr::from_bytes(b"caf\xe9.nxs"));
    bench.call("simulate scan.nxs --angles 31 --rows 4 --columns 32").succeeded();
    std::fs::rename(bench.path("scan.nxs"), bench.path("").join(name)).unwrap();
    bench.finish(bench.command(1).arg("init").arg(name), "").succeeded().says(&["run --input SCAN --quick"]);
    bench.finish(bench.command(1).args(["run", "pipeline.yaml", "--quick", "--input"]).arg(name), "").succeeded();
}
