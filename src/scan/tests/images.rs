//! FITS, EDF and MRC files, folders whose names mislead, and sinograms.

use std::fs;

use ::tiff::encoder::colortype::Gray16;
use ::tiff::encoder::{Compression, TiffEncoder};
use ndarray::{Array2, ArrayView2};

use super::tiffs::{folder, write};
use super::*;

fn fits_part(cards: &[(&str, &str)], data: Vec<u8>) -> Vec<u8> {
    let text: String =
        cards.iter().map(|(key, value)| format!("{:80}", format!("{key:8}= {value:>20} / remark"))).collect();
    let mut bytes = [format!("{:2880}", text + "END").into_bytes(), data].concat();
    bytes.resize(bytes.len().next_multiple_of(2880), 0);
    bytes
}

fn fits(values: &Array3<u16>) -> Vec<u8> {
    let count = values.dim().0.to_string();
    let cards =
        [("SIMPLE", "T"), ("BITPIX", "16"), ("NAXIS", "3"), ("NAXIS1", "300"), ("NAXIS2", "9"), ("NAXIS3", &count)];
    let data = values.iter().flat_map(|value| (value ^ 0x8000).to_be_bytes()).collect();
    fits_part(&[&cards[..], &[("BZERO", "32768")]].concat(), data)
}

/// A scaled image extension for each frame.
fn fits_extensions(values: &Array3<u16>) -> Vec<u8> {
    let cards = [
        ("XTENSION", "'IMAGE   '"),
        ("BITPIX", "-32"),
        ("NAXIS", "2"),
        ("NAXIS1", "300"),
        ("NAXIS2", "9"),
        ("BSCALE", "0.5D0"),
    ];
    let frames =
        values.outer_iter().map(|frame| frame.iter().flat_map(|&it| (2.0 * f32::from(it)).to_be_bytes()).collect());
    let primary = fits_part(&[("SIMPLE", "T"), ("BITPIX", "8"), ("NAXIS", "0")], Vec::new());
    primary.into_iter().chain(frames.flat_map(|data| fits_part(&cards, data))).collect()
}

fn edf(values: &Array3<u16>) -> Vec<u8> {
    let keys = "{\nByteOrder = HighByteFirst ;\nTitle = {a} ;\nDataType = UnsignedLong ;\nDim_1 = 300 ;\nDim_2 = 9 ;\nSize = 10800 ;";
    let header = format!("{keys:510}}}\n").into_bytes();
    let frame = |frame: ArrayView2<'_, u16>| {
        [header.clone(), frame.iter().flat_map(|&it| u32::from(it).to_be_bytes()).collect()]
    };
    values.outer_iter().flat_map(frame).flatten().collect()
}

fn mrc(values: &Array3<u16>) -> Vec<u8> {
    let mut words = [0u32; 256 + 10];
    words[..4].copy_from_slice(&[300, 9, values.dim().0 as u32, 6]);
    words[23] = 40;
    words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .chain(values.iter().flat_map(|value| value.to_le_bytes()))
        .collect()
}

type Encoder = fn(&Array3<u16>) -> Vec<u8>;
const FORMATS: [(&str, Encoder); 4] = [("fits", fits), ("FIT", fits_extensions), ("edf", edf), ("mrc", mrc)];

/// A folder with a table of angles, and `per_file` frames of a kind in each file.
fn in_format((ending, encode): (&str, Encoder), per_file: usize) -> Case {
    let folder = TempDir::new().unwrap();
    for (key, kind) in (0..).zip(["tomo", "flat", "dark"]) {
        for (number, frames) in of_key(key).chunks(per_file).enumerate() {
            fs::write(folder.path().join(format!("{kind}_{number}.{ending}")), encode(&picked(frames))).unwrap();
        }
    }
    let rows: String = of_key(0).iter().map(|&frame| format!("{frame},{}\n", degrees()[frame])).collect();
    fs::write(folder.path().join("Angles.csv"), format!("frame,angle (deg)\n{rows}")).unwrap();
    write(&folder.path().join("preview.tif"), &[0], Compression::Uncompressed);
    Case { path: folder.path().to_owned(), folder }
}

#[test]
fn reads_other_formats_with_one_frame_or_many_to_a_file() {
    for (format, per_file) in FORMATS.into_iter().flat_map(|format| [(format, 1), (format, 20)]) {
        let case = in_format(format, per_file);
        case.is_whole();
        let part = case.load(json!({"preview": {"detector_y": {"start": 2, "stop": 5}, "detector_x": {"start": 7}}}));
        assert!(part.values == picked(&of_key(0)).slice(s![.., 2..5, 7..]).mapv(f32::from), "{}", format.0);
    }
}

