//! The main kernels on one thread, for one slice of 1801 x 2560: `cargo bench -p httomo-kernels`.

use divan::Bencher;
use httomo_kernels::gridding::{Filtering, Geometry, Gridding, ramp};
use httomo_kernels::pixel;
use httomo_kernels::rank::{Ends, MedianFilter, Replace, Slab};
use httomo_kernels::simd::Level;
use httomo_kernels::stripes::{SortingStages, StripeFilter, Window};
use ndarray::Array3;
use rand::prelude::*;

const SHAPE: [usize; 2] = [1801, 2560];
const VALUES: usize = SHAPE[0] * SHAPE[1];

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    divan::Divan::default().sample_count(15).config_with_args().main();
}

fn sinogram() -> Vec<f32> {
    SmallRng::seed_from_u64(0).random_iter().take(VALUES).collect()
}

#[divan::bench]
fn gridding(bencher: Bencher) {
    let [views, columns] = SHAPE;
    let geometry = Geometry { columns, centre: 1283.0, shape: [columns; 2], axis: [1280.0; 2], mask: None };
    let filtering =
        Filtering { edges: [0, 0], period: 2 * columns, kept: 0..columns as isize, repeats: true, linear: false };
    let angles: Vec<f64> = (0..views).map(|view| (view as f64 / 10.0).to_radians()).collect();
    let kernel = Gridding::new(Level::new(), &geometry, &filtering, &angles, &ramp(filtering.period));
    let (input, mut image) = (sinogram(), vec![0.0; columns * columns]);
    bencher.bench_local(|| kernel.reconstruct(&input, &mut image));
}

#[divan::bench(args = [5, 21, 61])]
fn sorting_stripes(bencher: Bencher, size: usize) {
    let stages = SortingStages { small: Some(Window::Line(size)), ..SortingStages::default() };
    let (mut clean, input, mut output) = (stages.cleaner(Level::new(), SHAPE), sinogram(), vec![0.0; VALUES]);
    bencher.bench_local(|| clean(&input, &mut output));
}

#[divan::bench]
fn median_of_27(bencher: Bencher) {
    let (mut random, [lines, columns]) = (SmallRng::seed_from_u64(0), SHAPE);
    let input = Array3::from_shape_simple_fn([3, lines, columns], || random.random::<u16>());
    let filter = MedianFilter::new(Level::new(), [3; 3], [Ends::Symmetric; 3], Replace::All);
    let mut output = Array3::zeros([1, lines, columns]);
    bencher.bench_local(|| filter.apply_u16(Slab { values: input.view(), first: 1 }, output.view_mut()));
}

#[divan::bench]
fn minus_log(bencher: Bencher) {
    let (input, mut output) = (sinogram(), vec![0.0; VALUES]);
    bencher.bench_local(|| pixel::minus_log(Level::new(), &input, &mut output));
}
