//! A file whose frames lie uncompressed after headers, as in FITS, EDF and MRC.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use httomo_api::{Error, Result};

use crate::scan::stack::plain::{self, STAGING};
use crate::scan::stack::{Cost, Form, Gap, Number, Pick, Sample, Scratch, Selection, Stack, Storage, Target, room};

const LONGEST_SIDE: usize = 1 << 24;

/// What the headers of a file say.
pub struct Contents {
    /// `[frame, row, column]`.
    pub shape: [usize; 3],
    pub sample: Sample,
    /// Where each run of adjacent frames starts. The runs are equally long.
    pub starts: Vec<u64>,
    /// The slope and the offset that give the true values, if the stored ones are not those.
    pub scale: Option<[f64; 2]>,
}

pub fn invalid(why: impl Into<String>) -> io::Error {
    io::Error::other(why.into())
}

/// The bytes of an array, if none of its sides is empty or absurdly long.
pub fn array_bytes(shape: [usize; 3], number: Number) -> io::Result<u64> {
    let bytes = shape.iter().try_fold(number.size(), |bytes, &side| bytes.checked_mul(side));
    let is_sound = shape.iter().all(|side| (1..=LONGEST_SIDE).contains(side));
    let bytes = bytes.filter(|&bytes| is_sound && bytes <= isize::MAX as usize / 2);
    bytes.map(|bytes| bytes as u64).ok_or_else(|| invalid(format!("its header gives the shape {shape:?}")))
}

/// It is only open while it is read, since a scan may have thousands.
pub struct PlainFile {
    path: PathBuf,
    contents: Contents,
    form: Form,
    length: u64,
}

impl PlainFile {
    pub fn new(path: &Path, format: &str, read_headers: fn(&File) -> io::Result<Contents>) -> Result<Self> {
        let survey = || {
            let file = File::open(path)?;
            let contents = read_headers(&file)?;
            array_bytes(contents.shape, contents.sample.number)?;
            Ok((contents, file.metadata()?.len()))
        };
        let (contents, length) = survey().map_err(|error| unreadable(path, error))?;
        let sample = match (contents.sample.number, contents.scale) {
            (_, None) => contents.sample,
            // FITS has no other way to store unsigned integers.
            (Number::I16, Some([1.0, 32768.0])) => Sample::native(Number::U16),
            _ => Sample::native(Number::F32),
        };
        let per_thread = STAGING + 2 * contents.shape[2] * size_of::<f64>();
        let form = Form {
            name: path.display().to_string(),
            shape: contents.shape,
            sample,
            unit: [1, 1],
            is_decoded: false,
            cost: Cost { fixed: contents.starts.capacity() * size_of::<u64>(), per_thread, per_value: 0 },
            storage: Storage { kind: format.to_owned(), ..Storage::default() },
            files: [path.to_owned()].into(),
        };
        Ok(Self { path: path.to_owned(), contents, form, length })
    }

    fn frame_bytes(&self) -> u64 {
        (self.contents.shape[1] * self.contents.shape[2] * self.contents.sample.size()) as u64
    }

    fn start_of(&self, frame: usize) -> u64 {
        let run_length = self.contents.shape[0] / self.contents.starts.len();
        self.contents.starts[frame / run_length] + (frame % run_length) as u64 * self.frame_bytes()
    }

    fn read_frame(
        &self,
        (file, frame): (&File, &Pick),
        selection: &Selection,
        target: &Target<'_>,
        [stored, scaled, _]: &mut Scratch,
    ) -> io::Result<()> {
        let Contents { shape: [_, rows, columns], sample, scale, .. } = self.contents;
        let (start, segments) = (self.start_of(frame.from), selection.segments([frame.from, 0, 0], [1, rows, columns]));
        let Some([slope, offset]) = scale else { return plain::read((file, start), sample, segments, target, stored) };
        for segment in segments {
            let (stored, scaled) =
                (room(stored, segment.len * sample.size()), room(scaled, segment.len * size_of::<f64>()));
            file.read_exact_at(stored, start + (segment.start * sample.size()) as u64)?;
            sample.convert(stored, Number::F64, scaled);
            for value in scaled.as_chunks_mut().0 {
                *value = (f64::from_ne_bytes(*value) * slope + offset).to_ne_bytes();
            }
            target.put(segment, Sample::native(Number::F64), scaled);
        }
        Ok(())
    }
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::new(format!("cannot read {}: {}", path.display(), plain::cause(error)))
}

impl Stack for PlainFile {
    fn form(&self) -> &Form {
        &self.form
    }

    fn gaps(&self, selection: &Selection) -> Result<Vec<Gap>> {
        let lost =
            selection.picks[0].iter().filter(|frame| self.start_of(frame.from) + self.frame_bytes() > self.length);
        let gap =
            Gap { frames: lost.map(|frame| frame.to).collect(), reason: format!("{} is truncated", self.form.name) };
        Ok(if gap.frames.is_empty() { Vec::new() } else { vec![gap] })
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let (file, frames) =
            (File::open(&self.path).map_err(|error| unreadable(&self.path, error))?, &selection.picks[0]);
        target.share(frames.len(), &|job, scratch| {
            self.read_frame((&file, &frames[job]), selection, target, scratch)
                .map_err(|error| unreadable(&self.path, error))
        })
    }
}
