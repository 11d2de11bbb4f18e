//! The ESRF Data Format: headers of `key = value ;` between braces, each followed by its values.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use super::plain_file::{Contents, array_bytes, invalid};
use crate::scan::stack::{Number, Sample};

/// A longer header is one whose end has been lost.
const MOST_HEADER_BYTES: u64 = 1 << 20;

struct Header {
    /// Keys and values are in lower case.
    values: BTreeMap<String, String>,
    /// Where its data starts.
    end: u64,
}

impl Header {
    /// None if no header starts there.
    fn read(mut file: &File, start: u64) -> io::Result<Option<Self>> {
        file.seek(SeekFrom::Start(start))?;
        let (mut lines, mut bytes) = (BufReader::new(file).take(MOST_HEADER_BYTES), Vec::new());
        if !lines.fill_buf()?.trim_ascii_start().starts_with(b"{") {
            return Ok(None);
        }
        // A value may hold a brace, but only the last line ends in one.
        while !bytes.ends_with(b"}\n") && !bytes.ends_with(b"}\r\n") {
            if lines.read_until(b'\n', &mut bytes)? == 0 {
                return Err(invalid("a header has no end"));
            }
        }
        let text = String::from_utf8_lossy(&bytes).to_lowercase();
        let pairs = text.split([';', '\n', '{']).filter_map(|entry| entry.split_once('='));
        let values = pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect();
        Ok(Some(Self { values, end: start + bytes.len() as u64 }))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.values.get(&key.to_lowercase()).map(String::as_str)
    }

    /// None if the key is absent.
    fn count(&self, key: &str) -> io::Result<Option<usize>> {
        let parse = |text: &str| text.parse().map_err(|_| invalid(format!("its {key} is '{text:.40}', not a count")));
        self.text(key).map(parse).transpose()
    }

    /// The shape and the type of its frames, and the bytes up to the next header.
    fn describe(&self) -> io::Result<([usize; 3], Sample, u64)> {
        if let Some(kind) = self.text("Compression").filter(|kind| !kind.starts_with("no") && *kind != "uncompressed") {
            return Err(invalid(format!("its compression '{kind:.40}' is not supported")));
        }
        let side = |key| self.count(key)?.ok_or_else(|| invalid(format!("its header has no {key}")));
        let shape = [self.count("Dim_3")?.unwrap_or(1), side("Dim_2")?, side("Dim_1")?];
        let size = self.count("EDF_BinarySize")?.or(self.count("Size")?).map(|size| size as u64);
        // The length of a long depends on the program that wrote it.
        let long_bytes = if size == Some(array_bytes(shape, Number::U64)?) { 8 } else { 4 };
        let name = self.text("DataType").unwrap_or("floatvalue");
        let number = match name.trim_start_matches("un") {
            "signedbyte" | "signedchar" | "signed8" => Number::integer(1, !name.starts_with("un")),
            "signedshort" | "signedshortinteger" | "signed16" => Number::integer(2, !name.starts_with("un")),
            "signedinteger" | "signedint" | "signed32" => Number::integer(4, !name.starts_with("un")),
            "signedlong" => Number::integer(long_bytes, !name.starts_with("un")),
            "signed64" => Number::integer(8, !name.starts_with("un")),
            "floatvalue" | "float" | "real" | "float32" | "floatieee32" => Some(Number::F32),
            "doublevalue" | "double" | "float64" | "doubleieee64" | "floatieee64" => Some(Number::F64),
            _ => None,
        };
        let number = number.ok_or_else(|| invalid(format!("its DataType '{name:.40}' is not supported")))?;
        let is_big_endian = match self.text("ByteOrder") {
            Some("lowbytefirst") => false,
            Some("highbytefirst") => true,
            _ if number.size() == 1 => false,
            _ => return Err(invalid("its header does not give a known ByteOrder")),
        };
        let bytes = array_bytes(shape, number)?;
        if let Some(size) = size.filter(|&size| size < bytes) {
            return Err(invalid(format!("its Size is {size}, but its shape and type take {bytes} bytes")));
        }
        Ok((shape, Sample { number, swapped: is_big_endian != cfg!(target_endian = "big") }, size.unwrap_or(bytes)))
    }
}

pub fn contents(file: &File) -> io::Result<Contents> {
    let mut header = Header::read(file, 0)?.ok_or_else(|| invalid("it does not start as an EDF file does"))?;
    let (shape @ [frames, rows, columns], sample, _) = header.describe()?;
    let (mut starts, length) = (Vec::new(), file.metadata()?.len());
    loop {
        let (own_shape, own_sample, bytes) = header.describe()?;
        if (own_shape, own_sample) != (shape, sample) {
            return Err(invalid(format!("its image {} differs from the first in shape or type", starts.len())));
        }
        starts.push(header.end);
        match Header::read(file, header.end.saturating_add(bytes).min(length))? {
            Some(next) => header = next,
            None => break,
        }
    }
    Ok(Contents { shape: [frames.saturating_mul(starts.len()), rows, columns], sample, starts, scale: None })
}
