//! The parts of a scan, from its layout and the parameters that replace them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use httomo_api::{Error, Physics, Result};

use super::StandardTomo;
use super::angles::{Auto, GivenAngles, RotationAngles};
use super::parameters::{Elsewhere, FieldChoice, Ignore};
use crate::scan::fields::Field;
use crate::scan::hdf::{Files, Node};
use crate::scan::layout::{self, AngleList, Keys, Kind};
use crate::scan::legend::Legend;
use crate::scan::stack::{Stack, Swapped};
use crate::scan::timeline::Readings;
use crate::scan::zarr::is_zarr;
use crate::scan::{Notes, Request};

/// The kind and the stand-in value of darks and of flats.
pub const FIELDS: [(Kind, f32); 2] = [(Kind::Dark, 0.0), (Kind::Flat, 1.0)];

/// What messages call a scan that is in memory.
const ARRAYS: &str = "the scan in memory";

/// All of a scan, before any of it is chosen.
pub struct Survey {
    pub layout: String,
    pub stack: Arc<dyn Stack>,
    /// Their number may differ from that of the frames.
    pub keys: Keys,
    pub angles: Result<AngleList>,
    /// The darks and the flats.
    pub fields: [Field; 2],
    pub physics: Physics,
    pub readings: Readings,
    /// Whether it is the result of a pipeline.
    pub processed: bool,
    /// Whether it is raw, or an array that does not say what it is and has been given angles.
    pub is_taken_for_scan: bool,
    pub legend: Option<Legend>,
    /// The HDF5 files that any of it comes from, with their external storage.
    pub files: BTreeSet<PathBuf>,
    /// The memory that opening them has taken.
    pub held_bytes: usize,
}

impl Survey {
    /// Whether it has been reconstructed. HTTomo's results do not say so, but keep the angles of their scans.
    pub fn is_volume(&self) -> bool {
        let [lines, _, columns] = self.stack.form().shape;
        let has_other_angles = self.angles.as_ref().is_ok_and(|list| ![0, lines].contains(&list.values.len()));
        match &self.legend {
            Some(legend) => legend.is_reconstructed(),
            None => self.processed && has_other_angles && lines == columns,
        }
    }
}

/// Where the names in parameters are looked for.
struct Places<'a> {
    input: &'a Path,
    pipeline_folder: &'a Path,
    files: Files,
}

impl Places<'_> {
    /// A relative path starts in the current folder, as in HTTomo, or else beside the pipeline or the scan.
    fn file(&self, name: &Path) -> PathBuf {
        if name == "input_data" {
            return self.input.to_owned();
        }
        let beside = if self.input.is_dir() { self.input } else { self.input.parent().unwrap_or(self.input) };
        let exists = |path: &PathBuf| path.exists() || (layout::is_pattern(path) && layout::image_series(path).is_ok());
        let tried = [Path::new(""), self.pipeline_folder, beside].map(|folder| folder.join(name));
        tried.into_iter().find(exists).unwrap_or_else(|| name.to_owned())
    }

    fn dataset(&self, file: &Path, path: &str) -> Result<Node> {
        if file == ARRAYS || layout::is_images(file) {
            return Err(Error::new(format!("{} is not an HDF5 file, so it has no dataset {path}", file.display())));
        }
        self.files.root(file)?.require(path)
    }

    fn field(
        &self,
        Elsewhere { file, data_path, image_key_path }: &Elsewhere,
        kind: Kind,
        as_frames: impl Fn(Arc<dyn Stack>) -> Arc<dyn Stack>,
    ) -> Result<(Arc<dyn Stack>, Vec<usize>)> {
        let file = self.file(file);
        let stack = match data_path {
            Some(path) => layout::frames(&self.dataset(&file, path)?)?,
            None if layout::is_images(&file) => layout::image_series(&file)?,
            None => return Err(Error::new(format!("give the `data_path` of the frames in {}", file.display()))),
        };
        let stack = as_frames(stack);
        let count = stack.form().shape[0];
        let Some(path) = image_key_path else { return Ok((stack, (0..count).collect())) };
        let keys = Keys::read(&self.dataset(&file, path)?)?;
        match keys.frames(kind) {
            _ if keys.kinds.len() != count => Err(miscount(&keys, stack.as_ref())),
            frames if frames.is_empty() => Err(Error::new(format!("{} marks none", keys.name))),
            frames => Ok((stack, frames)),
        }
    }

    fn angles(&self, wanted: &RotationAngles, found: Result<AngleList>) -> Result<AngleList> {
        let GivenAngles { data_path, file, user_defined, units } = match wanted {
            RotationAngles::Auto(Auto::Auto) => return found,
            RotationAngles::Given(given) => given,
        };
        let list = match (data_path.as_deref().filter(|&path| path != "auto"), file, user_defined) {
            (None, None, None) => found?,
            (Some(path), None, None) => AngleList::read(&self.dataset(self.input, path)?)?,
            (None, Some(file), None) => AngleList::read_text(&self.file(file))?,
            (None, None, Some(even)) => even.list(),
            _ => return Err(Error::new("give only one of `data_path`, `file` and `user_defined`")),
        };
        Ok(AngleList { units: units.clone().or(list.units), ..list })
    }
}

/// The error for keys that are not as many as the frames.
pub fn miscount(keys: &Keys, stack: &dyn Stack) -> Error {
    let form = stack.form();
    Error::new(format!(
        "{} has {} keys, but there are {} frames in {}",
        keys.name,
        keys.kinds.len(),
        form.shape[0],
        form.name
    ))
}

