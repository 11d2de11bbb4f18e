//! A stack made of parts of others.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Arc;

use httomo_api::{Error, Pattern, Result};
use rayon::prelude::*;

use super::{Area, Cost, Crop, Form, Gap, Number, Pick, Sample, Selection, Stack, Storage, Target};

/// About what a part and the description of its source take.
const PART_BYTES: usize = 1 << 10;

/// Consecutive indices of one axis.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    /// The first in the mosaic.
    pub start: usize,
    /// The first in the source.
    pub source: usize,
    /// How many.
    pub len: usize,
}

/// What one source gives.
pub struct Part {
    /// The source, or why it cannot be had.
    pub source: Result<Arc<dyn Stack>, String>,
    /// For frames, rows and columns, each ascending on both sides.
    pub runs: [Vec<Run>; 3],
}

impl Part {
    /// From the first to the last of the mosaic's frames that it gives.
    fn frames(&self) -> Range<usize> {
        let runs = &self.runs[0];
        runs.first().zip(runs.last()).map_or(0..0, |(first, last)| first.start..last.start + last.len)
    }

    /// What is wanted of the source, once for each run of columns.
    fn selections(&self, selection: &Selection) -> Vec<Selection> {
        let picks = |axis: usize| -> Vec<Pick> {
            let moved = |run: &Run| {
                let (run, picks) = (*run, selection.within(axis, run.start..run.start + run.len));
                picks.iter().map(move |pick| Pick { from: pick.from - run.start + run.source, to: pick.to })
            };
            let (runs, wanted) = (&self.runs[axis], span(&selection.picks[axis]));
            let first = runs.partition_point(|run| run.start + run.len <= wanted.start);
            runs[first..].iter().take_while(|run| run.start < wanted.end).flat_map(moved).collect()
        };
        let frames = picks(0);
        let rows = if frames.is_empty() { Vec::new() } else { picks(1) };
        let within = |run: &Run| {
            let [start, end] =
                [run.start.max(selection.columns.start), (run.start + run.len).min(selection.columns.end)];
            (start < end && !rows.is_empty()).then(|| Selection {
                picks: [frames.clone(), rows.clone()],
                columns: start - run.start + run.source..end - run.start + run.source,
                indent: selection.indent + start - selection.columns.start,
            })
        };
        self.runs[2].iter().filter_map(within).collect()
    }
}

/// From the first pick to the last.
fn span(picks: &[Pick]) -> Range<usize> {
    picks.first().zip(picks.last()).map_or(0..0, |(first, last)| first.from..last.from + 1)
}

/// The area of a frame's selected pixels, with a scrambled weight for each place in the target. Parts that overlap here
/// and leave a hole there could add up to the plain area, but not to this.
fn weighted_area(selection: &Selection) -> u64 {
    let weight = |index: usize| BuildHasherDefault::<DefaultHasher>::default().hash_one(index);
    let rows = selection.picks[1].iter().fold(0u64, |sum, pick| sum.wrapping_add(weight(pick.to)));
    rows.wrapping_mul(weight(selection.indent + selection.columns.len()).wrapping_sub(weight(selection.indent)))
}

/// A virtual dataset, or a series of files or datasets.
pub struct Mosaic {
    /// Its maker adds what the sources cost together.
    pub form: Form,
    /// In the order of their first frames.
    parts: Vec<Part>,
    /// For each part, the end of the frames that it and those before it give.
    ends: Vec<usize>,
    fills: Vec<f32>,
}

impl Mosaic {
    /// `kind` says in a few words how it is stored. At least one source must be there.
    pub fn new(name: String, kind: &str, shape: [usize; 3], mut parts: Vec<Part>) -> Result<Self> {
        let mut seen = BTreeSet::new();
        let sources = parts.iter().filter_map(|part| part.source.as_ref().ok());
        let sources: Vec<_> = sources.filter(|source| seen.insert(Arc::as_ptr(source))).collect();
        let forms: Vec<&Form> = sources.iter().map(|source| source.form()).collect();
        let Some(first) = forms.first() else {
            let why = parts.iter().find_map(|part| part.source.as_ref().err());
            return Err(Error::new(format!("cannot read {name}: {}", why.map_or("it is empty", String::as_str))));
        };
        let alike = forms.iter().all(|form| form.sample.number == first.sample.number);
        let most = |of: fn(&Form) -> usize| forms.iter().map(|form| of(form)).max().unwrap_or(0);
        let runs: usize = parts.iter().flat_map(|part| &part.runs).map(Vec::capacity).sum();
        let form = Form {
            name,
            shape,
            sample: if alike { first.sample } else { Sample::native(Number::F32) },
            unit: [most(|form| form.unit[0]), most(|form| form.unit[1])],
            is_decoded: false,
            cost: Cost {
                fixed: forms.iter().map(|form| form.cost.fixed).sum::<usize>()
                    + parts.len() * PART_BYTES
                    + runs * size_of::<Run>(),
                per_thread: most(|form| form.cost.per_thread) + 2 * (shape[0] + shape[1]) * size_of::<Pick>(),
                per_value: 0,
            },
            storage: Storage {
                kind: format!("{kind}, of {} {} sources", forms.len(), first.storage.kind),
                ..first.storage.clone()
            },
            files: forms.iter().flat_map(|form| form.files.clone()).collect(),
        };
        let fills: BTreeSet<u32> =
            sources.iter().flat_map(|source| source.fill_values()).map(|fill| fill.to_bits()).collect();
        parts.sort_by_key(|part| part.frames().start);
        let furthest = |end: &mut usize, part: &Part| {
            *end = part.frames().end.max(*end);
            Some(*end)
        };
        let ends = parts.iter().scan(0, furthest).collect();
        Ok(Self { form, parts, ends, fills: fills.into_iter().map(f32::from_bits).collect() })
    }

