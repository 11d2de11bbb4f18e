//! The steps of a pipeline, and their methods once every parameter has a value.

use std::path::Path;
use std::sync::Arc;

use httomo_api::{Declaration, Info, Method, Pattern, SideOutputs};
use serde_json::{Map, Value};

use super::argument::{Argument, Findings};
use super::conform::{Mismatch, conform};
use super::node::Node;
use crate::base::error::{Error, Problem, Result, Span};
use crate::output::{OutputDeclaration, OutputMethod};
use crate::registry::Name;
use crate::scan::Loader;

/// Where an entry stands in the text. A step that the program inserts has no place.
#[derive(Debug, Clone, Default)]
pub struct Site {
    pub span: Option<Span>,
    pub parameters: Option<Arc<Node>>,
}

impl Site {
    fn locate(&self, path: &[impl AsRef<str>]) -> Option<Span> {
        self.parameters.as_ref().and_then(|node| node.locate(path)).or(self.span.clone())
    }

    pub(super) fn mismatches(&self, name: Name, mismatches: Vec<Mismatch>) -> Vec<Problem> {
        let problem = |Mismatch { path, message, help }| Problem {
            message: format!("{}: {message}", name.method),
            span: self.locate(&path),
            help,
        };
        mismatches.into_iter().map(problem).collect()
    }

    fn locate_error(&self, name: Name, error: &httomo_api::Error) -> Problem {
        let path: Vec<&str> = error.parameter.iter().flat_map(|parameter| parameter.split('.')).collect();
        Problem { message: format!("{}: {error}", name.method), span: self.locate(&path), help: None }
    }
}

pub struct LoaderStep {
    pub name: Name,
    pub loader: Box<dyn Loader>,
    /// Whether a step asks for the scan's timeline.
    pub needs_timeline: bool,
    pub(super) parameters: Map<String, Value>,
    pub(super) site: Site,
}

impl LoaderStep {
    /// The scan that it names, relative to the pipeline.
    pub fn input(&self) -> Option<&str> {
        self.parameters.get("input")?.as_str()
    }

    /// Points an error of the loader at its place in the text.
    pub fn locate_error(&self, error: &httomo_api::Error) -> Problem {
        self.site.locate_error(self.name, error)
    }
}

#[derive(Clone)]
pub(super) enum Maker {
    Declared(Declaration),
    DeclaredOutput(OutputDeclaration),
    Inserted(Configured),
}

/// A step's method with its parameters.
#[derive(Clone)]
pub struct Configured {
    pub method: Arc<dyn Method>,
    /// The same method, if it writes through an output of its own.
    pub writer: Option<Arc<dyn OutputMethod>>,
}

impl Configured {
    fn writing(writer: Arc<dyn OutputMethod>) -> Self {
        Self { method: writer.clone(), writer: Some(writer) }
    }
}

#[derive(Clone)]
pub struct Step {
    pub id: String,
    pub name: Name,
    pub info: Info,
    pub arguments: Vec<(String, Argument)>,
    /// Its `pattern`, `halo` and so on, if it is a Python function.
    pub python_keys: Map<String, Value>,
    /// Its `save_result`, if it has one.
    pub save_result: Option<bool>,
    /// The file that its result goes to, once the command line has had its say.
    pub result_file: Option<String>,
    /// The section that HTTomo would put it in, and that section's pattern.
    pub httomo_section: usize,
    pub auto_axis: Pattern,
    /// Those of its side outputs that later steps refer to.
    pub used_outputs: Vec<String>,
    /// The side outputs that a series has in common. They replace those that it measures.
    pub shared_outputs: SideOutputs,
    pub(super) published: Vec<(String, String)>,
    pub(super) maker: Maker,
    pub(super) site: Site,
}

impl Step {
    pub(super) fn new(id: String, name: Name, info: Info, maker: Maker) -> Self {
        Self {
            id,
            name,
            info,
            arguments: Vec::new(),
            python_keys: Map::new(),
            save_result: None,
            result_file: None,
            httomo_section: 0,
            auto_axis: Pattern::Projection,
            used_outputs: Vec::new(),
            shared_outputs: SideOutputs::new(),
            published: Vec::new(),
            maker,
            site: Site::default(),
        }
    }

    /// A step of the program's own, which sees the data as it is after `before`, or as loaded.
    pub fn inserted<M: Method>(id: String, method: M, before: Option<&Self>) -> Self {
        Self::of_own(id, M::info(), Configured { method: Arc::new(method), writer: None }, before)
    }

    /// A step of the program's own beside `other`, from which it takes the parameters that it declares.
    pub fn beside(id: String, declaration: Declaration, other: &Self) -> Self {
        let name = Name { method: declaration.info.name, module: other.name.module };
        let (schema, mut arguments) = (declaration.schema(), other.arguments.clone());
        arguments.retain(|(name, _)| schema["properties"].get(name).is_some());
        let Self { httomo_section, auto_axis, .. } = *other;
        let step = Self::new(id, name, declaration.info, Maker::Declared(declaration));
        Self { arguments, httomo_section, auto_axis, ..step }
    }

    /// A step of the program's own that writes the data as it is loaded.
    pub fn writing<M: OutputMethod>(id: String, method: M) -> Self {
        Self::of_own(id, M::info(), Configured::writing(Arc::new(method)), None)
    }

