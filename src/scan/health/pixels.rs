//! Pixels and rows that are dead or masked, and the borders that the beam does not reach.

use std::ops::Range;

use httomo_api::Result;

use super::references::References;
use super::responses::{self, FLATS, Flaw, Judge, Response, WIDEST};
use crate::base::chunks::runs;
use crate::scan::Opened;
use crate::scan::stack::{Crop, Lines, Number};

/// A pixel is unlit below this share of the beam. Without flats, a dense part of the sample may be as dark as the first.
const UNLIT: f32 = 0.02;
const UNLIT_WITHOUT_FLATS: f32 = 0.01;
/// A beam counts only if it is this many times the noise of the mean flat.
const CLEAR_BEAM: f64 = 6.0;
/// The rows that are read at once, unless more are decoded together.
const BAND: usize = 16;

/// Rows count on the detector, and columns within the preview.
pub struct PixelMap {
    /// The pixels that were looked at.
    pub crop: Crop,
    /// Runs of bad pixels, in order, with their rows.
    pub bad: Vec<(usize, Range<usize>, Flaw)>,
    /// Runs of rows that are bad as a whole. A good row lies on both sides of each.
    pub dead_rows: Vec<(Range<usize>, Flaw)>,
    /// The rows from the first to the last that the beam reaches.
    pub lit_rows: Range<usize>,
    /// The same of the columns, for each row.
    pub lit_columns: Vec<Range<usize>>,
    /// How many more pixels are unlit, in areas too wide to bridge.
    pub unlit: usize,
    /// Whether the first or the last row is dark or masked, so that only rows beyond can tell a gap from a border.
    pub ends_badly: bool,
}

fn band(opened: &Opened) -> usize {
    let stacks = [&opened.stack, &opened.fields.dark.stack, &opened.fields.flat.stack];
    let unit = stacks.into_iter().map(|stack| stack.form().unit[1]).max().unwrap_or(1);
    BAND.next_multiple_of(unit)
}

/// The most that [`PixelMap::find`] allocates, unless a great many pixels are bad.
pub fn bytes(opened: &Opened) -> usize {
    let [rows, columns] = opened.fields.crop.shape();
    // Four images of a band, and the mean of one more with its sums and its values.
    let line = columns * (8 * size_of::<f32>() + opened.stack.form().cost.per_value) + Lines::OVERHEAD;
    band(opened).min(rows) * line + (rows + columns) * 2 * size_of::<Response>()
}

