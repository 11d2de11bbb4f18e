//! Groups and datasets by path. Links are followed here, so that a dead one can be named.

use std::fmt;
use std::sync::{Arc, OnceLock};

use hdf5::{Dataset, Group};
use httomo_api::{Error, Result};

use super::file::{Files, Input};
use super::raw::{self, Creation, Link};
use super::search::{self, Found, Reference};
use super::sources;
use super::watch::{Watched, Work};

const MOST_LINKS: usize = 32;

pub(super) enum Object {
    Group(Group),
    Dataset(Dataset),
    Type(hdf5::CommittedDatatype),
}

impl Object {
    pub fn location(&self) -> &hdf5::Location {
        match self {
            Self::Group(group) => group,
            Self::Dataset(dataset) => dataset,
            Self::Type(dtype) => dtype,
        }
    }
}

/// A group or a dataset.
#[derive(Clone)]
pub struct Node {
    pub(super) files: Files,
    /// The file that really holds it.
    pub input: Arc<Input>,
    /// Its path in that file.
    pub path: String,
    /// The files that were passed on the way to it.
    links: Vec<Found>,
    pub(super) object: Arc<Watched<Object>>,
    /// Asked for once, since HDF5 copies every virtual mapping each time.
    creation: Arc<OnceLock<Result<Arc<Creation>>>>,
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", if self.path.is_empty() { "/" } else { &self.path }, self.input.path.display())
    }
}

/// The state of one lookup.
#[derive(Default)]
struct Lookup {
    links_followed: usize,
    /// Whether to pass over anything but groups. Opening a virtual dataset can take much memory.
    only_groups: bool,
}

impl Node {
    pub(super) fn root(files: Files, input: Arc<Input>) -> Result<Self> {
        let failed = |error| Error::new(format!("cannot read {}: {}", input.path.display(), input.explain(&error)));
        let group = input.hdf.with(|file| file.group("/").map_err(failed))?;
        let object = Arc::new(Watched::new(&input.subject, Object::Group(group)));
        Ok(Self { files, input, path: String::new(), links: Vec::new(), object, creation: Arc::default() })
    }

    /// The root group of its own file.
    pub(super) fn own_root(&self) -> Result<Self> {
        Ok(Self { links: self.links.clone(), ..Self::root(self.files.clone(), self.input.clone())? })
    }

    /// The root group of a file that its own file refers to.
    pub(super) fn root_of(&self, found: Found) -> Result<Self> {
        let root = self.files.root(&found.path)?;
        Ok(Self { links: self.links.iter().cloned().chain([found]).collect(), ..root })
    }

    /// Notes that the scan depends on its file, and on those that lead to it.
    pub fn note_use(&self) {
        self.files.note_use(&self.input, &self.links);
    }

    /// What a path leads to, if it exists. A dead link on the way is an error.
    pub fn find(&self, path: &str) -> Result<Option<Self>> {
        self.walk(path, &mut Lookup::default())
    }

    /// What a path leads to, for something that a scan can do without.
    pub fn get(&self, path: &str) -> Option<Self> {
        self.find(path).ok().flatten()
    }

    /// The group that a path leads to, if it does lead to one.
    pub fn group(&self, path: &str) -> Option<Self> {
        self.walk(path, &mut Lookup { only_groups: true, ..Lookup::default() }).ok().flatten()
    }

    /// What the first of `paths` that exists leads to. If none does, a dead link is an error.
    pub fn first_of(&self, paths: &[&str]) -> Result<Option<Self>> {
        let mut outcome = Ok(None);
        for path in paths {
            match self.find(path) {
                Ok(Some(node)) => return Ok(Some(node)),
                other => outcome = outcome.and(other),
            }
        }
        outcome
    }

    /// What a path must lead to.
    pub fn require(&self, path: &str) -> Result<Self> {
        let absent = || {
            let place = if path.starts_with('/') { self.input.path.display().to_string() } else { self.to_string() };
            Error::new(format!("{place} has no {path}"))
        };
        self.find(path)?.ok_or_else(absent)
    }

