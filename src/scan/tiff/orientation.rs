//! TIFF's `Orientation`: how the stored rows and columns lie in the image.

/// What turns a stored box into a part of the image.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Orientation {
    is_transposed: bool,
    /// Whether the image's rows, and its columns, are then in reverse order.
    is_reversed: [bool; 2],
}

impl Orientation {
    /// From the tag's value. Cameras write others than 1 to 8 for one that is not known.
    pub fn new(code: u16) -> Self {
        let index = usize::from(code.saturating_sub(1));
        let is_reversed = [[false, false], [false, true], [true, true], [true, false]][index % 4];
        if index < 8 { Self { is_transposed: index >= 4, is_reversed } } else { Self::default() }
    }

    pub fn is_as_stored(self) -> bool {
        self == Self::default()
    }

    /// Completes "TIFF".
    pub fn remark(self) -> &'static str {
        if self.is_as_stored() { "" } else { " (turned or mirrored by its Orientation)" }
    }

    /// From the stored order of the axes to the image's, or back.
    pub fn arrange(self, [first, second]: [usize; 2]) -> [usize; 2] {
        if self.is_transposed { [second, first] } else { [first, second] }
    }

    /// Where a stored box starts in the image. All three arguments are in the stored order.
    pub fn origin(self, origin: [usize; 2], shape: [usize; 2], whole: [usize; 2]) -> [usize; 2] {
        let [origin, shape, whole] = [origin, shape, whole].map(|pair| self.arrange(pair));
        [0, 1].map(|axis| if self.is_reversed[axis] { whole[axis] - origin[axis] - shape[axis] } else { origin[axis] })
    }

    /// Fills `to` with a stored box as the image has it. Its stored rows are `stride` values of `size` bytes apart.
    pub fn apply(self, from: &[u8], shape: [usize; 2], stride: usize, size: usize, to: &mut [u8]) {
        let shape = self.arrange(shape);
        let source = |axis: usize, index: usize| if self.is_reversed[axis] { shape[axis] - 1 - index } else { index };
        for (row, line) in to.chunks_exact_mut(shape[1] * size).enumerate() {
            for (column, value) in line.chunks_exact_mut(size).enumerate() {
                let [down, across] = self.arrange([source(0, row), source(1, column)]);
                value.copy_from_slice(&from[(down * stride + across) * size..][..size]);
            }
        }
    }
}
