//! A resume over files that were cut short, changed or lost ends with the bytes of an undisturbed run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{request, results, run, run_until};
use crate::output::ResultFormat;
use crate::run::{Resume, RunRequest};

const START: &str = "- {method: simulate, parameters: {angles: 6, rows: 12, columns: 40}}\n";
/// Each writes its files a sinogram at a time.
const ENDINGS: [&str; 6] = [
    "- {method: remove_stripe_based_sorting, parameters: {size: 3}, save_result: true}",
    "- {method: save_to_images, parameters: {axis: 1}}",
    "- {method: reconstruct, parameters: {center: 20}, save_result: false}\n- {method: save_volume}",
    "- {method: reconstruct, parameters: {center: 20}, save_result: false}\n- {method: save_volume, parameters: {compress: true}}",
    "- {method: reconstruct, parameters: {center: 20}, save_result: false}\n- {method: save_volume, parameters: {format: zarr}}",
    "- {method: reconstruct, parameters: {center: 20}, save_result: false}\n\
     - {method: save_volume, parameters: {format: zarr, compress: true}}",
];

const DAMAGES: [fn(&Path); 4] = [
    |path| fs::remove_file(path).unwrap(),
    |path| writable(path).set_len(path.metadata().unwrap().len() / 3).unwrap(),
    // As a copy does that reserves the space and is then interrupted.
    |path| writable(path).write_all_at(&vec![0; path.metadata().unwrap().len() as usize * 5 / 6], 20).unwrap(),
    |path| writable(path).write_all_at(b"\x55", 13).unwrap(),
];

fn writable(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.to_owned()] };
    let mut found: Vec<_> = entries.flat_map(|entry| files(&entry.unwrap().path())).collect();
    found.sort();
    found
}

/// The values in the results of a finished run, by the names of their files.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let outputs = results(folder)["outputs"].as_array().unwrap().clone();
    let read = |path: &Path| match hdf5::File::open(path) {
        Ok(file) => {
            let data = file.dataset("data").or_else(|_| file.dataset("entry/data/data")).unwrap();
            bytemuck::cast_slice(&data.read_raw::<f32>().unwrap()).to_vec()
        }
        Err(_) => fs::read(path).unwrap(),
    };
    let paths = outputs.iter().flat_map(|name| files(&folder.join(name.as_str().unwrap())));
    let values = paths.filter(|path| !path.ends_with("zarr.json"));
    values.map(|path| (path.strip_prefix(folder).unwrap().to_owned(), read(&path))).collect()
}

fn resuming(parent: &Path, name: &str, steps: &str) -> RunRequest {
    RunRequest { resume: Resume::Strictly, ..request(parent, name, &format!("{START}{steps}\n")) }
}

#[test]
fn unfinished_files_are_checked() {
    for ending in ENDINGS {
        let parent = tempfile::tempdir().unwrap();
        let expected = contents(&run(&resuming(parent.path(), "whole", ending)).unwrap().folder);
        for (index, damage) in DAMAGES.into_iter().enumerate() {
            let (request, folder) =
                (resuming(parent.path(), &index.to_string(), ending), parent.path().join(index.to_string()));
            run_until(&request, 7, |cancel| cancel.request("the test")).unwrap_err();
            damage(files(&folder).iter().find(|path| path.to_string_lossy().contains(".partial")).unwrap());
            run(&request).unwrap();
            assert!(contents(&folder) == expected, "damage {index} after {ending}");
        }
    }
}

#[test]
fn only_the_blocks_that_fail_are_done_again() {
    for (ending, format) in
        [(0, ResultFormat::Chunked(1)), (0, ResultFormat::Contiguous), (1, ResultFormat::Chunked(1))]
    {
        let parent = tempfile::tempdir().unwrap();
        let (mut request, folder) = (resuming(parent.path(), "run", ENDINGS[ending]), parent.path().join("run"));
        request.options.results = format;
        run_until(&request, 7, |cancel| cancel.request("the test")).unwrap_err();
        let path = files(&folder).into_iter().find(|path| path.to_string_lossy().contains(".partial")).unwrap();
        let data = hdf5::File::open(&path).and_then(|file| file.dataset("data")).ok();
        let start = data.and_then(|data| data.offset().or_else(|| crate::base::h5::first_chunk_offset(&data)));
        writable(&path).write_all_at(b"damage", start.unwrap_or(20)).unwrap();
        run(&request).unwrap();
        let log = fs::read_to_string(folder.join("user.log")).unwrap();
        assert!(log.contains("keeps 6 of 12 sinograms"), "{log}");
    }
}

#[test]
fn finished_results_are_checked() {
    // The first result is the store of the second section.
    let steps = format!("- {{method: paganin_filter, save_result: true}}\n{}\n{}", ENDINGS[0], ENDINGS[1]);
    let parent = tempfile::tempdir().unwrap();
    let expected = contents(&run(&resuming(parent.path(), "whole", &steps)).unwrap().folder);
    for (index, damage) in DAMAGES.into_iter().enumerate() {
        let (request, folder) =
            (resuming(parent.path(), &index.to_string(), &steps), parent.path().join(index.to_string()));
        run_until(&request, 6 + 3, |cancel| cancel.request("the test")).unwrap_err();
        damage(&folder.join("task_1-httomolibgpu-paganin_filter.h5"));
        run(&request).unwrap();
        assert!(contents(&folder) == expected, "damage {index} between sections");
        assert!(run(&request).unwrap().was_finished_before);

        damage(&folder.join(expected.keys().next().unwrap()));
        writable(&folder.join("results.json")).set_len(100 * index as u64).unwrap();
        assert!(!run(&request).unwrap().was_finished_before);
        assert!(contents(&folder) == expected, "damage {index} after the run");
    }
}

#[test]
fn a_folder_that_several_sections_fill_is_checked() {
    let steps = format!("- {{method: paganin_filter, save_result: true}}\n{}", ENDINGS[0]);
    let parent = tempfile::tempdir().unwrap();
    let [whole, cut] = ["whole", "cut"].map(|name| {
        let mut request = resuming(parent.path(), name, &steps);
        request.options.saving.snapshots = true;
        request
    });
    let expected = contents(&run(&whole).unwrap().folder);
    run_until(&cut, 6 + 3, |cancel| cancel.request("the test")).unwrap_err();
    fs::remove_file(&files(&parent.path().join("cut/pipeline_stages_snapshots.partial"))[0]).unwrap();
    assert!(contents(&run(&cut).unwrap().folder) == expected);
}
