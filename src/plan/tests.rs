use httomo_api::Pattern::{Projection, Sinogram};
use httomo_api::{DataType, Memory};
use rand::prelude::*;

use super::*;
use crate::base::size::{GIB, MIB};
use crate::output::ResultFormat;
use crate::pipeline::{Format, Parsed, Text};
use crate::registry::Registry;

const ABSORPTION: &str = "remove_outlier dark_flat_field_correction find_center_vo remove_all_stripe minus_log FBP3d_tomobar calculate_stats rescale_to_int save_to_images";
const PHASE: &str = "remove_outlier dark_flat_field_correction find_center_vo remove_all_stripe paganin_filter FBP3d_tomobar median_filter calculate_stats";

fn work(methods: &str, shape: [usize; 3], by_rows: bool) -> Work {
    let text: String =
        ["standard_tomo"].into_iter().chain(methods.split(' ')).map(|method| format!("- method: {method}\n")).collect();
    let parsed =
        Parsed::new(&Text::new(text.as_bytes(), Format::Yaml).unwrap(), &Registry::builtin(), &Default::default());
    assert_eq!(parsed.problems, []);
    let angles = (0..shape[0]).map(|view| 3.1 * view as f64 / shape[0] as f64).collect();
    Work {
        steps: crate::run::Saving::default().apply(&parsed.steps, &mut Vec::new()),
        scan: Scan::new(shape, DataType::U16, angles),
        access: [true, by_rows].map(|efficient| Access {
            efficient,
            is_lent: false,
            granule: 1,
            memory: Memory::default(),
        }),
        averaging: Memory::default(),
        keep: None,
        returns: false,
    }
}

fn plan(work: &Work, ranks: usize, budget: usize) -> Result<Plan> {
    plan_on(work, ranks, budget, None)
}

fn card(bytes: usize) -> Option<DeviceBudget> {
    let (name, models, origin) = Default::default();
    Some(DeviceBudget { name, models, bytes, origin, largest_buffer: GIB, shares_host_memory: false, driver_bytes: 0 })
}

fn plan_on(work: &Work, ranks: usize, budget: usize, device: Option<DeviceBudget>) -> Result<Plan> {
    let resources = Resources {
        ranks,
        threads: 4,
        budget,
        budget_origin: String::new(),
        held: 30 * MIB,
        max_slices: None,
        results: ResultFormat::Chunked(1),
        device,
    };
    Plan::new(work.clone(), &Findings::new(), resources)
}

fn outline(plan: &Plan) -> Vec<(Range<usize>, Pattern, Input, bool)> {
    plan.sections
        .iter()
        .map(|Section { route, .. }| (route.stages.clone(), route.pattern, route.input, route.probe.is_some()))
        .collect()
}

#[test]
fn chunks_tile_the_slices_and_the_highest_ranks_take_the_odd_ones() {
    for (slices, ranks) in (0..40).flat_map(|slices| (1..12).map(move |ranks| (slices, ranks))) {
        let chunks: Vec<_> = (0..ranks).map(|rank| chunk(slices, rank, ranks)).collect();
        assert!(chunks.iter().cloned().flatten().eq(0..slices));
        assert!(chunks.is_sorted_by_key(Range::len) && chunks[ranks - 1].len() - chunks[0].len() <= 1);
    }
}

#[test]
fn a_scan_that_reads_by_rows_needs_no_store() {
    let plan = plan(&work(ABSORPTION, [1801, 128, 2560], true), 2, 8 * GIB).unwrap();
    assert_eq!(
        outline(&plan),
        [
            (0..3, Sinogram, Input::Source, true),
            (0..7, Sinogram, Input::Source, false),
            (7..9, Sinogram, Input::Saved(5), false)
        ]
    );
    assert!(plan.stores.is_empty());
}

#[test]
fn a_scan_that_is_compressed_by_frame_is_read_once() {
    let plan = plan(&work(ABSORPTION, [1801, 128, 2560], false), 2, 8 * GIB).unwrap();
    assert_eq!(
        outline(&plan),
        [
            (0..3, Projection, Input::Source, false),
            (3..7, Sinogram, Input::Store(0), false),
            (7..9, Sinogram, Input::Saved(5), false)
        ]
    );
}

#[test]
fn the_rows_that_an_output_needs_add_up_backwards_and_stop_at_the_ends() {
    let need = |methods, pattern, output| {
        let work = work(methods, [181, 900, 256], true);
        let needed = needed(&describe(&work.steps, &work.scan, &Findings::new()).unwrap(), pattern, output);
        (needed.slices, needed.is_streamable)
    };
    assert_eq!(need("median_filter minus_log median_filter", Sinogram, 10..12), (8..14, true));
    assert_eq!(need("median_filter minus_log median_filter", Projection, 1..180), (0..181, true));
    assert_eq!(need("remove_all_stripe median_filter", Projection, 5..6), (0..181, false));
    let (rows, is_streamable) = need("paganin_filter", Sinogram, 450..451);
    assert!(!is_streamable && rows.start + rows.end == 901 && (3..900).contains(&rows.len()), "{rows:?}");
}

#[test]
fn a_reconstruction_is_not_repeated_for_a_later_halo() {
    let plan = plan(&work(PHASE, [181, 64, 256], true), 1, 8 * GIB).unwrap();
    assert_eq!(
        outline(&plan)[2..],
        [(5..6, Sinogram, Input::Store(1), false), (6..8, Sinogram, Input::Saved(5), false)]
    );
}

