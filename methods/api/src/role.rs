use ndarray::Array3;

use crate::region::Gather;
use crate::{Block, BlockMut, Context, Region, Report, Result, SideOutputs};

/// A prepared method. It runs inside a rayon pool, and uses that for its threads.
#[non_exhaustive]
pub enum Role {
    /// Does nothing.
    Pass,
    /// See [`Map`].
    Map(Box<dyn Map>),
    /// See [`Measure`].
    Measure(Box<dyn Measure>),
    /// See [`Sink`].
    Sink(Box<dyn Sink>),
}

impl Role {
    /// A map from a closure.
    pub fn map(apply: impl Fn(Block<'_>, BlockMut<'_>) -> Result<()> + Send + Sync + 'static) -> Self {
        Self::Map(Box::new(apply))
    }

    /// A measure that gets its whole region at once, as float32 `[angle, row, column]`. The
    /// method's estimate includes [`Region::gathered_bytes`].
    pub fn gather(
        context: &Context<'_>,
        region: Region,
        solve: impl Fn(Array3<f32>, &dyn Report) -> Result<SideOutputs> + Send + Sync + 'static,
    ) -> Self {
        let other = region.pattern.other();
        let lines = Region::new(other, 0..context.scan.shape[other.axis()]);
        Self::gather_lines(context, region, lines, solve)
    }

    /// As [`gather`](Self::gather), but only where the region crosses `lines`, which have the other pattern.
    pub fn gather_lines(
        context: &Context<'_>,
        region: Region,
        lines: Region,
        solve: impl Fn(Array3<f32>, &dyn Report) -> Result<SideOutputs> + Send + Sync + 'static,
    ) -> Self {
        let mut shape = region.shape(context.scan);
        shape[lines.pattern.axis()] = lines.slices.len();
        Self::Measure(Box::new(Gather { shape, regions: [region, lines], pattern: context.pattern, solve }))
    }
}

/// Turns a block into a block. No slice of the output may depend on how the data was split.
pub trait Map: Send + Sync {
    /// Fills `output` from `input`: the same slices and their halo. Gets one block at a time.
    fn apply(&self, input: Block<'_>, output: BlockMut<'_>) -> Result<()>;
}

impl<F: Fn(Block<'_>, BlockMut<'_>) -> Result<()> + Send + Sync> Map for F {
    fn apply(&self, input: Block<'_>, output: BlockMut<'_>) -> Result<()> {
        self(input, output)
    }
}

/// Reduces the data, or a region of it, to side outputs.
pub trait Measure: Send + Sync {
    /// What one slice contributes. Called from many threads, for each slice that meets the region.
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>>;

    /// Called once, on one rank, with the partials of all ranks in the order of their slices.
    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs>;
}

/// Writes blocks to files.
pub trait Sink: Send + Sync {
    /// Called once for each block of this rank, without halo.
    fn write(&self, block: Block<'_>) -> Result<()>;
}
