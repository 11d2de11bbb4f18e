use ndarray::{Array3, s};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::*;
use crate::boundary::Boundary;
use crate::simd::levels;

type Volume = Array3<f64>;

/// The volume moved by one voxel, with mirrored ends.
fn neighbours(u: &Volume, axis: usize, offset: isize) -> Volume {
    let len = u.len_of(Axis(axis));
    let indices: Vec<_> = (0..len).map(|index| Boundary::Reflect.index(index as isize + offset, len)).collect();
    u.select(Axis(axis), &indices)
}

fn plain_rof(f: &Volume, weight: f64, iterations: usize, time_step: f64) -> Volume {
    let mut u = f.clone();
    for _ in 0..iterations {
        let forward = [0, 1, 2].map(|axis| neighbours(&u, axis, 1) - &u);
        let minmod = [0, 1, 2].map(|axis| {
            let mut backward = &u - neighbours(&u, axis, -1);
            backward.zip_mut_with(&forward[axis], |b, &f| *b = if *b * f > 0.0 { b.abs().min(f.abs()) } else { 0.0 });
            backward.pow2()
        });
        let mut change = f - &u;
        for axis in 0..3 {
            let square = forward[axis].pow2() + &minmod[(axis + 1) % 3] + &minmod[(axis + 2) % 3] + 1e-8;
            let flux = &forward[axis] / square.sqrt();
            change.scaled_add(weight, &(&flux - neighbours(&flux, axis, -1)));
        }
        u.scaled_add(time_step, &change);
    }
    u
}

fn plain_primal_dual(
    f: &Volume,
    weight: f64,
    iterations: usize,
    lipschitz: f64,
    isotropic: bool,
    floor: f64,
) -> Volume {
    let tau = 0.1 * weight;
    let mut u = f.clone();
    let mut p = [0; 3].map(|_| Volume::zeros(f.dim()));
    for _ in 0..iterations {
        for (axis, p) in p.iter_mut().enumerate() {
            p.scaled_add(1.0 / (lipschitz * tau), &(neighbours(&u, axis, 1) - &u));
        }
        let length = (p[0].pow2() + p[1].pow2() + p[2].pow2()).sqrt();
        let mut divergence = Volume::zeros(f.dim());
        for (axis, p) in p.iter_mut().enumerate() {
            p.zip_mut_with(&length, |p, &length| *p /= if isotropic { length } else { p.abs() }.max(1.0));
            let mut before = neighbours(p, axis, -1);
            before.index_axis_mut(Axis(axis), 0).fill(0.0);
            divergence += &(&*p - before);
        }
        let w = u.mapv(|u| u.max(floor));
        u = (&w + divergence * tau + f * 0.1) * (2.0 / 1.1) - &w;
    }
    u
}

#[test]
fn both_schemes_match_plain_versions_on_any_number_of_threads() {
    let mut random = SmallRng::seed_from_u64(2);
    let pools = [1, 4].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let mut denoiser = Denoiser::default();
    let iterations = 37;
    for shape in [[1, 1, 1], [2, 2, 2], [1, 9, 17], [11, 19, 32], [9, 1, 15], [3, 10, 545]] {
        let data = Array3::from_shape_simple_fn(shape, || random.random_range(-0.2..1.0f32));
        let f = data.mapv(f64::from);
        let primal_dual = |lipschitz, isotropic, nonnegative| Scheme::PrimalDual { lipschitz, isotropic, nonnegative };
        for (scheme, expected) in [
            (Scheme::Rof { time_step: 0.001 }, plain_rof(&f, 0.02, iterations, 0.001)),
            (primal_dual(8.0, true, false), plain_primal_dual(&f, 0.02, iterations, 8.0, true, f64::MIN)),
            (primal_dual(12.0, false, true), plain_primal_dual(&f, 0.02, iterations, 12.0, false, 0.0)),
        ] {
            for level in levels() {
                let [alone, together] = pools.each_ref().map(|pool| {
                    let mut output = Array3::zeros(shape);
                    let variation = TotalVariation { weight: 0.02, iterations, scheme };
                    pool.install(|| {
                        denoiser
                            .run(level, &Denoising::new(variation, [[0; 2]; 2]), data.view())
                            .copy_to(0, output.view_mut())
                    });
                    output
                });
                let worst = (alone.mapv(f64::from) - &expected).abs().fold(0.0, |worst, &error| error.max(worst));
                assert!(worst < 5e-6, "{scheme:?} on {shape:?} is off by {worst}");
                assert_eq!(alone, together);
            }
        }
    }
}

#[test]
fn margins_repeat_the_ends() {
    let data = Array3::from_shape_fn([3, 4, 5], |(z, y, x)| ((z * 7 + y * 3 + x * 5) % 11) as f32);
    let padded = data.select(Axis(0), &[0, 0, 0, 1, 2]).select(Axis(1), &[0, 0, 1, 2, 3, 3, 3]);
    let scheme = Scheme::PrimalDual { lipschitz: 8.0, isotropic: true, nonnegative: false };
    let variation = TotalVariation { weight: 1.0, iterations: 9, scheme };
    let (mut part, mut whole) = (Array3::zeros([2, 4, 5]), Array3::zeros(padded.dim()));
    let mut denoiser = Denoiser::default();
    denoiser.run(Level::new(), &Denoising::new(variation, [[2, 0], [1, 2]]), data.view()).copy_to(1, part.view_mut());
    denoiser.run(Level::new(), &Denoising::new(variation, [[0; 2]; 2]), padded.view()).copy_to(0, whole.view_mut());
    assert_eq!(part, whole.slice(s![3.., 1..5, ..]));
}
