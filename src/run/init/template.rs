//! The pipeline that `init` writes.

use std::fmt::{self, Display, Formatter};

use httomo_builtin::{can_show_rings, is_full_turn};
use serde_json::{Map, Value};

use super::survey::{Geometry, Survey};
use crate::base::diagnosis::{Fault, Values};

/// A pipeline for a scan. Only quoted paths come from outside; all else is our words and numbers.
pub struct Template {
    /// None if the path is not text.
    pub input: Option<String>,
    /// The loader's parameters that may fit, if the scan does not load by itself.
    pub guesses: Option<Map<String, Value>>,
    /// None if it does not load with those either.
    pub survey: Option<Survey>,
}

/// How much of the pipeline to give.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// All of it, with the guesses as comments for the user to confirm.
    AsWritten,
    WithGuesses,
    /// The centre finder has the id `axis`.
    UpToFinder,
}

impl Display for Template {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, Part::AsWritten)
    }
}

impl Template {
    pub fn text(&self, part: Part) -> String {
        fmt::from_fn(|f| self.write(f, part)).to_string()
    }

    fn write(&self, f: &mut Formatter<'_>, part: Part) -> fmt::Result {
        let survey = self.survey.as_ref();
        if let Some(survey) = survey {
            if self.guesses.is_none() {
                writeln!(f, "# {}.", survey.summary())?;
            }
            writeln!(f, "# {}.", survey.health.summary())?;
            survey
                .health
                .findings
                .iter()
                .filter(|it| it.kind != Fault::KindOfValues)
                .try_for_each(|it| writeln!(f, "# {}.", it.description))?;
        }
        writeln!(f, "# To use an optional step or parameter, remove the `# ` before it.")?;
        writeln!(f, "# `httomo-rs methods NAME` explains a method.\n")?;
        let values = survey.map_or(Values::Counts, |survey| survey.health.values);
        let is_corrected = values == Values::Counts || survey.is_some_and(|survey| survey.air().is_some());
        self.loader(f, part, is_corrected)?;
        if is_corrected {
            self.correction(f)?;
            entry(f, true, "remove_outlier", "zingers", &[("dif: 0.5".into(), "in transmission")])?;
        }
        let geometry = survey.map_or(Geometry::Parallel, |survey| survey.geometry);
        if let Geometry::Moved { reverse_x } = geometry {
            let reversed =
                reverse_x.then(|| ("reverse_x: true".into(), "the sample moves against the NeXus direction"));
            let parameters =
                Vec::from_iter([("motors: true".into(), "as the scan gives them")].into_iter().chain(reversed));
            entry(f, true, "align", "undoes the moves of the stage", &parameters)?;
        }
        let setting = match geometry {
            Geometry::Helix => "helical: true",
            Geometry::Cone => "beam: cone",
            Geometry::Laminography => "laminography: true",
            Geometry::Parallel | Geometry::Moved { .. } => "",
        };
        if part == Part::UpToFinder {
            return writeln!(f, "- {{method: find_center, id: axis, parameters: {{{setting}}}}}");
        }
        let is_shaky = survey.is_some_and(Survey::may_have_shaken);
        let has_finder = self.guesses.is_some() || survey.is_none_or(|survey| survey.axis.is_some());
        if has_finder {
            let leaning = (geometry == Geometry::Laminography).then(|| (setting.into(), "it also finds the angle"));
            entry(f, true, "find_center", "the report shows how sure it is", leaning.as_slice())?;
            if leaning.is_some() || is_shaky || survey.is_some_and(Survey::is_tilted) {
                writeln!(f, "  id: centering")?;
            }
        }
        self.rings(f, has_finder)?;
        if matches!(values, Values::Counts | Values::Transmission) {
            self.phase_retrieval(f)?;
            entry(f, true, "minus_log", "transmission becomes attenuation", &[])?;
        }
        if has_finder && is_shaky {
            let centre = ("center: ${{centering.side_outputs.cor}}".into(), "where the axis is to end up");
            entry(f, false, "align", "suggested, since the sample may have shaken", &[centre])?;
        }
        if has_finder && survey.is_none_or(Survey::is_parallel) {
            entry(
                f,
                survey.is_some_and(Survey::is_tilted),
                "correct_tilt",
                "by the tilt that find_center measures",
                &[],
            )?;
        }
        entry(f, false, "remove_all_stripe", "if rings remain, but it can smear the sample", &[])?;
        entry(f, true, "reconstruct", "saves the volume as HDF5", &[])?;
        writeln!(f, "  parameters:")?;
        if !has_finder {
            line(f, "    center: null", "the middle; find it with !SweepRange {start: …, stop: …, step: 1}")?;
        }
        survey.map_or(Ok(()), |survey| beam(f, survey))?;
        line(f, "    per: pixel", "attenuation per pixel, or `cm`")?;
        match survey.and_then(Survey::case_for_tv) {
            Some(case) => line(f, "#     algorithm: tv", &format!("suggested, since {case}; it is far slower"))?,
            None if survey.is_some_and(|survey| !survey.is_parallel()) => {}
            None => line(f, "#     algorithm: tv", "iterative: for few or noisy views, and far slower")?,
        }
        writeln!(f)?;
        entry(f, true, "find_percentiles", "8-bit images, on one grey scale for the whole volume", &[])?;
        writeln!(f, "- method: rescale\n- method: save_to_images")
    }

