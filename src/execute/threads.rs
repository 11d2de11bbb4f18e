//! The thread pools of a run.

use httomo_kernels::stop;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Stop;
use crate::base::error::{Error, Result};

/// A pool for work that is not cut short.
pub fn thread_pool(threads: usize) -> Result<ThreadPool> {
    build(ThreadPoolBuilder::new(), threads)
}

/// A pool in which long iterations end early once the run is stopping.
pub fn stoppable_pool(threads: usize, run: &Stop) -> Result<ThreadPool> {
    let run = run.clone();
    let watch = move |_| {
        let run = run.clone();
        stop::watch(move || run.reason().is_some());
    };
    build(ThreadPoolBuilder::new().start_handler(watch), threads)
}

fn build(builder: ThreadPoolBuilder, threads: usize) -> Result<ThreadPool> {
    builder.num_threads(threads).build().map_err(|error| Error::new(format!("cannot start {threads} threads: {error}")))
}
