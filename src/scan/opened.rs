//! A scan that is ready to be read.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use httomo_api::{Importance, Memory, Scan};

use super::Source;
use super::fields::FieldPair;
use super::health::{self, FilledSource, RepairChoice};
use super::projections::Projections;
use super::stack::Stack;

pub struct Opened {
    /// The previewed projections, as uint16 if that holds them exactly and else as float32.
    pub scan: Scan,
    /// Its data.
    pub source: Box<dyn Source>,
    /// Its dark and flat.
    pub fields: FieldPair,
    /// The files that hold its frames, darks, flats and lists, and those that link to them.
    pub files: BTreeSet<PathBuf>,
    /// The memory that they take for as long as they are open.
    pub held_bytes: usize,
    /// Where each projection is among the stored frames.
    pub frames: Vec<usize>,
    /// What was found and what was assumed.
    pub notes: Vec<(Importance, String)>,
    /// How many rows of the detector lie above and below the preview.
    pub rows_beyond: [usize; 2],
    /// Whether it is the result of a pipeline, and so has no detector's faults.
    pub is_processed: bool,
    /// Whether it is computed, so that no single frame can be odd.
    pub(super) is_simulated: bool,
    /// What the loader was told to repair.
    pub(super) repair: Option<RepairChoice>,
    pub(super) stack: Arc<dyn Stack>,
}

impl Opened {
    /// For a whole raw scan that has no files.
    pub(super) fn new(scan: Scan, stack: Arc<dyn Stack>, frames: Vec<usize>, fields: FieldPair) -> Self {
        Self {
            scan,
            source: source(&stack, &frames, &fields),
            fields,
            files: BTreeSet::new(),
            held_bytes: 0,
            frames,
            notes: Vec::new(),
            rows_beyond: [0; 2],
            is_processed: false,
            is_simulated: false,
            repair: None,
            stack,
        }
    }

    /// Makes the source follow a change of the frames or of the filling.
    pub(super) fn renew_source(&mut self) {
        self.source = source(&self.stack, &self.frames, &self.fields);
    }

    /// From now on, it has a timeline, and averages each series of flats on its own too.
    pub fn keep_timeline(&mut self) {
        self.scan.timeline = self.fields.series.keep().map(Into::into);
    }

    /// What checking its health takes, or averaging its darks and flats if that is more.
    pub fn preparing_memory(&self) -> Memory {
        let (averaging, health) = (self.fields.memory(), if self.is_processed { 0 } else { health::bytes(self) });
        Memory { fixed: averaging.fixed.saturating_sub(health), per_thread: averaging.per_thread + health, ..averaging }
    }

    /// With up to `rows` more of the detector above and below, which may not have been stored.
    pub(super) fn widened(&self, rows: usize) -> Self {
        let (mut scan, mut fields) = (self.scan.clone(), self.fields.clone());
        let Range { start, end } = fields.crop.rows;
        fields.crop.rows = start.saturating_sub(rows)..self.stack.form().shape[1].min(end + rows);
        scan.shape[1] = fields.crop.rows.len();
        Self::new(scan, self.stack.clone(), self.frames.clone(), fields)
    }

    /// Only some of its rows, with the same repairs.
    pub fn narrowed(&self, rows: Range<usize>) -> Self {
        let (mut scan, mut fields) = (self.scan.clone(), self.fields.clone());
        let (first, [above, below]) = (fields.crop.rows.start, scan.margin);
        fields.crop.rows = first + rows.start..first + rows.end;
        let middle = scan.middle_row.unwrap_or((scan.shape[1] - 1) as f64 / 2.0) - rows.start as f64;
        scan.middle_row = Some(middle).filter(|&middle| middle != (rows.len() - 1) as f64 / 2.0);
        scan.margin = if rows.len() == scan.shape[1] { [above, below] } else { [0; 2] };
        (scan.shape[1], scan.field_shape[0]) = (rows.len(), rows.len());
        scan.origin[0] += rows.start;
        let narrowed = Self::new(scan, self.stack.clone(), self.frames.clone(), fields);
        Self { held_bytes: self.held_bytes, is_processed: self.is_processed, ..narrowed }
    }
}

fn source(stack: &Arc<dyn Stack>, frames: &[usize], fields: &FieldPair) -> Box<dyn Source> {
    // The stack's own tables are among the bytes that the scan holds.
    let projections = Projections::new(stack.clone(), frames.to_vec(), fields.crop.clone()).with_fixed_bytes(0);
    match &fields.filling {
        Some(filling) => Box::new(FilledSource { projections, filling: filling.clone() }),
        None => Box::new(projections),
    }
}
