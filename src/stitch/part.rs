//! One of the volumes or scans that are joined, as floats that can be compared.

use std::ops::Range;
use std::path::{Path, PathBuf};

use httomo_api::{
    Block, BlockMut, Context, DataType, Description, Error, Importance, Map, Memory, Pattern, Place, Result, Role, Scan,
};
use ndarray::{Array3, Axis, s};

use super::Kind;
use crate::base::chunks::blocks;
use crate::base::diagnosis::Diagnosis;
use crate::scan::{Legend, Opened, Treatment, open_whole};

/// Sizes that differ by less than this share are the same.
const SAME_SIZE: f64 = 1e-3;
/// Angles that differ by less than this share of a step are the same.
const SAME_ANGLE: f64 = 0.3;
/// The most that is read at once for a window, unless one stored unit is more.
const PIECE_BYTES: usize = 8 << 20;
/// The transmission of a pixel counts as at least this.
const DARKEST: f32 = 1e-4;

pub struct Part {
    pub path: PathBuf,
    pub kind: Kind,
    pub shape: [usize; 3],
    /// What it is once it has been corrected.
    pub scan: Scan,
    pub opened: Opened,
    /// The method `flat_field`, for a scan that is raw.
    correction: Option<(Description, Box<dyn Map>)>,
    /// Whether it has the views of the first part in the opposite order.
    is_reversed: bool,
}

/// The means of boxes of a part.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: [usize; 3],
    pub cells: [usize; 3],
    /// In a scan only the first view of each box is read.
    pub bin: [usize; 3],
}

