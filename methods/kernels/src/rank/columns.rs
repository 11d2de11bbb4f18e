//! Sorting each column of an image, and putting values back where they came from.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, f64x8, i32x16, prelude::*, u32x16, u64x8};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};

use super::bitonic::{self, Row};
use super::{AHEAD, LANES};
use crate::buffer::Buffer;
use crate::simd::{prefetch, transpose};
use crate::workspaces::Workspaces;

/// A sort key is a float in the middle of the exponent range, whose bits hold a value's key and,
/// to break ties, its row.
const ROW_BITS: u32 = 29;
const MIDDLE: u64 = 1 << 62;

/// Values by `[column, rank]`, each column starting on a cache line.
#[derive(Debug)]
pub(crate) struct Table {
    values: Buffer<f32>,
    ranks: usize,
}

impl Table {
    /// For an image of `[rows, columns]`.
    pub fn new([rows, columns]: [usize; 2]) -> Self {
        Self { values: Buffer::zeroed(columns * stride(rows)), ranks: rows }
    }

    pub fn bytes([rows, columns]: [usize; 2]) -> usize {
        columns * stride(rows) * size_of::<f32>()
    }

    pub fn view(&self) -> ArrayView2<'_, f32> {
        let shape = (self.values.len() / stride(self.ranks), stride(self.ranks));
        ArrayView2::from_shape(shape, &self.values).expect("whole columns").slice_move(s![.., ..self.ranks])
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f32> {
        let shape = (self.values.len() / stride(self.ranks), stride(self.ranks));
        ArrayViewMut2::from_shape(shape, &mut self.values).expect("whole columns").slice_move(s![.., ..self.ranks])
    }
}

/// An odd number of cache lines, so that neighbouring columns do not compete for a cache set.
fn stride(rows: usize) -> usize {
    (rows.div_ceil(LANES) | 1) * LANES
}

/// Sorts the columns of images of one shape, and remembers their order.
///
/// Equal values keep the order of their rows, and NaN comes last. Columns are handled in strips:
/// `wanted` is asked about each, and the others are left as they were.
#[derive(Debug)]
pub(crate) struct ColumnSorter {
    level: Level,
    rows: usize,
    /// The row that each value came from, laid out like a [`Table`].
    order: Buffer<i32>,
    scratch: Workspaces<Buffer<Row>>,
}

impl ColumnSorter {
    pub fn new(level: Level, [rows, columns]: [usize; 2]) -> Self {
        assert!(rows < 1 << ROW_BITS);
        Self { level, rows, order: Buffer::zeroed(columns * stride(rows)), scratch: Workspaces::default() }
    }

    pub fn bytes(shape: [usize; 2]) -> usize {
        Table::bytes(shape)
    }

    pub fn bytes_per_thread(rows: usize) -> usize {
        stride(rows) * size_of::<Row>()
    }

    pub fn sort(
        &mut self,
        image: ArrayView2<'_, f32>,
        sorted: &mut Table,
        wanted: &(dyn Fn(Range<usize>) -> bool + Sync),
    ) {
        let (level, rows, strip) = (self.level, self.rows, LANES * stride(self.rows));
        let outputs = sorted.values.chunks_mut(strip).zip(self.order.chunks_mut(strip));
        let strips = image.axis_chunks_iter(Axis(1), LANES).zip(outputs).enumerate();
        self.scratch.for_each(
            strips.filter(|(index, (image, _))| wanted(index * LANES..index * LANES + image.ncols())),
            || Buffer::zeroed(stride(rows)),
            |keys, (_, (image, (values, order)))| {
                dispatch!(level, simd => {
                    pack(simd, image, keys);
                    bitonic::sort(simd, &mut keys[..rows]);
                    unpack(simd, keys, bytemuck::cast_slice_mut(values), order);
                });
            },
        );
    }

    /// Gives each pixel the value that `sorted` holds at the pixel's rank.
    pub fn unsort(
        &self,
        sorted: &Table,
        mut image: ArrayViewMut2<'_, f32>,
        wanted: &(dyn Fn(Range<usize>) -> bool + Sync),
    ) {
        let stride = stride(self.rows);
        let inputs = sorted.values.chunks(LANES * stride).zip(self.order.chunks(LANES * stride));
        let strips = image.axis_chunks_iter_mut(Axis(1), LANES).zip(inputs).enumerate();
        self.scratch.for_each(
            strips.filter(|(index, (image, _))| wanted(index * LANES..index * LANES + image.ncols())),
            || Buffer::zeroed(stride),
            |scratch, (_, (image, (values, order)))| {
                let columns: &mut [f32] = bytemuck::cast_slice_mut(scratch);
                for ((column, values), order) in
                    columns.chunks_mut(stride).zip(values.chunks(stride)).zip(order.chunks(stride))
                {
                    for (&value, &row) in values.iter().zip(&order[..self.rows]) {
                        column[row as usize] = value;
                    }
                }
                dispatch!(self.level, simd => write_rows(simd, bytemuck::cast_slice(columns), image));
            },
        );
    }
}

/// Asks for a later row of a strip, which may straddle two cache lines.
#[inline(always)]
pub(super) fn fetch_ahead(row: *const f32, stride: isize) {
    let later = row.wrapping_offset(stride.wrapping_mul(AHEAD as isize));
    prefetch(later);
    prefetch(later.wrapping_add(LANES - 1));
}