impl PixelMap {
    pub fn find(opened: &Opened, references: &References) -> Result<Self> {
        let (crop, band) = (opened.fields.crop.clone(), band(opened));
        let (has_flats, beam) = (!references.flats.is_empty(), references.beam as f32);
        let least_side = match has_flats {
            true => (CLEAR_BEAM * references.roughness / (references.flats.len().min(FLATS) as f64).sqrt()) as f32,
            false => UNLIT * beam,
        };
        let is_integer = ![Number::F16, Number::F32, Number::F64].contains(&opened.stack.form().sample.number);
        let judge = Judge { least_side: least_side.max(if is_integer { 2.0 } else { 0.0 }), has_flats };
        let share = if has_flats { UNLIT } else { UNLIT_WITHOUT_FLATS };
        let unlit = if beam > judge.least_side { share * beam } else { f32::NEG_INFINITY };

        let survey = |&start: &usize| {
            let mut found = Vec::new();
            responses::read(
                opened,
                references,
                start.max(crop.rows.start)..crop.rows.end.min(start + band),
                |row, line| {
                    let count_unlit =
                        |pixels: &[Response]| pixels.iter().filter(|pixel| pixel.light[1] < unlit).count();
                    let (lit, mut count, mut bad) = (lit_range(line, unlit), count_unlit(line), Vec::new());
                    for (run, flaw) in judge.bad_runs(&line[lit.clone()]) {
                        let run = run.start + lit.start..run.end + lit.start;
                        count -= count_unlit(&line[run.clone()]);
                        bad.push((row, run, flaw));
                    }
                    found.push((bad, lit, Response::of_row(line), count));
                },
            )?;
            Ok(found)
        };
        let starts: Vec<usize> = (crop.rows.start / band * band..crop.rows.end).step_by(band).collect();
        let (bad, lit_columns, rows, unlit_counts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            super::share(&starts, survey)?.into_iter().flatten().collect();
        let bad = bad.into_iter().flatten().collect();
        let is_bad =
            |row: &Response| row.marker.is_some() || row.light[1] <= unlit.max(0.0) || row.views[0] == row.views[1];
        let ends_badly = [rows.first(), rows.last()].into_iter().flatten().any(is_bad) || unlit == f32::NEG_INFINITY;
        let lit_rows = crop.rows.clone();
        let mut map = Self { crop, bad, dead_rows: Vec::new(), lit_rows, lit_columns, unlit: 0, ends_badly };
        map.add_rows(&rows, &unlit_counts, unlit, judge);
        Ok(map)
    }

    /// `unlit_counts` are of the unlit pixels of each row that are not yet listed as bad.
    fn add_rows(&mut self, rows: &[Response], unlit_counts: &[usize], unlit: f32, judge: Judge) {
        let (first, columns) = (self.crop.rows.start, self.crop.columns.len());
        let is_lit = |&index: &usize| {
            !self.lit_columns[index].is_empty() && (rows[index].light[1] >= unlit || rows[index].marker.is_some())
        };
        let lit = (0..rows.len()).find(is_lit).zip((0..rows.len()).rfind(is_lit));
        let lit = lit.map_or(0..rows.len(), |(first, last)| first..last + 1);
        let mut flaws = vec![None; rows.len()];
        for run in partly_dead(&unlit_counts[lit.clone()], columns) {
            flaws[lit.start + run.start..lit.start + run.end].fill(Some(Flaw::Dark));
        }
        for (run, flaw) in
            judge.bad_runs(&rows[lit.clone()]).into_iter().filter(|(run, _)| run.start > 0 && run.end < lit.len())
        {
            flaws[lit.start + run.start..lit.start + run.end].fill(Some(flaw));
        }
        for (index, lit_columns) in self.lit_columns.iter_mut().enumerate() {
            // Without flats, a dark area may be the sample.
            if lit.contains(&index) && flaws[index].is_none() && judge.has_flats {
                let borders = if Range::is_empty(lit_columns) { 0 } else { columns - lit_columns.len() };
                self.unlit += unlit_counts[index].saturating_sub(borders);
            }
            if Range::is_empty(lit_columns) || flaws[index].is_some() {
                *lit_columns = 0..columns;
            }
        }
        self.bad.retain(|(row, ..)| lit.contains(&(row - first)) && flaws[row - first].is_none());
        let dead = runs((0..rows.len()).filter(|&index| flaws[index].is_some())).into_iter();
        self.dead_rows = dead.filter_map(|run| Some((first + run.start..first + run.end, flaws[run.start]?))).collect();
        self.lit_rows = first + lit.start..first + lit.end;
    }

    /// The bad pixels of a row that is not dead as a whole.
    pub fn runs_in(&self, row: usize) -> impl Iterator<Item = Range<usize>> {
        let from = &self.bad[self.bad.partition_point(|run| run.0 < row)..];
        from.iter().take_while(move |run| run.0 == row).map(|run| run.1.clone())
    }

    /// The bad pixels of any row.
    pub fn bad_in(&self, row: usize) -> impl Iterator<Item = Range<usize>> {
        let is_dead = self.dead_rows.iter().any(|(rows, _)| rows.contains(&row));
        self.runs_in(row).chain(is_dead.then(|| 0..self.crop.columns.len()))
    }

    /// Empty in an unlit row.
    pub fn lit_columns(&self, row: usize) -> Range<usize> {
        if self.lit_rows.contains(&row) { self.lit_columns[row - self.crop.rows.start].clone() } else { 0..0 }
    }

    pub fn forget_borders(&mut self) {
        self.lit_rows = self.crop.rows.clone();
        self.lit_columns.fill(0..self.crop.columns.len());
    }

    /// For values in which darkness is no fault.
    pub fn forget_darkness(&mut self) {
        self.forget_borders();
        self.bad.retain(|(.., flaw)| *flaw != Flaw::Dark);
        self.dead_rows.retain(|(_, flaw)| *flaw != Flaw::Dark);
    }
}

/// From the first to the last three pixels in a row that have beam. A hot pixel in a border is not three.
fn lit_range(line: &[Response], unlit: f32) -> Range<usize> {
    let is_lit = |pixel: &Response| pixel.light[1] >= unlit || pixel.marker.is_some();
    let width = line.len().min(3);
    let windows = || line.windows(width).map(|pixels| pixels.iter().all(is_lit));
    let Some((first, last)) = windows().position(|lit| lit).zip(windows().rposition(|lit| lit)) else { return 0..0 };
    // What lies between a lit end and those three is not a border, but a bad pixel.
    let start = if is_lit(&line[0]) && first < 2 * width { 0 } else { first };
    let end = if is_lit(&line[line.len() - 1]) && line.len() - last < 3 * width { line.len() } else { last + width };
    start..end
}

/// The runs of rows that have far more unlit pixels than the rows on both sides, as when one module has dead rows.
fn partly_dead(unlit_counts: &[usize], columns: usize) -> Vec<Range<usize>> {
    let (mut found, mut start, step) = (Vec::new(), 1, (columns / 32).max(8));
    while start < unlit_counts.len() {
        let is_worse = |index: usize, side: usize| unlit_counts[index] > unlit_counts[side] + step;
        let end = (start..unlit_counts.len().min(start + WIDEST + 1)).find(|&index| !is_worse(index, start - 1));
        found.extend(
            end.filter(|&end| end > start && (start..end).all(|index| is_worse(index, end))).map(|end| start..end),
        );
        start = end.unwrap_or(start) + 1;
    }
    found
}
