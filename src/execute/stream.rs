//! Three threads in a row, so that reading, computing and writing overlap. Each has a thread pool
//! of its own, and waits only for a block or for a free buffer.

use std::ops::Range;
use std::sync::mpsc::{Sender, channel};

use super::compute::compute;
use super::pool::{Lease, Pool};
use super::section::SectionRun;
use super::threads::thread_pool;
use super::write::Writer;
use crate::base::error::{Result, guarded};
use crate::base::timing::{Activity, Lane};
use crate::scan::Source;

pub fn stream(
    run: &SectionRun<'_>,
    blocks: &[Range<usize>],
    input: &dyn Source,
    writer: &mut Writer<'_>,
) -> Result<()> {
    let sizing = run.section.sizing;
    let pools: Vec<Pool> = run
        .section
        .layout
        .buffers(sizing.block_length, sizing.depth)
        .map(|(bytes, count)| Pool::new(bytes, count))
        .collect();
    let threads = run.workers.current_num_threads();
    let (readers, writers) = (thread_pool(threads)?, thread_pool(threads)?);
    std::thread::scope(|scope| {
        let ((to_compute, loaded), (to_write, finished)) = (channel(), channel());
        let pools = &pools[..];
        scope.spawn(move || readers.install(move || or_fail(run, || read(run, blocks, input, pools, &to_compute))));
        scope.spawn(move || {
            run.workers.install(move || or_fail(run, || compute(run, blocks.iter().zip(&loaded), pools, &to_write)))
        });
        writers.install(move || or_fail(run, || writer.write(&finished)));
    });
    run.executor.check_stop()
}

/// The work only borrows its channels, so the failure is known before they close, and no thread takes it for the end
/// of the data. A channel that closes drops the blocks in it, which wakes any thread that waits for a buffer.
fn or_fail(run: &SectionRun<'_>, work: impl FnOnce() -> Result<()>) {
    if let Err(error) = guarded(work) {
        run.executor.fail(error);
    }
}

fn read<'a>(
    run: &SectionRun<'_>,
    blocks: &[Range<usize>],
    input: &dyn Source,
    pools: &'a [Pool],
    loaded: &Sender<Lease<'a>>,
) -> Result<()> {
    let station = run.section.layout.first();
    for (index, slices) in blocks.iter().enumerate() {
        let owned = station.place.at(slices.clone());
        let mut lease = pools[station.pool].lend(owned.with_halo(station.halo));
        let next = blocks.get(index + 1).map(|next| station.place.at(next.clone()).with_halo(station.halo).slices);
        run.timed(Activity::Source { section: run.index }, Lane::Reading, &owned, || match next {
            Some(next) => Ok(input.read_before(lease.block_mut()?, next)?),
            None => Ok(input.read(lease.block_mut()?)?),
        })?;
        // The receiver outlives the blocks unless it is ending the run.
        loaded.send(lease).ok();
    }
    Ok(())
}
