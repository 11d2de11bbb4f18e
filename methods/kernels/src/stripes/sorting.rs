//! The stripe removal of Vo, Atwood and Drakopoulos (2018).
//!
//! Once each column is sorted over angle, neighbouring columns look alike, so that a median across
//! them takes out a stripe and little else.

use std::ops::Range;

use fearless_simd::Level;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::{Cleaner, Scratch, StripeFilter, columns, detection, rules};
use crate::buffer::Buffer;
use crate::rank::{ColumnSorter, Ends, MedianFilter, Replace, Slab, SlidingMedian, Table};

/// The median's window in the sorted sinogram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Window {
    /// This many columns of one rank.
    Line(usize),
    /// This many columns, and as many ranks.
    Square(usize),
}

/// What takes the place of a large stripe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repair {
    /// The median of the sorted columns around it, in its own order.
    Median,
    /// A line between the nearest good columns.
    Interpolation,
}

/// Finds the columns whose gain differs from their neighbours', and replaces those alone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LargeStripes {
    /// How far a gain must stand out of the noise.
    pub snr: f64,
    /// The columns that it is compared with.
    pub size: usize,
    /// The share of a column, half its lowest and half its highest values, that its gain ignores.
    pub dropped: f64,
    /// Whether every column is divided by its gain.
    pub normalise: bool,
    /// How the columns that were found are replaced.
    pub repair: Repair,
}

/// The stages to run, in their order.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SortingStages {
    /// Interpolates over columns that vary too much or too little with angle: `(snr, size)`, as
    /// for [`LargeStripes`].
    pub dead: Option<(f64, usize)>,
    /// Replaces large stripes.
    pub large: Option<LargeStripes>,
    /// Replaces every column by the median, which suits narrow and partial stripes.
    pub small: Option<Window>,
}

impl SortingStages {
    fn shared_bytes(&self, shape: [usize; 2]) -> usize {
        const PER_COLUMN: usize = 32;
        let sorting = if self.sorts() { ColumnSorter::bytes(shape) + 2 * Table::bytes(shape) } else { 0 };
        sorting + self.dead.map_or(0, |_| columns::partial_sums(shape) * size_of::<f32>()) + PER_COLUMN * shape[1]
    }

    fn bytes_per_thread(&self, [angles, columns]: [usize; 2]) -> usize {
        let (line, square) = match self.small {
            Some(Window::Line(size)) => (Some(size), 0),
            Some(Window::Square(size)) => (None, MedianFilter::bytes_per_thread([1, size, size], [columns, angles])),
            None => (None, 0),
        };
        let longest = line.max(self.large.map(|large| large.size)).max(self.dead.map(|(_, size)| size));
        let sorting = if self.sorts() { ColumnSorter::bytes_per_thread(angles) } else { 0 };
        sorting + square + longest.map_or(0, SlidingMedian::bytes_per_thread)
    }

    /// Whether any stage sorts the columns.
    pub fn sorts(&self) -> bool {
        self.large.is_some() || self.small.is_some()
    }
}

impl StripeFilter for SortingStages {
    fn scratch(&self, shape: [usize; 2]) -> Scratch {
        Scratch { shared: self.shared_bytes(shape), per_thread: self.bytes_per_thread(shape) }
    }

    fn cleaner(&self, level: Level, shape: [usize; 2]) -> Cleaner {
        let mut sorter = StripeSorter::new(level, *self, shape);
        Box::new(move |input, output| sorter.apply(input, output))
    }
}

/// Runs [`SortingStages`] on sinograms of one shape.
#[derive(Debug)]
struct StripeSorter {
    level: Level,
    stages: SortingStages,
    shape: [usize; 2],
    sorter: ColumnSorter,
    sorted: Table,
    medians: Table,
    sliding: SlidingMedian,
    square: Option<MedianFilter>,
    partial_sums: Buffer<f32>,
}

impl StripeSorter {
    fn new(level: Level, stages: SortingStages, shape: [usize; 2]) -> Self {
        let sorted_shape = if stages.sorts() { shape } else { [0, 0] };
        Self {
            level,
            stages,
            shape,
            sorter: ColumnSorter::new(level, sorted_shape),
            sorted: Table::new(sorted_shape),
            medians: Table::new(sorted_shape),
            sliding: SlidingMedian::new(level),
            square: match stages.small {
                Some(Window::Square(size)) => {
                    Some(MedianFilter::new(level, [1, size, size], [Ends::Symmetric; 3], Replace::All))
                }
                _ => None,
            },
            partial_sums: Buffer::default(),
        }
    }

    fn apply(&mut self, input: &[f32], output: &mut [f32]) {
        let SortingStages { dead, large, small } = self.stages;
        if let (None, None, Some(window)) = (dead, large, small) {
            self.sort(input, &|_| true);
            return self.replace_all(window, output);
        }
        columns::copy(input, output);
        if let Some((snr, size)) = dead {
            self.mend_dead(snr, size, output);
        }
        let changed = large.map(|large| self.mend_large(large, output));
        if let Some(window) = small {
            self.sort(output, &|strip| changed.as_ref().is_none_or(|changed| changed[strip].contains(&true)));
            self.replace_all(window, output);
        }
    }

    fn sort(&mut self, sinogram: &[f32], wanted: &(dyn Fn(Range<usize>) -> bool + Sync)) {
        let sinogram = ArrayView2::from_shape(self.shape, sinogram).expect("one sinogram");
        self.sorter.sort(sinogram, &mut self.sorted, wanted);
    }

