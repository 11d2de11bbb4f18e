//! A stack that is stored as `[frame, column, row]`.

use std::sync::Arc;

use httomo_api::Result;

use super::{Area, Form, Gap, Lines, Pick, Sample, Segment, Selection, Stack, Target, room};

/// The stored lines that are read at once, unless one frame has more.
const MOST_LINES: usize = 1 << 17;

/// Exchanges the last two axes.
pub struct Transposed {
    stored: Arc<dyn Stack>,
    form: Form,
}

impl Transposed {
    /// Takes the stack as it is stored.
    pub fn new(stored: Arc<dyn Stack>) -> Self {
        let mut form = stored.form().clone();
        form.shape.swap(1, 2);
        let [frames, rows, columns] = form.shape;
        // Even without compression, a few values of every stored line take as long to read as whole lines.
        form.unit[1] = form.storage.chunks.as_ref().and_then(|chunks| chunks.last().copied()).unwrap_or(rows);
        form.cost.per_value += form.sample.size().max(size_of::<f32>());
        form.cost.fixed += (frames.saturating_mul(columns).min(MOST_LINES) + columns) * Lines::OVERHEAD;
        form.cost.per_thread += columns * size_of::<f64>();
        Self { stored, form }
    }

    /// Reads adjacent rows of some frames.
    fn read_rows(&self, frames: &[Pick], rows: &[Pick], selection: &Selection, target: &Target<'_>) -> Result<()> {
        let (len, number, size) = (selection.columns.len(), target.number, target.number.size());
        let mut values = vec![0u8; frames.len() * len * rows.len() * size];
        let packed = frames.iter().enumerate().map(|(index, frame)| Pick { from: frame.from, to: index * len });
        let lines = Lines::new([&mut values[..]], rows.len() * size);
        self.stored
            .read(&stored(packed.collect(), rows, selection), &Target { lines, number, scratch: target.scratch })?;
        target.share(frames.len() * rows.len(), &|job, [line, ..]| {
            let (frame, row, line) = (job / rows.len(), job % rows.len(), room(line, len * size));
            for (column, value) in line.chunks_exact_mut(size).enumerate() {
                value.copy_from_slice(&values[((frame * len + column) * rows.len() + row) * size..][..size]);
            }
            let segment = Segment { start: 0, len, line: frames[frame].to + rows[row].to, indent: selection.indent };
            target.put(segment, Sample::native(number), line);
            Ok(())
        })
    }
}

/// The selected rows, in runs of adjacent ones.
fn runs(selection: &Selection) -> impl Iterator<Item = &[Pick]> {
    selection.picks[1].chunk_by(|row, next| row.from + 1 == next.from)
}

/// What is wanted of the stored stack for a run of rows.
fn stored(frames: Vec<Pick>, rows: &[Pick], selection: &Selection) -> Selection {
    let lines = selection.columns.clone().enumerate().map(|(to, from)| Pick { from, to });
    Selection { picks: [frames, lines.collect()], columns: rows[0].from..rows[0].from + rows.len(), indent: 0 }
}

impl Stack for Transposed {
    fn form(&self) -> &Form {
        &self.form
    }

    fn fill_values(&self) -> &[f32] {
        self.stored.fill_values()
    }

    fn areas(&self) -> Vec<Area> {
        let mut areas = self.stored.areas();
        areas.iter_mut().for_each(|area| std::mem::swap(&mut area.pixels.rows, &mut area.pixels.columns));
        areas
    }

    fn stored_bytes(&self, [frame, row, column]: [usize; 3]) -> Option<u64> {
        self.stored.stored_bytes([frame, column, row])
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        for rows in runs(selection) {
            gaps.extend(self.stored.gaps(&stored(selection.picks[0].clone(), rows, selection))?);
        }
        Ok(gaps)
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let frames_at_once = (MOST_LINES / selection.columns.len().max(1)).max(1);
        for frames in selection.picks[0].chunks(frames_at_once) {
            runs(selection).try_for_each(|rows| self.read_rows(frames, rows, selection, target))?;
        }
        Ok(())
    }
}
