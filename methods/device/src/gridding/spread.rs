//! Spreading the samples of the rays on half of the frequency grid.

use httomo_api::Result;
use httomo_api::device::{Buffer, Device, Launch, Program};
use httomo_kernels::gridding::{FRACTION_BITS, Ray, STEP_BITS, Spreader, WIDTH};

use super::rays::Rays;
use super::tiles::{Job, Jobs, TILE, Tiling};
use super::{COMPLEX, LAYOUT};

const THREADS: usize = 128;
/// A sample that touches a tile has its first cell from this many cells before the tile, up to the tile's last.
const BEFORE: usize = WIDTH - 1;
/// The positions at which a sample touches a tile.
const PLACES: usize = (BEFORE + TILE) << STEP_BITS;
const WINDOW_BYTES: usize = (PLACES + 1) * size_of::<[f32; TILE]>();
const TILE_BYTES: usize = TILE * TILE * COMPLEX;

/// Gathers the samples that touch each tile.
pub(super) struct Spread {
    tiling: Tiling,
    program: Program,
    window: Buffer,
    jobs: Buffer,
    spares: usize,
    joins: Buffer,
}

impl Spread {
    /// The bytes of the half grid of one slice, with its spare tiles.
    pub fn grid_bytes(tiling: Tiling) -> usize {
        (tiling.tiles() + tiling.spares()) * TILE_BYTES
    }

    pub fn table_bytes(tiling: Tiling) -> usize {
        WINDOW_BYTES + tiling.job_bytes()
    }

    pub fn host_bytes(tiling: Tiling) -> usize {
        WINDOW_BYTES.max(tiling.job_bytes() + tiling.views * size_of::<f64>())
    }

    pub fn new(device: &Device, tiling: Tiling, spreader: &Spreader, rays: &[Ray]) -> Result<Self> {
        let constants = [
            ("THREADS", THREADS),
            ("FRACTION_BITS", FRACTION_BITS as usize),
            ("STEP_BITS", STEP_BITS as usize),
            ("WIDTH", WIDTH),
            ("CORNER", (BEFORE << FRACTION_BITS).wrapping_add_signed(Spreader::corner() as isize)),
            ("PLACES", PLACES),
        ];
        let program = device.program(&[LAYOUT, include_str!("spread.cl")], &constants)?;
        let window = device.table(&window(spreader))?;
        // The long jobs near the origin are among the partial ones, so those start first.
        let Jobs { partial, whole, joins } = tiling.jobs(rays);
        let jobs = device.buffer((partial.len() + whole.len()) * size_of::<Job>())?;
        jobs.write(0, &partial)?;
        jobs.write(partial.len(), &whole)?;
        Ok(Self { tiling, program, window, jobs, spares: partial.len(), joins: device.table(&joins)? })
    }

    /// Fills `grid` from the `samples` of `rays`.
    pub fn apply(&self, rays: &Rays, samples: &Buffer, slices: usize, grid: &Buffer) -> Result<()> {
        let [jobs, joins] = [&self.jobs, &self.joins].map(|list| list.bytes() / size_of::<Job>());
        let (Tiling { side, views }, plan) = (self.tiling, &rays.plan);
        let launch = |kernel, items: usize, bytes| Launch {
            kernel,
            groups: [(slices * items).div_ceil(THREADS), 1, 1],
            threads: THREADS,
            bytes,
        };
        self.program.run(
            launch("spread_rays", jobs, slices * (plan.sample_bytes() + jobs * TILE_BYTES) + self.jobs.bytes()),
            &[
                samples,
                grid,
                &rays.table,
                &self.jobs,
                &self.window,
                &jobs,
                &self.spares,
                &slices,
                &views,
                &plan.bins(),
                &plan.last_bin(),
                &side,
            ],
        )?;
        self.program.run(
            launch("join_tiles", joins * TILE * TILE, slices * (self.spares + joins) * TILE_BYTES),
            &[grid, &self.joins, &joins, &slices, &side],
        )
    }
}

/// The weights of a tile's cells along one axis, for each place of a sample. The last place has zeros.
fn window(spreader: &Spreader) -> Vec<[f32; TILE]> {
    let weight = |place: usize, cell: usize| match (cell + BEFORE).checked_sub(place >> STEP_BITS) {
        Some(from_first) if from_first < WIDTH => spreader.weight(place % (1 << STEP_BITS), from_first),
        _ => 0.0,
    };
    (0..=PLACES).map(|place| std::array::from_fn(|cell| weight(place, cell))).collect()
}
