//! Types, HDF5 chunks, links and virtual datasets.

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hdf5::filters::BloscShuffle;
use hdf5::plist::DatasetCreate;
use hdf5::sync::sync;
use hdf5::{Dataspace, Datatype, Hyperslab, SimpleExtents, SliceOrIndex};
use hdf5_sys::{h5d, h5p, h5s};
use httomo_api::DataType;

use super::*;
use crate::scan::hdf::{self, Files};
use crate::scan::projections::Projections;
use crate::scan::stack::{Crop, Form, Gap, Selection, Stack, Target};
use crate::scan::{Simulation, open_result};

#[test]
fn reads_every_type_exactly() {
    assert_eq!(Case::stored::<u16>(|plain| plain).is_whole().scan.dtype, DataType::U16);
    for case in
        [Case::stored::<i16>, Case::stored::<u32>, Case::stored::<i64>, Case::stored::<f32>, Case::stored::<f64>]
    {
        assert_eq!(case(std::convert::identity).is_whole().scan.dtype, DataType::F32);
    }
}

#[test]
fn reads_any_chunks_and_filters() {
    // The smallest are too many to look up, and are fetched by HDF5.
    for chunk in [[1, 9, 300], [16, 1, 300], [5, 4, 77], [1, 1, 8]] {
        Case::stored::<u16>(|plain| plain.chunk(chunk)).is_whole();
        Case::stored::<f32>(|plain| plain.chunk(chunk).shuffle().deflate(1).fletcher32()).is_whole();
    }
    for shuffle in [BloscShuffle::None, BloscShuffle::Byte, BloscShuffle::Bit] {
        Case::stored::<u16>(|plain| plain.chunk([8, 9, 300]).blosc_blosclz(9, shuffle)).is_whole();
        Case::stored::<f64>(|plain| plain.chunk([3, 5, 77]).blosc_lz4(5, shuffle)).is_whole();
    }
    let left_to_hdf5 = hdf5::filters::ScaleOffset::Integer(0);
    Case::stored::<u16>(|plain| plain.chunk([5, 4, 77]).scale_offset(left_to_hdf5)).is_whole();
}

#[test]
fn follows_a_link_to_a_file_that_was_moved_and_passes_dead_ones() {
    let case = Case::nxtomo(|file, folder| {
        put(&File::create(folder.join("camera.h5")).unwrap(), "frames", &frames());
        file.link_external("/beamline/raw/camera.h5", "frames", DATA).unwrap();
        file.link_external("gone.h5", "/temperature", "a_thermometer").unwrap();
        file.link_soft("/circle", "circle").unwrap();
    });
    let loaded = case.is_whole();
    loaded.says("/beamline/raw/camera.h5, which is missing");
    loaded.says(&format!("{} has the same name", case.folder.path().join("camera.h5").display()));
    std::fs::remove_file(case.folder.path().join("camera.h5")).unwrap();
    case.is_refused(json!({}), &["camera.h5", "missing"]);
}

/// Each of `writers` files has every so-manieth frame of one of `modules` strips of the detector.
fn virtual_scan(writers: usize, modules: usize) -> Case {
    Case::nxtomo(|file, folder| {
        let mut builder = file.new_dataset_builder();
        for (writer, module) in (0..writers).flat_map(|writer| (0..modules).map(move |module| (writer, module))) {
            let (name, columns) =
                (format!("part{writer}-{module}.h5"), module * 300 / modules..(module + 1) * 300 / modules);
            let part = frames().slice_move(s![writer..;writers, .., columns.clone()]);
            put(&File::create(folder.join(&name)).unwrap(), "frames", &part);
            let every = SliceOrIndex::SliceCount { start: writer, step: writers, block: 1, count: part.dim().0 };
            let place = Hyperslab::from(vec![every, (0..9).into(), columns.into()]);
            builder = builder.virtual_map(name, "frames", part.shape(), .., SHAPE, place);
        }
        builder.empty::<u16>().shape(SHAPE).create(DATA).unwrap();
    })
}

#[test]
fn reads_virtual_datasets_and_names_a_missing_source() {
    virtual_scan(16, 5).is_whole();
    let case = virtual_scan(3, 2);
    case.is_whole();
    std::fs::remove_file(case.folder.path().join("part1-1.h5")).unwrap();
    case.is_refused(json!({}), &["part1-1.h5", "frames 4, 7, 10, 13"]);
    case.load(json!({"allow_missing_frames": true})).has(&[3, 5, 6, 9, 11, 12, 14]);
    case.load(json!({"preview": {"detector_x": {"stop": 150}}})).has_fields(&of_key(2), &of_key(1));
}

#[test]
fn refuses_frames_that_no_source_covers() {
    let case = Case::nxtomo(|file, _| {
        put(file, "first", &picked(&[0, 1, 2, 3, 4]));
        let builder =
            file.new_dataset_builder().virtual_map(".", "first", [5, 9, 300], .., SHAPE, (0..5, 0..9, 0..300));
        builder.empty::<u16>().shape(SHAPE).create(DATA).unwrap();
    });
    case.is_refused(json!({}), &["only 2 of 11", "cover"]);
}