    fn of_own(id: String, info: Info, method: Configured, before: Option<&Self>) -> Self {
        let name = Name { method: info.name, module: info.modules.first().copied().unwrap_or_default() };
        let step = Self::new(id, name, info, Maker::Inserted(method));
        let (httomo_section, auto_axis) =
            before.map_or((0, Pattern::Projection), |before| (before.httomo_section, before.auto_axis));
        Self { httomo_section, auto_axis, ..step }
    }

    /// Its method's help on one line, if it has any.
    pub fn help(&self) -> Option<String> {
        let schema = match &self.maker {
            Maker::Declared(declaration) => declaration.schema(),
            Maker::DeclaredOutput(output) => output.method.schema(),
            Maker::Inserted(_) => return None,
        };
        Some(schema["description"].as_str()?.replace('\n', " ").replace('`', ""))
    }

    /// The ids of the steps whose side outputs it uses.
    pub fn depends_on(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().filter_map(|(_, argument)| match argument {
            Argument::Reference { id, .. } => Some(id.as_str()),
            _ => None,
        })
    }

    /// Its method's name for the side output that has this name there or in the pipeline.
    pub fn output_named(&self, name: &str) -> Option<&'static str> {
        let own = self.published.iter().find(|(_, published)| published == name).map_or(name, |(own, _)| own);
        self.info.side_outputs.iter().copied().find(|&output| output == own)
    }

    /// The side outputs that its method declares, if it has been measured.
    pub fn declared_outputs(&self, findings: &Findings) -> Option<SideOutputs> {
        let declared =
            findings.get(&self.id)?.iter().filter(|(name, _)| self.info.side_outputs.contains(&name.as_str()));
        Some(declared.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    /// Whether it writes a volume or images.
    pub fn writes_itself(&self) -> bool {
        matches!(self.maker, Maker::DeclaredOutput(_))
    }

    /// The files that its parameters name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.arguments.iter().filter_map(|(_, argument)| match argument {
            Argument::Value(value) => value.as_str().map(Path::new).filter(|path| path.is_file()),
            _ => None,
        })
    }

    /// A parameter that is set to a plain value.
    pub fn value(&self, parameter: &str) -> Option<&Value> {
        self.arguments.iter().find_map(|(name, argument)| match argument {
            Argument::Value(value) if name == parameter => Some(value),
            _ => None,
        })
    }

    /// A parameter's plain value, or that of the side output that it refers to, if `findings` has it.
    pub fn resolved<'a>(&'a self, parameter: &str, findings: &'a Findings) -> Option<&'a Value> {
        match &self.arguments.iter().find(|(name, _)| name == parameter)?.1 {
            Argument::Reference { id, output, .. } => findings.get(id)?.get(output),
            _ => self.value(parameter),
        }
    }

    /// The swept parameters, with their values.
    pub fn sweeps(&self) -> impl Iterator<Item = (&str, &[Value])> {
        self.arguments.iter().filter_map(|(name, argument)| match argument {
            Argument::Sweep(values) => Some((name.as_str(), values.as_slice())),
            _ => None,
        })
    }

    /// The step at one value of its sweep.
    pub fn swept_to(&self, value: &Value) -> Self {
        let mut step = self.clone();
        for (_, argument) in step.arguments.iter_mut().filter(|(_, argument)| matches!(argument, Argument::Sweep(_))) {
            *argument = Argument::Value(value.clone());
        }
        step
    }

    /// The method, with references replaced by `findings`. A sweep stands for its first value.
    pub fn configure(&self, findings: &Findings) -> Result<Configured> {
        let configured = match &self.maker {
            Maker::Inserted(method) => Ok(method.clone()),
            Maker::Declared(declaration) => {
                let method = declaration.configure(self.parameters(declaration, findings)?);
                method.map(|method| Configured { method: method.into(), writer: None })
            }
            Maker::DeclaredOutput(output) => {
                let writer = (output.configure)(self.parameters(&output.method, findings)?.into());
                writer.map(Configured::writing).map_err(|error| httomo_api::Error::new(error.to_string()))
            }
        };
        configured.map_err(|error| self.locate_error(&error).into())
    }

    fn parameters(&self, declaration: &Declaration, findings: &Findings) -> Result<Map<String, Value>> {
        let mut parameters = Map::new();
        for (name, argument) in &self.arguments {
            let value = match argument {
                Argument::Value(value) => value.clone(),
                Argument::Sweep(values) => values.first().cloned().unwrap_or_default(),
                Argument::Reference { id, output, .. } => {
                    let found = findings.get(id).and_then(|outputs| outputs.get(output));
                    let found = found.ok_or_else(|| {
                        self.locate_error(&httomo_api::Error::parameter(
                            name,
                            format!("`{id}` gives no `{output}` here"),
                        ))
                    })?;
                    conform(found, &declaration.schema()["properties"][name], std::slice::from_ref(name))
                        .map_err(|mismatches| Error(self.site.mismatches(self.name, mismatches)))?
                }
            };
            parameters.insert(name.clone(), value);
        }
        Ok(parameters)
    }

    /// Points an error of the method at its place in the text.
    pub fn locate_error(&self, error: &httomo_api::Error) -> Problem {
        self.site.locate_error(self.name, error)
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.name.method, self.name.package())
    }
}

/// The id of the pipeline's entry that a step stands for. Those of its later parts go on after a `/`.
pub fn entry_id(id: &str) -> &str {
    id.split_once('/').filter(|(_, part)| part.parse::<usize>().is_ok()).map_or(id, |(entry, _)| entry)
}
