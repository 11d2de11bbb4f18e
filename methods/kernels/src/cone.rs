//! The back-projection of a cone beam, after Feldkamp, Davis and Kress (1984).
//!
//! Voxels above each other are seen in one column of a view, on evenly spaced rows. So views are held column by column,
//! and the SIMD lanes are slices. A voxel adds its views in order, from its own coordinates, so slabs change no bit.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use ndarray::{ArrayViewMut3, Axis, s};
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::fft::MAX_LANES;
use crate::gridding::Geometry;

/// The views that are added at once.
pub const VIEWS: usize = 32;
/// The slices that they are added to.
pub const SLAB: usize = 64;
/// The side of the squares of voxels whose shadows stay in the cache.
const TILE: usize = 16;
/// A window of two vectors may start on the last row that is held.
const SLACK: usize = 2 * MAX_LANES;

/// Where a cone beam sees each voxel. Lengths are in pixels at the axis.
#[derive(Debug, Clone, Copy)]
pub struct Cone {
    /// That of the plane of the source. Its columns must include all that the voxels are seen on.
    pub geometry: Geometry,
    /// From the source to the axis. It is beyond every voxel.
    pub distance: f64,
    /// The height of a view.
    pub rows: usize,
    /// The row that is level with the source.
    pub source_row: f64,
    /// The slice that is level with the source.
    pub source_slice: f64,
}

/// Up to [`VIEWS`] views as `[view, column, row]`, with a row of zeros before and after the detector's.
pub struct Columns(Buffer<f32>);

impl Columns {
    /// With room for so many rows.
    pub fn new(cone: &Cone, rows: usize) -> Self {
        let mut values = Buffer::default();
        values.at_least(cone.bytes(rows) / size_of::<f32>());
        Self(values)
    }
}

/// The views that are being added.
struct Batch<'a> {
    columns: &'a [f32],
    /// The rows that each column has, counted from the zeros before the detector's first.
    held: Range<usize>,
    count: usize,
    sines: [f32; VIEWS],
    cosines: [f32; VIEWS],
}

impl Cone {
    /// The least and the greatest magnification of any voxel.
    fn magnifications(&self) -> [f64; 2] {
        [1.0, -1.0].map(|side| self.distance / (self.distance + side * self.geometry.reach()))
    }

    /// The rows of the views that some slices are made from. There is at least one.
    pub fn rows_for(&self, slices: Range<usize>) -> Range<usize> {
        let seen = |slice: usize| {
            self.magnifications().map(|zoom| self.source_row + zoom * (slice as f64 - self.source_slice))
        };
        let (top, bottom) = (seen(slices.start), seen(slices.end - 1));
        // One more on each side allows for rounding.
        let start = ((top[0].min(top[1]) - 1.0) as usize).min(self.rows - 1);
        start..((bottom[0].max(bottom[1]) + 3.0) as usize).clamp(start + 1, self.rows)
    }

    /// The most rows that any [`SLAB`] of a volume of so many slices is made from.
    pub fn most_rows(&self, slices: usize) -> usize {
        (0..slices).map(|first| self.rows_for(first..slices.min(first + SLAB)).len()).max().unwrap_or(0)
    }

    /// The size of [`Columns`] for so many rows.
    pub fn bytes(&self, rows: usize) -> usize {
        (VIEWS * self.geometry.columns * (rows + 2) + SLACK) * size_of::<f32>()
    }

    /// Adds up to [`VIEWS`] filtered `views`, given as `[row, view, column]` for [`Self::rows_for`] these `slices`, to
    /// the `volume`, which is `[slice, y, x]`. The `angles` are in radians.
    pub fn add(
        &self,
        level: Level,
        (views, angles): (&[f32], &[f64]),
        scratch: &mut Columns,
        (slices, volume): (Range<usize>, &mut [f32]),
    ) {
        let (rows, width, count) = (self.rows_for(slices.clone()), self.geometry.columns, angles.len());
        let height = rows.len() + 2;
        let columns = scratch.0.at_least(self.bytes(rows.len()) / size_of::<f32>());
        columns[..count * width * height].par_chunks_mut(width * height).enumerate().for_each(|(view, columns)| {
            for (band, columns) in columns.chunks_mut(TILE * height).enumerate() {
                columns.fill(0.0);
                for (row, values) in views.chunks_exact(count * width).enumerate() {
                    let values = &values[view * width + band * TILE..];
                    columns.chunks_exact_mut(height).zip(values).for_each(|(column, &value)| column[row + 1] = value);
                }
            }
        });
        let table =
            |of: fn(f64) -> f64| std::array::from_fn(|view| angles.get(view).map_or(0.0, |&angle| of(angle) as f32));
        let batch =
            Batch { columns, held: rows.start..rows.end + 2, count, sines: table(f64::sin), cosines: table(f64::cos) };
        let [down, across] = self.geometry.shape;
        let mut volume = ArrayViewMut3::from_shape([slices.len(), down, across], volume).expect("it holds the slices");
        let bands: Vec<_> = volume.axis_chunks_iter_mut(Axis(1), TILE).collect();
        bands.into_par_iter().enumerate().with_max_len(1).for_each(|(band, mut voxels)| {
            dispatch!(level, simd => add_to_band(simd, self, &batch, [slices.start, band * TILE], &mut voxels));
        });
    }
}

