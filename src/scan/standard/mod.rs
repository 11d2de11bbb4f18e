//! HTTomo's loader: which frames of a scan are loaded, and whether they are all there.

mod angles;
mod blank;
mod follow;
mod guess;
mod missing;
mod parameters;
mod preview;
mod survey;

use std::collections::BTreeSet;
use std::sync::Arc;

use httomo_api::{Error, Result, Scan};

use super::fields::{Field, FieldPair};
use super::hdf::OpeningScan;
use super::layout::Kind;
use super::stack::{Adjusted, Crop, Stack, Transposed};
use super::timeline::Series;
use super::{Loader, Notes, Opened, Request};
pub use blank::{blank_end, left_as_fill};
pub use follow::{Arrivals, Progress, Sinogram};
pub use guess::guess_parameters;
use missing::Shortfall;
pub use missing::{name_runs, unstored};
pub use parameters::StandardTomo;
use parameters::{Skipped, Span};
use preview::{Bounds, Extent};
pub use survey::Survey;
use survey::{FIELDS, miscount};

const GO_ON: &str = "To go on with the good frames, set allow_missing_frames: true";

impl Loader for StandardTomo {
    fn open(&self, request: &Request<'_>) -> Result<Opened> {
        let _opening = OpeningScan::begin();
        let mut notes = Notes::default();
        let survey = self.survey(request, &mut notes)?;
        self.load(&survey, request.margin, &mut notes)
    }

    fn needs_input(&self) -> bool {
        self.input.is_none()
    }

    fn follow(&self, request: &Request<'_>, arrivals: &mut Arrivals) -> Result<Progress> {
        let _opening = OpeningScan::begin();
        arrivals.take_in(self, &self.survey(request, &mut Notes::default())?)
    }
}

