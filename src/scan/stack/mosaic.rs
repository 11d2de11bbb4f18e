//! A stack made of parts of others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use httomo_api::{Error, Result};
use rayon::prelude::*;

use super::{Cost, Form, Gap, Number, Pick, Sample, Selection, Stack, Storage, Target};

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
    /// What is wanted of the source, once for each run of columns.
    fn selections(&self, selection: &Selection) -> Vec<Selection> {
        let picks = |axis: usize| -> Vec<Pick> {
            let moved = |run: &Run| {
                let (run, picks) = (*run, selection.within(axis, run.start..run.start + run.len));
                picks.iter().map(move |pick| Pick { from: pick.from - run.start + run.source, to: pick.to })
            };
            self.runs[axis].iter().flat_map(moved).collect()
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

/// A virtual dataset, or a series of files or datasets.
pub struct Mosaic {
    /// Its maker adds what the sources cost together.
    pub form: Form,
    parts: Vec<Part>,
}

impl Mosaic {
    /// `kind` says in a few words how it is stored. At least one source must be there.
    pub fn new(name: String, kind: &str, shape: [usize; 3], parts: Vec<Part>) -> Result<Self> {
        let mut seen = BTreeSet::new();
        let sources = parts.iter().filter_map(|part| part.source.as_ref().ok());
        let forms: Vec<&Form> =
            sources.filter(|source| seen.insert(Arc::as_ptr(source))).map(|source| source.form()).collect();
        let Some(first) = forms.first() else {
            let why = parts.iter().find_map(|part| part.source.as_ref().err());
            return Err(Error::new(format!("cannot read {name}: {}", why.map_or("it is empty", String::as_str))));
        };
        let alike = forms.iter().all(|form| form.sample.number == first.sample.number);
        let most = |of: fn(&Form) -> usize| forms.iter().map(|form| of(form)).max().unwrap_or(0);
        let form = Form {
            name,
            shape,
            sample: if alike { first.sample } else { Sample::native(Number::F32) },
            unit: [most(|form| form.unit[0]), most(|form| form.unit[1])],
            cost: Cost {
                fixed: forms.iter().map(|form| form.cost.fixed).sum::<usize>() + parts.len() * PART_BYTES,
                per_thread: most(|form| form.cost.per_thread) + 2 * (shape[0] + shape[1]) * size_of::<Pick>(),
                per_value: 0,
            },
            storage: Storage {
                kind: format!("{kind}, of {} {} sources", forms.len(), first.storage.kind),
                ..first.storage.clone()
            },
            files: forms.iter().flat_map(|form| form.files.clone()).collect(),
        };
        Ok(Self { form, parts })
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

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        let mut covered: BTreeMap<usize, usize> = selection.picks[0].iter().map(|pick| (pick.to, 0)).collect();
        let area = |selection: &Selection| selection.picks[1].len() * selection.columns.len();
        for part in &self.parts {
            for wanted in part.selections(selection) {
                let frames = wanted.picks[0].iter().map(|pick| pick.to);
                frames.clone().for_each(|frame| *covered.entry(frame).or_default() += area(&wanted));
                match &part.source {
                    Ok(source) => gaps.extend(source.gaps(&wanted)?),
                    Err(reason) => gaps.push(Gap { frames: frames.collect(), reason: reason.clone() }),
                }
            }
        }
        covered.retain(|_, covered| *covered != area(selection));
        if !covered.is_empty() {
            let reason = format!("the sources of {} do not cover them, or overlap", self.form.name);
            gaps.push(Gap { frames: covered.into_keys().collect(), reason });
        }
        Ok(gaps)
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let read = |part: &Part| {
            let source = part.source.as_ref();
            part.selections(selection).iter().try_for_each(|wanted| source.map_err(Error::new)?.read(wanted, target))
        };
        self.parts.par_iter().find_map_first(|part| read(part).err()).map_or(Ok(()), Err)
    }
}
