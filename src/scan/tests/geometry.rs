//! What files say of pixels, of turns and moves, and of the axes of volumes.

use super::*;
use crate::scan::Legend;

fn length(file: &File, path: &str, values: &[f64], units: &str) -> hdf5::Dataset {
    let dataset = list(file, path, values);
    label(&dataset, "units", units);
    dataset
}

fn number(object: &Location, name: &str, value: f64) {
    object.new_attr::<f64>().create(name).unwrap().write_scalar(&value).unwrap();
}

#[test]
fn a_pixel_has_a_height_of_its_own() {
    let aspect = |height: f64| {
        let case = Case::edited(|file| {
            length(file, "entry/sample/x_pixel_size", &[0.5], "um");
            length(file, "entry/instrument/detector/x_pixel_size", &[6.5], "um");
            length(file, "entry/instrument/detector/y_pixel_size", &[height], "mm");
        });
        case.load(json!({"bin": 2})).scan.physics.pixel_aspect
    };
    assert_eq!(aspect(f64::from(0.0065f32)), None);
    let mut scan = Scan::new([2; 3], httomo_api::DataType::F32, [].into());
    (scan.physics.pixel_size, scan.physics.pixel_aspect) = (Some(1e-6), aspect(0.013));
    (scan.origin, scan.calibration.spacing) = ([3, 0], [Some(1.0); 3]);
    let legend = Legend::of(&scan).into_volume();
    assert_eq!((legend.placing().step, legend.placing().origin), ([2.0, 1.0, 1.0], [6.0, 0.0, 0.0]));
    assert_eq!(legend.first_row, Some(3.0));
}

#[test]
fn a_turned_detector_gets_a_warning() {
    let notes = |path: &str, angle: f64, units: &str| {
        let case = Case::edited(|file| {
            label(&length(file, path, &[angle], units), "transformation_type", "rotation");
            list(file, "entry/instrument/detector/depends_on", &[text("/entry/stage/lift")]);
            label(&length(file, "entry/stage/lift", &[3.0], "mm"), "depends_on", "roll");
        });
        case.is_whole().notes
    };
    let own = "entry/instrument/detector/transformations/rz";
    assert!(notes(own, -90.0, "degree").contains("turned by -90.00°"));
    assert!(notes("entry/stage/roll", 0.1, "rad").contains("turned by 5.73°"));
    assert!(notes(own, 180.0, "deg").contains("flipped"));
    assert!([0.0, 360.0].iter().all(|&angle| !notes(own, angle, "deg").contains("Warning")));
}

#[test]
fn a_sample_that_moves_among_the_projections_gets_a_warning_or_a_translation() {
    let load = |axis: &str, place: fn(usize) -> f64| {
        let case = Case::edited(|file| {
            length(file, "entry/sample/x_pixel_size", &[5.0], "um");
            length(
                file,
                &format!("entry/sample/{axis}_translation"),
                &Vec::from_iter((0..KEYS.len()).map(place)),
                "mm",
            );
        });
        case.is_whole()
    };
    let [sideways, upwards] = ["x", "y"].map(|axis| load(axis, |frame| 0.01 * frame as f64));
    assert!(sideways.notes.contains("moves by 0.11 mm") && !upwards.notes.contains("Warning"));
    let [sideways, upwards] = [sideways, upwards].map(|case| case.scan.translations.unwrap());
    assert!(upwards.iter().zip(&*sideways).all(|(up, side)| up[0] > 0.0 && up[1] == 0.0 && *side == [0.0, up[0]]));
    let still = load("y", |frame| if KEYS[frame] == 1 { 9.0 } else { 1e-4 * (frame % 3) as f64 });
    assert!(!still.notes.contains("Warning") && still.scan.translations.is_none());
}

