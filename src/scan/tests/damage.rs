//! Missing data are never read as zeros.

use std::fs;
use std::os::unix::fs::FileExt;

use super::*;

fn aborted(chunk: [usize; 3], written: usize) -> Case {
    Case::nxtomo(|file, _| {
        let dataset = file.new_dataset::<u16>().chunk(chunk).shape(SHAPE).create(DATA).unwrap();
        dataset.write_slice(frames().slice(s![..written, .., ..]), s![..written, .., ..]).unwrap();
    })
}

#[test]
fn an_aborted_scan_goes_on_only_when_asked() {
    let case = aborted([1, 9, 300], 11);
    case.is_refused(json!({}), &["only 7 of 11", "frames 11 to 14", "allow_missing_frames"]);
    let loaded = case.load(json!({"allow_missing_frames": true}));
    loaded.has(&[3, 4, 5, 6, 7, 9, 10]);
    loaded.has_fields(&[0], &of_key(1));
    // Frame 11 lies in an HDF5 chunk that was written, but not to its end.
    aborted([4, 9, 300], 11).load(json!({"allow_missing_frames": true})).has(&[3, 4, 5, 6, 7]);
}

#[test]
fn room_that_was_set_aside_and_never_filled_is_missing_data() {
    let case = Case::nxtomo(|file, _| {
        let mut values = frames();
        values.slice_mut(s![10, 5.., ..]).fill(0);
        values.slice_mut(s![11.., .., ..]).fill(0);
        put(file, DATA, &values);
    });
    case.is_refused(json!({}), &["only 6 of 11", "frames 10 to 14", "left as zeros"]);
    let loaded = case.load(json!({"allow_missing_frames": true}));
    loaded.has(&[3, 4, 5, 6, 7, 9]);
    loaded.has_fields(&[0], &of_key(1));
    let refusal = crate::scan::Verbatim::open(&case.path, None).err().unwrap().message;
    assert!(refusal.contains("left as zeros"), "{refusal}");
}

#[test]
fn frames_left_as_the_fill_value_are_missing_data() {
    let written = |storage: fn(DatasetBuilder) -> DatasetBuilder, written: &[usize]| {
        Case::nxtomo(|file, _| {
            let dataset = storage(file.new_dataset_builder()).empty::<f32>().shape(SHAPE).create(DATA).unwrap();
            for &frame in written {
                dataset.write_slice(frames().slice(s![frame, .., ..]), s![frame, .., ..]).unwrap();
            }
        })
    };
    let storages: [fn(DatasetBuilder) -> DatasetBuilder; 4] = [
        |plain| plain.fill_value(65535f32),
        |plain| plain.fill_value(f32::NAN),
        |plain| plain.chunk([16, 1, 300]).deflate(1).fill_value(-1f32),
        |plain| plain.chunk([16, 4, 77]).deflate(1),
    ];
    for storage in storages {
        let case = written(storage, &Vec::from_iter(0..11));
        case.is_refused(json!({}), &["only 7 of 11", "frames 11 to 14", "left as"]);
        case.load(json!({"allow_missing_frames": true})).has(&[3, 4, 5, 6, 7, 9, 10]);
    }
    written(storages[0], &Vec::from_iter(0..16)).is_whole();
    let dropped = written(storages[0], &Vec::from_iter((0..16).filter(|&frame| frame != 6)));
    dropped.is_refused(json!({}), &["frame 6: left as the fill value 65535"]);
}

fn blank_from(first: usize) -> Case {
    Case::nxtomo(|file, _| {
        let mut values = frames();
        values.slice_mut(s![first.., .., ..]).fill(0);
        values.slice_mut(s![.., 8, ..]).fill(0);
        put(file, DATA, &values);
    })
}

#[test]
fn blank_frames_of_any_kind_are_found_behind_a_masked_row() {
    blank_from(15).is_refused(json!({}), &["only 1 of 2 darks", "frame 15"]);
    let only_flats = json!({"preview": {"angles": {"stop": 6}}, "darks": "ignore"});
    blank_from(8).is_refused(only_flats, &["only 2 of 3 flats", "frame 8"]);
    blank_from(3).is_refused(json!({"allow_missing_frames": true}), &["only 0 of 11 projections"]);
    assert!(blank_from(16).open(json!({"preview": {"detector_y": {"start": 8, "stop": 9}}})).is_ok());
}

#[test]
fn keys_that_were_never_written_are_not_projections() {
    let with_keys = |written: std::ops::Range<usize>| {
        Case::edited(|file| {
            let path = "entry/instrument/detector/image_key";
            file.unlink(path).unwrap();
            let keys = file.new_dataset::<i32>().chunk(1).shape(KEYS.len()).create(path).unwrap();
            keys.write_slice(&KEYS[written.clone()], written).unwrap();
        })
    };
    with_keys(1..16).is_refused(json!({"allow_missing_frames": true}), &["key of frame 0 was never written"]);
    with_keys(0..8).is_refused(json!({}), &["8 keys", "16 frames"]);
    with_keys(0..8).load(json!({"allow_missing_frames": true})).has(&[3, 4, 5, 6, 7]);
}

#[test]
fn lists_candidates_for_a_part_that_nxtomo_keeps_elsewhere() {
    let case = Case::edited(|file| file.relink("entry/sample/rotation_angle", "entry/instrument/theta").unwrap());
    case.is_refused(json!({}), &["has neither", "rotation_angles: {data_path: /entry/instrument/theta}"]);
}

