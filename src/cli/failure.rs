//! Showing an error with the lines of the pipeline that it is about.

use std::fmt;
use std::io::{IsTerminal, Write};

use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};
use serde_json::{Value, json};

use super::process;
use crate::base::error::{Error, Problem};
use crate::cluster::Cluster;
use crate::pipeline::{Origin, Text};

/// More would hide the first, which is often the cause of the rest.
const MAX_SHOWN: usize = 50;
/// A JSON pipeline is one long line, which is no help as an excerpt.
const MAX_EXCERPT_BYTES: usize = 400;

pub struct Failure {
    error: Error,
    text: Option<Text>,
}

impl Failure {
    pub fn new(error: Error, text: Option<Text>) -> Self {
        Self { error, text }
    }

    pub fn about(text: &Text) -> impl Fn(Error) -> Self {
        |error| Self::new(error, Some(text.clone()))
    }

    /// A failure with nothing left to show. It waits for rank 0 to have shown it, since a rank that leaves ends the rest.
    pub fn after_showing(cluster: &dyn Cluster) -> Self {
        cluster.barrier();
        Error(Vec::new()).into()
    }

    /// The first line of what is shown.
    pub fn headline(&self) -> String {
        let first = self.error.0.first().map(|problem| Report::new(problem, self.text.as_ref()).message);
        first.unwrap_or_default().lines().next().unwrap_or_default().to_owned()
    }

    /// Each problem with its place, for programs.
    pub fn to_json(&self) -> Vec<Value> {
        let problem = |Problem { message, span, help }: &Problem| {
            let (line, setting) = match self.text.as_ref().zip(span.as_ref()).map(|(text, span)| text.origin(span)) {
                Some(Origin::Line(line)) => (Some(line), None),
                Some(Origin::Setting(setting)) => (None, Some(setting)),
                None => (None, None),
            };
            json!({ "message": message, "line": line, "setting": setting, "help": help })
        };
        self.error.0.iter().map(problem).collect()
    }

    pub fn show(&self) {
        let fancy = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let mut theme = if fancy { GraphicalTheme::unicode() } else { GraphicalTheme::none() };
        theme.characters.error = "Error:".to_owned();
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_context_lines(1);
        let mut shown = String::new();
        for problem in self.error.0.iter().take(MAX_SHOWN) {
            if handler.render_report(&mut shown, &Report::new(problem, self.text.as_ref())).is_err() {
                shown.push_str(&format!("Error: {}\n", problem.message));
            }
        }
        match self.error.0.len() {
            0 | 1 => {}
            count => shown.push_str(&format!("{count} problems were found.\n")),
        }
        std::io::stderr().write_all(shown.as_bytes()).ok();
    }

    pub fn end(&self) -> ! {
        self.show();
        process::exit_failed()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, text: None }
    }
}

#[derive(Debug)]
struct Report {
    message: String,
    help: Option<String>,
    excerpt: Option<(NamedSource<String>, LabeledSpan)>,
}

impl Report {
    fn new(problem: &Problem, text: Option<&Text>) -> Self {
        let mut report = Self { message: problem.message.clone(), help: problem.help.clone(), excerpt: None };
        let Some((text, span)) = text.zip(problem.span.as_ref()) else { return report };
        report.message = text.headline(problem);
        let (content, Origin::Line(line)) = (&text.content, text.origin(span)) else { return report };
        if content.lines().skip(line.saturating_sub(2)).take(3).all(|line| line.len() <= MAX_EXCERPT_BYTES) {
            let start = content.floor_char_boundary(span.start);
            let first_line =
                content[start..content.floor_char_boundary(span.end).max(start)].lines().next().unwrap_or_default();
            let label = LabeledSpan::underline(start..start + first_line.len());
            report.excerpt = Some((NamedSource::new(text.name().to_string_lossy(), content.clone()), label));
        }
        report
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Report {}

impl Diagnostic for Report {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.excerpt.as_ref()?.0)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(self.excerpt.as_ref()?.1.clone())))
    }
}
