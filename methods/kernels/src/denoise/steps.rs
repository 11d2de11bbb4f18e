//! One step of each scheme, on a patch of the volume.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::{f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::tiles::Patch;
use super::{Denoising, ROF_SOFTENING, STEP_PER_WEIGHT};
use crate::boundary::Boundary::Reflect;

/// Values in a vector.
pub(super) const WIDTH: usize = 16;
/// The fields that each row holds: the data, the estimate, and the flux along each axis.
pub(super) const FIELDS: usize = 5;
pub(super) const DATA: usize = 0;
pub(super) const ESTIMATE: usize = 1;
const FLUX_Z: usize = 2;
const FLUX_Y: usize = 3;
const FLUX_X: usize = 4;

/// The length of one field of a row: a spare vector, the values, and room for one more.
pub(super) fn stride(columns: usize) -> usize {
    WIDTH + (columns + 1).next_multiple_of(WIDTH)
}

/// The values that a volume takes as `[slice, row, field, column]`, with a spare slice, a spare
/// row in each slice, and a vector to read past the end.
pub(super) fn grid_len([slices, rows, columns]: [usize; 3]) -> usize {
    (slices + 1) * (rows + 1) * FIELDS * stride(columns) + WIDTH
}

/// The fields of a volume, which threads update in place. Its spare fluxes are zero.
pub(super) struct Grid<'a> {
    start: *mut f32,
    shape: [usize; 3],
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: it is only written through the unsafe steps below, whose callers rule out races.
// The tests in `races.rs` check that for every access.
unsafe impl Sync for Grid<'_> {}

impl<'a> Grid<'a> {
    pub fn new(values: &'a mut [f32], shape: [usize; 3]) -> Self {
        assert!(values.len() >= grid_len(shape));
        Self { start: values.as_mut_ptr(), shape, borrow: PhantomData }
    }

    #[inline(always)]
    fn row<S: Simd>(&self, simd: S, field: usize, slice: usize, row: usize) -> Row<S> {
        let index = (slice * (self.shape[1] + 1) + row) * FIELDS + field;
        Row(simd, self.start.wrapping_add(index * stride(self.shape[2]) + WIDTH))
    }

    /// The mirrored neighbours of `index` on an axis.
    #[inline(always)]
    fn around(&self, axis: usize, index: usize) -> [usize; 2] {
        [Reflect.index(index as isize - 1, self.shape[axis]), Reflect.index(index as isize + 1, self.shape[axis])]
    }
}

/// One field of one row. Its methods need columns within the row's stride that no other thread writes.
#[derive(Clone, Copy)]
struct Row<S>(S, *mut f32);

impl<S: Simd> Row<S> {
    #[inline(always)]
    fn shifted(self, columns: isize) -> Self {
        Self(self.0, self.1.wrapping_offset(columns))
    }

    #[inline(always)]
    unsafe fn get(self, column: usize) -> f32x16<S> {
        #[cfg(test)]
        super::races::read(self.1.wrapping_add(column), WIDTH);
        // SAFETY: the caller's promise.
        f32x16::load_array_ref(self.0, unsafe { &*self.1.wrapping_add(column).cast() })
    }

    #[inline(always)]
    unsafe fn set(self, column: usize, values: f32x16<S>) {
        #[cfg(test)]
        super::races::write(self.1.wrapping_add(column), WIDTH);
        // SAFETY: the caller's promise.
        values.store_array(unsafe { &mut *self.1.wrapping_add(column).cast() });
    }

    #[inline(always)]
    unsafe fn copy_value(self, from: isize, to: isize) {
        #[cfg(test)]
        {
            super::races::read(self.1.wrapping_offset(from), 1);
            super::races::write(self.1.wrapping_offset(to), 1);
        }
        // SAFETY: the caller's promise.
        unsafe { *self.1.offset(to) = *self.1.offset(from) };
    }
}

fn columns_of(patch: &Patch) -> Range<usize> {
    patch.vectors.start * WIDTH..patch.vectors.end * WIDTH
}

/// `1 / sqrt(value)` to rounding error, by Newton's method, which is several times faster than
/// the divider on wide vectors.
#[inline(always)]
fn inverse_root<S: Simd>(simd: S, value: f32x16<S>) -> f32x16<S> {
    let mut root: f32x16<S> = (u32x16::splat(simd, 0x5f37_5a86) - (value.bitcast::<u32x16<S>>() >> 1)).bitcast();
    let minus_half = value * -0.5;
    for _ in 0..3 {
        root *= (minus_half * root).mul_add(root, 1.5);
    }
    root
}

