//! One grey image as a TIFF, PNG or JPEG file.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use httomo_api::{DataType, Element, Pattern, Scan};
use ndarray::{Array2, ArrayView2};
use schemars::JsonSchema;
use serde::Deserialize;
use tiff::TiffResult;
use tiff::encoder::colortype::{self, ColorType};
use tiff::encoder::{Rational, TiffEncoder, TiffValue};
use tiff::tags::Tag;

use crate::scan::Legend;

pub const JPEG_QUALITY: u8 = 95;
/// Enough values for a percentile that only sets contrast.
const PERCENTILE_SAMPLES: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImageFormat {
    Tif,
    Tiff,
    Png,
    Jpeg,
    Jpg,
}

impl ImageFormat {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Tif => "tif",
            Self::Tiff => "tiff",
            Self::Png => "png",
            Self::Jpeg => "jpeg",
            Self::Jpg => "jpg",
        }
    }

    pub fn holds(self, dtype: DataType) -> bool {
        dtype == DataType::U8 || matches!(self, Self::Tif | Self::Tiff)
    }

    pub fn is_jpeg(self) -> bool {
        matches!(self, Self::Jpeg | Self::Jpg)
    }

    pub fn longest_side(self) -> usize {
        if self.is_jpeg() { u16::MAX.into() } else { i32::MAX as usize }
    }
}

/// What a TIFF file says of its pixels, in the way of ImageJ and Fiji.
#[derive(Clone, Default)]
pub struct TiffCalibration {
    /// The height and the width of a pixel, in micrometres.
    pixel_size: Option<[f64; 2]>,
    /// None if nothing is known.
    description: Option<String>,
}

impl TiffCalibration {
    /// For the slices of `scan` in a pattern.
    pub fn of(scan: &Scan, pattern: Pattern) -> Self {
        let sides = Legend::of(scan).sides_in_micrometres();
        let pixel_size = sides[pattern.other().axis()].zip(sides[2]).map(<[f64; 2]>::from);
        let mut lines = Vec::new();
        if pixel_size.is_some() {
            lines.push("unit=micron".to_owned());
            lines.extend(sides[pattern.axis()].map(|spacing| format!("spacing={spacing}")));
        }
        // Function 0 is a straight line, which is followed only if its values have a unit.
        let scale = scan.calibration.scale.filter(|_| scan.dtype != DataType::F32);
        lines.extend(scale.map(|[slope, offset]| format!("cf=0\nc0={offset:e}\nc1={slope:e}")));
        let units = scan.value_units.as_deref().or(scale.map(|_| "value"));
        lines.extend(units.map(|units| format!("vunit={}", as_java_property(units))));
        Self { pixel_size, description: (!lines.is_empty()).then(|| format!("ImageJ=1.11a\n{}\n", lines.join("\n"))) }
    }
}

fn as_java_property(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') if byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04X}"),
    };
    text.encode_utf16().map(escape).collect()
}

/// The pixels of this `side` in one unit of length, to nine digits.
pub fn resolution(side: f64) -> Rational {
    let scale = 1e9 / side.max(1.0);
    Rational { n: scale.round().max(1.0) as u32, d: (scale * side).round().max(1.0) as u32 }
}

/// Writes and syncs the file.
pub fn write_image<T: Element>(path: &Path, image: ArrayView2<'_, T>, format: ImageFormat) -> httomo_api::Result<()> {
    write_unsynced_image(path, image, format, JPEG_QUALITY, &TiffCalibration::default())?
        .sync_all()
        .map_err(|error| unwritten(path, &error))
}

/// Gives the file, which is open for reading too.
pub fn write_unsynced_image<T: Element>(
    path: &Path,
    image: ArrayView2<'_, T>,
    format: ImageFormat,
    jpeg_quality: u8,
    calibration: &TiffCalibration,
) -> httomo_api::Result<File> {
    encode(path, image, format, jpeg_quality, calibration).map_err(|error| unwritten(path, &*error))
}

fn unwritten(path: &Path, error: &dyn Error) -> httomo_api::Error {
    httomo_api::Error::new(format!("cannot write {}: {error}", path.display()))
}

