//! The Fourier method of Vo et al., with httomolibgpu's and with TomoPy's search.

use httomo_api::*;
use httomo_kernels::centre::{HalfTurn, Wedge};
use httomo_kernels::gaussian::blur;
use httomo_kernels::geometry::{Transfer, average_groups};
use httomo_kernels::simd::Level;
use ndarray::{Array2, Axis};
use schemars::JsonSchema;
use serde::Deserialize;

use super::cross_check;
use super::finder::{self, Row};
use crate::geometry::expect_turn;

const PAPER: &str = "Vo, Drakopoulos, Atwood and Reinhard, Optics Express 22, 19078 (2014)";
/// Smoothing, `[angle, column]`.
const COARSE_SIGMA: [f64; 2] = [3.0, 1.0];
const FINE_SIGMA: [f64; 2] = [2.0, 2.0];
const FINEST_STEP: f64 = 0.1;

/// Finds the rotation axis of a half turn from one sinogram, and publishes it as `cor`.
///
/// The sinogram and its mirror image join into a smooth full turn only about the true axis. Whole
/// columns are tried first, then fractions around the best. Column 0 is the middle of the preview's
/// first pixel. It warns of a best centre at the edge of the search, and of one that opposite views speak against.
#[derive(Deserialize, JsonSchema)]
pub struct FindCenterVo {
    /// The row to use, counted within the preview. Null and `mid` are the middle one.
    ind: Option<Row>,
    /// Averages this many rows on each side of `ind` with it, against noise.
    #[schemars(extend("default" = 0, "x-unit" = "rows"))]
    average_radius: usize,
    /// Where the search is centred. Null is the middle of the detector.
    #[schemars(extend("x-unit" = "columns"))]
    cor_initialisation_value: Option<f64>,
    /// Where the coarse search starts, from its centre.
    #[schemars(extend("default" = -50, "x-unit" = "columns"))]
    smin: f64,
    /// Where the coarse search ends, from its centre.
    #[schemars(extend("default" = 50, "x-unit" = "columns"))]
    smax: f64,
    /// The radius of the fine search. It is kept between 1 and a tenth of the width.
    #[schemars(range(min = 0), extend("default" = 6.0, "x-unit" = "columns"))]
    srad: f64,
    /// The step of the fine search. It is kept between 0.1 and 1.1.
    #[schemars(extend("default" = 0.5, "exclusiveMinimum" = 0, "x-unit" = "columns"))]
    step: f64,
    /// The sample's width over the detector's, which shapes the scored part of the spectrum.
    #[schemars(extend("default" = 0.5, "exclusiveMinimum" = 0))]
    ratio: f64,
    /// The lowest angular frequencies to leave out, where stripes lie.
    #[schemars(extend("default" = 20))]
    drop: usize,
}

impl FindCenterVo {
    fn search(&self, scan: &Scan) -> Result<Search> {
        let [angles, _, columns] = scan.shape;
        finder::check_on_detector("cor_initialisation_value", self.cor_initialisation_value, scan)?;
        let start = self.cor_initialisation_value.unwrap_or((columns - 1) as f64 / 2.0);
        let [low, high] = coarse_range(start, self.smin, self.smax, columns)?;
        let binning = [if angles > 2000 { 2 } else { 1 }, if columns > 2000 { 4 } else { 1 }];
        let bin = binning[1] as f64;
        Ok(Search {
            wedge: Wedge { ratio: self.ratio, drop: self.drop },
            binning,
            coarse: Grid { first: (low / bin).floor(), last: (high / bin).ceil(), step: 1.0 },
            bin_offset: (binning[1] / 2) as f64,
            radius: self.srad.max(bin).min((columns / 10) as f64 - 1.0).max(1.0),
            step: self.step.clamp(FINEST_STEP, 1.1),
            instead_of_zero: start,
        })
    }
}

