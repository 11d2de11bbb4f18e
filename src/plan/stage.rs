//! A step together with what it makes of the scan.

use std::collections::BTreeSet;
use std::sync::Arc;

use httomo_api::{Cut, DataType, Description, Kind, Method, Needs, Pattern, Region, Scan};

use super::positions::{Referred, add_grid};
use crate::base::error::{Error, Problem, Result};
use crate::base::paths::{is_inside_folder, normalised};
use crate::output::{Output, SinkFolder};
use crate::pipeline::{Findings, Step};

/// Far beyond any detector, and small enough that no size in bytes overflows.
const MAX_VALUES: usize = 1 << 48;

#[derive(Clone)]
pub struct Stage {
    pub step: Step,
    pub method: Arc<dyn Method>,
    /// The data that reaches it, before any conversion of type.
    pub input: Scan,
    pub description: Description,
    /// The side outputs that it uses.
    pub referred: Referred,
    /// What it writes, if it is a sink.
    pub output: Option<Arc<dyn Output>>,
}

impl Stage {
    pub fn is_map(&self) -> bool {
        self.description.kind == Kind::Map
    }

    /// What it measures, if that is a few slices.
    pub fn region(&self) -> Option<&Region> {
        self.description.region()
    }

    /// What its output rows are made from, if it reads its input itself.
    pub fn needs(&self) -> Option<&Needs> {
        self.description.needs.as_ref()
    }

    pub fn can_cut(&self, pattern: Pattern) -> bool {
        self.description.cuts[pattern.axis()].is_some()
    }
}

/// Takes the scan through the steps, and reports the problems of all of them. A step that fails
/// is taken to leave the scan as it is, and those that need its side outputs are passed over.
pub fn describe(steps: &[Step], scan: &Scan, findings: &Findings) -> Result<Vec<Stage>> {
    let (mut scan, mut findings) = (scan.clone(), findings.clone());
    let (mut stages, mut problems) = (Vec::new(), Vec::new());
    for step in steps {
        if !problems.is_empty() && step.depends_on().any(|id| !findings.contains_key(id)) {
            continue;
        }
        scan.auto_axis = step.auto_axis;
        match describe_one(step, &scan, &findings) {
            Ok(stage) => {
                if !findings.contains_key(&step.id) {
                    findings.extend(stand_ins(std::slice::from_ref(&stage)));
                }
                scan = stage.description.output.clone();
                stages.push(stage);
            }
            Err(error) => problems.extend(error.0),
        }
    }
    problems.extend(name_clashes(&stages));
    Error::unless_any(problems, stages)
}

/// What the measures among `stages` are planned to find.
pub fn stand_ins(stages: &[Stage]) -> Findings {
    let of_stage = |stage: &Stage| match &stage.description.kind {
        Kind::Measure { stand_ins, .. } => Some((stage.step.id.clone(), stand_ins.clone())),
        _ => None,
    };
    stages.iter().filter_map(of_stage).collect()
}

fn describe_one(step: &Step, scan: &Scan, findings: &Findings) -> Result<Stage> {
    let referred = Referred::by(step, scan, findings);
    let configured = step.configure(&referred.findings)?;
    let method = configured.method;
    let mut description = method.describe(scan).map_err(|error| step.locate_error(&error))?;
    let shape = description.output.shape;
    let values = shape.iter().try_fold(1usize, |product, &length| product.checked_mul(length));
    let resized = |pattern: Pattern| {
        let is_cut = description.needs.is_none() && description.cuts[pattern.axis()].is_some();
        is_cut && shape[pattern.axis()] != scan.shape[pattern.axis()]
    };
    let are_sound = |needs: &Needs| {
        let fits = |&[start, end]: &[usize; 2]| start <= end && end <= scan.shape[needs.pattern.axis()];
        let is_cut_by_rows = matches!(description.cuts, [None, Some(Cut { halo: 0, .. })]);
        description.kind == Kind::Map
            && is_cut_by_rows
            && needs.slices.len() == shape[1]
            && needs.slices.iter().all(fits)
    };
    let fault = if !values.is_some_and(|values| (1..=MAX_VALUES).contains(&values)) {
        Some(format!("its result would have the shape {shape:?}"))
    } else if description.needs.as_ref().is_some_and(|needs| !are_sound(needs)) {
        Some("its `needs` must give slices of the input for each row of a map by sinograms, with no halo".to_owned())
    } else if description.cuts == [None; 2] || Pattern::ALL.into_iter().any(resized) {
        Some("it needs the whole dataset at once, which a method cannot have".to_owned())
    } else {
        description
            .folder
            .as_ref()
            .filter(|folder| !is_inside_folder(folder))
            .map(|folder| format!("`{folder}` is not a folder inside the run folder"))
    };
    if let Some(fault) = fault {
        return Err(step.locate_error(&httomo_api::Error::new(fault)).into());
    }
    description.folder = description.folder.as_deref().map(normalised);
    description.notices.extend(referred.doubts.iter().cloned());
    description.output.quantity = step.info.gives.or(description.output.quantity);
    if let Kind::Measure { stand_ins, .. } = &mut description.kind {
        add_grid(stand_ins, step, scan, true);
    }
    if step.info.reconstruction {
        if description.output.translations.take().is_some() {
            description = description.notice(
                "the scan says that the sample moves during the projections, so the volume will be blurred. `align` \
                 undoes that with `motors: true`, and `reconstruct` follows a helix with `helical: true`",
            );
        }
        (description.output.grid, description.output.quantity) = (None, None);
        let [_, rows, columns] = scan.calibration.spacing;
        description.output.calibration.spacing = [columns, rows, columns];
        // A slice starts at 0 in y and x, wherever its columns lay on the detector.
        description.output.shifts = [0.0, -(description.output.origin[1] as f64)];
    }
    if let (Some([slope, offset]), None) = (scan.calibration.scale, description.output.calibration.scale) {
        let notice =
            format!("it takes the values as stored, and not as the {slope:e} * value + {offset:e} that they stand for");
        description = description.notice(notice);
    }
    if step.info.zero_warning_packages.contains(&step.name.package())
        && step.info.saveable
        && description.checked
        && description.watch.is_none()
        && description.output.dtype == DataType::F32
    {
        description = description.watch([0.0; 2], "are 0");
    }
    let output: Option<Arc<dyn Output>> = match (configured.writer, &description.kind, &description.folder) {
        (Some(writer), ..) => Some(writer.output(scan).map_err(|error| step.locate_error(&error))?),
        (None, Kind::Sink, Some(name)) => Some(Arc::new(SinkFolder {
            name: name.clone(),
            bytes: description.output.place(Pattern::Projection).bytes(),
        })),
        (None, Kind::Sink, None) => {
            return Err(step.locate_error(&httomo_api::Error::new("a sink needs a folder")).into());
        }
        _ => None,
    };
    Ok(Stage { step: step.clone(), output, method, input: scan.clone(), description, referred })
}

fn name_clashes(stages: &[Stage]) -> Vec<Problem> {
    let mut taken = BTreeSet::new();
    let mut problems = Vec::new();
    for stage in stages {
        let names = stage.output.iter().map(|output| output.name()).chain(stage.step.result_file.as_deref());
        for name in names.filter(|&name| !taken.insert(name)) {
            problems.push(stage.step.locate_error(&httomo_api::Error::new(format!(
                "it would overwrite {name}, which an earlier step writes"
            ))));
        }
    }
    problems
}
