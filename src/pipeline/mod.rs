//! Text becomes steps with source spans. Nothing here reads data or speaks to other ranks.

mod advice;
mod argument;
mod conform;
mod copy;
mod entry;
mod links;
mod meaning;
mod node;
mod parse;
mod parts;
mod schema;
mod setting;
mod step;
mod sweep;
#[cfg(test)]
mod tests;
mod text;

pub use argument::{Argument, Findings};
pub use parse::{Parsed, method_names};
pub use parts::expand;
pub use schema::{alternatives, expectation, is_required, pipeline_schema, properties};
pub use step::{LoaderStep, Step, entry_id};
pub use text::{Format, Origin, Text};

pub struct Pipeline {
    pub loader: LoaderStep,
    /// One for each entry after the loader.
    pub written: Vec<Step>,
    /// What is planned: the same, with its parts in place of a step that has any.
    pub steps: Vec<Step>,
}

impl Pipeline {
    pub fn new(loader: LoaderStep, written: Vec<Step>) -> Self {
        Self { loader, steps: expand(&written), written }
    }
}
