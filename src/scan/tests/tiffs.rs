//! Scans that are TIFF files.

use std::fs;

use ::tiff::encoder::colortype::Gray16;
use ::tiff::encoder::{Compression, TiffEncoder};
use ::tiff::tags::{SampleFormat, Tag};

use super::*;

fn write(path: &Path, indices: &[usize], compression: Compression) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut encoder = TiffEncoder::new(fs::File::create(path).unwrap()).unwrap().with_compression(compression);
    for &frame in indices {
        encoder.write_image::<Gray16>(300, 9, &Vec::from_iter(picked(&[frame]))).unwrap();
    }
}

/// A folder with a file for each frame, named by its key and its number among those, and a list of angles.
fn folder(name: impl Fn(usize, usize) -> String) -> Case {
    let folder = TempDir::new().unwrap();
    for key in 0..3 {
        for (number, frame) in of_key(key as i32).into_iter().enumerate() {
            write(&folder.path().join(name(key, number)), &[frame], Compression::Uncompressed);
        }
    }
    let angles: Vec<String> = of_key(0).iter().map(|&frame| degrees()[frame].to_string()).collect();
    fs::write(folder.path().join("angles.txt"), format!("# degrees\n{}", angles.join("\r\n"))).unwrap();
    Case { path: folder.path().to_owned(), folder }
}

#[test]
fn finds_the_parts_by_name_and_sorts_by_number() {
    folder(|key, number| format!("{}_{number}.tif", ["tomo", "flat", "dark"][key])).is_whole();
    folder(|key, number| format!("{}/{number:04}.TIFF", ["Projections", "Flats", "Darks"][key])).is_whole();
    folder(|key, number| format!("{}_{number}_ch1.tif", ["scan", "flat", "dark"][key])).is_whole();
    folder(|key, number| format!("dark_chocolate_{}{number}.tif", ["", "flat_", "dark_"][key])).is_whole();
}

#[test]
fn a_gap_or_a_cut_file_is_missing_data() {
    let case = folder(|key, number| format!("{}_{number:02}.tif", ["tomo", "flat", "dark"][key]));
    fs::remove_file(case.path.join("tomo_02.tif")).unwrap();
    fs::OpenOptions::new().write(true).open(case.path.join("tomo_05.tif")).unwrap().set_len(900).unwrap();
    case.is_refused(json!({}), &["tomo_02.tif is missing", "tomo_05.tif"]);
    case.load(json!({"allow_missing_frames": true})).has(&[3, 4, 6, 7, 10, 11, 12, 13, 14]);
}

#[test]
fn a_pattern_picks_one_of_two_scans() {
    let mut case = folder(|key, number| format!("bone_{}_{number}.tif", ["p", "flat", "dark"][key]));
    write(&case.path.join("wood_p_0.tif"), &[0], Compression::Uncompressed);
    write(&case.path.join("wood_flat_0.tif"), &[0], Compression::Uncompressed);
    case.is_refused(json!({}), &["bone_p_*.tif", "wood_p_*.tif"]);
    case.path.push("bone_p_*.tif");
    case.is_whole();
}

#[test]
fn reads_files_of_many_pages() {
    for compression in [Compression::Uncompressed, Compression::Lzw, Compression::Packbits] {
        let mut case = folder(|key, number| format!("other/{}_{number}.tif", ["a", "b", "c"][key]));
        case.path.push("stack.tif");
        write(&case.path, &of_key(0), compression);
        let loaded = case.load(json!({"flats": {"file": "other/b_*.tif"}, "darks": {"file": "other/c_1.tif"}}));
        loaded.has(&of_key(0));
        loaded.has_fields(&[15], &of_key(1));
    }
}

#[test]
fn a_log_tells_the_frames_of_one_series_apart() {
    let case = folder(|key, number| format!("pin{:04}.tif", [5, 2, 0][key] + number));
    let log = "Number of projections   : 11\nNumber of darks : 2\nNumber of flats : 3\nNumber of inter-flats : 0\n";
    fs::write(case.path.join("pin.log"), log).unwrap();
    case.is_whole();
}

#[test]
fn other_images_are_no_part_of_the_scan() {
    let mut case = folder(|key, number| format!("{}_{number}.tif", ["tomo", "ref", "dark"][key]));
    write(&case.path.join("recon/slice_0.tif"), &[0], Compression::Uncompressed);
    write(&case.path.join("recon/slice_1.tif"), &[0], Compression::Uncompressed);
    case.is_whole();
    case.path.push("*.tif");
    case.is_whole();
}

#[test]
fn a_missing_file_of_many_pages_is_never_passed_over() {
    let case = folder(|key, number| format!("other/{}_{number}.tif", ["a", "b", "c"][key]));
    for number in [0, 1, 3] {
        write(&case.path.join(format!("tomo_{number}.tif")), &[3, 4, 5], Compression::Uncompressed);
    }
    case.is_refused(json!({"allow_missing_frames": true}), &["tomo_2.tif is missing", "how many frames"]);
}

#[test]
fn reads_floats_of_two_bytes() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("stack.tif");
    let mut encoder = TiffEncoder::new(fs::File::create(&path).unwrap()).unwrap();
    let values = picked(&[3, 4]).mapv(|value| half::f16::from_f32(f32::from(value) / 7.0));
    for frame in values.outer_iter() {
        // The encoder has no such type of image.
        let mut page = encoder.image_directory().unwrap();
        let start = page.write_data(&Vec::from_iter(frame.mapv(half::f16::to_bits))[..]).unwrap();
        page.write_tag(Tag::StripOffsets, start as u32).unwrap();
        for (tag, value) in [
            (Tag::ImageWidth, 300),
            (Tag::ImageLength, 9),
            (Tag::BitsPerSample, 16),
            (Tag::PhotometricInterpretation, 1),
            (Tag::StripByteCounts, 2 * 9 * 300),
            (Tag::SampleFormat, SampleFormat::IEEEFP.to_u16()),
        ] {
            page.write_tag(tag, value).unwrap();
        }
        page.finish().unwrap();
    }
    let angles = json!({"user_defined": {"start_angle": 0, "stop_angle": 12, "angles_total": 2}});
    assert!(Case { path, folder }.load(json!({"rotation_angles": angles})).values == values.mapv(f32::from));
}
