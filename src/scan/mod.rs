//! Files become a [`Scan`] and a [`Source`] of blocks.

mod arrays;
mod codec;
mod fields;
mod frames;
pub mod fuzz;
mod hdf;
mod health;
mod images;
mod inspect;
mod layout;
mod legend;
mod opened;
mod projections;
mod result;
mod simulate;
mod stack;
mod standard;
#[cfg(test)]
mod tests;
mod tiff;
mod timeline;
mod verbatim;
mod zarr;

use std::ops::Range;
use std::path::Path;

use httomo_api::{BlockMut, Declaration, Importance, Info, Memory, Pattern, Place, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use arrays::{Array, Arrays};
pub use frames::Frames;
pub use hdf::watch::{Call as Hdf5Call, advice as damage_advice};
pub use hdf::{Entry, Suspects, has_writer, tree};
pub use health::Treatment;
pub use inspect::{Inspection, inspect};
pub use layout::{fits_pattern, is_images, may_be_scan};
pub use legend::{FORMAT_VERSION, Legend, TIFF_TAG, Views, ZARR_ATTRIBUTE};
pub use opened::Opened;
pub use result::{open_result, result_access};
pub use simulate::Simulation;
pub use stack::{Decoded, Number, Sample, Storage};
pub use standard::{Arrivals, Progress, Sinogram, guess_parameters};
pub use verbatim::Verbatim;

/// Every loader.
pub fn loaders() -> Vec<LoaderDeclaration> {
    vec![
        LoaderDeclaration::of::<standard::StandardTomo>(Info::new("standard_tomo", &["httomo.data.hdf.loaders"])),
        LoaderDeclaration::of::<Simulation>(Info::new("simulate", &["httomo_rs"])),
    ]
}

/// All of a scan or a volume, with every repair that leaves its angles as they are.
pub fn open_whole(path: &Path) -> Result<Opened> {
    use health::Repair::*;
    let repair = Some(health::RepairChoice::Only(vec![Darks, Flats, Pixels, Borders]));
    standard::StandardTomo { repair, ..Default::default() }.open(&Request::of_file(path))
}

/// Whether no parameter of a loader could make a scan of what is at `path`.
pub fn is_unreadable(path: &Path) -> bool {
    if layout::is_images(path) {
        layout::recognise_images(path).is_err()
    } else {
        hdf::Files::default().root(path).is_err()
    }
}

/// The first entry of a pipeline, implemented by its parameter struct. An error's `parameter` may
/// be a dotted path, such as `preview.detector_y.stop`.
pub trait Loader: Sync {
    /// Reads and checks what is needed to plan, and no more than a few rows of frames.
    fn open(&self, request: &Request<'_>) -> Result<Opened>;

    /// Whether it has no data unless the command line names a scan.
    fn needs_input(&self) -> bool;

    /// Takes in the frames that have been added to the scan. An error may pass, since its writer may be at work.
    fn follow(&self, _request: &Request<'_>, _arrivals: &mut Arrivals) -> Result<Progress> {
        Ok(Progress::Complete)
    }
}

/// What a loader is told beside its parameters.
#[derive(Debug, Clone)]
pub struct Request<'a> {
    /// The scan named on the command line, which wins over the `input` parameter.
    pub input: Option<&'a Path>,
    /// The scan that the calling program holds, which wins over both.
    pub arrays: Option<&'a Arrays>,
    /// Its frames, if they were decoded as they arrived.
    pub decoded: Option<&'a Decoded>,
    /// What the `input` parameter is relative to.
    pub pipeline_folder: &'a Path,
    /// The rows to load above and below the preview, up to [`Opened::rows_beyond`].
    pub margin: [usize; 2],
}

impl<'a> Request<'a> {
    /// For all of a scan, outside any pipeline.
    fn of_file(path: &'a Path) -> Self {
        Self { input: Some(path), arrays: None, decoded: None, pipeline_folder: Path::new(""), margin: [0; 2] }
    }
}

/// Blocks on demand, in either pattern.
pub trait Source: Send + Sync {
    /// What reading in a pattern is like. It depends only on how the data is stored.
    fn access(&self, pattern: Pattern) -> Access;

    /// Fills a block. Gets one block at a time, in a rayon pool of its own.
    fn read(&self, block: BlockMut<'_>) -> Result<()>;

    /// Fills `values` with some `lines` of the slices of `place`. There is at least one of each.
    fn read_lines(&self, place: &Place, lines: Range<usize>, values: &mut [u8]) -> Result<()>;

    /// The bytes of a block, if they already lie in memory as the block would have them.
    fn lend(&self, _place: &Place) -> Option<&[u8]> {
        None
    }

    /// Fills a block of a pass that goes on with the slices `next`, so that whatever is decoded
    /// of those can be kept. The last block goes to [`read`](Self::read), which keeps nothing.
    fn read_before(&self, block: BlockMut<'_>, _next: Range<usize>) -> Result<()> {
        self.read(block)
    }
}

/// What it costs to read a source in one pattern.
#[derive(Debug, Clone, Copy)]
pub struct Access {
    /// False if each block would decode most of the data again, so that a re-slice is cheaper.
    pub efficient: bool,
    /// Whether blocks of it may be used where they lie.
    pub is_lent: bool,
    /// Blocks read best when their length is a multiple of this.
    pub granule: usize,
    /// Caches, decoders and staging.
    pub memory: Memory,
}

/// A loader as the registry holds it.
#[derive(Clone, Copy)]
pub struct LoaderDeclaration {
    /// Its name and modules.
    pub info: Info,
    /// The JSON Schema of its parameters.
    pub schema: fn() -> Value,
    /// Takes parameters that have been checked against the schema and filled with its defaults.
    pub parse: fn(Value) -> serde_json::Result<Box<dyn Loader>>,
}

impl LoaderDeclaration {
    fn of<L: Loader + DeserializeOwned + JsonSchema + 'static>(info: Info) -> Self {
        Self {
            info,
            schema: Declaration::schema_of::<L>,
            parse: |value| Ok(Box::new(serde_json::from_value::<L>(value)?)),
        }
    }
}

/// What the user should hear of, in the order in which it was found.
#[derive(Debug, Default)]
struct Notes(Vec<(Importance, String)>);

impl Notes {
    fn tell(&mut self, line: impl Into<String>) {
        self.0.push((Importance::Info, line.into()));
    }

    fn warn(&mut self, line: impl Into<String>) {
        self.0.push((Importance::Warning, line.into()));
    }
}
