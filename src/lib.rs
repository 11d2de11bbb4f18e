//! Tomography pipelines on CPUs and GPUs, from a laptop to a cluster.
//!
//! This library is the inside of the `httomo-rs` command, and has no stable interface. Methods are
//! written against `httomo-api`. Data flows one way: parse, open, plan, execute.

#[doc(hidden)]
mod base;
mod cli;
#[doc(hidden)]
mod cluster;
mod execute;
#[cfg(test)]
#[path = "../tests/cli/launcher.rs"]
mod launcher;
mod output;
#[doc(hidden)]
mod pipeline;
mod plan;
mod plugin;
mod record;
mod registry;
mod report;
#[doc(hidden)]
mod run;
mod scan;
mod stitch;
mod store;

#[doc(hidden)]
pub use cli::main;

/// What another crate of this workspace needs to run a pipeline in its own process.
#[doc(hidden)]
pub mod engine {
    pub use crate::base::cancel::Cancel;
    pub use crate::base::error::{Error, Problem, guarded};
    pub use crate::base::events::{Event, Events};
    pub use crate::base::size::parse as parse_size;
    pub use crate::cli::declarations;
    pub use crate::cluster::{Alone, process_memory};
    pub use crate::execute::thread_pool;
    pub use crate::pipeline::{Format, Origin, Text};
    pub use crate::plugin::OwnFunctions;
    pub use crate::run::{
        DeviceChoice, Limits, Outcome, PlanOptions, PluginOptions, Resume, Returned, Reuse, RunRequest, Runner,
    };
    pub use crate::scan::{Array, Arrays, Frames};
}

#[doc(hidden)]
pub use scan::fuzz;

/// Every registered method, for the test that all of them go through.
#[doc(hidden)]
pub fn methods() -> Vec<httomo_api::Declaration> {
    registry::Registry::builtin().methods
}

/// The number of problems in a pipeline's text, for the fuzzer.
#[doc(hidden)]
pub fn count_problems(bytes: &[u8]) -> usize {
    use pipeline::{Format, Parsed, Text};
    let registry = registry::Registry::builtin();
    let count = |format| match Text::new(bytes, format) {
        Ok(text) => Parsed::new(&text, &registry, &Default::default()).problems.len(),
        Err(error) => error.0.len(),
    };
    count(Format::Yaml) + count(Format::Json)
}
