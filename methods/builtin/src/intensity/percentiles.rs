//! A grey scale that outliers do not spoil.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::pixel::{Bar, Histogram, percentile};
use httomo_kernels::workspaces::Workspaces;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::convention;
use crate::intensity::rescale;

const PERCENTS: [f64; 2] = [0.1, 99.9];

/// Finds two percentiles of all values, and publishes them as `range`, which `rescale` takes.
///
/// They come from a histogram of each slice, so ranks, threads and blocks do not change them. 0 and
/// 100 give the very minimum and maximum. NaN and infinity count as 0.
#[derive(Deserialize, JsonSchema)]
pub struct FindPercentiles {
    /// The share of the values that lie below the range.
    #[schemars(range(min = 0, max = 100), extend("default" = PERCENTS[0], "x-unit" = "%"))]
    low: f64,
    /// The share of the values that lie below its top.
    #[schemars(range(min = 0, max = 100), extend("default" = PERCENTS[1], "x-unit" = "%"))]
    high: f64,
}

impl Method for FindPercentiles {
    fn info() -> Info {
        Info::new("find_percentiles", convention::MODULES)
            .exports()
            .unsaveable()
            .usual_id("percentiles")
            .side_outputs(&["range"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        if self.low >= self.high {
            return Err(Error::parameter("low", format!("must be less than `high`, which is {}", self.high)));
        }
        let mut description = Description::measure(input, None, publish([0.0, 1.0])).any_cut(|pattern| {
            let [slices, lines, columns] = pattern.arrange(input.shape);
            let bars = slices * Histogram::most_bars(lines * columns) * size_of::<Bar>();
            Memory::fixed(2 * bars) + Memory::per_thread(Histogram::BYTES)
        });
        description.takes = DataType::F32;
        Ok(description.dtype(DataType::F32))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        // All threads' histograms are made at once, so that memory does not depend on timing.
        let histograms = Workspaces::default();
        histograms.for_each(0..rayon::current_num_threads(), Histogram::default, |_, _| {});
        Ok(Role::Measure(Box::new(Percentiles { percents: [self.low, self.high], histograms })))
    }
}

fn publish(range: [f32; 2]) -> SideOutputs {
    [("range".into(), json!(range))].into()
}

struct Percentiles {
    percents: [f64; 2],
    histograms: Workspaces<Histogram>,
}

impl Measure for Percentiles {
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        let values = slice.values()?;
        Ok(bytemuck::cast_slice(&self.histograms.with(Histogram::default, |histogram| histogram.bars(values))).to_vec())
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        let mut bars: Vec<Bar> = Vec::with_capacity(partials.iter().map(Vec::len).sum::<usize>() / size_of::<Bar>());
        for partial in partials {
            bars.extend(partial.chunks_exact(size_of::<Bar>()).map(bytemuck::pod_read_unaligned::<Bar>));
        }
        let ([low, high], range) = (self.percents, self.percents.map(|percent| percentile(&bars, percent)));
        report.say(Importance::Info, &format!("Percentiles {low} and {high} are {} and {}", range[0], range[1]));
        Ok(publish(range))
    }
}

/// Maps a range of values linearly onto unsigned integers, rounding down and clipping the rest.
///
/// NaN and infinity count as 0. It warns if it clips much more than the percentiles `low` and `high` allow.
#[derive(Deserialize, JsonSchema)]
pub struct Rescale {
    /// The values that become 0 and the largest integer. Give the same two to compare scans.
    #[schemars(extend("default" = "${{percentiles.side_outputs.range}}", "x-output" = "range"))]
    range: [f64; 2],
    /// The size of the integers.
    #[schemars(extend("default" = 8, "enum" = [8, 16, 32]))]
    bits: u32,
    /// The share of the values that may lie below `range`. Null takes that of the step that measured it, or else 0.1.
    #[schemars(range(min = 0, max = 100), extend("x-unit" = "%"))]
    low: Option<f64>,
    /// The share of the values that should lie below its top. Null takes that of the same step, or else 99.9.
    #[schemars(range(min = 0, max = 100), extend("x-unit" = "%"))]
    high: Option<f64>,
}

impl Method for Rescale {
    fn info() -> Info {
        Info::new("rescale", convention::MODULES)
            .exports()
            .follows(&["low", "high"])
            .examples(&[r#"{"range": [0.3, 0.9], "bits": 16}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let [low, high] = self.range;
        if low > high {
            return Err(Error::parameter("range", format!("its start, {low}, exceeds its end, {high}")));
        }
        let mut description = rescale::describe(input, self.range, self.bits);
        let expected = self.low.unwrap_or(PERCENTS[0]) + 100.0 - self.high.unwrap_or(PERCENTS[1]);
        description.clipping = Some(Clipping { range: [low as f32, high as f32], expected });
        Ok(description)
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(rescale::role(self.range))
    }

    fn prepare_device(&self, _: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        rescale::device_role(self.range, target)
    }
}