    fn walk(&self, path: &str, lookup: &mut Lookup) -> Result<Option<Self>> {
        let mut node = if path.starts_with('/') { self.own_root()? } else { self.clone() };
        for name in path.split('/').filter(|name| !["", "."].contains(name)) {
            match node.member(name, lookup)? {
                Some(member) => node = member,
                None => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    /// What a name in a group stands for.
    pub(super) fn link(&self, name: &str) -> Result<Option<Link>> {
        self.object.with(|object| match object {
            Object::Group(group) => raw::link(group, name).map_err(|error| self.failure(&error)),
            _ => Ok(None),
        })
    }

    fn member(&self, name: &str, lookup: &mut Lookup) -> Result<Option<Self>> {
        let path = format!("{}/{name}", self.path);
        let broken = |why: &str| Error::new(format!("cannot read {path} in {}: {why}", self.input.path.display()));
        let (start, target) = match self.link(name)? {
            None => return Ok(None),
            Some(Link::Hard) => {
                let opened = self.object.doing(Work::Opening, |parent| {
                    open(parent, name, lookup.only_groups).map_err(|error| broken(&self.input.explain(&error)))
                });
                let Some(object) = opened? else { return Ok(None) };
                let object = Arc::new(Watched::new(&self.input.subject, object));
                return Ok(Some(Self { path, object, creation: Arc::default(), ..self.clone() }));
            }
            Some(_) if lookup.links_followed == MOST_LINKS => return Err(broken("its links go round in a circle")),
            Some(Link::Soft(target)) => (self.clone(), target),
            Some(Link::External(file, target)) => {
                let root = search::find(Reference::Link, &self.input.path, &file).and_then(|found| self.root_of(found));
                (root.map_err(|error| broken(&error.message))?, target)
            }
        };
        lookup.links_followed += 1;
        let absent = || broken(&format!("it links to {target}, which {} does not have", start.input.path.display()));
        start.walk(&target, lookup)?.ok_or_else(absent).map(Some)
    }

    fn failure(&self, error: &hdf5::Error) -> Error {
        Error::new(format!("cannot read {self}: {}", self.input.explain(error)))
    }

    /// Works on the dataset that this must be, decoding this many bytes of values. An error is only the cause.
    pub(super) fn decoding<T>(
        &self,
        bytes: usize,
        work: impl FnOnce(&Dataset) -> hdf5::Result<T>,
    ) -> Result<T, String> {
        self.object.doing(Work::Reading(bytes), |object| match object {
            Object::Dataset(dataset) => work(dataset).map_err(|error| self.input.explain(&error)),
            _ => Err("it is not a dataset".into()),
        })
    }

    /// Works on the metadata of the dataset that this must be.
    pub(super) fn dataset<T>(&self, work: impl FnOnce(&Dataset) -> hdf5::Result<T>) -> Result<T> {
        self.decoding(0, work).map_err(|cause| Error::new(format!("cannot read {self}: {cause}")))
    }

    /// How the dataset that this must be was created.
    pub(super) fn creation(&self) -> Result<&Creation> {
        let read = || {
            let creation = Arc::new(self.object.doing(Work::Opening, |object| match object {
                Object::Dataset(dataset) => raw::creation(dataset).map_err(|error| self.failure(&error)),
                _ => Err(Error::new(format!("{self} is not a dataset"))),
            })?);
            if !creation.mappings.is_empty() {
                self.files.note_mappings(self.identity(), &creation);
            }
            Ok(creation)
        };
        self.creation.get_or_init(read).as_deref().map_err(Error::clone)
    }

    /// The names in a group, in order.
    pub fn names(&self) -> Vec<String> {
        let mut names = self.object.with(|object| match object {
            Object::Group(group) => group.member_names().unwrap_or_default(),
            _ => Vec::new(),
        });
        names.sort();
        names
    }

    /// The values of an attribute of strings.
    pub fn labels(&self, name: &str) -> Vec<String> {
        self.object.with(|object| object.location().attr(name).and_then(|found| raw::texts(&found)).unwrap_or_default())
    }

    /// The value of an attribute that is one string.
    pub fn label(&self, name: &str) -> Option<String> {
        <[String; 1]>::try_from(self.labels(name)).ok().map(|[label]| label)
    }

    /// The first value of an attribute, if it is a number or one written as text.
    pub fn figure(&self, name: &str) -> Option<f64> {
        self.object.with(|object| raw::numbers(&*object.location().attr(name).ok()?).ok()?.first().copied())
    }

    /// The shape of a dataset.
    pub fn shape(&self) -> Option<Vec<usize>> {
        sources::shape(self, 0).ok()
    }

    /// The same for all paths that lead to one object.
    pub fn identity(&self) -> String {
        let token =
            self.object.with(|object| object.location().loc_info().ok().map(|info| format!("{:?}", info.token)));
        format!("{} {}", token.as_ref().unwrap_or(&self.path), self.input.path.display())
    }
}

/// Opens a member that the group itself holds.
fn open(parent: &Object, name: &str, only_groups: bool) -> hdf5::Result<Option<Object>> {
    let Object::Group(parent) = parent else { return Ok(None) };
    match parent.group(name) {
        Ok(group) => Ok(Some(Object::Group(group))),
        Err(_) if only_groups => Ok(None),
        Err(_) => match parent.dataset(name) {
            Ok(dataset) => Ok(Some(Object::Dataset(dataset))),
            Err(error) => parent.committed_datatype(name).map(|dtype| Some(Object::Type(dtype))).map_err(|_| error),
        },
    }
}
