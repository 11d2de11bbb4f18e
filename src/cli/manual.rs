//! A method's manual page, made from its declaration.

use httomo_api::Info;
use serde_json::{Value, json};

use crate::pipeline::{expectation, is_required, properties};
use crate::registry::{Name, Registry};

const INTRODUCTION: &str = "\
# Methods

This page is generated from the methods' declarations by `httomo-rs methods --markdown`; `httomo-rs methods NAME` shows
one of them with a snippet to paste. Without a `module_path`, a name means the first method of that name on this page.
The pattern is the one that HTTomo gives a method, which is what `axis: auto` follows.
";

pub struct Page {
    pub info: Info,
    /// The first of its names.
    pub name: Name,
    schema: Value,
    is_loader: bool,
    writes_files: bool,
}

/// By package, in the order in which bare names are looked up.
pub fn pages(registry: &Registry) -> Vec<Page> {
    let loaders = registry.loaders.iter().map(|loader| (loader.info, (loader.schema)(), true));
    let all = loaders.chain(registry.methods.iter().map(|method| (method.info, method.schema(), false)));
    let page = |(info, schema, is_loader)| {
        let name = Name::all(&info).min_by_key(|name| name.precedence())?;
        Some(Page { name, info, schema, is_loader, writes_files: registry.output(name).is_some() })
    };
    let mut pages: Vec<Page> = all.filter_map(page).collect();
    pages.sort_by_key(|page| page.name.precedence());
    pages
}

pub fn as_json(pages: &[Page]) -> Value {
    pages.iter().map(Page::to_json).collect()
}

pub fn whole_manual(pages: &[Page]) -> String {
    let family = |pages: &[Page]| {
        format!("\n## {}\n{}", pages[0].name.package(), pages.iter().map(Page::markdown).collect::<String>())
    };
    INTRODUCTION.to_owned()
        + &pages.chunk_by(|a, b| a.name.package() == b.name.package()).map(family).collect::<String>()
}

/// One parameter, in words.
struct Parameter<'a> {
    name: &'a str,
    default: String,
    takes: String,
    meaning: String,
}

impl Page {
    /// The first sentence.
    pub fn summary(&self) -> String {
        let text = one_line(&self.schema);
        text.split_once(". ").map_or(text.as_str(), |(first, _)| first).trim_end_matches('.').to_owned()
    }

    fn description(&self) -> &str {
        self.schema["description"].as_str().unwrap_or_default()
    }

    fn needs_pattern(&self) -> bool {
        self.schema["x-needs-pattern"] == true
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let unset = if self.needs_pattern() { "as the step says" } else { "that of the step before" };
        let pattern = self.info.pattern.map_or(unset.to_owned(), |pattern| pattern.to_string());
        [
            Some(("Module", self.info.modules.join(", "))),
            (!self.is_loader).then_some(("Pattern", pattern)),
            (!self.info.side_outputs.is_empty()).then(|| ("Side outputs", self.info.side_outputs.join(", "))),
            self.info.citation.map(|citation| ("Cite", citation.to_owned())),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn parameters(&self) -> impl Iterator<Item = Parameter<'_>> {
        properties(&self.schema).map(|(name, property)| {
            let default = match property.get("default") {
                Some(Value::String(text)) => text.clone(),
                Some(value) => value.to_string(),
                None if is_required(&self.schema, name) => "REQUIRED".to_owned(),
                None => "null".to_owned(),
            };
            let unit = property["x-unit"].as_str().map(|unit| format!(", in {unit}")).unwrap_or_default();
            let choices = described_choices(property)
                .map(|(choice, meaning)| format!(" `{choice}`: {meaning}"))
                .collect::<String>();
            Parameter { name, default, takes: expectation(property) + &unit, meaning: one_line(property) + &choices }
        })
    }

    fn snippet(&self) -> String {
        let mut lines = vec![format!("- method: {}", self.name.method), format!("  module_path: {}", self.name.module)];
        lines.extend(self.needs_pattern().then(|| "  pattern: REQUIRED".to_owned()));
        lines.push(format!("  parameters:{}", if self.parameters().next().is_none() { " {}" } else { "" }));
        lines.extend(self.parameters().map(|parameter| format!("    {}: {}", parameter.name, parameter.default)));
        if let Some(id) = self.info.usual_id {
            lines.extend([format!("  id: {id}"), "  side_outputs:".to_owned()]);
            lines.extend(
                self.info.side_outputs.iter().map(|output| format!("    {output}: {}", usually_published_as(output))),
            );
        }
        lines.join("\n")
    }

    pub fn plain(&self) -> String {
        let facts: String = self.facts().iter().map(|(label, fact)| format!("{label}: {fact}\n")).collect();
        let entry = |Parameter { name, default, takes, meaning }| {
            format!("\n  {name} [default: {default}]\n      {meaning}\n      Takes {takes}.\n")
        };
        format!(
            "{}\n\n{}\n\n{facts}{}\n{}",
            self.info.name,
            self.description(),
            self.parameters().map(entry).collect::<String>(),
            self.snippet()
        )
    }

    /// For programs, such as the Python package. docs/scripts.md has the format.
    fn to_json(&self) -> Value {
        let parameter = |Parameter { name, takes, meaning, .. }| {
            let (schema, is_required) = (&self.schema["properties"][name], is_required(&self.schema, name));
            json!({ "name": name, "required": is_required, "takes": takes, "meaning": meaning, "schema": schema })
        };
        json!({
            "name": self.info.name,
            "modules": self.info.modules,
            "kind": if self.is_loader { "loader" } else if self.writes_files { "writer" } else { "method" },
            "description": self.description(),
            "citation": self.info.citation,
            "side_outputs": self.info.side_outputs,
            "gives_data": self.info.side_outputs.is_empty() || self.info.parts.is_some(),
            "angles": self.info.angles,
            "darks_and_flats": self.info.fields,
            "minds_quantity": self.info.minds_quantity,
            "parameters": self.parameters().map(parameter).collect::<Vec<_>>(),
        })
    }

    fn markdown(&self) -> String {
        let facts: String = self.facts().iter().map(|(label, fact)| format!("- {label}: {fact}\n")).collect();
        let row = |Parameter { name, default, takes, meaning }| {
            format!("| `{name}` | `{default}` | {takes} | {} |\n", meaning.replace('|', "\\|"))
        };
        let rows: String = self.parameters().map(row).collect();
        let table = if rows.is_empty() {
            rows
        } else {
            format!("\n| Parameter | Default | Takes | Meaning |\n|---|---|---|---|\n{rows}")
        };
        format!("\n### {}\n\n{}\n\n{facts}{table}", self.info.name, self.description())
    }
}

fn one_line(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The words that a parameter takes which have a description of their own.
fn described_choices(schema: &Value) -> Box<dyn Iterator<Item = (&str, String)> + '_> {
    let alternatives = crate::pipeline::alternatives(schema).into_iter().flatten();
    Box::new(alternatives.flat_map(|alternative| {
        let own = alternative["const"]
            .as_str()
            .map(|word| (word, one_line(alternative)))
            .filter(|(_, meaning)| !meaning.is_empty());
        own.into_iter().chain(described_choices(alternative))
    }))
}

/// The name under which HTTomo's pipelines publish a side output.
fn usually_published_as(output: &str) -> &str {
    if output == "cor" { "centre_of_rotation" } else { output }
}
