//! What `check --json` and `plan --json` print. docs/scripts.md has the format.

use httomo_api::Importance;
use serde_json::{Value, json};

use super::failure::Failure;
use super::print;

/// New fields do not change it.
const FORMAT_VERSION: u32 = 1;

type Notes<'a> = &'a [(Importance, String)];

/// Prints the `notes` of a sound pipeline with the fields of `more`, or else the problems of the failure.
pub fn print_json(outcome: Result<(Notes<'_>, Value), &Failure>) {
    let (notes, more) = outcome.as_ref().map_or((&[][..], None), |(notes, more)| (*notes, more.as_object()));
    let lines = |wanted: Importance| -> Vec<&str> {
        notes.iter().filter(|(importance, _)| *importance == wanted).map(|(_, line)| line.as_str()).collect()
    };
    let mut verdict = json!({
        "format_version": FORMAT_VERSION,
        "valid": outcome.is_ok(),
        "problems": outcome.as_ref().err().map(|failure| failure.to_json()).unwrap_or_default(),
        "warnings": lines(Importance::Warning),
        "notes": lines(Importance::Info),
    });
    more.into_iter().flatten().for_each(|(key, value)| verdict[key] = value.clone());
    print(format_args!("{verdict:#}"));
}
