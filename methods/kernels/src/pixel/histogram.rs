//! Percentiles of more values than memory holds, from a small histogram of each slice.
//!
//! Values are counted by the leading bits of their distance from the slice's middle value, so
//! neither an offset nor an outlier costs resolution. Neighbouring bins are then joined into bars
//! that hold a small share of the tail beyond them.

use bytemuck::{Pod, Zeroable};

use crate::rank::Ranked;

/// The bits of a float that a bin ignores, which leaves it 1/256 of its distance wide.
const DROPPED_BITS: u32 = 15;
const BINS: usize = 1 << (32 - DROPPED_BITS);
/// Bins are joined until they hold this part of the values between them and the nearer end.
const TAIL_PARTS: u64 = 16;
/// The values that the middle one is chosen from.
const SAMPLES: usize = 63;

/// Values that are taken to be spread evenly over a range.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Bar {
    low: f32,
    high: f32,
    count: u64,
}

/// The scratch for counting. NaN and infinity count as 0.
#[derive(Debug)]
pub struct Histogram(Vec<u64>);

impl Default for Histogram {
    fn default() -> Self {
        Self(vec![0; BINS])
    }
}

impl Histogram {
    /// Its size.
    pub const BYTES: usize = BINS * size_of::<u64>();

    /// The most bars that this many values give.
    pub fn most_bars(values: usize) -> usize {
        // Of two neighbours, one or the other raises the tail by its part.
        let parts = TAIL_PARTS as f64;
        values.min((4.0 * (parts + (values as f64 / parts).max(1.0).ln() / (1.0 / parts).ln_1p())) as usize)
    }

    /// The histogram of `values`, in ascending order.
    pub fn bars(&mut self, values: &[f32]) -> Vec<Bar> {
        let finite = |value: &f32| if value.is_finite() { *value } else { 0.0 };
        let mut sample: Vec<f32> = values.iter().step_by(values.len() / SAMPLES + 1).map(finite).collect();
        sample.sort_unstable_by(f32::total_cmp);
        let Some(&middle) = sample.get(sample.len() / 2) else { return Vec::new() };
        let (mut least, mut most) = (middle, middle);
        for value in values.iter().map(finite) {
            (least, most) = (if value < least { value } else { least }, if value > most { value } else { most });
            self.0[(key(value - middle) >> DROPPED_BITS) as usize] += 1;
        }
        let edge = |key: u32| (value_of(key) + middle).max(least).min(most);
        let (mut bars, mut below): (Vec<Bar>, u64) = (Vec::new(), 0);
        for (bin, count) in (0u32..).zip(&mut self.0).filter(|(_, count)| **count > 0) {
            let (first, count) = (bin << DROPPED_BITS, std::mem::take(count));
            let (high, above) = (edge(first | ((1 << DROPPED_BITS) - 1)), values.len() as u64 - below - count);
            match bars.last_mut() {
                Some(bar) if (bar.count + count) * TAIL_PARTS <= (below - bar.count).min(above) => {
                    (bar.high, bar.count) = (high, bar.count + count);
                }
                _ => bars.push(Bar { low: edge(first), high, count }),
            }
            below += count;
        }
        bars
    }
}

/// The least value that `percent` of those in `bars` do not exceed.
pub fn percentile(bars: &[Bar], percent: f64) -> f32 {
    let wanted = bars.iter().map(|bar| bar.count).sum::<u64>() as f64 * percent / 100.0;
    let up_to = |value: f32| -> f64 {
        let share = |&Bar { low, high, .. }: &Bar| match value >= high {
            true => 1.0,
            false => ((f64::from(value) - f64::from(low)) / (f64::from(high) - f64::from(low))).max(0.0),
        };
        bars.iter().map(|bar| share(bar) * bar.count as f64).sum()
    };
    let mut low = bars.iter().map(|bar| key(bar.low)).min().unwrap_or(key(0.0));
    let mut high = bars.iter().map(|bar| key(bar.high)).max().unwrap_or(low);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if up_to(value_of(middle)) >= wanted { (low, middle) } else { (middle + 1, high) };
    }
    value_of(low)
}

/// Rises with the value.
fn key(value: f32) -> u32 {
    value.key().abs_diff(i32::MIN)
}

fn value_of(key: u32) -> f32 {
    f32::from_key(i32::MIN.wrapping_add_unsigned(key))
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn percentiles_are_those_of_the_sorted_values_despite_offsets_and_outliers() {
        let (mut random, mut histogram) = (SmallRng::seed_from_u64(3), Histogram::default());
        for offset in [0.0, -0.4, 1000.0] {
            let mut values: Vec<f32> =
                (0..200_000).map(|index| offset + random.random::<f32>().powi(2) + (index / 50_000) as f32).collect();
            (values[7], values[90_000]) = (1e20, -1e9);
            let slices: Vec<Vec<Bar>> = values.chunks(50_000).map(|slice| histogram.bars(slice)).collect();
            assert!(slices.iter().all(|bars| bars.len() <= Histogram::most_bars(50_000)));
            values.sort_unstable_by(f32::total_cmp);
            for percent in [0.0, 0.1, 1.0, 37.0, 99.0, 99.9, 100.0] {
                let (got, exact) = (percentile(&slices.concat(), percent), values[(1999.99 * percent) as usize]);
                assert!((got - exact).abs() < 2e-3, "{percent}%: {got}, not {exact}");
            }
        }
        assert!(percentile(&histogram.bars(&[f32::NAN, 2.0, f32::INFINITY]), 60.0).abs() < f32::MIN_POSITIVE);
    }
}
