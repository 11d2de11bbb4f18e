//! Fourier filters of whole images, for phase retrieval.

#[cfg(test)]
mod tests;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use ndarray::{ArrayViewMut3, Axis};
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::fft::{Fft, Footprint, Lanes, lanes, rows};
use crate::pixel::ln;
use crate::workspaces::Workspaces;

/// Threads share about this many pixels at once, so that small images too give enough jobs.
const BATCH_PIXELS: usize = 1 << 24;
const LARGEST_BATCH: usize = 16;

/// One axis of an image, and how often each end of it is repeated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PaddedAxis {
    /// Without the padding.
    pub len: usize,
    /// Before and after.
    pub edges: [usize; 2],
}

impl PaddedAxis {
    /// The length of its transform.
    pub fn period(&self) -> usize {
        self.len + self.edges[0] + self.edges[1]
    }
}

/// The two parts of a filter's denominator, which is `down[i] + across[j]`. The largest factor is 1.
pub struct Terms<F> {
    periods: [usize; 2],
    gain: f64,
    term: F,
}

impl<F: Fn(usize, usize) -> f64> Terms<F> {
    /// For `gain / (1 + term(0, i) + term(1, j))`, where `term(axis, bin)` is not negative.
    pub fn new(axes: [PaddedAxis; 2], term: F) -> Self {
        let periods = axes.map(|axis| axis.period());
        let least = |axis: usize| (0..periods[axis]).map(|bin| term(axis, bin)).fold(f64::INFINITY, f64::min);
        Self { periods, gain: 1.0 + least(0) + least(1), term }
    }

    /// `down` at a bin and at its mirror.
    pub fn down(&self, bin: usize) -> [f32; 2] {
        self.with_mirror(0, bin, 1.0)
    }

    /// `across` at a bin and at its mirror.
    pub fn across(&self, bin: usize) -> [f32; 2] {
        self.with_mirror(1, bin, 0.0)
    }

    fn with_mirror(&self, axis: usize, bin: usize, constant: f64) -> [f32; 2] {
        let period = self.periods[axis];
        // Dividing the terms by the gain, and capping them, keeps products of two within float32.
        [bin, (period - bin) % period].map(|bin| ((constant + (self.term)(axis, bin)) / self.gain).min(1e18) as f32)
    }
}

/// Multiplies the spectrum of edge-padded images by `gain / (1 + down[i] + across[j])`, and keeps
/// the real part. The padding's own rows are never transformed.
pub struct Lorentzian {
    axes: [PaddedAxis; 2],
    sizes: Sizes,
    down: Fft,
    across: Fft,
    /// `1 + down[i]` at each bin and at its mirror, in the order of the slots.
    row_terms: Vec<[f32; 2]>,
    /// For each strip, an element of `across[j]` and of the same at the mirror.
    column_terms: Vec<f32>,
    /// How much each column of the half spectrum counts.
    shares: Vec<f32>,
    /// `[strip, slot, lane]`. It is empty unless the filter is [shaped](Self::shaped).
    factors: Vec<f32>,
    gains: Vec<f32>,
    shared: Workspaces<Buffer<f32>>,
    own: Workspaces<Buffer<f32>>,
}

struct Sizes {
    bands: usize,
    strips: usize,
    /// In floats.
    tile: usize,
    batch: usize,
}

impl Sizes {
    fn new(lanes: usize, [down, across]: [PaddedAxis; 2]) -> Self {
        Self {
            bands: down.len.div_ceil(2 * lanes),
            strips: (across.period() / 2 + 1).div_ceil(lanes),
            tile: 4 * lanes * lanes,
            batch: (BATCH_PIXELS / (down.len * across.len)).clamp(1, LARGEST_BATCH),
        }
    }

    fn spectrum(&self) -> usize {
        self.bands * self.strips * self.tile
    }
}

