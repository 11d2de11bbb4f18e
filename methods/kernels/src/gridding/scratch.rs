//! The scratch of the threads that share a transform.

use crate::buffer::Buffer;
use crate::workspaces::Workspaces;

/// As many floats for each thread.
pub(super) struct ThreadScratch {
    floats: usize,
    buffers: Workspaces<Buffer<f32>>,
}

impl ThreadScratch {
    pub fn new(floats: usize) -> Self {
        Self { floats, buffers: Workspaces::default() }
    }

    pub fn for_each<J: Send>(&self, jobs: impl Iterator<Item = J>, work: impl Fn(&mut [f32], J) + Sync) {
        self.buffers.for_each(jobs, || Buffer::zeroed(self.floats), |data, job| work(data, job));
    }
}