/// `frames()` as (z, y, x), stored in `order`, with voxels of 4 x 2 x 1 µm from (40, 20, 10) µm on.
fn volume(order: [usize; 3], declare: impl FnOnce(&Group, &hdf5::Dataset)) -> Case {
    Case::new(|file, _| {
        list(file, "entry/definition", &[text("NXtomoproc")]);
        let values = put(file, "entry/data/data", &frames().permuted_axes(order));
        for ((name, len), side) in ["z", "y", "x"].into_iter().zip(SHAPE).zip([0.004, 0.002, 0.001]) {
            let middles = Vec::from_iter((0..len).map(|index| side * (10 + index) as f64));
            length(file, &format!("entry/data/{name}"), &middles, "mm");
        }
        declare(&file.group("entry/data").unwrap(), &values);
    })
}

#[test]
fn a_volume_is_read_in_the_order_that_it_declares() {
    let expected = frames().permuted_axes([1, 0, 2]).mapv(f32::from);
    for order in [[0, 1, 2], [1, 0, 2], [0, 2, 1], [2, 0, 1], [1, 2, 0], [2, 1, 0]] {
        let names = order.map(|axis| text(["z", "y", "x"][axis]));
        let case = volume(order, |group, _| drop(group.new_attr_builder().with_data(&names).create("axes").unwrap()));
        let whole = case.load(json!({}));
        assert!(whole.values == expected && !whole.notes.contains("Warning"), "{order:?}: {}", whole.notes);
        let part = case.load(json!({"skip_frames": [2, 5], "preview": {"detector_x": {"start": 7, "stop": 90}}}));
        assert!(part.values == expected.select(Axis(0), &[0, 1, 3, 4, 6, 7, 8]).slice(s![.., .., 7..90]), "{order:?}");
    }
    let numbered = volume([1, 2, 0], |group, _| {
        [("y", 1.0), ("x", 2.0)].iter().for_each(|(name, at)| number(&group.dataset(name).unwrap(), "axis", *at));
    });
    for case in [numbered, volume([2, 0, 1], |_, values| label(values, "axes", "x:z:y")), volume([2, 1, 0], |_, _| {})]
    {
        assert!(case.load(json!({})).values == expected);
    }
    let from_the_last = volume([0, 1, 2], |group, _| {
        [("x", 1.0), ("y", 2.0), ("z", 3.0)]
            .iter()
            .for_each(|(name, at)| number(&group.dataset(name).unwrap(), "axis", *at));
    });
    for case in [from_the_last, volume([1, 0, 2], |_, values| label(values, "axes", ".:z:."))] {
        assert!(case.load(json!({})).values == expected);
    }
    let slice = Case::new(|file, _| {
        list(file, "entry/definition", &[text("NXtomoproc")]);
        let values = file.new_dataset_builder().with_data(frames().index_axis(Axis(0), 0)).create("entry/data/data");
        label(&values.unwrap(), "axes", "y:x");
    });
    assert!(slice.load(json!({})).values == expected.slice(s![.., ..1, ..]));
    volume([1, 0, 2], |_, _| {}).load(json!({})).says("does not say which of its axes");
    let twice =
        volume([0, 1, 2], |group, _| ["x_indices", "y_indices"].iter().for_each(|name| number(group, name, 1.0)));
    twice.is_refused(json!({}), &["an axis each"]);
}

#[test]
fn a_cropped_volume_keeps_its_place_its_scale_and_its_units() {
    let case = volume([2, 1, 0], |_, values| {
        number(values, "scaling", 0.5);
        number(values, "offset", -3.0);
        label(values, "units", "1/mm");
    });
    let preview = json!({"angles": {"start": 2}, "detector_y": {"start": 3}, "detector_x": {"start": 5}});
    let mut legend = Legend::of(&case.load(json!({"preview": preview})).scan).into_volume();
    assert_eq!((legend.placing().origin, legend.placing().step), ([52.0, 24.0, 15.0], [4.0, 2.0, 1.0]));
    assert_eq!((legend.scale, legend.value_units.as_deref()), (Some([0.5, -3.0]), Some("1/mm")));
    legend.set_voxel_size([1e-6; 3]);
    assert_eq!(legend.placing().origin, [13.0, 12.0, 15.0]);
    let binned = Legend::of(&case.load(json!({"preview": preview, "bin": 2})).scan).into_volume().placing();
    assert_eq!((binned.origin, binned.step), ([66.0, 24.0, 20.5], [8.0, 2.0, 2.0]));
}
