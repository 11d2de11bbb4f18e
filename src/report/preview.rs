//! The small pictures of the data that the report shows, and the histogram of its values.

use base64::prelude::{BASE64_STANDARD, Engine};
use httomo_api::{Error, Result, Scan, SideOutputs};
use ndarray::{Array2, Array3, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::cells::Grid;
use crate::output::{percentile_range, to_grey, write_jpeg};
use crate::pipeline::Findings;

/// The side output that holds a preview. The record of a run stores it under this name.
const OUTPUT: &str = "sight";
pub const LONGEST_SIDE: usize = 640;
/// The side of the part of a larger slice that is shown in full resolution.
const DETAIL_SIDE: usize = 448;
/// The histogram takes up to this many values along each axis.
const SAMPLES: usize = 48;
const BINS: usize = 128;
/// What a grey scale, and the histogram's range, may leave out at each end.
pub const CLIPPED_PERCENT: f64 = 0.1;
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
    /// The values that are black and white.
    pub greys: [f32; 2],
}

impl Picture {
    pub fn new(image: ArrayView2<'_, f32>, greys: [f32; 2], shape: [usize; 2]) -> Result<Self> {
        let (mut bytes, image) = (Vec::new(), to_grey(image, greys));
        write_jpeg(&mut bytes, image.view()).map_err(|error| Error::new(format!("cannot make a picture: {error}")))?;
        Ok(Self { jpeg: BASE64_STANDARD.encode(bytes), shape, greys })
    }
}

/// The data at one place in the pipeline.
#[derive(Serialize, Deserialize)]
pub struct Preview {
    /// The middle slice across each of its axes, with that slice's index.
    pub slices: Vec<(usize, Picture)>,
    /// The values that are black and white.
    pub greys: [f32; 2],
    /// The middle of the first slice in full resolution, if that slice was made smaller.
    pub detail: Option<Picture>,
    /// The middle of each bin, and its count.
    pub histogram: Vec<[f64; 2]>,
}

impl Preview {
    /// The middle plane across each of `axes`. A result also has the sample for a histogram, and then any detail.
    pub fn grids(shape: [usize; 3], axes: &[usize], is_result: bool) -> Vec<Grid> {
        let planes = axes.iter().map(|&axis| Grid::plane(shape, axis, shape[axis] / 2, LONGEST_SIDE));
        let has_detail = is_result && shape[0].max(shape[2]) > LONGEST_SIDE;
        let detail = has_detail.then(|| Grid::detail(shape, 1, shape[1] / 2, DETAIL_SIDE));
        planes.chain(is_result.then(|| Grid::sample(shape, SAMPLES))).chain(detail).collect()
    }

    /// From the `means` of those [`grids`](Self::grids).
    pub fn new(shape: [usize; 3], axes: &[usize], means: &[Array3<f32>]) -> Result<Self> {
        // The last axis lies across the page, and rows run down it where there is a choice.
        let planes = axes.iter().zip(means).map(|(&axis, array)| match axis {
            2 => (array.index_axis(Axis(2), 0).reversed_axes(), [shape[1], shape[0]], axis),
            _ => (array.index_axis(Axis(axis), 0), [shape[1 - axis], shape[2]], axis),
        });
        let ranges = planes.clone().map(|(plane, ..)| percentile_range(plane, CLIPPED_PERCENT));
        let greys = ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default();
        let mut slices = Vec::new();
        for (plane, full_shape, axis) in planes {
            slices.push((shape[axis] / 2, Picture::new(plane, greys, full_shape)?));
        }
        // Means of pixels vary less than the pixels, so the detail needs a range of its own.
        let detail = means.get(axes.len() + 1).map(|means| means.index_axis(Axis(1), 0));
        let detail =
            detail.map(|it| Picture::new(it, percentile_range(it, CLIPPED_PERCENT), it.dim().into())).transpose()?;
        Ok(Self { slices, greys, detail, histogram: means.get(axes.len()).map(histogram).unwrap_or_default() })
    }

    pub fn into_side_outputs(self) -> Result<SideOutputs> {
        Ok([(OUTPUT.to_owned(), serde_json::to_value(self).map_err(|error| Error::new(error.to_string()))?)].into())
    }

    /// The preview that the step with this id has made.
    pub fn of(findings: &Findings, id: &str) -> Option<Self> {
        Self::deserialize(findings.get(id)?.get(OUTPUT)?).ok()
    }
}

/// The memory that the previews of a scan take from when they are made until the run ends.
pub fn held_bytes(scan: &Scan) -> usize {
    let [views, rows, columns] = scan.shape.map(|length| length.min(LONGEST_SIDE));
    let detail =
        if scan.shape[0].max(scan.shape[2]) > LONGEST_SIDE { DETAIL_SIDE * DETAIL_SIDE.min(columns) } else { 0 };
    HELD_PER_PIXEL * ((2 * views + 2 * rows + 3 * columns) * columns + detail)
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
