//! The loader's parameters.

use super::*;

#[test]
fn previews_follow_httomo() {
    let case = Case::edited(|_| ());
    let cases = [
        (json!({"detector_y": "mid", "detector_x": "mid"}), [3..5, 148..151]),
        (json!({"detector_y": {"start": "mid"}, "detector_x": {"start": "begin", "stop": "mid"}}), [4..9, 0..149]),
        (json!({"detector_x": {"start": 5, "start_offset": -9, "stop": "end", "stop_offset": -1}}), [0..9, 0..299]),
    ];
    for (preview, [rows, columns]) in cases {
        let loaded = case.load(json!({"preview": preview}));
        assert!(loaded.values == picked(&of_key(0)).slice(s![.., rows, columns]).mapv(f32::from), "{preview}");
        loaded.has_fields(&of_key(2), &of_key(1));
    }
    case.is_refused(json!({"preview": {"detector_y": {"stop": 500}}}), &["preview.detector_y.stop", "500", "9 rows"]);
    case.is_refused(json!({"preview": {"detector_x": {"start": 7, "stop": 7}}}), &["preview.detector_x"]);
    case.is_refused(json!({"preview": {"angles": {"stop": 3}}}), &["preview.angles", "none"]);
}

#[test]
fn frames_are_counted_as_stored() {
    let case = Case::edited(|_| ());
    case.load(json!({"preview": {"angles": {"start": 6, "stop": 11}}})).has(&[6, 7, 9, 10]);
    let subset =
        case.load(json!({"preview": {"angles": {"stop": 5}}, "continuous_scan_subset": {"start": 9, "stop": 12}}));
    subset.has(&[9, 10, 11]);
    subset.has_fields(&of_key(2), &of_key(1));
    let thinned = case.load(json!({"skip_frames": [4, {"start": 7, "stop": 14}]}));
    thinned.has(&[3, 5, 6, 14]);
    thinned.has_fields(&of_key(2), &[1, 2]);
    case.is_refused(json!({"skip_frames": [16]}), &["skip_frames", "16"]);
}

#[test]
fn even_angles_may_be_those_of_the_scan_or_of_the_preview() {
    let case = Case::edited(|_| ());
    let even =
        |start, stop, count| json!({"user_defined": {"start_angle": start, "stop_angle": stop, "angles_total": count}});
    let subset = json!({"start": 3, "stop": 8});
    for angles in [even(36, 84, 5), even(36, 156, 11), even(0, 180, 16)] {
        case.load(json!({"rotation_angles": angles, "continuous_scan_subset": subset})).has(&[3, 4, 5, 6, 7]);
    }
    case.is_refused(json!({"rotation_angles": even(0, 180, 12)}), &["12 angles"]);
}

#[test]
fn darks_and_flats_come_from_anywhere() {
    let case = Case::edited(|file| drop(put(file, "small", &Array3::zeros([1, 2, 2]))));
    put(&File::create(case.folder.path().join("flats.h5")).unwrap(), "white", &picked(&[8]));
    let darks =
        json!({"file": "input_data", "data_path": DATA, "image_key_path": "entry/instrument/detector/image_key"});
    let loaded =
        case.load(json!({"image_key_path": null, "darks": darks, "flats": {"file": "flats.h5", "data_path": "white"}}));
    loaded.has(&Vec::from_iter(0..16));
    loaded.has_fields(&of_key(2), &[8]);
    let Fields { dark, flat, .. } = case.load(json!({"image_key_path": null, "darks": "ignore"})).fields;
    assert!(dark.iter().all(|&value| value == 0.0) && flat.iter().all(|&value| value == 1.0));
    case.is_refused(json!({"darks": {"file": "input_data", "data_path": "small"}}), &["darks", "2 x 2", "9 x 300"]);
}

#[test]
fn warns_of_saturated_flats() {
    let case = Case::edited(|file| drop(put(file, "white", &Array3::from_elem([2, 9, 300], u16::MAX))));
    case.load(json!({"flats": {"file": "input_data", "data_path": "white"}})).says("saturated");
}

#[test]
fn bins_and_flips_come_before_the_preview() {
    let case = Case::stored::<u16>(|plain| plain.chunk([2, 3, 70]).deflate(1));
    let preview = json!({"detector_y": {"start": 1}, "detector_x": {"start": 10, "stop": 90}});
    let flipped = case.load(json!({"flip_x": true, "flip_y": true, "preview": preview}));
    assert!(flipped.values == picked(&of_key(0)).slice(s![.., ..8;-1, 210..290;-1]).mapv(f32::from));
    // The frames are linear, so a bin's mean is its first pixel and half a step on each axis.
    let binned = case.load(json!({"bin": 2, "preview": preview}));
    assert!(binned.values == picked(&of_key(0)).slice(s![.., 2..8;2, 20..180;2]).mapv(|first| f32::from(first) + 19.0));
    assert_eq!(binned.fields.flat.dim(), (3, 80));
    case.is_refused(json!({"bin": 10}), &["bin", "9 x 300"]);
}

#[test]
fn series_of_flats_are_kept_apart_on_request() {
    let logged: Vec<f64> = (0..KEYS.len()).map(|frame| (10 + frame * frame) as f64).collect();
    let case = Case::edited(|file| {
        list(file, "entry/instrument/detector/start_time", &logged);
        list(file, "entry/instrument/detector/count_time", &[0.5]);
        list(file, "entry/control/data", &logged);
    });
    assert!(case.is_whole().fields.series.is_empty());
    let mut fields = case.open(json!({})).unwrap().fields;
    let timeline = fields.series.keep().unwrap();
    let flats: Vec<_> = timeline.flats.iter().map(|flat| (flat.time, flat.monitor, flat.duration)).collect();
    assert_eq!(flats, [(12.5, Some(12.5), None), (74.0, Some(74.0), None)]);
    assert!(timeline.projections.iter().map(|view| view.time).eq(of_key(0).into_iter().map(|frame| logged[frame])));
    let means = [&[1, 2][..], &[8]].map(|frames| picked(frames).mapv(f32::from).mean_axis(Axis(0)).unwrap());
    assert!(fields.read().unwrap().0.series == means);
    assert!(case.open(json!({"flats": "ignore"})).unwrap().fields.series.keep().is_none());
}

#[test]
fn frames_are_skipped_among_flats_that_are_named_in_the_scan_itself() {
    let flats =
        json!({"file": "input_data", "data_path": DATA, "image_key_path": "entry/instrument/detector/image_key"});
    Case::edited(|_| ()).load(json!({"flats": flats, "skip_frames": [2]})).has_fields(&of_key(2), &[1, 8]);
}

#[test]
fn angles_that_are_given_for_part_of_a_result_are_degrees() {
    let case = Case::new(|file, _| {
        put(file, "data", &frames());
        list(file, "angles", &degrees());
        list(file, "data_dims/detector_x_y", &[300, 9]);
    });
    let angles = json!({"user_defined": {"start_angle": 0, "stop_angle": 48, "angles_total": 5}});
    case.load(json!({"preview": {"angles": {"stop": 5}}, "rotation_angles": angles})).has(&[0, 1, 2, 3, 4]);
}