/// The constants of the primal-dual scheme. The flux is kept multiplied by the primal step, so
/// that a weight of 0 needs no special case.
#[derive(Clone, Copy)]
pub(super) struct PrimalDual {
    pub flux_step: f32,
    pub isotropic: bool,
    pub floor: f32,
}

/// One whole iteration.
///
/// # Safety
/// `patch` comes from [`sweep`](super::tiles::sweep) over the grid's shape.
#[simd]
pub(super) unsafe fn primal_dual<S: Simd>(
    simd: S,
    grid: &Grid<'_>,
    patch: &Patch,
    denoising: &Denoising<'_>,
    scheme: PrimalDual,
) {
    const DAMPING: f32 = 2.0 / (1.0 + STEP_PER_WEIGHT);
    let PrimalDual { flux_step, isotropic, floor } = scheme;
    let ([slices, rows, width], columns) = (grid.shape, columns_of(patch));
    let mirrored = grid.shape.map(|len| len.saturating_sub(2));
    for z in patch.slices.clone() {
        let limit = STEP_PER_WEIGHT * denoising.weight(z);
        for y in patch.rows.clone() {
            let (data, u) = (grid.row(simd, DATA, z, y), grid.row(simd, ESTIMATE, z, y));
            let (next_z, next_y) = (grid.row(simd, ESTIMATE, z + 1, y), grid.row(simd, ESTIMATE, z, y + 1));
            let flux_z = grid.row(simd, FLUX_Z, z, y);
            let flux_y = grid.row(simd, FLUX_Y, z, y);
            let flux_x = grid.row(simd, FLUX_X, z, y);
            let before_z = if z > 0 { grid.row(simd, FLUX_Z, z - 1, y) } else { grid.row(simd, FLUX_Z, 0, rows) };
            let before_y = grid.row(simd, FLUX_Y, z, if y > 0 { y - 1 } else { rows });
            // SAFETY: all rows lie in the grid, spares included, and the columns within a vector of
            // the patch. Only direct neighbours are touched, whose tiles never run beside this one.
            unsafe {
                // The last place on an axis mirrors the one before it, as it was before this step.
                if z == mirrored[0] {
                    let spare = grid.row(simd, ESTIMATE, slices, y);
                    for x in columns.clone().step_by(WIDTH) {
                        spare.set(x, u.get(x));
                    }
                }
                if y == mirrored[1] {
                    let spare = grid.row(simd, ESTIMATE, z, rows);
                    for x in columns.clone().step_by(WIDTH) {
                        spare.set(x, u.get(x));
                    }
                }
                if columns.contains(&mirrored[2]) {
                    u.copy_value(mirrored[2] as isize, -1);
                }
                if columns.contains(&(width - 1)) {
                    u.copy_value(-1, width as isize);
                }
                let mut before_x = flux_x.shifted(-(WIDTH as isize)).get(columns.start);
                for vector in patch.vectors.clone() {
                    let x = vector * WIDTH;
                    let here = u.get(x);
                    let mut pz = (next_z.get(x) - here).mul_add(flux_step, flux_z.get(x));
                    let mut py = (next_y.get(x) - here).mul_add(flux_step, flux_y.get(x));
                    let mut px = (u.get(x + 1) - here).mul_add(flux_step, flux_x.get(x));
                    if isotropic {
                        // The small term keeps flat regions clear of slow subnormal numbers.
                        let square = pz.mul_add(pz, py.mul_add(py, px.mul_add(px, 1e-36)));
                        let shrink = (inverse_root(simd, square) * limit).min(1.0);
                        (pz, py, px) = (pz * shrink, py * shrink, px * shrink);
                    } else {
                        (pz, py, px) =
                            (pz.min(limit).max(-limit), py.min(limit).max(-limit), px.min(limit).max(-limit));
                    }
                    let inflow = (pz - before_z.get(x)) + (py - before_y.get(x)) + (px - before_x.slide::<15>(px));
                    let start = here.max(floor);
                    flux_z.set(x, pz);
                    flux_y.set(x, py);
                    flux_x.set(x, px);
                    u.set(x, data.get(x).mul_add(STEP_PER_WEIGHT, start + inflow).mul_sub(DAMPING, start));
                    before_x = px;
                }
            }
        }
    }
}