impl Method for FindCenterVo {
    fn info() -> Info {
        Info::new("find_center_vo", &["httomolibgpu.recon.rotation"])
            .angles(Use::Optional)
            .finds_centre()
            .needs_correction()
            .pattern(Pattern::Projection)
            .side_outputs(&["cor"])
            .cites(PAPER)
            .examples(&["{}", r#"{"ind": 9, "average_radius": 2, "smin": -9, "smax": 9, "step": 0.25}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let region = finder::rows_around(self.ind, self.average_radius, input)?;
        let rows = region.slices.len();
        let description = self.search(input)?.describe(input, region, self.step);
        Ok(match rows / 2 < self.average_radius {
            true => description.notice(format!("`average_radius` reaches past the data, so {rows} rows are averaged")),
            false => description,
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let region = finder::rows_around(self.ind, self.average_radius, context.scan)?;
        Ok(self.search(context.scan)?.role(&context, region))
    }
}

/// Finds the rotation axis of a half turn from one sinogram, and publishes it as `cor`.
///
/// The sinogram and its mirror image join into a smooth full turn only about the true axis. Half
/// columns are tried first, then finer steps around the best. Column 0 is the middle of the
/// preview's first pixel. It warns of a best centre at the edge of the search, and of one that opposite views speak against.
#[derive(Deserialize, JsonSchema)]
pub struct TomopyFindCenterVo {
    /// The row to use, counted within the preview. Null and `mid` are the middle one.
    ind: Option<Row>,
    /// Where the coarse search starts, from the middle of the detector.
    #[schemars(extend("default" = -50, "x-unit" = "columns"))]
    smin: f64,
    /// Where the coarse search ends, from the middle of the detector.
    #[schemars(extend("default" = 50, "x-unit" = "columns"))]
    smax: f64,
    /// The radius of the fine search. It is kept between 1 and a quarter of the width.
    #[schemars(range(min = 0), extend("default" = 6.0, "x-unit" = "columns"))]
    srad: f64,
    /// The step of the fine search. It is kept between 0.1 and the radius.
    #[schemars(extend("default" = 0.25, "exclusiveMinimum" = 0, "x-unit" = "columns"))]
    step: f64,
    /// The sample's width over the detector's, which shapes the scored part of the spectrum.
    #[schemars(extend("default" = 0.5, "exclusiveMinimum" = 0))]
    ratio: f64,
    /// The lowest angular frequencies to leave out, where stripes lie.
    #[schemars(extend("default" = 20))]
    drop: usize,
}

impl TomopyFindCenterVo {
    fn search(&self, scan: &Scan) -> Result<Search> {
        let [angles, _, columns] = scan.shape;
        coarse_range((columns - 1) as f64 / 2.0, self.smin, self.smax, columns)?;
        let bin = if angles * columns > 4_000_000 && columns >= 4 { 4 } else { 1 };
        let half = (columns / bin - 1) as f64 / 2.0;
        let [first, last] =
            [self.smin, self.smax].map(|offset| half.ceil() + (offset / bin as f64).clamp(-half, half).trunc());
        let radius = self.srad.min(columns as f64 / 4.0).max(1.0);
        Ok(Search {
            wedge: Wedge { ratio: self.ratio, drop: self.drop },
            binning: [1, bin],
            coarse: Grid { first, last, step: 0.5 },
            bin_offset: 0.0,
            radius,
            step: self.step.clamp(FINEST_STEP, radius),
            instead_of_zero: 0.0,
        })
    }
}

impl Method for TomopyFindCenterVo {
    fn info() -> Info {
        Info::new("find_center_vo", &["tomopy.recon.rotation"])
            .angles(Use::Optional)
            .finds_centre()
            .needs_correction()
            .pattern(Pattern::Projection)
            .side_outputs(&["cor"])
            .cites(PAPER)
            .examples(&[r#"{"ind": "mid"}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(self.search(input)?.describe(input, finder::rows_around(self.ind, 0, input)?, self.step))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        Ok(self.search(context.scan)?.role(&context, finder::rows_around(self.ind, 0, context.scan)?))
    }
}

/// The columns that `smin` and `smax` span, as far as they are on the detector.
fn coarse_range(start: f64, smin: f64, smax: f64, columns: usize) -> Result<[f64; 2]> {
    let (low, high, last) = (start + smin, start + smax, (columns - 1) as f64);
    if smin > smax {
        return Err(Error::parameter("smin", format!("must not exceed `smax`, which is {smax}")));
    }
    if low > last || high < 0.0 {
        let problem = format!(
            "the search, from column {low} to {high}, misses the detector's 0 to {last}; \
             `smin` and `smax` are offsets from column {start}"
        );
        return Err(Error::parameter(if low > last { "smin" } else { "smax" }, problem));
    }
    Ok([low.max(0.0), high.min(last)])
}

/// Centres from `first`, up to the first that reaches `last`.
struct Grid {
    first: f64,
    last: f64,
    step: f64,
}

impl Grid {
    /// The best centre, and whether it is the first or the last.
    fn best(&self, wedge: Wedge, smoothed: Array2<f32>) -> Result<(f64, bool)> {
        let last_column = (smoothed.ncols() - 1) as f64;
        let steps = finder::tidy((self.last - self.first) / self.step).ceil() as usize;
        let mut centres: Vec<f64> =
            (0..=steps).map(|index| (self.first + index as f64 * self.step).clamp(0.0, last_column)).collect();
        centres.dedup();
        let half_turn = HalfTurn::new(smoothed.view());
        drop(smoothed);
        finder::lowest(&centres, &half_turn.scores(Level::new(), wedge, &centres))
    }
}

struct Search {
    wedge: Wedge,
    /// For the coarse search, `[angle, column]`.
    binning: [usize; 2],
    /// In binned columns.
    coarse: Grid,
    /// Where within its bin the coarse result is taken to lie.
    bin_offset: f64,
    radius: f64,
    step: f64,
    instead_of_zero: f64,
}

impl Search {
    fn describe(&self, scan: &Scan, region: Region, asked_step: f64) -> Description {
        let [angles, _, columns] = scan.shape;
        let (shared, per_thread) = HalfTurn::bytes([angles, columns]);
        let shared = shared.max(cross_check::bytes(&scan.angles, 1, columns));
        let memory = Memory { fixed: shared + 2 * angles * columns * size_of::<f32>(), per_thread, per_slice: 0 };
        let description = expect_turn(finder::describe(scan, region, finder::stand_in(scan), memory), scan, 180.0);
        match self.step == asked_step {
            true => description,
            false => description.notice(format!("`step` is out of the search's range, so {} is used", self.step)),
        }
    }

    fn role(self, context: &Context<'_>, region: Region) -> Role {
        let angles = context.scan.angles.clone();
        Role::gather(context, region, move |rows, report| {
            let sinogram = finder::mean_sinogram(rows)?;
            let smoothed = |sigma| blur(Level::new(), sinogram.view(), sigma);
            let (coarse, coarse_at_edge) =
                self.coarse.best(self.wedge, binned(smoothed(COARSE_SIGMA), self.binning))?;

            let furthest = (sinogram.ncols() - 1) as f64 - self.radius;
            let middle = (coarse * self.binning[1] as f64 + self.bin_offset).min(furthest).max(self.radius);
            let fine = Grid { first: middle - self.radius, last: middle + self.radius, step: self.step };
            let (centre, fine_at_edge) = fine.best(self.wedge, smoothed(FINE_SIGMA))?;

            let centre = finder::tidy(if centre == 0.0 { self.instead_of_zero } else { centre });
            let found = finder::announce(centre, report);
            let advice = "move `smin` and `smax` to cover the axis, or narrow them if the sample is small";
            if coarse_at_edge {
                finder::warn_of_edge(advice, report);
            } else if fine_at_edge {
                finder::warn_of_edge("raise `srad`, or try another row with `ind`", report);
            } else {
                cross_check::warn_if_poor(sinogram.view().insert_axis(Axis(1)), &angles, centre, advice, report);
            }
            Ok(found)
        })
    }
}

/// The means of whole bins. What is left over at the ends is dropped.
fn binned(image: Array2<f32>, bin: [usize; 2]) -> Array2<f32> {
    let along = |image: Array2<f32>, axis: usize| {
        if bin[axis] == 1 {
            return image;
        }
        let mut shape = image.raw_dim();
        shape[axis] /= bin[axis];
        let mut means = Array2::zeros(shape);
        let transfer = Transfer::F32(image.view().insert_axis(Axis(0)), means.view_mut().insert_axis(Axis(0)));
        average_groups(Level::new(), axis + 1, bin[axis], transfer);
        means
    };
    along(along(image, 0), 1)
}
