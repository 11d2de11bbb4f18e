//! The method that writes each slice as an image.

mod writer;

use std::sync::Arc;

use httomo_api::{AxisChoice, Context, Description, Error, Info, Memory, Method, Pattern, Result, Role, Scan};
use schemars::JsonSchema;
use serde::Deserialize;

use self::writer::{Encoding, ImageFolder, Images, UNSYNCED_BYTES};
use super::picture::{ImageFormat, JPEG_QUALITY, TiffCalibration};
use super::{Output, OutputMethod};
use crate::base::paths::{is_inside_folder, normalised};

/// The file's buffer, and the lines that a PNG or JPEG encoder holds.
const FILE_BUFFER_BYTES: usize = 8 << 10;
const ENCODER_LINES: usize = 8;

/// Writes each slice as an image, with its values as they are, to
/// `<subfolder_name><bits>bit_<file_format>/00000.<file_format>` and so on. Put `rescale_to_int`
/// before it to get integers. A TIFF file gives its pixel size, and the slope and offset of integers, as Fiji reads them.
#[derive(Deserialize, JsonSchema)]
pub struct SaveToImages {
    /// The start of the folder's name.
    #[schemars(extend("default" = "images"))]
    subfolder_name: String,
    /// The axis to number the images along: 0 or 1. After a reconstruction, `auto` gives horizontal slices.
    axis: AxisChoice,
    /// PNG and JPEG need 8-bit data.
    #[schemars(extend("default" = "tif"))]
    file_format: ImageFormat,
    /// The quality of JPEG files.
    #[schemars(extend("default" = JPEG_QUALITY), range(min = 1, max = 100))]
    jpeg_quality: u8,
    /// A number or text for each image, which is written in its bottom corners.
    watermark_vals: Option<Vec<Watermark>>,
    /// Has no effect: writing overlaps with computing whenever the memory budget allows.
    #[schemars(extend("default" = true))]
    asynchronous: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Watermark {
    Number(f64),
    Text(String),
}

impl SaveToImages {
    fn encoding(&self, input: &Scan) -> Encoding {
        let text = |watermark: &Watermark| match watermark {
            Watermark::Number(number) => number.to_string(),
            Watermark::Text(text) => text.clone(),
        };
        let watermarks = self.watermark_vals.iter().flatten().map(text).collect();
        let pattern = Pattern::ALL.get(self.axis.resolve(input));
        let calibration = pattern.map(|&pattern| TiffCalibration::of(input, pattern)).unwrap_or_default();
        Encoding { format: self.file_format, jpeg_quality: self.jpeg_quality, calibration, watermarks }
    }

    fn folder(&self, input: &Scan) -> String {
        format!("{}{}bit_{}", self.subfolder_name, 8 * input.dtype.size(), self.file_format.extension())
    }
}

impl Method for SaveToImages {
    fn info() -> Info {
        Info::new("save_to_images", &["httomolib.misc.images"]).exports().unsaveable().axis_sets_pattern()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let &pattern = Pattern::ALL
            .get(self.axis.resolve(input))
            .ok_or_else(|| Error::parameter("axis", "images are numbered along axis 0 or 1, not across the columns"))?;
        let (format, extension) = (self.file_format, self.file_format.extension());
        if !format.holds(input.dtype) {
            let message = format!(
                "{extension} holds 8-bit values, and these are {}; put rescale_to_int with `bits: 8` before this step, or write tif",
                input.dtype
            );
            return Err(Error::parameter("file_format", message));
        }
        let [lines, columns] = input.place(pattern).slice_shape();
        if lines.max(columns) > format.longest_side() {
            return Err(Error::parameter(
                "file_format",
                format!("{extension} cannot hold an image of {columns} x {lines} pixels"),
            ));
        }
        let folder = self.folder(input);
        if !is_inside_folder(&folder) {
            return Err(Error::parameter("subfolder_name", "it must name a folder inside the run folder"));
        }
        let (images, mut per_thread) = (input.shape[pattern.axis()], FILE_BUFFER_BYTES + ENCODER_LINES * columns);
        if let Some(watermarks) = &self.watermark_vals {
            if watermarks.len() != images {
                let message = format!("it has {} values, and there are {images} images", watermarks.len());
                return Err(Error::parameter("watermark_vals", message));
            }
            per_thread += input.place(pattern).slice_bytes();
        }
        let memory = Memory { fixed: UNSYNCED_BYTES, ..Memory::per_thread(per_thread) };
        let mut description = Description::sink(input, folder).cut(pattern, memory);
        if !self.asynchronous {
            description = description.notice("`asynchronous: false` has no effect");
        }
        if self.jpeg_quality != JPEG_QUALITY && !format.is_jpeg() {
            description = description.notice(format!("`jpeg_quality` has no effect on {extension} files"));
        }
        Ok(description)
    }

    /// This is the part of the writing that the contract test can run, since it needs no run folder.
    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let folder = context.folder.ok_or_else(|| Error::new("there is no folder to write to"))?.to_owned();
        Ok(Role::Sink(Box::new(Images::new(folder, self.encoding(context.scan)))))
    }
}

impl OutputMethod for SaveToImages {
    fn output(&self, input: &Scan) -> Result<Arc<dyn Output>> {
        let bytes = input.place(Pattern::Projection).bytes();
        Ok(Arc::new(ImageFolder { name: normalised(&self.folder(input)), encoding: self.encoding(input), bytes }))
    }
}
