//! The BigTIFF around a volume: a directory for each slice, and then all the values in one run.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

use tiff::TiffResult;
use tiff::decoder::Decoder;
use tiff::encoder::TiffEncoder;
use tiff::tags::{CompressionMethod, PhotometricInterpretation, ResolutionUnit, SampleFormat, Tag};

use super::Volume;
use crate::base::error::{FileResult, Result};
use crate::output::Provenance;
use crate::output::files::{PAGE_BYTES, reserve};
use crate::output::picture::resolution;
use crate::scan::{Number, TIFF_TAG};

/// More than a slice's directory takes.
const DIRECTORY_BYTES: usize = 512;
const MICROMETRES_PER_CENTIMETRE: f64 = 1e4;

/// Writes everything but the values, and reserves their space.
pub fn create(volume: &Volume, provenance: &Provenance, path: &Path) -> Result<()> {
    lay_out(volume, provenance, path).cannot("write", path)?;
    File::options().write(true).open(path).and_then(|file| reserve(&file)).cannot("make room for", path)
}

/// Where the values start.
pub fn start(path: &Path) -> Result<u64> {
    let read = || Decoder::new(BufReader::new(File::open(path)?))?.get_tag_u64(Tag::StripOffsets);
    read().cannot("read back", path)
}

fn lay_out(volume: &Volume, provenance: &Provenance, path: &Path) -> TiffResult<()> {
    let (xml, document) = (ome_xml(volume), provenance.document(&volume.legend).to_string());
    let ([slices, lines, columns], placing) = (volume.shape, volume.legend.placing());
    let start = ((xml.len() + document.len() + (slices + 1) * DIRECTORY_BYTES) as u64).next_multiple_of(PAGE_BYTES);
    let slice_bytes = volume.grid().brick_bytes() as u64;
    let format = if volume.number == Number::F32 { SampleFormat::IEEEFP } else { SampleFormat::Uint };
    let mut file = BufWriter::new(File::create(path)?);
    let mut tiff = TiffEncoder::new_big(&mut file)?;
    for slice in 0..slices as u64 {
        let mut page = tiff.image_directory()?;
        page.write_tag(Tag::ImageWidth, u32::try_from(columns)?)?;
        page.write_tag(Tag::ImageLength, u32::try_from(lines)?)?;
        page.write_tag(Tag::BitsPerSample, 8 * volume.number.size() as u16)?;
        page.write_tag(Tag::SampleFormat, format.to_u16())?;
        page.write_tag(Tag::SamplesPerPixel, 1u16)?;
        page.write_tag(Tag::Compression, CompressionMethod::None.to_u16())?;
        page.write_tag(Tag::PhotometricInterpretation, PhotometricInterpretation::BlackIsZero.to_u16())?;
        page.write_tag(Tag::RowsPerStrip, u32::try_from(lines)?)?;
        page.write_tag(Tag::StripOffsets, start + slice * slice_bytes)?;
        page.write_tag(Tag::StripByteCounts, slice_bytes)?;
        if placing.is_physical {
            page.write_tag(Tag::ResolutionUnit, ResolutionUnit::Centimeter.to_u16())?;
            page.write_tag(Tag::YResolution, resolution(placing.step[1] / MICROMETRES_PER_CENTIMETRE))?;
            page.write_tag(Tag::XResolution, resolution(placing.step[2] / MICROMETRES_PER_CENTIMETRE))?;
        }
        if slice == 0 {
            page.write_tag(Tag::ImageDescription, xml.as_str())?;
            page.write_tag(TIFF_TAG, document.as_bytes())?;
        }
        page.finish()?;
    }
    Ok(file.into_inner().map_err(|error| error.into_error())?.set_len(start + slices as u64 * slice_bytes)?)
}

/// OME's sizes are in micrometres unless it is told otherwise. The text is ASCII, as a TIFF tag has to be.
fn ome_xml(volume: &Volume) -> String {
    const SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
    let ([slices, lines, columns], placing) = (volume.shape, volume.legend.placing());
    let kind =
        if volume.number == Number::F32 { "float".to_owned() } else { format!("uint{}", 8 * volume.number.size()) };
    let (mut sizes, mut planes) = (String::new(), String::new());
    if placing.is_physical {
        let ([depth, height, width], [top, y, x]) = (placing.step, placing.origin);
        sizes = format!(r#" PhysicalSizeX="{width}" PhysicalSizeY="{height}" PhysicalSizeZ="{depth}""#);
        let position = |axis: char, at: f64| format!(r#" Position{axis}="{at}" Position{axis}Unit="&#181;m""#);
        let plane = |slice: usize| {
            let positions = [position('X', x), position('Y', y), position('Z', top + slice as f64 * depth)].concat();
            format!(r#"<Plane TheZ="{slice}" TheC="0" TheT="0"{positions}/>"#)
        };
        planes = (0..slices).map(plane).collect();
    }
    let scale =
        volume.legend.scale.map(|[slope, offset]| format!("Each integer stands for {slope:e} * integer + {offset:e}."));
    let units = volume.legend.value_units.as_ref().map(|units| format!("The unit is {units}."));
    let description = escaped(&scale.into_iter().chain(units).collect::<Vec<_>>().join(" "));
    format!(
        concat!(
            r#"<?xml version="1.0" encoding="UTF-8"?><OME xmlns="{}" Creator="{} {}">"#,
            r#"<Image ID="Image:0" Name="{}"><Description>{}</Description>"#,
            r#"<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="{}" BigEndian="{}" SizeX="{}" SizeY="{}" SizeZ="{slices}" "#,
            r#"SizeC="1" SizeT="1"{}><Channel ID="Channel:0:0" SamplesPerPixel="1"/>"#,
            r#"<TiffData IFD="0" PlaneCount="{slices}"/>{}</Pixels></Image></OME>"#
        ),
        SCHEMA,
        Provenance::PROGRAM,
        Provenance::VERSION,
        escaped(&volume.name),
        description,
        kind,
        cfg!(target_endian = "big"),
        columns,
        lines,
        sizes,
        planes,
        slices = slices
    )
}

fn escaped(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii() && !"<>&\"'".contains(letter);
    text.chars()
        .map(|letter| if is_plain(letter) { letter.to_string() } else { format!("&#{};", u32::from(letter)) })
        .collect()
}
