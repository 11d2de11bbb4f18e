//! A pipeline's text, from a file as people save it.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use httomo_builtin::text;

use super::node::Node;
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
        Ok(Self { content: decode(bytes)?, format, path: None })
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

/// Only a comment may hold bytes that do not decode.
fn decode(bytes: &[u8]) -> Result<String> {
    // A `#` within quotes starts no comment, and only the parser knows where those are.
    let first_spoilt_value = OnceCell::new();
    let is_comment = |content: &str, offset: usize| {
        let line = text::line_before(content, offset);
        let spoilt = first_spoilt_value.get_or_init(|| {
            let documents = Node::parse(content).unwrap_or_default();
            documents.iter().find_map(|document| document.find_text(char::REPLACEMENT_CHARACTER))
        });
        (line.starts_with('#') || line.contains(" #") || line.contains("\t#"))
            && spoilt.as_ref().is_none_or(|span| !span.contains(&offset))
    };
    text::decode(bytes, is_comment).map_err(Error::new)
}
