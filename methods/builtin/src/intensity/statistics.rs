//! Statistics of the whole dataset.

use std::ops::Range;

use httomo_api::device::{DeviceBlock, DeviceContext, DeviceMeasure};
use httomo_api::*;
use httomo_device::pixel::Summariser;
use httomo_kernels::pixel::Summary;
use httomo_kernels::simd::Level;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// Values per parallel job. It is fixed, so that sums do not depend on the threads.
const PIECE: usize = 1 << 16;

/// Finds the minimum, maximum, mean and number of all values, and publishes them in that order as
/// `glob_stats`, which `rescale_to_int` needs.
///
/// NaN and infinity count as 0.
#[derive(Deserialize, JsonSchema)]
pub struct CalculateStats {}

impl Method for CalculateStats {
    fn info() -> Info {
        Info::new("calculate_stats", &["httomo.methods"]).exports().usual_id("statistics").side_outputs(&["glob_stats"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let stand_in = publish(Summary { min: 0.0, max: 1.0, sum: 1.0, count: 2 });
        Ok(Description::measure(input, None, stand_in)
            .any_cut(|_| Cut::default())
            .on_device(|pattern| Summariser::form(input.place(pattern).slice_shape())))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(Role::Measure(Box::new(Statistics(Level::new()))))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let summariser = Summariser::new(target, context.scan.place(context.pattern).slice_shape())?;
        Ok(Role::DeviceMeasure(Box::new(DeviceStatistics(summariser))))
    }
}

fn publish(summary: Summary) -> SideOutputs {
    [("glob_stats".into(), json!([summary.min, summary.max, summary.mean(), summary.count]))].into()
}

struct Statistics(Level);

impl Statistics {
    fn of_integers<T: Element>(&self, values: &[T]) -> Summary {
        let mut floats = [0.0; 2048];
        values.chunks(floats.len()).fold(Summary::EMPTY, |summary, values| {
            floats.iter_mut().zip(values).for_each(|(float, value)| *float = value.to_f32());
            summary.merge(Summary::of(self.0, &floats[..values.len()]))
        })
    }
}

impl Measure for Statistics {
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        let pieces: Vec<Summary> = match slice.place.dtype {
            DataType::F32 => slice.values()?.par_chunks(PIECE).map(|piece| Summary::of(self.0, piece)).collect(),
            dtype => with_element!(dtype, T => {
                slice.values::<T>()?.par_chunks(PIECE).map(|piece| self.of_integers(piece)).collect()
            }),
        };
        Ok(bytemuck::bytes_of(&pieces.into_iter().fold(Summary::EMPTY, Summary::merge)).to_vec())
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        Ok(finish(&partials, report))
    }
}

struct DeviceStatistics(Summariser);

impl DeviceMeasure for DeviceStatistics {
    fn partials(&self, block: DeviceBlock<'_>, slices: Range<usize>) -> Result<Vec<Vec<u8>>> {
        Ok(self.0.apply(&block, slices)?.iter().map(|summary| bytemuck::bytes_of(summary).to_vec()).collect())
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        Ok(finish(&partials, report))
    }
}

fn finish(partials: &[Vec<u8>], report: &dyn Report) -> SideOutputs {
    let all = partials.iter().map(|bytes| bytemuck::pod_read_unaligned(bytes)).fold(Summary::EMPTY, Summary::merge);
    let (min, max, mean) = (f64::from(all.min), f64::from(all.max), all.mean());
    report.say(Importance::Debug, &format!("Global min {min:?}, Global max {max:?}, Global mean {mean:?}"));
    publish(all)
}