#[test]
fn a_damaged_file_of_another_format_is_refused_by_name() {
    for format in FORMATS {
        let case = in_format(format, 1);
        let name = format!("tomo_3.{}", format.0);
        let (path, whole) = (case.path.join(&name), fs::read(case.path.join(&name)).unwrap());
        for length in [0, 100, whole.len() - 3000] {
            fs::write(&path, &whole[..length]).unwrap();
            case.is_refused(json!({}), &[&name]);
        }
        for place in (0..560).step_by(3) {
            fs::write(&path, [&whole[..place], b"\xff9-", &whole[place + 3..]].concat()).unwrap();
            crate::scan::fuzz::images(&path);
        }
    }
}

#[test]
fn knows_neutron_names_and_one_counter_for_all_frames() {
    for kinds in [["rock", "ob", "dc"], ["rock", "Open_Beam", "dark_current"], ["white_oak", "flat", "dark"]] {
        folder(|key, number| format!("{}_{number}.tif", kinds[key])).is_whole();
    }
    folder(|key, number| format!("rock_{}_{:03}.tif", ["img", "ref", "dark"][key], of_key(key as i32)[number]))
        .is_whole();
}

#[test]
fn an_angle_in_the_names_does_not_change_their_order() {
    let names: [fn(usize) -> String; 2] = [
        |number| format!("rock_{:03}_500_{number:04}", number * 7 % 4),
        |number| format!("rock_{}", 2.5 * number as f64 - 12.0),
    ];
    for name in names {
        let name = |key: usize, number| {
            if key == 0 { name(number) } else { format!("{}_{number}", ["flat", "dark"][key - 1]) }
        };
        folder(|key, number| name(key, number) + ".tif").is_whole();
    }
}

fn write_image(path: &Path, image: ArrayView2<'_, u16>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let (values, (rows, columns)) = (Vec::from_iter(image.iter().copied()), image.dim());
    let mut encoder = TiffEncoder::new(fs::File::create(path).unwrap()).unwrap();
    encoder.write_image::<Gray16>(columns as u32, rows as u32, &values).unwrap();
}

/// A series of a sample that moves across the beam by `step` columns a frame.
fn write_sample(case: &Case, start: &str, step: usize) {
    for number in 0..4 {
        let shadow = 40 + step * number..100 + step * number;
        let image = Array2::from_shape_fn((9, 300), |(_, column)| if shadow.contains(&column) { 9000 } else { 19000 });
        write_image(&case.path.join(format!("{start}_{number}.tif")), image.view());
    }
}

#[test]
fn series_that_are_only_named_like_flats_or_darks_are_left_out() {
    for start in ["flat_corrected/slice", "FlatCorrected/tomo", "white_oak", "flatworm", "dark_chocolate"] {
        let case = folder(|key, number| format!("{}_{number}.tif", ["tomo", "flat", "dark"][key]));
        write_sample(&case, start, 0);
        case.is_whole().says("left out");
    }
    let case = folder(|key, number| format!("rock_2.5x_{}/img_{number}.tif", ["a", "flat", "dark"][key]));
    write_sample(&case, "normalised/img", 60);
    case.is_whole();
    let case = folder(|key, number| format!("{}_{number}.tif", ["tomo", "flat_monday", "dark_10s"][key]));
    assert!(!case.is_whole().notes.contains("Warning"));
    write_sample(&case, "white_oak", 60);
    case.is_whole().says("white_oak_*.tif is named like flats");
    write_sample(&case, "white_oak", 0);
    case.is_refused(json!({}), &["flat_monday_*.tif", "white_oak_*.tif"]);
    case.load(json!({"flats": {"file": "flat_monday_*.tif"}})).has_fields(&of_key(2), &of_key(1));
}

#[test]
fn one_image_or_dataset_with_a_row_for_each_angle_is_a_sinogram() {
    let row = |key: i32| picked(&of_key(key)).index_axis_move(Axis(1), 4);
    let case = Case::new(|file, folder| {
        let values = row(0).as_standard_layout().into_owned();
        file.new_dataset_builder().with_data(&values).create("sinogram").unwrap();
        write_image(&folder.join("sinogram.tif"), row(0).view());
        write_image(&folder.join("flat.tif"), row(1).view());
    });
    let angles = json!({"user_defined": {"start_angle": 0, "stop_angle": 180, "angles_total": of_key(0).len()}});
    let expected = row(0).insert_axis(Axis(1)).mapv(f32::from);
    let parameters = json!({"data_path": "sinogram", "image_key_path": null, "rotation_angles": angles});
    assert!(case.load(parameters).values == expected);
    let image = Case { path: case.folder.path().join("sinogram.tif"), folder: case.folder };
    let loaded = image.load(json!({"rotation_angles": angles}));
    assert!(loaded.values == expected);
    loaded.says("Averaging 3 flats");
}

#[test]
fn transposed_frames_are_previewed_by_their_new_rows() {
    let case = Case::edited(|_| {});
    let loaded = case.load(json!({"transpose": true, "flip_x": true, "preview": {"detector_y": {"start": 200}}}));
    let expected = picked(&of_key(0)).permuted_axes([0, 2, 1]);
    assert!(loaded.values == expected.slice(s![.., 200.., ..;-1]).mapv(f32::from));
}
