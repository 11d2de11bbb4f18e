//! One page: what its tags say, and the reading of its strips or tiles, which are both called pieces here.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tiff::TiffResult;
use tiff::decoder::ChunkType;
use tiff::tags::{ByteOrder, Tag};

use super::encoding::{Compression, Encoding, Predictor};
use super::orientation::Orientation;
use super::{Pages, failure};
use crate::base::size::MIB;
use crate::scan::stack::{Number, Sample, Scratch, Selection, Target, room};

const LONGEST_SIDE: u32 = 1 << 24;
/// What the `tiff` crate and we hold for each piece, while its tags are read.
const PIECE_BYTES: usize = 128;

pub struct Page {
    pub number: Number,
    pub encoding: Encoding,
    pub orientation: Orientation,
    /// Whether its values follow each other without compression.
    pub is_contiguous: bool,
    /// `[row, column]`, as stored.
    stored_shape: [usize; 2],
    piece_shape: [usize; 2],
    /// The start and the length of each piece in the file, row by row.
    pieces: Vec<(u64, u64)>,
}

impl Page {
    pub fn current(pages: &mut Pages) -> TiffResult<Self> {
        let is_swapped = (pages.byte_order() == ByteOrder::BigEndian) != cfg!(target_endian = "big");
        let mut tag = |tag, default| {
            pages
                .find_tag_unsigned_vec::<u16>(tag)
                .map(|values| values.and_then(|values| values.first().copied()).unwrap_or(default))
        };
        let unsupported = |what: &str, code: u16| failure(&format!("its {what} {code} is not supported"));
        let bits = usize::from(tag(Tag::BitsPerSample, 1)?);
        let number = match tag(Tag::SampleFormat, 1)? {
            _ if tag(Tag::SamplesPerPixel, 1)? != 1 => return Err(failure("it is a colour image, not one of counts")),
            _ if !bits.is_multiple_of(8) => None,
            3 => Number::float(bits / 8),
            format @ (1 | 2 | 4) => Number::integer(bits / 8, format == 2),
            other => return Err(unsupported("SampleFormat", other)),
        };
        let number = number.ok_or_else(|| failure(&format!("its values of {bits} bits are not supported")))?;
        let compression = match tag(Tag::Compression, 1)? {
            1 => Compression::None,
            5 => Compression::Lzw,
            8 | 32946 => Compression::Deflate,
            32773 => Compression::PackBits,
            other => return Err(unsupported("compression", other)),
        };
        let predictor = match tag(Tag::Predictor, 1)? {
            1 => Predictor::None,
            2 => Predictor::Horizontal,
            3 => Predictor::FloatingPoint,
            other => return Err(unsupported("Predictor", other)),
        };
        let encoding = Encoding { compression, predictor, is_bit_reversed: tag(Tag::FillOrder, 1)? == 2, is_swapped };
        let orientation = Orientation::new(tag(Tag::Orientation, 1)?);

        let ((columns, rows), (piece_columns, piece_rows)) = (pages.dimensions()?, pages.chunk_dimensions());
        let in_strips = pages.get_chunk_type() == ChunkType::Strip;
        let piece_rows = if in_strips { piece_rows.min(rows) } else { piece_rows };
        if [rows, columns, piece_rows, piece_columns].iter().any(|side| !(1..=LONGEST_SIDE).contains(side)) {
            return Err(failure("its size is not supported"));
        }
        let starts = pages.get_tag_u64_vec(if in_strips { Tag::StripOffsets } else { Tag::TileOffsets })?;
        let lengths = pages.get_tag_u64_vec(if in_strips { Tag::StripByteCounts } else { Tag::TileByteCounts })?;
        let pieces: Vec<(u64, u64)> = starts.into_iter().zip(lengths).collect();
        let [strip, whole] = [piece_rows, rows].map(|rows| u64::from(rows) * u64::from(columns) * number.size() as u64);
        let is_contiguous = in_strips
            && compression == Compression::None
            && pieces.windows(2).all(|pair| pair[0].1 == strip && pair[0].0.checked_add(strip) == Some(pair[1].0))
            && pieces.iter().fold(0u64, |sum, (_, length)| sum.saturating_add(*length)) >= whole;
        let [stored_shape, piece_shape] =
            [[rows, columns], [piece_rows, piece_columns]].map(|sides| sides.map(|side| side as usize));
        Ok(Self { number, encoding, orientation, is_contiguous, stored_shape, piece_shape, pieces })
    }

