//! `stitch`, on exact projections of many small blobs.

use ndarray::{Array3, s};
use rand::prelude::*;

use crate::harness::{Bench, h5, relative_error};

const VIEWS: usize = 90;
const MILLIMETRES: f64 = 0.01;

/// A part of a sample that is 130 rows high and 100 columns wide.
#[derive(Clone, Copy)]
struct Tile {
    /// Its first row and column, with the axis at column 50.
    start: [f64; 2],
    shape: [usize; 2],
    /// How far the sample has slipped along x, and what multiplies its density and its beam.
    slip: f64,
    density: f64,
    beam: f64,
    has_stage: bool,
}

const WHOLE: Tile = Tile { start: [0.0; 2], shape: [130, 100], slip: 0.0, density: 1.0, beam: 1.0, has_stage: false };

impl Tile {
    fn write(self, bench: &Bench, name: &str) {
        let (mut random, [rows, columns]) = (SmallRng::seed_from_u64(1), self.shape);
        let mut attenuation = Array3::<f64>::zeros([VIEWS, rows, columns]);
        for _ in 0..500 {
            let [x, y, z] = [-30.0..30.0, -30.0..30.0, -5.0..135.0].map(|range| random.random_range::<f64, _>(range));
            for (view, mut frame) in attenuation.outer_iter_mut().enumerate() {
                let (sin, cos) = (2.0 * view as f64).to_radians().sin_cos();
                let middle = [z - self.start[0], 50.0 + (x + self.slip) * cos - y * sin - self.start[1]];
                let near =
                    |axis: usize| (middle[axis] - 9.0) as usize..self.shape[axis].min((middle[axis] + 10.0) as usize);
                for (row, column) in near(0).flat_map(|row| near(1).map(move |column| (row, column))) {
                    let squared = (row as f64 - middle[0]).powi(2) + (column as f64 - middle[1]).powi(2);
                    frame[[row, column]] += 0.1 * self.density * (-squared / 8.0).exp();
                }
            }
        }
        let mut frames = Array3::from_elem([VIEWS + 2, rows, columns], 100f32);
        frames.slice_mut(s![1, .., ..]).fill(10_100.0);
        frames
            .slice_mut(s![2.., .., ..])
            .assign(&attenuation.mapv(|it| (100.0 + 1e4 * self.beam * (-it).exp()) as f32));
        let each =
            |first: [f64; 2], step: f64| Vec::from_iter(first.into_iter().chain((0..VIEWS).map(|it| step * it as f64)));
        let mut lists = vec![
            ("instrument/detector/image_key", "", each([2.0, 1.0], 0.0)),
            ("sample/rotation_angle", "deg", each([0.0; 2], 2.0)),
            ("instrument/detector/x_pixel_size", "mm", vec![MILLIMETRES]),
        ];
        if self.has_stage {
            lists.push(("sample/y_translation", "mm", vec![2.0 + self.start[0] * MILLIMETRES]));
            lists.push(("sample/x_translation", "mm", vec![self.start[1] * MILLIMETRES]));
        }
        bench.write_nxtomo(name, &frames, &lists);
    }

    /// Gives the path of its volume.
    fn reconstruct(self, bench: &Bench, name: &str, format: &str) -> String {
        self.write(bench, &format!("{name}.nxs"));
        let pipeline = format!(
            "- method: standard_tomo\n- method: flat_field\n- method: minus_log\n\
             - {{method: reconstruct, parameters: {{center: 50}}}}\n- {{method: save_volume, parameters: {{format: {format}}}}}\n"
        );
        let files = bench.run(name, &pipeline, 1, &format!("--input {name}.nxs")).succeeded().files("");
        format!("{name}/{}", files.iter().find(|file| file.starts_with("volume")).unwrap())
    }
}

fn read(bench: &Bench, path: &str) -> Array3<f64> {
    h5().open(bench.path(path)).unwrap().dataset("entry/data/data").unwrap().read().unwrap()
}

/// The numbers after "starts at" in each line of a seam.
fn shifts(text: &str) -> Vec<f64> {
    let lists = text.lines().filter_map(|line| line.split_once("starts at ")?.1.split(" of ").next());
    lists.flat_map(|list| list.split([' ', ',']).filter_map(|word| word.parse().ok())).collect()
}