#[test]
fn stores_are_spilled_before_batches_are_shortened() {
    let work = work(ABSORPTION, [1801, 2160, 2560], false);
    let reconstruction = |budget| {
        plan(&work, 1, budget).map(|plan| (plan.stores[0].location, plan.sections[1].sizing.block_length)).unwrap()
    };
    let (location, full_length) = reconstruction(64 * GIB);
    assert_eq!((location, reconstruction(8 * GIB)), (Location::Ram, (Location::Disk, full_length)));
    assert!(reconstruction(400 * MIB).1 < full_length);
}

#[test]
fn any_plan_fits_its_budget_and_covers_each_slice_once_by_the_same_route() {
    let mut planned = 0;
    for seed in 0..200 {
        let mut random = SmallRng::seed_from_u64(seed);
        let shape = [random.random_range(40..2000), random.random_range(1..300), random.random_range(128..2000)];
        let work = work([ABSORPTION, PHASE].choose(&mut random).unwrap(), shape, random.random());
        let (ranks, budget) = (random.random_range(1..40), (32 * MIB) << random.random_range(0..7));
        let Ok(tight) = plan(&work, ranks, budget)
            .inspect_err(|error| assert!(error.to_string().contains("is too small"), "{error}"))
        else {
            continue;
        };
        planned += 1;
        assert!(tight.peak_bytes() <= budget, "seed {seed}");
        assert_eq!(outline(&tight), outline(&plan(&work, 1, 1 << 40).unwrap()));
        for section in &tight.sections {
            let blocks: Vec<_> = (0..ranks).flat_map(|rank| section.blocks(rank, ranks)).collect();
            let wanted = section
                .route
                .probe
                .clone()
                .map_or_else(|| section.layout.first().place.slices.clone().collect(), |region| region.slices);
            assert!(blocks.iter().all(|block| (1..=section.sizing.block_length).contains(&block.len())));
            assert!(blocks.into_iter().flatten().eq(wanted), "seed {seed}");
        }
    }
    assert!((100..200).contains(&planned), "{planned} of the budgets were enough");
}

#[test]
fn hundreds_of_ranks_keep_their_books_small() {
    let ranks = 512;
    let plan = plan(&work(PHASE, [4000, 4096, 4096], true), ranks, 4 * GIB).unwrap();
    assert!(!plan.stores.is_empty() && plan.peak_bytes() <= 4 * GIB);
    for section in plan.sections.iter().filter(|section| section.route.output.is_some()) {
        let blocks: Vec<usize> = (0..ranks).map(|rank| section.blocks(rank, ranks).len()).collect();
        // In each round a rank sends each other one a tile, and a rank lists a tile for every block of all ranks.
        let (rounds, tiles) = (blocks.iter().max().unwrap(), blocks.iter().sum::<usize>());
        assert!((1..=2).contains(rounds) && tiles <= 2 * ranks, "{rounds} rounds and {tiles} tiles");
    }
}

#[test]
fn the_stock_pipeline_moves_a_block_once_each_way_and_a_cpu_method_adds_a_round_trip() {
    let transfers = |methods| {
        let plan = plan_on(&work(methods, [1801, 128, 2560], true), 1, 64 * GIB, card(64 * GIB)).unwrap();
        let states = plan.sections[1].layout.states.iter().filter(|state| state.producer == Producer::Transfer);
        states.map(|state| (state.space, state.place.dtype, state.halo, state.phase)).collect::<Vec<_>>()
    };
    let (up, down) = ((Space::Device, DataType::U16, 1, 0), |phase| (Space::Host, DataType::F32, 0, phase));
    assert_eq!(transfers(ABSORPTION), [up, down(2)]);
    let mixed = ABSORPTION.replace("remove_all_stripe", "remove_stripe_fw");
    assert_eq!(transfers(&mixed), [up, down(2), (Space::Device, DataType::F32, 0, 2), down(4)]);
}

#[test]
fn any_plan_fits_its_device_too_and_keeps_the_route_of_the_cpu() {
    let mut planned = 0;
    for seed in 0..60 {
        let mut random = SmallRng::seed_from_u64(seed);
        let shape = [random.random_range(40..2000), random.random_range(1..300), random.random_range(128..2000)];
        let work = work([ABSORPTION, PHASE].choose(&mut random).unwrap(), shape, random.random());
        let (ranks, bytes) = (random.random_range(1..9), (8 * MIB) << random.random_range(0..9));
        match plan_on(&work, ranks, 2 * GIB, card(bytes)) {
            Ok(tight) => {
                planned += 1;
                assert!(
                    (1..=bytes).contains(&tight.device_peak_bytes()) && tight.peak_bytes() <= 2 * GIB,
                    "seed {seed}"
                );
                assert_eq!(outline(&tight), outline(&plan(&work, 1, 1 << 40).unwrap()));
            }
            Err(error) => {
                let needed = crate::base::size::parse(error.to_string().split("needs ").nth(1).unwrap()).unwrap();
                assert!(needed > bytes && plan_on(&work, ranks, 2 * GIB, card(needed)).is_ok(), "seed {seed}: {error}");
            }
        }
    }
    assert!((20..60).contains(&planned), "{planned} of the budgets were enough");
}

#[test]
fn the_least_budget_fits_and_one_byte_less_does_not() {
    let work = work(ABSORPTION, [100_000, 2, 8], false);
    let least = plan(&work, 1, 8 * GIB).unwrap().least_bytes();
    assert!(plan(&work, 1, least).unwrap().peak_bytes() <= least);
    assert!(plan(&work, 1, least - 1).is_err());
}
