//! Text becomes steps with source spans. Nothing here reads data or speaks to other ranks.

mod advice;
mod argument;
mod conform;
mod copy;
mod entry;
mod meaning;
mod node;
mod parse;
mod schema;
mod step;
mod sweep;
#[cfg(test)]
mod tests;
mod text;

pub use argument::{Argument, Findings};
pub use parse::{Parsed, method_names};
pub use schema::{alternatives, expectation, is_required, pipeline_schema, properties};
pub use step::{LoaderStep, Step};
pub use text::{Format, Text};

pub struct Pipeline {
    pub loader: LoaderStep,
    pub steps: Vec<Step>,
}