    /// `[row, column]` of the image.
    pub fn shape(&self) -> [usize; 2] {
        self.orientation.arrange(self.stored_shape)
    }

    pub fn pixels(&self) -> usize {
        self.stored_shape[0] * self.stored_shape[1]
    }

    pub fn bytes(&self) -> usize {
        self.pixels() * self.number.size()
    }

    /// Whether the file holds the image as it is, apart from the byte order.
    pub fn is_plain(&self) -> bool {
        self.is_contiguous
            && self.orientation.is_as_stored()
            && self.encoding.predictor == Predictor::None
            && !self.encoding.is_bit_reversed
    }

    /// Where its first piece starts.
    pub fn start(&self) -> u64 {
        self.pieces.first().map_or(0, |(start, _)| *start)
    }

    /// How long the file must be to hold it. No file holds a piece that was never written.
    pub fn end(&self) -> u64 {
        let end = |&(start, length): &(u64, u64)| match length {
            0 => u64::MAX,
            _ => start.saturating_add(length),
        };
        self.pieces.iter().map(end).max().unwrap_or(u64::MAX)
    }

    /// The most that [`read`](Self::read) allocates, in a file of this length.
    pub fn memory(&self, file_length: u64) -> usize {
        let stored = self.pieces.iter().map(|(_, length)| *length).max().unwrap_or(0).min(file_length);
        let decoded = self.piece_shape[0] * self.piece_shape[1] * self.number.size();
        stored as usize + 2 * decoded + self.pieces.len() * PIECE_BYTES + MIB
    }

    /// Decodes the pieces that the selection needs of a frame, which starts at `start`.
    pub fn read(
        &self,
        (file, start): (&File, u64),
        frame: usize,
        selection: &Selection,
        target: &Target<'_>,
        [stored, decoded, spare]: &mut Scratch,
    ) -> TiffResult<()> {
        let Self { stored_shape, piece_shape, orientation, .. } = *self;
        let size = self.number.size();
        let (across, skip) = (stored_shape[1].div_ceil(piece_shape[1]), start.saturating_sub(self.start()));
        for (index, &(offset, length)) in self.pieces.iter().enumerate() {
            let corner = [index / across * piece_shape[0], index % across * piece_shape[1]];
            let filled = [0, 1].map(|axis| piece_shape[axis].min(stored_shape[axis].saturating_sub(corner[axis])));
            let ([top, left], [height, width]) =
                (orientation.origin(corner, filled, stored_shape), orientation.arrange(filled));
            let wanted = &selection.columns;
            if selection.within(1, top..top + height).is_empty() || left >= wanted.end || left + width <= wanted.start {
                continue;
            }
            let bytes = room(stored, length as usize);
            file.read_exact_at(bytes, offset.saturating_add(skip))?;
            let values = self
                .encoding
                .decode(bytes, ([filled[0], piece_shape[1]], piece_shape[0]), size, decoded, spare)
                .ok_or_else(|| failure(&format!("strip or tile {index} of frame {frame} is corrupt")))?;
            let (values, stride) = if orientation.is_as_stored() {
                (values, piece_shape[1])
            } else {
                let turned = room(spare, height * width * size);
                orientation.apply(values, filled, piece_shape[1], size, turned);
                (turned, width)
            };
            for segment in selection.segments([frame, top, left], [1, height, stride]) {
                target.put(segment, Sample::native(self.number), &values[segment.start * size..]);
            }
        }
        Ok(())
    }
}