/// `voxels` start at this slice and row.
#[simd]
fn add_to_band<S: Simd>(
    simd: S,
    cone: &Cone,
    batch: &Batch<'_>,
    [first, top]: [usize; 2],
    voxels: &mut ArrayViewMut3<'_, f32>,
) {
    let (Geometry { shape: [_, width], axis, mask, .. }, lanes) = (cone.geometry, S::f32s::LEN);
    let mut tile = [[[0.0; MAX_LANES]; TILE]; TILE];
    for left in (0..width).step_by(TILE) {
        for (run, mut slab) in voxels.axis_chunks_iter_mut(Axis(0), lanes).enumerate() {
            let depth = slab.len_of(Axis(0));
            let heights = S::f32s::from_fn(simd, |lane| {
                ((first + run * lanes + lane.min(depth - 1)) as f64 - cone.source_slice) as f32
            });
            let mut square = slab.slice_mut(s![.., .., left..width.min(left + TILE)]);
            // Slices lie far apart, so the tile is fetched all at once.
            for (lane, slice) in square.outer_iter().enumerate() {
                for (line, sums) in slice.outer_iter().zip(&mut tile) {
                    line.iter().zip(sums).for_each(|(&value, sums)| sums[lane] = value);
                }
            }
            for (row, sums) in (top..).zip(&mut tile).take(square.len_of(Axis(1))) {
                let inside = mask.map_or(0..width, |mask| mask.inside(row, width));
                for (column, sums) in (left..).zip(sums).filter(|(column, _)| inside.contains(column)) {
                    let place = [(column as f64 - axis[1]) as f32, (row as f64 - axis[0]) as f32];
                    let before = S::f32s::from_slice(simd, &sums[..lanes]);
                    add_views(simd, cone, batch, place, heights, before).store_slice(&mut sums[..lanes]);
                }
            }
            for (lane, mut slice) in square.outer_iter_mut().enumerate() {
                for (mut line, sums) in slice.outer_iter_mut().zip(&tile) {
                    line.iter_mut().zip(sums).for_each(|(value, sums)| *value = sums[lane]);
                }
            }
        }
    }
}

/// Adds each view to the `sums` of the voxels at these `heights` below the source, which do not fall.
#[inline(always)]
fn add_views<S: Simd>(
    simd: S,
    cone: &Cone,
    batch: &Batch<'_>,
    [x, y]: [f32; 2],
    heights: S::f32s,
    mut sums: S::f32s,
) -> S::f32s {
    let (lanes, height, width) = (S::f32s::LEN, batch.held.len(), cone.geometry.columns);
    let splat = |value: f32| S::f32s::splat(simd, value);
    let (distance, source_row) = (splat(cone.distance as f32), splat(cone.source_row as f32 + 1.0));
    let (lowest, highest) = (splat(batch.held.start as f32), splat((batch.held.end - 1) as f32));
    let rows_at = |zoom: S::f32s, heights: S::f32s| zoom.mul_add(heights, source_row).max(lowest).min(highest);

    let ([mut zooms, mut weights, mut shares], [mut tops, mut starts]) = ([[0.0; VIEWS]; 3], [[0; VIEWS]; 2]);
    for at in (0..VIEWS).step_by(lanes) {
        let sin = S::f32s::from_slice(simd, &batch.sines[at..][..lanes]);
        let cos = S::f32s::from_slice(simd, &batch.cosines[at..][..lanes]);
        let zoom = distance / (distance - sin.mul_add(splat(x), cos * y));
        let column = zoom.mul_add(cos * x - sin * y, splat(cone.geometry.centre as f32));
        let left = column.floor().max(splat(0.0)).min(splat((width - 2) as f32));
        zoom.store_slice(&mut zooms[at..][..lanes]);
        (column - left).store_slice(&mut shares[at..][..lanes]);
        (zoom * zoom).store_slice(&mut weights[at..][..lanes]);
        let top = rows_at(zoom, splat(heights[0])).to_int::<S::i32s>();
        top.store_slice(&mut tops[at..][..lanes]);
        (left.to_int::<S::i32s>() * height as i32 + top - batch.held.start as i32)
            .store_slice(&mut starts[at..][..lanes]);
    }
    let is_within_window = zooms.iter().fold(true, |all, &zoom| all & (zoom < 2.0));
    for view in 0..batch.count.min(VIEWS) {
        let (zoom, share) = (splat(zooms[view]), splat(shares[view]));
        let rows = rows_at(zoom, heights);
        let whole = rows.floor();
        let offsets = rows.to_int::<S::i32s>() - tops[view];
        let start = view * width * height + starts[view] as u32 as usize;
        let between = |left: S::f32s, right: S::f32s| (right - left).mul_add(share, left);
        let (upper, lower) = if is_within_window {
            let window = &batch.columns[start..][..height + 2 * lanes];
            let load = |at: usize| S::f32s::from_slice(simd, &window[at..][..lanes]);
            let (first, second) = (between(load(0), load(height)), between(load(lanes), load(height + lanes)));
            // The four bytes of each lane's value.
            let bytes = offsets * 0x0404_0404 + 0x0302_0100;
            let pick = |bytes: S::i32s| first.concat_swizzle_dyn(second, bytes.bitcast::<S::u8s>());
            (pick(bytes), pick(bytes + 0x0404_0404))
        } else {
            // Half way to the source the lanes spread beyond a window.
            let load = |at: usize| S::f32s::from_fn(simd, |lane| batch.columns[start + at + offsets[lane] as usize]);
            (between(load(0), load(height)), between(load(1), load(height + 1)))
        };
        sums = (lower - upper).mul_add(rows - whole, upper).mul_add(splat(weights[view]), sums);
    }
    sums
}
