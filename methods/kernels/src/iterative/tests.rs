use std::f64::consts::PI;

use fearless_simd::Level;
use ndarray::{Array3, s};

use super::*;
use crate::denoise::{Scheme, TotalVariation};

const SIZE: usize = 45;
const VIEWS: usize = 60;
const CENTRE: f64 = 24.7;
/// The height, the width σ, and the place x, y of each Gaussian.
const BLOBS: [[f64; 4]; 2] = [[0.02, 6.0, 1.0, -2.0], [0.03, 2.5, -8.0, 6.0]];

fn geometry() -> Geometry {
    let angles = (0..VIEWS).map(|view| PI * view as f64 / VIEWS as f64).collect();
    Geometry { angles, columns: 50, centre: CENTRE, size: SIZE, weights: Weights::Interpolated }
}

fn phantom() -> Array3<f32> {
    let middle = (SIZE - 1) as f64 / 2.0;
    Array3::from_shape_fn([1, SIZE, SIZE], |(_, i, j)| {
        let blob = |[height, width, x, y]: [f64; 4]| {
            height * (-0.5 * ((j as f64 - middle - x).hypot(i as f64 - middle - y) / width).powi(2)).exp()
        };
        BLOBS.map(blob).iter().sum::<f64>() as f32
    })
}

fn sinogram() -> Array3<f32> {
    let Geometry { angles, columns, .. } = geometry();
    Array3::from_shape_fn([1, VIEWS, columns], |(_, view, column)| {
        let (sin, cos) = angles[view].sin_cos();
        let blob = |[height, width, x, y]: [f64; 4]| {
            let distance = column as f64 - CENTRE - x * cos + y * sin;
            height * width * (2.0 * PI).sqrt() * (-0.5 * (distance / width).powi(2)).exp()
        };
        BLOBS.map(blob).iter().sum::<f64>() as f32
    })
}

fn solve(algorithm: Algorithm, subsets: usize, iterations: usize, start: f32, data: &Array3<f32>) -> Array3<f32> {
    let mut solver = Solver::new(Level::new(), &geometry(), Subsets::interleaved(VIEWS, subsets));
    solver.load(data.view(), start, [0; 2]);
    solver.run(algorithm, iterations);
    solver.estimate().to_owned()
}

#[test]
fn every_solver_converges_to_the_phantom() {
    let light = |scheme| TotalVariation { weight: 1e-6, iterations: 5, scheme };
    let primal_dual = light(Scheme::PrimalDual { lipschitz: 12.0, isotropic: true, nonnegative: true });
    let mut cases = vec![
        (Algorithm::Sirt { nonnegative: true }, 1, 200, 0.0),
        (Algorithm::Cgls { nonnegative: false }, 1, 15, 0.0),
        (Algorithm::Osem { variation: None }, 1, 60, 1.0),
        (Algorithm::Osem { variation: Some(primal_dual) }, 7, 10, 1.0),
    ];
    for (fidelity, variation) in [
        (Fidelity::LeastSquares, primal_dual),
        (Fidelity::Weighted, light(Scheme::Rof { time_step: 0.005 })),
        (Fidelity::KullbackLeibler, primal_dual),
    ] {
        cases.push((Algorithm::Fista { fidelity, nonnegative: true, variation }, 3, 20, 0.0));
        let admm = Admm { fidelity, nonnegative: true, variation, penalty: 1.0, relaxation: 1.7 };
        cases.push((Algorithm::Admm(admm), 10, 20, 0.0));
    }
    let (phantom, sinogram) = (phantom(), sinogram());
    for (algorithm, subsets, iterations, start) in cases {
        let result = solve(algorithm, subsets, iterations, start, &sinogram);
        let error = ((&result - &phantom).pow2().sum() / phantom.pow2().sum()).sqrt();
        assert!(error < 0.02, "{algorithm:?} is off by {error}");
    }
}

#[test]
fn filtered_back_projection_gives_the_phantom() {
    let period = 150;
    let mut solver = Solver::new(
        Level::new(),
        &Geometry { columns: period, centre: CENTRE + 50.0, ..geometry() },
        Subsets::interleaved(VIEWS, 4),
    );
    solver.load(sinogram().view(), 1.0, [0; 2]);
    solver.filter_and_project_back(
        &crate::gridding::ramp(period).iter().map(|gain| gain * PI / VIEWS as f64).collect::<Vec<_>>(),
    );
    assert!((&solver.estimate() - phantom()).pow2().sum() < 0.02f32.powi(2) * phantom().pow2().sum());
}

#[test]
fn an_empty_or_broken_slice_leaves_the_others_alone() {
    let mut data = Array3::zeros([3, VIEWS, 50]);
    data.slice_mut(s![1..2, .., ..]).assign(&sinogram());
    data[[2, 5, 5]] = f32::NAN;
    for algorithm in [
        Algorithm::Sirt { nonnegative: false },
        Algorithm::Cgls { nonnegative: false },
        Algorithm::Osem { variation: None },
    ] {
        let together = solve(algorithm, 2, 3, 1.0, &data);
        assert_eq!(together.slice(s![1..2, .., ..]), solve(algorithm, 2, 3, 1.0, &sinogram()));
        assert!(together.iter().all(|value| value.is_finite()));
    }
}
