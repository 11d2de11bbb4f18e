//! A stack with its pixels binned and its frames flipped.

use std::ops::Range;
use std::sync::Arc;

use httomo_api::Result;

use super::{Area, Crop, Form, Gap, Lines, Number, Pick, Sample, Segment, Selection, Stack, Target, room};

/// Takes the means of squares of pixels, and then mirrors them.
pub struct Adjusted {
    stored: Arc<dyn Stack>,
    bin: usize,
    /// Rows, and columns.
    flip: [bool; 2],
    form: Form,
}

impl Adjusted {
    /// Last rows and columns that fill no bin are left out.
    pub fn new(stored: Arc<dyn Stack>, bin: usize, flip: [bool; 2]) -> Self {
        let mut form = stored.form().clone();
        let [frames, rows, columns] = form.shape;
        form.shape = [frames, rows / bin, columns / bin];
        form.unit[1] = form.unit[1].div_ceil(bin);
        form.sample = if bin == 1 { form.sample } else { Sample::native(Number::F32) };
        form.cost.per_value = bin * bin * (size_of::<f32>() + form.cost.per_value) + bin;
        form.cost.fixed += bin * frames.max(rows) * Lines::OVERHEAD;
        form.cost.per_thread += columns * size_of::<f32>();
        Self { stored, bin, flip, form }
    }

    /// The stored pixels that are needed, with frames that go to `frame_to` of their position and pick.
    fn needed(&self, selection: &Selection, frame_to: impl Fn(usize, &Pick) -> usize) -> Selection {
        let ([frames, rows], [_, height, width]) = (&selection.picks, self.form.shape);
        let frames = frames.iter().enumerate().map(|(index, pick)| Pick { from: pick.from, to: frame_to(index, pick) });
        let lines = |(index, pick): (usize, &Pick)| {
            let row = if self.flip[0] { height - 1 - pick.from } else { pick.from };
            (0..self.bin).map(move |line| Pick { from: row * self.bin + line, to: index * self.bin + line })
        };
        let mut rows: Vec<Pick> = rows.iter().enumerate().flat_map(lines).collect();
        rows.sort_unstable_by_key(|pick| pick.from);
        let wanted = &selection.columns;
        let columns = if self.flip[1] { width - wanted.end..width - wanted.start } else { wanted.clone() };
        Selection {
            picks: [frames.collect(), rows],
            columns: columns.start * self.bin..columns.end * self.bin,
            indent: 0,
        }
    }
}

impl Stack for Adjusted {
    fn form(&self) -> &Form {
        &self.form
    }

    fn fill_values(&self) -> &[f32] {
        self.stored.fill_values()
    }

    fn areas(&self) -> Vec<Area> {
        // Only bins that lie wholly within an area belong to it.
        let adjust = |stored: Range<usize>, axis: usize| {
            let (end, len) = (stored.end / self.bin, self.form.shape[axis + 1]);
            let start = stored.start.div_ceil(self.bin).min(end);
            if self.flip[axis] { len.saturating_sub(end)..len.saturating_sub(start) } else { start..end }
        };
        let area = |Area { frames, pixels: Crop { rows, columns } }| Area {
            frames,
            pixels: Crop { rows: adjust(rows, 0), columns: adjust(columns, 1) },
        };
        self.stored.areas().into_iter().map(area).collect()
    }

    fn stored_bytes(&self, [frame, row, column]: [usize; 3]) -> Option<u64> {
        let stored =
            |axis: usize, at: usize| self.bin * if self.flip[axis] { self.form.shape[axis + 1] - 1 - at } else { at };
        self.stored.stored_bytes([frame, stored(0, row), stored(1, column)])
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        self.stored.gaps(&self.needed(selection, |_, pick| pick.to))
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let ([frames, rows], len, bin) = (&selection.picks, selection.columns.len(), self.bin);
        let mut values = vec![0f32; frames.len() * rows.len() * bin * bin * len];
        let lines = Lines::new([bytemuck::cast_slice_mut(&mut values)], bin * len * size_of::<f32>());
        let needed = self.needed(selection, |index, _| index * rows.len() * bin);
        self.stored.read(&needed, &Target { lines, number: Number::F32, scratch: target.scratch })?;
        target.share(frames.len() * rows.len(), &|job, [line, ..]| {
            let (band, line) =
                (&values[job * bin * bin * len..][..bin * bin * len], room(line, len * size_of::<f32>()));
            for (index, mean) in line.as_chunks_mut().0.iter_mut().enumerate() {
                let column = if self.flip[1] { len - 1 - index } else { index };
                let sum: f32 = band.chunks_exact(bin * len).flat_map(|line| &line[column * bin..][..bin]).sum();
                *mean = (sum / (bin * bin) as f32).to_ne_bytes();
            }
            let to = frames[job / rows.len()].to + rows[job % rows.len()].to;
            target.put(
                Segment { start: 0, len, line: to, indent: selection.indent },
                Sample::native(Number::F32),
                line,
            );
            Ok(())
        })
    }
}
