//! The axis of a cone beam or a helix. A few sinograms of a parallel beam are made from the scan, and searched as usual.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use httomo_api::*;
use ndarray::{Array2, Array3, ArrayView2, Axis, s};

use super::input::Input;
use super::picks::Picks;
use super::search::Search;
use super::{publish, stand_ins};
use crate::reconstruction::check_angles;
use crate::reconstruction::reconstruct::{NEAREST, Source, short_arc};
use crate::turn::{Circle, signed};
use crate::views;

/// The sinograms. They are too few to show a tilt.
const ROWS: usize = 5;
/// The most rows of a helix that one of them is the mean of.
const THICKNESS: usize = 4;
/// Views are as good as mirrored if less than this share of their detail differs.
const LEAST_EXCESS: f64 = 0.01;

/// The scan that the search sees.
fn parallel(scan: &Scan, views: &[usize], rows: usize) -> Scan {
    let angles = views.iter().map(|&view| scan.angles[view]).collect();
    Scan::new([views.len(), rows, scan.shape[2]], DataType::F32, angles)
}

/// The rows that are nearest the plane of the source, where the beam is a fan.
pub struct Fan {
    region: Region,
    distance: f64,
    circle: Circle,
    parallel: Scan,
    search: Search,
}

impl Fan {
    pub fn new(scan: &Scan, Source { distance, row }: Source) -> Result<Self> {
        check_angles(scan)?;
        let ([views, height, columns], rows) = (scan.shape, ROWS.min(scan.shape[1]));
        let first = ((row - (rows - 1) as f64 / 2.0).round() as usize).min(height - rows);
        let circle = Circle::new(&scan.angles, TAU);
        // Near the ends of a short scan, not every column has been seen in each direction.
        let is_whole = |arc: &Range<f64>, angle: f64| {
            let (length, along) = (arc.end - arc.start, (angle - arc.start).rem_euclid(TAU));
            let margin = (columns as f64 / 2.0).atan2(distance).min((length - PI) / 2.0 - circle.step());
            (margin..length - margin).contains(&along)
        };
        let arc = short_arc(&scan.angles);
        let whole = (0..views).filter(|&view| arc.as_ref().is_none_or(|arc| is_whole(arc, scan.angles[view])));
        let parallel = parallel(scan, &Vec::from_iter(whole), rows);
        let region = Region::new(Pattern::Sinogram, first..first + rows);
        Ok(Self { region, distance, circle, search: Search::new(&parallel)?, parallel })
    }

    pub fn describe(&self, input: &Scan) -> Description {
        let gathered = self.region.gathered_bytes(input);
        let Memory { fixed, per_thread, .. } = self.search.memory();
        let memory = Memory { fixed: gathered + fixed.max(gathered), per_thread, per_slice: 0 };
        // A volume about a lower centre would reach the source.
        let lowest = (input.shape[2] + 2) as f64 - NEAREST * self.distance;
        let stand_ins = stand_ins(input, short_arc(&input.angles).is_none(), lowest);
        Description::measure(input, Some(self.region.clone()), stand_ins).any_cut(|_| memory)
    }

    pub fn role(self, context: &Context<'_>) -> Role {
        let columns = context.scan.shape[2];
        let input =
            Input::new(context, &Picks { views: Vec::new(), rows: self.region.slices.clone(), bin: 1, columns });
        Role::gather(context, self.region.clone(), move |rows, report| {
            let rows = input.attenuation(rows);
            let search = |source: [f64; 2]| self.search.run_on(|view| self.view(&rows, view, source), &self.parallel);
            // A wrong centre turns all rays nearly alike, so a second round is enough.
            let found = search([search([(columns - 1) as f64 / 2.0, self.distance]).centre, self.distance]);
            let excesses = found.excess.zip(search([found.centre, -self.distance]).excess);
            if excesses.is_some_and(|(own, reversed)| own > LEAST_EXCESS && reversed < own / 3.0) {
                let warning = "the views match far better if the stage turns the other way, so the volume will be \
                               distorted. Negate the angles, or change the loader's `flip_x`";
                report.say(Importance::Warning, warning);
            }
            Ok(publish(&found, &self.parallel, report))
        })
    }

    /// The `[row, column]` rays that have one direction. Each keeps its column, so opposite views mirror each other.
    /// A negative `distance` stands for a stage that turns the other way.
    fn view(&self, rows: &Array3<f32>, view: usize, [centre, distance]: [f64; 2]) -> Array2<f32> {
        let mut rays = Array2::zeros([self.parallel.shape[1], self.parallel.shape[2]]);
        for (column, mut ray) in rays.columns_mut().into_iter().enumerate() {
            let angle = self.parallel.angles[view] + ((column as f64 - centre) / distance).atan();
            for (view, share) in self.circle.between(angle) {
                ray.scaled_add(share as f32, &rows.slice(s![view, .., column]));
            }
        }
        rays
    }
}

