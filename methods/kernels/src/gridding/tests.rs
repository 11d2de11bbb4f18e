use std::f64::consts::{PI, TAU};

use fearless_simd::Level;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rustfft::num_complex::Complex64;

use super::*;
use crate::fft::precise_spectrum;
use crate::simd::levels;

/// The Fourier sum that gridding stands for, at one pixel after another.
fn exact(geometry: &Geometry, filtering: &Filtering, angles: &[f64], response: &[f64], sinogram: &[f32]) -> Vec<f64> {
    let (period, projected) = (filtering.period, filtering.projected_period(geometry));
    let ([left, right], columns) = (filtering.edges.map(|edge| edge as isize), geometry.columns as isize);
    let mut image = vec![0.0; geometry.shape[0] * geometry.shape[1]];
    for (row, angle) in sinogram.chunks(geometry.columns).zip(angles) {
        let mut padded = vec![Complex64::ZERO; period];
        for column in -left..columns + right {
            padded[column.rem_euclid(period as isize) as usize].re = row[column.clamp(0, columns - 1) as usize].into();
        }
        let bins = precise_spectrum(padded).into_iter().enumerate();
        let filtered = precise_spectrum(bins.map(|(bin, value)| value * response[bin.min(period - bin)]).collect());
        let mut kept: Vec<_> =
            filtering.kept.clone().map(|column| filtered[(-column).rem_euclid(period as isize) as usize]).collect();
        kept.resize(projected, Complex64::ZERO);
        let mut spectrum = precise_spectrum(kept);
        for (bin, value) in spectrum.iter_mut().enumerate().skip(1) {
            let x = PI * bin as f64 / projected as f64;
            *value *= if filtering.linear { (x.sin() / x).powi(2) } else { 1.0 };
            *value *= if 2 * bin == projected { 1.0 } else { 2.0 };
        }
        for (pixel, value) in image.iter_mut().enumerate() {
            let (i, j) = ((pixel / geometry.shape[1]) as f64, (pixel % geometry.shape[1]) as f64);
            let column = geometry.centre + (j - geometry.axis[1]) * angle.cos() - (i - geometry.axis[0]) * angle.sin();
            let step = Complex64::cis(TAU * (column - filtering.kept.start as f64) / projected as f64);
            let sum = spectrum[..=projected / 2].iter().rev().fold(Complex64::ZERO, |sum, bin| sum * step + bin);
            let masked = geometry.mask.is_some_and(|disc| (i - disc.middle[0]).hypot(j - disc.middle[1]) > disc.radius);
            *value += if masked { 0.0 } else { sum.re / (period * projected) as f64 };
        }
    }
    image
}

fn centred(columns: usize, size: usize) -> Geometry {
    let axis = [(size - 1) as f64 / 2.0; 2];
    Geometry { columns, centre: (columns - 1) as f64 / 2.0 + 0.3, shape: [size; 2], axis, mask: None }
}

fn plain(columns: usize, period: usize) -> Filtering {
    Filtering { edges: [0, 0], period, kept: 0..columns as isize, repeats: false, linear: false }
}

fn noise(random: &mut SmallRng, len: usize) -> Vec<f32> {
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

#[test]
fn noise_is_within_a_thousandth_of_the_exact_sum() {
    let mask = Some(Disc { middle: [39.0, 40.0], radius: 37.9 });
    let cases = [
        (70, centred(80, 80), plain(80, 160)),
        (33, Geometry { mask, ..centred(80, 80) }, Filtering { linear: true, ..plain(80, 80) }),
        (40, centred(53, 71), Filtering { edges: [7, 7], kept: -7..60, ..plain(53, 67) }),
        (37, centred(47, 30), Filtering { edges: [40, 41], kept: 3..50, repeats: true, ..plain(47, 128) }),
        (20, Geometry { centre: 3.0, shape: [40, 23], axis: [19.0, 11.5], ..centred(41, 40) }, plain(41, 90)),
        (9, centred(30, 30), Filtering { edges: [5, 5], kept: -5..35, repeats: true, ..plain(30, 40) }),
        (3, centred(2560, 20), plain(2560, 5120)),
        (5, centred(2, 3), plain(2, 4)),
        (1, centred(1, 1), plain(1, 1)),
    ];
    let mut random = SmallRng::seed_from_u64(2);
    for (views, geometry, filtering) in cases {
        let mut angles = vec![PI / 2.0, 0.0, PI];
        angles.resize_with(views, || random.random_range(-7.0..7.0));
        let (sinogram, response) = (noise(&mut random, views * geometry.columns), ramp(filtering.period));
        let expected = exact(&geometry, &filtering, &angles, &response, &sinogram);
        for level in levels() {
            let mut image = vec![f32::NAN; expected.len()];
            Gridding::new(level, &geometry, &filtering, &angles, &response).reconstruct(&sinogram, &mut image);
            let squares: f64 = image.iter().zip(&expected).map(|(&got, want)| (f64::from(got) - want).powi(2)).sum();
            let error = (squares / expected.iter().map(|want| want * want).sum::<f64>()).sqrt();
            assert!(error < 1e-3, "{error:.1e} for {geometry:?}, {filtering:?}, {level:?}");
        }
    }
}

#[test]
fn a_disc_gets_its_density_and_its_place() {
    let (geometry, views, [down, across], radius) = (centred(128, 128), 200, [-20.0, 12.0], 30.0_f64);
    let angles: Vec<f64> = (0..views).map(|view| PI * view as f64 / views as f64).collect();
    let chord = |angle: f64, column: usize| {
        let offset = column as f64 - geometry.centre - across * angle.cos() + down * angle.sin();
        2.0 * (radius.powi(2) - offset.powi(2)).max(0.0).sqrt() as f32
    };
    let sinogram: Vec<f32> = angles.iter().flat_map(|&angle| (0..128).map(move |at| chord(angle, at))).collect();
    let filtering = Filtering { kept: geometry.seen(), linear: true, ..plain(128, 320) };
    let response: Vec<f64> = ramp(320).iter().map(|gain| gain * PI / views as f64).collect();
    let mut image = vec![0.0; 128 * 128];
    Gridding::new(Level::new(), &geometry, &filtering, &angles, &response).reconstruct(&sinogram, &mut image);
    let distance = |pixel: usize| ((pixel / 128) as f64 - 63.5 - down).hypot((pixel % 128) as f64 - 63.5 - across);
    for (ring, density) in [(0.0..28.0, 1.0), (32.0..200.0, 0.0)] {
        let values: Vec<f32> =
            (0..image.len()).filter(|&at| ring.contains(&distance(at))).map(|at| image[at]).collect();
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        assert!((mean - density).abs() < 1e-3, "{density} reads {mean}");
    }
}

#[test]
fn a_slice_ignores_its_neighbours() {
    let (geometry, angles) = (centred(21, 19), [0.1, 0.9, 2.0]);
    let mut sinograms = noise(&mut SmallRng::seed_from_u64(3), 6 * 63);
    sinograms[..5 * 63].fill(f32::NAN);
    let new = || Gridding::new(Level::new(), &geometry, &plain(21, 42), &angles, &ramp(42));
    let (mut together, mut alone) = (vec![0.0; 6 * 361], vec![0.0; 361]);
    new().reconstruct(&sinograms, &mut together);
    new().reconstruct(&sinograms[5 * 63..], &mut alone);
    assert_eq!(together[5 * 361..], alone);
}

/// Geometries for the pair, with the views of each.
fn pair_cases() -> [(usize, Geometry); 5] {
    let off_centre = Geometry { centre: 3.0, shape: [40, 23], axis: [19.0, 11.5], ..centred(41, 40) };
    [(70, centred(80, 80)), (33, centred(53, 71)), (17, centred(64, 30)), (20, off_centre), (2, centred(1, 1))]
}

fn dot<T: Copy + Into<f64>>(a: &[f32], b: &[T]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * b.into()).sum()
}

