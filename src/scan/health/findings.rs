//! Putting what the check has found into words.

use std::ops::Range;

use httomo_api::Levelling;

use super::Health;
use super::repair::Repair;
use crate::base::chunks::runs;
use crate::base::diagnosis::{Area, Diagnosis, Fault, Finding, Span, Values};
use crate::scan::Opened;
use crate::scan::stack::Crop;
use crate::scan::standard::name_runs;

/// The runs of single pixels that a finding lists.
const MOST_AREAS: usize = 100;
/// Columns that are bad in most rows are named as such if they have this many pixels.
const LEAST_GAP: usize = 8;
/// An unlit area is worth a warning from this share of the pixels.
const LEAST_UNLIT: f64 = 0.002;
/// Exposure times that differ by less than this share are the same.
const SAME_EXPOSURE: f64 = 0.01;

/// What the steps of a pipeline do with a scan.
#[derive(Debug, Clone, Copy, Default)]
pub struct Treatment {
    pub wants_repairs: bool,
    pub levelling: Levelling,
    pub takes_logarithm: bool,
}

fn warning(kind: Fault, description: String, action: &str) -> Finding {
    let action = action.to_owned();
    Finding { kind, description, action, is_remedied: false, is_warning: true, frames: Vec::new(), areas: Vec::new() }
}

/// A finding that a step of the pipeline may deal with. `actions` are for when it does, and when not.
fn for_a_step(kind: Fault, description: String, is_remedied: bool, actions: [&str; 2]) -> Finding {
    Finding { is_remedied, is_warning: !is_remedied, ..warning(kind, description, actions[usize::from(!is_remedied)]) }
}

/// A finding that the loader can repair, in a `way` that completes "They are …".
fn for_the_loader(kind: Fault, description: String, is_remedied: bool, way: &str) -> Finding {
    let action = match is_remedied {
        true => format!("They are {way}"),
        false => format!("They are used as they are; with `repair: true` in the loader they would be {way}"),
    };
    Finding { is_remedied, ..warning(kind, description, &action) }
}

fn spans(runs: Vec<Range<usize>>) -> Vec<Span> {
    runs.into_iter().map(Span::from).collect()
}

/// `columns` count within the preview.
fn area(crop: &Crop, rows: Range<usize>, columns: Range<usize>) -> Area {
    Area { rows: rows.into(), columns: (crop.columns.start + columns.start..crop.columns.start + columns.end).into() }
}

fn name_areas(areas: &[Area], thing: &str, span: fn(&Area) -> Span) -> String {
    name_runs(thing, &areas.iter().map(|area| span(area).start..span(area).stop).collect::<Vec<_>>())
}

impl Health {
    pub(super) fn diagnosis(&self, opened: &Opened, repairs: &[Repair], treatment: &Treatment) -> Diagnosis {
        let findings = [
            self.odd_frames(opened, repairs),
            self.bad_pixels(repairs.contains(&Repair::Pixels)),
            self.unlit_parts(repairs.contains(&Repair::Borders)),
            self.beam_findings(opened, treatment.levelling),
            self.value_findings(opened, treatment),
        ];
        Diagnosis {
            values: self.appearance.values,
            has_flats: self.has_flats,
            air_columns: self.appearance.air_columns,
            exposure_ratio: self.beam.exposure_ratio,
            noise: self.noise,
            shaking: self.motion.shaking,
            findings: findings.concat(),
        }
    }

    fn odd_frames(&self, opened: &Opened, repairs: &[Repair]) -> Vec<Finding> {
        let blocked: Vec<usize> = self.blocked_views.iter().map(|&view| opened.frames[view]).collect();
        let [darks, flats, views] =
            [&opened.fields.dark.frames, &opened.fields.flat.frames, &opened.frames].map(Vec::len);
        let references = &self.references;
        let kinds = [
            (Fault::LitDarks, Repair::Darks, &references.lit_darks, darks, "darks saw the beam"),
            (Fault::BlankDarks, Repair::Darks, &references.blank_darks, darks, "darks hold only zeros"),
            (
                Fault::OddFlats,
                Repair::Flats,
                &references.odd_flats,
                flats,
                "flats had no beam, or far less or more than the rest",
            ),
            (Fault::SampleInFlats, Repair::Flats, &references.flats_with_sample, flats, "flats show the sample"),
            (
                Fault::BlockedViews,
                Repair::Views,
                &blocked,
                views,
                "projections had no beam, were behind a rig, or are overexposed",
            ),
        ];
        let found = kinds.into_iter().filter(|(_, _, frames, ..)| !frames.is_empty());
        let finding = |(kind, repair, frames, total, fault): (_, _, &Vec<usize>, usize, &str)| {
            let runs = runs(frames.iter().copied());
            let description = format!("{} of the {total} {fault}: {}", frames.len(), name_runs("frame", &runs));
            Finding { frames: spans(runs), ..for_the_loader(kind, description, repairs.contains(&repair), "left out") }
        };
        found.map(finding).collect()
    }