    /// The ring filter comes before any step that blurs or moves the pixels.
    fn rings(&self, f: &mut Formatter<'_>, has_finder: bool) -> fmt::Result {
        let survey = self.survey.as_ref();
        let mut parameters = Vec::new();
        if !has_finder {
            parameters.push(("center: null".to_owned(), "the middle; give it the centre of the reconstruction"));
        } else if survey.is_some_and(Survey::is_tilted) {
            parameters.push(("tilt: ${{centering.side_outputs.tilt}}".to_owned(), "as find_center measures it"));
        }
        let is_on = survey.is_none_or(|survey| can_show_rings(&survey.scan));
        entry(f, is_on, "correct_rings", "it has nothing to tune", &parameters)?;
        entry(f, is_on, "measure_rings", "warns if strong ones remain", &parameters)
    }

    fn correction(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let survey = self.survey.as_ref();
        let (mut parameters, remark) = (Vec::new(), "divides by the scan's beam monitor");
        if let Some([left, right]) = survey.and_then(Survey::air) {
            parameters.push((format!("air: [{left}, {right}]"), "columns at the left and right that give the beam"));
        }
        let follows_monitor = survey.is_some_and(|survey| survey.health.has(Fault::MonitoredBeam));
        if follows_monitor {
            parameters.push(("monitor: true".into(), remark));
        }
        entry(f, true, "flat_field", "counts become transmission", &parameters)?;
        if !follows_monitor && survey.is_some_and(|survey| survey.has_monitor) {
            if parameters.is_empty() {
                writeln!(f, "#   parameters:")?;
            }
            line(f, "#     monitor: true", remark)?;
        }
        Ok(())
    }

    fn loader(&self, f: &mut Formatter<'_>, part: Part, is_corrected: bool) -> fmt::Result {
        writeln!(f, "- method: standard_tomo\n  parameters:")?;
        match &self.input {
            Some(path) => writeln!(f, "    input: {}", quoted(path))?,
            None => line(f, "    input: null", "the scan's path is not UTF-8, so name it with --input")?,
        }
        match is_corrected {
            true => line(f, "#     repair: false", "keeps odd frames and bad pixels as they are")?,
            false => line(f, "    repair: true", "leaves out views without beam, and fills bad pixels")?,
        }
        let Some(guesses) = &self.guesses else { return Ok(()) };
        writeln!(
            f,
            "# Check what follows, and remove the `# `. `httomo-rs inspect --tree SCAN` lists a file's datasets."
        )?;
        let start = if part == Part::AsWritten { "# " } else { "" };
        for (name, value) in guesses {
            writeln!(f, "{start}    {name}: {}", flow(value))?;
        }
        Ok(())
    }

    fn phase_retrieval(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let physics = self.survey.as_ref().map(|survey| survey.scan.physics).unwrap_or_default();
        let quantity = |name: &str, value: Option<f64>, [given, missing]: [&'static str; 2]| match value {
            Some(value) => (format!("{name}: {}", value as f32), given),
            None => (format!("{name}: null"), missing),
        };
        let parameters = [
            ("delta_beta: 100".to_owned(), "larger is smoother; try !Sweep [30, 100, 300]"),
            quantity(
                "pixel_size",
                physics.pixel_size.map(|metres| metres * 1e6),
                ["µm, from the scan; null follows any binning", "set it, in µm"],
            ),
            quantity("distance", physics.distance, ["m, from the scan", "set it, in m"]),
            quantity("energy", physics.energy, ["keV, from the scan", "set it, in keV"]),
        ];
        entry(f, false, "paganin", "phase retrieval", &parameters)
    }
}

/// The parameters of the reconstruction for a geometry that the scan shows, and as comments for one that it may have.
fn beam(f: &mut Formatter<'_>, survey: &Survey) -> fmt::Result {
    match survey.geometry {
        Geometry::Helix => return line(f, "    helical: true", "the scan's sample travels along the axis"),
        Geometry::Cone => return line(f, "    beam: cone", "the scan puts the source near the sample"),
        Geometry::Laminography => {
            return writeln!(f, "    laminography_angle: ${{{{centering.side_outputs.laminography_angle}}}}");
        }
        Geometry::Parallel | Geometry::Moved { .. } => {}
    }
    if let Some(metres) = survey.scan.physics.source_distance {
        line(
            f,
            "#     beam: cone",
            &format!("if the rays diverge: the scan puts the source {} m away", metres as f32),
        )?;
    }
    if is_full_turn(&survey.scan.angles) && survey.is_unsure() {
        line(f, "#     laminography_angle: 30", "if the axis leans; find_center finds it with `laminography: true`")?;
    }
    Ok(())
}

/// A step, with a remark for it and for each of its parameters.
fn entry(f: &mut Formatter<'_>, is_on: bool, method: &str, remark: &str, parameters: &[(String, &str)]) -> fmt::Result {
    let start = if is_on { "" } else { "# " };
    line(f, &format!("{start}- method: {method}"), remark)?;
    if !parameters.is_empty() {
        writeln!(f, "{start}  parameters:")?;
    }
    parameters.iter().try_for_each(|(setting, remark)| line(f, &format!("{start}    {setting}"), remark))
}

fn line(f: &mut Formatter<'_>, yaml: &str, remark: &str) -> fmt::Result {
    writeln!(f, "{yaml:<38} # {remark}")
}

/// A value on one line of YAML. Its keys are ours.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Object(members) => {
            let members: Vec<String> = members.iter().map(|(key, value)| format!("{key}: {}", flow(value))).collect();
            format!("{{{}}}", members.join(", "))
        }
        other => other.to_string(),
    }
}

/// A JSON string is a YAML one, once the characters that only YAML objects to are escaped too.
fn quoted(text: &str) -> String {
    let escaped =
        |letter: char| match letter.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(letter) {
            true => format!("\\u{:04x}", u32::from(letter)),
            false => letter.to_string(),
        };
    Value::from(text).to_string().chars().map(escaped).collect()
}
