//! Scratch that is kept from block to block, since fresh memory is slow.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

/// Workspaces that are made when first needed and then reused, never more than one per thread.
#[derive(Debug)]
pub struct Workspaces<W>(Mutex<Vec<W>>);

impl<W> Default for Workspaces<W> {
    fn default() -> Self {
        Self(Mutex::new(Vec::new()))
    }
}

impl<W: Send> Workspaces<W> {
    /// Lends one workspace to `work`, which may share it among threads.
    pub fn with<T>(&self, make: impl FnOnce() -> W, work: impl FnOnce(&mut W) -> T) -> T {
        let idle = lock(&self.0).pop();
        let mut workspace = idle.unwrap_or_else(make);
        let result = work(&mut workspace);
        lock(&self.0).push(workspace);
        result
    }

    /// Shares `jobs` among the pool's threads, each with a workspace of its own.
    ///
    /// A thread starts on the same stretch of the jobs at every call, and helps with others' only
    /// when that is done, since memory that another core used last is slow to reach.
    pub fn for_each<J: Send>(
        &self,
        jobs: impl Iterator<Item = J>,
        make: impl Fn() -> W,
        work: impl Fn(&mut W, J) + Sync,
    ) {
        let mut jobs: Vec<Option<J>> = jobs.map(Some).collect();
        let threads = rayon::current_num_threads().min(jobs.len());
        // Every thread's workspace is made at once, so that memory does not depend on timing.
        let mut lent = std::mem::take(&mut *lock(&self.0));
        lent.resize_with(threads.max(lent.len()), make);
        let stretch = jobs.len().div_ceil(threads.max(1)).max(1);
        let stretches: Vec<_> = jobs.chunks_mut(stretch).map(|jobs| Mutex::new(jobs.iter_mut())).collect();
        lent[..threads].par_iter_mut().with_max_len(1).for_each(|workspace| {
            let own = rayon::current_thread_index().unwrap_or(0) % stretches.len();
            for stretch in (own..stretches.len()).chain(0..own) {
                let next = || {
                    if stretch == own { lock(&stretches[own]).next() } else { lock(&stretches[stretch]).next_back() }
                };
                std::iter::from_fn(|| next()?.take()).for_each(|job| work(workspace, job));
            }
        });
        lock(&self.0).append(&mut lent);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn does_every_job_with_one_workspace_per_thread() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let sums = Workspaces::default();
        for _ in 0..2 {
            pool.install(|| sums.for_each(1..=100, || 0, |sum, job| *sum += job));
        }
        let sums = sums.0.into_inner().unwrap();
        assert_eq!((sums.len(), sums.iter().sum::<i32>()), (3, 10_100));
    }
}
