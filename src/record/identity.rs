//! All that decides a run's results. Only a run of the same identity may go on from another's work.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::stamp::Stamp;

/// Of the files in the record's folder.
pub const FORMAT: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub format: u32,
    pub version: String,
    /// The loader and the steps, with every parameter.
    pub pipeline: Vec<Value>,
    /// The options that say what is saved, and how.
    pub options: Value,
    pub plugins: Value,
    /// The scan's files, and those that parameters name.
    pub files: BTreeMap<String, Option<Stamp>>,
    pub angles_checksum: u32,
}

impl Identity {
    pub fn stamps<'a>(files: impl IntoIterator<Item = &'a Path>) -> BTreeMap<String, Option<Stamp>> {
        let stamp =
            |path: &Path| (path.canonicalize().unwrap_or(PathBuf::from(path)).display().to_string(), Stamp::of(path));
        files.into_iter().map(stamp).collect()
    }

    /// Each way in which it is not the `earlier` one.
    pub fn differences(&self, earlier: &Self) -> Vec<String> {
        if self.version != earlier.version {
            return vec![format!("the version differs: it was {}, and is {}", earlier.version, self.version)];
        }
        if self.format != earlier.format {
            return vec![format!("its record has format {}, and this build reads {}", earlier.format, self.format)];
        }
        let differs = |what: &str, how: Option<String>| how.map(|how| format!("the {what}: {how}"));
        [
            differs("input differs", self.changed_input(earlier)),
            differs("pipeline differs", self.changed_step(earlier)),
            differs("plugins differ", change("they", &earlier.plugins, &self.plugins)),
            differs("options differ", changed_member(&earlier.options, &self.options)),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn changed_input(&self, earlier: &Self) -> Option<String> {
        let changed = self.files.iter().find_map(|(path, stamp)| match earlier.files.get(path) {
            None => Some(format!("{path} was not read before")),
            Some(before) => (before != stamp).then(|| format!("{path} has been modified")),
        });
        let dropped = || earlier.files.keys().find(|path| !self.files.contains_key(*path));
        let same_loader = self.pipeline.first() == earlier.pipeline.first();
        changed.or_else(|| dropped().map(|path| format!("{path} is no longer read"))).or_else(|| {
            (same_loader && self.angles_checksum != earlier.angles_checksum).then(|| "its angles have changed".into())
        })
    }

    fn changed_step(&self, earlier: &Self) -> Option<String> {
        let changed = earlier.pipeline.iter().zip(&self.pipeline).zip(1..).find_map(|((before, now), number)| {
            let method = now["method"].as_str().unwrap_or_default();
            let how = change("`method`", &before["method"], &now["method"])
                .or_else(|| changed_member(&before["parameters"], &now["parameters"]))
                .or_else(|| changed_member(before, now))?;
            Some(format!("in entry {number} ({method}), {how}"))
        });
        let (before, now) = (earlier.pipeline.len(), self.pipeline.len());
        changed.or_else(|| (before != now).then(|| format!("it had {before} entries, and has {now}")))
    }
}

fn changed_member(before: &Value, now: &Value) -> Option<String> {
    let mut names = [before, now].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys());
    names.find_map(|name| change(&format!("`{name}`"), &before[name], &now[name]))
}

fn change(subject: &str, before: &Value, now: &Value) -> Option<String> {
    (before != now).then(|| format!("{subject} changed from {before} to {now}"))
}