    /// The parts that may give a selected frame. A read of a few frames must not visit a part for each of the others.
    fn parts_near(&self, selection: &Selection) -> &[Part] {
        let wanted = span(&selection.picks[0]);
        let parts = &self.parts[self.ends.partition_point(|&end| end <= wanted.start)..];
        &parts[..parts.partition_point(|part| part.frames().start < wanted.end)]
    }

    /// The frames of one stack after those of another. A source that cannot be had counts as one frame,
    /// unless that guess could misplace later ones.
    pub fn series(name: String, sources: Vec<Result<Arc<dyn Stack>, String>>) -> Result<Self> {
        let forms: Vec<&Form> = sources.iter().flatten().map(|source| source.form()).collect();
        let [_, rows, columns] = forms.first().map_or([0; 3], |form| form.shape);
        if let Some(odd) = forms.iter().find(|form| form.shape[1..] != [rows, columns]) {
            let (first, [_, other_rows, other_columns]) = (&forms[0].name, odd.shape);
            let message = format!("{} is {other_rows} x {other_columns}, but {first} is {rows} x {columns}", odd.name);
            return Err(Error::new(message));
        }
        let before_last = &sources[..sources.iter().rposition(Result::is_ok).unwrap_or(0)];
        if let Some(why) = before_last.iter().find_map(|source| source.as_ref().err())
            && forms.iter().any(|form| form.shape[0] > 1)
        {
            return Err(Error::new(format!("{why}, and it is not known how many frames of {name} it held")));
        }
        let mut frames = 0;
        let part = |source: Result<Arc<dyn Stack>, String>| {
            let (start, len) = (frames, source.as_ref().map_or(1, |source| source.form().shape[0]));
            frames += len;
            let runs = [(start, len), (0, rows), (0, columns)].map(|(start, len)| vec![Run { start, source: 0, len }]);
            Part { source, runs }
        };
        let parts = sources.into_iter().map(part).collect();
        Self::new(name, "a series", [frames, rows, columns], parts)
    }
}

impl Stack for Mosaic {
    fn form(&self) -> &Form {
        &self.form
    }

    fn fill_values(&self) -> &[f32] {
        &self.fills
    }

    fn areas(&self) -> Vec<Area> {
        let range = |run: &Run| run.start..run.start + run.len;
        let mut areas = BTreeMap::new();
        for Part { source, runs: [frames, rows, columns] } in &self.parts {
            if let (Ok(source), Some(rows), Some(columns)) = (source, rows.last(), columns.last())
                && !source.fill_values().is_empty()
            {
                let key = (Arc::as_ptr(source).addr(), rows.start, columns.start);
                let area = || Area { frames: Vec::new(), pixels: Crop { rows: range(rows), columns: range(columns) } };
                areas.entry(key).or_insert_with(area).frames.extend(frames.iter().map(range));
            }
        }
        if areas.len() > 1 { areas.into_values().collect() } else { Vec::new() }
    }

    fn stored_bytes(&self, [frame, row, column]: [usize; 3]) -> Option<u64> {
        let pixel = Selection::new(&[frame], row..row + 1, column..column + 1, Pattern::Projection);
        self.parts_near(&pixel).iter().find_map(|part| {
            let Selection { picks: [frames, rows], columns, .. } = part.selections(&pixel).pop()?;
            part.source.as_ref().ok()?.stored_bytes([frames[0].from, rows[0].from, columns.start])
        })
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        let whole = weighted_area(selection);
        let mut uncovered: BTreeMap<usize, u64> = selection.picks[0].iter().map(|pick| (pick.to, whole)).collect();
        for part in self.parts_near(selection) {
            for wanted in part.selections(selection) {
                let is_whole = wanted.picks[1].len() == selection.picks[1].len()
                    && wanted.columns.len() == selection.columns.len();
                let area = if is_whole { whole } else { weighted_area(&wanted) };
                let frames = wanted.picks[0].iter().map(|pick| pick.to);
                for frame in frames.clone() {
                    uncovered.entry(frame).and_modify(|left| *left = left.wrapping_sub(area));
                }
                match &part.source {
                    Ok(source) => gaps.extend(source.gaps(&wanted)?),
                    Err(reason) => gaps.push(Gap { frames: frames.collect(), reason: reason.clone() }),
                }
            }
        }
        uncovered.retain(|_, left| *left != 0);
        if !uncovered.is_empty() {
            let reason = format!("the sources of {} do not cover them, or overlap", self.form.name);
            gaps.push(Gap { frames: uncovered.into_keys().collect(), reason });
        }
        Ok(gaps)
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let read = |part: &Part| {
            let source = part.source.as_ref();
            part.selections(selection).iter().try_for_each(|wanted| source.map_err(Error::new)?.read(wanted, target))
        };
        self.parts_near(selection).par_iter().find_map_first(|part| read(part).err()).map_or(Ok(()), Err)
    }
}
