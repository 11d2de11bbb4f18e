//! A TIFF file as a stack with a frame per page.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use httomo_api::{Error, Result};
use tiff::decoder::{ChunkType, Decoder, Limits};
use tiff::tags::{ByteOrder, Tag};
use tiff::{TiffError, TiffResult};

use super::stack::plain::{self, STAGING};
use super::stack::{Cost, Form, Gap, Number, Pick, Sample, Selection, Stack, Storage, Target, room};

type Pages = Decoder<BufReader<File>>;

/// A file that is only open while it is read, since a scan may have thousands.
pub struct Tiff {
    path: PathBuf,
    form: Form,
    /// Where each page starts, if all are stored as they are.
    offsets: Option<Vec<u64>>,
    /// How many pages lie wholly within the file.
    complete: usize,
}

struct Page {
    shape: [usize; 2],
    number: Number,
    compression: u16,
    /// Where its values start, if they follow each other as they are.
    offset: Option<u64>,
    end: u64,
}

fn failure(why: &str) -> TiffError {
    std::io::Error::other(why).into()
}

fn cause(error: TiffError) -> String {
    match error {
        TiffError::IoError(error) => plain::cause(error),
        other => other.to_string(),
    }
}

fn open(path: &Path) -> TiffResult<Pages> {
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = usize::MAX;
    Ok(Decoder::new(BufReader::new(File::open(path)?))?.with_limits(limits))
}

impl Page {
    fn current(pages: &mut Pages) -> TiffResult<Self> {
        let mut tag = |tag, default| {
            pages
                .find_tag_unsigned_vec::<u16>(tag)
                .map(|values| values.and_then(|values| values.first().copied()).unwrap_or(default))
        };
        let (bits, compression) = (usize::from(tag(Tag::BitsPerSample, 1)?), tag(Tag::Compression, 1)?);
        let (photometry, predictor) = (tag(Tag::PhotometricInterpretation, 1)?, tag(Tag::Predictor, 1)?);
        let number = match tag(Tag::SampleFormat, 1)? {
            _ if tag(Tag::SamplesPerPixel, 1)? != 1 => return Err(failure("it is a colour image, not one of counts")),
            _ if !bits.is_multiple_of(8) => None,
            3 => Number::float(bits / 8),
            format => Number::integer(bits / 8, format == 2),
        };
        let number = number.ok_or_else(|| failure(&format!("its values of {bits} bits are not supported")))?;
        let (columns, rows) = pages.dimensions()?;
        let in_strips = pages.get_chunk_type() == ChunkType::Strip;
        let starts = pages.get_tag_u64_vec(if in_strips { Tag::StripOffsets } else { Tag::TileOffsets })?;
        let sizes = pages.get_tag_u64_vec(if in_strips { Tag::StripByteCounts } else { Tag::TileByteCounts })?;
        let ends = starts.iter().zip(&sizes).map(|(start, size)| start.saturating_add(*size));
        let end = if sizes.contains(&0) { u64::MAX } else { ends.clone().max().unwrap_or(u64::MAX) };
        let bytes = (u64::from(rows) * u64::from(columns)).saturating_mul(bits as u64 / 8);
        let as_they_are = in_strips
            && compression == 1
            && predictor == 1
            && ends.zip(starts.iter().skip(1)).all(|(end, start)| end == *start);
        let offset = starts.first().copied().filter(|start| as_they_are && start.saturating_add(bytes) <= end);
        if rows.max(columns) > 1 << 24 || (offset.is_none() && photometry == 0) {
            return Err(failure("its size or its inverted scale is not supported"));
        }
        Ok(Self { shape: [rows as usize, columns as usize], number, compression, offset, end })
    }
}

impl Tiff {
    /// Reads the description of every page.
    pub fn new(path: &Path) -> Result<Self> {
        Self::survey(path).map_err(|error| Error::new(format!("cannot read {}: {}", path.display(), cause(error))))
    }