#[test]
fn volumes_are_ordered_shifted_and_levelled_on_any_ranks() {
    let (bench, part) = (Bench::new(), Tile { shape: [55, 100], has_stage: true, ..WHOLE });
    let top = part.reconstruct(&bench, "top", "hdf5");
    let middle = Tile { start: [36.4, 0.0], slip: 2.3, density: 1.2, has_stage: false, ..part }
        .reconstruct(&bench, "middle", "zarr");
    let bottom = Tile { start: [75.0, 0.0], ..part }.reconstruct(&bench, "bottom", "tiff");
    let stitch = |ranks: usize, arguments: String| {
        bench.finish(bench.command(ranks).arg("stitch").args(arguments.split(' ')), "")
    };
    let text = stitch(1, format!("{bottom} {top} {middle} --output one.nxs")).succeeded().text;
    let found = shifts(&text);
    assert!(
        found.iter().zip([36.4, 0.0, -2.3, 38.6, 0.0, 2.3]).all(|(a, b)| (a - b).abs() < 0.1) && found.len() == 6,
        "{text}"
    );
    let (joined, whole) = (read(&bench, "one.nxs"), read(&bench, &WHOLE.reconstruct(&bench, "whole", "hdf5")));
    assert_eq!(joined.dim(), (130, 100, 102));
    let error = relative_error(joined.slice(s![.., 20..80, 22..82]).iter().zip(whole.slice(s![.., 20..80, 20..80])));
    assert!(error < 0.02, "{error}");
    let first = |axis: &str| {
        h5().open(bench.path("one.nxs"))
            .unwrap()
            .dataset(&format!("entry/data/{axis}"))
            .unwrap()
            .read_raw::<f64>()
            .unwrap()[0]
    };
    assert_eq!([first("z"), first("x")], [2000.0, -20.0]);
    assert!(bench.folder("").read("one.nxs.html").contains("The seam from z 36 to 54"));

    stitch(3, format!("{bottom} {top} {middle} --output three.nxs --compress --max-cpu-slices 5")).succeeded();
    assert!(read(&bench, "three.nxs") == joined);
    for name in ["two.zarr", "two.ome.tif"] {
        stitch(2, format!("{top} {middle} --output {name}")).succeeded();
        bench.call(&format!("inspect {name}")).succeeded().says(&["91"]);
    }
    stitch(2, format!("{top} {bottom} --output none.nxs")).refused(&["no overlap is found"]);
    stitch(1, format!("{top} {top} --output none.nxs")).refused(&["no overlap is found"]);
    stitch(1, format!("{top} top.nxs --output none.nxs")).refused(&["one is a volume"]);
    stitch(1, format!("{top} {middle} --output one.nxs")).refused(&["exists"]);
    stitch(1, format!("{top} {middle} --output none.nxs --max-memory 1M")).refused(&["needs"]);
    assert!(!bench.path("none.nxs").exists());
}

#[test]
fn scans_side_by_side_become_one_corrected_scan() {
    let (bench, part) = (Bench::new(), Tile { shape: [30, 45], has_stage: true, ..WHOLE });
    for (name, start, beam) in
        [("left", [0.0, 0.0], 1.1), ("middle", [1.3, 27.6], 1.0), ("right", [0.0, 55.0], 1.0 / 1.1)]
    {
        Tile { start, beam, ..part }.write(&bench, &format!("{name}.nxs"));
    }
    let text = bench
        .call("stitch right.nxs left.nxs middle.nxs --output wide.nxs")
        .succeeded()
        .says(&["the files say 27.60"])
        .text;
    assert!(shifts(&text).iter().zip([1.3, 27.6, -1.3, 27.4]).all(|(a, b)| (a - b).abs() < 0.1), "{text}");
    Tile { start: [1.0, 0.0], shape: [29, 100], ..WHOLE }.write(&bench, "whole.nxs");
    let expected = read_frames(&bench).slice(s![2.., .., ..]).mapv(|counts| (counts - 100.0) / 1e4);
    let joined = read(&bench, "wide.nxs");
    assert!(joined.dim() == expected.dim() && relative_error(joined.iter().zip(&expected)) < 0.005);

    let pipeline = "- method: standard_tomo\n- method: minus_log\n- {method: reconstruct, parameters: {center: 50}}\n- method: save_volume\n";
    bench.call("stitch left.nxs middle.nxs right.nxs --output wide.zarr").succeeded();
    for name in ["wide.nxs", "wide.zarr"] {
        let run = bench.run("run", pipeline, 1, &format!("--input {name}")).succeeded();
        let volume = h5().open(run.folder.join("volume.nxs")).unwrap();
        assert_eq!(volume.dataset("entry/data/z").unwrap().read_raw::<f64>().unwrap()[0], 2010.0);
    }
    bench.call("stitch left.nxs right.nxs --output none.nxs").refused(&["no overlap is found", "side by side"]);
    bench.call("stitch left.nxs middle.nxs --output none.tif").refused(&["cannot hold the angles"]);
    bench.call("simulate other.nxs --angles 90 --rows 30 --columns 45 --angular-range 300").succeeded();
    bench.call("stitch left.nxs other.nxs --output none.nxs").refused(&["other angles"]);
}

fn read_frames(bench: &Bench) -> Array3<f64> {
    h5().open(bench.path("whole.nxs")).unwrap().dataset("entry/instrument/detector/data").unwrap().read().unwrap()
}
