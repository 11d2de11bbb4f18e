//! Total variation denoising.

#[cfg(test)]
mod races;
mod steps;
#[cfg(test)]
mod tests;
mod tiles;

use fearless_simd::{Level, dispatch};
use ndarray::{ArrayView3, ArrayViewMut3, Axis};
use rayon::prelude::*;

use self::steps::{DATA, ESTIMATE, FIELDS, Grid, PrimalDual, WIDTH, grid_len, stride};
use crate::buffer::Buffer;

/// The primal step of the primal-dual scheme, as a fraction of the weight.
pub const STEP_PER_WEIGHT: f32 = 0.1;
/// Added to the squared gradient, so that flat regions have a direction.
pub const ROF_SOFTENING: f32 = 1e-8;

/// An iteration towards the `u` that minimises `|u - data|² / 2 + weight * TV(u)` in three dimensions.
#[derive(Debug, Clone, Copy)]
pub struct TotalVariation {
    /// In the units of the data.
    pub weight: f32,
    /// How many steps to take.
    pub iterations: usize,
    /// How to take them.
    pub scheme: Scheme,
}

/// A way to minimise the total variation.
#[derive(Debug, Clone, Copy)]
pub enum Scheme {
    /// Rudin, Osher and Fatemi's explicit time marching.
    Rof {
        /// The length of a step.
        time_step: f32,
    },
    /// A primal-dual iteration with over-relaxation.
    PrimalDual {
        /// The inverse of the product of the two step sizes.
        lipschitz: f32,
        /// Whether the gradient is measured by its length, or by the sum of its components.
        isotropic: bool,
        /// Whether each step starts from the estimate's positive part.
        nonnegative: bool,
    },
}

impl TotalVariation {
    /// The variance, in squared voxels, of the blur that it amounts to where the data is flat.
    /// Nothing spreads faster.
    pub fn spread(&self) -> f64 {
        let iterations = self.iterations as f64;
        match self.scheme {
            Scheme::Rof { time_step } => {
                let time = (f64::from(time_step) * iterations).min(3.0);
                2.0 * time * f64::from(self.weight / ROF_SOFTENING.sqrt())
            }
            Scheme::PrimalDual { lipschitz, .. } => 2.0 * iterations / f64::from(lipschitz * STEP_PER_WEIGHT),
        }
    }

    /// The most that it carries across the face of a voxel, in the units of the data.
    pub fn transport(&self) -> f64 {
        match self.scheme {
            Scheme::Rof { time_step } => f64::from(self.weight * (time_step * self.iterations as f32).min(1.0)),
            Scheme::PrimalDual { .. } => self.weight.into(),
        }
    }
}

/// How often the first and the last slice are repeated, and the first and the last row.
pub type Margins = [[usize; 2]; 2];

/// One use of a [`Denoiser`].
#[derive(Debug, Clone, Copy)]
pub struct Denoising<'a> {
    /// What to minimise, and how.
    pub variation: TotalVariation,
    /// The copies around the data.
    pub margins: Margins,
    /// The weight of each slice, in place of that of the variation. It may be empty.
    pub weights: &'a [f32],
    /// Whether to go on from the last use, which had these weights and data of this shape. For data that have hardly
    /// changed, that needs few iterations. The estimate does not jump with the data, which would make a solver oscillate.
    pub resumes: bool,
}

impl Denoising<'_> {
    /// From the data alone, with one weight.
    pub fn new(variation: TotalVariation, margins: Margins) -> Self {
        Self { variation, margins, weights: &[], resumes: false }
    }

    /// The weight of a slice, counted with the margins.
    pub fn weight(&self, slice: usize) -> f32 {
        let weight = self.weights.get(slice.saturating_sub(self.margins[0][0])).or(self.weights.last());
        weight.copied().unwrap_or(self.variation.weight)
    }
}

/// Holds a volume while it is denoised, and keeps the memory for the next one.
#[derive(Debug, Default)]
pub struct Denoiser {
    values: Buffer<f32>,
}

