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

    /// The runs of its lines that a block wants: one, unless the block has only part of each slice.
    pub fn runs_in(&self, place: &Place) -> impl Iterator<Item = Range<usize>> {
        let (common, along) = (self.within(&Self::of(place)), self.pattern.other().axis());
        let has_whole_slices = common.extent[along] == self.extent[along];
        let length = if has_whole_slices { common.lines() } else { common.extent[along].len() };
        (0..common.lines()).step_by(length.max(1)).map(move |line| {
            let first = self.number(common.position(line)).unwrap_or_default();
            first..first + length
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

    /// For each of `lines` that a block has, its byte offset among `lines` and in the block.
    fn matches(&self, lines: Range<usize>, place: &Place) -> (usize, impl Iterator<Item = (usize, usize)>) {
        let (block, line_bytes) = (Self::of(place), place.whole[2] * place.dtype.size());
        let offsets = move |(index, line)| Some((index * line_bytes, block.number(self.position(line))? * line_bytes));
        (line_bytes, lines.enumerate().filter_map(offsets))
    }

    /// Copies some of its lines out of a block that has them.
    pub fn pack(&self, lines: Range<usize>, block: &Block<'_>, piece: &mut [u8]) {
        let (length, matches) = self.matches(lines, &block.place);
        matches.for_each(|(to, from)| piece[to..][..length].copy_from_slice(&block.bytes()[from..][..length]));
    }

    /// Copies those of `lines` that a block wants into it, and marks the block's lines as `filled`.
    pub fn unpack(&self, lines: Range<usize>, piece: &[u8], place: &Place, block: &mut [u8], filled: &mut [bool]) {
        let (length, matches) = self.matches(lines, place);
        for (from, to) in matches {
            block[to..][..length].copy_from_slice(&piece[from..][..length]);
            filled[to / length] = true;
        }
    }
}
