//! The ramp filter and its textbook windows.

use std::f64::consts::PI;

use rustfft::num_complex::Complex64;

use crate::fft::precise_spectrum;

/// The response of the Ram-Lak kernel in bins `0..=period / 2`. It is close to the frequency in
/// cycles per pixel, but keeps the share of the lowest bins that gives air its true value.
pub fn ramp(period: usize) -> Vec<f64> {
    let tap = |index: usize| match index.min(period - index) {
        0 => 0.25,
        distance if distance % 2 == 1 => -(PI * distance as f64).powi(-2),
        _ => 0.0,
    };
    let spectrum = precise_spectrum((0..period).map(|index| Complex64::from(tap(index))).collect());
    spectrum[..=period / 2].iter().map(|bin| bin.re).collect()
}

/// `sin(πx) / πx`
pub fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) }
}

/// What the ramp is multiplied by. Each is 1 at frequency 0. See Harris (1978) and Nuttall (1981).
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Window {
    /// The plain ramp.
    Flat,
    /// Half of the main lobe of a sinc.
    SheppLogan,
    /// The main lobe of a sinc.
    Lanczos,
    /// Half a period of a cosine.
    Cosine,
    /// A squared cosine.
    Hann,
    /// A squared cosine on a pedestal.
    Hamming,
    /// Three cosine terms; the parameter is usually 0.16.
    Blackman(f64),
    /// Four cosine terms, with a continuous slope.
    Nuttall,
    /// Four cosine terms, with side lobes at -92 dB.
    BlackmanHarris,
    /// Four cosine terms, with side lobes at -98 dB.
    BlackmanNuttall,
    /// Five cosine terms.
    FlatTop,
    /// A straight fall.
    Triangular,
    /// A mix of the triangle and Hann's.
    BartlettHann,
    /// A cubic B-spline.
    Parzen,
    /// Flat, with a cosine taper over this share of its length.
    Tukey(f64),
    /// With this standard deviation.
    Gaussian(f64),
    /// With this α, of at most 15.
    Kaiser(f64),
    /// `1 / (1 + (x / corner)^(2 order))`
    Butterworth {
        /// Where it has fallen to a half.
        corner: f64,
        /// How steeply it falls.
        order: f64,
    },
}

impl Window {
    /// Its value at `x` times the cut-off frequency. It is 0 above 1.
    pub fn at(self, x: f64) -> f64 {
        let cosines = |terms: &[f64]| terms.iter().zip(0..).map(|(term, k)| term * (PI * x * f64::from(k)).cos()).sum();
        match self {
            _ if x > 1.0 => 0.0,
            Self::Flat => 1.0,
            Self::SheppLogan => sinc(x / 2.0),
            Self::Lanczos => sinc(x),
            Self::Cosine => (PI * x / 2.0).cos(),
            Self::Hann => cosines(&[0.5, 0.5]),
            Self::Hamming => cosines(&[0.54, 0.46]),
            Self::Blackman(alpha) => cosines(&[(1.0 - alpha) / 2.0, 0.5, alpha / 2.0]),
            Self::Nuttall => cosines(&[0.355_768, 0.487_396, 0.144_232, 0.012_604]),
            Self::BlackmanHarris => cosines(&[0.358_75, 0.488_29, 0.141_28, 0.011_68]),
            Self::BlackmanNuttall => cosines(&[0.363_581_9, 0.489_177_5, 0.136_599_5, 0.010_641_1]),
            Self::FlatTop => cosines(&[0.215_578_95, 0.416_631_58, 0.277_263_158, 0.083_578_947, 0.006_947_368]),
            Self::Triangular => 1.0 - x,
            Self::BartlettHann => cosines(&[0.62 - 0.24 * x, 0.38]),
            Self::Parzen if x <= 0.5 => 1.0 - 6.0 * x * x * (1.0 - x),
            Self::Parzen => 2.0 * (1.0 - x).powi(3),
            Self::Tukey(share) if 1.0 - x >= share => 1.0,
            Self::Tukey(share) => Self::Hann.at(1.0 - (1.0 - x) / share),
            Self::Gaussian(sigma) => (-0.5 * (x / sigma).powi(2)).exp(),
            Self::Kaiser(alpha) => bessel_i0(PI * alpha * (1.0 - x * x).sqrt()) / bessel_i0(PI * alpha),
            Self::Butterworth { corner, order } => 1.0 / (1.0 + (x / corner).powf(2.0 * order)),
        }
    }
}

/// The modified Bessel function of the first kind and order 0, for arguments up to 50.
pub(super) fn bessel_i0(x: f64) -> f64 {
    let terms = (1..100).scan(1.0, |term, order| {
        *term *= (x / (2.0 * f64::from(order))).powi(2);
        Some(*term)
    });
    1.0 + terms.take_while(|&term| term > 1e-12).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::Window::*;

    #[test]
    fn windows_have_their_textbook_values() {
        for (window, halfway) in [
            (Flat, 1.0),
            (SheppLogan, 0.900_316),
            (Lanczos, std::f64::consts::FRAC_2_PI),
            (Cosine, std::f64::consts::FRAC_1_SQRT_2),
            (Hann, 0.5),
            (Hamming, 0.54),
            (Blackman(0.16), 0.34),
            (Nuttall, 0.211_536),
            (BlackmanHarris, 0.217_47),
            (BlackmanNuttall, 0.226_982),
            (FlatTop, -0.054_737),
            (Triangular, 0.5),
            (BartlettHann, 0.5),
            (Parzen, 0.25),
            (Tukey(0.75), 0.75),
            (Gaussian(0.5), 0.606_531),
            (Kaiser(3.0), 0.304_703),
            (Butterworth { corner: 0.5, order: 8.0 }, 0.5),
        ] {
            for (x, expected) in [(0.0, 1.0), (0.5, halfway), (1.01, 0.0)] {
                assert!((window.at(x) - expected).abs() < 1e-6, "{window:?} is {} at {x}", window.at(x));
            }
        }
    }
}
