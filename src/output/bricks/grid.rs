//! How an array is cut into bricks, which are its HDF5 or Zarr chunks.

use std::array::from_fn;

/// A position, or a size, on the three stored axes.
pub type Triple = [usize; 3];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    pub shape: Triple,
    /// The shape of a brick. Those at the far ends are padded to it with zeros.
    pub brick: Triple,
    pub value_bytes: usize,
}

impl Grid {
    /// Bricks are no longer than the array.
    pub fn new(shape: Triple, brick: Triple, value_bytes: usize) -> Self {
        Self { shape, brick: from_fn(|axis| brick[axis].min(shape[axis])), value_bytes }
    }

    /// The number of bricks along each axis.
    pub fn counts(&self) -> Triple {
        from_fn(|axis| self.shape[axis].div_ceil(self.brick[axis]))
    }

    pub fn brick_bytes(&self) -> usize {
        self.brick.iter().product::<usize>() * self.value_bytes
    }

    /// The size of all the bricks.
    pub fn bytes(&self) -> usize {
        self.counts().iter().product::<usize>() * self.brick_bytes()
    }

    /// The position of a brick's first value.
    pub fn origin(&self, brick: Triple) -> Triple {
        from_fn(|axis| brick[axis] * self.brick[axis])
    }

    /// The shape of the part of a brick that lies within the array.
    pub fn filled(&self, brick: Triple) -> Triple {
        extent(brick, self.brick, self.shape)
    }
}

/// The place of a position in row-major order.
pub fn number(position: Triple, counts: Triple) -> usize {
    (position[0] * counts[1] + position[1]) * counts[2] + position[2]
}

/// The inverse of [`number`].
pub fn position(number: usize, counts: Triple) -> Triple {
    [number / (counts[1] * counts[2]), number / counts[2] % counts[1], number % counts[2]]
}

/// The shape of what lies within `counts` of one group of `size`.
pub fn extent(group: Triple, size: Triple, counts: Triple) -> Triple {
    from_fn(|axis| size[axis].min(counts[axis] - group[axis] * size[axis]))
}

/// In row-major order, the positions within `counts` that make up one group of `size`.
pub fn members(group: Triple, size: Triple, counts: Triple) -> impl Iterator<Item = Triple> {
    let first: Triple = from_fn(|axis| group[axis] * size[axis]);
    let extent = extent(group, size, counts);
    (0..extent.iter().product()).map(move |member| from_fn(|axis| first[axis] + position(member, extent)[axis]))
}
