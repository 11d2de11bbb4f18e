//! The jobs of spreading: which rays pass each tile of the half grid.
//!
//! Most tiles have one job. All rays meet at the origin, where single jobs would be so long that they held up the
//! launch, so tiles there have several. The grid is periodic, so a tile at its edge has a job for each side of that
//! edge. Such jobs fill spare tiles, which are then added up.

use std::f64::consts::{FRAC_PI_2, PI, SQRT_2};
use std::ops::Range;

use httomo_kernels::gridding::{Ray, WIDTH};

/// The cells along each side of a tile.
pub(super) const TILE: usize = 4;
/// About the most rays in a job, if the angles are even.
const RAYS_PER_JOB: usize = 32;
/// Along one axis, how far from a tile's middle a sample can touch it, with a margin for rounding.
const REACH: f64 = (TILE - 1 + WIDTH) as f64 / 2.0 + 0.05;

/// A range of rays or of spare tiles, and the column and row of a tile's first cell.
pub(super) type Job = [i32; 4];

/// The half grid, in tiles.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// The side of the whole grid, in cells.
    pub side: usize,
    pub views: usize,
}

/// What the kernels of spread.cl are to do.
pub(super) struct Jobs {
    /// Each fills the spare tile of its own number.
    pub partial: Vec<Job>,
    /// Each fills a tile of the grid.
    pub whole: Vec<Job>,
    /// Each fills a tile of the grid from a range of spare tiles.
    pub joins: Vec<Job>,
}

impl Tiling {
    /// Its rows and columns of tiles.
    fn shape(self) -> [usize; 2] {
        [self.side / TILE, self.side / 2 / TILE + 1]
    }

    pub fn tiles(self) -> usize {
        self.shape().iter().product()
    }

    /// How many jobs a tile has, with `ring` tiles between it and the origin. About `1 / ring` of all rays pass it.
    fn parts(self, ring: usize) -> usize {
        self.views.div_ceil(RAYS_PER_JOB * (ring + 1))
    }

    /// The most spare tiles that any angles need.
    pub fn spares(self) -> usize {
        let [down, across] = self.shape();
        let rings = (0..across).take_while(|&ring| self.parts(ring) > 1);
        let middle: usize = rings.map(|ring| (4 * ring + 2) * self.parts(ring)).sum();
        // Up to two rows and two columns of tiles lie at an edge, with two jobs for each tile.
        middle + 4 * (down + across)
    }

    /// The most that [`Self::jobs`] gives, in bytes.
    pub fn job_bytes(self) -> usize {
        (self.tiles() + self.spares() + self.spares() / 2) * size_of::<Job>()
    }

    /// `rays` are in the order of [`Ray::sorted`].
    pub fn jobs(self, rays: &[Ray]) -> Jobs {
        let directions: Vec<f64> = rays.iter().map(|ray| ray.direction[0].atan2(ray.direction[1])).collect();
        let ([down, _], spares) = (self.shape(), self.spares());
        let [mut partial, mut whole, mut joins] = [spares, self.tiles(), spares / 2].map(Vec::with_capacity);
        let job = |range: Range<usize>, [u, v]: [i32; 2]| [range.start as i32, range.end as i32, u, v];
        let mut places = Vec::new();
        for tile in 0..self.tiles() {
            let cell = [tile / down, tile % down].map(|index| (index * TILE) as i32);
            places.clear();
            places.extend(self.aliases(cell[0]).flat_map(|u| self.aliases(cell[1]).map(move |v| [u, v])));
            let parts = match places[..] {
                [[u, v]] => self.parts(u.max(v).max(-1 - v) as usize / TILE),
                _ => 1,
            };
            let (jobs, first_spare) = (places.len() * parts, partial.len());
            for &place in &places {
                let passing = self.passing(&directions, place);
                let bound = |part: usize| passing.start + passing.len() * part / parts;
                let list = if jobs > 1 { &mut partial } else { &mut whole };
                list.extend((0..parts).map(|part| job(bound(part)..bound(part + 1), place)));
            }
            if jobs > 1 {
                joins.push(job(first_spare..partial.len(), cell));
            }
        }
        Jobs { partial, whole, joins }
    }

    /// The one or two signed coordinates, a period apart, at which samples can touch the tile that starts at `cell`.
    fn aliases(self, cell: i32) -> impl Iterator<Item = i32> {
        let limit = self.side as f64 / 2.0 + REACH;
        [cell, cell - self.side as i32].into_iter().filter(move |&cell| middle(cell).abs() < limit)
    }

    /// The rays that may touch a tile, counted on past the last if the range wraps.
    /// `directions` ascend from -π/2 to π/2.
    fn passing(self, directions: &[f64], [u, v]: [i32; 2]) -> Range<usize> {
        let (distance, radius) = (middle(u).hypot(middle(v)), SQRT_2 * REACH);
        if distance <= radius {
            return 0..directions.len();
        }
        if distance > self.side as f64 / 2.0 + radius {
            return 0..0;
        }
        let half_width = (radius / distance).asin();
        let from = (middle(v).atan2(middle(u)) - half_width + FRAC_PI_2).rem_euclid(PI) - FRAC_PI_2;
        let below = |angle: f64| directions.partition_point(|&direction| direction < angle);
        let to = from + 2.0 * half_width;
        below(from)..if to > FRAC_PI_2 { directions.len() + below(to - PI) } else { below(to) }
    }
}

/// The middle of the tile that starts at `cell`.
fn middle(cell: i32) -> f64 {
    f64::from(cell) + (TILE - 1) as f64 / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tile_is_filled_once_and_the_spares_suffice() {
        for (side, views) in [(16, 1), (16, 900), (20, 33), (36, 4000), (216, 121), (360, 1801)] {
            let (tiling, angles) = (Tiling { side, views }, (0..views).map(|view| view as f64).collect::<Vec<_>>());
            let Jobs { partial, whole, joins } = tiling.jobs(&Ray::sorted(&angles));
            assert!(partial.len() <= tiling.spares() && joins.len() <= tiling.spares() / 2, "{side}, {views}");
            let mut filled: Vec<_> =
                whole.iter().chain(&joins).map(|&[_, _, u, v]| [u, v.rem_euclid(side as i32)]).collect();
            filled.sort_unstable();
            let cells = |end: usize| (0..end as i32).step_by(TILE);
            assert!(filled.into_iter().eq(cells(side / 2 + 1).flat_map(|u| cells(side).map(move |v| [u, v]))));
        }
    }
}
