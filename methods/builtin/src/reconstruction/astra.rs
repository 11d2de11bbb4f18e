//! ASTRA's filtered back-projection.

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_kernels::fft::best_length;
use httomo_kernels::gridding::{Disc, Filtering, Geometry, Window};
use schemars::JsonSchema;
use serde::Deserialize;

use super::fbp::windowed_ramp;
use super::{Fbp, Framing};

/// Filtered back-projection with a choice of windows. It gives attenuation per pixel.
///
/// The sum over angles is taken by Fourier gridding, which leaves out the aliases of linear
/// interpolation, so noise and sharp edges differ from HTTomo's by a few percent. Every window has its
/// textbook shape, 1 at frequency 0 and falling towards the cut-off. ASTRA's own agree with that for
/// `ram-lak`, `shepp-logan`, `cosine` and `hann`, but several of its others peak in mid-band.
#[derive(Deserialize, JsonSchema)]
pub struct Fbp2d {
    #[serde(flatten)]
    framing: Framing,
    /// The window of the ramp filter. `ram-lak` is the plain ramp, and `none` back-projects unfiltered.
    #[schemars(extend("default" = "ram-lak"))]
    filter_type: Filter,
    /// The shape of four windows, with the value that null means: the tapered share of `tukey` (0.5),
    /// the standard deviation of `gaussian` (0.3), and α of `blackman` (0.16) and `kaiser` (3).
    #[schemars(range(min = 0, max = 15))]
    filter_parameter: Option<f64>,
    /// The cut-off as a share of the Nyquist frequency. The window is fitted to it. Null means 1.
    #[schemars(extend("exclusiveMinimum" = 0))]
    filter_d: Option<f64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Filter {
    None,
    RamLak,
    SheppLogan,
    Cosine,
    Hamming,
    Hann,
    Tukey,
    Lanczos,
    Triangular,
    Gaussian,
    BartlettHann,
    // As ASTRA spells it.
    BarlettHann,
    Blackman,
    Nuttall,
    BlackmanHarris,
    BlackmanNuttall,
    FlatTop,
    Kaiser,
    Parzen,
}

impl Method for Fbp2d {
    fn info() -> Info {
        Info::new("FBP2d_astra", &["httomolibgpu.recon.algorithm"])
            .reconstruction()
            .cites("van Aarle et al. (2016), Fast and flexible X-ray tomography using the ASTRA toolbox, Opt. Express 24, 25129")
            .examples(&[r#"{"center": 77, "filter_type": "kaiser", "filter_d": 0.8, "detector_pad": 9, "recon_size": 70}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let mut description = self.fbp(input)?.describe(input)?;
        let shaped = matches!(self.filter_type, Filter::Tukey | Filter::Gaussian | Filter::Blackman | Filter::Kaiser);
        if self.filter_parameter.is_some() && !shaped {
            description = description.notice("`filter_parameter` has no effect on this `filter_type`");
        }
        if self.filter_d.is_some() && matches!(self.filter_type, Filter::None) {
            description = description.notice("`filter_d` has no effect without a filter");
        }
        Ok(description)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.fbp(context.scan)?.role(context.scan))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        self.fbp(context.scan)?.device_role(context.scan, target)
    }
}

impl Fbp2d {
    fn fbp(&self, scan: &Scan) -> Result<Fbp> {
        let (frame, window, cutoff) = (self.framing.resolve(scan)?, self.window()?, self.filter_d.unwrap_or(1.0));
        // HTTomo's mask for this method is upside down, which moves it by a row when the side is even.
        let flipped = |disc: Disc| Disc { middle: [(frame.size - 1) as f64 - disc.middle[0], disc.middle[1]], ..disc };
        Ok(Fbp {
            geometry: Geometry { mask: frame.mask.map(flipped), ..frame.geometry() },
            filtering: Filtering {
                edges: [frame.pad; 2],
                period: best_length(2 * frame.padded()),
                kept: -(frame.pad as isize)..(frame.columns + frame.pad) as isize,
                repeats: false,
                linear: true,
            },
            response: Box::new(move |period| match window {
                Some(window) => windowed_ramp(period, window, cutoff),
                None => vec![0.5; period / 2 + 1],
            }),
        })
    }

    fn window(&self) -> Result<Option<Window>> {
        let parameter = |default: f64| self.filter_parameter.unwrap_or(default);
        let refuse = |problem: &str| Err(Error::parameter("filter_parameter", problem));
        Ok(Some(match self.filter_type {
            Filter::None => return Ok(None),
            Filter::RamLak => Window::Flat,
            Filter::SheppLogan => Window::SheppLogan,
            Filter::Cosine => Window::Cosine,
            Filter::Hamming => Window::Hamming,
            Filter::Hann => Window::Hann,
            Filter::Tukey if parameter(0.5) > 1.0 => return refuse("the tapered share of `tukey` is at most 1"),
            Filter::Tukey => Window::Tukey(parameter(0.5)),
            Filter::Lanczos => Window::Lanczos,
            Filter::Triangular => Window::Triangular,
            Filter::Gaussian if parameter(0.3) == 0.0 => return refuse("the width of `gaussian` must be above 0"),
            Filter::Gaussian => Window::Gaussian(parameter(0.3)),
            Filter::BartlettHann | Filter::BarlettHann => Window::BartlettHann,
            Filter::Blackman => Window::Blackman(parameter(0.16)),
            Filter::Nuttall => Window::Nuttall,
            Filter::BlackmanHarris => Window::BlackmanHarris,
            Filter::BlackmanNuttall => Window::BlackmanNuttall,
            Filter::FlatTop => Window::FlatTop,
            Filter::Kaiser => Window::Kaiser(parameter(3.0)),
            Filter::Parzen => Window::Parzen,
        }))
    }
}
