//! From the list of entries to a loader and steps, with every problem on the way.

use std::sync::Arc;

use httomo_api::Declaration;
use serde_json::{Map, Value};

use super::argument::{Argument, Publisher, Scope};
use super::conform::{all, conform, unknown_keys};
use super::entry::{Entry, Remarks};
use super::node::{Content, Node};
use super::schema::properties;
use super::step::{LoaderStep, Maker, Site, Step};
use super::text::{Format, Text};
use super::{advice, links, meaning, setting};
use crate::base::error::{Problem, Span, near_miss};
use crate::base::paths::is_plain_name;
use crate::registry::{Miss, Name, Registry};

const MAX_STEPS: usize = 200;

/// What could be read of a pipeline. Entries with problems are left out, so that the rest can
/// still be checked against the scan.
#[derive(Default)]
pub struct Parsed {
    pub loader: Option<LoaderStep>,
    pub steps: Vec<Step>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

impl Parsed {
    /// `overrides` replace parameters of the loader.
    pub fn new(text: &Text, registry: &Registry, overrides: &Map<String, Value>) -> Self {
        let mut remarks = Remarks { text, problems: Vec::new(), warnings: Vec::new() };
        let nodes = match entries(&mut remarks) {
            Ok(nodes) => nodes,
            Err(problem) => return Self { problems: vec![problem], ..Self::default() },
        };
        let lenient = text.format == Format::Json || nodes.iter().any(|node| node.find_tagged().is_some());
        let mut parser = Parser { registry, remarks, earlier: Vec::new(), lenient };
        let loader = nodes.first().and_then(|node| parser.loader(node, overrides));
        let mut steps: Vec<Step> =
            nodes.iter().enumerate().skip(1).filter_map(|(number, node)| parser.step(node, number)).collect();
        meaning::assign_sections(&mut steps);
        links::follow_other_steps(&mut steps);
        links::note_used_outputs(&mut steps);
        let needs_timeline = steps.iter().any(|step| step.info.timeline);
        let loader = loader.map(|loader| LoaderStep { needs_timeline, ..loader });
        let Remarks { mut problems, mut warnings, .. } = parser.remarks;
        problems.extend(sweep_problems(&steps));
        warnings.extend(advice::on(&steps));
        Self { loader, steps, problems, warnings }
    }
}

/// The `module_path` and `method` of each entry that has both. Mistakes are left for [`Parsed::new`].
pub fn method_names(text: &Text) -> Vec<(String, String)> {
    let nodes = entries(&mut Remarks { text, problems: Vec::new(), warnings: Vec::new() }).unwrap_or_default();
    let word = |node: &Node, key| Some(node.pair(key)?.value.as_str()?.to_owned());
    nodes.iter().filter_map(|node| word(node, "module_path").zip(word(node, "method"))).collect()
}

fn entries(remarks: &mut Remarks<'_>) -> Result<Vec<Node>, Problem> {
    let help = "A pipeline is a list of steps, each starting with `- method: NAME`. The first is a loader.".to_owned();
    let mut documents = Node::parse(&remarks.text.content)?.into_iter();
    let first = documents.next();
    if let Some(second) = documents.next() {
        remarks.warn(&second.span, "only the first YAML document is read");
    }
    match first {
        Some(Node { content: Content::List(nodes), .. }) if nodes.len() > MAX_STEPS => {
            Err(Problem::at(&nodes[MAX_STEPS].span, format!("the pipeline is over the limit of {MAX_STEPS} steps")))
        }
        Some(Node { content: Content::List(mut nodes), .. }) if !nodes.is_empty() => {
            for (index, text) in remarks.text.settings.iter().enumerate() {
                let applied = setting::apply(text, &remarks.text.span_of_setting(index), &mut nodes);
                remarks.problems.extend(applied.err());
            }
            Ok(nodes)
        }
        Some(Node { content: Content::List(_), .. }) | None => Err(Problem::new("the pipeline is empty").help(help)),
        Some(Node { span, .. }) => Err(Problem::at(&span, "the pipeline is not a list").help(help)),
    }
}

struct Parser<'a> {
    registry: &'a Registry,
    remarks: Remarks<'a>,
    earlier: Vec<Publisher>,
    lenient: bool,
}