impl Lorentzian {
    /// What it allocates for images with these `[down, across]` axes.
    pub fn footprint(level: Level, axes: [PaddedAxis; 2]) -> Footprint {
        let (sizes, periods) = (Sizes::new(lanes(level), axes), axes.map(|axis| axis.period()));
        Footprint {
            fixed: periods.iter().map(|&period| Fft::table_bytes(period) + period * size_of::<[f32; 3]>()).sum(),
            per_thread: Fft::room(periods[0]).max(Fft::room(periods[1])) * 2 * lanes(level) * size_of::<f32>(),
            per_slice: sizes.spectrum() * size_of::<f32>(),
            batch: sizes.batch,
        }
    }

    /// See [`Terms::new`] for `term`.
    pub fn new(level: Level, axes: [PaddedAxis; 2], term: impl Fn(usize, usize) -> f64) -> Self {
        let (lanes, [height, width]) = (lanes(level), axes.map(|axis| axis.period()));
        let sizes = Sizes::new(lanes, axes);
        let terms = Terms::new(axes, term);
        let down = Fft::new(level, height);
        let column_term = |index: usize| {
            terms.across((index / (2 * lanes) * lanes + index % lanes) % width)[index % (2 * lanes) / lanes]
        };
        let share = |bin: usize| match 2 * bin {
            twice if twice == 0 || twice == width => 0.5,
            twice if twice < width => 1.0,
            _ => 0.0,
        };
        Self {
            axes,
            row_terms: down.scrambled(|bin| terms.down(bin)),
            column_terms: (0..sizes.strips * 2 * lanes).map(column_term).collect(),
            shares: (0..sizes.strips * lanes).map(share).collect(),
            factors: Vec::new(),
            // Splitting a band doubles the spectrum, and so does adding a factor to its mirror's.
            gains: vec![0.25 / (height * width) as f32; axes[1].len],
            down,
            across: Fft::new(level, width),
            sizes,
            shared: Workspaces::default(),
            own: Workspaces::default(),
        }
    }

    /// What [`Self::shaped`] adds to the footprint.
    pub fn shape_bytes(level: Level, axes: [PaddedAxis; 2]) -> usize {
        Sizes::new(lanes(level), axes).strips * lanes(level) * axes[0].period() * size_of::<f32>()
    }

    /// Also multiplies the spectrum by `factor([i, j])`, which is the same at a bin and at its mirror.
    pub fn shaped(mut self, factor: impl Fn([usize; 2]) -> f64 + Sync) -> Self {
        let (lanes, width, bins) = (lanes(self.down.level), self.across.len, self.down.scrambled(|bin| bin));
        self.factors = vec![0.0; self.sizes.strips * bins.len() * lanes];
        self.factors.par_chunks_mut(bins.len() * lanes).enumerate().for_each(|(strip, factors)| {
            for (index, to) in factors.iter_mut().enumerate() {
                *to = factor([bins[index / lanes], (strip * lanes + index % lanes) % width]) as f32;
            }
        });
        self
    }

    /// Filters `[image, row, column]`. With `minus_log` it gives `-ln` of the result.
    pub fn apply(&self, images: &[f32], filtered: &mut [f32], minus_log: bool) {
        assert_eq!(images.len(), filtered.len(), "the filter keeps the shape");
        let batch = self.sizes.batch * self.pixels();
        self.shared.with(Buffer::default, |spectra| {
            for (images, filtered) in images.chunks(batch).zip(filtered.chunks_mut(batch)) {
                let spectra = spectra.at_least(images.len() / self.pixels() * self.sizes.spectrum());
                self.transform_rows(images, spectra);
                self.filter_columns(spectra);
                self.restore_rows(spectra, filtered, minus_log);
            }
        });
    }

    fn pixels(&self) -> usize {
        self.axes[0].len * self.axes[1].len
    }

    fn scratch(&self) -> Buffer<f32> {
        Buffer::zeroed(self.down.floats().max(self.across.floats()))
    }

