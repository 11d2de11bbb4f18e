//! What lies past the ends of an axis.

/// A rule for reading outside `a b c`, by NumPy's name for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Boundary {
    /// `a a | a b c | c c`
    Edge,
    /// `b a | a b c | c b`
    Symmetric,
    /// `c b | a b c | b a`
    Reflect,
    /// `b c | a b c | a b`
    Wrap,
}

impl Boundary {
    /// The index that stands for `index`, however far outside, on an axis of `len` (at least 1).
    #[inline]
    pub fn index(self, index: isize, len: usize) -> usize {
        let len = len as isize;
        if (0..len).contains(&index) {
            return index as usize;
        }
        let folded = match self {
            Self::Edge => index.clamp(0, len - 1),
            Self::Symmetric => {
                let phase = index.rem_euclid(2 * len);
                phase.min(2 * len - 1 - phase)
            }
            Self::Reflect => {
                let period = (2 * len - 2).max(1);
                let phase = index.rem_euclid(period);
                phase.min(period - phase)
            }
            Self::Wrap => index.rem_euclid(len),
        };
        folded as usize
    }

    /// Copies `line` to `padded[left..]` and fills what remains on both sides.
    #[inline]
    pub fn pad<T: Copy>(self, line: &[T], left: usize, padded: &mut [T]) {
        let end = left + line.len();
        padded[left..end].copy_from_slice(line);
        for at in (0..left).chain(end..padded.len()) {
            padded[at] = line[self.index(at as isize - left as isize, line.len())];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Boundary::*;

    #[test]
    fn pads_as_numpy_does() {
        for (boundary, expected) in
            [(Edge, b"aaaaabccccc"), (Symmetric, b"ccbaabccbaa"), (Reflect, b"abcbabcbabc"), (Wrap, b"cabcabcabca")]
        {
            let mut padded = [0; 11];
            boundary.pad(b"abc", 4, &mut padded);
            assert_eq!(&padded, expected, "{boundary:?}");
            assert_eq!(boundary.index(-3, 1), 0);
        }
    }
}
