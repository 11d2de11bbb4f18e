use httomo_api::Pattern::{Projection, Sinogram};
use rand::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::registry::Registry;

const LOADER: &str = "- method: standard_tomo\n";
const FULL: &str = r#"# Zähne
- method: standard_tomo
  parameters:
    preview: {detector_y: {start: 1, stop: 5.0}}
- &outliers
  method: remove_outlier
  module_path: httomolibgpu.misc.corr
  parameters: {kernel_size: 3, dif: 1e3}
- *outliers
- method: find_center_vo
  id: centering
  side_outputs: {cor: centre}
- method: FBP3d_tomobar
  parameters:
    center: ${{ centering.side_outputs.centre }}
    recon_size: None
    filter_freq_cutoff: !SweepRange {start: 0.1, stop: 0.4, step: 0.1}
  save_result: Off
"#;

fn parse_as(bytes: &[u8], format: Format) -> Parsed {
    Parsed::new(&Text::new(bytes, format).unwrap(), &Registry::builtin(), &Default::default())
}

fn steps(text: &str) -> Vec<Step> {
    let parsed = parse_as(format!("{LOADER}{text}").as_bytes(), Format::Yaml);
    assert_eq!(parsed.problems, []);
    parsed.steps
}

#[track_caller]
fn require_problem(text: &str, phrase: &str) {
    let problems = parse_as(text.as_bytes(), Format::Yaml).problems;
    assert!(format!("{problems:?}").contains(phrase), "no {phrase:?} in {problems:?}");
}

fn arguments(bytes: &[u8]) -> Vec<Vec<(String, Argument)>> {
    let parsed = parse_as(bytes, Format::Yaml);
    assert_eq!(parsed.problems, []);
    parsed.steps.into_iter().map(|step| step.arguments).collect()
}

#[test]
fn a_file_means_the_same_however_it_is_saved() {
    let wide = |unit: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let marked = format!("\u{feff}{FULL}");
    let latin = FULL.chars().map(|letter| letter as u8).collect();
    let forms = [
        FULL.replace('\n', "\r\n").into_bytes(),
        marked.clone().into_bytes(),
        wide(u16::to_le_bytes, &marked),
        wide(u16::to_be_bytes, &marked),
        latin,
    ];
    forms.iter().for_each(|bytes| assert_eq!(arguments(bytes), arguments(FULL.as_bytes())));
}

#[test]
fn text_that_does_not_decode_is_refused_outside_comments() {
    for (bytes, phrase) in [
        (&b"# \xb5m\n- input: caf\xe9.nxs"[..], "line 2 is not valid UTF-8"),
        (b"- a # \xb5m\n- input: 'scan #2 caf\xe9.nxs'", "line 2 is not valid UTF-8"),
        (b"- a # \xb5m\n- input: |\n    one\n    # caf\xe9\n", "line 4 is not valid UTF-8"),
        (b"- a: 1\n\xa0 b: 2", "line 2 is not valid UTF-8"),
        (b"[{\"input\": \"a #\xe9\"}]", "line 1 is not valid UTF-8"),
        (b"-\0 \0a\0", "UTF-16 without a byte-order mark"),
    ] {
        let problem = Text::new(bytes, Format::Yaml).unwrap_err().to_string();
        assert!(problem.contains(phrase), "{problem}");
    }
    assert!(Text::new(b"- input: 'scan #2' # \x93caf\xe9\x94", Format::Yaml).is_ok());
}

#[test]
fn a_space_that_yaml_does_not_take_is_named() {
    require_problem("- method:\u{a0}simulate\n  parameters: {}\n", "no-break spaces");
    require_problem("- method: simulate\n\tid: first\n", "not tabs");
}

#[test]
fn scalars_are_read_as_httomo_reads_them_or_as_they_were_meant() {
    let value = |parameter: &str, text: &str| {
        steps(&format!("- {{method: remove_all_stripe, parameters: {{{parameter}: {text}}}}}"))[0]
            .value(parameter)
            .cloned()
    };
    for (parameter, text, expected) in [
        ("la_size", "010", json!(8)),
        ("la_size", "5.0", json!(5)),
        ("snr", "25e-1", json!(2.5)),
        ("normalize", "YES", json!(true)),
    ] {
        assert_eq!(value(parameter, text), Some(expected));
    }
    let sweep = &parse_as(FULL.as_bytes(), Format::Yaml).steps[3];
    assert_eq!(sweep.sweeps().next().unwrap().1, [0.1, 0.2, 0.3]);
    assert_eq!((sweep.value("recon_size"), sweep.save_result), (Some(&Value::Null), Some(false)));
}

#[test]
fn a_bare_name_prefers_httomolibgpu_then_httomolib_then_tomopy() {
    let found = steps("- method: paganin_filter\n- method: save_to_images\n- method: normalize\n- method: minus_log");
    assert_eq!(
        found.iter().map(|step| step.name.package()).collect::<Vec<_>>(),
        ["httomolibgpu", "httomolib", "tomopy", "httomolibgpu"]
    );
}

