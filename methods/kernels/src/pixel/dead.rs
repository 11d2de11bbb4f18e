//! Pixels that do not answer to the beam.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut3, Zip};
use rayon::prelude::*;

/// How many columns on each side a pixel is compared with, and so the widest cluster that is found.
const REACH: usize = 3;
/// A pixel is dead if it sees less than this share of the beam that is seen on both sides of it.
const LEAST_SHARE: f32 = 0.1;

/// For each row of a detector, its dead columns in order. The first and the last column are never among them.
#[derive(Debug)]
pub struct DeadPixels(Vec<Box<[u32]>>);

impl DeadPixels {
    /// The most that it holds for a detector of this shape.
    pub fn bytes([rows, columns]: [usize; 2]) -> usize {
        rows * (size_of::<Box<[u32]>>() + columns * size_of::<u32>())
    }

    /// From the mean dark and the mean flat.
    pub fn find(dark: ArrayView2<'_, f32>, flat: ArrayView2<'_, f32>) -> Self {
        let of_row = |row: usize| {
            let beam = (&flat.row(row) - &dark.row(row)).to_vec();
            let brightest = |side: &[f32]| side.iter().copied().fold(0.0, f32::max);
            let is_dead = |&column: &usize| {
                let (left, right) = (&beam[column.saturating_sub(REACH)..column], &beam[column + 1..]);
                let around = brightest(left).min(brightest(&right[..REACH.min(right.len())]));
                around > 0.0 && beam[column] < LEAST_SHARE * around
            };
            (0..beam.len()).filter(is_dead).map(|column| column as u32).collect()
        };
        Self((0..dark.nrows()).into_par_iter().map(of_row).collect())
    }

    /// The runs of dead columns in a row. A live column lies on both sides of each.
    pub fn clusters(&self, row: usize) -> impl Iterator<Item = Range<usize>> {
        self.0[row].chunk_by(|a, b| a + 1 == *b).map(|run| run[0] as usize..run[0] as usize + run.len())
    }

    /// Interpolates them along the rows of `[angle, row, column]`, which start at `first_row`.
    pub fn fill(&self, first_row: usize, mut values: ArrayViewMut3<'_, f32>) {
        Zip::indexed(values.rows_mut()).par_for_each(|(_, row), mut line| {
            for cluster in self.clusters(first_row + row) {
                let (before, steps) = (cluster.start - 1, cluster.len() + 1);
                let (start, rise) = (line[before], (line[before + steps] - line[before]) / steps as f32);
                (1..steps).for_each(|step| line[before + step] = start + rise * step as f32);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, array};

    use super::*;

    #[test]
    fn fills_clusters_but_not_the_shadow_of_a_slit_or_the_sides_of_a_hot_pixel() {
        let flat = array![[90., 90., 11., 8., 90., 9000., 90., 90., 90., 12., 10., 11., 10.]];
        let mut values = array![[1., 2., 0., 0., 5., 6., 6., 6., 6., 7., 8., 7., 8.]].insert_axis(Axis(0));
        DeadPixels::find(flat.mapv(|_| 10.0).view(), flat.view()).fill(0, values.view_mut());
        assert_eq!(values.as_slice().unwrap()[..10], [1., 2., 3., 4., 5., 6., 6., 6., 6., 7.]);
    }
}
