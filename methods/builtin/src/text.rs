//! The one way from the bytes of a user's text file to its text.

use std::fs;
use std::path::Path;

use encoding_rs::UTF_8;

/// The bytes of a file that a parameter names. One that is no plain file or is over `largest` bytes gets the `refusal`.
pub(crate) fn read(path: &Path, largest: u64, refusal: &str) -> Result<Vec<u8>, String> {
    let unreadable = |error| format!("cannot be read: {error}; a relative path starts from the working folder");
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > largest {
        return Err(refusal.to_owned());
    }
    fs::read(path).map_err(unreadable)
}

/// Decodes UTF-8, or what a byte-order mark says, and ends every line with `\n`.
///
/// Bytes that do not decode are an error that names their line, unless they are in a comment.
/// `is_comment` gets the text, and the offset of the first such character of a line.
pub fn decode(bytes: &[u8], mut is_comment: impl FnMut(&str, usize) -> bool) -> Result<String, String> {
    let (decoded, encoding, has_errors) = UTF_8.decode(bytes);
    let text = decoded.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut start = 0;
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        if line.contains('\0') {
            return Err(format!(
                "line {number} holds a zero byte, as UTF-32 does, and UTF-16 without a byte-order mark; \
                 save the file as UTF-8"
            ));
        }
        if has_errors
            && let Some(offset) = line.find(char::REPLACEMENT_CHARACTER)
            && !is_comment(&text, start + offset)
        {
            let (column, name) = (line[..offset].chars().count() + 1, encoding.name());
            return Err(format!("line {number} is not valid {name} at column {column}; save the file as UTF-8"));
        }
        start += line.len();
    }
    Ok(text)
}

/// The part of a line that comes before an offset.
pub fn line_before(text: &str, offset: usize) -> &str {
    text[..offset].rsplit('\n').next().unwrap_or_default()
}

/// For [`decode`], in a file where any `#` starts a comment.
pub fn follows_hash(text: &str, offset: usize) -> bool {
    line_before(text, offset).contains('#')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wide(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn a_mark_names_the_encoding() {
        let marked = "\u{feff}1 µm\r\n\u{fffd}\r3";
        for bytes in [marked.as_bytes(), &wide(marked, u16::to_le_bytes), &wide(marked, u16::to_be_bytes)] {
            assert_eq!(decode(bytes, follows_hash).as_deref(), Ok("1 µm\n\u{fffd}\n3"));
        }
    }

    #[test]
    fn only_a_comment_may_hold_what_does_not_decode() {
        assert_eq!(decode(b"1 # \xb5m\n2", follows_hash).as_deref(), Ok("1 # \u{fffd}m\n2"));
        for (bytes, expected) in [
            (&b"# \xb5m\r\n90\xb0 # \xb5m"[..], "line 2 is not valid UTF-8 at column 3"),
            (b"\xff\xfe1\0\n\x002", "line 2 is not valid UTF-16LE"),
            (&wide("# angles\n1", u16::to_le_bytes), "line 1 holds a zero byte"),
            (&wide("1", u16::to_be_bytes), "UTF-16 without a byte-order mark"),
        ] {
            let problem = decode(bytes, follows_hash).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
    }
}