    fn bad_pixels(&self, is_remedied: bool) -> Vec<Finding> {
        let crop = &self.pixels.crop;
        let (map, way) = (&self.pixels, "interpolated from their neighbours");
        let rows = map.lit_rows.len() - map.dead_rows.iter().map(|(rows, _)| rows.len()).sum::<usize>();
        let mut counts = vec![0; crop.columns.len()];
        map.bad.iter().for_each(|(_, columns, _)| counts[columns.clone()].iter_mut().for_each(|count| *count += 1));
        let mut gaps = runs((0..counts.len()).filter(|&column| 2 * counts[column] > rows));
        gaps.retain(|gap| gap.len() * rows >= LEAST_GAP);
        let mut findings = Vec::new();

        let areas: Vec<Area> = gaps.iter().map(|gap| area(crop, map.lit_rows.clone(), gap.clone())).collect();
        if !areas.is_empty() {
            let named = name_areas(&areas, "column", |area| area.columns);
            let description = format!("The detector has dead columns or gaps between its modules: {named}");
            findings.push(Finding { areas, ..for_the_loader(Fault::DeadColumns, description, is_remedied, way) });
        }
        let areas: Vec<Area> =
            map.dead_rows.iter().map(|(rows, _)| area(crop, rows.clone(), 0..counts.len())).collect();
        if !areas.is_empty() {
            let named = name_areas(&areas, "row", |area| area.rows);
            let description = format!("The detector has dead rows or gaps between its modules: {named}");
            findings.push(Finding { areas, ..for_the_loader(Fault::DeadRows, description, is_remedied, way) });
        }
        let is_single = |(_, run, _): &&(usize, Range<usize>, _)| {
            !gaps.iter().any(|gap| gap.start <= run.start && run.end <= gap.end)
        };
        let single = || map.bad.iter().filter(is_single);
        let areas: Vec<Area> =
            single().take(MOST_AREAS).map(|(row, run, _)| area(crop, *row..row + 1, run.clone())).collect();
        if let Some(first) = areas.first() {
            let description = format!(
                "The detector has dead or masked pixels: {}, the first in row {} at column {}",
                single().map(|(_, run, _)| run.len()).sum::<usize>(),
                first.rows.start,
                first.columns.start
            );
            // Every detector has a few.
            let finding = for_the_loader(Fault::BadPixels, description, is_remedied, way);
            findings.push(Finding { areas, is_warning: !is_remedied, ..finding });
        }
        findings
    }

    fn unlit_parts(&self, is_remedied: bool) -> Vec<Finding> {
        let crop = &self.pixels.crop;
        let (map, [height, width]) = (&self.pixels, crop.shape());
        let lit = || map.lit_rows.clone().map(|row| map.lit_columns(row));
        let (left, right) =
            (lit().map(|lit| lit.start).max().unwrap_or(0), lit().map(|lit| lit.end).min().unwrap_or(width));
        let rows = [crop.rows.start..map.lit_rows.start, map.lit_rows.end..crop.rows.end]
            .into_iter()
            .filter(|rows| !rows.is_empty());
        let rows: Vec<Area> = rows.map(|rows| area(crop, rows, 0..width)).collect();
        let columns = [0..left, right..width].into_iter().filter(|columns| !columns.is_empty());
        let columns: Vec<Area> = columns.map(|columns| area(crop, map.lit_rows.clone(), columns)).collect();
        let named = [
            (!rows.is_empty()).then(|| name_areas(&rows, "row", |area| area.rows)),
            (!columns.is_empty())
                .then(|| format!("some or all of {}", name_areas(&columns, "column", |area| area.columns))),
        ];
        let (named, mut findings): (Vec<String>, _) = (named.into_iter().flatten().collect(), Vec::new());
        if !named.is_empty() {
            let description = format!("The borders of the detector are unlit: {}", named.join(", and "));
            let way = "hidden: such rows become air, and such columns repeat the last lit one";
            let finding = for_the_loader(Fault::UnlitBorders, description, is_remedied, way);
            // Without flats, they might be opaque parts of the sample.
            let is_warning = !is_remedied || !self.has_flats;
            findings.push(Finding { areas: [rows, columns].concat(), is_warning, ..finding });
        }
        if map.unlit as f64 > LEAST_UNLIT * (height * width) as f64 {
            let description = format!("{} pixels are dead or unlit, in areas too wide to bridge", map.unlit);
            findings.push(warning(
                Fault::UnlitArea,
                description,
                "The slices through them will have rings; crop them with the loader's `preview`",
            ));
        }
        findings
    }

