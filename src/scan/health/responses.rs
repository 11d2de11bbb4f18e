//! What each pixel gives in a few darks, flats and projections, and the runs of pixels that are bad by that.

use std::ops::Range;

use httomo_api::Result;
use ndarray::{Array2, Zip};

use super::profiles::spread;
use super::references::References;
use crate::base::chunks::runs;
use crate::scan::Opened;
use crate::scan::stack::Number;

/// The widest gap that is bridged, in pixels.
pub const WIDEST: usize = 64;
/// A pixel is dead if it sees less than this share of what both of its sides see: in projections, where
/// something dense also casts a shadow, and in flats.
const DEAD: [f32; 2] = [0.02, 0.1];
/// It is stuck if it changes by less than this share of what they do.
const STUCK: f32 = 0.05;
/// The sides of masked pixels are below a share of their value, and those of saturated ones are not. The first is for
/// up to [`FEW`] pixels in a row, where a mistake does no harm.
const UNSATURATED: [f32; 2] = [0.93, 0.75];
const FEW: usize = 3;
/// The frames that are looked at in full.
const DARKS: usize = 3;
pub const FLATS: usize = 6;
const VIEWS: usize = 6;

/// Of a pixel, or of a whole row.
#[derive(Clone, Copy)]
pub struct Response {
    /// The least and the most light that it sees, less the dark: in the flats, or else in the projections.
    pub light: [f32; 2],
    /// The least and the most that the projections hold. NaN if they are too few to show a change.
    pub views: [f32; 2],
    /// The value that it always holds, if that marks a pixel as masked.
    pub marker: Option<f32>,
    /// Whether that cannot be saturation.
    is_masked: bool,
}

/// Why pixels are bad.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    /// This is no flaw where the sample is what is bright.
    Dark,
    MaskedOrStuck,
}

/// Whether detectors store this value in a masked pixel: the largest integer of some bits, -1 or -2.
pub fn is_marker(value: f32, number: Number) -> bool {
    let is_largest = || (value + 1.0).to_bits() << 9 == 0;
    let least = if number == Number::U8 { 255.0 } else { 4095.0 };
    !value.is_finite() || value == -1.0 || value == -2.0 || (value >= least && is_largest())
}

/// Visits each of the detector's `rows`.
pub fn read(
    opened: &Opened,
    references: &References,
    rows: Range<usize>,
    mut visit: impl FnMut(usize, &[Response]),
) -> Result<()> {
    let (fields, stack) = (&opened.fields, opened.stack.as_ref());
    let shape = [rows.len(), fields.crop.columns.len()];
    let mean = |stack, frames: &[usize], most| {
        (!frames.is_empty()).then(|| fields.mean(stack, &spread(frames, most), rows.clone()))
    };
    let dark = mean(fields.dark.stack.as_ref(), &references.darks, DARKS).transpose()?;
    let flat = mean(fields.flat.stack.as_ref(), &references.flats, FLATS).transpose()?;
    let (mut low, mut high) = (Array2::from_elem(shape, f32::NAN), Array2::from_elem(shape, f32::NAN));
    // Frames that are compressed together are decoded together.
    let depth = Some(stack.form().unit[0]).filter(|&depth| depth > VIEWS).unwrap_or(usize::MAX);
    for frame in spread(&opened.frames[..depth.min(opened.frames.len())], VIEWS) {
        Zip::from(&mut low).and(&mut high).and(&fields.mean(stack, &[frame], rows.clone())?).for_each(
            |low, high, &value| {
                if value.is_finite() {
                    (*low, *high) = (low.min(value), high.max(value));
                }
            },
        );
    }
    let (number, shows_change) = (stack.form().sample.number, opened.frames.len() >= VIEWS);
    let mut line = Vec::with_capacity(shape[1]);
    for (index, row) in rows.enumerate() {
        let [dark, flat] = [&dark, &flat].map(|field| field.as_ref().map(|field| field.row(index)));
        let respond = |(column, (&low, &high)): (usize, (&f32, &f32))| {
            let (dark, flat) = (dark.map_or(fields.dark.otherwise, |dark| dark[column]), flat.map(|flat| flat[column]));
            let is_broken = !(high + flat.unwrap_or(0.0) - dark).is_finite();
            let always = if low == high && (shows_change || flat == Some(high)) { Some(high) } else { flat };
            let marker = if is_broken { Some(f32::NAN) } else { always.filter(|&value| is_marker(value, number)) };
            Response {
                light: flat.map_or([low, high], |flat| [flat; 2]).map(|light| light - dark),
                views: if shows_change { [low, high] } else { [f32::NAN; 2] },
                marker,
                is_masked: is_broken || marker.is_some_and(|marker| marker < 0.0 || marker == dark),
            }
        };
        line.clear();
        line.extend(low.row(index).into_iter().zip(high.row(index)).enumerate().map(respond));
        visit(row, &line);
    }
    Ok(())
}

