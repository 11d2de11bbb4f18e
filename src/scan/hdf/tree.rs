//! Everything in an HDF5 file.

use std::collections::HashSet;
use std::path::Path;

use hdf5::Container;
use httomo_api::Result;
use serde::Serialize;
use serde_json::Value;

use super::file::explain;
use super::frames::storage;
use super::node::{self, Object};
use super::raw::{self, Link, Type};
use super::{Files, Node};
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
        let (Some(name), Object::Group(group)) = (names.next(), &parent.object) else {
            open.pop();
            continue;
        };
        let (path, node) = (format!("{path}/{name}"), parent.require(&name));
        let link = raw::link(group, &name).ok().flatten().unwrap_or(Link::Hard);
        let target = match &link {
            Link::Hard => None,
            Link::Soft(path) => Some(path.clone()),
            Link::External(file, path) => Some(format!("{file}:{path}")),
        };
        visit(&path, target, &node);
        if let Ok(node @ Node { object: Object::Group(_), .. }) = node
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
    let entry = match &node.object {
        Object::Group(_) => Entry { kind: "group", ..Entry::default() },
        Object::Dataset(dataset) => {
            let problem = super::mapped::check_sources(node).err().map(|error| error.message);
            let entry = values("dataset", dataset);
            Entry { storage: storage(dataset).ok(), value: entry.value.filter(|_| problem.is_none()), problem, ..entry }
        }
        Object::Type(dtype) => {
            let r#type = raw::describe(dtype.as_datatype()).ok();
            Entry { kind: "datatype", r#type, ..Entry::default() }
        }
    };
    let attribute = |name: String| {
        let entry = node.location().attr(&name).map(|attribute| values("attribute", &attribute));
        Entry { path: name, ..entry.unwrap_or_else(|error| unreadable(explain(&error))) }
    };
    Entry { attributes: node.location().attr_names().unwrap_or_default().into_iter().map(attribute).collect(), ..entry }
}

fn values(kind: &'static str, container: &Container) -> Entry {
    let r#type = container.dtype().and_then(|dtype| raw::describe(&dtype)).ok();
    let numbers = || node::numbers(container).unwrap_or_default().into_iter();
    let mut values: Vec<Value> = match r#type {
        _ if container.size() > MOST_VALUES || container.space().is_ok_and(|space| space.is_null()) => Vec::new(),
        Some(Type::String { .. }) => node::texts(container).into_iter().map(Value::from).collect(),
        Some(Type::Integer { .. } | Type::Enum { .. }) => numbers().map(|number| (number as i64).into()).collect(),
        Some(Type::Float { .. }) => numbers().map(Value::from).collect(),
        _ => Vec::new(),
    };
    let value = if values.len() > 1 { Some(values.into()) } else { values.pop() };
    Entry { kind, shape: Some(container.shape()), r#type, value, ..Entry::default() }
}