/// Up to [`LANES`] contiguous values, and zeros after them.
#[inline(always)]
pub(super) fn read_lanes(values: &[f32]) -> [f32; LANES] {
    values.first_chunk().copied().unwrap_or_else(|| {
        let mut lanes = [0.0; LANES];
        lanes[..values.len()].copy_from_slice(values);
        lanes
    })
}

/// Fills up to [`LANES`] contiguous values.
#[inline(always)]
pub(super) fn write_lanes(lanes: [f32; LANES], values: &mut [f32]) {
    match values.first_chunk_mut() {
        Some(whole) => *whole = lanes,
        None => values.copy_from_slice(&lanes[..values.len()]),
    }
}

#[simd]
fn pack<S: Simd>(simd: S, strip: ArrayView2<'_, f32>, keys: &mut [Row]) {
    for (row, (values, keys)) in strip.outer_iter().zip(keys).enumerate() {
        fetch_ahead(values.as_ptr(), strip.strides()[0]);
        let values = f32x16::simd_from(simd, read_lanes(values.to_slice().expect("rows are contiguous")));
        // Adding zero makes the two zeros tie.
        let values = values.is_nan().select(f32x16::splat(simd, f32::NAN), values + 0.0);
        let bits: i32x16<S> = values.bitcast();
        let unsigned: u32x16<S> = (bits ^ ((bits >> 31u32) | i32::MIN)).bitcast();
        let (left, right) = unsigned.widen();
        for (half, keys) in [left, right].into_iter().zip(keys.as_chunks_mut::<{ LANES / 2 }>().0) {
            ((half << ROW_BITS) | (MIDDLE | row as u64)).bitcast::<f64x8<S>>().store_array(keys);
        }
    }
}

#[simd]
fn unpack<S: Simd>(simd: S, keys: &[Row], values: &mut [i32], order: &mut [i32]) {
    let stride = keys.len();
    for (index, keys) in keys.as_chunks::<LANES>().0.iter().enumerate() {
        let mut bits = [i32x16::splat(simd, 0); LANES];
        let mut rows = bits;
        for rank in 0..LANES {
            let (left, right) = keys[rank].split_at(LANES / 2);
            let left: u64x8<S> = f64x8::from_slice(simd, left).bitcast();
            let right: u64x8<S> = f64x8::from_slice(simd, right).bitcast();
            let unsigned: i32x16<S> = (left >> ROW_BITS).narrow(right >> ROW_BITS).bitcast();
            bits[rank] = unsigned ^ ((!unsigned >> 31u32) | i32::MIN);
            rows[rank] = (left.narrow(right) & ((1 << ROW_BITS) - 1)).bitcast();
        }
        for (square, columns) in [(&bits, &mut *values), (&rows, &mut *order)] {
            for (column, ranks) in columns.chunks_exact_mut(stride).zip(&transpose(*square)) {
                prefetch(column.as_ptr().wrapping_add((index + 2) * LANES));
                ranks.store_slice(&mut column[index * LANES..][..LANES]);
            }
        }
    }
}

#[simd]
fn write_rows<S: Simd>(simd: S, columns: &[i32], mut strip: ArrayViewMut2<'_, f32>) {
    let (stride, row_stride) = (stride(strip.nrows()), strip.strides()[0]);
    for (index, mut rows) in strip.axis_chunks_iter_mut(Axis(0), LANES).enumerate() {
        let mut square = [i32x16::splat(simd, 0); LANES];
        for (column, bits) in square.iter_mut().enumerate() {
            *bits = i32x16::from_slice(simd, &columns[column * stride + index * LANES..][..LANES]);
        }
        for (row, bits) in rows.outer_iter_mut().zip(&transpose(square)) {
            fetch_ahead(row.as_ptr(), row_stride);
            write_lanes(bits.bitcast::<f32x16<S>>().to_array(), row.into_slice().expect("rows are contiguous"));
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::prelude::*;

    use super::*;
    use crate::simd::levels;

    #[test]
    fn sorts_stably_and_unsorts() {
        let mut random = SmallRng::seed_from_u64(2);
        let odd = [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1e-42, f32::MAX];
        let canonical = |value: f32| if value.is_nan() { f32::NAN } else { value + 0.0 };
        for shape in [[1, 1], [2, 17], [9, 3], [16, 16], [33, 35], [100, 2], [257, 5], [1025, 2], [1801, 16], [4100, 1]]
        {
            let image = Array2::from_shape_simple_fn(shape, || match random.random_range(0..40) {
                pick @ 0..8 => odd[pick],
                _ => random.random_range(-300..300) as f32 / 7.0,
            });
            for level in levels() {
                let (mut sorter, mut sorted) = (ColumnSorter::new(level, shape), Table::new(shape));
                sorter.sort(image.view(), &mut sorted, &|_| true);
                let values = sorted.view().to_owned();
                sorted.view_mut().indexed_iter_mut().for_each(|((_, rank), value)| *value = rank as f32);
                let mut ranks = Array2::zeros(shape);
                sorter.unsort(&sorted, ranks.view_mut(), &|_| true);
                for (column, input) in image.mapv(canonical).columns().into_iter().enumerate() {
                    let mut rows: Vec<usize> = (0..shape[0]).collect();
                    rows.sort_by(|&a, &b| input[a].total_cmp(&input[b]));
                    for (rank, row) in rows.into_iter().enumerate() {
                        let got = (values[[column, rank]].to_bits(), ranks[[row, column]]);
                        assert_eq!(got, (input[row].to_bits(), rank as f32), "{shape:?} {level:?}");
                    }
                }
            }
        }
    }
}