    /// Fills `[strip, image, band, tile]`.
    fn transform_rows(&self, images: &[f32], spectra: &mut [f32]) {
        let (Sizes { bands, strips, tile, .. }, [down, across]) = (&self.sizes, self.axes);
        let shape = [*strips, spectra.len() / (strips * tile), *tile];
        let mut tiles = ArrayViewMut3::from_shape(shape, spectra).expect("spectra hold whole tiles");
        self.own.for_each(
            tiles.axis_iter_mut(Axis(1)).enumerate(),
            || self.scratch(),
            |data, (job, mut tiles)| {
                let (image, top) = (&images[job / bands * self.pixels()..], job % bands * self.across.element);
                let row = |row: usize| &image[(top + row).min(down.len - 1) * across.len..][..across.len];
                rows::load(&self.across, row, 0, data);
                rows::pad(&self.across, 0, across.len, across.edges, data);
                self.across.forward(data);
                rows::split(&self.across, data, 0, tiles.outer_iter_mut().filter_map(|tile| tile.into_slice()));
            },
        );
    }

    fn filter_columns(&self, spectra: &mut [f32]) {
        let (images, down) = (spectra.len() / self.sizes.spectrum(), self.axes[0]);
        self.own.for_each(
            spectra.chunks_exact_mut(self.sizes.bands * self.sizes.tile).enumerate(),
            || self.scratch(),
            |data, (job, strip)| {
                let strip = &mut strip[..down.len * self.down.element];
                data[..strip.len()].copy_from_slice(strip);
                rows::pad(&self.down, 0, down.len, down.edges, data);
                self.down.forward(data);
                dispatch!(self.down.level, simd => damp(simd, self, job / images, data));
                self.down.inverse(data);
                strip.copy_from_slice(&data[..strip.len()]);
            },
        );
    }

    fn restore_rows(&self, spectra: &[f32], filtered: &mut [f32], minus_log: bool) {
        let bands = filtered.len() / self.pixels() * self.sizes.bands;
        let band = self.across.element * self.axes[1].len;
        self.own.for_each(
            (0..bands).zip(filtered.chunks_exact_mut(self.pixels()).flat_map(|image| image.chunks_mut(band))),
            || self.scratch(),
            |data, (job, band)| {
                rows::join(&self.across, spectra.chunks_exact(self.sizes.tile).skip(job).step_by(bands), 0, data);
                self.across.inverse(data);
                rows::store(&self.across, data, 0, &self.gains, band);
                if minus_log {
                    dispatch!(self.across.level, simd => take_minus_log(simd, band));
                }
            },
        );
    }
}

#[simd]
fn take_minus_log<S: Simd>(_: S, values: &mut [f32]) {
    for value in values {
        *value = -ln(*value);
    }
}

/// Keeping the real part of the result is the same as averaging each factor with its mirror's.
#[simd]
fn damp<S: Simd>(simd: S, filter: &Lorentzian, strip: usize, data: &mut [f32]) {
    let lanes = Lanes::<S>::COUNT;
    let across = Lanes::load(simd, &filter.column_terms, strip);
    let share = S::f32s::from_slice(simd, &filter.shares[strip * lanes..][..lanes]);
    for (element, &down) in data.chunks_exact_mut(2 * lanes).zip(&filter.row_terms) {
        let Lanes { re: direct, im: mirror } = across + Lanes::splat(simd, down);
        Lanes::load(simd, element, 0).scale(share * (direct + mirror) / (direct * mirror)).store(element, 0);
    }
    let factors = filter.factors.chunks_exact(filter.row_terms.len() * lanes).nth(strip).unwrap_or_default();
    for (element, factors) in data.chunks_exact_mut(2 * lanes).zip(factors.chunks_exact(lanes)) {
        Lanes::load(simd, element, 0).scale(S::f32s::from_slice(simd, factors)).store(element, 0);
    }
}