#[test]
fn an_overlap_does_not_make_up_for_a_hole() {
    let case = Case::nxtomo(|file, _| {
        put(file, "half", &frames().slice_move(s![.., .., ..150]));
        let map = |builder: DatasetBuilder, start: usize| {
            builder.virtual_map(".", "half", [16, 9, 150], .., SHAPE, (0..16, 0..9, start..start + 150))
        };
        [0, 100].into_iter().fold(file.new_dataset_builder(), map).empty::<u16>().shape(SHAPE).create(DATA).unwrap();
    });
    case.is_refused(json!({}), &["only 0 of 11", "cover"]);
}

/// Frames that may grow, with `block` of every `step` selected from `start` on, without end.
fn endless(start: u64, step: u64, block: u64) -> Dataspace {
    let space = Dataspace::try_new(SimpleExtents::new([(2, None), (9, Some(9)), (300, Some(300))])).unwrap();
    let lists = [[start, 0, 0], [step, 1, 1], [h5s::H5S_UNLIMITED, 1, 1], [block, 9, 300]];
    let [start, step, count, block] = lists.each_ref().map(|list| list.as_ptr());
    // SAFETY: the id is live, and each list has an entry for each axis.
    let status =
        sync(|| unsafe { h5s::H5Sselect_hyperslab(space.id(), h5s::H5S_SELECT_SET, start, step, count, block) });
    assert!(status >= 0);
    space
}

/// Virtual frames that were made while their sources had two. The `hdf5` crate cannot map without end.
fn map_without_end(file: &File, mappings: &[(&CStr, Dataspace, Dataspace)]) {
    let (list, dtype) = (DatasetCreate::try_new().unwrap(), Datatype::from_type::<u16>().unwrap());
    let (name, space) = (CString::new(DATA).unwrap(), endless(0, 1, 1));
    // SAFETY: the ids are live, the names end in a NUL, and the new dataset is closed once.
    sync(|| unsafe {
        for (source, from, to) in mappings {
            assert!(h5p::H5Pset_virtual(list.id(), to.id(), source.as_ptr(), c"frames".as_ptr(), from.id()) >= 0);
        }
        assert!(h5d::H5Dclose(h5d::H5Dcreate2(file.id(), name.as_ptr(), dtype.id(), space.id(), 0, list.id(), 0)) >= 0);
    });
}

#[test]
fn an_unlimited_virtual_dataset_is_as_long_as_its_sources_wherever_they_are() {
    let case = Case::nxtomo(|file, folder| {
        for writer in 0..2 {
            let part = frames().slice_move(s![writer..;2, .., ..]);
            std::fs::create_dir(folder.join(writer.to_string())).unwrap();
            put(&File::create(folder.join(format!("{writer}/part.h5"))).unwrap(), "frames", &part);
        }
        let mapping = |name, writer| (name, endless(0, 1, 1), endless(writer, 2, 1));
        map_without_end(file, &[mapping(c"/beamline/0/part.h5", 0), mapping(c"/beamline/1/part.h5", 1)]);
    });
    case.is_whole();
    std::fs::remove_file(case.folder.path().join("0/part.h5")).unwrap();
    case.is_refused(json!({}), &["0/part.h5 is missing", "frames 4, 6, 10, 12"]);
}

#[test]
fn a_series_of_numbered_sources_does_not_end_at_a_lost_one() {
    let case = Case::nxtomo(|file, folder| {
        for block in 0..4 {
            let part = frames().slice_move(s![4 * block..4 * block + 4, .., ..]);
            put(&File::create(folder.join(format!("100%-{block}.h5"))).unwrap(), "frames", &part);
        }
        map_without_end(file, &[(c"100%%-%b.h5", Dataspace::try_new([4, 9, 300]).unwrap(), endless(0, 4, 4))]);
    });
    case.is_whole();
    std::fs::remove_file(case.folder.path().join("100%-1.h5")).unwrap();
    case.is_refused(json!({}), &["100%-1.h5 is missing", "frames 4 to 7"]);
}

#[test]
fn reads_external_storage_beside_the_scan_and_names_a_short_or_missing_file() {
    let (values, frame_bytes) = (frames(), 2 * 9 * 300);
    let bytes: &[u8] = bytemuck::cast_slice(values.as_slice().unwrap());
    // The first file ends within a row of frame 5.
    let (early, late) = bytes.split_at(5 * frame_bytes + 1000);
    let case = Case::nxtomo(|file, folder| {
        std::fs::write(folder.join("early.raw"), [b"header", early].concat()).unwrap();
        std::fs::write(folder.join("late.raw"), late).unwrap();
        let builder =
            file.new_dataset_builder().external("early.raw", 6, early.len()).external("late.raw", 0, late.len());
        builder.empty::<u16>().shape(SHAPE).create(DATA).unwrap();
    });
    case.is_whole();
    let path = case.folder.path().join("late.raw");
    assert!(case.open(json!({})).unwrap().files.contains(&path));
    std::fs::write(&path, &late[..8 * frame_bytes]).unwrap();
    case.is_refused(json!({}), &["late.raw is truncated", "frames 13 to 14"]);
    std::fs::remove_file(path).unwrap();
    case.is_refused(json!({}), &["late.raw is missing", "only 2 of 11"]);
}

