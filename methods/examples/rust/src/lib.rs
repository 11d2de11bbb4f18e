//! A plugin that measures the data, and publishes what it finds for a later step.

use httomo_api::*;
use serde_json::json;

/// Finds a range of grey values that outliers do not stretch, and publishes it as `glob_stats`.
///
/// It stands in for `calculate_stats` ahead of `rescale_to_int`, and reads only a few slices.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct FindGreyRange {
    /// The part of the values that lies beyond each end of the range.
    #[schemars(range(min = 0, max = 49), extend("default" = 0.5, "x-unit" = "percent"))]
    clipped: f64,
    /// How many slices are read. They are spread evenly over the rows.
    #[schemars(range(min = 1), extend("default" = 5))]
    slices: usize,
}

impl FindGreyRange {
    fn region(&self, scan: &Scan) -> Region {
        let (rows, count) = (scan.shape[1], self.slices.min(scan.shape[1]));
        Region::new(Pattern::Sinogram, (0..count).map(|index| (2 * index + 1) * rows / (2 * count)))
    }
}

impl Method for FindGreyRange {
    fn info() -> Info {
        Info::new("find_grey_range", &["grey_range"]).side_outputs(&["glob_stats"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let region = self.region(input);
        let memory = Memory::fixed(2 * region.gathered_bytes(input));
        Ok(Description::measure(input, Some(region), publish(0.0, 1.0, 0.5, 2)).any_cut(|_| memory))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let fraction = self.clipped / 100.0;
        Ok(Role::gather(&context, self.region(context.scan), move |slices, report| {
            let (mut values, _) = slices.into_raw_vec_and_offset();
            values.retain(|value| value.is_finite());
            values.sort_unstable_by(f32::total_cmp);
            let clipped = (fraction * values.len() as f64) as usize;
            let &[low, .., high] = &values[clipped..values.len() - clipped] else {
                return Err(Error::new("the slices hold too few finite values"));
            };
            let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64;
            report.say(Importance::Info, &format!("The grey range is {low} to {high}"));
            Ok(publish(low, high, mean, values.len()))
        }))
    }
}

fn publish(low: f32, high: f32, mean: f64, count: usize) -> SideOutputs {
    [("glob_stats".into(), json!([low, high, mean, count]))].into()
}

export!(FindGreyRange);

#[cfg(test)]
mod tests {
    use httomo_api::testing::{CountingAllocator, check};

    use super::*;

    #[global_allocator]
    static ALLOCATOR: CountingAllocator = CountingAllocator::new();

    #[test]
    fn it_ignores_the_split_and_keeps_to_its_estimate() -> Result<()> {
        check(&Declaration::of::<FindGreyRange>(), &ALLOCATOR)
    }
}
