//! Boxes of whole lines, and copying them between blocks of either pattern.

use std::ops::Range;

use httomo_api::{Block, Pattern, Place};

/// Some angles of some rows. Its lines are numbered slice by slice in its pattern.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tile {
    pattern: Pattern,
    /// By axis.
    extent: [Range<usize>; 2],
}

impl Tile {
    fn of(place: &Place) -> Self {
        let mut extent = [0..place.whole[0], 0..place.whole[1]];
        extent[place.pattern.axis()] = place.slices.clone();
        Self { pattern: place.pattern, extent }
    }

    /// What two blocks have in common, in the pattern of the first.
    pub fn overlap(first: &Place, second: &Place) -> Self {
        Self::of(first).within(&Self::of(second))
    }

    fn within(&self, other: &Self) -> Self {
        let common = |axis: usize| {
            let start = self.extent[axis].start.max(other.extent[axis].start);
            start..self.extent[axis].end.min(other.extent[axis].end).max(start)
        };
        Self { pattern: self.pattern, extent: [common(0), common(1)] }
    }

    pub fn lines(&self) -> usize {
        self.extent[0].len() * self.extent[1].len()
    }

    /// Its slices in its own pattern.
    pub fn slices(&self) -> &Range<usize> {
        &self.extent[self.pattern.axis()]
    }

    /// The runs of its lines that lie in one slice, each as its first line here and its lines in that slice. There is
    /// one run at most, unless the slice is of the other pattern.
    pub fn runs_in(&self, pattern: Pattern, slice: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let along = self.extent[pattern.other().axis()].clone();
        let length = if pattern == self.pattern { along.len().max(1) } else { 1 };
        along.step_by(length).map_while(move |line| {
            let [angle, row, _] = pattern.arrange([slice, line, 0]);
            Some((self.number([angle, row])?, line..line + length))
        })
    }

    /// The `[angle, row]` of a line.
    fn position(&self, line: usize) -> [usize; 2] {
        let (cut, along) = (self.pattern.axis(), self.pattern.other().axis());
        let mut position = [0; 2];
        position[cut] = self.extent[cut].start + line / self.extent[along].len();
        position[along] = self.extent[along].start + line % self.extent[along].len();
        position
    }

    fn number(&self, position: [usize; 2]) -> Option<usize> {
        let (cut, along) = (self.pattern.axis(), self.pattern.other().axis());
        let from_start =
            |axis: usize| self.extent[axis].contains(&position[axis]).then(|| position[axis] - self.extent[axis].start);
        Some(from_start(cut)? * self.extent[along].len() + from_start(along)?)
    }

    /// Fills `piece` with its lines from `first` on, out of a block that has them.
    pub fn pack(&self, first: usize, block: &Block<'_>, piece: &mut [u8]) {
        let (source, line_bytes) = (Self::of(&block.place), block.place.whole[2] * block.place.dtype.size());
        for (line, to) in (first..).zip(piece.chunks_exact_mut(line_bytes)) {
            if let Some(from) = source.number(self.position(line)) {
                to.copy_from_slice(&block.bytes()[from * line_bytes..][..line_bytes]);
            }
        }
    }
}
