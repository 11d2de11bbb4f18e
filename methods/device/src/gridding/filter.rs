//! The filter stage: from sinograms to the lines that are back-projected.

use std::ops::Range;

use httomo_api::Result;
use httomo_api::device::{Buffer, Device};
use httomo_kernels::gridding::{Convolution, Edges, Filtering, RayWeights};

use super::COMPLEX;
use crate::fft::{Fft, FftKernels};

/// The sizes of a [`Filter`].
#[derive(Clone)]
pub(crate) struct FilterPlan {
    fft: Fft,
    filtering: Filtering,
    views: usize,
    columns: usize,
}

impl FilterPlan {
    pub fn new(filtering: &Filtering, views: usize, columns: usize) -> Option<Self> {
        let fft = Fft::new(Convolution::length(columns, filtering))?;
        Some(Self { fft, filtering: filtering.clone(), views, columns })
    }

    /// The bytes of the filtered lines of one slice.
    pub fn output_bytes(&self) -> usize {
        self.views * self.filtering.kept.len() * size_of::<f32>()
    }

    pub fn table_bytes(&self) -> usize {
        let response = Convolution::length(self.columns, &self.filtering);
        self.fft.device_bytes() + (response + self.views + self.columns + self.filtering.kept.len()) * COMPLEX
    }

    pub fn host_bytes(&self) -> usize {
        Convolution::planning_bytes(&self.filtering) + (self.views + self.columns) * COMPLEX
    }
}

/// Weights, pads, filters and crops the rows of sinograms.
pub(crate) struct Filter {
    plan: FilterPlan,
    kernels: FftKernels,
    response: Buffer,
    view_weights: Buffer,
    column_weights: Buffer,
    /// The point of the transform that takes column 0.
    start: usize,
    /// The repeats of the ends that are written into the transform.
    repeats: [usize; 2],
    /// Empty unless the repeats enter through their responses.
    edge_responses: Buffer,
}

impl Filter {
    pub fn new(device: &Device, plan: &FilterPlan, response: &[f64], weights: Option<&RayWeights>) -> Result<Self> {
        let Convolution { first, response, edges } = Convolution::new(plan.columns, &plan.filtering, response);
        let (repeats, edge_responses) = match edges {
            Edges::Padded(repeats) => (repeats, Vec::new()),
            Edges::Added(responses) => ([0, 0], responses),
        };
        let ones = |count: usize| device.table(&vec![[1.0_f32, 0.0]; count]);
        let (view_weights, column_weights) = match weights {
            Some(weights) => (device.table(&weights.views)?, device.table(&weights.columns)?),
            None => (ones(plan.views)?, ones(plan.columns)?),
        };
        Ok(Self {
            plan: plan.clone(),
            kernels: plan.fft.compile(device, &[include_str!("filter.cl")], &[])?,
            response: device.table(&response)?,
            view_weights,
            column_weights,
            start: first,
            repeats,
            edge_responses: device.table(&edge_responses)?,
        })
    }

    /// Puts these `slices` of `sinograms` at the start of `filtered`, as `[slice, view, kept column]`.
    pub fn apply(&self, sinograms: &Buffer, slices: Range<usize>, filtered: &Buffer) -> Result<()> {
        let FilterPlan { views, columns, ref filtering, .. } = self.plan;
        self.kernels.run(
            "filter_views",
            slices.len() * views.div_ceil(2),
            slices.len() * (views * columns * size_of::<f32>() + self.plan.output_bytes()),
            &[
                sinograms,
                filtered,
                &self.response,
                &self.view_weights,
                &self.column_weights,
                &self.edge_responses,
                &slices.start,
                &views,
                &columns,
                &filtering.kept.len(),
                &self.start,
                &self.repeats[0],
                &self.repeats[1],
                &(self.edge_responses.bytes() > 0),
            ],
        )
    }
}