/// Up to a turn from the middle of a helix, and slices that all its views see.
pub struct Turn {
    first_view: usize,
    /// For each view, the row on which it sees the first of those slices.
    first_rows: Vec<f64>,
    /// The slices that each sinogram is the mean of, counted from that one.
    slabs: Vec<Range<usize>>,
    region: Region,
    parallel: Scan,
    search: Search,
}

impl Turn {
    /// `lifts` says by how many rows the sample is raised in each view.
    pub fn new(scan: &Scan, lifts: &[f64]) -> Result<Self> {
        check_angles(scan)?;
        let ([count, rows, _], refusal) = (scan.shape, |problem| Err(Error::parameter("helical", problem)));
        if scan.quantity == Some(Quantity::Counts) {
            return refusal("it takes no raw counts, so put the step after `flat_field`");
        }
        let around_middle = |len: usize| (count - len) / 2..(count + len) / 2;
        let extreme = |views: Range<usize>, pick: fn(f64, f64) -> f64| lifts[views].iter().copied().reduce(pick);
        let shared = |len: usize| {
            let [least, most] = [f64::min, f64::max].map(|pick| extreme(around_middle(len), pick).unwrap_or(0.0));
            rows.saturating_sub((most - least).ceil() as usize)
        };
        let turned = |len: usize| {
            scan.angles[around_middle(len)].windows(2).map(|pair| signed(pair[1] - pair[0], TAU)).sum::<f64>().abs()
        };
        let lengths = Vec::from_iter(1..=count);
        let longest = |slices: usize| lengths.partition_point(|&len| shared(len) >= slices && turned(len) < TAU);
        // A steep helix has to do with fewer slices.
        let mut tries = [ROWS * THICKNESS, ROWS, 1].map(longest).into_iter();
        let Some(len) =
            tries.clone().find(|&len| turned(len) > 0.97 * TAU).or(tries.find(|&len| turned(len) > 0.97 * PI))
        else {
            return refusal("no slice stays in view for a half turn, so sweep the reconstruction's `center`");
        };
        let (views, slices) = (around_middle(len), shared(len));
        let (slabs, top) = (ROWS.min(slices), extreme(views.clone(), f64::max).unwrap_or(0.0));
        let starts = (0..slabs).map(|slab| slab * slices / slabs);
        let parallel = parallel(scan, &Vec::from_iter(views.clone()), slabs);
        let search = Search::new(&parallel)?;
        let needed = search.picks.iter().flat_map(|picks| &picks.views);
        Ok(Self {
            first_view: views.start,
            first_rows: lifts[views.clone()].iter().map(|lift| top - lift).collect(),
            slabs: starts.map(|start| start..start + THICKNESS.min(slices / slabs)).collect(),
            region: Region::new(Pattern::Projection, needed.map(|view| views.start + view)),
            parallel,
            search,
        })
    }

    pub fn describe(&self, input: &Scan) -> Description {
        let values = self.slabs.len() * input.shape[2];
        let memory = views::memory(input, self.region.slices.len(), values) + self.search.memory();
        let stand_ins = stand_ins(input, short_arc(&self.parallel.angles).is_none(), 0.0);
        Description::measure(input, Some(self.region.clone()), stand_ins).cut(Pattern::Projection, memory)
    }

    pub fn role(self, scan: &Scan) -> Role {
        let Self { first_view, first_rows, slabs, region, parallel, search } = self;
        let (input, [_, rows, columns]) = (Input::corrected(scan), parallel.shape);
        let reduce = move |view: usize, frame: ArrayView2<'_, f32>| {
            let (first, mut means) = (first_rows[view - first_view], Array2::zeros([rows, columns]));
            for (mut mean, slab) in means.outer_iter_mut().zip(&slabs) {
                for (row, share) in [(first.floor(), 1.0 - first.fract()), (first.ceil(), first.fract())] {
                    let lines = frame.slice(s![row as usize + slab.start..row as usize + slab.end, ..]);
                    mean.scaled_add(share as f32 / slab.len() as f32, &lines.sum_axis(Axis(0)));
                }
            }
            means.into_iter().collect()
        };
        views::measure(reduce, move |values, report| {
            let frames = values.into_shape_with_order([region.slices.len(), rows, columns]);
            let frames = input.attenuation(frames.expect("each view has this shape"));
            let place = |view: usize| region.slices.partition_point(|&other| other < first_view + view);
            let found = search.run_on(|view| frames.index_axis(Axis(0), place(view)).to_owned(), &parallel);
            Ok(publish(&found, &parallel, report))
        })
    }
}
