use std::fmt;
use std::ops::Range;

use ndarray::{ArrayView3, ArrayViewMut3};

use crate::{DataType, Element, Error, Result};

/// The axis of `[angle, row, column]` that a dataset is cut along.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// Axis 0: a slice is `[row, column]`.
    Projection,
    /// Axis 1: a slice is `[angle, column]`.
    Sinogram,
}

impl Pattern {
    /// Both patterns, in the order of their axes.
    pub const ALL: [Self; 2] = [Self::Projection, Self::Sinogram];

    /// The axis that is cut.
    pub const fn axis(self) -> usize {
        self as usize
    }

    /// The pattern whose slices cross this one's.
    pub const fn other(self) -> Self {
        match self {
            Self::Projection => Self::Sinogram,
            Self::Sinogram => Self::Projection,
        }
    }

    /// Turns `[angle, row, column]` into `[slice, line, column]`, and back.
    pub const fn arrange(self, [angle, row, column]: [usize; 3]) -> [usize; 3] {
        match self {
            Self::Projection => [angle, row, column],
            Self::Sinogram => [row, angle, column],
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Projection => "projection",
            Self::Sinogram => "sinogram",
        })
    }
}

/// Where a block lies in its dataset. Its memory holds one whole slice after another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// The shape of the whole dataset, `[angle, row, column]`.
    pub whole: [usize; 3],
    /// The type of its values.
    pub dtype: DataType,
    /// How it is cut.
    pub pattern: Pattern,
    /// The slices in the block, counted in the whole dataset.
    pub slices: Range<usize>,
}

impl Place {
    /// `[line, column]`: the shape of one slice.
    pub fn slice_shape(&self) -> [usize; 2] {
        let [_, lines, columns] = self.pattern.arrange(self.whole);
        [lines, columns]
    }

    /// The size of one slice.
    pub fn slice_bytes(&self) -> usize {
        self.slice_shape().iter().product::<usize>() * self.dtype.size()
    }

    /// The size of the block.
    pub fn bytes(&self) -> usize {
        self.slices.len() * self.slice_bytes()
    }

    /// Other slices of the same dataset.
    pub fn at(&self, slices: Range<usize>) -> Self {
        Self { slices, ..*self }
    }

    /// The block with its halo: real neighbours only, so it stops at the ends of the dataset.
    pub fn with_halo(&self, halo: usize) -> Self {
        if self.slices.is_empty() {
            return self.clone();
        }
        let end = self.slices.end.saturating_add(halo).min(self.whole[self.pattern.axis()]);
        self.at(self.slices.start.saturating_sub(halo)..end)
    }

    fn stack_shape<T: Element>(&self) -> Result<[usize; 3]> {
        if T::TYPE != self.dtype {
            return Err(Error::new(format!("a block of {} was taken for {}", self.dtype, T::TYPE)));
        }
        let [lines, columns] = self.slice_shape();
        Ok([self.slices.len(), lines, columns])
    }

    fn byte_range(&self, slices: &Range<usize>) -> Result<Range<usize>> {
        if slices.start < self.slices.start || slices.end > self.slices.end || slices.start > slices.end {
            return Err(Error::new(format!("slices {slices:?} are not within the block's {:?}", self.slices)));
        }
        let offset = |slice| (slice - self.slices.start) * self.slice_bytes();
        Ok(offset(slices.start)..offset(slices.end))
    }
}

fn misfit(cause: impl fmt::Display) -> Error {
    Error::new(format!("a block's memory does not fit its shape: {cause}"))
}

/// Slices to read.
#[derive(Debug, Clone)]
pub struct Block<'a> {
    /// Where they lie. A map's input includes its halo: the slices that the output lacks.
    pub place: Place,
    bytes: &'a [u8],
}

impl<'a> Block<'a> {
    /// A block at the start of `memory`.
    pub fn new(place: Place, memory: &'a [u8]) -> Result<Self> {
        let bytes = memory.get(..place.bytes()).ok_or_else(|| misfit("too short"))?;
        Ok(Self { place, bytes })
    }

    /// The memory.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The values in memory order.
    pub fn values<T: Element>(&self) -> Result<&'a [T]> {
        self.place.stack_shape::<T>()?;
        bytemuck::try_cast_slice(self.bytes).map_err(misfit)
    }

    /// The values as a contiguous `[slice, line, column]`.
    pub fn stack<T: Element>(&self) -> Result<ArrayView3<'a, T>> {
        ArrayView3::from_shape(self.place.stack_shape::<T>()?, self.values()?).map_err(misfit)
    }

    /// The values as `[angle, row, column]` in either pattern. Each line is contiguous.
    pub fn view<T: Element>(&self) -> Result<ArrayView3<'a, T>> {
        Ok(self.stack()?.permuted_axes(self.place.pattern.arrange([0, 1, 2])))
    }

    /// Some of the slices, counted in the whole dataset.
    pub fn part(&self, slices: Range<usize>) -> Result<Self> {
        let bytes = &self.bytes[self.place.byte_range(&slices)?];
        Ok(Self { place: self.place.at(slices), bytes })
    }
}

/// Slices to fill. The memory is reused, so every value must be written.
#[derive(Debug)]
pub struct BlockMut<'a> {
    /// Where they lie.
    pub place: Place,
    bytes: &'a mut [u8],
}

impl<'a> BlockMut<'a> {
    /// A block at the start of `memory`.
    pub fn new(place: Place, memory: &'a mut [u8]) -> Result<Self> {
        let bytes = memory.get_mut(..place.bytes()).ok_or_else(|| misfit("too short"))?;
        Ok(Self { place, bytes })
    }

    /// The memory.
    pub fn bytes(self) -> &'a mut [u8] {
        self.bytes
    }

    /// The values in memory order.
    pub fn values<T: Element>(self) -> Result<&'a mut [T]> {
        self.place.stack_shape::<T>()?;
        bytemuck::try_cast_slice_mut(self.bytes).map_err(misfit)
    }

    /// The values as a contiguous `[slice, line, column]`.
    pub fn stack<T: Element>(self) -> Result<ArrayViewMut3<'a, T>> {
        ArrayViewMut3::from_shape(self.place.stack_shape::<T>()?, self.values()?).map_err(misfit)
    }

    /// The values as `[angle, row, column]` in either pattern. Each line is contiguous.
    pub fn view<T: Element>(self) -> Result<ArrayViewMut3<'a, T>> {
        let axes = self.place.pattern.arrange([0, 1, 2]);
        Ok(self.stack()?.permuted_axes(axes))
    }
}
