//! Messages of plugins at times when the host has given the method no [`Report`].

use std::sync::{Arc, Weak};

use httomo_api::{Error, Importance, Report, Result};
use ndarray::ArrayView2;

use crate::base::events::Events;

/// The events of the run that has loaded a plugin. A plugin outlives its run, and must not keep the logs open.
#[derive(Clone, Default)]
pub struct PluginLog(Option<Weak<dyn Events>>);

impl PluginLog {
    pub fn to(events: &Arc<impl Events + 'static>) -> Self {
        Self(Some(Arc::downgrade(events) as _))
    }

    pub(super) fn say(&self, importance: Importance, line: &str) {
        if let Some(events) = self.0.as_ref().and_then(Weak::upgrade) {
            events.say(importance, line);
        }
    }
}

/// What a library's method reports to, in every function but `finish`.
pub struct MethodLog<'a> {
    pub method: &'static str,
    pub log: &'a PluginLog,
}

impl Report for MethodLog<'_> {
    fn say(&self, importance: Importance, line: &str) {
        match importance {
            Importance::Warning => self.log.say(importance, &format!("{}: {line}", self.method)),
            _ => self.log.say(importance, line),
        }
    }

    fn picture(&self, name: &str, _: ArrayView2<'_, f32>) -> Result<()> {
        Err(Error::new(format!("it can save the picture `{name}` only in `finish`")))
    }
}