    fn survey(path: &Path) -> TiffResult<Self> {
        let (mut pages, length) = (open(path)?, path.metadata()?.len());
        let description = pages.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
        let Page { shape: [rows, columns], number, compression, offset, end } = Page::current(&mut pages)?;
        let bytes = rows * columns * Sample::native(number).size();
        let mut places = vec![(offset, end)];
        while pages.more_images() {
            pages.next_image()?;
            let page = Page::current(&mut pages)?;
            if (page.shape, page.number) != ([rows, columns], number) {
                return Err(failure(&format!("page {} differs from the first in shape or type", places.len())));
            }
            places.push((page.offset, page.end));
        }
        // ImageJ describes only the first page of a stack that is too large for TIFF's offsets.
        let declared = description.lines().find_map(|line| line.strip_prefix("images=")?.parse::<u64>().ok());
        if let (&[(Some(start), _)], Some(count @ 2..=0xff_ffff)) = (&places[..], declared) {
            let at = |page: u64| start.saturating_add(page.saturating_mul(bytes as u64));
            places = (0..count).map(|page| (Some(at(page)), at(page + 1))).collect();
        }
        let offsets: Option<Vec<u64>> = places.iter().map(|(offset, _)| *offset).collect();
        let foreign = (pages.byte_order() == ByteOrder::BigEndian) != cfg!(target_endian = "big");
        let filters = match compression {
            1 => vec![],
            5 => vec!["LZW".into()],
            8 | 32946 => vec!["deflate".into()],
            32773 => vec!["PackBits".into()],
            other => return Err(failure(&format!("its compression {other} is not supported"))),
        };
        let per_thread = if offsets.is_some() { STAGING + bytes / rows.max(1) } else { 2 * bytes + (1 << 20) };
        let form = Form {
            name: path.display().to_string(),
            shape: [places.len(), rows, columns],
            sample: Sample { number, swapped: foreign && offsets.is_some() },
            unit: [1, if offsets.is_some() { 1 } else { rows }],
            cost: Cost { per_thread, ..Cost::default() },
            storage: Storage { kind: "TIFF".into(), chunks: None, filters },
            files: [path.to_owned()].into(),
        };
        let complete = places.iter().take_while(|(_, end)| *end <= length).count();
        Ok(Self { path: path.to_owned(), form, offsets, complete })
    }

    fn read_pages(
        &self,
        wanted: &[Pick],
        selection: &Selection,
        target: &Target<'_>,
        scratch: &mut Vec<u8>,
    ) -> TiffResult<()> {
        let Form { shape: [_, rows, columns], sample, .. } = self.form;
        let segments = |page: &Pick| selection.segments([page.from, 0, 0], [1, rows, columns]);
        if let Some(offsets) = &self.offsets {
            let file = File::open(&self.path)?;
            let read = |page: &Pick| plain::read((&file, offsets[page.from]), sample, segments(page), target, scratch);
            return Ok(wanted.iter().try_for_each(read)?);
        }
        let (mut pages, values) = (open(&self.path)?, room(scratch, rows * columns * sample.size()));
        for page in wanted {
            pages.seek_to_image(page.from)?;
            pages.read_image_bytes(values)?;
            segments(page).for_each(|segment| target.put(segment, sample, &values[segment.start * sample.size()..]));
        }
        Ok(())
    }
}

impl Stack for Tiff {
    fn form(&self) -> &Form {
        &self.form
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let frames: Vec<usize> = selection.within(0, self.complete..usize::MAX).iter().map(|pick| pick.to).collect();
        Ok(Vec::from_iter(
            (!frames.is_empty()).then(|| Gap { frames, reason: format!("{} is truncated", self.form.name) }),
        ))
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        // Finding a page takes a walk through those before it, so each thread gets one run of them.
        let pages = &selection.picks[0];
        let runs: Vec<&[Pick]> = pages.chunks(pages.len().div_ceil(rayon::current_num_threads()).max(1)).collect();
        target.share(runs.len(), &|run, [scratch, ..]| {
            let read = self.read_pages(runs[run], selection, target, scratch);
            read.map_err(|error| Error::new(format!("cannot read {}: {}", self.form.name, cause(error))))
        })
    }
}
