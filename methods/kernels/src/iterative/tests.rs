use std::f64::consts::PI;
use std::sync::Arc;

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
    run(problem(Start::Value(start), Stage { algorithm, iterations }, subsets), data)
}

fn problem(start: Start, stage: Stage, subsets: usize) -> Problem {
    let (subsets, crop) = (Subsets::interleaved(VIEWS, subsets), Crop { shape: [SIZE; 2], mask: None, scale: 1.0 });
    Problem { geometry: geometry(), padding: [0; 2], subsets, start, start_mask: None, stage, crop }
}

fn run(problem: Problem, data: &Array3<f32>) -> Array3<f32> {
    let mut images = Array3::zeros([data.dim().0, SIZE, SIZE]);
    Cpu::solver(Level::new(), Arc::new(problem)).reconstruct(data.view(), [0; 2], 0, images.view_mut());
    images
}

fn error(result: &Array3<f32>) -> f32 {
    ((result - phantom()).pow2().sum() / phantom().pow2().sum()).sqrt()
}

#[test]
fn every_solver_converges_to_the_phantom() {
    let light = |scheme| TotalVariation { weight: 1e-6, iterations: 5, scheme };
    let primal_dual = light(Scheme::PrimalDual { lipschitz: 12.0, isotropic: true, nonnegative: true });
    let mut cases = vec![
        (Algorithm::Sirt { nonnegative: true }, 1, 200, 0.0),
        (Algorithm::Cgls { nonnegative: false }, 1, 15, 0.0),
        (Algorithm::RampCgls { stops: false }, 1, 5, 0.0),
        (Algorithm::RampTv { smoothing: Some(1e-7), stops: false }, 1, 12, 0.0),
        (Algorithm::Osem { variation: None }, 1, 60, 1.0),
        (Algorithm::Osem { variation: Some(primal_dual) }, 7, 10, 1.0),
    ];
    for (fidelity, variation) in [
        (Fidelity::LeastSquares, primal_dual),
        (Fidelity::Weighted, light(Scheme::Rof { time_step: 0.005 })),
        (Fidelity::KullbackLeibler, primal_dual),
    ] {
        let fista = Algorithm::Fista { fidelity, nonnegative: true, variation };
        // With one subset it uses the Fourier projector, and with three it projects along lines.
        cases.extend([(fista, 1, 60, 0.0), (fista, 3, 20, 0.0)]);
        let admm = Admm { fidelity, nonnegative: true, variation, penalty: 1.0, relaxation: 1.7 };
        cases.push((Algorithm::Admm(admm), 10, 20, 0.0));
    }
    for (algorithm, subsets, iterations, start) in cases {
        let error = error(&solve(algorithm, subsets, iterations, start, &sinogram()));
        assert!(error < 0.02, "{algorithm:?} is off by {error}");
    }
}

#[test]
fn tv_stays_bounded_with_any_weight_and_very_few_views() {
    for (views, smoothing) in [(1, 0.0), (2, 1e-5), (3, 1e-5), (VIEWS, 1e-2), (VIEWS, 1e12)] {
        let stage =
            Stage { algorithm: Algorithm::RampTv { smoothing: Some(smoothing), stops: false }, iterations: 150 };
        let mut problem = Problem { subsets: Subsets::interleaved(views, 1), ..problem(Start::Value(0.0), stage, 1) };
        problem.geometry.angles = problem.geometry.angles.into_iter().step_by(VIEWS / views).collect();
        let data = sinogram().slice(s![.., ..;VIEWS / views, ..]).to_owned();
        let error = error(&run(problem, &data));
        assert!(error < 0.97, "{views} views with a weight of {smoothing} are off by {error}");
    }
}

#[test]
fn filtered_back_projection_gives_the_phantom() {
    let period = 150;
    let gains = Arc::new(move || crate::gridding::ramp(period).iter().map(|gain| gain * PI / VIEWS as f64).collect());
    let nothing = Stage { algorithm: Algorithm::Sirt { nonnegative: false }, iterations: 0 };
    let problem = problem(Start::Fbp(FilterDesign { period, gains, weights: None }), nothing, 4);
    let geometry = Geometry { columns: period, centre: CENTRE + 50.0, ..geometry() };
    assert!(error(&run(Problem { geometry, padding: [50; 2], ..problem }, &sinogram())) < 0.02);
}

#[test]
fn the_projector_follows_the_views_and_the_algorithm() {
    let sirt = Stage { algorithm: Algorithm::Sirt { nonnegative: false }, iterations: 1 };
    let mlem = Stage { algorithm: Algorithm::Osem { variation: None }, ..sirt };
    let fourier = |problem: Problem| problem.projections().iter().map(|each| each.fourier).collect::<Vec<_>>();
    assert_eq!(fourier(problem(Start::Value(0.0), sirt, 1)), [true]);
    assert_eq!(fourier(problem(Start::Solver(0.0, sirt), sirt, 6)), [false, false]);
    assert_eq!(fourier(problem(Start::Value(1.0), mlem, 1)), [false]);
}

#[test]
fn an_empty_or_broken_slice_leaves_the_others_alone() {
    let mut data = Array3::zeros([3, VIEWS, 50]);
    data.slice_mut(s![1..2, .., ..]).assign(&sinogram());
    data[[2, 5, 5]] = f32::NAN;
    for algorithm in [
        Algorithm::Sirt { nonnegative: false },
        Algorithm::Cgls { nonnegative: false },
        Algorithm::RampCgls { stops: true },
        Algorithm::Osem { variation: None },
    ] {
        let together = solve(algorithm, 1, 9, 1.0, &data);
        assert_eq!(together.slice(s![1..2, .., ..]), solve(algorithm, 1, 9, 1.0, &sinogram()));
        assert!(together.iter().all(|value| value.is_finite()));
    }
}
