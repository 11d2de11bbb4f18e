//! Groups and datasets by path. Links are followed here, so that a dead one can be named.

use std::fmt;
use std::sync::Arc;

use hdf5::{Container, Dataset, Group};
use hdf5_sys::h5t::H5T_STRING;
use httomo_api::{Error, Result};

use super::file::{Files, Input, explain};
use super::raw::{self, Link};

const MOST_LINKS: usize = 32;
/// Anything longer is not a list of keys or angles, and might not fit in memory.
const LONGEST_LIST: usize = 1 << 24;

#[derive(Clone)]
enum Object {
    Group(Group),
    Dataset(Dataset),
}

/// A group or a dataset.
#[derive(Clone)]
pub struct Node {
    pub(super) files: Files,
    /// The file that really holds it.
    pub input: Arc<Input>,
    /// Its path in that file.
    pub path: String,
    object: Object,
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", if self.path.is_empty() { "/" } else { &self.path }, self.input.path.display())
    }
}

impl Node {
    pub(super) fn root(files: Files, input: Arc<Input>) -> Result<Self> {
        let failed = |error| Error::new(format!("cannot read {}: {}", input.path.display(), explain(&error)));
        let object = Object::Group(input.hdf.group("/").map_err(failed)?);
        Ok(Self { files, input, path: String::new(), object })
    }

    /// The error for a failed call on this node.
    pub fn failure(&self, error: hdf5::Error) -> Error {
        Error::new(format!("cannot read {self}: {}", explain(&error)))
    }

    /// What a path leads to, if it exists. A dead link on the way is an error.
    pub fn find(&self, path: &str) -> Result<Option<Self>> {
        self.walk(path, &mut 0)
    }

    /// The dataset that a path must lead to.
    pub fn dataset(&self, path: &str) -> Result<Self> {
        let node =
            self.find(path)?.ok_or_else(|| Error::new(format!("{} has no {path}", self.input.path.display())))?;
        node.handle()?;
        Ok(node)
    }

    fn walk(&self, path: &str, links: &mut usize) -> Result<Option<Self>> {
        let mut node = if path.starts_with('/') { self.files.root(&self.input.path)? } else { self.clone() };
        for name in path.split('/').filter(|name| !["", "."].contains(name)) {
            match node.member(name, links)? {
                Some(member) => node = member,
                None => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    fn member(&self, name: &str, links: &mut usize) -> Result<Option<Self>> {
        let Object::Group(group) = &self.object else { return Ok(None) };
        let path = format!("{}/{name}", self.path);
        let broken = |why: &str| Error::new(format!("cannot read {path} in {}: {why}", self.input.path.display()));
        let (start, target) = match raw::link(group, name).map_err(|error| self.failure(error))? {
            None => return Ok(None),
            Some(Link::Hard) => {
                let object = group.group(name).map(Object::Group).or_else(|_| group.dataset(name).map(Object::Dataset));
                let object = object.map_err(|error| broken(&explain(&error)))?;
                return Ok(Some(Self { files: self.files.clone(), input: self.input.clone(), path, object }));
            }
            Some(_) if *links == MOST_LINKS => return Err(broken("its links go round in a circle")),
            Some(Link::Soft(target)) => (self.clone(), target),
            Some(Link::External(file, target)) => {
                (self.files.linked(&self.input.path, &file).map_err(|error| broken(&error.message))?, target)
            }
        };
        *links += 1;
        let absent = || broken(&format!("it links to {target}, which {} does not have", start.input.path.display()));
        start.walk(&target, links)?.ok_or_else(absent).map(Some)
    }

    /// The dataset that this must be.
    pub fn handle(&self) -> Result<&Dataset> {
        match &self.object {
            Object::Dataset(dataset) => Ok(dataset),
            Object::Group(_) => Err(Error::new(format!("{self} is a group, not a dataset"))),
        }
    }

    /// The names in a group, in order.
    pub fn names(&self) -> Vec<String> {
        match &self.object {
            Object::Group(group) => group.member_names().unwrap_or_default(),
            Object::Dataset(_) => Vec::new(),
        }
    }

    /// The values of a dataset of numbers, or of numbers written as text.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        numbers(self.handle()?).map_err(|error| self.failure(error))
    }

    /// The value of a dataset that is one string.
    pub fn text(&self) -> Option<String> {
        text(self.handle().ok()?)
    }

    /// The value of an attribute that is one string.
    pub fn label(&self, name: &str) -> Option<String> {
        let attribute = self.location().attr(name).ok()?;
        text(&attribute)
    }

    fn location(&self) -> &hdf5::Location {
        match &self.object {
            Object::Group(group) => group,
            Object::Dataset(dataset) => dataset,
        }
    }
}

/// Text as UTF-8 or else Latin-1, without its padding.
fn decode(bytes: &[u8]) -> String {
    let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let text = str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), str::to_owned);
    text.trim().to_owned()
}

fn text(container: &Container) -> Option<String> {
    (container.size() == 1).then(|| raw::strings(container).ok()?.first().map(|bytes| decode(bytes)))?
}

fn numbers(container: &Container) -> hdf5::Result<Vec<f64>> {
    if container.size() > LONGEST_LIST {
        return Err(format!("its shape {:?} is not that of a list", container.shape()).into());
    }
    if raw::class(&container.dtype()?) != H5T_STRING {
        return raw::numbers(container);
    }
    let number = |text: String| text.parse().map_err(|_| format!("'{text}' is not a number").into());
    raw::strings(container)?.iter().map(|bytes| number(decode(bytes))).collect()
}
