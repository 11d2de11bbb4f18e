//! The steps that look at the data on its way, and keep small pictures of it.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use httomo_api::{
    Block, Context, DataType, Description, Element, Error, Info, Measure, Memory, Method, Pattern, Report, Result,
    Role, Scan, SideOutputs, with_element,
};
use ndarray::{Array2, Array3, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::output::{percentile_range, to_grey, write_jpeg};
use crate::pipeline::{Findings, Step};
use crate::plan::Stage;

/// The ids of the steps. No pipeline can have them, since they hold a `/`.
pub const LOADED: &str = "report/loaded";
pub const CORRECTED: &str = "report/corrected";
pub const RESULT: &str = "report/result";
const OUTPUT: &str = "sight";

const LONGEST_SIDE: usize = 640;
/// The histogram takes up to this many values along each axis.
const SAMPLES: usize = 48;
const BINS: usize = 128;
/// What the grey scale, and the histogram's range, may leave out at each end.
const CLIPPED_PERCENT: f64 = 0.1;
const OUTLYING_PERCENT: f64 = 0.01;
/// For each pixel of a picture: its JPEG as text, in the copies of the findings.
const HELD_PER_PIXEL: usize = 2;

/// A grey image that a page can hold.
#[derive(Serialize, Deserialize)]
pub struct Picture {
    /// In Base64.
    pub jpeg: String,
    /// The `[height, width]` of what it shows, before it was made smaller.
    pub shape: [usize; 2],
}

impl Picture {
    pub fn new(image: ArrayView2<'_, u8>, shape: [usize; 2]) -> Result<Self> {
        let mut bytes = Vec::new();
        write_jpeg(&mut bytes, image).map_err(|error| Error::new(format!("cannot make a picture: {error}")))?;
        Ok(Self { jpeg: BASE64_STANDARD.encode(bytes), shape })
    }
}

/// What one step saw.
#[derive(Serialize, Deserialize)]
pub struct Sight {
    /// The middle slice across each axis that it looked along, with that slice's index.
    pub slices: Vec<(usize, Picture)>,
    /// The values that are black and white.
    pub greys: [f32; 2],
    /// The middle of each bin, and its count.
    pub histogram: Vec<[f64; 2]>,
}

impl Sight {
    pub fn of(findings: &Findings, id: &str) -> Option<Self> {
        Self::deserialize(findings.get(id)?.get(OUTPUT)?).ok()
    }
}

/// What the pictures of a scan take from when they are made until the run ends.
pub fn held_bytes(scan: &Scan) -> usize {
    let [views, rows, columns] = scan.shape.map(|length| length.min(LONGEST_SIDE));
    HELD_PER_PIXEL * (2 * views + 2 * rows + columns) * columns
}

/// The steps of `stages`, and a look at the middle sinogram as loaded and as it is reconstructed.
pub fn with_sinograms(stages: &[Stage]) -> Vec<Step> {
    let mut steps: Vec<Step> = stages.iter().map(|stage| stage.step.clone()).collect();
    let end = stages.iter().position(|stage| stage.step.info.reconstruction).unwrap_or(stages.len());
    if let Some(last) = last_floats(&stages[..end]) {
        steps.insert(last + 1, Glimpse::Sinogram.step(CORRECTED, Some(&stages[last].step)));
    }
    steps.insert(0, Glimpse::Sinogram.step(LOADED, None));
    steps
}

/// Also a look at the last values before any turn into integers.
pub fn with_slices(stages: &[Stage]) -> Vec<Step> {
    let (mut steps, last) = (with_sinograms(stages), last_floats(stages).map(|last| &stages[last].step));
    let after = steps.iter().position(|step| last.is_some_and(|last| last.id == step.id)).unwrap_or(0);
    steps.insert(after + 1, Glimpse::Slices.step(RESULT, last));
    steps
}

fn last_floats(stages: &[Stage]) -> Option<usize> {
    let gives_floats = |stage: &Stage| stage.is_map() && stage.description.output.dtype == DataType::F32;
    stages.iter().rposition(gives_floats).or_else(|| stages.iter().rposition(Stage::is_map))
}

#[derive(Clone, Copy)]
enum Glimpse {
    Sinogram,
    Slices,
}

/// Cells along each axis, whose means make a small array. Of a cell that spans slices, the first counts.
struct Lattice([Vec<Range<usize>>; 3]);

impl Lattice {
    /// The middle slice across `axis`.
    fn plane(shape: [usize; 3], axis: usize) -> Self {
        Self([0, 1, 2].map(|along| {
            let (length, step) = (shape[along], shape[along].div_ceil(LONGEST_SIDE));
            let (span, step) = if along == axis { (length / 2..length / 2 + 1, 1) } else { (0..length, step) };
            span.step_by(step).map(|start| start..length.min(start + step)).collect()
        }))
    }

    /// Single values, spread evenly.
    fn sample(shape: [usize; 3]) -> Self {
        Self(shape.map(|length| {
            let count = length.min(SAMPLES);
            (0..count).map(|index| (2 * index + 1) * length / (2 * count)).map(|at| at..at + 1).collect()
        }))
    }

    fn shape(&self) -> [usize; 3] {
        self.0.each_ref().map(Vec::len)
    }

    fn meets(&self, pattern: Pattern, slice: usize) -> bool {
        self.0[pattern.axis()].binary_search_by_key(&slice, |cell| cell.start).is_ok()
    }

    fn append_means<T: Element>(&self, slice: &Block<'_>, bytes: &mut Vec<u8>) -> Result<()> {
        let (values, width) = (slice.values::<T>()?, slice.place.whole[2]);
        for lines in &self.0[slice.place.pattern.other().axis()] {
            for columns in &self.0[2] {
                let cell = lines.clone().flat_map(|line| &values[line * width..][columns.clone()]);
                let mean = cell.map(|value| value.to_f32()).sum::<f32>() / (lines.len() * columns.len()) as f32;
                bytes.extend(mean.to_ne_bytes());
            }
        }
        Ok(())
    }
}

impl Glimpse {
    fn step(self, id: &str, before: Option<&Step>) -> Step {
        Step::inserted(id.to_owned(), self, before)
    }

    fn axes(self) -> &'static [usize] {
        match self {
            Self::Sinogram => &[1],
            Self::Slices => &[1, 0, 2],
        }
    }

    /// One for each axis, and then any for a histogram.
    fn lattices(self, shape: [usize; 3]) -> Vec<Lattice> {
        let sample = matches!(self, Self::Slices).then(|| Lattice::sample(shape));
        self.axes().iter().map(|&axis| Lattice::plane(shape, axis)).chain(sample).collect()
    }
}

