//! What happens to sinograms on their way into a reconstruction, and to slices on their way out.

use httomo_api::*;
use httomo_kernels::boundary::Boundary;
use httomo_kernels::buffer::Buffer;
use httomo_kernels::workspaces::Workspaces;
use rayon::prelude::*;

use super::coverage::Coverage;

pub enum Preparation {
    Weigh(Coverage),
    /// Repeats the first and the last column this often.
    Pad([usize; 2]),
}

/// A reconstruction that gets prepared copies of the sinograms, a batch at a time.
pub struct Staging {
    inner: Box<dyn Map>,
    preparation: Preparation,
    /// None for a whole block with its halo.
    batch: Option<usize>,
    scale: f32,
    copies: Workspaces<Buffer<f32>>,
}

impl Staging {
    /// Adds the copies, with `added` columns, to the estimate of the reconstruction.
    pub fn describe(mut description: Description, input: &Scan, added: [usize; 2]) -> Description {
        let [views, _, columns] = input.shape;
        let copy = views * (columns + added[0] + added[1]) * size_of::<f32>();
        let weights = size_of::<[f32; 2]>() * (views + columns);
        for cut in description.cuts.iter_mut().flatten() {
            cut.memory = cut.memory + Memory::per_slice(copy) + Memory::fixed(weights);
        }
        // A device weights the rows as it filters them, and needs no copies.
        for form in description.device.iter_mut().flatten() {
            form.host += weights;
        }
        description
    }

    /// `scale` multiplies the result of `inner`.
    pub fn role(inner: Role, preparation: Preparation, batch: Option<usize>, scale: f32) -> Result<Role> {
        let Role::Map(inner) = inner else { return Err(Error::new("a reconstruction must be a map")) };
        Ok(Role::Map(Box::new(Self { inner, preparation, batch, scale, copies: Workspaces::default() })))
    }

    fn reconstruct(&self, input: Block<'_>, output: BlockMut<'_>, copies: &mut Buffer<f32>) -> Result<()> {
        let ([views, _, columns], mut place) = (input.place.whole, input.place.clone());
        if let Preparation::Pad([left, right]) = self.preparation {
            place.whole[2] += left + right;
        }
        let copies = copies.at_least(place.bytes() / size_of::<f32>());
        let lines = copies.par_chunks_mut(place.whole[2]).zip(input.values::<f32>()?.par_chunks(columns));
        lines.enumerate().for_each(|(index, (copy, line))| match &self.preparation {
            Preparation::Weigh(coverage) => coverage.weigh(index % views, line, copy),
            Preparation::Pad([left, _]) => Boundary::Edge.pad(line, *left, copy),
        });
        self.inner.apply(Block::new(place, bytemuck::cast_slice(copies))?, output)
    }
}

impl Map for Staging {
    fn apply(&self, input: Block<'_>, output: BlockMut<'_>) -> Result<()> {
        let (place, memory) = (output.place.clone(), output.bytes());
        let batch = self.batch.unwrap_or(place.slices.len()).max(1);
        for (start, memory) in place.slices.clone().step_by(batch).zip(memory.chunks_mut(batch * place.slice_bytes())) {
            let part = place.at(start..place.slices.end.min(start + batch));
            let input = if self.batch.is_some() { input.part(part.slices.clone())? } else { input.clone() };
            let output = BlockMut::new(part, memory)?;
            self.copies.with(Buffer::default, |copies| self.reconstruct(input, output, copies))?;
        }
        if self.scale != 1.0 {
            let lines = BlockMut::new(place.clone(), memory)?.values::<f32>()?.par_chunks_mut(place.whole[2]);
            lines.for_each(|line| line.iter_mut().for_each(|value| *value *= self.scale));
        }
        Ok(())
    }
}
