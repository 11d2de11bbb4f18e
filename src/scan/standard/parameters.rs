//! What `standard_tomo` can be told.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::angles::{Auto, RotationAngles};
use super::preview::Preview;
use crate::scan::health::RepairChoice;

/// Loads a scan: NXtomo, Data Exchange, any other HDF5 file, TIFF, FITS, EDF or MRC files, or a saved result or volume.
///
/// Projections are gathered by index, wherever the flats fall. Data that are missing stop the run,
/// and are never read as zeros.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StandardTomo {
    /// The scan, relative to the pipeline: a file, or a folder or pattern of image files. One that
    /// is named on the command line wins.
    pub input: Option<PathBuf>,
    /// The dataset of frames. In a file of several scans it also picks the one that `auto` means.
    pub data_path: String,
    /// The dataset that marks projections (0), flats (1), darks (2) and invalid frames (3). With
    /// null, every frame is a projection.
    pub image_key_path: Option<String>,
    /// `auto`, or one of `data_path`, `file` and `user_defined`.
    #[schemars(extend("default" = "auto"))]
    pub rotation_angles: RotationAngles,
    /// The part of the scan to load.
    pub preview: Option<Preview>,
    /// Where the darks are if not in the scan, or `ignore` for zeros.
    pub darks: Option<FieldChoice>,
    /// Where the flats are if not in the scan, or `ignore` for ones.
    pub flats: Option<FieldChoice>,
    /// The frames of one scan in a stack of many. It replaces `preview.angles`.
    pub continuous_scan_subset: Option<Span>,
    /// Frames to leave out, each an index or a `start` and `stop`. They are counted as stored,
    /// darks and flats included.
    pub skip_frames: Option<Vec<Skipped>>,
    /// Averages squares of this many pixels a side. The preview and all later steps count binned pixels.
    #[schemars(range(min = 1, max = 64))]
    pub bin: usize,
    /// Exchanges the rows and columns of the frames before all else, for a rotation axis that is horizontal.
    pub transpose: bool,
    /// Mirrors the frames left to right, before the preview.
    pub flip_x: bool,
    /// Turns the frames upside down, before the preview.
    pub flip_y: bool,
    /// Goes on with the good frames of an aborted scan, instead of stopping.
    pub allow_missing_frames: bool,
    /// Which of the faults that the health check finds are repaired: true for all, false for none, or a list. `darks`,
    /// `flats` and `views` leave out odd frames, `pixels` fills dead and masked ones, and `borders` hides what is unlit.
    /// Null repairs all in a pipeline that has `flat_field`, and else none. What is not repaired gets a warning.
    pub repair: Option<RepairChoice>,
}

impl Default for StandardTomo {
    fn default() -> Self {
        Self {
            input: None,
            data_path: "auto".into(),
            image_key_path: Some("auto".into()),
            rotation_angles: RotationAngles::Auto(Auto::Auto),
            preview: None,
            darks: None,
            flats: None,
            continuous_scan_subset: None,
            skip_frames: None,
            bin: 1,
            transpose: false,
            flip_x: false,
            flip_y: false,
            allow_missing_frames: false,
            repair: None,
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum FieldChoice {
    Ignore(Ignore),
    Elsewhere(Elsewhere),
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub enum Ignore {
    #[serde(rename = "ignore")]
    Ignore,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Elsewhere {
    /// An HDF5 file, image files, or `input_data` for the scan's own file.
    pub file: PathBuf,
    /// The dataset of frames in an HDF5 file.
    pub data_path: Option<String>,
    /// The key that picks them out. Without one, all frames are used.
    pub image_key_path: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct Span {
    /// The first frame.
    pub start: usize,
    /// The frame after the last.
    pub stop: usize,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Skipped {
    One(usize),
    Many(Span),
}
