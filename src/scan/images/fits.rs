//! FITS: headers of 80-character cards in blocks of 2880 bytes, each followed by big-endian values.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::plain_file::{Contents, array_bytes, invalid};
use crate::scan::stack::{Number, Sample};

const BLOCK_BYTES: usize = 2880;
const CARD_BYTES: usize = 80;
const KEYWORD_BYTES: usize = 8;
/// A longer header is one whose end has been lost.
const MOST_BLOCKS: usize = 1000;

struct Header {
    values: BTreeMap<String, String>,
    /// Where its data starts.
    end: u64,
}

impl Header {
    fn read(file: &File, start: u64) -> io::Result<Self> {
        let (mut header, mut block) = (Self { values: BTreeMap::new(), end: start }, [0; BLOCK_BYTES]);
        for _ in 0..MOST_BLOCKS {
            file.read_exact_at(&mut block, header.end)?;
            if header.end == 0 && !block.starts_with(b"SIMPLE") {
                return Err(invalid("it does not start as a FITS file does"));
            }
            header.end += BLOCK_BYTES as u64;
            for (keyword, rest) in block.chunks_exact(CARD_BYTES).map(|card| card.split_at(KEYWORD_BYTES)) {
                let keyword = String::from_utf8_lossy(keyword).trim().to_owned();
                if keyword == "END" {
                    return Ok(header);
                }
                if let Some(value) = String::from_utf8_lossy(rest).strip_prefix('=') {
                    let without_comment = value.split('/').next().unwrap_or_default();
                    header.values.insert(keyword, without_comment.trim_matches([' ', '\'']).to_owned());
                }
            }
        }
        Err(invalid("its header has no END"))
    }

    /// None if the keyword is absent.
    fn number(&self, keyword: &str) -> io::Result<Option<f64>> {
        // Fortran writes the exponent of a double after a D.
        let parse = |text: &String| {
            let number = text.replace('D', "E").parse().ok().filter(|number: &f64| number.is_finite());
            number.ok_or_else(|| invalid(format!("its {keyword} is '{text}', not a number")))
        };
        self.values.get(keyword).map(parse).transpose()
    }

    fn required(&self, keyword: &str) -> io::Result<f64> {
        self.number(keyword)?.ok_or_else(|| invalid(format!("its header has no {keyword}")))
    }

    /// `[frame, row, column]`.
    fn shape(&self) -> io::Result<[usize; 3]> {
        let axes = self.required("NAXIS")? as usize;
        let side = |axis: usize| Ok::<_, io::Error>(self.required(&format!("NAXIS{axis}"))? as usize);
        let frames = (3..=axes).try_fold(1usize, |frames, axis| side(axis).map(|side| frames.saturating_mul(side)))?;
        Ok([frames, side(2)?, side(1)?])
    }

    fn number_type(&self) -> io::Result<Number> {
        let bits = self.required("BITPIX")? as i32;
        let number = match bits {
            8 => Some(Number::U8),
            16 | 32 | 64 => Number::integer(bits as usize / 8, true),
            -32 | -64 => Number::float(-bits as usize / 8),
            _ => None,
        };
        number.ok_or_else(|| invalid(format!("its BITPIX is {bits}")))
    }
}

/// The frames are those of the primary array or, if that is empty, of the first extension. Further images that are like
/// them are further frames.
pub fn contents(file: &File) -> io::Result<Contents> {
    let mut header = Header::read(file, 0)?;
    if header.required("NAXIS")? == 0.0 {
        header = Header::read(file, header.end)?;
        if header.values.contains_key("ZIMAGE") {
            return Err(invalid("it is compressed in tiles. Unpack it with funpack"));
        }
        if !is_image(&header) {
            return Err(invalid("it holds no image"));
        }
    }
    let describe = |header: &Header| {
        let scale = [header.number("BSCALE")?.unwrap_or(1.0), header.number("BZERO")?.unwrap_or(0.0)];
        Ok::<_, io::Error>((header.shape()?, header.number_type()?, scale))
    };
    let first @ ([frames, rows, columns], number, scale) = describe(&header)?;
    let padded_bytes = array_bytes(first.0, number)?.next_multiple_of(BLOCK_BYTES as u64);
    // An extension with a name of its own holds something else, such as errors or a mask.
    let name = header.values.get("EXTNAME").cloned();
    let is_frame = |next: &Header| {
        is_image(next) && next.values.get("EXTNAME") == name.as_ref() && describe(next).is_ok_and(|next| next == first)
    };
    let next = |last: &Header| Header::read(file, last.end + padded_bytes).ok().filter(is_frame);
    let starts: Vec<u64> = std::iter::successors(Some(header), next).map(|header| header.end).collect();
    Ok(Contents {
        shape: [frames.saturating_mul(starts.len()), rows, columns],
        sample: Sample { number, swapped: cfg!(target_endian = "little") },
        starts,
        scale: (scale != [1.0, 0.0]).then_some(scale),
    })
}

fn is_image(header: &Header) -> bool {
    header.values.get("XTENSION").is_some_and(|kind| kind == "IMAGE")
}
