//! Commands that write files spare the user's, and work on file systems that lack locks.

use std::fs;
use std::process::Command;

use crate::harness::{Bench, repository, simulated};

const SMALL: &str = "--angles 5 --rows 2 --columns 8";

#[test]
fn simulate_replaces_only_its_own_files_unless_forced() {
    let bench = Bench::new();
    bench.write("scan.nxs.1.partial", "a download");
    for _ in 0..2 {
        bench.call(&format!("simulate scan.nxs {SMALL}")).succeeded();
    }
    bench.call("rechunk scan.nxs real.nxs --chunks sinograms").succeeded();
    let before = fs::read(bench.path("real.nxs")).unwrap();
    bench.call(&format!("simulate real.nxs {SMALL}")).refused(&["real.nxs exists", "--force"]);
    assert!(fs::read(bench.path("real.nxs")).unwrap() == before);
    bench.call(&format!("simulate real.nxs {SMALL} --force")).succeeded();
    assert!(fs::read(bench.path("real.nxs")).unwrap() != before);
    assert_eq!(fs::read(bench.path("scan.nxs.1.partial")).unwrap(), b"a download");
}

#[test]
fn rechunk_spares_a_folder_with_its_partial_name() {
    let bench = Bench::new();
    bench.call(&format!("simulate scan.nxs {SMALL}")).succeeded();
    let notes = bench.write("copy.h5.partial/notes.txt", "the user's own");
    bench.call("rechunk scan.nxs copy.h5 --chunks cubes").refused(&["copy.h5.partial", "no run is known"]);
    assert!(notes.exists());
}

#[test]
fn a_result_that_is_the_input_is_not_replaced() {
    let bench = Bench::new();
    let pipeline = simulated([9, 2, 16]) + "- {method: minus_log}\n- {method: save_to_images}\n";
    bench.run("run", &pipeline, 1, "").succeeded();
    let flags = "--input run/images32bit_tif";
    let pipeline = "- {method: standard_tomo, parameters: {rotation_angles: \
                    {user_defined: {start_angle: 0, stop_angle: 180, angles_total: 9}}}}\n- {method: save_to_images}\n";
    bench.run("run", pipeline, 1, flags).refused(&["would replace the input"]);
}

#[test]
fn watermarks_and_jpeg_quality_take_effect() {
    let bench = Bench::new();
    let pipeline = |parameters: &str| {
        let steps = "- {method: minus_log}\n- {method: calculate_stats}\n- {method: rescale_to_int}\n";
        format!("{}{steps}- {{method: save_to_images, parameters: {{{parameters}}}}}\n", simulated([2, 40, 64]))
    };
    let plain =
        bench.run("plain", &pipeline("jpeg_quality: 50"), 1, "").succeeded().says(&["`jpeg_quality` has no effect"]);
    let marked = bench.run("marked", &pipeline("watermark_vals: [1.5, ab]"), 1, "").succeeded();
    let changed = marked.tiff("images8bit_tif/00001.tif") - plain.tiff("images8bit_tif/00001.tif");
    let changed_rows: Vec<usize> = (0..40).filter(|&row| changed.row(row).iter().any(|&it| it != 0.0)).collect();
    assert_eq!(changed_rows, Vec::from_iter(30..40));
    bench.run("short", &pipeline("watermark_vals: [1]"), 1, "").refused(&["has 1 values, and there are 2 images"]);
    let [low, high] = [10, 100].map(|quality| {
        let outcome = bench.run("jpeg", &pipeline(&format!("file_format: jpeg, jpeg_quality: {quality}")), 1, "");
        outcome.succeeded().folder.join("images8bit_jpeg/00000.jpeg").metadata().unwrap().len()
    });
    assert!(2 * low < high, "{low} and {high} bytes");
}

#[test]
fn results_are_written_where_locking_and_reserving_fail() {
    let bench = Bench::new();
    let mut compiler = Command::new("cc");
    bench
        .finish(compiler.arg(repository("tests/cli/unsupported.c")).arg("-o").arg(bench.path("unsupported")), "")
        .succeeded();
    let pipeline = simulated([9, 4, 16])
        + "- {method: recon, parameters: {center: 8, algorithm: gridrec}}\n- {method: save_volume}\n";
    let expected = bench.run("plain", &pipeline, 1, "").succeeded().volume("recon");
    // The kernel's own ENOTSUPP, which has no name outside it.
    for (errno, flags) in [(libc::ENOLCK, ""), (524, ""), (524, "--compress-intermediate")] {
        let run = bench.run_command("run", &pipeline, 1, flags);
        let mut command = Command::new(bench.path("unsupported"));
        command.arg(errno.to_string()).arg(run.get_program()).args(run.get_args()).current_dir(bench.path(""));
        let outcome = bench.finish(&mut command, "run").succeeded().says(&["has no locks"]);
        assert!(outcome.volume("recon") == expected);
    }
}
