//! Laminography, cone beams, helices and jitter, on exact projections of Gaussian blobs.

use ndarray::{Array3, s};
use rustix::process::Signal;

use crate::harness::{Bench, Outcome, relative_error};
use crate::resume::journalled;

const COLUMNS: usize = 64;
const ROWS: usize = 40;
const CENTRE: f64 = 33.2;
const SIGMA: f64 = 2.0;
const PEAK: f64 = 0.05;
const MILLIMETRES: f64 = 0.01;

/// The `[x, y, z]` of each blob.
fn blobs() -> impl Iterator<Item = [f64; 3]> {
    (0..9)
        .map(f64::from)
        .map(|n| [(6.0 + 1.7 * n) * (2.4 * n).cos(), (6.0 + 1.7 * n) * (2.4 * n).sin(), 5.0 * (1.9 * n).sin()])
}

#[derive(Clone, Copy, Default)]
struct Setup {
    degrees: f64,
    lean: f64,
    /// One over the source's distance in pixels.
    divergence: f64,
    /// The rows that the sample rises by, and that each view is shaken by.
    travel: f64,
    jitter: f64,
    /// Whether the file gives the jitter as the motors' places.
    is_logged: bool,
}

impl Setup {
    fn write(self, bench: &Bench) {
        let views = (self.degrees / 2.0) as usize;
        let lift = |view: usize| self.travel * (view as f64 / (views - 1) as f64 - 0.5);
        let shaken = |view: usize| [4.3, 7.1].map(|rate| self.jitter * (rate * view as f64).sin());
        let logged = |view: usize, axis: usize| if self.is_logged { -shaken(view)[axis] } else { 0.0 };
        let frames = Array3::from_shape_fn([views + 2, ROWS, COLUMNS], |(frame, row, column)| {
            let Some(view) = frame.checked_sub(2) else { return frame as f32 * 1e4 };
            let ((sin, cos), (lean, upright)) =
                ((2.0 * view as f64).to_radians().sin_cos(), self.lean.to_radians().sin_cos());
            let u = column as f64 - CENTRE - shaken(view)[1];
            let v = row as f64 - (ROWS - 1) as f64 / 2.0 - shaken(view)[0];
            let ray = [-u * self.divergence, -v * self.divergence, 1.0];
            let integral = |[x, y, z]: [f64; 3]| {
                let (nearer, z) = (x * sin + y * cos, z - lift(view));
                let offset = [x * cos - y * sin - u, z * upright - nearer * lean - v, nearer * upright + z * lean];
                let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
                let miss = dot(offset, offset) - dot(offset, ray).powi(2) / dot(ray, ray);
                PEAK * SIGMA * std::f64::consts::TAU.sqrt() * (-miss / (2.0 * SIGMA * SIGMA)).exp()
            };
            (1e4 * (-blobs().map(integral).sum::<f64>()).exp()) as f32
        });
        let mut lists = Vec::new();
        let mut list = |name, units, values: &[f64]| lists.push((name, units, values.to_vec()));
        let each =
            |first: [f64; 2], of: &dyn Fn(usize) -> f64| Vec::from_iter(first.into_iter().chain((0..views).map(of)));
        list("instrument/detector/image_key", "", &each([2.0, 1.0], &|_| 0.0));
        list("sample/rotation_angle", "deg", &each([0.0; 2], &|view| 2.0 * view as f64));
        list("sample/y_translation", "mm", &each([-9.0; 2], &|view| (lift(view) + logged(view, 0)) * MILLIMETRES));
        list("sample/x_translation", "mm", &each([-9.0; 2], &|view| logged(view, 1) * MILLIMETRES));
        list("instrument/detector/x_pixel_size", "mm", &[MILLIMETRES * if self.divergence > 0.0 { 3.0 } else { 1.0 }]);
        if self.divergence > 0.0 {
            list("instrument/source/distance", "mm", &[-MILLIMETRES / self.divergence]);
            list("instrument/detector/distance", "mm", &[2.0 * MILLIMETRES / self.divergence]);
        }
        bench.write_nxtomo("scan.nxs", &frames, &lists);
    }
}

