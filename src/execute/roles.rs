//! Prepared methods that a program keeps from one call to the next, with their tables and scratch.

use std::collections::BTreeMap;

use httomo_api::{Context, Fields, Pattern, Role, Scan, Use};
use parking_lot::Mutex;

use crate::base::stamp::Stamp;
use crate::pipeline::Argument;
use crate::plan::Stage;
use crate::record::Identity;
use crate::registry::Name;

/// It serves plans of one step only, since a method that is not prepared again leaves the dark and flat as they are.
pub struct RoleCache {
    /// The most that the estimates of its methods may add up to.
    most_bytes: usize,
    /// The one that was used last comes first.
    entries: Mutex<Vec<(RoleKey, Role)>>,
}

/// All that a prepared map depends on.
#[derive(PartialEq)]
pub struct RoleKey {
    /// Its name, and the id that tells its parts apart.
    step: (Name, String),
    arguments: Vec<(String, Argument)>,
    files: BTreeMap<String, Option<Stamp>>,
    scan: Scan,
    fields: Option<Fields>,
    pattern: Pattern,
    threads: usize,
    /// The length of its blocks, if it is on the device.
    device_slices: Option<usize>,
    bytes: usize,
}

impl RoleKey {
    /// None for a stage that is not worth keeping, or that depends on what the data has shown.
    pub fn of(stage: &Stage, context: &Context<'_>, threads: usize, slices: usize, is_on_device: bool) -> Option<Self> {
        let step = &stage.step;
        (stage.is_map() && step.depends_on().next().is_none()).then(|| Self {
            step: (step.name, step.id.clone()),
            arguments: step.arguments.clone(),
            files: Identity::stamps(step.files()),
            scan: context.scan.clone(),
            fields: (step.info.fields != Use::Never).then(|| context.fields.clone()),
            pattern: context.pattern,
            threads,
            device_slices: is_on_device.then_some(slices),
            bytes: stage.description.bytes(context.pattern, slices, threads) + context.scan.field_bytes(),
        })
    }
}

impl RoleCache {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, entries: Mutex::default() }
    }

    /// Takes a role out, so that no other call has it meanwhile. Whatever it would replace is freed now. That is every
    /// other role on the device too, whose plan leaves no room for them.
    pub fn take(&self, key: &RoleKey) -> Option<Role> {
        let mut entries = self.entries.lock();
        let found = entries.iter().position(|(own, _)| own == key).map(|index| entries.remove(index).1);
        entries.retain(|(own, _)| own.step != key.step && own.device_slices.and(key.device_slices).is_none());
        found
    }

    pub fn put(&self, key: RoleKey, role: Role) {
        let (mut entries, mut room) = (self.entries.lock(), self.most_bytes);
        entries.insert(0, (key, role));
        entries.retain(|(key, _)| room.checked_sub(key.bytes).map(|left| room = left).is_some());
    }

    /// For when another device is opened.
    pub fn forget_device(&self) {
        self.entries.lock().retain(|(key, _)| key.device_slices.is_none());
    }
}
