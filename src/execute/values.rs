//! What the executor does to a block's values on the host: the conversion to float32 before a map, and the check
//! after it, in which NaN and infinity become 0 and watched values are counted.

use std::ops::{Add, Range};

use httomo_api::{Block, BlockMut, Clipping, DataType, Description, Element, Result, with_element};
use httomo_kernels::pixel::census;
use httomo_kernels::simd::Level;
use rayon::prelude::*;

use crate::record::Tally;

const CONVERSION_PIECE: usize = 1 << 16;
/// This many values stay in cache between being counted and being zeroed.
const CHECK_PIECE: usize = 1 << 15;

pub fn to_float(input: &Block<'_>, output: BlockMut<'_>) -> Result<()> {
    with_element!(input.place.dtype, T => {
        let pieces = output.values::<f32>()?.par_chunks_mut(CONVERSION_PIECE).zip(input.values::<T>()?.par_chunks(CONVERSION_PIECE));
        pieces.for_each(|(floats, values)| floats.iter_mut().zip(values).for_each(|(float, value)| *float = value.to_f32()));
    });
    Ok(())
}

/// Counts the floats in the `owned` slices that lie outside a range.
pub fn count_clipped(block: &Block<'_>, owned: &Range<usize>, [low, high]: [f32; 2]) -> Result<Tally> {
    let count =
        |piece: &[f32]| piece.iter().map(|&value| u32::from((value < low) | (value > high))).sum::<u32>() as usize;
    Ok(Tally { zeroed: 0, watched: block.part(owned.clone())?.values()?.par_chunks(CHECK_PIECE).map(count).sum() })
}

/// The check that follows a map.
#[derive(Clone, Copy)]
pub struct ValueCheck {
    /// Whether NaN and infinity become 0. It is set only for float32.
    pub zeroes: bool,
    pub watched: Option<[f32; 2]>,
}

impl ValueCheck {
    pub fn of(description: &Description) -> Self {
        let zeroes = description.checked && description.output.dtype == DataType::F32;
        Self { zeroes, watched: description.watch.as_ref().map(|watch| watch.values) }
    }

    pub fn is_needed(self) -> bool {
        self.zeroes || self.watched.is_some()
    }

    /// No value equals NaN, so that stands for none.
    pub fn watched_values(self) -> [f32; 2] {
        self.watched.unwrap_or([f32::NAN; 2])
    }

    /// Checks the whole block, and counts in the `owned` slices only, so that no value counts twice.
    pub fn apply(self, block: BlockMut<'_>, owned: &Range<usize>) -> Result<Tally> {
        if !self.is_needed() {
            return Ok(Tally::default());
        }
        let level = Level::new();
        let (slices, per_slice) = (block.place.slices.clone(), block.place.slice_shape().iter().product());
        Ok(with_element!(block.place.dtype, T => {
            let tally_slice = |(values, slice): (&mut [T], usize)| {
                let tally = values.par_chunks_mut(CHECK_PIECE).map(|piece| self.apply_to(level, piece)).reduce(Tally::default, Add::add);
                if owned.contains(&slice) { tally } else { Tally::default() }
            };
            block.values::<T>()?.par_chunks_mut(per_slice).zip(slices).map(tally_slice).reduce(Tally::default, Add::add)
        }))
    }

    fn apply_to<T: Element>(self, level: Level, values: &mut [T]) -> Tally {
        let marked = self.watched_values();
        if T::TYPE != DataType::F32 {
            return Tally {
                zeroed: 0,
                watched: values.iter().filter(|value| marked.contains(&value.to_f32())).count(),
            };
        }
        let values: &mut [f32] = bytemuck::cast_slice_mut(values);
        match census(level, values, marked) {
            [zeroed, _] if self.zeroes && zeroed > 0 => {
                values.iter_mut().filter(|value| !value.is_finite()).for_each(|value| *value = 0.0);
                Tally { zeroed, watched: census(level, values, marked)[1] }
            }
            [_, watched] => Tally { zeroed: 0, watched },
        }
    }
}

impl Tally {
    /// What to tell the user, given the tally of a step's whole output.
    pub fn warnings(self, description: &Description) -> impl Iterator<Item = String> {
        let values: usize = description.output.shape.iter().product();
        let zeroed = (self.zeroed > 0)
            .then(|| format!("{} of {values} values were NaN or infinite, and are now 0", self.zeroed));
        let watch = if 2 * self.watched >= values { description.watch.as_ref() } else { None };
        let percent = 100.0 * self.watched as f64 / values as f64;
        // Percentiles come from a histogram, or in a series from a few rows, so they are not exact.
        let clipping = description.clipping.filter(|clipping| percent > 2.0 * clipping.expected + 1.0);
        let clipped = clipping.map(|Clipping { range: [low, high], expected }| {
            format!(
                "it clips {percent:.1}% of the values, where its percentiles allow {expected:.1}%. Widen `range`, \
                 which is [{low}, {high}], or set `low` and `high` if that is meant"
            )
        });
        zeroed
            .into_iter()
            .chain(watch.map(|watch| format!("half or more of the values {}", watch.meaning)))
            .chain(clipped)
    }
}
