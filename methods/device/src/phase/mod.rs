//! Fourier filters of whole images, for phase retrieval.
//!
//! Three launches filter a batch: along the rows, down the columns and back, and back along the rows. Between them
//! only half of the spectrum is kept, and only the image's own rows, since the padding repeats those.

use httomo_api::device::{Buffer, Device, DeviceBlock, DeviceContext, DeviceForm, DeviceMap};
use httomo_api::{Error, Result};
use httomo_kernels::phase::{PaddedAxis, Terms};

use crate::fft::{Fft, FftKernels};

/// The rows whose values of one column lie together, so that both directions move whole 32-byte pieces.
const BAND: usize = 4;
/// The scratch holds about this many complex values, which fill any card.
const BATCH_VALUES: usize = 1 << 24;
const LARGEST_BATCH: usize = 16;
const COMPLEX_BYTES: usize = size_of::<[f32; 2]>();

/// Does what [`httomo_kernels::phase::Lorentzian`] does, for projections of float32.
pub struct LorentzianFilter {
    axes: [PaddedAxis; 2],
    sizes: Sizes,
    minus_log: bool,
    down: FftKernels,
    across: FftKernels,
    /// [`Terms::down`] at each bin.
    row_terms: Buffer,
    /// [`Terms::across`] at each bin of the half spectrum.
    column_terms: Buffer,
    /// `[column, bin]`, if the filter is [shaped](Self::shaped).
    factors: Option<Buffer>,
    spectra: Buffer,
}

#[derive(Clone, Copy)]
struct Sizes {
    /// The columns of the half spectrum.
    half: usize,
    /// The complex values that are kept of an image.
    spectrum: usize,
    batch: usize,
}

impl Sizes {
    fn new([down, across]: [PaddedAxis; 2]) -> Self {
        let half = across.period() / 2 + 1;
        let spectrum = down.len.next_multiple_of(BAND) * half;
        Self { half, spectrum, batch: (BATCH_VALUES / spectrum).clamp(1, LARGEST_BATCH) }
    }
}

/// The transforms down and across, if the kernels can take images of this size.
fn plans(axes: [PaddedAxis; 2]) -> Option<[Fft; 2]> {
    let plans = [Fft::new(axes[0].period())?, Fft::new(axes[1].period())?];
    i32::try_from(Sizes::new(axes).spectrum).is_ok().then_some(plans)
}

impl LorentzianFilter {
    /// What it needs for images with these `[down, across]` axes, or none if they are too long for [`Fft`].
    pub fn form(axes: [PaddedAxis; 2]) -> Option<DeviceForm> {
        let ([down, across], Sizes { half, spectrum, batch }) = (plans(axes)?, Sizes::new(axes));
        let terms = (axes[0].period() + half) * size_of::<[f32; 2]>();
        Some(DeviceForm {
            fixed: down.device_bytes() + across.device_bytes() + terms,
            per_slice: spectrum * COMPLEX_BYTES,
            batch: Some(batch),
            host: down.host_bytes().max(across.host_bytes()).max(terms),
            ..DeviceForm::PLAIN
        })
    }

    /// See [`Terms::new`] for `term`. With `minus_log` it gives `-ln` of the result.
    pub fn new(
        target: DeviceContext<'_>,
        axes: [PaddedAxis; 2],
        term: impl Fn(usize, usize) -> f64,
        minus_log: bool,
    ) -> Result<Self> {
        let [down, across] =
            plans(axes).ok_or_else(|| Error::new("the padded projections are too large for a device"))?;
        let (device, sizes, terms) = (target.device, Sizes::new(axes), Terms::new(axes, term));
        let compile = |fft: Fft, kernels| fft.compile(device, &[include_str!("layout.cl"), kernels], &[("BAND", BAND)]);
        let (down, across) = (compile(down, include_str!("columns.cl"))?, compile(across, include_str!("rows.cl"))?);
        let row_terms = device.table(&(0..axes[0].period()).map(|bin| terms.down(bin)).collect::<Vec<_>>())?;
        let column_terms = device.table(&(0..sizes.half).map(|bin| terms.across(bin)).collect::<Vec<_>>())?;
        let spectra = device.buffer(sizes.batch.min(target.slices.max(1)) * sizes.spectrum * COMPLEX_BYTES)?;
        Ok(Self { axes, sizes, minus_log, down, across, row_terms, column_terms, factors: None, spectra })
    }

    /// What [`Self::shaped`] adds on the device, and for a moment on the host.
    pub fn shape_bytes(axes: [PaddedAxis; 2]) -> usize {
        Sizes::new(axes).half * axes[0].period() * size_of::<f32>()
    }

    /// See [`httomo_kernels::phase::Lorentzian::shaped`].
    pub fn shaped(self, device: &Device, factor: impl Fn([usize; 2]) -> f64) -> Result<Self> {
        let height = self.axes[0].period();
        let factors: Vec<f32> =
            (0..self.sizes.half * height).map(|at| factor([at % height, at / height]) as f32).collect();
        Ok(Self { factors: Some(device.table(&factors)?), ..self })
    }

    /// Filters `images` of a block, from number `first` on.
    fn filter(&self, input: &Buffer, output: &Buffer, first: usize, images: usize) -> Result<()> {
        let ([down, across], Sizes { half, spectrum, .. }, spectra) = (self.axes, self.sizes, &self.spectra);
        let (rows, columns, pairs) = (down.len, across.len, images * down.len.div_ceil(2));
        let spectra_bytes = images * rows * half * COMPLEX_BYTES;
        let row_bytes = spectra_bytes + images * rows * columns * size_of::<f32>();
        let gain = 1.0 / (down.period() * across.period()) as f32;
        self.across.run(
            "phase_transform_rows",
            pairs,
            row_bytes,
            &[input, spectra, &first, &rows, &columns, &spectrum, &across.edges[1]],
        )?;
        self.down.run(
            "phase_filter_columns",
            images * half,
            2 * spectra_bytes,
            &[
                spectra,
                &rows,
                &half,
                &spectrum,
                &down.edges[1],
                &self.row_terms,
                &self.column_terms,
                self.factors.as_ref().unwrap_or(&self.row_terms),
                &self.factors.is_some(),
            ],
        )?;
        self.across.run(
            "phase_restore_rows",
            pairs,
            row_bytes,
            &[output, spectra, &first, &rows, &columns, &spectrum, &gain, &self.minus_log],
        )
    }
}

impl DeviceMap for LorentzianFilter {
    fn apply(&self, input: DeviceBlock<'_>, output: DeviceBlock<'_>) -> Result<()> {
        let (images, batch) = (input.place.slices.len(), self.spectra.bytes() / (self.sizes.spectrum * COMPLEX_BYTES));
        (0..images)
            .step_by(batch)
            .try_for_each(|first| self.filter(input.buffer, output.buffer, first, batch.min(images - first)))
    }
}
