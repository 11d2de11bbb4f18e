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
    pub fn for_each<J: Send>(
        &self,
        jobs: impl Iterator<Item = J> + Send,
        make: impl Fn() -> W + Sync,
        work: impl Fn(&mut W, J) + Sync,
    ) {
        // Every thread's workspace is made at once, so that memory does not depend on timing.
        let threads = rayon::current_num_threads().min(jobs.size_hint().1.unwrap_or(usize::MAX));
        let mut lent = std::mem::take(&mut *lock(&self.0));
        lent.resize_with(threads.max(lent.len()), make);
        let jobs = Mutex::new(jobs.fuse());
        let next = || lock(&jobs).next();
        lent[..threads].par_iter_mut().with_max_len(1).for_each(|workspace| {
            while let Some(job) = next() {
                work(workspace, job);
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