    fn beam_findings(&self, opened: &Opened, levelling: Levelling) -> Vec<Finding> {
        let (beam, mut findings) = (&self.beam, Vec::new());
        if let Some(ratio) = beam.exposure_ratio.filter(|ratio| (ratio - 1.0).abs() > SAME_EXPOSURE) {
            let description = format!("The projections were exposed {ratio:.2} times as long as the flats");
            let is_remedied = levelling.exposure || levelling.factor || levelling.air || levelling.monitor;
            let actions =
                ["The correction allows for it", "Use `flat_field`, or set `flats_multiplier` to that factor"];
            findings.push(for_a_step(Fault::ExposureTimes, description, is_remedied, actions));
        }
        let unsteady = runs(beam.unsteady.iter().map(|&view| opened.frames[view]));
        let by_air = [
            "The correction makes up for it",
            "Grey levels will be untrue, unless the air in each projection sets its beam: see `air` of `flat_field`",
        ];
        if beam.follows_monitor {
            let description = "The beam changes during the scan, as the beam monitor shows".to_owned();
            let actions = [by_air[0], "Set `monitor: true` in `flat_field`"];
            let finding = for_a_step(Fault::MonitoredBeam, description, levelling.monitor || levelling.air, actions);
            findings.push(Finding { frames: spans(unsteady), ..finding });
            return findings;
        }
        if let Some(level) = beam.air_level {
            let description = format!(
                "The air has a transmission of {level:.2}, so the flats had another exposure or beam than the projections, \
                 they all show the sample, or a container fills the view"
            );
            // Air that is too dark may instead be a container, which levelling takes out of the volume.
            let finding = for_a_step(Fault::AirLevel, description, levelling.factor || levelling.air, by_air);
            findings.push(Finding { is_warning: finding.is_warning || (level < 1.0 && !levelling.factor), ..finding });
        }
        if !unsteady.is_empty() {
            let description = format!("The beam is unsteady in the projections: {}", name_runs("frame", &unsteady));
            findings.push(Finding {
                frames: spans(unsteady),
                ..for_a_step(Fault::UnsteadyBeam, description, levelling.air, by_air)
            });
        }
        findings
    }

    fn value_findings(&self, opened: &Opened, treatment: &Treatment) -> Vec<Finding> {
        let (appearance, mut findings) = (&self.appearance, Vec::new());
        if self.is_overcorrected {
            let description = "The darks are brighter than the darkest parts of the projections".to_owned();
            findings.push(warning(
                Fault::DarksTooBright,
                description,
                "They may all have seen the beam; name others in the loader's `darks`",
            ));
        }
        if let Some((view, columns)) = self.motion.jump {
            let frame = opened.frames[view];
            let description =
                format!("The sample moved sideways by about {columns:.1} pixels just before frame {frame}");
            let finding =
                warning(Fault::SampleJumped, description, "Edges will be doubled, unless the step `align` undoes that");
            findings.push(Finding { frames: vec![(frame..frame + 1).into()], ..finding });
        }
        if let Some(offset) = appearance.offset {
            let description = format!("The air has an attenuation of {offset:.2}, and not 0");
            findings.push(warning(Fault::KindOfValues, description, "Grey levels will be untrue"));
        }
        let (kind, description, action) = match appearance.values {
            Values::Counts if !self.has_flats && !appearance.has_air() => (
                Fault::NoAir,
                "There are no flats, and the sample covers both edges, so no air shows the beam",
                "Grey levels will have an unknown offset",
            ),
            Values::Attenuation if treatment.takes_logarithm => (
                Fault::KindOfValues,
                "The values are attenuation already",
                "Remove the step that takes their logarithm",
            ),
            Values::BrightSample => (
                Fault::KindOfValues,
                "The values are brighter where the sample is, as with emission or with attenuation that was scaled",
                match treatment.takes_logarithm {
                    true => "Their logarithm would give a negative picture, so remove the step that takes it",
                    false => "No logarithm is taken, and the volume keeps their unit",
                },
            ),
            Values::Negative => (
                Fault::KindOfValues,
                "The values are negative where the sample is, like a logarithm without its minus sign",
                "The volume will be a negative picture",
            ),
            _ => return findings,
        };
        findings.push(warning(kind, description.to_owned(), action));
        findings
    }
}