impl StandardTomo {
    /// Takes the notes with it if it succeeds.
    pub(super) fn load(&self, survey: &Survey, margin: [usize; 2], notes: &mut Notes) -> Result<Opened> {
        let Survey { layout, stack: stored, keys, .. } = survey;
        let stack = self.adjust(stored)?;
        let [count, height, _] = stack.form().shape;
        if keys.kinds.len() != count {
            let message = miscount(keys, stored.as_ref()).message;
            if !self.allow_missing_frames {
                return Err(Error::new(format!("{message}. {GO_ON}")));
            }
            notes.warn(format!("{message}: going on with the first {}", count.min(keys.kinds.len())));
        }
        let (preview, Crop { rows: previewed, columns }) =
            (self.preview.unwrap_or_default(), self.crop(&*stack, notes)?);
        let crop = Crop { rows: previewed.start - margin[0]..previewed.end + margin[1], columns };
        let (range, parameter) = match self.continuous_scan_subset {
            Some(Span { start, stop }) => (Bounds::between(start, stop), "continuous_scan_subset"),
            None => (preview.angles.unwrap_or_default(), "preview.angles"),
        };
        let views = keys.frames(Kind::Projection);
        if views.is_empty() || count == 0 {
            return Err(Error::new(format!(
                "there is no projection among the {count} frames of {}",
                stored.form().name
            )));
        }
        let range = range.resolve(parameter, (count, "frames"), notes)?;
        let mut skipped = self.skipped(count)?;
        let in_range: Vec<usize> = views.iter().copied().filter(|frame| range.contains(frame)).collect();
        let wanted: Vec<usize> = in_range.iter().copied().filter(|frame| !skipped.contains(frame)).collect();
        if wanted.is_empty() {
            let parameter = if in_range.is_empty() { parameter } else { "skip_frames" };
            return Err(Error::parameter(parameter, format!("it leaves none of the {} projections", views.len())));
        }
        let mut frames =
            self.present(unstored(stack.as_ref(), &wanted, &crop, "projections")?, wanted.clone(), notes)?;
        if !survey.processed {
            frames = self.present(left_as_fill(stack.as_ref(), &frames, &crop, Kind::Projection)?, frames, notes)?;
            let shortfall = blank_end(stack.as_ref(), &frames, &crop, Kind::Projection)?;
            // Darks and flats that were to follow are blank too.
            skipped.extend(shortfall.iter().flat_map(|(good, _)| frames[good.len()]..count));
            frames = self.present(shortfall, frames, notes)?;
        }
        let [rows, columns] = crop.shape();
        let form = stored.form();
        let what = match frames.len() {
            lines if survey.is_volume() => format!("a volume of {rows} slices of {lines} x {columns}"),
            views => format!("{views} projections of {rows} x {columns}"),
        };
        notes.tell(format!("{layout}: {what} {}, from {}", form.sample, form.name));
        for kind in [Kind::Invalid, Kind::Alignment] {
            if let count @ 1.. = keys.frames(kind).len() {
                notes.tell(format!("Leaving out {count} {}", kind.plural()));
            }
        }

        let mut list = survey.angles.clone()?;
        let is_as_saved = list.values.is_empty() || list.units.as_deref() == Some("radians");
        let radians = if survey.processed && is_as_saved && list.values.len() != count {
            // A volume has no angles, or still those of its scan.
            list.values
        } else {
            let all: Vec<usize> = (0..keys.kinds.len().max(count)).collect();
            if self.allow_missing_frames && keys.name.is_empty() && list.values.len() > count {
                notes.warn(format!("{} has {} angles: going on with the first {count}", list.name, list.values.len()));
                list.values.truncate(count);
            }
            let sets = [
                (&all[..count], "frames"),
                (&views[..], "projections"),
                (&all[..keys.kinds.len()], "keys"),
                (&views[..views.partition_point(|&frame| frame < count)], "stored projections"),
                (&in_range[..], "previewed projections"),
                (&wanted[..], "chosen projections"),
            ];
            angles::radians(&list, &sets, &frames, notes)?
        };
        let mut field =
            |index: usize| self.field(&survey.fields[index], FIELDS[index].0, stored, &skipped, &crop, notes);
        let (dark, flat) = (field(0)?, field(1)?);
        let series = match Arc::ptr_eq(&survey.fields[1].stack, stored) {
            true => Series::among(&survey.readings, &views, &frames, &flat.frames),
            false => Series::apart(&survey.readings, &frames, &flat.frames),
        };
        let fields = FieldPair { dark, flat, crop: crop.clone(), series, filling: None };

        let mut scan =
            Scan::new([frames.len(), previewed.len(), columns], stack.form().sample.loaded_as(), radians.into());
        scan.origin = [previewed.start, crop.columns.start];
        scan = scan.with_margin(margin);
        scan.physics = survey.physics;
        scan.physics.pixel_size = survey.physics.pixel_size.map(|size| size * self.bin as f64);
        scan.physics.detector_rows = Some(height).filter(|_| !survey.processed);
        // Translations count towards the first stored row and column, and say nothing of transposed frames.
        let signs = [self.flip_y, self.flip_x].map(|is_flipped| if is_flipped { -1.0 } else { 1.0 });
        scan.translations = survey.readings.translations.as_ref().map(|all| {
            let places = frames.iter().filter_map(|&frame| all.get(frame).filter(|_| !self.transpose));
            places.map(|place| [signs[0] * place[0], signs[1] * place[1]]).collect()
        });
        let stage = survey.legend.as_ref().map_or(survey.physics.stage, |legend| [legend.stage_height, None]);
        scan.physics.stage = [0, 1].map(|axis| Some(signs[axis] * stage[axis].filter(|_| !self.transpose)?));
        if self.transpose
            && let Some(aspect) = survey.physics.pixel_aspect
        {
            scan.physics.pixel_size = scan.physics.pixel_size.map(|width| width * aspect);
            scan.physics.pixel_aspect = Some(1.0 / aspect);
        }
        if let Some(legend) = &survey.legend {
            if self.transpose && legend.is_processed {
                return Err(Error::parameter("transpose", "it is for scans, and would misplace a result or a volume"));
            }
            legend.restore(&mut scan, self.bin, &frames);
        }
        scan.grid = scan.grid.filter(|_| !survey.is_volume());
        if survey.processed {
            scan.dtype = stack.form().sample.number.data_type().unwrap_or(scan.dtype);
        }
        if let Some([slope, offset]) = scan.calibration.scale {
            notes.tell(format!("Values are loaded as stored, and stand for {slope:e} * value + {offset:e}"));
        }
        let stacks = [&stack, &fields.dark.stack, &fields.flat.stack];
        let files =
            stacks.into_iter().flat_map(|stack| stack.form().files.clone()).chain(survey.files.clone()).collect();
        // Open files and their tables stay for the whole run, and not only while they are read.
        let apart = survey.fields.iter().filter(|field| !Arc::ptr_eq(&field.stack, stored)).map(|field| &field.stack);
        let held_bytes = survey.held_bytes + apart.chain([&stack]).map(|stack| stack.form().cost.fixed).sum::<usize>();
        Ok(Opened {
            files,
            held_bytes,
            notes: std::mem::take(&mut notes.0),
            rows_beyond: [previewed.start, height - previewed.end],
            is_processed: !survey.is_taken_for_scan,
            repair: self.repair.clone(),
            ..Opened::new(scan, stack, frames, fields)
        })
    }

