//! What went wrong, where, and what to do about it.

use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use httomo_api::abi::panic_text;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Bytes of the pipeline's text.
pub type Span = Range<usize>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    pub span: Option<Span>,
    pub help: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, help: None }
    }

    pub fn at(span: &Span, message: impl Into<String>) -> Self {
        Self { span: Some(span.clone()), ..Self::new(message) }
    }

    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }
}

/// One problem or more, so that a pipeline's mistakes are reported in one go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(pub Vec<Problem>);

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Problem::new(message).into()
    }

    /// Each of the problems once, in the order of the text.
    pub fn of(mut problems: Vec<Problem>) -> Self {
        problems.sort_by_key(|problem| (problem.span.as_ref().map(|span| span.start), problem.message.clone()));
        problems.dedup();
        Self(problems)
    }

    /// `value`, if there are no problems.
    pub fn unless_any<T>(problems: Vec<Problem>, value: T) -> Result<T> {
        if problems.is_empty() { Ok(value) } else { Err(Self::of(problems)) }
    }

    /// Says what was being done.
    pub fn during(mut self, activity: impl Display) -> Self {
        for problem in &mut self.0 {
            problem.message = format!("{activity}: {}", problem.message);
        }
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; "))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl From<httomo_api::Error> for Error {
    fn from(error: httomo_api::Error) -> Self {
        Self::new(error.to_string())
    }
}

/// Names the file in a failure to use it.
pub trait FileResult<T> {
    /// Gives "cannot `verb` `path`: the reason".
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Display> FileResult<T> for Result<T, E> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|reason| Error::new(format!("cannot {verb} {}: {reason}", path.display())))
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn near_miss<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(100).collect();
    let distances = candidates.into_iter().map(|name| (strsim::damerau_levenshtein(&word, &name.to_lowercase()), name));
    let (distance, name) = distances.min_by_key(|&(distance, _)| distance)?;
    (distance <= (word.chars().count() / 3).clamp(1, 4)).then_some(name)
}

/// "Did you mean …?", if one of the candidates is close.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    near_miss(word, candidates).map(|name| format!("Did you mean `{name}`?"))
}

/// That, or else the choices.
pub fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let choices: Vec<&str> = choices.into_iter().collect();
    let list = || (!choices.is_empty()).then(|| format!("Choose from: {}.", choices.join(", ")));
    did_you_mean(word, choices.iter().copied()).or_else(list)
}

/// Turns a panic into an error.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        Err(Error::new(format!("an internal error, which is worth reporting: {}", panic_text(&*panic))))
    })
}
