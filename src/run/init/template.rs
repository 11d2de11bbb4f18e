//! The pipeline that `init` writes.

use std::fmt::{self, Display, Formatter};

use serde_json::Value;

use super::survey::{Survey, Values, air_columns};

/// A pipeline for a scan. Only the quoted path comes from outside; all else is our words and numbers.
pub struct Template {
    /// None if the path is not text.
    pub input: Option<String>,
    /// None if the scan does not load by itself.
    pub survey: Option<Survey>,
}

impl Display for Template {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let survey = self.survey.as_ref();
        if let Some(survey) = survey {
            writeln!(f, "# {}.", survey.summary())?;
        }
        writeln!(f, "# To use an optional step or parameter, remove the `# ` before it.")?;
        writeln!(f, "# `httomo-rs methods NAME` explains a method.\n")?;
        self.loader(f)?;
        let values = survey.map_or(Values::CountsWithFlats, |survey| survey.values);
        if values == Values::CountsWithFlats {
            entry(f, true, "flat_field", "counts become transmission", &[])?;
            if survey.is_some_and(|survey| survey.has_monitor) {
                writeln!(f, "#   parameters:")?;
                line(f, "#     monitor: true", "divides by the scan's beam monitor")?;
            }
        } else if let Some(survey) = survey.filter(|survey| survey.values == Values::Counts) {
            let air =
                [(format!("air: {}", air_columns(&survey.scan)), "columns at each side that the sample never covers")];
            entry(f, true, "normalize_bg", "there are no flats, so the air gives the beam", &air)?;
        }
        if matches!(values, Values::CountsWithFlats | Values::Counts) {
            entry(f, true, "remove_outlier", "zingers", &[("dif: 0.5".into(), "in transmission")])?;
        }
        let has_finder = survey.is_none_or(|survey| survey.axis.is_some());
        if has_finder {
            entry(f, true, "find_center", "the report shows how sure it is", &[])?;
        }
        if values != Values::Attenuation {
            self.phase_retrieval(f)?;
            entry(f, true, "minus_log", "transmission becomes attenuation", &[])?;
        }
        if has_finder {
            entry(
                f,
                survey.is_some_and(Survey::is_tilted),
                "correct_tilt",
                "by the tilt that find_center measures",
                &[],
            )?;
        }
        entry(f, true, "remove_rings", "gently", &[])?;
        entry(f, false, "remove_all_stripe", "stronger, but it can harm a small or round sample", &[])?;
        entry(f, true, "reconstruct", "saves the volume as HDF5", &[])?;
        writeln!(f, "  parameters:")?;
        if !has_finder {
            line(f, "    center: null", "the middle; find it with !SweepRange {start: …, stop: …, step: 1}")?;
        }
        line(f, "    per: pixel", "attenuation per pixel, or `cm`")?;
        line(f, "#     algorithm: tv", "iterative: for few or noisy views, and far slower")?;
        writeln!(f)?;
        entry(f, true, "find_percentiles", "8-bit images, on one grey scale for the whole volume", &[])?;
        writeln!(f, "- method: rescale\n- method: save_to_images")
    }
}

impl Template {
    fn loader(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "- method: standard_tomo\n  parameters:")?;
        match &self.input {
            Some(path) => writeln!(f, "    input: {}", quoted(path))?,
            None => line(f, "    input: null", "the scan's path is not UTF-8, so name it with --input")?,
        }
        if self.survey.is_none() {
            line(f, "#     data_path: /entry/data/data", "`httomo-rs inspect --tree SCAN` lists the datasets")?;
            writeln!(f, "#     image_key_path: /entry/data/image_key")?;
            writeln!(
                f,
                "#     rotation_angles: {{user_defined: {{start_angle: 0, stop_angle: 180, angles_total: 1801}}}}"
            )?;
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

/// A JSON string is a YAML one, once the characters that only YAML objects to are escaped too.
fn quoted(text: &str) -> String {
    let escaped =
        |letter: char| match letter.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(letter) {
            true => format!("\\u{:04x}", u32::from(letter)),
            false => letter.to_string(),
        };
    Value::from(text).to_string().chars().map(escaped).collect()
}
