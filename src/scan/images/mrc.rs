//! MRC: a header of 256 words, an extended header, and then the frames.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::plain_file::{Contents, invalid};
use crate::scan::stack::{Number, Sample};

const HEADER_BYTES: usize = 1024;
// These are the places of words in the header.
const MODE: usize = 3;
const AXIS_ORDER: usize = 16;
const EXTENDED_BYTES: usize = 23;
const IMOD_STAMP: usize = 38;
const IMOD_FLAGS: usize = 39;
const MACHINE_STAMP: usize = 53;

pub fn contents(file: &File) -> io::Result<Contents> {
    let mut header = [[0; 4]; HEADER_BYTES / 4];
    file.read_exact_at(header.as_flattened_mut(), 0)?;
    let is_big_endian = match header[MACHINE_STAMP][0] {
        0x11 => true,
        0x44 => false,
        // Old files have no stamp, but their width is small in the right byte order only.
        _ => u32::from_be_bytes(header[0]) < u32::from_le_bytes(header[0]),
    };
    let word = |place: usize| {
        if is_big_endian { u32::from_be_bytes(header[place]) } else { u32::from_le_bytes(header[place]) }
    };
    let number = match word(MODE) {
        // The standard's bytes are signed, but IMOD's only if it says so.
        0 if word(IMOD_STAMP) == u32::from_le_bytes(*b"IMOD") && word(IMOD_FLAGS) & 1 == 0 => Number::U8,
        0 => Number::I8,
        1 => Number::I16,
        2 => Number::F32,
        6 => Number::U16,
        12 => Number::F16,
        other => return Err(invalid(format!("its MRC mode {other} is not supported"))),
    };
    let order = [0, 1, 2].map(|axis| word(AXIS_ORDER + axis));
    if order != [1, 2, 3] && order != [0; 3] {
        return Err(invalid(format!("its axes are stored in the order {order:?}, and only [1, 2, 3] can be read")));
    }
    Ok(Contents {
        shape: [2, 1, 0].map(|place| word(place) as usize),
        sample: Sample { number, swapped: is_big_endian != cfg!(target_endian = "big") },
        starts: vec![HEADER_BYTES as u64 + u64::from(word(EXTENDED_BYTES))],
        scale: None,
    })
}
