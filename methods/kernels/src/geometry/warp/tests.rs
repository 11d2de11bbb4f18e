use ndarray::{Array2, Array3, s};
use rand::prelude::*;

use super::*;
use crate::geometry::RadialModel;
use crate::simd::levels;

const BOUNDARIES: [Option<Boundary>; 5] =
    [Some(Boundary::Reflect), Some(Boundary::Symmetric), Some(Boundary::Edge), Some(Boundary::Wrap), None];

fn warped(level: Level, model: &RadialModel, interpolation: Interpolation, input: &Array3<f32>) -> Array3<f32> {
    let mut output = Array3::zeros(input.dim());
    let warp = Warp::new(level, &model.sources([input.dim().1, input.dim().2], interpolation));
    warp.apply([0, 0], Transfer::F32(input.view(), output.view_mut()));
    output
}

fn noise(shape: [usize; 3]) -> Array3<f32> {
    let mut random = SmallRng::seed_from_u64(7);
    Array3::from_shape_simple_fn(shape, || random.random())
}

fn b_spline(order: usize, x: f64) -> f64 {
    if order == 0 {
        return f64::from((-0.5..0.5).contains(&x));
    }
    let half = (order + 1) as f64 / 2.0;
    ((half + x) * b_spline(order - 1, x + 0.5) + (half - x) * b_spline(order - 1, x - 0.5)) / order as f64
}

/// The weight of each pixel of an axis in the value at `x`, from the spline's interpolation equations.
fn plain_weights(Interpolation { order, boundary }: Interpolation, len: usize, x: f64) -> Vec<f64> {
    const REACH: isize = 28;
    let around = || (-REACH..=REACH).map(|offset| x as isize + offset);
    let wanted: Vec<f64> = around().map(|index| b_spline(order, x - index as f64)).collect();
    let sampled = [0.0, 1.0, 2.0].map(|offset| b_spline(order, offset));
    let mut solution = wanted.clone();
    for at in (0..60).flat_map(|_| 2..wanted.len() - 2) {
        let neighbours: f64 = (1..3).map(|d| sampled[d] * (solution[at - d] + solution[at + d])).sum();
        solution[at] = (wanted[at] - neighbours) / sampled[0];
    }
    let mut weights = vec![0.0; len];
    for (index, weight) in around().zip(solution) {
        within(boundary, index, len).into_iter().for_each(|index| weights[index] += weight);
    }
    weights
}

#[test]
fn every_order_and_boundary_matches_the_interpolating_spline() {
    let model = RadialModel { centre: [2.3, 11.6], factors: vec![0.93, 0.012, -1e-4] };
    for (shape, order) in [[5, 23], [1, 2]].into_iter().flat_map(|shape| (0..6).map(move |order| (shape, order))) {
        let input = noise([1, shape[0], shape[1]]);
        for boundary in BOUNDARIES {
            let interpolation = Interpolation { order, boundary };
            let expected = Array2::from_shape_fn(shape, |(row, column)| {
                let offset = [row as f64 - model.centre[0], column as f64 - model.centre[1]];
                let radius = offset[0].hypot(offset[1]);
                let gain: f64 = model.factors.iter().zip(0..).map(|(factor, power)| factor * radius.powi(power)).sum();
                let [down, across] = [0, 1].map(|axis| {
                    let source = model.centre[axis] + gain * offset[axis];
                    plain_weights(interpolation, shape[axis], source.clamp(0.0, (shape[axis] - 1) as f64))
                });
                input.indexed_iter().map(|((_, y, x), &value)| down[y] * across[x] * f64::from(value)).sum::<f64>()
            });
            for level in levels() {
                let got = warped(level, &model, interpolation, &input);
                let worst = got.iter().zip(&expected).map(|(&a, b)| (f64::from(a) - b).abs()).fold(0.0, f64::max);
                assert!(worst < 1e-5, "{interpolation:?} on {shape:?} is off by {worst}");
            }
        }
    }
}

#[test]
fn tiles_and_bands_of_rows_give_the_same_bits() {
    let (shape, interpolation) = ([150, 1500], Interpolation { order: 3, boundary: Some(Boundary::Reflect) });
    let input = noise([2, shape[0], shape[1]]);
    for factors in [vec![1.0, -2e-5, 9e-8], vec![-3.0, 0.01]] {
        let model = RadialModel { centre: [-20.0, 700.0], factors };
        let whole = warped(Level::new(), &model, interpolation, &input);
        let (warp, halo) =
            (Warp::new(Level::new(), &model.sources(shape, interpolation)), Warp::halo(&model, shape, interpolation));
        for start in (0..shape[0]).step_by(15) {
            let reach = start.saturating_sub(halo)..(start + 15 + halo).min(shape[0]);
            let mut band = Array3::zeros([2, 15, shape[1]]);
            warp.apply([reach.start, start], Transfer::F32(input.slice(s![.., reach, ..]), band.view_mut()));
            assert_eq!(band, whole.slice(s![.., start..start + 15, ..]));
        }
    }
}

#[test]
fn counts_survive_the_identity() {
    let input = noise([1, 9, 40]).mapv(|value| (value * 70_000.0) as u16);
    let (model, mut output) = (RadialModel { centre: [4.0, 20.0], factors: vec![1.0] }, Array3::zeros(input.dim()));
    let warp = Warp::new(Level::new(), &model.sources([9, 40], Interpolation { order: 3, boundary: None }));
    warp.apply([0, 0], Transfer::U16(input.view(), output.view_mut()));
    assert_eq!(output, input);
}
