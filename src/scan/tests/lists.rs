//! Keys, angles and other lists are checked as frames are.

use hdf5::{Hyperslab, SliceOrIndex};

use super::*;

const ANGLES: &str = "entry/sample/rotation_angle";
const KEY: &str = "entry/instrument/detector/image_key";

/// Replaces a list with a virtual one. Each part is a file, its dataset `values`, and the range that it gives.
fn map_list(file: &File, path: &str, parts: &[(&str, std::ops::Range<usize>)]) {
    file.unlink(path).ok();
    let map = |builder: DatasetBuilder, (name, range): &(&str, std::ops::Range<usize>)| {
        builder.virtual_map(name, "values", range.len(), .., 16, range.clone())
    };
    parts.iter().fold(file.new_dataset_builder(), map).empty::<f64>().shape(16).create(path).unwrap();
}

fn store(path: PathBuf, values: &[f64]) {
    list(&File::create(path).unwrap(), "values", values);
}

/// Angles in two files, of which the second is itself virtual.
fn nested_angles(late: impl FnOnce(&File)) -> Case {
    Case::nxtomo(|file, folder| {
        put(file, DATA, &frames());
        store(folder.join("early.h5"), &degrees()[..10]);
        late(&File::create(folder.join("late.h5")).unwrap());
        let middle = File::create(folder.join("middle.h5")).unwrap();
        let builder = middle.new_dataset_builder().virtual_map("late.h5", "values", 6, .., 6, ..);
        builder.empty::<f64>().shape(6).create("values").unwrap();
        map_list(file, ANGLES, &[("early.h5", 0..10), ("/beamline/middle.h5", 10..16)]);
    })
}

#[test]
fn reads_virtual_lists_and_counts_their_files_as_input() {
    let case = nested_angles(|file| drop(list(file, "values", &degrees()[10..])));
    case.is_whole().says("/beamline/middle.h5, which is missing");
    let files = case.open(json!({})).unwrap().files;
    let names: Vec<_> = files.iter().map(|path| path.file_name().unwrap()).collect();
    assert_eq!(names, ["early.h5", "late.h5", "middle.h5", "scan.nxs"]);
    std::fs::remove_file(case.folder.path().join("late.h5")).unwrap();
    case.is_refused(json!({}), &["rotation_angle", "late.h5 is missing"]);
}

#[test]
fn refuses_angles_that_a_source_lacks_in_any_way() {
    let partly = |storage: fn(DatasetBuilder) -> DatasetBuilder| {
        nested_angles(|file| {
            let angles = storage(file.new_dataset_builder()).empty::<f64>().shape(6).create("values").unwrap();
            angles.write_slice(&degrees()[10..13], ..3).unwrap();
        })
    };
    let cases = [
        nested_angles(|file| drop(list(file, "values", &degrees()[10..13]))),
        partly(|plain| plain.chunk(3)),
        partly(|plain| plain.fill_value(-999.0)),
        partly(|plain| plain.chunk(6).deflate(1).fill_value(f64::NAN)),
    ];
    for case in cases {
        case.is_refused(json!({}), &["angle of frame 13", "never written"]);
        case.load(json!({"preview": {"angles": {"stop": 13}}})).has(&[3, 4, 5, 6, 7, 9, 10, 11, 12]);
    }
}

#[test]
fn an_angle_may_pass_through_the_fill_value_but_not_end_in_zeros() {
    let with = |fill: f64, written: usize| {
        Case::edited(|file| {
            file.unlink(ANGLES).unwrap();
            let angles = file.new_dataset::<f64>().fill_value(fill).shape(16).create(ANGLES).unwrap();
            angles.write_slice(&degrees()[..written], ..written).unwrap();
        })
    };
    with(60.0, 16).is_whole();
    with(0.0, 11).is_refused(json!({}), &["all 0 from frame 11 on"]);
    let partly = |chunk: usize, written: [std::ops::Range<usize>; 2]| {
        Case::edited(|file| {
            file.unlink(ANGLES).unwrap();
            let angles = file.new_dataset::<f64>().chunk(chunk).shape(16).create(ANGLES).unwrap();
            written.into_iter().for_each(|run| angles.write_slice(&degrees()[run.clone()], run).unwrap());
        })
    };
    partly(16, [0..6, 12..16]).is_refused(json!({}), &["all 0 from frame 6 to 11", "skip_frames"]);
    partly(7, [0..6, 6..12]).is_refused(json!({"preview": {"angles": {"stop": 14}}}), &["frame 12", "never written"]);
}

#[test]
fn refuses_keys_that_are_unmapped_or_left_as_the_fill_value() {
    let unmapped = Case::nxtomo(|file, folder| {
        put(file, DATA, &frames());
        store(folder.join("keys.h5"), &KEYS.map(f64::from)[2..]);
        map_list(file, KEY, &[("keys.h5", 2..16)]);
    });
    unmapped.is_refused(json!({}), &["key of frame 0 was never written"]);
    let aborted = Case::edited(|file| {
        file.unlink(KEY).unwrap();
        let keys = file.new_dataset::<i32>().fill_value(3).shape(16).create(KEY).unwrap();
        keys.write_slice(&KEYS[..8], ..8).unwrap();
    });
    aborted.is_refused(json!({}), &["8 keys", "16 frames"]);
}

#[test]
fn reads_a_list_from_a_column_of_a_table() {
    let case = Case::edited(|file| {
        let table = ndarray::Array2::from_shape_fn([16, 3], |(frame, motor)| degrees()[frame] * motor as f64);
        file.new_dataset_builder().chunk([5, 2]).deflate(1).with_data(&table).create("table").unwrap();
        file.unlink(ANGLES).unwrap();
        let column = Hyperslab::from(vec![SliceOrIndex::from(0..16), (1..2).into()]);
        let builder = file.new_dataset_builder().virtual_map(".", "table", [16, 3], column, 16, ..);
        builder.empty::<f64>().shape(16).create(ANGLES).unwrap();
    });
    case.is_whole();
}

#[test]
fn warns_of_a_monitor_that_cannot_be_read() {
    let case = Case::edited(|file| map_list(file, "entry/control/data", &[("diode.h5", 0..16)]));
    case.is_whole().says("must do without control/data");
}

#[test]
fn knows_units_that_are_spelled_in_latin_1() {
    let case = Case::edited(|file| {
        for (path, values, units) in
            [(ANGLES, &degrees()[..], b"\xb0\0"), ("entry/sample/x_pixel_size", &[2.0], b"\xb5m")]
        {
            // SAFETY: the bytes are only copied to the file.
            let units = unsafe { hdf5::types::FixedAscii::<2>::from_ascii_unchecked(units) };
            let attribute = list(file, path, values).new_attr::<hdf5::types::FixedAscii<2>>().create("units").unwrap();
            attribute.write_scalar(&units).unwrap();
        }
    });
    assert_eq!(case.is_whole().scan.physics.pixel_size, Some(2e-6));
}