impl Denoiser {
    /// What it allocates for each slice, and for one more. Margins count as slices and rows.
    pub fn slice_bytes(rows: usize, columns: usize) -> usize {
        grid_len([0, rows, columns]) * size_of::<f32>()
    }

    /// Denoises `[slice, row, column]`, and lends the result. What is not finite counts as 0.
    pub fn run(&mut self, level: Level, denoising: &Denoising<'_>, data: ArrayView3<'_, f32>) -> Denoised<'_> {
        let (slices, rows, columns) = data.dim();
        let [[front, back], [top, bottom]] = denoising.margins;
        let shape = [front + slices + back, top + rows + bottom, columns];
        let values = self.values.at_least(grid_len(shape));
        values.par_chunks_exact_mut(FIELDS * stride(columns)).enumerate().for_each(|(index, fields)| {
            let (z, y) = (index / (shape[1] + 1), index % (shape[1] + 1));
            if z == shape[0] {
                return;
            }
            if !denoising.resumes || y == shape[1] {
                fields.fill(0.0);
            }
            if y < shape[1] {
                let slice = data.index_axis(Axis(0), z.saturating_sub(front).min(slices - 1));
                let row = slice.row(y.saturating_sub(top).min(rows - 1)).to_slice().expect("rows are contiguous");
                let (before, estimate) = fields.split_at_mut(ESTIMATE * stride(columns));
                let pairs = before[DATA * stride(columns) + WIDTH..].iter_mut().zip(&mut estimate[WIDTH..]);
                for ((before, estimate), &value) in pairs.zip(row) {
                    let value = if value.is_finite() { value } else { 0.0 };
                    (*before, *estimate) = (value, if denoising.resumes { *estimate } else { value });
                }
            }
        });
        iterate(level, denoising, &Grid::new(values, shape), shape);
        Denoised { values, rows: shape[1] + 1, corner: [front, top] }
    }
}

fn iterate(level: Level, denoising: &Denoising<'_>, grid: &Grid<'_>, [slices, rows, columns]: [usize; 3]) {
    let TotalVariation { iterations, scheme, .. } = denoising.variation;
    let shape = [slices, rows, columns.div_ceil(WIDTH)];
    match scheme {
        Scheme::Rof { time_step } => tiles::sweep(shape, 2 * iterations, |patch| {
            // SAFETY: the patch comes from a sweep over the grid's shape.
            dispatch!(level, simd => unsafe {
                match patch.step % 2 {
                    0 => steps::rof_flux(simd, grid, &patch),
                    _ => steps::rof_update(simd, grid, &patch, denoising, time_step),
                }
            });
        }),
        Scheme::PrimalDual { lipschitz, isotropic, nonnegative } => {
            let floor = if nonnegative { 0.0 } else { f32::NEG_INFINITY };
            let scheme = PrimalDual { flux_step: 1.0 / lipschitz, isotropic, floor };
            tiles::sweep(shape, iterations, |patch| {
                // SAFETY: the patch comes from a sweep over the grid's shape.
                dispatch!(level, simd => unsafe { steps::primal_dual(simd, grid, &patch, denoising, scheme) });
            });
        }
    }
}

/// The result that a [`Denoiser`] holds.
pub struct Denoised<'a> {
    values: &'a [f32],
    rows: usize,
    corner: [usize; 2],
}

impl Denoised<'_> {
    /// Fills `output` with the slices from `first` on. Margins do not count.
    pub fn copy_to(&self, first: usize, mut output: ArrayViewMut3<'_, f32>) {
        let columns = output.dim().2;
        ndarray::Zip::indexed(output.rows_mut()).par_for_each(|(z, y), mut row| {
            let index = (self.corner[0] + first + z) * self.rows + self.corner[1] + y;
            let values = &self.values[(index * FIELDS + ESTIMATE) * stride(columns) + WIDTH..][..columns];
            row.assign(&ndarray::aview1(values));
        });
    }
}