/// The Fourier sum that the forward projection stands for.
fn exact_projections(geometry: &Geometry, angles: &[f64], image: &[f32]) -> Vec<f64> {
    let period = Radon::lines(geometry.columns).projected_period(geometry);
    let mut sinogram = Vec::new();
    for angle in angles {
        let mut spectrum = vec![Complex64::ZERO; period / 2 + 1];
        for (pixel, &value) in image.iter().enumerate() {
            let (i, j) = ((pixel / geometry.shape[1]) as f64, (pixel % geometry.shape[1]) as f64);
            let column = geometry.centre + (j - geometry.axis[1]) * angle.cos() - (i - geometry.axis[0]) * angle.sin();
            let (step, mut wave) = (Complex64::cis(-TAU * column / period as f64), Complex64::from(f64::from(value)));
            for bin in &mut spectrum {
                (*bin, wave) = (*bin + wave, wave * step);
            }
        }
        sinogram.extend((0..geometry.columns).map(|column| {
            let wave = |(bin, value): (usize, &Complex64)| {
                let (frequency, count) = (bin as f64 / period as f64, if 2 * bin % period == 0 { 1.0 } else { 2.0 });
                (value * Complex64::cis(TAU * frequency * column as f64)).re * count * sinc(frequency).powi(2)
            };
            spectrum.iter().enumerate().map(wave).sum::<f64>() / period as f64
        }));
    }
    sinogram
}

#[test]
fn projections_match_the_exact_sum_and_the_way_back_is_their_transpose() {
    let mut random = SmallRng::seed_from_u64(5);
    for (views, geometry) in pair_cases() {
        let angles: Vec<f64> =
            (0..views).map(|view| 0.5 * PI * f64::from(view as u32 % 4) + 0.37 * (view / 4) as f64).collect();
        let (image, sinogram) =
            (noise(&mut random, geometry.shape.iter().product()), noise(&mut random, views * geometry.columns));
        let expected = exact_projections(&geometry, &angles, &image);
        for level in levels() {
            let mut radon = Radon::new(level, &geometry, [&angles[..1], &angles].into_iter());
            let (mut forward, mut back) = (vec![f32::NAN; sinogram.len()], vec![f32::NAN; image.len()]);
            radon.forward(1, &image, &mut forward);
            radon.back(1, &sinogram, &mut back);
            let squares: f64 = forward.iter().zip(&expected).map(|(&got, want)| (f64::from(got) - want).powi(2)).sum();
            let error = (squares / dot(&forward, &forward)).sqrt();
            assert!(error < 1e-3, "{error:.1e} for {geometry:?}, {level:?}");
            let gap = dot(&forward, &sinogram) - dot(&back, &image);
            assert!(gap.abs() < 1e-6 * (dot(&forward, &forward) * dot(&sinogram, &sinogram)).sqrt(), "{geometry:?}");
        }
    }
}

#[test]
fn the_projections_of_a_slice_ignore_its_neighbours() {
    let mut radon = Radon::new(Level::new(), &centred(21, 19), [&[0.1, 0.9, 2.0][..]].into_iter());
    let mut images = noise(&mut SmallRng::seed_from_u64(3), 6 * 361);
    images[..5 * 361].fill(f32::NAN);
    let (mut together, mut alone) = (vec![0.0; 6 * 63], vec![0.0; 63]);
    radon.forward(0, &images, &mut together);
    radon.forward(0, &images[5 * 361..], &mut alone);
    assert_eq!(together[5 * 63..], alone);
}