    fn replace_all(&mut self, window: Window, sinogram: &mut [f32]) {
        let (Window::Line(size) | Window::Square(size)) = window;
        match &self.square {
            Some(filter) => filter.apply_f32(
                Slab { values: self.sorted.view().insert_axis(Axis(0)), first: 0 },
                self.medians.view_mut().insert_axis(Axis(0)),
            ),
            None => self.sliding.apply(size, self.sorted.view(), self.medians.view_mut()),
        }
        let sinogram = ArrayViewMut2::from_shape(self.shape, sinogram).expect("one sinogram");
        self.sorter.unsort(&self.medians, sinogram, &|_| true);
    }

    fn mend_dead(&mut self, snr: f64, size: usize, sinogram: &mut [f32]) {
        let partial_sums = self.partial_sums.at_least(columns::partial_sums(self.shape));
        let roughness = columns::roughness(self.level, sinogram, self.shape[1], partial_sums);
        let mut ratios = vec![0.0; roughness.len()];
        self.sliding.apply(
            size,
            ndarray::aview1(&roughness).insert_axis(Axis(1)),
            ndarray::aview_mut1(&mut ratios).insert_axis(Axis(1)),
        );
        ratios.iter_mut().zip(roughness).for_each(|(usual, own)| *usual = detection::ratio(own, *usual));
        columns::interpolate(sinogram, &detection::outliers(&ratios, snr));
    }

    /// Returns the columns that changed, for which the sorted values are now out of date.
    fn mend_large(&mut self, large: LargeStripes, sinogram: &mut [f32]) -> Vec<bool> {
        let [angles, columns] = self.shape;
        self.sort(sinogram, &|_| true);
        self.sliding.apply(large.size, self.sorted.view(), self.medians.view_mut());
        let ranks = rules::kept_ranks(large.dropped, angles);
        let mean = |table: &Table, column: usize| {
            let kept = table.view().slice_move(s![column, ranks.clone()]);
            columns::mean(self.level, kept.to_slice().expect("columns are contiguous"))
        };
        let gain = |column| detection::ratio(mean(&self.sorted, column), mean(&self.medians, column));
        let gains: Vec<f32> = (0..columns).into_par_iter().map(gain).collect();
        let flagged = detection::outliers(&gains, large.snr);
        if large.normalise {
            columns::divide(sinogram, &gains);
        }
        match large.repair {
            Repair::Interpolation => columns::interpolate(sinogram, &flagged),
            Repair::Median => self.replace_flagged(&flagged, large.normalise, sinogram),
        }
        if large.normalise { vec![true; columns] } else { flagged }
    }

    fn replace_flagged(&mut self, flagged: &[bool], changed: bool, sinogram: &mut [f32]) {
        let wanted = |strip: Range<usize>| flagged[strip].contains(&true);
        if changed {
            self.sort(sinogram, &wanted);
        }
        let (mut sorted, medians) = (self.sorted.view_mut(), self.medians.view());
        for column in (0..flagged.len()).filter(|&column| flagged[column]) {
            sorted.row_mut(column).assign(&medians.row(column));
        }
        let sinogram = ArrayViewMut2::from_shape(self.shape, sinogram).expect("one sinogram");
        self.sorter.unsort(&self.sorted, sinogram, &wanted);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::super::testing::*;
    use super::*;

    const LARGE: LargeStripes =
        LargeStripes { snr: 3.0, size: 21, dropped: 0.1, normalise: false, repair: Repair::Median };
    const ALL: SortingStages =
        SortingStages { dead: Some((3.0, 21)), large: Some(LARGE), small: Some(Window::Line(5)) };

    #[test]
    fn each_stage_removes_its_kind_of_stripe() {
        let clean = clean([101, 83]);
        let (mut dead, mut wide, mut narrow) = (clean.clone(), clean.clone(), clean.clone());
        dead.column_mut(30).fill(1.0);
        wide.slice_mut(s![.., 40..46]).mapv_inplace(|value| 1.2 * value);
        narrow.column_mut(17).mapv_inplace(|value| value * value);
        let none = SortingStages::default();
        for (stages, input) in [
            (SortingStages { dead: ALL.dead, ..none }, &dead),
            (SortingStages { large: ALL.large, ..none }, &wide),
            (
                SortingStages {
                    large: Some(LargeStripes { normalise: true, repair: Repair::Interpolation, ..LARGE }),
                    ..none
                },
                &wide,
            ),
            (SortingStages { small: ALL.small, ..none }, &narrow),
            (SortingStages { small: Some(Window::Square(3)), ..none }, &narrow),
        ] {
            assert_gives(&stages, input, &clean.mapv(f64::from), 0.015);
        }
    }

    #[test]
    fn stages_together_equal_stages_in_turn() {
        let mut input = clean([70, 90]);
        input.slice_mut(s![.., 60..66]).mapv_inplace(|value| 1.2 * value);
        let (level, none) = (Level::new(), SortingStages::default());
        let in_turn = [
            SortingStages { dead: ALL.dead, ..none },
            SortingStages { large: ALL.large, ..none },
            SortingStages { small: ALL.small, ..none },
        ];
        assert_eq!(
            run(level, &ALL, &input),
            in_turn.iter().fold(input, |sinogram, stages| run(level, stages, &sinogram))
        );
    }

    #[test]
    fn survives_tiny_and_broken_sinograms() {
        for shape in [[1, 1], [1, 7], [2, 2], [9, 1], [3, 5]] {
            assert!(run(Level::new(), &ALL, &clean(shape)).iter().all(|value| value.is_finite()));
            for value in [0.0, f32::NAN, f32::INFINITY] {
                run(Level::new(), &ALL, &Array2::from_elem(shape, value));
            }
        }
    }
}