impl Parser<'_> {
    fn loader(&mut self, node: &Node, overrides: &Map<String, Value>) -> Option<LoaderStep> {
        let entry = Entry::read(node, &mut self.remarks);
        let found = self.look_up(&entry, |registry, method, module| {
            registry.loader(method, module).map_err(|miss| match registry.method(method, module) {
                Ok(_) => Miss {
                    message: format!("a pipeline starts with a loader, not `{method}`"),
                    help: Some("Put `- method: standard_tomo` before it.".to_owned()),
                    in_module: false,
                },
                Err(_) => miss,
            })
        });
        let (declaration, name) = found?;
        let (schema, site) = ((declaration.schema)(), site_of(&entry));
        self.check_stray_parameters(node, &entry, name, &schema);
        if let Some((true, span)) = &entry.save_result {
            self.remarks.warn(span, "`save_result` has no effect on a loader; --save-all writes the data as loaded");
        }
        if let Some(tagged) = entry.parameters.and_then(Node::find_tagged) {
            self.remarks
                .problems
                .push(Problem::at(&tagged.span, "a loader's parameters take no tags, and cannot be swept"));
            return None;
        }
        let mut given: Map<_, _> = entry
            .parameters
            .into_iter()
            .flat_map(Node::pairs)
            .map(|pair| (pair.key.clone(), pair.value.to_json()))
            .collect();
        given.extend(overrides.clone());
        let built = conform(&given.into(), &schema, &[])
            .map_err(|mismatches| site.mismatches(name, mismatches))
            .and_then(|parameters| {
                let loader = (declaration.parse)(parameters.clone())
                    .map_err(|error| vec![Problem { span: site.span.clone(), ..Problem::new(error.to_string()) }])?;
                Ok((loader, parameters.as_object().cloned().unwrap_or_default()))
            });
        let (loader, parameters) = built.map_err(|problems| self.remarks.problems.extend(problems)).ok()?;
        Some(LoaderStep { name, loader, needs_timeline: false, parameters, site })
    }

    fn step(&mut self, node: &Node, number: usize) -> Option<Step> {
        let entry = Entry::read(node, &mut self.remarks);
        let id = self.id(&entry, number, &node.span);
        let found = self.look_up(&entry, |registry, method, module| {
            registry.method(method, module).map_err(|miss| match registry.loader(method, module) {
                Ok(_) => Miss {
                    message: format!("the loader `{method}` can only be the first step"),
                    help: None,
                    in_module: false,
                },
                Err(_) => miss,
            })
        });
        let published =
            entry.published(found.map(|(declaration, _)| declaration.info.side_outputs), &mut self.remarks.problems);
        let step = found.and_then(|(declaration, name)| {
            let (schema, site) = (declaration.schema(), site_of(&entry));
            self.check_stray_parameters(node, &entry, name, &schema);
            if let Some((true, span)) = entry.save_result.as_ref().filter(|_| !declaration.info.saveable) {
                self.remarks.warn(span, format_args!("`save_result` has no effect on {}", name.method));
            }
            let arguments = self.arguments(&entry, name, &schema, &site);
            let (arguments, (declaration, python_keys)) = arguments.zip(self.with_keys(declaration, name, &entry))?;
            let maker = self.registry.output(name).map_or(Maker::Declared(declaration), Maker::DeclaredOutput);
            let step = Step::new(id.clone(), name, declaration.info, maker);
            Some(Step {
                arguments,
                python_keys,
                save_result: entry.save_result.as_ref().map(|&(flag, _)| flag),
                published: published.clone(),
                site,
                ..step
            })
        });
        self.earlier.push(Publisher { id, outputs: published });
        step
    }

    /// A Python function's step says what a compiled method declares.
    fn with_keys(
        &mut self,
        declaration: Declaration,
        name: Name,
        entry: &Entry<'_>,
    ) -> Option<(Declaration, Map<String, Value>)> {
        let Some(function) = self.registry.function(name) else { return Some((declaration, Map::new())) };
        let keys = entry.python_values(&mut self.remarks.problems)?;
        let report = |problem| self.remarks.problems.push(Problem { span: site_of(entry).span, ..problem });
        Some((function.for_step(&keys).map_err(report).ok()?, keys))
    }

    fn look_up<T>(
        &mut self,
        entry: &Entry<'_>,
        find: impl Fn(&Registry, &str, Option<&str>) -> Result<T, Miss>,
    ) -> Option<T> {
        let (method, method_span) = entry.method.as_ref()?;
        let found = find(self.registry, method, entry.module.as_ref().map(|&(module, _)| module));
        let report = |miss: Miss| {
            let span = entry.module.as_ref().filter(|_| miss.in_module).map_or(method_span, |(_, span)| span);
            self.remarks.problems.push(Problem::at(span, miss.message).help(miss.help));
        };
        found.map_err(report).ok()
    }

    fn id(&mut self, entry: &Entry<'_>, number: usize, entry_span: &Span) -> String {
        let (id, span) = entry
            .id
            .as_ref()
            .map_or_else(|| (format!("task_{number}"), entry_span), |(id, span)| ((*id).to_owned(), span));
        if !is_plain_name(&id) {
            self.remarks
                .problems
                .push(Problem::at(span, "an id becomes part of a file name, so it must be short and hold no `/`"));
        } else if self.earlier.iter().any(|publisher| publisher.id == id) {
            self.remarks.problems.push(Problem::at(span, format!("an earlier step already has the id `{id}`")));
        }
        id
    }

    fn arguments(
        &mut self,
        entry: &Entry<'_>,
        name: Name,
        schema: &Value,
        site: &Site,
    ) -> Option<Vec<(String, Argument)>> {
        let scope = Scope { earlier: &self.earlier, format: self.remarks.text.format, lenient: self.lenient };
        let given = entry.parameters.map(Node::pairs).unwrap_or_default();
        let declared = || properties(schema).map(|(parameter, _)| parameter);
        // A function with `**options` takes any name, but would swallow a misspelt one.
        let is_option = |key: &&str| schema["additionalProperties"] == true && near_miss(key, declared()).is_none();
        let (options, others): (Vec<_>, Vec<_>) = given.iter().map(|pair| pair.key.as_str()).partition(is_option);
        let unknown = unknown_keys(others.into_iter(), schema, &[]).into_iter().map(|mismatch| Err(vec![mismatch]));
        let known = declared().chain(options).map(|parameter| {
            let node = given.iter().find(|pair| pair.key == parameter).map(|pair| &pair.value);
            Ok((parameter.to_owned(), scope.argument(parameter, node, schema, &mut self.remarks.warnings)?))
        });
        all(unknown.chain(known))
            .map_err(|mismatches| self.remarks.problems.extend(site.mismatches(name, mismatches)))
            .ok()
    }

    /// A parameter that is indented too little would otherwise be ignored, and its default used.
    fn check_stray_parameters(&mut self, node: &Node, entry: &Entry<'_>, name: Name, schema: &Value) {
        let is_python = self.registry.function(name).is_some();
        for pair in node.pairs().iter().filter(|pair| pair.key != "method") {
            let is_for_python = entry.python_keys.iter().any(|own| own.key == pair.key);
            let is_parameter = schema["properties"].get(&pair.key).is_some();
            if is_for_python && !is_python && !is_parameter {
                let warning = format_args!("the key `{}` has no effect: it is for Python functions", pair.key);
                self.remarks.warn(&pair.key_span, warning);
            }
            if !is_parameter || (is_for_python && is_python) {
                continue;
            }
            let problem =
                Problem::at(&pair.key_span, format!("the parameter `{}` stands outside `parameters`", pair.key));
            self.remarks.problems.push(problem.help("Indent it under `parameters:`.".to_owned()));
        }
    }
}

fn site_of(entry: &Entry<'_>) -> Site {
    Site {
        span: entry.method.as_ref().map(|(_, span)| span.clone()),
        parameters: entry.parameters.cloned().map(Arc::new),
    }
}

fn sweep_problems(steps: &[Step]) -> Vec<Problem> {
    let swept = steps.iter().flat_map(|step| step.sweeps().map(move |(parameter, _)| (step, parameter)));
    let problem = |(index, (step, parameter)): (usize, (&Step, &str))| {
        let message = match step {
            _ if index > 0 => "only one parameter of a pipeline can be swept",
            step if step.info.exports => "a sweep leaves this step out, and scales and saves its own images",
            step if !step.info.side_outputs.is_empty() => "a step that publishes side outputs cannot be swept",
            _ => return None,
        };
        Some(step.locate_error(&httomo_api::Error::parameter(parameter, message)))
    };
    swept.enumerate().filter_map(problem).collect()
}
