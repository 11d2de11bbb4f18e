//! Messages of plugins at times when the host has given the method no [`Report`].

use httomo_api::{Error, Importance, Report, Result};
use ndarray::ArrayView2;
use tracing::{Dispatch, dispatcher};

pub fn log(importance: Importance, line: &str) {
    match importance {
        Importance::Debug => tracing::debug!("{line}"),
        Importance::Info => tracing::info!("{line}"),
        Importance::Warning => tracing::warn!("{line}"),
    }
}

/// What a library's method reports to, in every function but `finish`.
pub struct MethodLog {
    method: &'static str,
    /// The plugin may speak from threads of its own, which do not know the run's log.
    run: Dispatch,
}

impl MethodLog {
    pub fn new(method: &'static str) -> Self {
        Self { method, run: dispatcher::get_default(Dispatch::clone) }
    }
}

impl Report for MethodLog {
    fn say(&self, importance: Importance, line: &str) {
        dispatcher::with_default(&self.run, || match importance {
            Importance::Warning => log(importance, &format!("{}: {line}", self.method)),
            _ => log(importance, line),
        });
    }

    fn picture(&self, name: &str, _: ArrayView2<'_, f32>) -> Result<()> {
        Err(Error::new(format!("it can save the picture `{name}` only in `finish`")))
    }
}