impl Part {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut opened, mut correction) = (open_whole(path)?, None);
        if !opened.is_processed {
            let methods = httomo_builtin::methods();
            let method = methods.iter().find(|method| method.info.name == "flat_field").expect("it is built in");
            let method = method.configure(Default::default())?;
            opened.keep_timeline();
            let treatment = Treatment { levelling: method.describe(&opened.scan)?.levelling, ..Treatment::default() };
            let diagnosis = opened.diagnose(&treatment, 1)?;
            opened.notes.extend(diagnosis.iter().flat_map(Diagnosis::notes));
            opened.keep_timeline();
            let (description, (mut fields, notes)) = (method.describe(&opened.scan)?, opened.fields.read()?);
            opened.notes.extend(notes);
            let mut input = opened.scan.clone();
            input.dtype = description.takes;
            if let Role::Map(map) = method.prepare(Context::new(&input, Pattern::Projection, &mut fields, None))? {
                correction = Some((description, map));
            }
        }
        let mut scan = opened.scan.clone();
        (scan.dtype, scan.calibration.scale, scan.timeline) = (DataType::F32, None, None);
        let kind = if scan.is_volume() { Kind::Volumes } else { Kind::Scans };
        let shape = kind.pattern().arrange(scan.shape);
        Ok(Self { path: path.to_owned(), kind, shape, scan, opened, correction, is_reversed: false })
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let warnings = self.opened.notes.iter().filter(|(importance, _)| *importance == Importance::Warning);
        warnings.map(|(_, warning)| format!("{}: {warning}", self.path.display()))
    }

    /// Refuses a part that cannot be joined to the `first`, and takes its views in the order of that one's.
    pub fn conform_to(&mut self, first: &Self) -> Result<()> {
        let refusal = |problem: &str| {
            Err(Error::new(format!("{} and {} cannot be joined: {problem}", first.path.display(), self.path.display())))
        };
        if self.kind != first.kind {
            return refusal("one is a volume, and the other a scan");
        }
        let sides = [first, &*self].map(|part| Legend::of(&part.scan).sides_in_micrometres());
        let mut pairs = sides[0].into_iter().zip(sides[1]).filter_map(|(a, b)| a.zip(b));
        if let Some((a, b)) = pairs.find(|(a, b)| (a / b - 1.0).abs() > SAME_SIZE) {
            return refusal(&format!("their pixels measure {a} and {b} µm"));
        }
        if self.kind == Kind::Scans {
            let (wanted, own) = (&first.scan.angles, &self.scan.angles);
            if wanted.len() != own.len() || own.len() != self.shape[0] || wanted.len() != first.shape[0] {
                let counts =
                    format!("{} and {} views, with {} and {}", first.shape[0], self.shape[0], wanted.len(), own.len());
                return refusal(&format!("they have {counts} angles"));
            }
            let step = wanted.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>() / wanted.len() as f64;
            let is_same = |(a, b): (&f64, &f64)| (a - b).abs() <= SAME_ANGLE * step;
            let is_forward = wanted.iter().zip(own.iter()).all(is_same);
            if !is_forward && !wanted.iter().zip(own.iter().rev()).all(is_same) {
                return refusal("their views have other angles");
            }
            self.is_reversed = !is_forward;
        }
        Ok(())
    }

    /// Where the file of a volume says that it starts, in its own voxels.
    pub fn corner(&self) -> [f64; 3] {
        let placing = Legend::of(&self.scan).into_volume().placing();
        [0, 1, 2].map(|axis| placing.origin[axis] / placing.step[axis])
    }

    /// Where its file says that it starts along the axis of the joining, in its own pixels.
    pub fn start(&self) -> Option<f64> {
        match self.kind {
            Kind::Volumes => Some(self.corner()[0]),
            Kind::Scans => Some(self.scan.physics.stage[1]? / self.scan.physics.pixel_size?),
        }
    }

    /// Where the files say that another part starts in this one, if they tell them apart.
    pub fn expected_shift(&self, other: &Self) -> Option<f64> {
        let [own_height, other_height] = [self, other].map(|part| part.scan.physics.stage[0].is_some());
        let is_comparable = self.kind == Kind::Scans || own_height == other_height;
        Some(other.start()? - self.start()?).filter(|shift| is_comparable && shift.abs() >= 1.0)
    }

    pub fn slice_bytes(&self) -> usize {
        self.shape[1] * self.shape[2] * size_of::<f32>()
    }

    /// What it holds for as long as it is open.
    pub fn held_bytes(&self) -> usize {
        let correcting =
            self.correction.as_ref().map_or(0, |(description, _)| description.bytes(Pattern::Projection, 0, 0));
        self.opened.held_bytes + correcting + self.correction.as_ref().map_or(0, |_| self.opened.scan.field_bytes())
    }

    /// What [`Self::read`] takes, with its result.
    pub fn memory(&self) -> Memory {
        let correcting = self.correction.as_ref().map_or(Memory::default(), |(description, _)| {
            let bytes = |slices: usize, threads: usize| description.bytes(Pattern::Projection, slices, threads);
            Memory {
                fixed: 0,
                per_thread: bytes(0, 1) - bytes(0, 0),
                per_slice: bytes(1, 0) - bytes(0, 0) + self.slice_bytes(),
            }
        });
        self.opened.source.access(self.kind.pattern()).memory + correcting + Memory::per_slice(self.slice_bytes())
    }

    /// The slices that are decoded together.
    pub fn granule(&self) -> usize {
        self.opened.source.access(self.kind.pattern()).granule
    }

    /// Some lines of some slices: a volume's values, or a scan's transmission. NaN and infinity become 0.
    pub fn read(&self, slices: Range<usize>, lines: Range<usize>) -> Result<Array3<f32>> {
        let [count, height, width] = self.shape;
        let slices = if self.is_reversed { count - slices.end..count - slices.start } else { slices };
        let place = self.scan.place(self.kind.pattern()).at(slices);
        let mut values =
            Array3::zeros([place.slices.len(), if self.correction.is_some() { height } else { lines.len() }, width]);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(values.as_slice_mut().unwrap_or_default());
        match &self.correction {
            None => self.opened.source.read_lines(&place, lines, bytes)?,
            Some((description, correction)) => {
                let (raw, mut counts) =
                    (Place { dtype: description.takes, ..place.clone() }, vec![0f32; bytes.len() / 4]);
                let counts = &mut bytemuck::cast_slice_mut(&mut counts)[..raw.bytes()];
                self.opened.source.read(BlockMut::new(raw.clone(), counts)?)?;
                correction.apply(Block::new(raw, counts)?, BlockMut::new(place, bytes)?)?;
                values.slice_collapse(s![.., lines, ..]);
            }
        }
        let [slope, offset] = self.opened.scan.calibration.scale.map_or([1.0, 0.0], |scale| scale.map(|it| it as f32));
        values.par_mapv_inplace(|value: f32| if value.is_finite() { slope * value + offset } else { 0.0 });
        if self.is_reversed {
            values.invert_axis(Axis(0));
        }
        Ok(values)
    }

    /// A volume's values, or a scan's attenuation.
    pub fn means(&self, Window { start, cells, bin }: Window) -> Result<Array3<f32>> {
        let [slices, lines, columns] = [0, 1, 2].map(|axis| start[axis]..start[axis] + cells[axis] * bin[axis]);
        let (is_scan, mut means) = (self.kind == Kind::Scans, Array3::zeros(cells));
        // Pieces of a volume are as thick as its cubes, so that each of those is decoded about once.
        let depth = if is_scan { 1 } else { self.granule() };
        let height = if is_scan { lines.len() } else { (PIECE_BYTES / (depth * self.shape[2] * 4)).max(1) };
        let share = 1.0 / (bin[1] * bin[2] * if is_scan { 1 } else { bin[0] }) as f32;
        for slices in blocks(slices, depth).step_by(if is_scan { bin[0] } else { 1 }) {
            for lines in blocks(lines.clone(), height) {
                let values = self.read(slices.clone(), lines.clone())?;
                for (slice, image) in slices.clone().zip(values.outer_iter()) {
                    for (line, values) in lines.clone().zip(image.slice(s![.., columns.clone()]).outer_iter()) {
                        let mut sums = means.slice_mut(s![(slice - start[0]) / bin[0], (line - start[1]) / bin[1], ..]);
                        sums.iter_mut()
                            .zip(values.exact_chunks(bin[2]))
                            .for_each(|(sum, cell)| *sum += share * cell.sum());
                    }
                }
            }
        }
        if is_scan {
            means.mapv_inplace(|value: f32| -value.max(DARKEST).ln());
        }
        Ok(means)
    }

    /// The most that [`Self::means`] takes beside its result.
    pub fn means_bytes(&self, threads: usize) -> usize {
        match self.kind {
            Kind::Volumes => 2 * PIECE_BYTES.min(self.granule() * self.slice_bytes()) + self.memory().bytes(0, threads),
            Kind::Scans => self.memory().bytes(1, threads),
        }
    }
}
