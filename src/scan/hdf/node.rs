//! Groups and datasets by path. Links are followed here, so that a dead one can be named.

use std::fmt;
use std::sync::Arc;

use hdf5::dataset::Layout;
use hdf5::{Container, Dataset, Group};
use hdf5_sys::h5t::H5T_STRING;
use httomo_api::{Error, Result};

use super::file::{Files, Input, explain};
use super::mapped;
use super::raw::{self, Link};

const MOST_LINKS: usize = 32;
/// Anything longer is not a list of keys or angles, and might not fit in memory.
const LONGEST_LIST: usize = 1 << 24;

#[derive(Clone)]
pub(super) enum Object {
    Group(Group),
    Dataset(Dataset),
    Type(hdf5::CommittedDatatype),
}

/// A group or a dataset.
#[derive(Clone)]
pub struct Node {
    pub(super) files: Files,
    /// The file that really holds it.
    pub input: Arc<Input>,
    /// Its path in that file.
    pub path: String,
    pub(super) object: Object,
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

    /// What a path leads to, for something that a scan can do without.
    pub fn get(&self, path: &str) -> Option<Self> {
        self.find(path).ok().flatten()
    }

    /// What the first of `paths` that exists leads to. If none does, a dead link is an error.
    pub fn first_of(&self, paths: &[&str]) -> Result<Option<Self>> {
        let found: Vec<_> = paths.iter().filter_map(|path| self.find(path).transpose()).collect();
        found.into_iter().min_by_key(Result::is_err).transpose()
    }

    /// What a path must lead to.
    pub fn require(&self, path: &str) -> Result<Self> {
        let absent = || {
            let place = if path.starts_with('/') { self.input.path.display().to_string() } else { self.to_string() };
            Error::new(format!("{place} has no {path}"))
        };
        self.find(path)?.ok_or_else(absent)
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
                let object =
                    object.or_else(|error| group.committed_datatype(name).map(Object::Type).map_err(|_| error));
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
            _ => Err(Error::new(format!("{self} is not a dataset"))),
        }
    }

    /// The names in a group, in order.
    pub fn names(&self) -> Vec<String> {
        match &self.object {
            Object::Group(group) => {
                let mut names = group.member_names().unwrap_or_default();
                names.sort();
                names
            }
            _ => Vec::new(),
        }
    }

    /// The values of a dataset of numbers, or of numbers written as text.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        mapped::check_sources(self)?;
        numbers(self.handle()?).map_err(|error| self.failure(error))
    }

    /// As [`numbers`](Self::numbers), with NaN for those of a list that were never written.
    pub fn readings(&self) -> Result<Vec<f64>> {
        let dataset = self.handle()?;
        let length = dataset.size().min(LONGEST_LIST);
        // Asked before reading: HDF5 1.10 takes an absent chunk that it has cached for one that is stored.
        let (step, absent): (usize, Vec<bool>) = match dataset.chunk().as_deref() {
            Some(&[step]) => {
                (step, (0..length).step_by(step).map(|start| raw::chunk_size(dataset, &[start as u64]) == 0).collect())
            }
            _ => (length.max(1), vec![dataset.layout() == Layout::Contiguous && dataset.storage_size() == 0]),
        };
        let mut values = self.numbers()?;
        values.chunks_mut(step).zip(absent).filter(|(_, absent)| *absent).for_each(|(values, _)| values.fill(f64::NAN));
        Ok(values)
    }

    /// The first value of a dataset, if it is a number.
    pub fn number(&self) -> Option<f64> {
        self.numbers().ok()?.first().copied()
    }

    /// The values of a dataset of strings.
    pub fn texts(&self) -> Vec<String> {
        self.handle().map(|dataset| texts(dataset)).unwrap_or_default()
    }

    /// The values of an attribute of strings.
    pub fn labels(&self, name: &str) -> Vec<String> {
        self.location().attr(name).map(|attribute| texts(&attribute)).unwrap_or_default()
    }

    /// The first value of an attribute, if it is a number or one written as text.
    pub fn figure(&self, name: &str) -> Option<f64> {
        let attribute = self.location().attr(name).ok()?;
        numbers(&attribute).ok()?.first().copied()
    }

    /// The shape of a dataset.
    pub fn shape(&self) -> Option<Vec<usize>> {
        self.handle().ok().map(|dataset| dataset.shape())
    }

    /// The same for all paths that lead to one object.
    pub fn identity(&self) -> String {
        let token = self.location().loc_info().map_or_else(|_| self.path.clone(), |info| format!("{:?}", info.token));
        format!("{token} {}", self.input.path.display())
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

    pub(super) fn location(&self) -> &hdf5::Location {
        match &self.object {
            Object::Group(group) => group,
            Object::Dataset(dataset) => dataset,
            Object::Type(dtype) => dtype,
        }
    }
}

fn decode(bytes: &[u8]) -> String {
    raw::decode(bytes).trim().to_owned()
}

pub(super) fn texts(container: &Container) -> Vec<String> {
    let strings = (container.size() <= LONGEST_LIST).then(|| raw::strings(container).ok()).flatten();
    strings.unwrap_or_default().iter().map(|bytes| decode(bytes)).collect()
}

fn text(container: &Container) -> Option<String> {
    (container.size() == 1).then(|| texts(container).pop())?
}

pub(super) fn numbers(container: &Container) -> hdf5::Result<Vec<f64>> {
    if container.size() > LONGEST_LIST {
        return Err(format!("its shape {:?} is not that of a list", container.shape()).into());
    }
    if raw::class(&container.dtype()?) != H5T_STRING {
        return raw::numbers(container);
    }
    let number = |text: String| text.parse().map_err(|_| format!("'{text}' is not a number").into());
    raw::strings(container)?.iter().map(|bytes| number(decode(bytes))).collect()
}