fn encode<T: Element>(
    path: &Path,
    image: ArrayView2<'_, T>,
    format: ImageFormat,
    jpeg_quality: u8,
    calibration: &TiffCalibration,
) -> Result<File, Box<dyn Error>> {
    let image = image.as_standard_layout();
    let values = image.as_slice().unwrap_or_default();
    let (width, height) = (u32::try_from(image.ncols())?, u32::try_from(image.nrows())?);
    let mut file = BufWriter::new(File::options().read(true).write(true).create(true).truncate(true).open(path)?);
    match format {
        ImageFormat::Tif | ImageFormat::Tiff => {
            let (size, values) = ([width, height], bytemuck::cast_slice(values));
            match T::TYPE {
                DataType::U8 => encode_tiff::<colortype::Gray8>(&mut file, size, values, calibration),
                DataType::U16 => encode_tiff::<colortype::Gray16>(&mut file, size, values, calibration),
                DataType::U32 => encode_tiff::<colortype::Gray32>(&mut file, size, values, calibration),
                DataType::F32 => encode_tiff::<colortype::Gray32Float>(&mut file, size, values, calibration),
            }?;
        }
        ImageFormat::Png => {
            let mut png = png::Encoder::new(&mut file, width, height);
            png.set_compression(png::Compression::Fast);
            let mut png = png.write_header()?;
            let mut rows = png.stream_writer()?;
            rows.write_all(bytemuck::cast_slice(values))?;
            rows.finish()?;
            png.finish()?;
        }
        ImageFormat::Jpeg | ImageFormat::Jpg => {
            encode_jpeg(&mut file, ArrayView2::from_shape(image.dim(), bytemuck::cast_slice(values))?, jpeg_quality)?;
        }
    }
    Ok(file.into_inner()?)
}

fn encode_tiff<C: ColorType<Inner: bytemuck::Pod>>(
    to: impl Write + Seek,
    [width, height]: [u32; 2],
    values: &[u8],
    calibration: &TiffCalibration,
) -> TiffResult<()>
where
    [C::Inner]: TiffValue,
{
    let mut tiff = TiffEncoder::new(to)?;
    let mut image = tiff.new_image::<C>(width, height)?;
    if let Some([height, width]) = calibration.pixel_size {
        image.encoder().write_tag(Tag::YResolution, resolution(height))?;
        image.encoder().write_tag(Tag::XResolution, resolution(width))?;
    }
    if let Some(description) = &calibration.description {
        image.encoder().write_tag(Tag::ImageDescription, description.as_str())?;
    }
    image.write_data(bytemuck::cast_slice(values))
}

pub fn write_jpeg(to: impl Write, image: ArrayView2<'_, u8>) -> Result<(), Box<dyn Error>> {
    encode_jpeg(to, image, JPEG_QUALITY)
}

fn encode_jpeg(to: impl Write, image: ArrayView2<'_, u8>, quality: u8) -> Result<(), Box<dyn Error>> {
    let (image, jpeg) = (image.as_standard_layout(), jpeg_encoder::Encoder::new(to, quality));
    let (width, height) = (image.ncols().try_into()?, image.nrows().try_into()?);
    Ok(jpeg.encode(image.as_slice().unwrap_or_default(), width, height, jpeg_encoder::ColorType::Luma)?)
}

/// The values that leave `percent` of an image below and as much above, from an even sample.
pub fn percentile_range(image: ArrayView2<'_, f32>, percent: f64) -> [f32; 2] {
    // An odd stride does not keep to the same columns of a usual width.
    let stride = image.len().div_ceil(PERCENTILE_SAMPLES) | 1;
    let mut sample: Vec<f32> = image.iter().step_by(stride).copied().filter(|value| value.is_finite()).collect();
    sample.sort_unstable_by(f32::total_cmp);
    let skipped = (sample.len() as f64 * percent / 100.0) as usize;
    [sample.get(skipped), sample.iter().rev().nth(skipped)].map(|value| value.copied().unwrap_or_default())
}

/// Maps `low..=high` to the whole range of an integer type, clipping the rest.
pub fn to_grey<T: Element>(image: ArrayView2<'_, f32>, [low, high]: [f32; 2]) -> Array2<T> {
    let scale = T::from_f32(f32::MAX).to_f32() / (high - low);
    image.mapv(|value| T::from_f32((value - low) * scale + 0.5))
}