fn run(bench: &Bench, before: &str, parameters: &str, ranks: usize, flags: &str) -> Outcome {
    let pipeline = format!(
        "- method: standard_tomo\n- method: flat_field\n- method: minus_log\n{before}\
         - {{method: reconstruct, parameters: {{center: {CENTRE}, filter: ramp, {parameters}}}}}\n"
    );
    bench.run(&format!("run{ranks}"), &pipeline, ranks, &format!("--input scan.nxs {flags}"))
}

/// The volume, which must have the same bits on three ranks with short blocks.
fn volume(bench: &Bench, before: &str, parameters: &str) -> Array3<f64> {
    let [whole, split] = [(1, ""), (3, "--max-cpu-slices 5")]
        .map(|(ranks, flags)| run(bench, before, parameters, ranks, flags).succeeded().volume("reconstruct"));
    assert!(whole == split);
    whole
}

fn truth(shape: (usize, usize, usize)) -> Array3<f64> {
    let centred = |index: usize, len: usize| index as f64 - (len - 1) as f64 / 2.0;
    Array3::from_shape_fn(shape, |(i, k, j)| {
        let here = [centred(j, shape.2), centred(i, shape.0), centred(k, shape.1)];
        let squared = |blob: [f64; 3]| blob.iter().zip(here).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        blobs().map(|blob| PEAK * (-squared(blob) / (2.0 * SIGMA * SIGMA)).exp()).sum()
    })
}

/// The share of the blobs' energy in frequencies further than these degrees from the axis.
fn share_outside_cone(degrees: f64) -> f64 {
    let (mut seen, mut all, blobs) = (0.0, 0.0, Vec::from_iter(blobs()));
    for index in ndarray::indices([80; 3]) {
        let [x, y, z] = [index.0, index.1, index.2].map(|at| (at as f64 - 39.5) * 0.04);
        let wave =
            |of: fn(f64) -> f64| blobs.iter().map(|blob| of(x * blob[0] + y * blob[1] + z * blob[2])).sum::<f64>();
        let energy =
            (wave(f64::cos).powi(2) + wave(f64::sin).powi(2)) * (-SIGMA * SIGMA * (x * x + y * y + z * z)).exp();
        all += energy;
        seen += if x.hypot(y) > z.abs() * degrees.to_radians().tan() { energy } else { 0.0 };
    }
    seen / all
}

fn error(volume: &Array3<f64>) -> f64 {
    relative_error(volume.iter().zip(&truth(volume.dim())))
}

#[test]
fn a_cone_beam_is_reconstructed_from_a_full_turn_and_a_short_scan() {
    let bench = Bench::new();
    for (degrees, distance) in [(360.0, 60.0), (230.0, 150.0)] {
        Setup { degrees, divergence: 1.0 / distance, ..Setup::default() }.write(&bench);
        let volume = volume(&bench, "", "beam: cone, slices: 27");
        assert!(error(&volume) < 0.1, "{} over {degrees}°", error(&volume));
    }
    let paganin = "- {method: paganin, parameters: {delta_beta: 1, energy: 20}}\n";
    run(&bench, "", "beam: cone", 1, "--quick").succeeded();
    let flipped = "--set standard_tomo.flip_x=true";
    run(&bench, "- method: find_center\n", "beam: cone", 2, flipped).succeeded().says(&["turns the other way"]);
    bench.write(
        "phase.yaml",
        format!("- method: standard_tomo\n{paganin}- {{method: reconstruct, parameters: {{center: 33, beam: cone}}}}"),
    );
    bench.call("check phase.yaml scan.nxs").succeeded().says(&["the cone's magnification"]);
    run(&bench, "", "beam: cone, helical: true", 1, "").refused(&["helical", "cannot be combined"]);
    run(&bench, "", "beam: cone, algorithm: tv", 1, "").refused(&["only `fbp`"]);
    run(&bench, "", "beam: cone, pixel_size: 1e4", 1, "").refused(&["source_distance", "check its units"]);
    run(&bench, "", "helical: true", 1, "").refused(&["y_translation"]);
}

