//! Finding and removing what detector pixels add to their values, which a reconstruction turns into rings.
//!
//! Each sinogram is reduced to its means over [`SECTORS`] parts of the scan. A defect shows in them as something that
//! stands out from the pixels around it, stays in place, and has no mirror image across the axis. The sample fails one of
//! those tests: it goes on into the pixels around, it moves, or it is round about the axis.

mod arrays;
mod bands;
mod blemishes;
mod defects;
mod mirror;
mod profile;
mod strength;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, Zip, s};
use rayon::prelude::*;

pub use self::blemishes::{BLEMISH_REACH, blemishes};
use self::defects::Neighbourhood;
use self::mirror::Mirror;
pub use self::profile::{Profile, SUMMARY_LINES, view_order};
pub use self::strength::Strength;

/// The parts of the scan, each with at least two views.
pub const SECTORS: usize = 16;
/// The rows on each side that a row is compared with.
pub const REACH: usize = 8;
/// The lines of a correction: a term or a factor for each sector, and then the two columns that each column is
/// interpolated from. For a pixel with a signal, both are its own.
pub const CORRECTION_LINES: usize = SECTORS + 2;
/// A correction of transmission is at most this in attenuation. More would only magnify noise.
const LARGEST_DIMMING: f32 = 2.0;

/// What is known of the detector.
pub struct Detector {
    /// Its rows.
    pub rows: usize,
    /// See [`view_order`].
    pub order: Vec<usize>,
    /// The column of the axis in row 0, and how far it moves for each row.
    pub axis: [f64; 2],
    /// Whether the values are transmission or counts, and not attenuation.
    pub is_transmission: bool,
    /// See [`blemishes`]. None without flats.
    pub blemishes: Option<Array2<f32>>,
}

impl Detector {
    /// The most that [`Self::correction`] allocates.
    pub fn correction_bytes(columns: usize) -> usize {
        const ARRAYS: usize = 20;
        ARRAYS * SECTORS * columns * size_of::<f32>()
    }

    fn mirror(&self, row: usize) -> Mirror {
        Mirror { axis: self.axis[0] + row as f64 * self.axis[1] }
    }

    /// The [`SUMMARY_LINES`] of `[view, column]`.
    pub fn summarise(&self, sinogram: ArrayView2<'_, f32>) -> Array2<f32> {
        profile::summarise(sinogram, &self.order)
    }

    /// From the summary of a row.
    pub fn profile(&self, row: usize, summary: ArrayView2<'_, f32>) -> Profile {
        Profile::new(summary, self.is_transmission, self.mirror(row))
    }

    /// How strong the rings of a row are.
    pub fn strength(&self, row: usize, summary: ArrayView2<'_, f32>) -> Strength {
        Strength::of(&self.profile(row, summary), self.mirror(row))
    }

    /// The [`CORRECTION_LINES`] of a row. `profiles` start at the row `first`, and hold all within [`REACH`].
    pub fn correction(&self, row: usize, first: usize, profiles: &[Profile]) -> Array2<f32> {
        let blemishes = self.blemishes.as_ref().map(|blemishes| blemishes.view());
        let around = Neighbourhood { row, rows: self.rows, first, profiles, blemishes, mirror: self.mirror(row) };
        let (defects, own) = (around.defects(), &profiles[row - first]);
        let mut correction = Array2::zeros([CORRECTION_LINES, defects.ncols()]);
        correction.slice_mut(s![..SECTORS, ..]).zip_mut_with(&defects, |to, &defect| {
            let defect = if defect.is_finite() { defect } else { 0.0 };
            *to = if self.is_transmission { defect.clamp(-LARGEST_DIMMING, LARGEST_DIMMING).exp() } else { -defect };
        });
        for (column, sources) in own.sources.iter().enumerate() {
            [correction[[SECTORS, column]], correction[[SECTORS + 1, column]]] = sources.map(|source| source as f32);
        }
        correction
    }

    /// Corrects a sinogram. The correction changes linearly from the middle of one sector to that of the next.
    pub fn apply(
        &self,
        correction: ArrayView2<'_, f32>,
        input: ArrayView2<'_, f32>,
        mut output: ArrayViewMut2<'_, f32>,
    ) {
        let sources = |column| [SECTORS, SECTORS + 1].map(|line| correction[[line, column]] as usize);
        let dead: Vec<_> = (0..input.ncols()).filter(|&column| sources(column) != [column; 2]).collect();
        let mut ranks = vec![0; self.order.len()];
        self.order.iter().enumerate().for_each(|(rank, &view)| ranks[view] = rank);
        output.axis_iter_mut(Axis(0)).into_par_iter().enumerate().for_each(|(view, mut line)| {
            let place = ((ranks[view] as f32 + 0.5) * SECTORS as f32 / input.nrows() as f32 - 0.5)
                .clamp(0.0, (SECTORS - 1) as f32);
            let sector = (place as usize).min(SECTORS - 2);
            let (share, terms) = (place - sector as f32, Zip::from(&mut line).and(input.row(view)));
            let terms = terms.and(correction.row(sector)).and(correction.row(sector + 1));
            match self.is_transmission {
                true => terms.for_each(|to, from, a, b| *to = from * (a + share * (b - a))),
                false => terms.for_each(|to, from, a, b| *to = from + (a + share * (b - a))),
            }
            dead.iter().for_each(|&column| line[column] = profile::between(line.view(), column, sources(column)));
        });
    }
}
