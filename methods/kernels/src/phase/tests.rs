use ndarray::Array2;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rustfft::num_complex::Complex64;

use super::*;
use crate::fft::precise_spectrum;

/// Uneven on purpose: the factor of a bin is not that of its mirror.
fn term(period: usize, bin: usize) -> f64 {
    let signed = if 2 * bin < period { bin as f64 } else { bin as f64 - period as f64 };
    40.0 * ((signed + 0.5) / period as f64).powi(2)
}

fn transform(values: &mut Array2<Complex64>) {
    for axis in [Axis(0), Axis(1)] {
        for mut line in values.lanes_mut(axis) {
            let spectrum = precise_spectrum(line.to_vec());
            line.assign(&ndarray::aview1(&spectrum));
        }
    }
}

fn plain(axes: [PaddedAxis; 2], image: &[f32]) -> Vec<f64> {
    let [height, width] = axes.map(|axis| axis.period());
    let source = |axis: PaddedAxis, index: usize| index.saturating_sub(axis.edges[0]).min(axis.len - 1);
    let mut values = Array2::from_shape_fn([height, width], |(i, j)| {
        Complex64::from(f64::from(image[source(axes[0], i) * axes[1].len + source(axes[1], j)]))
    });
    transform(&mut values);
    let gain = (1.0 + term(height, 0) + term(width, 0)) / (height * width) as f64;
    for ((i, j), value) in values.indexed_iter_mut() {
        *value = value.conj() * gain / (1.0 + term(height, i) + term(width, j));
    }
    transform(&mut values);
    let pixel = |at: usize| values[[at / axes[1].len + axes[0].edges[0], at % axes[1].len + axes[1].edges[0]]].re;
    (0..image.len()).map(pixel).collect()
}

#[test]
fn matches_a_plain_transform_of_the_padded_image() {
    let axis = |len, before, after| PaddedAxis { len, edges: [before, after] };
    let mut random = SmallRng::seed_from_u64(4);
    for axes in [
        [axis(52, 6, 6), axis(88, 20, 20)],
        [axis(33, 3, 1), axis(17, 0, 2)],
        [axis(35, 0, 0), axis(32, 0, 0)],
        [axis(1, 0, 1), axis(2, 1, 1)],
        [axis(1, 0, 0), axis(1, 0, 0)],
    ] {
        let pixels = axes[0].len * axes[1].len;
        let mut images: Vec<f32> = (0..2 * pixels).map(|_| random.random_range(0.0..1.0)).collect();
        images[0] = f32::NAN;
        let expected = plain(axes, &images[pixels..]);
        for level in crate::simd::levels() {
            let mut filtered = vec![f32::NAN; images.len()];
            Lorentzian::new(level, axes, |axis, bin| term(axes[axis].period(), bin)).apply(
                &images,
                &mut filtered,
                false,
            );
            for (&got, want) in filtered[pixels..].iter().zip(&expected) {
                assert!((f64::from(got) - want).abs() < 2e-6, "{got} for {want} with {axes:?}, {level:?}");
            }
        }
    }
}
