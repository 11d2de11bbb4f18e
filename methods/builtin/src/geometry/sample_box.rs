//! Finding the box that holds the sample in a volume.

use std::ops::Range;

use httomo_api::*;
use ndarray::{Array2, ArrayView2, Axis};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::crop::{AXES, Extent, Extents};
use crate::convention;

/// A slice is averaged over square cells, of which at most this many lie along a side.
const MOST_CELLS: usize = 256;
const LEAST_CELL_SIDE: usize = 3;
/// The sample stands this many standard deviations above the noise of a cell.
const SIGMAS: f32 = 6.0;
/// The standard deviation of Gaussian noise, over the median difference of two values.
const SIGMA_PER_DIFFERENCE: f32 = 1.05;
/// Streaks stay below this share of the sample's usual attenuation.
const SHARE_OF_USUAL: f32 = 0.1;
/// What is fainter than this share of the densest cell does not count towards the usual attenuation.
const SHARE_OF_DENSEST: f32 = 0.02;

// The part of `crop` that looks for the sample, along each axis that is not given.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(super) struct FindBox {
    #[serde(flatten)]
    given: Extents,
}

fn cell_side(scan: &Scan) -> usize {
    scan.shape[0].max(scan.shape[2]).div_ceil(MOST_CELLS).max(LEAST_CELL_SIDE)
}

fn publish(ranges: [Range<usize>; 3]) -> SideOutputs {
    let extent = |range: Range<usize>| json!(Extent { start: Some(range.start), stop: Some(range.end) });
    AXES.into_iter().map(str::to_owned).zip(ranges.map(extent)).collect()
}

impl Method for FindBox {
    fn info() -> Info {
        Info::new("crop", convention::MODULES).exports().unsaveable().side_outputs(&AXES)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let [down, across] = [0, 2].map(|axis| input.shape[axis].div_ceil(cell_side(input)));
        // The partials and two copies of them, and a slice's cells and their differences.
        let [fixed, per_thread] = [3 * input.shape[1] * (1 + down + across), 2 * down * across];
        let memory = Memory::fixed(fixed * size_of::<f32>()) + Memory::per_thread(per_thread * size_of::<f32>());
        Ok(Description::measure(input, None, publish(self.given.ranges(input)?)).cut(Pattern::Sinogram, memory))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(Role::Measure(Box::new(Search { given: self.given, scan: context.scan.clone() })))
    }
}

struct Search {
    given: Extents,
    scan: Scan,
}

impl Search {
    /// The mean attenuation of each cell.
    fn cells<T: Element>(&self, slice: ArrayView2<'_, T>) -> Array2<f32> {
        let (side, [slope, offset]) = (cell_side(&self.scan), self.scan.calibration.scale.unwrap_or([1.0, 0.0]));
        let mut cells = Array2::zeros([slice.nrows().div_ceil(side), slice.ncols().div_ceil(side)]);
        for (means, band) in cells.outer_iter_mut().zip(slice.axis_chunks_iter(Axis(0), side)) {
            for (mean, cell) in means.into_iter().zip(band.axis_chunks_iter(Axis(1), side)) {
                let sum: f32 = cell.iter().map(|value| value.to_f32()).filter(|value| value.is_finite()).sum();
                *mean = (f64::from(sum) / cell.len() as f64 * slope + offset) as f32;
            }
        }
        cells
    }
}

fn median(mut values: Vec<f32>) -> Option<f32> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}

impl Measure for Search {
    /// The noise of a cell, and then the highest cell of each line and of each column.
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        let cells = with_element!(slice.place.dtype, T => self.cells(slice.stack::<T>()?.index_axis(Axis(0), 0)));
        let mut differences = Vec::with_capacity(cells.len());
        // Masked corners have no noise.
        differences.extend(
            cells.windows([1, 2]).into_iter().map(|pair| (pair[[0, 1]] - pair[[0, 0]]).abs()).filter(|&it| it > 0.0),
        );
        let noise = SIGMA_PER_DIFFERENCE * median(differences).unwrap_or(0.0);
        let highest = [1, 0].map(|axis| cells.fold_axis(Axis(axis), f32::MIN, |most, &cell| most.max(cell)));
        let values: Vec<f32> = [noise].into_iter().chain(highest.into_iter().flatten()).collect();
        Ok(bytemuck::cast_slice(&values).to_vec())
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        let slices: Vec<Vec<f32>> = partials.into_iter().map(|bytes| bytemuck::pod_collect_to_vec(&bytes)).collect();
        let (side, mut ranges) = (cell_side(&self.scan), self.given.ranges(&self.scan)?);
        let slices = &slices[ranges[1].clone()];
        let peaks = || slices.iter().flat_map(|slice| slice[1..].iter().copied());
        let above_noise = SIGMAS * median(slices.iter().map(|slice| slice[0]).collect()).unwrap_or(0.0);
        let least = above_noise.max(SHARE_OF_DENSEST * peaks().fold(0.0, f32::max));
        let Some(usual) = median(peaks().filter(|&peak| peak > least).collect()) else {
            report.say(Importance::Warning, "nothing stands out from the noise, so `auto` keeps the whole volume");
            return Ok(publish(ranges));
        };
        let threshold = above_noise.max(SHARE_OF_USUAL * usual);
        let lines = self.scan.shape[0].div_ceil(side);
        let in_any_slice = |cell: usize| slices.iter().any(|slice| slice[1 + cell] > threshold);
        let occupied: [(Vec<bool>, usize); 3] = [
            ((0..lines).map(in_any_slice).collect(), side),
            (slices.iter().map(|slice| slice[1..].iter().any(|&peak| peak > threshold)).collect(), 1),
            ((lines..slices[0].len() - 1).map(in_any_slice).collect(), side),
        ];
        for (axis, (cells, step)) in
            occupied.into_iter().enumerate().filter(|&(axis, _)| self.given.by_axis()[axis].is_none())
        {
            let (first, last) = (cells.iter().position(|&it| it), cells.iter().rposition(|&it| it));
            if let Some((first, last)) = first.zip(last) {
                // A cell that the sample only grazes stays below the threshold.
                ranges[axis] =
                    (first * step).saturating_sub(side)..((last + 1) * step + side).min(self.scan.shape[axis]);
            }
        }
        let [y, z, x] = ranges.clone().map(|range| format!("{{start: {}, stop: {}}}", range.start, range.end));
        report.say(Importance::Info, &format!("The sample lies in the box x: {x}, y: {y}, z: {z}"));
        Ok(publish(ranges))
    }
}
