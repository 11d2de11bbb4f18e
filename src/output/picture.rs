//! One grey image as a TIFF, PNG or JPEG file.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use httomo_api::{DataType, Element};
use ndarray::{Array2, ArrayView2};
use schemars::JsonSchema;
use serde::Deserialize;
use tiff::encoder::{TiffEncoder, colortype};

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

/// Writes and syncs the file.
pub fn write_image<T: Element>(path: &Path, image: ArrayView2<'_, T>, format: ImageFormat) -> httomo_api::Result<()> {
    write_unsynced_image(path, image, format, JPEG_QUALITY)?.sync_all().map_err(|error| unwritten(path, &error))
}

/// Gives the file, which is open for reading too.
pub fn write_unsynced_image<T: Element>(
    path: &Path,
    image: ArrayView2<'_, T>,
    format: ImageFormat,
    jpeg_quality: u8,
) -> httomo_api::Result<File> {
    encode(path, image, format, jpeg_quality).map_err(|error| unwritten(path, &*error))
}

fn unwritten(path: &Path, error: &dyn Error) -> httomo_api::Error {
    httomo_api::Error::new(format!("cannot write {}: {error}", path.display()))
}

fn encode<T: Element>(
    path: &Path,
    image: ArrayView2<'_, T>,
    format: ImageFormat,
    jpeg_quality: u8,
) -> Result<File, Box<dyn Error>> {
    let image = image.as_standard_layout();
    let values = image.as_slice().unwrap_or_default();
    let (width, height) = (u32::try_from(image.ncols())?, u32::try_from(image.nrows())?);
    let mut file = BufWriter::new(File::options().read(true).write(true).create(true).truncate(true).open(path)?);
    match format {
        ImageFormat::Tif | ImageFormat::Tiff => {
            let mut tiff = TiffEncoder::new(&mut file)?;
            match T::TYPE {
                DataType::U8 => tiff.write_image::<colortype::Gray8>(width, height, bytemuck::cast_slice(values)),
                DataType::U16 => tiff.write_image::<colortype::Gray16>(width, height, bytemuck::cast_slice(values)),
                DataType::U32 => tiff.write_image::<colortype::Gray32>(width, height, bytemuck::cast_slice(values)),
                DataType::F32 => {
                    tiff.write_image::<colortype::Gray32Float>(width, height, bytemuck::cast_slice(values))
                }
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
