//! The rows beyond a preview that steps reach, so that the preview shows what the full run will.

use std::ops::Range;

use httomo_api::{Context, Cut, Description, Info, Kind, Method, Pattern, Role, Scan, with_element};
use ndarray::s;

use crate::pipeline::{Findings, Step};
use crate::plan::{self, Stage};
use crate::scan::Opened;

/// A step that reaches no further than this changes a preview too little to warn of.
const HARMLESS_REACH: usize = 1;

/// The rows to load above and below a preview.
pub struct Margin {
    pub rows: [usize; 2],
    /// The id and the method of the last step that needs them.
    last: (String, &'static str),
}

/// `steps` as they would be on all rows of the detector. None if the preview has them all, or if a step objects.
fn on_whole_detector(steps: &[Step], opened: &Opened) -> Option<Vec<Stage>> {
    let scan = (opened.rows_beyond != [0; 2]).then(|| opened.scan.clone().with_margin(opened.rows_beyond))?;
    plan::describe(steps, &scan, &Findings::new()).ok()
}

/// The rows of the whole detector that a picture of the preview's middle shows.
fn middle(opened: &Opened) -> Range<usize> {
    let row = opened.rows_beyond[0] + opened.scan.shape[1] / 2;
    row..row + 1
}

/// How many rows beyond the preview the `wanted` ones need, through `stages`.
fn needed_beyond(stages: &[Stage], opened: &Opened, wanted: Range<usize>) -> [usize; 2] {
    let needed = plan::needed(stages.iter().filter(|stage| stage.is_map()), Pattern::Sinogram, wanted).slices;
    let (first, height) = (opened.rows_beyond[0], opened.scan.shape[1]);
    [first.saturating_sub(needed.start), needed.end.saturating_sub(first + height)]
}

fn reach(stage: &Stage) -> usize {
    if stage.is_map() { stage.description.row_reach.unwrap_or(stage.description.halo(Pattern::Sinogram)) } else { 0 }
}

/// Whether a step would give or save something else for having more rows.
fn minds_margin(stage: &Stage) -> bool {
    // Centre finders know of the margin.
    let is_other_measure = !stage.step.info.side_outputs.is_empty() && stage.step.info.positions.is_empty();
    stage.description.kind == Kind::Sink
        || is_other_measure
        || stage.description.output.shape[1] != stage.input.shape[1]
}

impl Margin {
    /// For a full or a quick run. Only our own methods ask for one. `steps` know which results are saved.
    pub fn of_run(steps: &[Step], opened: &Opened, warnings: &mut Vec<String>) -> Option<Self> {
        let stages = on_whole_detector(steps, opened)?;
        let stages = &stages[..stages.iter().position(|stage| stage.step.info.reconstruction).unwrap_or(stages.len())];
        let first = opened.rows_beyond[0];
        let margin =
            stages.iter().rposition(|stage| stage.step.info.reads_beyond_preview && reach(stage) > 0).map(|last| {
                let saved = stages[..last].iter().any(|stage| stage.step.result_file.is_some());
                Self::through(&stages[..=last], saved, opened, first..first + opened.scan.shape[1])
                    .map(|margin| (last, margin))
            });
        let covered = match &margin {
            Some(Ok((last, _))) => last + 1,
            _ => 0,
        };
        let is_cut_short = |&index: &usize| {
            reach(&stages[index]) > HARMLESS_REACH
                && needed_beyond(&stages[index..=index], opened, middle(opened)) != [0; 2]
        };
        for stage in (covered..stages.len()).filter(is_cut_short).map(|index| &stages[index]) {
            let cause = match &margin {
                Some(Err(cause)) if stage.step.info.reads_beyond_preview => cause,
                _ => {
                    "as in HTTomo, rows beyond the preview are not read for it. Widen the preview, or sweep a parameter"
                }
            };
            warnings.push(cut_short(stage, opened, cause));
        }
        margin?.ok().map(|(_, margin)| margin).filter(|margin| margin.rows != [0; 2])
    }

