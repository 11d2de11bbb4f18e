//! Cropping a volume, and saving it as one TIFF.

use ndarray::s;

use crate::harness::{Bench, Outcome, simulated};

fn pipeline(more: &str, is_saved: bool) -> String {
    let reconstruct =
        format!("- {{method: reconstruct, save_result: {is_saved}, parameters: {{center: 35, size: 120}}}}\n");
    simulated([60, 11, 64]) + "- method: flat_field\n- method: minus_log\n" + &reconstruct + more
}

/// A volume as it loads again.
fn loaded(bench: &Bench, run: &Outcome, name: &str) -> Outcome {
    let pipeline = "- method: standard_tomo\n- {method: crop, save_result: true}\n- method: save_volume\n";
    bench.run("loaded", pipeline, 1, &format!("--input {}", run.folder.join(name).display())).succeeded()
}

#[test]
fn a_box_is_the_same_on_any_split_and_keeps_its_place_in_a_tiff() {
    let bench = Bench::new();
    let whole = bench.run("whole", &pipeline("", true), 1, "").succeeded().volume("reconstruct");
    let steps = "- {method: crop, parameters: {x: {start: 30, stop: 91}, y: {start: 10}, z: {start: 6, stop: 10}}}\n\
                 - {method: save_volume, parameters: {format: tiff, voxel_size: 2}}\n";
    for (ranks, is_saved, flags) in [(1, true, ""), (3, false, "--max-cpu-slices 1"), (5, true, "")] {
        let run = bench.run(&format!("split{ranks}"), &pipeline(steps, is_saved), ranks, flags).succeeded();
        let again = loaded(&bench, &run, "volume.ome.tif").says(&["a volume of 4 slices of 110 x 61"]);
        assert!(again.volume("crop") == whole.slice(s![10.., 6..10, 30..91]));
        let file = hdf5::File::open(again.folder.join("volume.nxs")).unwrap();
        let first = |axis| file.dataset(&format!("entry/data/{axis}")).unwrap().read_raw::<f64>().unwrap()[0];
        assert_eq!(["z", "y", "x"].map(first), [12.0, 20.0, 60.0]);
    }
    bench.call("inspect split1/volume.ome.tif").succeeded().says(&["Volume      4 slices of 110 x 61"]);
    bench.call("check split1.yaml --set crop.z.stop=12").refused(&["12 is past the end", "11 voxels"]);
}

#[test]
fn the_sample_s_box_is_found_on_any_split() {
    let bench = Bench::new();
    let whole = bench.run("whole", &pipeline("", true), 1, "").succeeded().volume("reconstruct");
    let steps = "- {method: crop, id: box, save_result: true, parameters: {auto: true, z: {start: 3}}}\n";
    let mut found = Vec::new();
    for (ranks, is_saved) in [(1, true), (3, false)] {
        let run = bench.run(&format!("split{ranks}"), &pipeline(steps, is_saved), ranks, "").succeeded();
        let outputs = run.results()["steps"][3]["side_outputs"].clone();
        let [y, z, x] = ["y", "z", "x"].map(|axis| {
            let [start, stop] = ["start", "stop"].map(|end| outputs[axis][end].as_u64().unwrap() as usize);
            start..stop
        });
        assert!(z == (3..11) && x.len() < 80 && y.len() < 80, "{outputs}");
        let kept = whole.slice(s![y, z, x]);
        let dense = |values: ndarray::ArrayView3<'_, f64>| values.iter().filter(|&&value| value > 0.01).count();
        assert!(run.volume("box-httomo_rs-crop") == kept && dense(kept) > 1000);
        assert!(dense(kept) as f64 > 0.99 * dense(whole.slice(s![.., 3.., ..])) as f64);
        found.push(outputs);
    }
    assert_eq!(found[0], found[1]);
}
