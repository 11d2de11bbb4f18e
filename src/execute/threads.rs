//! The thread pools of a run.

use rayon::{ThreadPool, ThreadPoolBuilder};
use tracing::{Dispatch, dispatcher};

use crate::base::error::{Error, Result};

/// What plugins log on the pool's threads goes to the run of the thread that makes the pool.
pub fn thread_pool(threads: usize) -> Result<ThreadPool> {
    let log = dispatcher::get_default(Dispatch::clone);
    let spawn = move |thread: rayon::ThreadBuilder| {
        let log = log.clone();
        std::thread::Builder::new().spawn(move || dispatcher::with_default(&log, || thread.run())).map(drop)
    };
    let pool = ThreadPoolBuilder::new().num_threads(threads).spawn_handler(spawn).build();
    pool.map_err(|error| Error::new(format!("cannot start {threads} threads: {error}")))
}
