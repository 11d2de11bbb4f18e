//! A stack whose first frames have been decoded into a plain file, as they arrived.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use httomo_api::{Error, Result};

use super::plain::{self, STAGING};
use super::{Area, Form, Gap, Sample, Selection, Stack, Target};

/// A file that holds the first frames of a scan one after another, in the type that they are stored in.
#[derive(Debug, Clone)]
pub struct Decoded {
    pub path: PathBuf,
    pub frames: usize,
}

/// It describes itself as the stored stack does, so that the health check looks at the same values.
struct DecodedStack {
    stored: Arc<dyn Stack>,
    decoded: Decoded,
    file: File,
    form: Form,
}

impl Decoded {
    /// The `stored` stack, with these frames in place of its own.
    pub(in crate::scan) fn within(&self, stored: Arc<dyn Stack>) -> Result<Arc<dyn Stack>> {
        let file = File::open(&self.path)
            .map_err(|error| Error::new(format!("cannot open {}: {error}", self.path.display())))?;
        let mut form = stored.form().clone();
        form.is_decoded = self.frames >= form.shape[0];
        form.cost.per_thread = form.cost.per_thread.max(STAGING + form.shape[2] * form.sample.size());
        Ok(Arc::new(DecodedStack { stored, decoded: self.clone(), file, form }))
    }
}

impl Stack for DecodedStack {
    fn form(&self) -> &Form {
        &self.form
    }

    fn fill_values(&self) -> &[f32] {
        self.stored.fill_values()
    }

    fn areas(&self) -> Vec<Area> {
        self.stored.areas()
    }

    fn stored_bytes(&self, at: [usize; 3]) -> Option<u64> {
        self.stored.stored_bytes(at)
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        self.stored.gaps(selection)
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        if !selection.within(0, self.decoded.frames..usize::MAX).is_empty() {
            return self.stored.read(selection, target);
        }
        let ([_, rows, columns], sample) = (self.form.shape, Sample::native(self.form.sample.number));
        let (count, origin) = selection.boxes([1, rows, columns]);
        target.share(count, &|job, [staging, ..]| {
            let (origin, frame_bytes) = (origin(job), rows * columns * sample.size());
            let (place, segments) = ((origin[0] * frame_bytes) as u64, selection.segments(origin, [1, rows, columns]));
            plain::read((&self.file, place), sample, segments, target, staging).map_err(|error| {
                Error::new(format!("cannot read {}: {}", self.decoded.path.display(), plain::cause(error)))
            })
        })
    }
}
