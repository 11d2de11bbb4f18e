//! Discorpy's files of distortion coefficients.

use std::path::Path;

use serde::Deserialize;

use crate::text;

const LARGEST_FILE: u64 = 64 << 10;
const LAYOUT: &str = "the lines must end in the x centre, the y centre and the factors, as in `xcenter : 1280.5`";

/// What a file of distortion coefficients holds, by Discorpy's names.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Coefficients {
    /// The column of the centre.
    pub xcenter: f64,
    /// The row of the centre.
    pub ycenter: f64,
    /// The factors, from f0 upwards.
    pub list_fact: Vec<f64>,
}

impl Coefficients {
    /// Reads a file, or says what is wrong with it.
    pub fn read(path: &Path) -> Result<Self, String> {
        Self::parse(&text::read(path, LARGEST_FILE, &format!("not a short text file; {LAYOUT}"))?)
    }

    /// From the bytes of a file.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = text::decode(bytes, text::follows_hash)?;
        if text.trim_start().starts_with('{') {
            return serde_json::from_str(&text).map_err(|error| error.to_string());
        }
        let mut numbers = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            let content = line.split('#').next().unwrap_or_default().trim();
            if content.is_empty() {
                continue;
            }
            let word = content.rsplit(|c: char| c.is_whitespace() || c == ':' || c == '=').next().unwrap_or_default();
            let value = word.parse::<f64>().ok().filter(|value| value.is_finite());
            numbers.push(value.ok_or_else(|| {
                let shown: String = content.chars().take(60).collect();
                format!("line {number}, {shown:?}, does not end in a number; {LAYOUT}")
            })?);
        }
        match numbers[..] {
            [xcenter, ycenter, _, ..] => Ok(Self { xcenter, ycenter, list_fact: numbers.split_off(2) }),
            _ => Err(format!("it holds {} of at least 3 numbers; {LAYOUT}", numbers.len())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_files_as_people_save_them() {
        let plain = "xcenter : 41.3\nycenter : 27\nfactor0 : 1.0\nfactor1 : -2e-05\n";
        let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [
            plain.as_bytes(),
            &utf16,
            b"\xEF\xBB\xBF41.3\r\n27 \r\n\r\n1\r\n-2E-5\r\n\r\n",
            b"# 2 \xB5m lens\rxcenter=41.3\rycenter:27 # rows\rf0\t+1.\rf1 = -.00002",
            br#"{"xcenter": 41.3, "ycenter": 27, "list_fact": [1, -2e-5]}"#,
        ] {
            let expected = Coefficients { xcenter: 41.3, ycenter: 27.0, list_fact: vec![1.0, -2e-5] };
            assert_eq!(Coefficients::parse(bytes), Ok(expected));
        }
    }

    #[test]
    fn says_which_line_is_wrong() {
        for (text, expected) in [
            ("x 1\r\n\r\ny 27,6\r\n", "line 3"),
            ("1\n2\nfactor0 :\n", "line 3"),
            ("nan", "line 1"),
            ("1\n2\n", "2 of"),
        ] {
            assert!(Coefficients::parse(text.as_bytes()).is_err_and(|problem| problem.contains(expected)), "{text:?}");
        }
        assert!(Coefficients::parse(b"1\n2\n\xB5 1").unwrap_err().contains("line 3 is not valid UTF-8"));
    }
}
