//! Giving slices a new size.

use httomo_api::*;
use httomo_kernels::geometry::{Tap, resample};
use schemars::JsonSchema;
use serde::Deserialize;

/// Interpolates each slice to a new size, as float32, with no smoothing and no change to the angles.
///
/// The spacing is HTTomo's: from `n` samples to `m`, sample `i` is read at `i (n/m) (m-1)/m`, and is
/// 0 if that lies past the last one. So even the same size shifts the image by up to a pixel.
#[derive(Deserialize, JsonSchema)]
pub struct DataResampler {
    /// The new lengths of the two other axes, in their order.
    #[schemars(inner(range(min = 1, max = 100_000)))]
    newshape: [usize; 2],
    /// The axis that counts the slices and keeps its length: 0 or 1.
    axis: AxisChoice,
    /// How to read between the samples.
    #[schemars(extend("default" = "linear"))]
    interpolation: Interpolation,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Interpolation {
    Linear,
    Nearest,
}

impl Interpolation {
    /// In whole numbers, so that ties and the end of the axis are exact.
    fn taps(self, old: usize, new: usize) -> Vec<Tap> {
        let (old, new) = (old as u64, new as u64);
        let unit = new * new;
        let places = (0..new).map(|sample| sample * old * (new - 1)).take_while(|&place| place <= (old - 1) * unit);
        let tap = |place: u64| match self {
            Self::Linear => {
                Tap { index: (place / unit) as u32, fraction: ((place % unit) as f64 / unit as f64) as f32 }
            }
            Self::Nearest => Tap { index: (place / unit) as u32 + u32::from(2 * (place % unit) > unit), fraction: 0.0 },
        };
        places.map(tap).collect()
    }
}

impl Method for DataResampler {
    fn info() -> Info {
        Info::new("data_resampler", &["httomolibgpu.misc.morph"]).examples(&[
            r#"{"newshape": [31, 50]}"#,
            r#"{"newshape": [50, 170], "axis": 1, "interpolation": "nearest"}"#,
        ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (axis, [lines, columns]) = (self.axis.resolve(input), self.newshape);
        let problem =
            "axes 0 and 1 cannot be resampled in one step; use one step with `axis: 0` and one with `axis: 1`";
        let pattern = *Pattern::ALL.get(axis).ok_or_else(|| Error::parameter("axis", problem))?;
        let shape = pattern.arrange([input.shape[axis], lines, columns]);
        let resampled = |description: Description, axis: usize| {
            let (old, new) = (input.shape[axis] as f64, shape[axis] as f64);
            description.sampled(input, axis, 0.0, old / new * (new - 1.0) / new)
        };
        Ok([pattern.other().axis(), 2]
            .into_iter()
            .fold(Description::map(input).same_units(input).shape(shape), resampled)
            .cut(pattern, Memory::fixed(2 * (lines + columns) * size_of::<Tap>())))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let old = context.scan.place(context.pattern).slice_shape();
        let taps = [0, 1].map(|axis| self.interpolation.taps(old[axis], self.newshape[axis]));
        Ok(Role::map(move |input, output| {
            resample(&taps, input.stack()?, output.stack()?);
            Ok(())
        }))
    }
}
