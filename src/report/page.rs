//! The parts of `report.html`. Whatever is not a literal or a number goes through [`Escaped`].

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use httomo_api::Importance;
use serde_json::Value;

use super::chart::Chart;
use super::effect::{WITH, WITHOUT};
use super::html::{Escaped, end, figure, list, short, start};
use super::picture_step::{CORRECTED, LOADED, RESULT};
use super::preview::{LONGEST_SIDE, Preview};
use super::{Report, Series, Strip};
use crate::base::diagnosis::Diagnosis;
use crate::base::size;
use crate::execute::Curve;
use crate::pipeline::{Step, entry_id};

const DETAIL: &str = ": the middle, in full resolution";
const HTTOMO: &str = "HTTomo, by Diamond Light Source, whose pipelines and methods this program follows";

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = self.text.name().file_name().unwrap_or_default().display();
        start(f, format_args!("Report of {name}"), false)?;
        let parts = [
            Self::introduction,
            Self::warnings,
            Self::health,
            Self::strips,
            Self::result,
            Self::effect,
            Self::side_outputs,
            Self::sinograms,
            Self::costs,
            Self::sources,
        ];
        parts.iter().try_for_each(|part| part(self, f))?;
        end(f)
    }
}

impl Report<'_> {
    fn introduction(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (version, now) = (env!("CARGO_PKG_VERSION"), jiff::Zoned::now().strftime("%Y-%m-%d at %H:%M"));
        let (seconds, how) = (self.seconds, if self.is_resumed { " after it was resumed" } else { "" });
        writeln!(f, r#"<p class="aside">httomo-rs {version} finished on {now}, in {seconds:.1} s{how}.</p>"#)?;
        let of_health: Vec<_> = self.summary.health.iter().flat_map(Diagnosis::notes).collect();
        let notes = self.notes.iter().filter(|note| note.0 == Importance::Info && !of_health.contains(note));
        list(f, "aside", notes.map(|(_, note)| note))
    }

    fn warnings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "<h2>Warnings</h2>")?;
        if self.summary.warnings.is_empty() {
            writeln!(f, "<p>None.</p>")
        } else {
            list(f, "warnings", &self.summary.warnings)
        }
    }

    fn health(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(health) = &self.summary.health else { return Ok(()) };
        let verdict = if health.findings.is_empty() { " The check found no fault." } else { "" };
        writeln!(f, "<h2>The health of the scan</h2><p>{}.{verdict}</p>", Escaped(health.summary()))?;
        list(f, "findings", health.findings.iter().map(|finding| format!("{finding}.")))
    }

    fn strips(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let caption =
            |Strip { method, folder, .. }: &Strip| format!("The images after {method} are in full size in {folder}.");
        match self.series {
            Series::None => Ok(()),
            Series::Quick { rows, strips } => {
                writeln!(f, r#"<h2>Top, middle and bottom</h2><section class="viewer"><div class="row">"#)?;
                for (strip, (index, row)) in
                    strips.iter().flat_map(|strip| rows.iter().enumerate().map(move |row| (strip, row)))
                {
                    for (picture, part) in strip.pictures(index).iter().zip(["", DETAIL]) {
                        figure(f, picture, strip.greys, format_args!("Row {row}{part}"))?;
                    }
                }
                writeln!(f, "</div></section>")?;
                list(f, "aside", strips.iter().map(caption))
            }
            Series::Sweep { subject, values, strips } => {
                let (last, parameter) = (values.len() - 1, subject.rsplit('.').next().unwrap_or_default());
                writeln!(f, r#"<h2>Sweep of {}</h2><section id="sweep" class="viewer">"#, Escaped(subject))?;
                writeln!(
                    f,
                    r#"<input id="value" type="range" max="{last}" value="{}" aria-label="The swept value">"#,
                    last / 2
                )?;
                for (index, value) in values.iter().enumerate() {
                    // JSON is YAML too.
                    let line = Escaped(format!("{parameter}: {value}"));
                    writeln!(f, r#"<div class="value"><p>To keep it, write <code>{line}</code></p><div class="row">"#)?;
                    for strip in strips {
                        for (picture, part) in strip.pictures(index).iter().zip(["", DETAIL]) {
                            figure(f, picture, strip.greys, format_args!("After {}{part}", strip.method))?;
                        }
                    }
                    writeln!(f, "</div></div>")?;
                }
                writeln!(f, "</section>")?;
                list(f, "aside", strips.iter().map(caption))
            }
        }
    }

    fn result(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(preview) = Preview::of(self.findings, RESULT) else { return Ok(()) };
        let (title, names) = match self.starts_as_volume || self.steps.iter().any(|step| step.info.reconstruction) {
            true => ("The volume", ["Horizontal, at row", "Vertical, at y =", "Vertical, at x ="]),
            false => ("The result", ["Row", "Frame", "Column"]),
        };
        writeln!(f, r#"<h2>{title}</h2><section class="viewer"><div class="row">"#)?;
        let mut detail = preview.detail.as_ref();
        for ((index, picture), name) in preview.slices.iter().zip(names) {
            let [height, width] = picture.shape;
            figure(f, picture, preview.greys, format_args!("{name} {index}, {width} × {height}"))?;
            if let Some(detail) = detail.take() {
                figure(f, detail, detail.greys, format_args!("{name} {index}{DETAIL}"))?;
            }
        }
        let points: Vec<[f64; 2]> = preview.histogram.iter().map(|&[value, count]| [value, count.ln_1p()]).collect();
        let chart =
            Chart { axes: ["value", "count, logarithmic"], points: &points, marks: &preview.greys.map(f64::from) };
        writeln!(f, "</div></section><figure>{chart}<figcaption>The histogram of an even sample of all the values.")?;
        writeln!(f, "The slices show {}.</figcaption></figure>", greys(&preview))
    }

    fn effect(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let step = self.steps.iter().find(|step| step.info.shows_effect);
        let (Some(step), [Some(without), Some(with)]) =
            (step, [WITHOUT, WITH].map(|id| Preview::of(self.findings, id)))
        else {
            return Ok(());
        };
        let method = Escaped(step.name.method);
        writeln!(f, r#"<h2>With and without {method}</h2><section class="viewer"><div class="row">"#)?;
        for (preview, name) in [(&without, "Without"), (&with, "With")] {
            for (row, picture) in &preview.slices {
                figure(f, picture, with.greys, format_args!("{name} it, at row {row}"))?;
            }
        }
        writeln!(
            f,
            r#"</div></section><p class="aside">Both are plain reconstructions of the data at that step, binned"#
        )?;
        writeln!(f, "to {LONGEST_SIDE} pixels at most. Later steps are not in them.</p>")
    }

    fn side_outputs(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for step in self.parts.iter().filter(|step| !step.info.side_outputs.is_empty()) {
            let Some(found) = self.findings.get(&step.id) else { continue };
            writeln!(f, "<h2>{}</h2><p>", Escaped(title(step)))?;
            let outputs = step.info.side_outputs.iter().filter_map(|&name| Some((name, found.get(name)?)));
            let mut lists = Vec::new();
            for (name, value) in outputs {
                match Curve::of_list(value) {
                    Some(points) => lists.push((name, points)),
                    None => writeln!(f, "<code>{}: {}</code>", Escaped(name), Escaped(rounded(value)))?,
                }
            }
            writeln!(f, "</p>")?;
            for (name, points) in lists {
                writeln!(f, "<figure>{}</figure>", Chart { axes: ["index", name], points: &points, marks: &[] })?;
            }
            if let Some(help) = step.help() {
                writeln!(f, r#"<details class="aside"><summary>What they mean</summary>{}</details>"#, Escaped(help))?;
            }
            if let Some(Curve { axes, points, chosen }) = &Curve::among(found) {
                let chart = Chart { axes: axes.each_ref().map(String::as_str), points, marks: &[*chosen] };
                writeln!(f, "<figure>{chart}<figcaption>The dashed line marks what it chose.</figcaption></figure>")?;
            }
        }
        Ok(())
    }

    fn sinograms(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let previews = [(LOADED, "As loaded"), (CORRECTED, "After correction")]
            .map(|(id, name)| Preview::of(self.findings, id).map(|preview| (preview, name)));
        if previews.iter().all(Option::is_none) {
            return Ok(());
        }
        let slice = if self.starts_as_volume { "slice" } else { "sinogram" };
        writeln!(f, r#"<h2>The middle {slice}</h2><section class="viewer"><div class="row sinograms">"#)?;
        for (preview, name) in previews.iter().flatten() {
            preview.slices.iter().try_for_each(|(_, picture)| figure(f, picture, preview.greys, name))?;
        }
        writeln!(f, "</div></section>")
    }

    fn costs(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bytes = |bytes: Option<usize>| bytes.map(size::show).unwrap_or_default();
        let planned = self.summary.sections.iter().map(|section| section.planned_bytes).max();
        writeln!(f, "<h2>Time and memory</h2>")?;
        if let (Some(budget), Some(peak), Some(planned)) = (self.budget, self.summary.peak_bytes, planned) {
            let [peak, planned, budget] = [peak, planned, budget].map(size::show);
            writeln!(f, "<p>A rank held at most {peak}, against a plan of {planned} and a budget of {budget}.</p>")?;
        }
        writeln!(f, "<table><tr><th><th>Seconds<th>Memory planned<th>Memory of the process")?;
        for section in &self.summary.sections {
            let (title, planned) = (Escaped(&section.title), size::show(section.planned_bytes));
            let resident = bytes(section.costs.iter().filter_map(|cost| cost.resident_bytes).max());
            writeln!(f, r#"<tr class="section"><td>{title}<td><td>{planned}<td>{resident}"#)?;
            for cost in section.costs.iter().filter(|cost| cost.seconds > 0.0) {
                let label = match cost.step().map(|id| self.steps.iter().find(|step| step.id == entry_id(id))) {
                    // The program has inserted it.
                    Some(None) => continue,
                    Some(Some(step)) => self::title(step),
                    None => cost.label.clone(),
                };
                let (label, planned, resident) =
                    (Escaped(label), bytes(cost.planned_bytes), bytes(cost.resident_bytes));
                writeln!(f, "<tr><td>{label}<td>{}<td>{planned}<td>{resident}", short(cost.seconds.max(0.001), 2))?;
            }
        }
        writeln!(f, r#"</table><p class="aside">Each figure is the highest of any rank. Reading and writing overlap"#)?;
        writeln!(f, "with the steps. A section's plan is for the whole process, and a step's for its own scratch.")?;
        let earlier = if self.is_resumed { "The work of earlier attempts is not counted." } else { "" };
        writeln!(f, "The process's memory is read whenever a step has done a block. {earlier}</p>")
    }

    fn sources(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let cited = self.steps.iter().filter_map(|step| Some((step.info.citation?, step.name.method)));
        let papers: BTreeSet<String> = cited.map(|(paper, method)| format!("{method}: {paper}")).collect();
        writeln!(f, "<h2>What to cite</h2>")?;
        list(f, "papers", papers.iter().map(String::as_str).chain([HTTOMO]))?;
        writeln!(f, "<h2>The pipeline</h2><pre>{}</pre>", Escaped(&self.text.content))?;
        self.text.settings.iter().try_for_each(|setting| writeln!(f, "<pre>--set {}</pre>", Escaped(setting)))
    }
}

fn greys(preview: &Preview) -> String {
    let [black, white] = preview.greys.map(|value| short(value.into(), 3));
    format!("from {black} (black) to {white} (white)")
}

/// What a step does, in the first words of its help, and its name in the pipeline.
fn title(step: &Step) -> String {
    let (method, help) = (step.name.method, step.help().unwrap_or_default() + " ");
    let end = [". ", ", ", ": ", "; "].into_iter().filter_map(|mark| help.find(mark)).min();
    end.map_or_else(|| method.to_owned(), |end| format!("{} ({method})", &help[..end]))
}

/// Fractions keep three digits, and numbers from 1 on two decimals.
fn rounded(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::Array(items), _) => format!("[{}]", items.iter().map(rounded).collect::<Vec<_>>().join(", ")),
        (_, Some(number)) if value.is_f64() => short(number, 3 + number.abs().log10().clamp(0.0, 4.0) as usize),
        _ => value.to_string(),
    }
}
