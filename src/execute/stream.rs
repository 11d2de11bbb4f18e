//! Threads in a row, so that reading, computing and writing overlap: one reads, one for each phase of the layout
//! computes or transfers, and one writes. Each waits only for a block or for a free buffer.

use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::compute::BlockInFlight;
use super::pool::{BufferPool, Lease, Lender};
use super::section::SectionRun;
use super::threads::thread_pool;
use super::write::{WriteRequest, Writer};
use crate::base::error::{Result, guarded};
use crate::base::timing::{Activity, Track};
use crate::plan::Producer;
use crate::scan::Source;

/// `returned` is the array that the caller gets, if the section makes one.
pub fn stream(
    run: &SectionRun<'_>,
    blocks: &[Range<usize>],
    input: &dyn Source,
    writer: &mut Writer<'_>,
    returned: &mut [u8],
) -> Result<()> {
    let sizing = run.section.sizing;
    let device = run.executor.device;
    let sizes = run.section.layout.buffers(sizing.block_length, sizing.in_flight);
    let pools: Vec<BufferPool<'_>> = sizes.map(|size| BufferPool::new(size, device)).collect();
    let threads = run.workers.current_num_threads();
    let (readers, writers) = (thread_pool(threads)?, thread_pool(threads)?);
    let lender = &Lender { pools: &pools, unfilled: returned.into() };
    std::thread::scope(|scope| {
        let ((to_compute, mut incoming), (to_write, finished)) = (channel(), channel());
        scope.spawn(move || readers.install(move || or_fail(run, || read(run, blocks, input, lender, &to_compute))));
        for phase in 0..run.section.layout.phases() {
            let (to_next, next) = channel();
            let (incoming, to_write) = (std::mem::replace(&mut incoming, next), to_write.clone());
            scope.spawn(move || or_fail(run, || compute(run, phase, input, lender, &incoming, &to_next, &to_write)));
        }
        // The writer's channel closes when the last phase has ended.
        drop(to_write);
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
    input: &'a dyn Source,
    lender: &Lender<'a>,
    loaded: &Sender<BlockInFlight<'a>>,
) -> Result<()> {
    let state = run.section.layout.first();
    for (index, slices) in blocks.iter().enumerate() {
        let owned = state.place.at(slices.clone());
        let lent = || input.lend(&owned.with_halo(state.halo)).filter(|_| !state.returned);
        let lease = if state.producer != Producer::Input {
            None
        } else if let Some(bytes) = lent() {
            Some(Lease::of_input(owned.with_halo(state.halo), bytes))
        } else {
            let mut lease = lender.lend(state, slices.clone())?;
            let next = blocks.get(index + 1).map(|next| state.place.at(next.clone()).with_halo(state.halo).slices);
            run.timed(Activity::Source { section: run.index }, Track::Reading, &owned, || match next {
                Some(next) => Ok(input.read_before(lease.block_mut()?, next)?),
                None => Ok(input.read(lease.block_mut()?)?),
            })?;
            Some(lease)
        };
        // Sending fails only when the run is stopping.
        loaded.send(BlockInFlight::new(slices.clone(), lease)).ok();
    }
    Ok(())
}

fn compute<'a>(
    run: &'a SectionRun<'a>,
    phase: usize,
    input: &dyn Source,
    lender: &Lender<'a>,
    incoming: &Receiver<BlockInFlight<'a>>,
    to_next: &Sender<BlockInFlight<'a>>,
    to_write: &Sender<WriteRequest<'a>>,
) -> Result<()> {
    for mut block in incoming {
        block.compute(run, phase, input, lender, to_write)?;
        // Sending fails only when the run is stopping.
        if phase + 1 < run.section.layout.phases() {
            to_next.send(block).ok();
        } else {
            to_write.send(WriteRequest::Done { slices: block.owned, results: block.results }).ok();
        }
    }
    Ok(())
}
