//! What the names for Paganin's filter have in common.

use std::f64::consts::{PI, TAU};

use httomo_api::device::{DeviceContext, DeviceForm};
use httomo_api::*;
use httomo_device::phase::LorentzianFilter;
use httomo_kernels::fft::best_length;
use httomo_kernels::phase::{Lorentzian, PaddedAxis};
use httomo_kernels::simd::Level;

use crate::convention::pixel_aspect;
use crate::reconstruction::with_footprint;

pub const CITATION: &str = "Paganin, Mayo, Gureyev, Miller and Wilkins (2002), Simultaneous phase and amplitude \
                            extraction from a single defocused image of a homogeneous object, J. Microsc. 206, 33";
/// The most that is added on one side of an axis.
pub const LARGEST_PAD: usize = 1 << 16;
/// Decay lengths after which a row's weight is below a thousandth.
pub const REACH: f64 = 7.0;
/// A decay length in pixels that no detector comes near.
const LONGEST_DECAY: f64 = 1e9;
/// Sides of a pixel that differ by this share are not worth a notice.
const HARMLESS_ASPECT: f64 = 0.01;

/// In metres, from the energy in keV.
pub fn wavelength(energy: f64) -> f64 {
    1.239_841_93e-9 / energy
}

/// The length over which Paganin's formula blurs, in pixels, from µm, m, keV and δ/β.
pub fn decay(pixel_size: f64, distance: f64, energy: f64, delta_beta: f64) -> f64 {
    (wavelength(energy) * distance * delta_beta / (4.0 * PI)).sqrt() / (pixel_size * 1e-6)
}

/// `1 / (1 + (decay k)²)`, with k in radians per pixel.
pub struct PhaseFilter {
    /// The length over which it blurs, in columns.
    pub decay: f64,
    /// The height that it takes a pixel to have, over its width.
    pub aspect: f64,
    pub axes: [PaddedAxis; 2],
    pub minus_log: bool,
    /// `frequency(period, bin)` is k.
    pub frequency: fn(usize, usize) -> f64,
    pub shape: Option<Shape>,
}

/// A further factor of a filter.
pub struct Shape {
    /// From k², with k in radians per column.
    pub factor: Box<dyn Fn(f64) -> f64 + Sync>,
    /// The columns that it adds to the filter's reach.
    pub reach: f64,
}

impl PhaseFilter {
    /// With exact frequencies, and with the detector's edges repeated as far as it reaches.
    pub fn exact(scan: &Scan, decay: f64, shape: Option<Shape>) -> Self {
        let (aspect, further) = (pixel_aspect(scan), shape.as_ref().map_or(0.0, |shape| shape.reach));
        let padded = |len: usize, pixel: f64| {
            let reach = (REACH * (decay / pixel) + further / pixel).ceil() as usize;
            let added = best_length(len + 2 * reach.min(2 * len)) - len;
            PaddedAxis { len, edges: [added / 2, added - added / 2] }
        };
        let frequency = |period: usize, bin: usize| TAU * bin.min(period - bin) as f64 / period as f64;
        let axes = [padded(scan.shape[1], aspect), padded(scan.shape[2], 1.0)];
        Self { decay, aspect, axes, minus_log: false, frequency, shape }
    }

    pub fn describe(&self, input: &Scan) -> Result<Description> {
        let further = self.shape.as_ref().map_or(0.0, |shape| shape.reach / self.aspect);
        if let Some(decay) =
            self.decays().into_iter().chain([further]).find(|decay| !(0.0..LONGEST_DECAY).contains(decay))
        {
            let problem = format!("the filter would blur over {decay:.1e} pixels; check its parameters' units");
            return Err(Error::new(problem));
        }
        let mut description = Description::map(input).row_reach((REACH * self.decays()[0] + further).ceil() as usize);
        let aspect = pixel_aspect(input);
        if (aspect / self.aspect - 1.0).abs() > HARMLESS_ASPECT {
            description = description.notice(format!(
                "it takes pixels to be square, but their height is {aspect:.2} times their width; `paganin` allows for that"
            ));
        }
        let mut footprint = Lorentzian::footprint(Level::new(), self.axes);
        let mut form = LorentzianFilter::form(self.axes);
        if self.shape.is_some() {
            let table = LorentzianFilter::shape_bytes(self.axes);
            footprint.fixed += Lorentzian::shape_bytes(Level::new(), self.axes);
            form = form.map(|form| DeviceForm { fixed: form.fixed + table, host: form.host.max(table), ..form });
        }
        Ok(with_footprint(description, Pattern::Projection, footprint).on_device(|_| form))
    }

    fn factor(&self) -> Option<impl Fn([usize; 2]) -> f64 + Sync> {
        let Shape { factor, .. } = self.shape.as_ref()?;
        let square = |axis: usize, bin: usize| (self.frequency)(self.axes[axis].period(), bin).powi(2);
        Some(move |[down, across]: [usize; 2]| factor(square(0, down) / self.aspect.powi(2) + square(1, across)))
    }

    /// In rows and in columns.
    fn decays(&self) -> [f64; 2] {
        [self.decay / self.aspect, self.decay]
    }

    fn term(&self, axis: usize, bin: usize) -> f64 {
        (self.decays()[axis] * (self.frequency)(self.axes[axis].period(), bin)).powi(2)
    }

    pub fn role(self) -> Role {
        let (mut kernel, minus_log) =
            (Lorentzian::new(Level::new(), self.axes, |axis, bin| self.term(axis, bin)), self.minus_log);
        if let Some(factor) = self.factor() {
            kernel = kernel.shaped(factor);
        }
        Role::map(move |input, output| {
            kernel.apply(input.values()?, output.values()?, minus_log);
            Ok(())
        })
    }

    pub fn device_role(self, target: DeviceContext<'_>) -> Result<Role> {
        let mut kernel = LorentzianFilter::new(target, self.axes, |axis, bin| self.term(axis, bin), self.minus_log)?;
        if let Some(factor) = self.factor() {
            kernel = kernel.shaped(target.device, factor)?;
        }
        Ok(Role::DeviceMap(Box::new(kernel)))
    }
}

/// HTTomo's and TomoPy's frequencies run evenly from -π to π inclusive, so no bin of an even period is at 0.
pub fn inclusive_frequency(period: usize, bin: usize) -> f64 {
    let rank = (bin + period.div_ceil(2)) % period;
    PI * ((2 * rank + 1) as f64 - period as f64) / (period - 1).max(1) as f64
}