#[test]
fn a_helix_is_followed_only_when_asked() {
    let bench = Bench::new();
    Setup { degrees: 900.0, travel: -70.0, ..Setup::default() }.write(&bench);
    let volume = volume(&bench, "", "helical: true");
    assert!(volume.dim() == (COLUMNS, ROWS + 70, COLUMNS) && error(&volume) < 0.04, "{}", error(&volume));
    let quick = run(&bench, "", "helical: true", 1, "--quick").succeeded();
    assert!(quick.tiff("images_quick_reconstruct32bit_tif/00055.tif") == volume.index_axis(ndarray::Axis(1), 55));
    run(&bench, "", "helical: false", 1, "").succeeded().says(&["`helical: true`"]);
    run(&bench, "", "beam: cone", 1, "").refused(&["source_distance"]);
}

#[test]
fn laminography_finds_its_angle_and_lacks_only_the_missing_cone() {
    let bench = Bench::new();
    Setup { degrees: 360.0, lean: -24.0, ..Setup::default() }.write(&bench);
    let find = "- {method: find_center, id: axis, parameters: {laminography: true}}\n";
    let volume = volume(&bench, find, "laminography_angle: '${{axis.side_outputs.laminography_angle}}'");
    let sweep = run(&bench, find, "laminography_angle: !Sweep [0, -24], slices: 9", 1, "").succeeded();
    assert!(!sweep.text.contains("moves the columns"), "{}", sweep.text);
    let (found, images) = (&sweep.results()["steps"][2]["side_outputs"], "images_sweep_reconstruct32bit_tif");
    let swept = sweep.tiff(&format!("{images}/{}", sweep.files(images)[1]));
    let alone = run(&bench, "", "laminography_angle: -24, slices: 9", 2, "").succeeded().volume("reconstruct");
    // The value is written across the bottom of a sweep's image.
    assert!(swept.slice(s![..40, ..]) == alone.slice(s![..40, 4, ..]));
    let [centre, angle] = ["cor", "laminography_angle"].map(|name| found[name].as_f64().unwrap());
    assert!((centre - CENTRE).abs() < 0.2 && (angle + 24.0).abs() < 0.6, "{found}");
    // By Parseval, its product with the truth is the energy of the frequencies that are seen.
    let truth = truth(volume.dim());
    let kept = (&volume * &truth).sum() / truth.pow2().sum();
    assert!((kept - share_outside_cone(24.0)).abs() < 0.02, "{kept} for {}", share_outside_cone(24.0));
}

#[test]
fn align_finds_the_jitter_and_repeats_it_from_a_file() {
    let bench = Bench::new();
    Setup { degrees: 180.0, jitter: 2.5, ..Setup::default() }.write(&bench);
    let align = format!("- {{method: align, parameters: {{center: {CENTRE}}}}}\n");
    let volume = volume(&bench, &align, "");
    // The sample may have moved as a whole, but any blur would lower its energy.
    let energy = volume.pow2().sum() / truth(volume.dim()).pow2().sum();
    assert!((energy - 1.0).abs() < 0.005, "{energy}");
    bench.call("init scan.nxs --output made.yaml").succeeded().says(&["Try the step `align`"]);
    let found = run(&bench, &align, "", 1, "").succeeded();
    assert!(found.read("report.html").contains("horizontal against index"));
    let moves = &found.results()["steps"][2]["side_outputs"];
    let lines = (0..90).map(|view| format!("{} {}\n", moves["horizontal"][view], moves["vertical"][view]));
    bench.write("moves.txt", lines.collect::<String>());
    let again = run(&bench, "- {method: align, parameters: {file: moves.txt}}\n", "", 1, "").succeeded();
    assert!(again.volume("reconstruct") == volume);
    run(&bench, "- {method: align, parameters: {vertical: [1, 2]}}\n", "", 1, "")
        .refused(&["2 values", "90 projections"]);
}

