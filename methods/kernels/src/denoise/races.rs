//! A race detector for the tests. The real steps run on one thread and note every access, so its verdict
//! holds for any number of threads and any timing: tiles of one wave must not touch what another writes.

use std::cell::RefCell;

use super::*;

/// The tiles that have used one value, numbered from 1 in the order in which they ran.
#[derive(Clone, Copy, Default)]
struct Uses {
    /// The first to touch it in the latest wave that did.
    first: usize,
    /// The last to write it.
    writer: usize,
}

#[derive(Default)]
struct Detector {
    /// The address of the grid.
    start: usize,
    uses: Vec<Uses>,
    /// How many successive waves count as one. More than 1 must give races.
    merged_waves: usize,
    wave: usize,
    tile: usize,
    first_tile_of_wave: usize,
    races: usize,
}

thread_local! {
    static DETECTOR: RefCell<Option<Detector>> = const { RefCell::new(None) };
}

pub(super) fn start_tile(wave: usize) {
    DETECTOR.with_borrow_mut(|detector| {
        let Some(detector) = detector else { return };
        detector.tile += 1;
        if wave / detector.merged_waves != detector.wave {
            (detector.wave, detector.first_tile_of_wave) = (wave / detector.merged_waves, detector.tile);
        }
    });
}

pub(super) fn read(first: *const f32, count: usize) {
    note(first, count, false);
}

pub(super) fn write(first: *const f32, count: usize) {
    note(first, count, true);
}

/// Panics if the values lie outside the grid.
#[inline(never)]
fn note(first: *const f32, count: usize, writes: bool) {
    DETECTOR.with_borrow_mut(|detector| {
        let Some(detector) = detector else { return };
        let (tile, others) = (detector.tile, detector.first_tile_of_wave..detector.tile);
        let offset = first.addr().wrapping_sub(detector.start) / size_of::<f32>();
        for uses in &mut detector.uses[offset..][..count] {
            if others.contains(&uses.writer) || (writes && others.contains(&uses.first)) {
                detector.races += 1;
            }
            if uses.first < others.start {
                uses.first = tile;
            }
            if writes {
                uses.writer = tile;
            }
        }
    });
}

fn count_races(scheme: Scheme, shape: [usize; 3], merged_waves: usize) -> usize {
    // Enough for three rounds of tiles, which also run beside each other.
    let iterations = if matches!(scheme, Scheme::Rof { .. }) { 35 } else { 70 };
    let mut values = vec![0.0; grid_len(shape)];
    let (start, uses) = (values.as_ptr().addr(), vec![Uses::default(); values.len()]);
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let before_any = Detector { wave: usize::MAX, ..Detector::default() };
        DETECTOR.set(Some(Detector { start, uses, merged_waves, ..before_any }));
        let variation = TotalVariation { weight: 0.02, iterations, scheme };
        iterate(Level::new(), &Denoising::new(variation, [[0; 2]; 2]), &Grid::new(&mut values, shape), shape);
        DETECTOR.take().unwrap().races
    })
}

const SCHEMES: [Scheme; 2] =
    [Scheme::Rof { time_step: 0.001 }, Scheme::PrimalDual { lipschitz: 8.0, isotropic: true, nonnegative: false }];

#[test]
fn tiles_that_run_together_never_race() {
    // The last two columns, which are mirrored, lie in one vector or in two. The widest rows span several tiles.
    let widths = [1, 2, 15, 16, 17, 18, 33, 49];
    let areas = [[1, 1], [1, 9], [9, 1], [2, 2], [3, 8], [10, 17]];
    let narrow = areas.into_iter().flat_map(|[slices, rows]| widths.map(|columns| [slices, rows, columns]));
    for shape in narrow.chain([[1, 1, 1057], [2, 3, 512], [3, 2, 513], [9, 10, 545]]) {
        for scheme in SCHEMES {
            assert_eq!(count_races(scheme, shape, 1), 0, "{scheme:?} on {shape:?}");
        }
    }
}

#[test]
fn successive_waves_would_race() {
    for scheme in SCHEMES {
        assert!(count_races(scheme, [3, 8, 33], 2) > 0, "{scheme:?}");
    }
}
