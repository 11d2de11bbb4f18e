//! The check that follows a map: NaN and infinity become 0, and watched values are counted.

use std::ops::{Add, Range};

use httomo_api::{BlockMut, DataType, Description, Element, Result, with_element};
use httomo_kernels::pixel::census;
use httomo_kernels::simd::Level;
use rayon::prelude::*;

use crate::record::Tally;

/// Values that stay in cache between being counted and being mended.
const PIECE: usize = 1 << 15;

impl Tally {
    /// What to tell the user, given the tally of a step's whole output.
    pub fn warnings(self, description: &Description) -> impl Iterator<Item = String> {
        let values: usize = description.output.shape.iter().product();
        let zeroed = (self.zeroed > 0)
            .then(|| format!("{} of {values} values were NaN or infinite, and are now 0", self.zeroed));
        let watch = description.watch.as_ref().filter(|_| 2 * self.watched >= values);
        zeroed.into_iter().chain(watch.map(|watch| format!("half or more of the values {}", watch.meaning)))
    }
}

/// Mends the whole block, and counts in the `owned` slices only, so that no value counts twice.
pub fn screen(block: BlockMut<'_>, owned: &Range<usize>, description: &Description) -> Result<Tally> {
    let mends = description.checked && block.place.dtype == DataType::F32;
    let watched = description.watch.as_ref().map(|watch| watch.values);
    if !mends && watched.is_none() {
        return Ok(Tally::default());
    }
    let level = Level::new();
    let (slices, per_slice) = (block.place.slices.clone(), block.place.slice_shape().iter().product());
    Ok(with_element!(block.place.dtype, T => {
        let tally_slice = |(values, slice): (&mut [T], usize)| {
            let tally = values.par_chunks_mut(PIECE).map(|piece| screen_piece(level, piece, mends, watched)).reduce(Tally::default, Add::add);
            if owned.contains(&slice) { tally } else { Tally::default() }
        };
        block.values::<T>()?.par_chunks_mut(per_slice).zip(slices).map(tally_slice).reduce(Tally::default, Add::add)
    }))
}

fn screen_piece<T: Element>(level: Level, values: &mut [T], mends: bool, watched: Option<[f32; 2]>) -> Tally {
    let marked = watched.unwrap_or([f32::NAN; 2]);
    if T::TYPE != DataType::F32 {
        return Tally { zeroed: 0, watched: values.iter().filter(|value| marked.contains(&value.to_f32())).count() };
    }
    let values: &mut [f32] = bytemuck::cast_slice_mut(values);
    match census(level, values, marked) {
        [zeroed, _] if mends && zeroed > 0 => {
            values.iter_mut().filter(|value| !value.is_finite()).for_each(|value| *value = 0.0);
            Tally { zeroed, watched: census(level, values, marked)[1] }
        }
        [_, watched] => Tally { zeroed: 0, watched },
    }
}