fn locate_error(parameter: &str) -> impl Fn(Error) -> Error {
    move |error| Error::parameter(parameter, error.message)
}

impl StandardTomo {
    /// Finds the parts of the scan, and reads no frame.
    pub(in crate::scan) fn survey(&self, request: &Request<'_>, notes: &mut Notes) -> Result<Survey> {
        let own = self.input.as_ref().map(|input| request.pipeline_folder.join(input));
        let input = request.arrays.map(|_| Path::new(ARRAYS)).or(request.input).or(own.as_deref());
        let input = input.ok_or_else(|| Error::parameter("input", "no scan is named"))?;
        let places = Places { input, pipeline_folder: request.pipeline_folder, files: Files::default() };
        let mut data_path = Some(self.data_path.as_str()).filter(|&path| path != "auto");
        layout::check_finished(input)?;
        // Held so that the file is opened once.
        let root =
            (request.arrays.is_none() && !layout::is_images(input)).then(|| places.files.root(input)).transpose()?;
        if let Some(root) = &root {
            root.note_use();
        }
        let parts = match (&root, request.arrays) {
            (Some(root), _) => layout::recognise(root, data_path),
            (None, Some(arrays)) => arrays.parts()?,
            (None, None) if is_zarr(input) => layout::recognise_zarr(input, data_path.take())?,
            (None, None) => layout::recognise_images(input)?,
        };
        notes.0.extend(parts.notes.0);

        let given = |path| {
            places.dataset(input, path).and_then(|node| layout::frames(&node)).map_err(locate_error("data_path"))
        };
        let stack = data_path.map_or(parts.frames, given)?;
        let keys = match self.image_key_path.as_deref() {
            None => Ok(None),
            Some("auto") => parts.keys,
            Some(path) => places.dataset(input, path).and_then(|node| Keys::read(&node)).map(Some),
        };
        let keys = keys.map_err(locate_error("image_key_path"))?;
        let angles = places.angles(&self.rotation_angles, parts.angles).map_err(locate_error("rotation_angles"));
        let views = keys.as_ref().map_or(angles.as_ref().map_or(0, |list| list.values.len()), |keys| keys.kinds.len());
        let is_sinogram = !parts.processed && views > 1 && stack.form().shape[..2] == [1, views];
        if is_sinogram {
            notes
                .tell(format!("{} is one image with a row for each angle: taking it as a sinogram", stack.form().name));
        }
        let as_frames = |stack: Arc<dyn Stack>| -> Arc<dyn Stack> {
            if is_sinogram && stack.form().shape[0] == 1 { Arc::new(Swapped::new(stack)) } else { stack }
        };
        let stack = as_frames(stack);
        let stack = request.decoded.map_or(Ok(stack.clone()), |decoded| decoded.within(stack))?;
        let all_projections = || Keys { name: String::new(), kinds: vec![Kind::Projection; stack.form().shape[0]] };
        let keys = keys.unwrap_or_else(all_projections);

        // With every path given, only what is named is read, as in HTTomo.
        let searches = data_path.is_none() || self.image_key_path.as_deref() == Some("auto");
        // An array that does not say what it is must be a scan if it is given angles.
        let is_unlabelled = parts.legend.as_ref().is_some_and(|legend| !legend.is_processed);
        let expects_fields =
            !parts.processed || (is_unlabelled && matches!(self.rotation_angles, RotationAngles::Given(_)));
        let mut field = |index: usize, choice: &Option<FieldChoice>| {
            let (kind, plain) = FIELDS[index];
            let otherwise = parts.constants[index].filter(|_| searches && choice.is_none()).unwrap_or(plain);
            let apart = if searches && choice.is_none() { parts.fields[index].clone()?.map(as_frames) } else { None };
            let (stack, frames) = match (choice, apart) {
                (Some(FieldChoice::Ignore(Ignore::Ignore)), _) => (stack.clone(), Vec::new()),
                (Some(FieldChoice::Elsewhere(elsewhere)), _) => match places.field(elsewhere, kind, as_frames)? {
                    // The scan's own frames keep their times, and can be skipped.
                    (named, frames) if named.form().name == stack.form().name => (stack.clone(), frames),
                    apart => apart,
                },
                (None, Some(apart)) => (apart.clone(), (0..apart.form().shape[0]).collect()),
                (None, None) => (stack.clone(), keys.frames(kind)),
            };
            if frames.is_empty() && choice.is_none() && expects_fields {
                notes.warn(format!("The scan has no {}: using {otherwise} everywhere", kind.plural()));
            }
            Ok(Field { stack, frames, otherwise })
        };
        let fields = [
            field(0, &self.darks).map_err(locate_error("darks"))?,
            field(1, &self.flats).map_err(locate_error("flats"))?,
        ];
        for warning in places.files.warnings() {
            notes.warn(warning);
        }
        Ok(Survey {
            layout: parts.layout,
            stack,
            keys,
            angles,
            fields,
            physics: parts.physics,
            // The file says nothing of flats that come from elsewhere.
            readings: Readings {
                exposures: parts.readings.exposures.filter(|_| self.flats.is_none()),
                ..parts.readings
            },
            processed: parts.processed,
            is_taken_for_scan: expects_fields,
            files: places.files.used(),
            held_bytes: places.files.held_bytes(),
            // A dataset that is named is taken as it is stored.
            legend: parts.legend.filter(|legend| data_path.is_none() || !legend.is_volume),
        })
    }
}
