//! Coarser copies of a volume. Each voxel is the mean of up to eight of the level before.

use std::array::from_fn;

use httomo_api::{DataType, with_element};

use crate::output::bricks::grid::{Grid, Triple, number};

/// From `first`, whose bricks are cubes of an even `side`, down to a level of one brick.
pub fn levels(first: Grid, side: usize) -> Vec<Grid> {
    let halved = |grid: &Grid| Grid::new(grid.shape.map(|length| length.div_ceil(2)), [side; 3], grid.value_bytes);
    std::iter::successors(Some(first), |grid| (grid.counts() != [1; 3]).then(|| halved(grid))).collect()
}

/// How many voxels of a first level of this `shape` a voxel of `level` spans. An axis of one voxel shrinks no further.
pub fn span(shape: Triple, level: usize) -> Triple {
    shape.map(|length| length.next_power_of_two().min(1 << level))
}

/// Fills the eighth of a `coarse` brick that the `fine` level's `brick` covers.
pub fn shrink(dtype: DataType, [fine, coarse]: [&Grid; 2], brick: Triple, from: &[u8], to: &mut [u8]) {
    let rounding = if dtype == DataType::F32 { 0.0 } else { 0.5 };
    with_element!(dtype, T => {
        let read = |bytes| f64::from(T::from_ne_bytes(bytes));
        take_means([fine, coarse], brick, from, to, read, |mean| ((mean + rounding) as T).to_ne_bytes())
    });
}

fn take_means<const N: usize>(
    [fine, coarse]: [&Grid; 2],
    brick: Triple,
    from: &[u8],
    to: &mut [u8],
    read: impl Fn([u8; N]) -> f64,
    write: impl Fn(f64) -> [u8; N],
) {
    let (from, to) = (from.as_chunks().0, to.as_chunks_mut().0);
    let [planes, lines, columns] = fine.filled(brick);
    let corner: Triple = from_fn(|axis| brick[axis] % 2 * fine.brick[axis] / 2);
    // A last voxel without a partner counts twice, which leaves the mean as it should be.
    let pair = |index: usize, length: usize| [2 * index, (2 * index + 1).min(length - 1)];
    for plane in 0..planes.div_ceil(2) {
        for line in 0..lines.div_ceil(2) {
            let ([near, far], [upper, lower]) = (pair(plane, planes), pair(line, lines));
            let sources = [[near, upper], [near, lower], [far, upper], [far, lower]]
                .map(|[plane, line]| &from[number([plane, line, 0], fine.brick)..][..columns]);
            let start = number([corner[0] + plane, corner[1] + line, corner[2]], coarse.brick);
            for (column, mean) in to[start..][..columns.div_ceil(2)].iter_mut().enumerate() {
                let [left, right] = pair(column, columns);
                *mean = write(sources.iter().map(|line| read(line[left]) + read(line[right])).sum::<f64>() / 8.0);
            }
        }
    }
}
