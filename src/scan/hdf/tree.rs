//! Everything in an HDF5 file.

use std::collections::HashSet;
use std::path::Path;

use hdf5::Container;
use httomo_api::Result;
use serde::Serialize;
use serde_json::Value;

use super::frames::storage;
use super::node::Object;
use super::raw::{self, Link, Type};
use super::{Files, Node, OpeningScan, size, sources};
use crate::scan::stack::Storage;

const DEEPEST: usize = 100;
/// Longer values are not shown.
const MOST_VALUES: usize = 6;

/// A name in a file, or an attribute.
#[derive(Debug, Default, Serialize)]
pub struct Entry {
    /// The path from the root, or an attribute's name.
    pub path: String,
    /// `group`, `dataset`, `datatype`, `attribute`, or `unreadable`.
    pub kind: &'static str,
    /// Where a soft or external link points.
    pub link: Option<String>,
    /// Empty for a scalar.
    pub shape: Option<Vec<usize>>,
    /// The type of its values.
    pub r#type: Option<Type>,
    /// How a dataset is stored.
    pub storage: Option<Storage>,
    /// A few numbers or strings.
    pub value: Option<Value>,
    /// Its attributes.
    pub attributes: Vec<Entry>,
    /// Why it cannot be read.
    pub problem: Option<String>,
}

/// Visits every name below `root` with its path, depth first. Each group is entered once, and
/// never by a soft link, which has a real name somewhere.
pub fn walk(root: &Node, mut visit: impl FnMut(&str, Option<String>, &Result<Node>)) {
    let mut entered = HashSet::from([root.identity()]);
    let mut open = vec![(String::new(), root.clone(), root.names().into_iter())];
    while let Some((path, parent, names)) = open.last_mut() {
        let Some(name) = names.next() else {
            open.pop();
            continue;
        };
        let (path, node) = (format!("{path}/{name}"), parent.require(&name));
        let link = parent.link(&name).ok().flatten().unwrap_or(Link::Hard);
        let target = match &link {
            Link::Hard => None,
            Link::Soft(path) => Some(path.clone()),
            Link::External(file, path) => Some(format!("{}:{path}", file.display())),
        };
        visit(&path, target, &node);
        if let Ok(node) = node
            && node.object.with(|object| matches!(object, Object::Group(_)))
            && !matches!(link, Link::Soft(_))
            && open.len() < DEEPEST
            && entered.insert(node.identity())
        {
            let names = node.names().into_iter();
            open.push((path, node, names));
        }
    }
}

/// Every name in a file, depth first from the root.
pub fn tree(path: &Path) -> Result<Vec<Entry>> {
    let _opening = OpeningScan::begin();
    let root = Files::default().root(path)?;
    let mut entries = vec![Entry { path: "/".into(), ..object(&root) }];
    walk(&root, |path, link, node| {
        let entry = node.as_ref().map_or_else(|error| unreadable(error.message.clone()), object);
        entries.push(Entry { path: path.to_owned(), link, ..entry });
    });
    Ok(entries)
}

fn unreadable(problem: String) -> Entry {
    Entry { kind: "unreadable", problem: Some(problem), ..Entry::default() }
}

fn object(node: &Node) -> Entry {
    let entry = node.object.with(|object| match object {
        Object::Group(_) => Entry { kind: "group", ..Entry::default() },
        Object::Dataset(dataset) => Entry { kind: "dataset", r#type: type_of(dataset), ..Entry::default() },
        Object::Type(dtype) => {
            Entry { kind: "datatype", r#type: raw::describe(dtype.as_datatype()).ok(), ..Entry::default() }
        }
    });
    let attribute = |name: String| {
        let entry = node.object.with(|object| match object.location().attr(&name) {
            Ok(found) => attribute(&found),
            Err(error) => unreadable(node.input.explain(&error)),
        });
        Entry { path: name, ..entry }
    };
    let names = node.object.with(|object| object.location().attr_names().unwrap_or_default());
    let mut entry = Entry { attributes: names.into_iter().map(attribute).collect(), ..entry };
    if entry.kind == "dataset" {
        entry.problem = add_contents(node, &mut entry).err().map(|error| error.message);
    }
    entry
}

fn type_of(container: &Container) -> Option<Type> {
    container.dtype().and_then(|dtype| raw::describe(&dtype)).ok()
}

/// Adds a dataset's storage, shape and values, as far as they can be had.
fn add_contents(node: &Node, entry: &mut Entry) -> Result<()> {
    entry.storage = Some(storage(node.creation()?));
    let dataset = sources::resolve(node, 0)?;
    entry.shape = Some(dataset.shape.clone());
    let mut checked = HashSet::new();
    for mapping in dataset.mappings.iter().filter(|mapping| checked.insert((&mapping.file, &mapping.path))) {
        sources::source(node, mapping)?;
    }
    if size(&dataset.shape) <= MOST_VALUES {
        entry.value = shown(&entry.r#type, || node.texts(), || node.readings().unwrap_or_default());
    }
    Ok(())
}

fn attribute(container: &Container) -> Entry {
    let mut entry =
        Entry { kind: "attribute", shape: Some(container.shape()), r#type: type_of(container), ..Entry::default() };
    if container.size() <= MOST_VALUES {
        let texts = || raw::texts(container).unwrap_or_default();
        entry.value = shown(&entry.r#type, texts, || raw::numbers(container).unwrap_or_default());
    }
    entry
}

/// A number that was never written is null.
fn shown(r#type: &Option<Type>, texts: impl Fn() -> Vec<String>, numbers: impl Fn() -> Vec<f64>) -> Option<Value> {
    let integer = |number: f64| if number.is_nan() { Value::Null } else { (number as i64).into() };
    let mut values: Vec<Value> = match r#type {
        Some(Type::String { .. }) => texts().into_iter().map(Value::from).collect(),
        Some(Type::Integer { .. } | Type::Enum { .. }) => numbers().into_iter().map(integer).collect(),
        Some(Type::Float { .. }) => numbers().into_iter().map(Value::from).collect(),
        _ => Vec::new(),
    };
    if values.len() > 1 { Some(values.into()) } else { values.pop() }
}
