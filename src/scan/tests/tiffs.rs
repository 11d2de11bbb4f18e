//! Scans that are TIFF files.

use std::fs;

use ::tiff::encoder::colortype::Gray16;
use ::tiff::encoder::{Compression, TiffEncoder};
use ::tiff::tags::{SampleFormat, Tag};
use ndarray::{Array2, ArrayView2};

use super::*;

pub fn write(path: &Path, indices: &[usize], compression: Compression) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut encoder = TiffEncoder::new(fs::File::create(path).unwrap()).unwrap().with_compression(compression);
    for &frame in indices {
        encoder.write_image::<Gray16>(300, 9, &Vec::from_iter(picked(&[frame]))).unwrap();
    }
}

/// A folder with a file for each frame, named by its key and its number among those, and a list of angles.
pub fn folder(name: impl Fn(usize, usize) -> String) -> Case {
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
    let deflate = Compression::Deflate(Default::default());
    for compression in [Compression::Uncompressed, Compression::Lzw, Compression::Packbits, deflate] {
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

/// A file of one page of uint16, from its strips or tiles and any tags that are not the usual ones.
fn page([rows, columns]: [usize; 2], pieces: &[Vec<u8>], tags: &[(Tag, u32)], description: &[u8]) -> Case {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("stack.tif");
    let mut encoder = TiffEncoder::new(fs::File::create(&path).unwrap()).unwrap();
    let mut page = encoder.image_directory().unwrap();
    let is_tiled = tags.iter().any(|(tag, _)| *tag == Tag::TileWidth);
    let mut starts: Vec<u32> = pieces.iter().map(|piece| page.write_data(&piece[..]).unwrap() as u32).collect();
    let mut lengths: Vec<u32> = pieces.iter().map(|piece| piece.len() as u32).collect();
    if !description.is_empty() {
        // The later frames of a series belong to no page.
        (starts, lengths) = (vec![starts[0]], vec![lengths[0]]);
        page.write_tag(Tag::ImageDescription, description).unwrap();
    }
    page.write_tag(if is_tiled { Tag::TileOffsets } else { Tag::StripOffsets }, &starts[..]).unwrap();
    page.write_tag(if is_tiled { Tag::TileByteCounts } else { Tag::StripByteCounts }, &lengths[..]).unwrap();
    let shape = [(Tag::ImageLength, rows as u32), (Tag::ImageWidth, columns as u32)];
    for &(tag, value) in
        shape.iter().chain(&[(Tag::BitsPerSample, 16), (Tag::PhotometricInterpretation, 1)]).chain(tags)
    {
        page.write_tag(tag, value).unwrap();
    }
    page.finish().unwrap();
    Case { path, folder }
}

fn bytes<'a>(values: impl IntoIterator<Item = &'a u16>) -> Vec<u8> {
    values.into_iter().flat_map(|value| value.to_ne_bytes()).collect()
}

fn with_angles(count: usize) -> Value {
    json!({"rotation_angles": {"user_defined": {"start_angle": 0, "stop_angle": 90, "angles_total": count}}})
}

/// Tiles of 16 x 16 under LZW and the horizontal predictor.
fn tiles(image: ArrayView2<'_, u16>) -> Vec<Vec<u8>> {
    let corners =
        (0..image.nrows()).step_by(16).flat_map(|top| (0..image.ncols()).step_by(16).map(move |left| [top, left]));
    let tile = |[top, left]: [usize; 2]| {
        let at = |row: usize, column: usize| image.get([top + row, left + column]).copied().unwrap_or(0);
        let differences = Array2::from_shape_fn([16, 16], |(row, column)| {
            at(row, column).wrapping_sub(column.checked_sub(1).map_or(0, |before| at(row, before)))
        });
        weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8).encode(&bytes(&differences)).unwrap()
    };
    corners.map(tile).collect()
}

