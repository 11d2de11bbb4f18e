//! A pipeline's text, from a file as people save it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, FileResult, Problem, Result, Span};
use crate::base::size;

const MAX_BYTES: usize = size::MIB;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// The pipeline is the path of a YAML file.
    Yaml,
    /// The pipeline is the JSON text itself.
    Json,
}

#[derive(Debug, Clone)]
pub struct Text {
    pub content: String,
    pub format: Format,
    /// None for text from the command line.
    pub path: Option<PathBuf>,
}

impl Text {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .cannot("read the pipeline", path)?;
        if bytes.starts_with(b"\x89HDF") {
            let help =
                "The forms are `run PIPELINE --input SCAN`, `run SCAN PIPELINE OUT_DIR` and `check PIPELINE SCAN`.";
            return Err(Problem::new(format!("{} is an HDF5 file, not a pipeline", path.display()))
                .help(help.to_owned())
                .into());
        }
        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let text = Self::new(&bytes, if is_json { Format::Json } else { Format::Yaml })
            .map_err(|error| error.during(path.display()))?;
        Ok(Self { path: Some(path.to_owned()), ..text })
    }

    pub fn new(bytes: &[u8], format: Format) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::new(format!("the pipeline is over the limit of {}", size::show(MAX_BYTES))));
        }
        let content = decode(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { content, format, path: None })
    }

    pub fn folder(&self) -> &Path {
        self.name().parent().unwrap_or(Path::new(""))
    }

    pub fn name(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new("pipeline.json"))
    }

    /// Counted from 1.
    pub fn line_of(&self, span: &Span) -> usize {
        1 + self.content.bytes().take(span.start).filter(|&byte| byte == b'\n').count()
    }
}

/// UTF-16 if it looks like it; else UTF-8, with stray bytes taken as Latin-1.
fn decode(bytes: &[u8]) -> String {
    let unit = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => u16::from_be_bytes,
        _ => {
            // Windows' quotes and dashes stand where Latin-1 has controls, which YAML forbids.
            let latin = |&byte: &u8| if byte < 0xa0 { char::REPLACEMENT_CHARACTER } else { char::from(byte) };
            return bytes
                .utf8_chunks()
                .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(latin)))
                .collect();
        }
    };
    String::from_utf16_lossy(&bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>())
}
