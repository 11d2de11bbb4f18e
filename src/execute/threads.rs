//! The thread pools of a run.

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::base::error::{Error, Result};

pub fn thread_pool(threads: usize) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|error| Error::new(format!("cannot start {threads} threads: {error}")))
}
