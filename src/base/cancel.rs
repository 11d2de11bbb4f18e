//! Asking a run to stop, from any thread.

use std::sync::{Arc, OnceLock};

use super::error::Error;

/// All clones share one state, and a request cannot be taken back.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<OnceLock<String>>);

impl Cancel {
    /// `by` completes "the run was stopped by …". Only the first request counts.
    pub fn request(&self, by: &str) {
        self.0.get_or_init(|| by.to_owned());
    }

    /// The error that a cancelled run ends with, once there has been a request.
    pub fn error(&self) -> Option<Error> {
        self.0.get().map(|by| Error::new(format!("the run was stopped by {by}")))
    }
}