#[test]
fn align_undoes_the_moves_of_the_motors() {
    let bench = Bench::new();
    Setup { degrees: 180.0, jitter: 2.5, is_logged: true, ..Setup::default() }.write(&bench);
    let align = |parameters: &str| format!("- {{method: align, parameters: {{{parameters}}}}}\n");
    assert!(error(&volume(&bench, &align("motors: true"), "")) < 0.04);
    assert!(error(&run(&bench, "", "", 2, "").succeeded().says(&["`motors: true`"]).volume("reconstruct")) > 0.2);
    assert!(error(&volume(&bench, &align("motors: true, reverse_x: true"), "")) > 0.2);
    run(&bench, &align("reverse_x: true"), "", 1, "").refused(&["needs `motors: true`"]);
    run(&bench, &align("motors: true, pixel_size: 0.01"), "", 1, "").refused(&["check their units"]);
    run(&bench, "", "helical: true", 1, "").refused(&["moves sideways"]);
}

#[test]
fn init_tells_the_geometries_apart_and_the_finder_follows_them() {
    let plain = Setup { degrees: 360.0, ..Setup::default() };
    for (setup, line) in [
        (Setup { divergence: 1.0 / 60.0, ..plain }, "beam: cone"),
        (Setup { degrees: 230.0, divergence: 1.0 / 90.0, ..plain }, "beam: cone"),
        (Setup { degrees: 220.0, divergence: 1.0 / 400.0, ..plain }, "beam: cone"),
        (Setup { degrees: 900.0, travel: -70.0, ..plain }, "helical: true"),
        (Setup { degrees: 540.0, travel: 80.0, ..plain }, "helical: true"),
        (Setup { lean: -24.0, ..plain }, "laminography: true"),
        (Setup { degrees: 180.0, jitter: 2.5, is_logged: true, ..plain }, "motors: true"),
    ] {
        let bench = Bench::new();
        setup.write(&bench);
        bench.call("init scan.nxs --output made.yaml").succeeded();
        let pipeline = std::fs::read_to_string(bench.path("made.yaml")).unwrap();
        assert!(pipeline.contains(&format!("\n    {line}")), "{pipeline}");
        let outcome = bench.run("run", &pipeline, 2, "").succeeded();
        let steps = outcome.results()["steps"].as_array().unwrap().clone();
        let centre = steps.iter().find_map(|step| step["side_outputs"]["cor"].as_f64()).unwrap();
        assert!(
            (centre - CENTRE).abs() < 0.2
                && !outcome.text.contains("find_center:")
                && !outcome.text.contains("magnification"),
            "{line}: {}",
            outcome.text
        );
    }
}

fn each_geometry() -> [(Setup, &'static str); 3] {
    let plain = Setup { degrees: 360.0, ..Setup::default() };
    [
        (Setup { divergence: 1.0 / 60.0, ..plain }, "beam: cone"),
        (Setup { degrees: 900.0, travel: -70.0, ..plain }, "helical: true"),
        (Setup { lean: -24.0, ..plain }, "laminography_angle: -24"),
    ]
}

#[test]
fn a_device_gives_the_volume_of_the_cpu_on_any_split() {
    for (setup, parameters) in each_geometry().into_iter().take(2) {
        let bench = Bench::new();
        setup.write(&bench);
        let on = |ranks: usize, flags: &str| run(&bench, "", parameters, ranks, flags).succeeded();
        let expected = on(1, "").volume("reconstruct");
        let [whole, split] = [on(1, "--device opencl"), on(2, "--device opencl --max-cpu-slices 7")];
        assert!(whole.results()["steps"][2]["device"] != "cpu", "{}", whole.results());
        assert!(whole.volume("reconstruct") == split.volume("reconstruct"));
        assert!(relative_error(whole.volume("reconstruct").iter().zip(&expected)) < 1e-4);
    }
}

#[test]
fn a_killed_run_is_resumed_with_the_same_bits() {
    for (setup, parameters) in each_geometry() {
        let bench = Bench::new();
        setup.write(&bench);
        let expected = run(&bench, "", parameters, 1, "").succeeded().volume("reconstruct");
        let pipeline = std::fs::read_to_string(bench.path("run1.yaml")).unwrap();
        let flags = "--input scan.nxs --resume --max-cpu-slices 1";
        let mut running = bench.start(&mut bench.run_command("killed", &pipeline, 1, flags), "killed");
        if running.reaches(|folder| journalled(folder) >= 5) {
            running.signal(Signal::KILL);
        }
        running.wait();
        assert!(bench.run("killed", &pipeline, 3, flags).succeeded().volume("reconstruct") == expected, "{parameters}");
    }
}
