//! Where the parts of a scan are found, and what `inspect` says of them.

use hdf5::types::{FixedAscii, VarLenArray};

use super::*;
use crate::scan::{inspect, tree};

fn view_degrees() -> Vec<f64> {
    of_key(0).iter().map(|&frame| degrees()[frame]).collect()
}

#[test]
fn reads_an_esrf_file_with_its_physics() {
    let case = Case::edited(|file| {
        let mut control = KEYS;
        (control[5], control[14]) = (3, -1);
        list(file, "entry/instrument/detector/image_key_control", &control);
        let radians: Vec<f64> = degrees().into_iter().map(f64::to_radians).collect();
        label(&list(file, "entry/sample/rotation_angle", &radians), "units", "rad");
        label(&list(file, "entry/sample/x_pixel_size", &[text("2.5\r")]), "units", "µm");
        label(&list(file, "entry/instrument/beam/incident_energy", &[20_000]), "units", "eV");
        label(&list(file, "entry/instrument/detector/distance", &[f64::NAN]), "units", "m");
        list(file, "entry/instrument/detector/x_flipped", &[true]);
        list(file, "a_map/definition", &[FixedAscii::<16>::from_ascii("NXfluo").unwrap()]);
    });
    let loaded = case.load(json!({}));
    loaded.has(&[3, 4, 6, 7, 9, 10, 11, 12, 13]);
    loaded.says("flipped");
    let physics = loaded.scan.physics;
    assert_eq!((physics.pixel_size, physics.energy, physics.distance), (Some(2.5 * 1e-6), Some(20.0), None));
    let report = json!(inspect(&case.path).unwrap());
    assert_eq!(report["frames"], json!({"projections": 9, "flats": 3, "darks": 2, "invalid": 1, "alignment": 1}));
    assert_eq!((&report["angles"]["order"], &report["error"]), (&json!("ascending"), &Value::Null));
}

fn exchange(file: &File, group: &str, order: [usize; 3], axes: &str) {
    for (name, key) in [("data", 0), ("data_white", 1), ("data_dark", 2)] {
        label(&put(file, &format!("{group}/{name}"), &picked(&of_key(key)).permuted_axes(order)), "axes", axes);
    }
}

#[test]
fn reads_data_exchange_in_either_order() {
    let case = Case::new(|file, _| {
        exchange(file, "exchange", [1, 0, 2], "y:theta:x");
        list(file, "exchange/theta", &view_degrees());
        exchange(file, "exchange_2", [0, 1, 2], "theta:y:x");
        exchange(file, "exchange_3", [0, 2, 1], "theta:x:y");
    });
    case.is_whole().says("3 scans");
    let second = case.load(json!({"data_path": "/exchange_2/data"}));
    second.says("assumed");
    second.has_fields(&of_key(2), &of_key(1));
    assert_eq!(second.scan.angles[10].to_degrees(), 180.0);
    case.is_refused(json!({"data_path": "/exchange_3/data"}), &["theta:x:y"]);
}

#[test]
fn data_exchange_gives_the_flats_an_exposure_unless_that_is_switched_off() {
    for (switch, expected) in [("Different", [Some(0.2), Some(0.1)]), ("Same", [None; 2])] {
        let case = Case::new(|file, _| {
            exchange(file, "exchange", [0, 1, 2], "theta:y:x");
            list(file, "measurement/instrument/detector/exposure_time", &[0.2]);
            list(file, "measurement/instrument/detector/exposure_time_flat", &[0.1]);
            list(file, "process/acquisition/flat_fields/different_flat_exposure", &[text(switch)]);
        });
        let timeline = case.open(json!({})).unwrap().fields.series.keep().unwrap();
        assert_eq!([timeline.projections[3].duration, timeline.flats[0].duration], expected);
    }
}

#[test]
fn a_constant_stands_in_for_a_placeholder() {
    let case = Case::new(|file, _| {
        put(file, "exchange/data", &picked(&of_key(0)));
        put(file, "exchange/data_white", &Array3::zeros([1, 9, 300]));
        list(file, "process/acquisition/flat_fields/flat_field_value", &[4000]);
    });
    let loaded = case.load(json!({}));
    loaded.says("no darks");
    assert!(loaded.fields.flat.iter().all(|&value| value == 4000.0));
}

#[test]
fn reads_a_dataset_per_frame() {
    let case = Case::new(|file, _| {
        for (key, series) in [(0, "pin_0000"), (1, "pinbak"), (2, "pindrk")] {
            for (number, frame) in of_key(key).into_iter().enumerate() {
                let dataset = put(file, &format!("pin/{series}_{number}.tif"), &picked(&[frame]));
                label(&dataset, "rot_angle", &format!("{}\r", degrees()[frame]));
            }
        }
    });
    case.is_whole();
}

#[test]
fn reads_saved_results_and_volumes() {
    let radians: Vec<f64> = view_degrees().into_iter().map(f64::to_radians).collect();
    let result = |values: Array3<u16>| {
        Case::new(|file, _| {
            put(file, "data", &values);
            list(file, "angles", &radians);
            list(file, "data_dims/detector_x_y", &[300, 9]);
        })
    };
    result(picked(&of_key(0))).load(json!({})).has(&of_key(0));
    assert!(!result(frames()).load(json!({})).notes.contains("Warning"));
    let volume = Case::new(|file, _| {
        list(file, "entry/definition", &[text("NXtomoproc")]);
        put(file, "entry/data/data", &frames().permuted_axes([1, 0, 2]));
    });
    assert!(volume.load(json!({})).values == frames().mapv(f32::from));
}

#[test]
fn lists_candidates_that_work_when_pasted() {
    let case = Case::edited(|file| file.unlink("entry/definition").unwrap());
    let message = case.open(json!({})).err().unwrap().message;
    let pasted = serde_saphyr::from_str(message.split_once('\n').unwrap().1).unwrap();
    case.load(pasted).has(&of_key(0));
}

#[test]
fn the_tree_describes_nested_types_and_dead_links() {
    #[derive(H5Type)]
    #[repr(C)]
    struct Event {
        position: [f32; 2],
        hits: VarLenArray<u8>,
        valid: bool,
    }
    let case = Case::new(|file, _| {
        label(&file.new_dataset::<Event>().shape(3).create("run/events").unwrap(), "note", "first");
        file.link_external("gone.h5", "/x", "run/side").unwrap();
        file.link_hard("/run", "run/again").unwrap();
    });
    let entries = tree(&case.path).unwrap();
    let paths: Vec<_> = entries.iter().map(|entry| entry.path.as_str()).collect();
    assert_eq!(paths, ["/", "/run", "/run/again", "/run/events", "/run/side"]);
    assert_eq!(
        entries[3].r#type.as_ref().unwrap().to_string(),
        "compound {position: array [2] of float32, hits: variable-length list of uint8, \
         valid: enum of int8 {FALSE = 0, TRUE = 1}}"
    );
    assert_eq!(entries[3].attributes[0].value, Some(json!("first")));
    assert!(entries[4].problem.as_ref().unwrap().contains("gone.h5"));
}