    /// The preview, in a stack that has been adjusted.
    fn crop(&self, stack: &dyn Stack, notes: &mut Notes) -> Result<Crop> {
        let (preview, [_, height, width]) = (self.preview.unwrap_or_default(), stack.form().shape);
        Ok(Crop {
            rows: Extent::resolve(preview.detector_y, "preview.detector_y", (height, "rows"), notes)?,
            columns: Extent::resolve(preview.detector_x, "preview.detector_x", (width, "columns"), notes)?,
        })
    }

    fn adjust(&self, stack: &Arc<dyn Stack>) -> Result<Arc<dyn Stack>> {
        let stack = if self.transpose { Arc::new(Transposed::new(stack.clone())) } else { stack.clone() };
        let [_, rows, columns] = stack.form().shape;
        if !(1..=rows.min(columns)).contains(&self.bin) {
            return Err(Error::parameter("bin", format!("{} does not fit frames of {rows} x {columns}", self.bin)));
        }
        let is_plain = self.bin == 1 && !self.flip_x && !self.flip_y;
        Ok(if is_plain { stack } else { Arc::new(Adjusted::new(stack, self.bin, [self.flip_y, self.flip_x])) })
    }

    fn skipped(&self, count: usize) -> Result<BTreeSet<usize>> {
        let mut frames = BTreeSet::new();
        for skipped in self.skip_frames.iter().flatten() {
            let (range, name) = match *skipped {
                Skipped::One(frame) => (frame..frame.saturating_add(1), frame.to_string()),
                Skipped::Many(Span { start, stop }) => (start..stop, format!("start {start}, stop {stop}")),
            };
            if range.is_empty() || range.end > count {
                return Err(Error::parameter("skip_frames", format!("{name} is not among the {count} frames")));
            }
            frames.extend(range);
        }
        Ok(frames)
    }

    /// The frames of a field that are wanted and present.
    fn field(
        &self,
        field: &Field,
        kind: Kind,
        scan: &Arc<dyn Stack>,
        skipped: &BTreeSet<usize>,
        crop: &Crop,
        notes: &mut Notes,
    ) -> Result<Field> {
        let (name, form, [_, rows, columns]) = (kind.plural(), field.stack.form(), scan.form().shape);
        if field.frames.is_empty() {
            return Ok(field.clone());
        }
        if form.shape[1..] != [rows, columns] {
            let ([_, height, width], place) = (form.shape, &form.name);
            let message =
                format!("the frames of {place} are {height} x {width}, but the projections {rows} x {columns}");
            return Err(Error::parameter(name, message));
        }
        let shared = Arc::ptr_eq(&field.stack, scan);
        let is_wanted = |frame: &usize| *frame < form.shape[0] && !(shared && skipped.contains(frame));
        let wanted: Vec<usize> = field.frames.iter().copied().filter(is_wanted).collect();
        if wanted.is_empty() {
            return Err(Error::parameter(
                name,
                format!("none of the {name} is left. To do without, set it to `ignore`"),
            ));
        }
        let stack = self.adjust(&field.stack)?;
        let frames = self.present(unstored(stack.as_ref(), &wanted, crop, name)?, wanted, notes)?;
        let frames = self.present(left_as_fill(stack.as_ref(), &frames, crop, kind)?, frames, notes)?;
        let frames = self.present(blank_end(stack.as_ref(), &frames, crop, kind)?, frames, notes)?;
        notes.tell(format!(
            "Averaging {} {name}{}",
            frames.len(),
            if shared { String::new() } else { format!(" from {}", form.name) }
        ));
        Ok(Field { stack, frames, ..*field })
    }

    /// Those of the `wanted` frames that hold data: all, unless missing ones are allowed.
    fn present(&self, shortfall: Option<Shortfall>, wanted: Vec<usize>, notes: &mut Notes) -> Result<Vec<usize>> {
        let Some((good, message)) = shortfall else { return Ok(wanted) };
        match (good.is_empty(), self.allow_missing_frames) {
            (true, _) => Err(Error::new(message)),
            (false, false) => Err(Error::new(format!("{message}. {GO_ON}"))),
            (false, true) => {
                notes.warn(format!("Going on, though {message}"));
                Ok(good)
            }
        }
    }
}
