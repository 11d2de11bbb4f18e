//! The check that follows a map: NaN and infinity become 0, and watched values are counted.

use std::ops::{Add, Range};

use httomo_api::{BlockMut, DataType, Description, Element, Result, with_element};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Values that stay in cache between being counted and being mended.
const PIECE: usize = 1 << 15;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub zeroed: usize,
    pub watched: usize,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { zeroed: self.zeroed + other.zeroed, watched: self.watched + other.watched }
    }
}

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
    let (slices, per_slice) = (block.place.slices.clone(), block.place.slice_shape().iter().product());
    Ok(with_element!(block.place.dtype, T => {
        let tally_slice = |(values, slice): (&mut [T], usize)| {
            let tally = values.par_chunks_mut(PIECE).map(|piece| screen_piece(piece, mends, watched)).reduce(Tally::default, Add::add);
            if owned.contains(&slice) { tally } else { Tally::default() }
        };
        block.values::<T>()?.par_chunks_mut(per_slice).zip(slices).map(tally_slice).reduce(Tally::default, Add::add)
    }))
}

fn screen_piece<T: Element>(values: &mut [T], mends: bool, watched: Option<[f32; 2]>) -> Tally {
    let zeroed = if mends { count(values, |value| !value.is_finite()) } else { 0 };
    if zeroed > 0 {
        values.iter_mut().filter(|value| !value.to_f32().is_finite()).for_each(|value| *value = T::from_f32(0.0));
    }
    Tally { zeroed, watched: watched.map_or(0, |[low, high]| count(values, |value| (value == low) | (value == high))) }
}

/// Sums in 32 bits, which vectorises.
fn count<T: Element>(values: &[T], test: impl Fn(f32) -> bool) -> usize {
    values.iter().fold(0u32, |count, value| count.wrapping_add(test(value.to_f32()).into())) as usize
}