impl Method for Glimpse {
    fn info() -> Info {
        Info::new("report_pictures", &["httomo_rs"]).passive()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let values: usize = self.lattices(input.shape).iter().map(|it| it.shape().iter().product::<usize>()).sum();
        // The partials, and one copy of them while they are gathered or put together.
        let memory = Memory::fixed(2 * values * size_of::<f32>());
        Ok(Description::measure(input, None, SideOutputs::new()).any_cut(|_| memory))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (shape, pattern) = (context.scan.shape, context.pattern);
        Ok(Role::Measure(Box::new(Onlooker { axes: self.axes(), lattices: self.lattices(shape), shape, pattern })))
    }
}

struct Onlooker {
    axes: &'static [usize],
    lattices: Vec<Lattice>,
    shape: [usize; 3],
    pattern: Pattern,
}

impl Onlooker {
    /// The means of each lattice.
    fn assemble(&self, partials: Vec<Vec<u8>>) -> Vec<Array3<f32>> {
        let mut arrays: Vec<Array3<f32>> = self.lattices.iter().map(|lattice| Array3::zeros(lattice.shape())).collect();
        let axis = Axis(self.pattern.axis());
        let mut layers: Vec<_> = arrays.iter_mut().map(|array| array.axis_iter_mut(axis)).collect();
        for (slice, partial) in partials.into_iter().enumerate() {
            let mut values = partial.as_chunks().0.iter().map(|bytes| f32::from_ne_bytes(*bytes));
            let met = self.lattices.iter().zip(&mut layers).filter(|(lattice, _)| lattice.meets(self.pattern, slice));
            for layer in met.filter_map(|(_, layers)| layers.next()) {
                layer.into_iter().zip(&mut values).for_each(|(to, from)| *to = from);
            }
        }
        arrays
    }
}

impl Measure for Onlooker {
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for lattice in self.lattices.iter().filter(|lattice| lattice.meets(self.pattern, slice.place.slices.start)) {
            let [_, lines, columns] = self.pattern.arrange(lattice.shape());
            bytes.reserve_exact(lines * columns * size_of::<f32>());
            with_element!(slice.place.dtype, T => lattice.append_means::<T>(&slice, &mut bytes)?);
        }
        Ok(bytes)
    }

    fn finish(&self, partials: Vec<Vec<u8>>, _: &dyn Report) -> Result<SideOutputs> {
        let arrays = self.assemble(partials);
        // The last axis lies across the page, and rows run down it where there is a choice.
        let planes = self.axes.iter().zip(&arrays).map(|(&axis, array)| match axis {
            2 => (array.index_axis(Axis(2), 0).reversed_axes(), [self.shape[1], self.shape[0]], axis),
            _ => (array.index_axis(Axis(axis), 0), [self.shape[1 - axis], self.shape[2]], axis),
        });
        let ranges = planes.clone().map(|(plane, ..)| percentile_range(plane, CLIPPED_PERCENT));
        let greys = ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default();
        let picture = |(plane, shape, axis): (ArrayView2<'_, f32>, _, usize)| {
            Ok((self.shape[axis] / 2, Picture::new(to_grey(plane, greys).view(), shape)?))
        };
        let histogram = arrays.get(self.axes.len()).map(histogram).unwrap_or_default();
        let sight = Sight { slices: planes.map(picture).collect::<Result<_>>()?, greys, histogram };
        Ok([(OUTPUT.to_owned(), serde_json::to_value(sight).map_err(|error| Error::new(error.to_string()))?)].into())
    }
}

fn histogram(sample: &Array3<f32>) -> Vec<[f64; 2]> {
    let values = Array2::from_shape_vec([1, sample.len()], sample.iter().copied().collect()).unwrap_or_default();
    let [low, high] = percentile_range(values.view(), OUTLYING_PERCENT).map(f64::from);
    let width = (high - low) / BINS as f64;
    let mut bins: Vec<[f64; 2]> = (0..BINS).map(|bin| [low + (bin as f64 + 0.5) * width, 0.0]).collect();
    for value in values.into_iter().map(f64::from).filter(|value| (low..=high).contains(value)) {
        bins[(((value - low) / width) as usize).min(BINS - 1)][1] += 1.0;
    }
    bins
}