impl Response {
    /// A row as if it were one pixel.
    pub fn of_row(line: &[Self]) -> Self {
        let marked = line.iter().filter(|pixel| pixel.marker.is_some());
        if marked.clone().count() * 10 > line.len() * 9 {
            return marked.copied().min_by_key(|pixel| pixel.is_masked).unwrap_or(line[0]);
        }
        let (mut sums, mut count) = ([0.0; 4], 0.0);
        for Self { light, views, .. } in line.iter().filter(|pixel| pixel.marker.is_none()) {
            sums = [sums[0] + light[0], sums[1] + light[1], sums[2] + views[0], sums[3] + views[1]];
            count += 1.0;
        }
        let [a, b, c, d] = sums.map(|sum| sum / count);
        Self { light: [a, b], views: [c, d], marker: None, is_masked: false }
    }

    fn change(&self) -> f32 {
        self.views[1] - self.views[0]
    }

    /// Whether it hardly changes, at a value that a changing neighbour never comes near.
    fn is_stuck_beside(&self, side: &Self) -> bool {
        let distance = (side.views[0] - self.views[1]).max(self.views[0] - side.views[1]);
        self.change() < STUCK * side.change() && distance > side.change() / 4.0
    }
}

/// How a line is judged.
#[derive(Clone, Copy)]
pub struct Judge {
    /// The least light that the sides of a dead pixel must see.
    pub least_side: f32,
    pub has_flats: bool,
}

impl Judge {
    /// The runs of bad pixels that can be bridged, in order. A good pixel lies beside each.
    pub fn bad_runs(self, line: &[Response]) -> Vec<(Range<usize>, Flaw)> {
        let mut flaws = vec![None; line.len()];
        self.find_masked(line, &mut flaws);
        self.find_stuck(line, &mut flaws);
        self.find_dead(line, &mut flaws);
        let bad = runs((0..line.len()).filter(|&index| flaws[index].is_some())).into_iter();
        let flaw = |run: &Range<usize>| {
            if flaws[run.clone()].contains(&Some(Flaw::Dark)) { Flaw::Dark } else { Flaw::MaskedOrStuck }
        };
        bad.filter(|run| run.len() < line.len()).map(|run| (run.clone(), flaw(&run))).collect()
    }

    fn find_masked(self, line: &[Response], flaws: &mut [Option<Flaw>]) {
        for run in runs((0..line.len()).filter(|&index| line[index].marker.is_some())) {
            let (first, share) = (line[run.start], UNSATURATED[usize::from(run.len() > FEW)]);
            let mut sides = run.start.checked_sub(1).into_iter().chain([run.end]).filter_map(|index| line.get(index));
            let level =
                |side: &Response| if self.has_flats { side.light[0] } else { side.views[usize::from(run.len() > FEW)] };
            let stands_out = sides.all(|side| first.marker.is_some_and(|marker| level(side) < share * marker));
            if run.len() <= WIDEST && (first.is_masked || stands_out) {
                flaws[run].fill(Some(Flaw::MaskedOrStuck));
            }
        }
    }

    fn find_stuck(self, line: &[Response], flaws: &mut [Option<Flaw>]) {
        // With sound flats, a pixel that changes at all may lie behind something opaque.
        let is_stuck = |index: usize, side: usize| {
            (!self.has_flats || line[index].change() == 0.0) && line[index].is_stuck_beside(&line[side])
        };
        let mut start = 1;
        while start < line.len() {
            let end = (start..line.len().min(start + WIDEST + 1)).find(|&index| !is_stuck(index, start - 1));
            if let Some(end) = end.filter(|&end| (start..end).all(|index| is_stuck(index, end))) {
                flaws[start..end].fill(Some(Flaw::MaskedOrStuck));
            }
            start = end.unwrap_or(start) + 1;
        }
    }

    fn find_dead(self, line: &[Response], flaws: &mut [Option<Flaw>]) {
        // The last three good pixels. Their median is not misled by a hot one.
        let (mut before, mut index): ([f32; 3], _) = ([line.first().map_or(0.0, |first| first.light[0]); 3], 1);
        while index < line.len() {
            let [a, b, c] = before;
            let left = a.max(b).min(a.min(b).max(c));
            let share = DEAD[usize::from(self.has_flats)];
            let is_dark = |index: usize, side: f32| flaws[index].is_some() || line[index].light[1] < share * side;
            let end = if left > self.least_side {
                (index..line.len()).find(|&index| !is_dark(index, left))
            } else {
                Some(index)
            };
            let Some(end) = end else { break };
            if end == index {
                (before, index) = ([b, c, line[index].light[0]], index + 1);
                continue;
            }
            let after = (end..line.len().min(end + 3)).filter(|&index| flaws[index].is_none());
            let right = after.map(|index| line[index].light[0]).fold(0.0, f32::max);
            // In projections, the shadow of something dense deepens over several pixels.
            let is_abrupt = self.has_flats || (c > left / 2.0 && line[end].light[0] > right / 2.0);
            if end - index <= WIDEST
                && right > self.least_side
                && is_abrupt
                && (index..end).all(|index| is_dark(index, right))
            {
                flaws[index..end].iter_mut().for_each(|flaw| *flaw = flaw.or(Some(Flaw::Dark)));
            } else {
                before = [line[end].light[0]; 3];
            }
            index = end;
        }
    }
}
