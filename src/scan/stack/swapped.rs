//! A stack that is stored as `[row, frame, column]`.

use std::sync::Arc;

use httomo_api::{Pattern, Result};

use super::{Form, Gap, Selection, Stack, Target};

/// Exchanges the first two axes.
pub struct Swapped {
    stored: Arc<dyn Stack>,
    form: Form,
}

impl Swapped {
    /// Takes the stack as it is stored.
    pub fn new(stored: Arc<dyn Stack>) -> Self {
        let mut form = stored.form().clone();
        form.shape.swap(0, 1);
        form.unit.swap(0, 1);
        Self { stored, form }
    }
}

fn swap(selection: &Selection) -> Selection {
    let mut selection = selection.clone();
    selection.picks.swap(0, 1);
    selection
}

impl Stack for Swapped {
    fn form(&self) -> &Form {
        &self.form
    }

    fn fill_values(&self) -> &[f32] {
        self.stored.fill_values()
    }

    fn in_memory(&self, pattern: Pattern) -> Option<&[u8]> {
        self.stored.in_memory(pattern.other())
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        // A missing row spoils every frame.
        let spoil = |gap: Gap| Gap {
            frames: selection.picks[0].iter().map(|pick| pick.to).collect(),
            reason: format!("{} of their rows: {}", gap.frames.len(), gap.reason),
        };
        Ok(self.stored.gaps(&swap(selection))?.into_iter().take(1).map(spoil).collect())
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        self.stored.read(&swap(selection), target)
    }
}
