//! Whole images of opposite views, at several resolutions.
//!
//! Places are `[y, x]` in widths of a column: `x` from column 0, and `y` from the middle row.

use httomo_kernels::gaussian::blur;
use httomo_kernels::simd::Level;
use ndarray::{Array2, Array3, Axis, s};

use super::opposites::{Estimate, ImageViews};

/// The blurs whose difference is compared, in pixels of a layer. The wider one takes out the beam's own profile.
const BLURS: [f64; 2] = [1.2, 3.0];
/// The pixels at each edge that the wider blur has mixed with their own reflection.
const MARGIN: f64 = 5.0;
/// No layer is made from one that has at most this many pixels a side.
const SMALLEST_SIDE: f64 = 64.0;

/// Where the pixels of an image lie.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub first: [f64; 2],
    pub pitch: [f64; 2],
}

/// One direction and its opposite.
pub struct Pair {
    pub sides: [Array2<f32>; 2],
    /// For each side, an image with as much energy as noise and the step between views add to that side.
    pub errors: [Array2<f32>; 2],
    /// A view at right angles.
    pub across: Array2<f32>,
}

/// The pairs at one resolution.
pub struct Layer {
    pub sampling: Sampling,
    pub pairs: Vec<Pair>,
}

impl Pair {
    /// `values` holds the views that are listed in `views`.
    fn new(wanted: &ImageViews, values: &Array3<f32>, views: &[usize]) -> Self {
        let image = |view: usize| values.index_axis(Axis(0), views.partition_point(|&other| other < view));
        let side = |side: &Estimate| &image(side[0].0) * side[0].1 + &image(side[1].0) * side[1].1;
        let error =
            |side: &Estimate| (&image(side[0].0) - &image(side[1].0)) * (side[0].1.hypot(side[1].1) / 2f32.sqrt());
        let (sides, errors) = (wanted.sides.each_ref().map(side), wanted.sides.each_ref().map(error));
        Self { sides, errors, across: image(wanted.across).to_owned() }
    }

    fn map(&self, change: impl Fn(&Array2<f32>) -> Array2<f32>) -> Self {
        Self {
            sides: self.sides.each_ref().map(&change),
            errors: self.errors.each_ref().map(&change),
            across: change(&self.across),
        }
    }
}

impl Layer {
    /// What [`pyramid`](Self::pyramid) and its users hold for images of this size, with the gathered values.
    pub fn bytes(gathered: usize, pairs: usize, image: usize) -> usize {
        (2 * gathered).max(gathered + 5 * pairs * image).max(5 * 3 * pairs * image) + 6 * image
    }

    /// The details of the pairs, from the finest resolution to the coarsest.
    pub fn pyramid(wanted: &[ImageViews], values: Array3<f32>, views: &[usize], sampling: Sampling) -> Vec<Self> {
        let mut plain =
            Self { sampling, pairs: wanted.iter().map(|wanted| Pair::new(wanted, &values, views)).collect() };
        drop(values);
        let (mut layers, mut pitch) = (Vec::new(), sampling.pitch[1]);
        loop {
            plain = plain.binned(pitch);
            layers.push(plain.details());
            let [height, width] = plain.extent();
            if height.max(width) <= SMALLEST_SIDE * pitch || plain.shape()[1] < 2 {
                return layers;
            }
            pitch *= 2.0;
        }
    }

    pub fn shape(&self) -> [usize; 2] {
        self.pairs[0].across.dim().into()
    }

    pub fn extent(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.shape()[axis] as f64 * self.sampling.pitch[axis])
    }

    /// The place of a pixel.
    pub fn place(&self, pixel: [usize; 2]) -> [f64; 2] {
        [0, 1].map(|axis| self.sampling.first[axis] + pixel[axis] as f64 * self.sampling.pitch[axis])
    }

    /// The finest blur, in pixels along each axis.
    fn blur(&self) -> [f64; 2] {
        self.sampling.pitch.map(|pitch| BLURS[0] * self.sampling.pitch[1] / pitch)
    }

    /// About how many neighbouring pixels share their noise.
    pub fn blurred_area(&self) -> f64 {
        [0, 1].map(|axis| (2.5 * self.blur()[axis]).clamp(1.0, self.shape()[axis] as f64)).iter().product()
    }

    /// The pixels to leave out at both ends of each axis. A thin image keeps half of its rows.
    pub fn margins(&self) -> [usize; 2] {
        let [down, across] = self.blur().map(|blur| (blur * MARGIN / BLURS[0]) as usize);
        [down.min(self.shape()[0] / 4), across]
    }

    /// With rows and columns exchanged.
    pub fn transposed(&self) -> Self {
        let Sampling { first: [top, left], pitch: [down, across] } = self.sampling;
        let pairs = self.pairs.iter().map(|pair| pair.map(|image| image.t().as_standard_layout().into_owned()));
        Self { sampling: Sampling { first: [left, top], pitch: [across, down] }, pairs: pairs.collect() }
    }

    /// With each image summed over its rows.
    pub fn flattened(&self) -> Self {
        let pairs = self.pairs.iter().map(|pair| pair.map(|image| image.sum_axis(Axis(0)).insert_axis(Axis(0))));
        Self { sampling: Sampling { first: [0.0, self.sampling.first[1]], ..self.sampling }, pairs: pairs.collect() }
    }

    /// With pixels as near to `pitch` on each side as whole bins allow.
    fn binned(self, pitch: f64) -> Self {
        let (Sampling { first, pitch: before }, shape) = (self.sampling, self.shape());
        let bins = [0, 1].map(|axis| ((pitch / before[axis] + 1e-9) as usize).clamp(1, shape[axis]));
        if bins == [1, 1] {
            return self;
        }
        let bin = |image: &Array2<f32>| {
            Array2::from_shape_fn([shape[0] / bins[0], shape[1] / bins[1]], |(row, column)| {
                let (top, left) = (row * bins[0], column * bins[1]);
                image.slice(s![top..top + bins[0], left..left + bins[1]]).sum() / (bins[0] * bins[1]) as f32
            })
        };
        let sampling = Sampling {
            first: [0, 1].map(|axis| first[axis] + (bins[axis] - 1) as f64 / 2.0 * before[axis]),
            pitch: [0, 1].map(|axis| before[axis] * bins[axis] as f64),
        };
        Self { sampling, pairs: self.pairs.iter().map(|pair| pair.map(bin)).collect() }
    }

    fn details(&self) -> Self {
        let blurred = |image: &Array2<f32>, wanted: f64| {
            blur(Level::new(), image.view(), self.blur().map(|finest| finest * wanted / BLURS[0]))
        };
        let details = |image: &Array2<f32>| blurred(image, BLURS[0]) - blurred(image, BLURS[1]);
        Self { sampling: self.sampling, pairs: self.pairs.iter().map(|pair| pair.map(details)).collect() }
    }
}
