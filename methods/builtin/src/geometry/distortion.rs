//! Correction of a lens's radial distortion.

use std::path::PathBuf;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_device::geometry::SplineWarp;
use httomo_kernels::boundary::Boundary;
use httomo_kernels::geometry::{Interpolation, RadialModel, Warp};
use httomo_kernels::simd::Level;
use schemars::JsonSchema;
use serde::Deserialize;

use super::coefficients::Coefficients;
use super::{counts_or_floats, transfer, with_device_warp};

/// Undoes the radial distortion of the detector's lens, with coefficients from Discorpy.
///
/// A pixel at distance `r` from the centre is read from the distance `r (f0 + f1 r + f2 r² + …)`, or
/// from the nearest edge if that is outside the image. uint16 data stays uint16. The darks and flats
/// are left as they are, as in HTTomo, so it is best placed after the flat-field correction.
#[derive(Deserialize, JsonSchema)]
pub struct DistortionCorrection {
    /// Discorpy's text file, relative to the working folder. Its lines end in the x centre, the y
    /// centre and the factors; its JSON file works too. It overrides the next three parameters.
    metadata_path: Option<PathBuf>,
    /// The column of the distortion's centre, counted on the whole detector whatever the preview.
    #[schemars(extend("x-unit" = "columns"))]
    xcenter: Option<f64>,
    /// The row of the distortion's centre, counted on the whole detector whatever the preview.
    #[schemars(extend("x-unit" = "rows"))]
    ycenter: Option<f64>,
    /// The factors, from f0 upwards.
    list_fact: Option<Vec<f64>>,
    /// The order of the interpolating spline: 0 is the nearest pixel, 1 linear and 3 cubic.
    #[schemars(range(max = 5), extend("default" = 3))]
    order: usize,
    /// How the spline continues past the edges, as in SciPy's `map_coordinates`. It matters only
    /// near them, and from order 2.
    #[schemars(extend("default" = "constant"))]
    mode: Mode,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    Constant,
    GridConstant,
    Nearest,
    Reflect,
    GridMirror,
    Mirror,
    Wrap,
    GridWrap,
}

impl DistortionCorrection {
    fn interpolation(&self) -> Interpolation {
        let boundary = match self.mode {
            Mode::Constant | Mode::Mirror | Mode::Wrap => Some(Boundary::Reflect),
            Mode::Reflect | Mode::GridMirror => Some(Boundary::Symmetric),
            Mode::Nearest => Some(Boundary::Edge),
            Mode::GridWrap => Some(Boundary::Wrap),
            Mode::GridConstant => None,
        };
        Interpolation { order: self.order, boundary }
    }

    fn given(&self) -> Result<Coefficients> {
        let missing =
            |name| Error::parameter(name, "give `metadata_path`, or all of `xcenter`, `ycenter` and `list_fact`");
        if (self.xcenter, self.ycenter, &self.list_fact) == (None, None, &None) {
            return Err(missing("metadata_path"));
        }
        Ok(Coefficients {
            xcenter: self.xcenter.ok_or_else(|| missing("xcenter"))?,
            ycenter: self.ycenter.ok_or_else(|| missing("ycenter"))?,
            list_fact: self.list_fact.clone().ok_or_else(|| missing("list_fact"))?,
        })
    }

    fn model(&self, scan: &Scan) -> Result<RadialModel> {
        let (source, Coefficients { xcenter, ycenter, list_fact }) = match &self.metadata_path {
            Some(path) => {
                let problem = |problem| Error::parameter("metadata_path", format!("{}: {problem}", path.display()));
                ("metadata_path", Coefficients::read(path).map_err(problem)?)
            }
            None => ("list_fact", self.given()?),
        };
        let centre = [ycenter - scan.origin[0] as f64, xcenter - scan.origin[1] as f64];
        let model = RadialModel { centre, factors: list_fact };
        let folded = model.gains([scan.shape[1], scan.shape[2]]).find(|(_, gain)| !(gain.is_finite() && *gain > 0.0));
        match folded {
            None => Ok(model),
            Some((radius, gain)) => Err(Error::parameter(
                source,
                format!(
                    "at {radius:.0} pixels from the centre the factors give a scale of {gain:.3}, where a lens has \
                     about 1; check that they start with f0 and belong to this detector"
                ),
            )),
        }
    }
}

impl Method for DistortionCorrection {
    fn info() -> Info {
        Info::new("distortion_correction_proj_discorpy", &["httomolibgpu.prep.alignment"])
            .pattern(Pattern::Projection)
            .cites("Vo, Atwood and Drakopoulos, Optics Express 23, 32859 (2015)")
            .examples(&[
                r#"{"xcenter": 70.3, "ycenter": 20.6, "list_fact": [1.004, -3e-4, -2e-6]}"#,
                r#"{"xcenter": 47, "ycenter": 12.5, "list_fact": [0.98, 4e-4], "order": 1, "mode": "nearest"}"#,
                r#"{"xcenter": 80, "ycenter": 18, "list_fact": [1.01], "order": 4, "mode": "grid-constant"}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let (model, shape) = (self.model(input)?, [input.shape[1], input.shape[2]]);
        let (fixed, per_thread) = Warp::bytes(shape, self.interpolation());
        let memory = Memory { fixed, per_thread, per_slice: 0 };
        let halo = Warp::halo(&model, shape, self.interpolation());
        let mut description = counts_or_floats(input).cut(Pattern::Projection, memory).row_reach(halo);
        // With a wider halo, cutting by rows repeats more work than a re-slice costs.
        if 4 * halo < shape[0] {
            description = description.cut(Pattern::Sinogram, Cut { halo, memory });
        }
        if self.metadata_path.is_some() && (self.xcenter.or(self.ycenter).is_some() || self.list_fact.is_some()) {
            description =
                description.notice("`xcenter`, `ycenter` and `list_fact` have no effect beside `metadata_path`");
        }
        Ok(with_device_warp(description, self.interpolation()))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let [_, rows, columns] = context.scan.shape;
        let warp = Warp::new(Level::new(), &self.model(context.scan)?.sources([rows, columns], self.interpolation()));
        Ok(Role::map(move |input, output| {
            let first_rows =
                [&input.place, &output.place].map(|place| place.pattern.arrange([place.slices.start, 0, 0])[1]);
            warp.apply(first_rows, transfer(input, output)?);
            Ok(())
        }))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let ([_, rows, columns], model) = (context.scan.shape, self.model(context.scan)?);
        let sources = model.sources([rows, columns], self.interpolation());
        Ok(Role::DeviceMap(Box::new(SplineWarp::new(target, &sources, context.pattern)?)))
    }
}