#[test]
fn a_stack_that_stopped_growing_goes_on_only_when_asked() {
    let case = Case::nxtomo(|file, _| drop(put(file, DATA, &frames().slice_move(s![..7, .., ..]))));
    case.is_refused(json!({}), &["16 keys", "7 frames"]);
    case.load(json!({"allow_missing_frames": true})).has(&[3, 4, 5, 6]);
}

#[test]
fn refuses_frames_that_were_never_given_space() {
    let case = Case::nxtomo(|file, _| drop(file.new_dataset::<u16>().shape(SHAPE).create(DATA).unwrap()));
    case.is_refused(json!({"allow_missing_frames": true}), &["only 0 of 11"]);
}

#[test]
fn names_a_truncated_or_foreign_file() {
    let case = Case::edited(|_| ());
    let bytes = fs::read(&case.path).unwrap();
    fs::write(&case.path, &bytes[..bytes.len() / 2]).unwrap();
    case.is_refused(json!({}), &["scan.nxs", "truncated"]);
    fs::write(&case.path, "angle,value\n0,1\n").unwrap();
    case.is_refused(json!({}), &["scan.nxs", "not an HDF5 file"]);
}

#[test]
fn names_the_frame_of_a_corrupt_chunk() {
    for storage in [|plain: DatasetBuilder| plain.deflate(1), |plain: DatasetBuilder| plain.fletcher32()] {
        let case = Case::stored::<u16>(|plain| storage(plain.chunk([1, 9, 300])));
        let offset = File::open(&case.path).unwrap().dataset(DATA).unwrap().chunk_info(10).unwrap().addr;
        fs::OpenOptions::new().write(true).open(&case.path).unwrap().write_all_at(&[7; 20], offset + 30).unwrap();
        case.is_refused(json!({}), &["frame 10 of", "corrupt"]);
    }
}

#[test]
fn refuses_a_chunk_index_that_would_make_hdf5_overrun_a_buffer() {
    let case = Case::edited(|file| {
        let path = "entry/instrument/detector/image_key";
        file.unlink(path).unwrap();
        file.new_dataset_builder().chunk(4).with_data(&KEYS).create(path).unwrap();
    });
    let mut bytes = fs::read(&case.path).unwrap();
    // The size of the first chunk follows the 24 bytes that start a node of the index.
    let node = bytes.windows(5).position(|bytes| bytes == b"TREE\x01").unwrap();
    bytes[node + 25] ^= 8;
    fs::write(&case.path, bytes).unwrap();
    case.is_refused(json!({}), &["image_key", "scan.nxs gives wrong sizes"]);
}

#[test]
fn reads_a_file_that_was_never_closed_and_leaves_it_alone() {
    let case = Case::edited(|_| ());
    let writing = File::with_options()
        .with_fapl(|access| access.libver_v110())
        .create(case.folder.path().join("open.h5"))
        .unwrap();
    File::open(&case.path).unwrap().group("entry").unwrap().copy_to(&writing, "entry").unwrap();
    writing.flush().unwrap();
    fs::copy(writing.filename(), &case.path).unwrap();
    let before = fs::read(&case.path).unwrap();
    case.is_whole().says("not closed");
    assert!(fs::read(&case.path).unwrap() == before);
}

#[test]
fn a_file_that_is_still_being_written_is_not_called_damaged() {
    for is_recent in [false, true] {
        let case = Case::edited(|_| ());
        let mut options = File::with_options();
        if is_recent {
            options.fapl().libver_v110();
        }
        let writing = options.create(case.folder.path().join("open.h5")).unwrap();
        File::open(&case.path).unwrap().group("entry").unwrap().copy_to(&writing, "entry").unwrap();
        fs::copy(writing.filename(), &case.path).unwrap();
        let message = case.open(json!({})).err().unwrap().message;
        assert!(message.contains("still being written") && !message.contains("damaged"), "{message}");
    }
}

#[test]
fn refuses_angles_and_keys_that_cannot_be_right() {
    let with_angles = |angles: &[f64], units: &str| {
        Case::edited(|file| label(&list(file, "entry/sample/rotation_angle", angles), "units", units))
    };
    with_angles(&degrees()[..13], "deg").is_refused(json!({}), &["13 angles", "16 frames and 11 projections"]);
    with_angles(&[0.0; 16], "deg").is_refused(json!({}), &["every projection"]);
    with_angles(&[f64::NAN; 16], "deg").is_refused(json!({}), &["frame 3", "NaN"]);
    with_angles(&degrees(), "furlongs").is_refused(json!({}), &["furlongs"]);
    let with_keys = |keys: &[f64]| Case::edited(|file| drop(list(file, "entry/instrument/detector/image_key", keys)));
    with_keys(&[0.5; 16]).is_refused(json!({}), &["key 0.5"]);
    with_keys(&[1.0; 16]).is_refused(json!({}), &["no projection"]);
}

#[test]
fn refuses_other_shapes() {
    let case = Case::nxtomo(|file, _| drop(file.new_dataset::<u16>().shape([2, 8, 9, 300]).create(DATA).unwrap()));
    case.is_refused(json!({}), &["[2, 8, 9, 300]"]);
}