#[test]
fn reads_tiles_in_either_fill_order_and_every_orientation() {
    let image = Array2::from_shape_fn([21, 37], |(row, column)| ((row * 37 + column).pow(2) % 3001) as u16 + 1);
    for orientation in 1..=8 {
        // The tag says where the first stored row and the first stored column belong.
        let stored = match orientation {
            1 => image.view(),
            2 => image.slice(s![.., ..;-1]),
            3 => image.slice(s![..;-1, ..;-1]),
            4 => image.slice(s![..;-1, ..]),
            5 => image.t(),
            6 => image.slice(s![.., ..;-1]).reversed_axes(),
            7 => image.slice(s![..;-1, ..;-1]).reversed_axes(),
            _ => image.slice(s![..;-1, ..]).reversed_axes(),
        };
        let fill_order = 1 + orientation % 2;
        let fill = |mut pieces: Vec<Vec<u8>>| {
            if fill_order == 2 {
                pieces.iter_mut().flatten().for_each(|byte| *byte = byte.reverse_bits());
            }
            pieces
        };
        let plain = [(Tag::Orientation, orientation), (Tag::FillOrder, fill_order)];
        let tiled = [(Tag::TileWidth, 16), (Tag::TileLength, 16), (Tag::Compression, 5), (Tag::Predictor, 2)];
        for (pieces, tags) in [(vec![bytes(stored)], plain.to_vec()), (tiles(stored), [&plain[..], &tiled].concat())] {
            let case = page(stored.dim().into(), &fill(pieces), &tags, b"");
            let mut parameters = with_angles(1);
            parameters["preview"] = json!({"detector_x": {"start": 18}});
            let expected = image.slice(s![.., 18..]).mapv(f32::from).insert_axis(Axis(0));
            assert!(case.load(parameters).values == expected, "{tags:?}");
        }
    }
}

#[test]
fn lzw_needs_all_its_values_but_no_end_code() {
    let values: Vec<u16> = (0..256u16).map(|index| index * index % 251 + 1).collect();
    let whole = weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8).encode(&bytes(&values)).unwrap();
    let cut = |lost: usize| page([16, 16], &[whole[..whole.len() - lost].to_vec()], &[(Tag::Compression, 5)], b"");
    assert!(cut(1).load(with_angles(1)).values.iter().map(|&value| value as u16).eq(values));
    cut(20).is_refused(with_angles(1), &["stack.tif", "is corrupt"]);
}

#[test]
fn one_page_may_describe_a_whole_stack() {
    let pieces: Vec<Vec<u8>> = picked(&[3, 4, 5, 6]).outer_iter().map(bytes).collect();
    for description in [
        &br#"{"shape": [2, 2, 9, 300], "truncated": true}"#[..],
        br#"{"shape": [4, 9, 300]}"#,
        b"ImageJ=1.54\nimages=4\nunit=\xb5m\n",
    ] {
        let loaded = page([9, 300], &pieces, &[], description).load(with_angles(4));
        assert!(loaded.values == picked(&[3, 4, 5, 6]).mapv(f32::from));
        page([9, 300], &pieces[..3], &[], description).is_refused(with_angles(4), &["stack.tif is truncated"]);
    }
    // A page that was copied out of a stack keeps its description.
    assert_eq!(page([9, 300], &pieces[..1], &[], br#"{"shape": [4, 9, 300]}"#).load(with_angles(1)).scan.shape[0], 1);
}

#[test]
fn text_beside_the_frames_must_decode() {
    let case = folder(|key, number| format!("pin{:04}.tif", [5, 2, 0][key] + number));
    let log = "Sample: café\nNumber of projections : 11\nNumber of darks : 2\nNumber of flats : 3\n";
    let latin = |text: &str| text.chars().map(|letter| letter as u8).collect::<Vec<u8>>();
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let save = |name: &str, bytes: Vec<u8>| fs::write(case.path.join(name), bytes).unwrap();
    let angles = fs::read_to_string(case.path.join("angles.txt")).unwrap();
    save("angles.txt", wide(&format!("\u{feff}{angles}")));
    save("crash.log", vec![0, 200, 0, 0]);
    for bytes in [latin(log), wide(&format!("\u{feff}{log}"))] {
        save("pin.log", bytes);
        case.is_whole();
    }
    save("angles.txt", latin("# 180°\n0\n12°\n"));
    case.is_refused(json!({}), &["angles.txt", "line 3 is not valid UTF-8"]);
    save("pin.log", latin(&format!("{log}Actual pixel size [µm] : 2\n")));
    case.is_refused(json!({}), &["pin.log", "line 5 is not valid UTF-8"]);
    save("pin.log", wide(log));
    case.is_refused(json!({}), &["pin.log", "byte-order mark"]);
}
