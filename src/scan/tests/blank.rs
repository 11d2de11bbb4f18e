//! Frames that one of several writers left as fill values, and frames that only look so.

use super::*;

const FILL: u16 = 65535;

/// Two modules, one above the other. The upper one's writer has stopped at frame 11.
fn stopped_module(fill: u16) -> Case {
    Case::nxtomo(|file, _| {
        let mut whole = file.new_dataset_builder();
        for (name, rows, written) in [("upper", 0..4, 11), ("lower", 4..SHAPE[1], SHAPE[0])] {
            let shape = [SHAPE[0], rows.len(), SHAPE[2]];
            let module = file.new_dataset::<u16>().fill_value(fill).shape(shape).create(name).unwrap();
            module
                .write_slice(&frames().slice(s![..written, rows.clone(), ..]).to_owned(), s![..written, .., ..])
                .unwrap();
            whole = whole.virtual_map(".", name, shape, .., SHAPE, (0..SHAPE[0], rows, 0..SHAPE[2]));
        }
        whole.empty::<u16>().shape(SHAPE).create(DATA).unwrap();
    })
}

#[test]
fn a_module_that_stops_is_found_while_the_others_go_on() {
    for fill in [0, FILL] {
        let case = stopped_module(fill);
        for parameters in [json!({}), json!({"flip_y": true, "bin": 2})] {
            case.is_refused(parameters, &["frames 11 to", "left as"]);
        }
        case.load(json!({"preview": {"detector_y": {"start": 4}}}));
    }
}

#[test]
fn rows_that_are_masked_with_the_fill_value_are_data() {
    let case = Case::nxtomo(|file, _| {
        let mut masked = frames();
        masked.slice_mut(s![.., 6.., ..]).fill(FILL);
        let storage = file.new_dataset_builder().fill_value(FILL).chunk([1, 3, SHAPE[2]]).deflate(1);
        storage.with_data(&masked).create(DATA).unwrap();
    });
    for parameters in [json!({}), json!({"preview": {"detector_y": {"start": 6}}})] {
        assert_eq!(case.load(parameters).scan.shape[0], of_key(0).len());
    }
}