/// The forward difference, and the square of the minmod of it and the backward one.
#[inline(always)]
fn differences<S: Simd>(before: f32x16<S>, here: f32x16<S>, after: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    let (forward, backward) = (after - here, here - before);
    let minmod = forward.min(backward).max(forward.max(backward).min(0.0));
    (forward, minmod.mul_add(minmod, ROF_SOFTENING / 2.0))
}

/// The first half of an iteration of Rudin, Osher and Fatemi's scheme.
///
/// # Safety
/// As for [`primal_dual`].
#[simd]
pub(super) unsafe fn rof_flux<S: Simd>(simd: S, grid: &Grid<'_>, patch: &Patch) {
    let (last, columns) = (grid.shape[2] - 1, columns_of(patch));
    for z in patch.slices.clone() {
        for y in patch.rows.clone() {
            let ([z0, z1], [y0, y1]) = (grid.around(0, z), grid.around(1, y));
            let u = grid.row(simd, ESTIMATE, z, y);
            let (before_z, after_z) = (grid.row(simd, ESTIMATE, z0, y), grid.row(simd, ESTIMATE, z1, y));
            let (before_y, after_y) = (grid.row(simd, ESTIMATE, z, y0), grid.row(simd, ESTIMATE, z, y1));
            let flux_z = grid.row(simd, FLUX_Z, z, y);
            let flux_y = grid.row(simd, FLUX_Y, z, y);
            let flux_x = grid.row(simd, FLUX_X, z, y);
            // SAFETY: as in `primal_dual`.
            unsafe {
                if columns.start == 0 {
                    u.copy_value(last.min(1) as isize, -1);
                }
                if columns.contains(&last) {
                    u.copy_value(last.saturating_sub(1) as isize, last as isize + 1);
                }
                for vector in patch.vectors.clone() {
                    let x = vector * WIDTH;
                    let here = u.get(x);
                    let (dz, mz) = differences(before_z.get(x), here, after_z.get(x));
                    let (dy, my) = differences(before_y.get(x), here, after_y.get(x));
                    let (dx, mx) = differences(u.shifted(-1).get(x), here, u.get(x + 1));
                    flux_z.set(x, dz * inverse_root(simd, dz.mul_add(dz, my + mx)));
                    flux_y.set(x, dy * inverse_root(simd, dy.mul_add(dy, mz + mx)));
                    flux_x.set(x, dx * inverse_root(simd, dx.mul_add(dx, mz + my)));
                }
            }
        }
    }
}

/// The second half, which moves the estimate.
///
/// # Safety
/// As for [`primal_dual`].
#[simd]
pub(super) unsafe fn rof_update<S: Simd>(
    simd: S,
    grid: &Grid<'_>,
    patch: &Patch,
    denoising: &Denoising<'_>,
    time_step: f32,
) {
    for z in patch.slices.clone() {
        let weight = denoising.weight(z);
        for y in patch.rows.clone() {
            let (data, u) = (grid.row(simd, DATA, z, y), grid.row(simd, ESTIMATE, z, y));
            let (flux_z, before_z) = (grid.row(simd, FLUX_Z, z, y), grid.row(simd, FLUX_Z, grid.around(0, z)[0], y));
            let (flux_y, before_y) = (grid.row(simd, FLUX_Y, z, y), grid.row(simd, FLUX_Y, z, grid.around(1, y)[0]));
            let flux_x = grid.row(simd, FLUX_X, z, y);
            // SAFETY: as in `primal_dual`.
            unsafe {
                if patch.vectors.start == 0 {
                    flux_x.copy_value(grid.around(2, 0)[0] as isize, -1);
                }
                for vector in patch.vectors.clone() {
                    let x = vector * WIDTH;
                    let inflow = (flux_z.get(x) - before_z.get(x))
                        + (flux_y.get(x) - before_y.get(x))
                        + (flux_x.get(x) - flux_x.shifted(-1).get(x));
                    let here = u.get(x);
                    u.set(x, inflow.mul_add(weight, data.get(x) - here).mul_add(time_step, here));
                }
            }
        }
    }
}
