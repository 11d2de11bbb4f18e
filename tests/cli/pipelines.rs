//! The pipelines that we ship.

use ndarray::s;

use crate::harness::{Bench, repository};

#[test]
fn each_pipeline_shows_the_phantom() {
    let bench = Bench::new();
    bench.call("simulate half.nxs --angles 181 --rows 6 --columns 160").succeeded();
    bench
        .call("simulate full.nxs --angles 361 --rows 6 --columns 160 --angular-range 360 --axis-offset 55")
        .succeeded();
    for (name, flags) in [
        ("laminography", "--rows 70 --angular-range 358 --laminography-angle 20"),
        ("cone_beam", "--rows 12 --angular-range 358 --source-distance 3"),
        ("helical", "--rows 12 --angular-range 716 --travel 20"),
        ("shaky", "--rows 48 --jitter 2"),
    ] {
        bench.call(&format!("simulate {name}.nxs --angles 180 --columns 160 {flags}")).succeeded();
    }
    bench.call("init helical.nxs --output made.yaml").succeeded();
    assert!(std::fs::read_to_string(bench.path("made.yaml")).unwrap().contains("\n    helical: true"));
    for file in repository("pipelines").read_dir().unwrap() {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let input = match name {
            "demo" => "",
            "half_acquisition" => "--input full.nxs",
            "laminography" | "cone_beam" | "helical" | "shaky" => &format!("--input {name}.nxs"),
            _ => "--input half.nxs",
        };
        let outcome = bench.run(name, &std::fs::read_to_string(&path).unwrap(), 1, input).succeeded();
        let images = outcome.files("").into_iter().find(|name| name.starts_with("images")).unwrap();
        let image = match outcome.files("").into_iter().find(|name| name.ends_with(".h5")) {
            Some(volume) => outcome.volume(&volume).mean_axis(ndarray::Axis(1)).unwrap(),
            None => outcome.tiff(&format!("{images}/00004.tif")),
        };
        // The phantom has flesh at the axis, and air at the rim.
        let (middle, rim) = (image.nrows() / 2, image.nrows() / 18);
        let around = |row: usize| image.slice(s![row - 2..row + 3, middle - 4..middle + 5]).mean().unwrap();
        assert!(around(middle) > 4.0 * around(rim).abs(), "{name}: {} and {}", around(middle), around(rim));
        assert!(!outcome.files(&images).is_empty(), "{name}");
    }
}
