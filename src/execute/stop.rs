//! The first reason to stop a run, which all of its threads can see.

use std::sync::{Arc, OnceLock};

use crate::base::cancel::Cancel;
use crate::base::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Failure,
    /// The caller has cancelled the run, and has most likely done so on the other ranks too.
    Cancelled,
    /// Another rank does not answer.
    SilentPeer,
}

/// All clones share one state.
#[derive(Clone)]
pub struct Stop {
    cancel: Cancel,
    first: Arc<OnceLock<(Cause, Error)>>,
}

impl Stop {
    pub fn new(cancel: Cancel) -> Self {
        Self { cancel, first: Arc::default() }
    }

    /// False if the run is already stopping for another error.
    pub fn set(&self, cause: Cause, error: &Error) -> bool {
        self.first.get_or_init(|| (cause, error.clone())).1 == *error
    }

    pub fn reason(&self) -> Option<&(Cause, Error)> {
        if let Some(error) = self.cancel.error() {
            self.set(Cause::Cancelled, &error);
        }
        self.first.get()
    }

    /// Fails with the first error, if the run is stopping.
    pub fn check(&self) -> Result<()> {
        self.reason().map_or(Ok(()), |(_, error)| Err(error.clone()))
    }
}
