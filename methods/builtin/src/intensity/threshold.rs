//! Segmentation by a threshold.

use httomo_api::*;
use httomo_kernels::pixel::{otsu_threshold, threshold};
use httomo_kernels::simd::Level;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

/// Gives uint8 data that is 1 on one side of a threshold and 0 on the other.
///
/// Otsu's threshold is found for each slice, from a histogram of 256 bins. HTTomo finds one for each
/// block, so that its result depends on the memory at hand.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct BinaryThresholding {
    /// The threshold, unless `otsu` is set.
    #[schemars(extend("default" = 0.1))]
    val_intensity: f32,
    /// Whether to choose the threshold by Otsu's method.
    #[schemars(extend("default" = false))]
    otsu: bool,
    /// Whether 1 marks the values above the threshold, or all others.
    #[schemars(extend("default" = true))]
    foreground: bool,
    /// The axis whose slices each get their own Otsu threshold: 0 or 1. It has no effect without `otsu`.
    axis: AxisChoice,
}

impl Method for BinaryThresholding {
    fn info() -> Info {
        Info::new("binary_thresholding", &["httomolib.misc.segm"])
            .cites("Otsu, IEEE Transactions on Systems, Man, and Cybernetics 9, 62 (1979)")
            .examples(&[r#"{"val_intensity": 0.7, "foreground": false}"#, r#"{"otsu": true}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let description = Description::map(input).dtype(DataType::U8).unchecked();
        if !self.otsu {
            return Ok(description.any_cut(|_| Cut::default()));
        }
        let problem = "Otsu's threshold is found for slices along axis 0 or 1; choose one of those";
        let pattern = Pattern::ALL.get(self.axis.resolve(input)).ok_or_else(|| Error::parameter("axis", problem))?;
        Ok(description.cut(*pattern, Cut::default()))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        let (Self { val_intensity, otsu, foreground, .. }, level) = (self.clone(), Level::new());
        Ok(Role::map(move |input, output| {
            let len = input.place.slice_shape().iter().product();
            output.values()?.par_chunks_mut(len).zip(input.values()?.par_chunks(len)).for_each(|(output, slice)| {
                threshold(if otsu { otsu_threshold(level, slice) } else { val_intensity }, foreground, slice, output);
            });
            Ok(())
        }))
    }
}
