//! HTTomo's loader.

mod angles;
mod preview;

use std::path::PathBuf;

use httomo_api::{Error, Pattern, Result, Scan};
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields::{Field, FieldPair};
use super::hdf::Files;
use super::layout::{self, AngleList, Kind};
use super::projections::Projections;
use super::stack::{Crop, Selection};
use super::{Loader, Notes, Opened, Request};
use angles::{GivenAngles, RotationAngles};
pub use preview::narrow;
use preview::{Bounds, Extent, Preview};

/// Loads a scan from an HDF5 file.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct StandardTomo {
    /// The scan, relative to the pipeline file. One named on the command line wins.
    input: Option<PathBuf>,
    /// The dataset of frames.
    #[schemars(extend("default" = "auto"))]
    data_path: String,
    /// The dataset that tells projections (0) from flats (1) and darks (2). Null makes every frame a projection.
    #[schemars(extend("default" = "auto"))]
    image_key_path: Option<String>,
    /// `auto`, a `data_path`, or `user_defined` even steps.
    #[schemars(extend("default" = "auto"))]
    rotation_angles: RotationAngles,
    /// The part of the scan to load.
    preview: Option<Preview>,
    /// Where the darks are if not in the scan, or `ignore` for zeros.
    darks: Option<FieldChoice>,
    /// Where the flats are if not in the scan, or `ignore` for ones.
    flats: Option<FieldChoice>,
    /// The frames of one scan in a file of many. Replaces `preview.angles`.
    continuous_scan_subset: Option<Subset>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
enum FieldChoice {
    Ignore(Ignore),
    Elsewhere(Elsewhere),
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
enum Ignore {
    #[serde(rename = "ignore")]
    Ignore,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
struct Elsewhere {
    /// A file, or `input_data` for the scan's own.
    file: PathBuf,
    /// The dataset of frames.
    data_path: String,
    /// The key that picks them out. Without one, all frames are used.
    image_key_path: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
struct Subset {
    /// The first frame.
    start: usize,
    /// The frame after the last.
    stop: usize,
}

fn of_kind(kinds: &[Kind], kind: Kind) -> Vec<usize> {
    (0..kinds.len()).filter(|&frame| kinds[frame] == kind).collect()
}

impl Loader for StandardTomo {
    fn open(&self, request: &Request<'_>) -> Result<Opened> {
        let own = self.input.as_ref().map(|input| request.pipeline_folder.join(input));
        let input = request.input.or(own.as_deref()).ok_or_else(|| Error::parameter("input", "no scan is named"))?;
        let (files, mut notes) = (Files::default(), Notes::default());
        let root = files.root(input)?;
        if root.input.unfinished {
            notes.warn(format!("{} was not closed by its writer, so the scan may be unfinished", input.display()));
        }
        let entry = layout::entry(&root, 3);
        let find = |parameter: &str, path: &str, usual: &str| {
            let found = match (path, &entry) {
                ("auto", None) => Err(Error::new(format!("{} has no NXtomo entry", input.display()))),
                ("auto", Some(entry)) => entry.dataset(usual),
                _ => root.dataset(path),
            };
            found.map_err(|error| Error::parameter(parameter, error.message))
        };
        let stack = layout::frames(&find("data_path", &self.data_path, "data/data")?)?;
        let [count, rows, columns] = stack.form().shape;
        let kinds = match &self.image_key_path {
            Some(path) => layout::kinds(&find("image_key_path", path, "instrument/detector/image_key")?, &*stack)?,
            None => vec![Kind::Projection; count],
        };
        let list = match &self.rotation_angles {
            RotationAngles::Given(GivenAngles { user_defined: Some(even), .. }) => even.list(),
            RotationAngles::Given(GivenAngles { data_path: Some(path), .. }) => {
                AngleList::read(&find("rotation_angles", path, "data/rotation_angle")?)?
            }
            _ => AngleList::read(&find("rotation_angles", "auto", "data/rotation_angle")?)?,
        };
        let preview = self.preview.unwrap_or_default();
        let range = match self.continuous_scan_subset {
            Some(Subset { start, stop }) => {
                Bounds::between(start, stop).resolve("continuous_scan_subset", (count, "frames"), &mut notes)
            }
            None => preview.angles.unwrap_or_default().resolve("preview.angles", (count, "frames"), &mut notes),
        }?;
        let rows = Extent::resolve(preview.detector_y, "preview.detector_y", (rows, "rows"), &mut notes)?;
        let columns = Extent::resolve(preview.detector_x, "preview.detector_x", (columns, "columns"), &mut notes)?;
        let crop = Crop { rows: narrow(rows, request.rows.as_ref())?, columns };
        let views = of_kind(&kinds, Kind::Projection);
        let frames: Vec<usize> = views.iter().copied().filter(|frame| range.contains(frame)).collect();
        if frames.is_empty() {
            return Err(Error::new(format!("there is no projection in frames {range:?} of {}", stack.form().name)));
        }
        let selection = Selection::new(&frames, crop.rows.clone(), crop.columns.clone(), Pattern::Sinogram);
        if let Some(gap) = stack.gaps(&selection)?.first() {
            return Err(Error::new(format!("frames from {} on hold no data: {}", frames[gap.frames[0]], gap.reason)));
        }
        let all: Vec<usize> = (0..count).collect();
        let sets = [(&all[..], "frames"), (&views, "projections"), (&frames, "previewed projections")];
        let radians = angles::radians(&list, &sets, &frames, &mut notes)?;
        let mut field = |choice: &Option<FieldChoice>, name: &str, kind, otherwise| {
            let (from, frames) = match choice {
                Some(FieldChoice::Ignore(Ignore::Ignore)) => return Ok(Field::Constant(otherwise)),
                None => (stack.clone(), of_kind(&kinds, kind)),
                Some(FieldChoice::Elsewhere(Elsewhere { file, data_path, image_key_path })) => {
                    let root = if file.as_os_str() == "input_data" { root.clone() } else { files.root(file)? };
                    let from = layout::frames(&root.dataset(data_path)?)?;
                    let frames = match image_key_path {
                        Some(path) => of_kind(&layout::kinds(&root.dataset(path)?, &*from)?, kind),
                        None => (0..from.form().shape[0]).collect(),
                    };
                    (from, frames)
                }
            };
            if from.form().shape[1..] != stack.form().shape[1..] {
                return Err(Error::parameter(name, "their frames differ in shape from the projections"));
            }
            if frames.is_empty() {
                notes.warn(format!("The scan has no {name}: using {otherwise} everywhere"));
                return Ok(Field::Constant(otherwise));
            }
            Ok(Field::Frames(from, frames))
        };
        let (dark, flat) =
            (field(&self.darks, "darks", Kind::Dark, 0.0)?, field(&self.flats, "flats", Kind::Flat, 1.0)?);
        let [rows, columns] = crop.shape();
        let mut scan = Scan::new([frames.len(), rows, columns], stack.form().sample.loaded_as(), radians.into());
        scan.origin = [crop.rows.start, crop.columns.start];
        let fields = Box::new(FieldPair { dark, flat, crop: crop.clone() });
        Ok(Opened { scan, source: Box::new(Projections::new(stack, frames, crop)), fields, notes: notes.0 })
    }

    fn needs_input(&self) -> bool {
        self.input.is_none()
    }
}
