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
    /// Each is `STEP.PARAMETER=VALUE`, and a later one wins. Their spans lie beyond the content.
    pub settings: Vec<String>,
}

/// Where a span lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin<'a> {
    /// Counted from 1.
    Line(usize),
    Setting(&'a str),
}

impl std::fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Setting(setting) => {
                write!(f, "--set {}", setting.split('=').next().unwrap_or_default().escape_debug())
            }
        }
    }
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
        Ok(Self { content: decode(bytes)?, format, path: None, settings: Vec::new() })
    }

    pub fn folder(&self) -> &Path {
        self.name().parent().unwrap_or(Path::new(""))
    }

    pub fn name(&self) -> &Path {
        let unnamed = if self.format == Format::Json { "pipeline.json" } else { "pipeline.yaml" };
        self.path.as_deref().unwrap_or(Path::new(unnamed))
    }

    pub(super) fn span_of_setting(&self, index: usize) -> Span {
        let start = self.content.len() + 1 + index;
        start..start + 1
    }

    pub fn origin(&self, span: &Span) -> Origin<'_> {
        let line = || Origin::Line(1 + self.content.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
        let setting = span.start.checked_sub(self.span_of_setting(0).start).and_then(|index| self.settings.get(index));
        setting.map_or_else(line, |setting| Origin::Setting(setting))
    }

    /// The message of a problem, after its place if it has one.
    pub fn headline(&self, problem: &Problem) -> String {
        let place = problem.span.as_ref().map(|span| format!("{}: ", self.origin(span)));
        place.unwrap_or_default() + &problem.message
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