#[test]
fn auto_axes_follow_httomos_sections() {
    let text = "- method: remove_outlier\n- method: median_filter\n- method: remove_all_stripe\n- method: minus_log\n- method: calculate_stats\n- method: rescale_to_int\n";
    let sections =
        |text: &str| steps(text).iter().map(|step| (step.httomo_section, step.auto_axis)).collect::<Vec<_>>();
    assert_eq!(
        sections(text),
        [(0, Projection), (1, Projection), (2, Sinogram), (2, Sinogram), (2, Sinogram), (3, Sinogram)]
    );
    assert_eq!(
        sections(&format!("{text}- {{method: save_to_images, parameters: {{axis: 0}}}}"))[4..],
        [(2, Sinogram), (3, Projection), (3, Projection)]
    );
}

#[test]
fn json_sweeps_only_what_could_not_be_a_value() {
    let step = |parameters: Value| {
        let text = json!([{ "method": "standard_tomo" }, { "method": "paganin_filter", "parameters": parameters }])
            .to_string();
        parse_as(text.as_bytes(), Format::Json).steps.remove(0)
    };
    assert_eq!(step(json!({ "pad_x_y": [3, 4] })).sweeps().count(), 0);
    assert_eq!(step(json!({ "energy": [30, 40] })).sweeps().next().unwrap().1, [30, 40]);
    assert_eq!(
        step(json!({ "energy": { "start": 30, "stop": 10, "step": -10 } })).sweeps().next().unwrap().1,
        [30, 20]
    );
}

#[test]
fn mistakes_are_named() {
    for (text, phrase) in [
        ("- method: FBP3d_tomobar", "no earlier step provides"),
        ("- {method: minus_log, module_path: tomopy.prep.normalise}", "`tomopy.prep.normalize`?"),
        ("- {method: remove_ring, module_path: tomopy.misc.corr}", "Python plugin"),
        ("- method: median_filter\n  kernel_size: 5", "outside `parameters`"),
        ("- {method: median_filter, parameters: {kernel_size: REQUIRED}}", "still REQUIRED"),
        ("- {method: minus_log, id: task_2}\n- method: minus_log", "already has the id"),
        ("- {method: find_center_vo, side_outputs: {core: c}}", "`cor`?"),
        ("- {method: median_filter, parameters: {dif: !Sweep [1], kernel_size: !Sweep [3]}}", "only one parameter"),
        ("- {method: median_filter, parameters: {dif: !Swep [1]}}", "`!Sweep`?"),
        ("- {method: median_filter, parameters: {dif: !SweepRange {start: 1, stop: 2, step: 0}}}", "cannot be 0"),
        ("- {method: median_filter, parameters: {dif: !SweepRange {start: 2, stop: 1, step: 1}}}", "no values"),
        ("- {method: find_center_vo, parameters: {smin: !Sweep [1]}}", "publishes side outputs"),
        ("- method: standard_tomo", "only be the first"),
    ] {
        require_problem(&format!("{LOADER}{text}"), phrase);
    }
    for (text, phrase) in
        [("", "empty"), ("method: standard_tomo", "not a list"), ("- method: minus_log", "starts with a loader")]
    {
        require_problem(text, phrase);
    }
}

#[test]
fn limits_are_stated_and_kept() {
    let with_value = |value: &str| format!("{LOADER}- {{method: median_filter, parameters: {{dif: {value}}}}}");
    require_problem(&with_value("!SweepRange {start: 0, stop: 1e300, step: 1}"), "limit of 1000 values");
    require_problem(&with_value(&("[".repeat(5000) + &"]".repeat(5000))), "may nest 32 deep");
    require_problem(&(LOADER.to_owned() + &"- method: minus_log\n".repeat(200)), "limit of 200 steps");
    assert!(Text::new(&vec![b' '; 2 << 20], Format::Yaml).is_err());
}

#[test]
fn damaged_text_gives_problems_that_point_into_it() {
    let pieces = [
        "- ", ": ", "\n", "  ", "\t", "{", "]", "&a ", "*a", "!Sweep ", "${{", "null", "-1", "1e999", "é", "\0",
        "<<: ", "---\n", "'", "? ",
    ];
    for seed in 0..1500 {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut bytes = FULL.as_bytes().to_vec();
        for _ in 0..random.random_range(1..4) {
            let start = random.random_range(0..bytes.len());
            let end = bytes.len().min(start + random.random_range(0..8));
            bytes.splice(start..end, pieces.choose(&mut random).unwrap().bytes());
        }
        let Ok(text) = Text::new(&bytes, Format::Yaml) else { continue };
        let parsed = Parsed::new(&text, &Registry::builtin(), &Default::default());
        assert!(parsed.loader.is_some() || !parsed.problems.is_empty(), "seed {seed}");
        for span in parsed.problems.into_iter().filter_map(|problem| problem.span) {
            assert!(text.content.get(span.clone()).is_some(), "seed {seed}: {span:?}");
        }
    }
}