    /// For the middle row of a sweep, with the steps for each of its values.
    pub fn of_sweep(
        variants: impl Iterator<Item = Vec<Step>>,
        opened: &Opened,
        warnings: &mut Vec<String>,
    ) -> Option<Self> {
        let mut widest: Option<Self> = None;
        for steps in variants {
            let stages = on_whole_detector(&steps, opened)?;
            let Some(last) = stages.iter().rposition(|stage| reach(stage) > 0) else { continue };
            match Self::through(&stages[..=last], false, opened, middle(opened)) {
                Ok(Self { rows, last }) => {
                    let before = widest.map_or([0; 2], |margin| margin.rows);
                    widest = Some(Self { rows: [0, 1].map(|end| rows[end].max(before[end])), last });
                }
                Err(cause) => {
                    let furthest =
                        stages.iter().max_by_key(|stage| reach(stage)).filter(|stage| reach(stage) > HARMLESS_REACH)?;
                    if needed_beyond(std::slice::from_ref(furthest), opened, middle(opened)) != [0; 2] {
                        warnings.push(cut_short(furthest, opened, &cause));
                    }
                    return None;
                }
            }
        }
        widest.filter(|margin| margin.rows != [0; 2])
    }

    /// What the `wanted` rows need through `stages`, or why they cannot have it.
    fn through(stages: &[Stage], is_saved_before: bool, opened: &Opened, wanted: Range<usize>) -> Result<Self, String> {
        if let Some(obstacle) = stages.iter().find(|stage| minds_margin(stage)) {
            let method = obstacle.step.name.method;
            return Err(format!("no more can be read, since that would change what {method} gives. Widen the preview"));
        }
        if is_saved_before {
            return Err("no more can be read, since an earlier result is saved. Save none, or widen the preview".into());
        }
        let last = &stages[stages.len() - 1].step;
        Ok(Self { rows: needed_beyond(stages, opened, wanted), last: (last.id.clone(), last.name.method) })
    }

    pub fn note(&self) -> String {
        let [above, below] = self.rows;
        format!("Also reading {above} rows above the preview and {below} below it, which {} reaches", self.last.1)
    }

    /// Adds the step that drops the margin, unless a volume has it. That step saves the result of the one before, which
    /// has too many rows.
    pub fn drop_after_use(&self, steps: &mut Vec<Step>) {
        let mut projections = steps.iter().take_while(|step| !step.info.reconstruction);
        if let Some(last) = projections.position(|step| step.id == self.last.0) {
            let mut crop = Step::inserted(format!("{}/crop", self.last.0), DropMargin, Some(&steps[last]));
            crop.result_file = steps[last].result_file.take();
            crop.auto_axis = Pattern::Projection;
            steps.insert(last + 1, crop);
        }
    }
}

fn cut_short(stage: &Stage, opened: &Opened, cause: &str) -> String {
    format!(
        "{} reaches {} rows to each side, but the preview has only {}, so it will not look like the full run: {cause}",
        stage.step.name.method,
        reach(stage),
        opened.scan.shape[1]
    )
}

/// Crops the projections to the preview.
struct DropMargin;

impl Method for DropMargin {
    fn info() -> Info {
        Info::new("crop_to_preview", &["httomo_rs"])
    }

    fn describe(&self, input: &Scan) -> httomo_api::Result<Description> {
        let ([views, height, columns], rows) = (input.shape, input.previewed_rows());
        let mut description =
            Description::map(input).keeping(input.dtype).unchecked().shape([views, rows.len(), columns]);
        let output = &mut description.output;
        (output.calibration, output.value_units, output.middle_row) =
            (input.calibration, input.value_units.clone(), None);
        output.origin[0] += rows.start;
        if input.field_shape[0] == height {
            output.field_shape[0] = rows.len();
        }
        Ok(description.cut(Pattern::Projection, Cut::default()))
    }

    fn prepare(&self, context: Context<'_>) -> httomo_api::Result<Role> {
        let rows = context.scan.previewed_rows();
        if context.scan.field_shape[0] == context.scan.shape[1] {
            context.fields.frames_mut().for_each(|field| field.slice_collapse(s![rows.clone(), ..]));
        }
        Ok(Role::map(move |input, output| {
            with_element!(input.place.dtype, T => output.view::<T>()?.assign(&input.view::<T>()?.slice(s![.., rows.clone(), ..])));
            Ok(())
        }))
    }
}
