//! What the names for filtered back-projection have in common.

use std::f64::consts::PI;
use std::sync::Arc;

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_device::gridding::{self as device, GriddingPlan};
use httomo_kernels::fft::Footprint;
use httomo_kernels::gridding::{Filtering, Geometry, Gridding, RayWeights, Window, ramp};
use httomo_kernels::iterative::{FilterDesign, Start};
use httomo_kernels::simd::Level;

use crate::turn::Circle;

/// The share of the weight that may go to the wrong directions, beside that of a few repeated views.
const MOST_UNEVENNESS: f64 = 0.03;
const SPARE_VIEWS: f64 = 4.0;

/// From the period to the filter in bins `0..=period / 2`. The ramp gives attenuation per pixel.
pub type Response = Box<dyn Fn(usize) -> Vec<f64> + Send + Sync>;

/// One family's conventions, applied to a scan. It is cheap to make, and each family's file has a constructor.
pub struct Fbp {
    pub geometry: Geometry,
    pub filtering: Filtering,
    pub response: Response,
}

impl Fbp {
    /// The memory of its [kernel](Self::kernel).
    pub fn footprint(&self, views: usize) -> Result<Footprint> {
        Gridding::footprint(Level::new(), &self.geometry, &self.filtering, views).ok_or_else(|| {
            Error::new("a sinogram is too large to reconstruct; use fewer angles, less padding or a smaller image")
        })
    }

    /// What reconstructs sinograms with these angles.
    pub fn kernel(&self, angles: &[f64]) -> Gridding {
        Gridding::new(Level::new(), &self.geometry, &self.filtering, angles, &self.gains(angles.len()))
    }

    /// The filter in bins `0..=period / 2`, scaled for a plain sum over `views`.
    pub fn gains(&self, views: usize) -> Vec<f64> {
        (self.response)(self.filtering.period).into_iter().map(|gain| gain * (PI / views as f64)).collect()
    }

    /// For a method that weights all views alike. It warns if the angles make that wrong.
    pub fn describe(&self, input: &Scan) -> Result<Description> {
        let description = self.describe_weighted(input)?;
        let unevenness = Circle::new(&input.angles, PI).unevenness();
        if unevenness <= MOST_UNEVENNESS + SPARE_VIEWS / input.angles.len() as f64 {
            return Ok(description);
        }
        Ok(description.notice(format!(
            "it weights all views alike, but the angles do not cover a half or a full turn evenly: some directions get \
             {:.0}% of the weight too much. `reconstruct` weights each view by its share",
            100.0 * unevenness
        )))
    }

    /// For sinograms whose views have been given their weights.
    pub fn describe_weighted(&self, input: &Scan) -> Result<Description> {
        let [height, width] = self.geometry.shape;
        let description = Description::map(input).shape([height, input.shape[1], width]);
        let description = super::with_footprint(description, Pattern::Sinogram, self.footprint(input.shape[0])?);
        Ok(description.on_device(|_| self.device_plan(input).map(|plan| plan.form())))
    }

    pub fn role(&self, scan: &Scan) -> Role {
        self.weighted_role(scan, None)
    }

    /// The same for sinograms that are multiplied by `weights` first.
    pub fn weighted_role(&self, scan: &Scan, weights: Option<RayWeights>) -> Role {
        let kernel = self.kernel(&scan.angles).weighted(weights);
        Role::map(move |input, output| {
            kernel.reconstruct(input.values()?, output.values()?);
            Ok(())
        })
    }

    /// The device form of [`Self::role`].
    pub fn device_role(&self, scan: &Scan, target: DeviceContext<'_>) -> Result<Role> {
        self.weighted_device_role(scan, target, None)
    }

    /// The device form of [`Self::weighted_role`].
    pub fn weighted_device_role(
        &self,
        scan: &Scan,
        target: DeviceContext<'_>,
        weights: Option<&RayWeights>,
    ) -> Result<Role> {
        let plan = self.device_plan(scan).ok_or_else(|| Error::new(super::TOO_LARGE_FOR_DEVICE))?;
        let kernel = device::Gridding::new(target, &plan, &scan.angles, &self.gains(scan.angles.len()), weights)?;
        Ok(Role::DeviceMap(Box::new(kernel)))
    }

    /// Its filter as the start of a solver, which pads the sinograms itself and has its own back projector.
    pub fn into_start(self, views: usize, weights: Option<RayWeights>) -> Start {
        Start::Fbp(FilterDesign { period: self.filtering.period, gains: Arc::new(move || self.gains(views)), weights })
    }

    /// Multiplies the result by `scale`.
    pub fn scaled(self, scale: f64) -> Self {
        let unscaled = self.response;
        Self {
            response: Box::new(move |period| unscaled(period).into_iter().map(|gain| gain * scale).collect()),
            ..self
        }
    }

    fn device_plan(&self, scan: &Scan) -> Option<GriddingPlan> {
        GriddingPlan::new(&self.geometry, &self.filtering, scan.shape[0])
    }
}

/// The ramp times a window that ends at `cutoff` times the Nyquist frequency.
pub fn windowed_ramp(period: usize, window: Window, cutoff: f64) -> Vec<f64> {
    let gains = ramp(period).into_iter().enumerate();
    gains.map(|(bin, gain)| gain * window.at((2 * bin) as f64 / period as f64 / cutoff)).collect()
}