/// Counts the HDF5 chunks that reads ask for, each of which is one decode.
struct Counted(Arc<dyn Stack>, AtomicUsize);

impl Stack for Counted {
    fn form(&self) -> &Form {
        self.0.form()
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        self.0.gaps(selection)
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let chunk = self.form().storage.chunks.clone().unwrap();
        self.1.fetch_add(selection.boxes(chunk.try_into().unwrap()).0, Relaxed);
        self.0.read(selection, target)
    }
}

#[test]
fn a_pass_decodes_each_chunk_that_the_preview_touches_once() {
    let (views, crop) = (of_key(0), Crop { rows: 1..9, columns: 90..210 });
    let scan = Scan::new([views.len(), 8, 120], DataType::U16, Arc::default());
    for (chunk, touched, efficient) in
        [([1, 9, 300], 11, [true, false]), ([16, 1, 300], 8, [false, true]), ([4, 2, 70], 40, [true; 2])]
    {
        let case = Case::stored::<u16>(|plain| plain.chunk(chunk).deflate(1));
        let stack = hdf::stack(&Files::default().root(&case.path).unwrap().require(DATA).unwrap()).unwrap();
        let counted = Arc::new(Counted(stack, AtomicUsize::new(0)));
        let source = Projections::new(counted.clone(), views.clone(), crop.clone());
        assert_eq!(Pattern::ALL.map(|pattern| source.access(pattern).efficient), efficient);
        for (pattern, (extra, halo)) in
            Pattern::ALL.into_iter().flat_map(|pattern| [(0, 0), (0, 1), (1, 3)].map(|blocks| (pattern, blocks)))
        {
            let values = pass(&source, &scan, pattern, source.access(pattern).granule + extra, halo).unwrap();
            assert!(values == picked(&views).slice(s![.., 1..9, 90..210]).mapv(f32::from));
            assert_eq!(counted.1.swap(0, Relaxed), touched, "{chunk:?} by {pattern} with a halo of {halo}");
        }
    }
}

#[test]
fn a_result_is_read_in_its_own_type() {
    let values = frames().mapv(|value| u32::from(value) << 16);
    let case = Case::new(|file, _| {
        drop(file.new_dataset_builder().chunk([16, 2, 300]).with_data(&values).create("data").unwrap())
    });
    let (source, scan) = (open_result(&case.path).unwrap(), Scan::new(SHAPE, DataType::U32, Arc::default()));
    for pattern in Pattern::ALL {
        assert!(pass(source.as_ref(), &scan, pattern, 3, 1).unwrap() == values.mapv(u32::to_f32));
    }
}

fn simulated(simulation: &Simulation) -> Loaded {
    simulation
        .open(&Request { input: None, arrays: None, decoded: None, pipeline_folder: Path::new(""), margin: [0; 2] })
        .and_then(Loaded::of)
        .unwrap()
}

#[test]
fn a_simulated_file_holds_the_simulated_scan() {
    let (simulation, case) =
        (Simulation { angles: 7, rows: 35, columns: 61, ..Simulation::default() }, Case::new(|_, _| ()));
    simulation.write_nxtomo(&case.path, |_, _| ()).unwrap();
    let (direct, read) = (simulated(&simulation), case.load(json!({})));
    assert!((&direct.values, &direct.fields) == (&read.values, &read.fields));
    assert!(direct.scan.angles.iter().zip(&*read.scan.angles).all(|(a, b)| (a - b).abs() < 1e-12));
    assert!(simulated(&Simulation { seed: 1, ..simulation }).values != direct.values);
}

#[test]
fn the_simulated_object_keeps_its_mass_and_turns_about_the_axis() {
    let clean = Simulation { noise: 0.0, stripes: 0.0, zingers: 0.0, ..Simulation::default() };
    let Loaded { values, fields, .. } =
        simulated(&Simulation { angles: 5, rows: 1, columns: 400, axis_offset: -7.0, ..clean });
    let integrals = ((values - &fields.dark) / (&fields.flat - &fields.dark)).mapv(|share| -share.ln());
    let masses = integrals.sum_axis(Axis(2));
    assert!(masses.iter().all(|mass| (mass / masses[[0, 0]] - 1.0).abs() < 2e-3), "{masses}");
    // Opposite views mirror each other about column 192.5.
    assert!((0..386).all(|column| (integrals[[0, 0, column]] - integrals[[4, 0, 385 - column]]).abs() < 1e-3));
}
