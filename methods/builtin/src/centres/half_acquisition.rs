//! The overlap of a half acquisition.

use httomo_api::*;
use httomo_kernels::centre::{Mirror, WindowSearch};
use httomo_kernels::gaussian::blur;
use httomo_kernels::geometry::Side;
use httomo_kernels::simd::Level;
use ndarray::{ArrayView2, Axis, s};
use schemars::JsonSchema;
use serde::Deserialize;

use super::cross_check;
use super::finder::{self, Row};
use crate::geometry::{AxisSide, HALF_ACQUISITION_PAPER, expect_turn};

const NARROWEST_WINDOW: usize = 6;
/// The most pairs of opposite views on which a match is checked.
const CHECKED_PAIRS: usize = 64;
/// An axis speaks against the match only if its half turns agree this well, over this many independent values.
const RIVAL_AGREEMENT: f32 = 0.3;
const RIVAL_OVERLAP: f64 = 8.0;

/// Finds how far the two half turns of a 360° scan with an offset axis overlap, for `sino_360_to_180`.
///
/// It publishes `overlap`, `side`, `overlap_position` (the column at which the window matched) and
/// `cor`, the axis after stitching. As in HTTomo, `cor` is the detector's width, half a column to
/// the right of the stitched axis. It warns of a match at the edge of the detector, and when the half
/// turns agree far better about another axis, as when the window has matched air with air.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct FindCenter360 {
    /// The row to use, counted within the preview. Null and `mid` are the middle one.
    ind: Option<Row>,
    /// The width of the window that is matched. It is made even, and kept between 6 and half the detector.
    #[schemars(range(min = 1), extend("default" = 10, "x-unit" = "columns"))]
    win_width: usize,
    /// The edge of the detector that the axis is near. Null tries both and takes the sharper match.
    side: Option<AxisSide>,
    /// Whether to smooth the sinogram first.
    #[schemars(extend("default" = true))]
    denoise: bool,
    /// Whether to match the brightness of the windows at each angle.
    #[schemars(extend("default" = false))]
    norm: bool,
    /// Whether to compare each window with their cross-fade as well.
    #[schemars(extend("default" = false))]
    use_overlap: bool,
}

impl FindCenter360 {
    fn width(&self, columns: usize) -> usize {
        self.win_width.clamp(NARROWEST_WINDOW, columns / 2 - 1) / 2 * 2
    }

    fn solve(&self, sinogram: ArrayView2<'_, f32>, report: &dyn Report) -> SideOutputs {
        let ((angles, columns), level) = (sinogram.dim(), Level::new());
        let half = angles / 2 + 1;
        let sigma = if self.denoise { 2.0 } else { 0.0 };
        let [first, second] =
            [s![..half, ..], s![angles - half.., ..;-1]].map(|part| blur(level, sinogram.slice(part), [sigma; 2]));
        let search = WindowSearch { width: self.width(columns), normalise: self.norm, with_blend: self.use_overlap };
        let try_side = |side| (side, search.run(level, first.view(), second.view(), side));
        let (side, found) = match self.side {
            Some(side) => try_side(side.into()),
            None => {
                let (left, right) = (try_side(Side::Left), try_side(Side::Right));
                if right.1.sharpness > left.1.sharpness { right } else { left }
            }
        };
        let (name, overlap) = match side {
            Side::Left => ("left", found.start + search.width as f64),
            Side::Right => ("right", columns as f64 - found.start),
        };
        let [centre, overlap, position] =
            [columns as f64, overlap, found.start + (search.width / 2) as f64].map(finder::tidy);
        let values = format!("({centre:?}, {overlap:?}, '{name}', {position:?})");
        let line = format!("---> The center of rotation, overlap, side and overlap position are {values}");
        report.say(Importance::Info, &line);
        if found.at_edge {
            finder::warn_of_edge("check `side`, or try another `win_width` or `ind`", report);
        }
        // A round sample on the axis shows nothing that turns either, but it has a profile.
        if !has_profile(sinogram) {
            cross_check::warn_if_blank(sinogram, report);
        }
        let axis = match side {
            Side::Left => (overlap - 1.0) / 2.0,
            Side::Right => columns as f64 - (overlap + 1.0) / 2.0,
        };
        if let Some(rival) = rival_axis([first.view(), second.slice(s![.., ..;-1])], axis) {
            let warning = format!(
                "This overlap puts the axis on column {axis:.1}, but the half turns agree far better about column \
                 {rival:.1}, so it may be wrong: set `side`, `norm: true` or a larger `win_width`"
            );
            report.say(Importance::Warning, &warning);
        }
        publish(centre, overlap, name, position)
    }
}

/// An axis about which whole views mirror their opposites at least twice as well as about `axis`.
pub(super) fn rival_axis(half_turns: [ArrayView2<'_, f32>; 2], axis: f64) -> Option<f64> {
    let (angles, columns) = half_turns[0].dim();
    let step = angles.div_ceil(CHECKED_PAIRS) as isize;
    let [views, opposites] = half_turns.map(|half| half.slice_move(s![..;step, ..]));
    // A stripe is its own mirror image, so what does not move is taken out.
    let still = (views.mean_axis(Axis(0))? + opposites.mean_axis(Axis(0))?) / 2.0;
    let mirror = Mirror { columns, sigma: (columns as f64 / 512.0).max(1.5) };
    let agreement = mirror.agreement(Level::new(), (&views - &still).view(), (&opposites - &still).view());
    let own = *agreement.get((2.0 * axis).round() as usize)?;
    let wide_enough = agreement.iter().enumerate().filter(|&(place, _)| mirror.overlap(place) >= RIVAL_OVERLAP);
    let (place, &best) = wide_enough.max_by(|a, b| a.1.total_cmp(b.1))?;
    (best >= RIVAL_AGREEMENT.max(2.0 * own)).then_some(place as f64 / 2.0)
}

/// Whether the mean of the views varies along the detector by more than a single view does from column to column.
fn has_profile(sinogram: ArrayView2<'_, f32>) -> bool {
    let steps = &sinogram.slice(s![0, 1..]) - &sinogram.slice(s![0, ..-1]);
    sinogram.mean_axis(Axis(0)).is_some_and(|mean| mean.std(0.0) > steps.std(0.0))
}

fn publish(centre: f64, overlap: f64, side: &str, position: f64) -> SideOutputs {
    let values = [centre.into(), overlap.into(), side.into(), position.into()];
    FindCenter360::info().side_outputs.iter().map(|&name| name.to_owned()).zip(values).collect()
}

impl Method for FindCenter360 {
    fn info() -> Info {
        Info::new("find_center_360", &["httomolibgpu.recon.rotation"])
            .angles(Use::Optional)
            .finds_centre()
            .needs_correction()
            .pattern(Pattern::Projection)
            .side_outputs(&["cor", "overlap", "side", "overlap_position"])
            .positions(&[("cor", Position::StitchedAxis), ("overlap", Position::Overlap)])
            .cites(HALF_ACQUISITION_PAPER)
            .examples(&["{}", r#"{"ind": 4, "side": "left", "denoise": false, "norm": true, "use_overlap": true}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let [angles, _, columns] = input.shape;
        let least = 2 * (NARROWEST_WINDOW + 1);
        if columns < least {
            return Err(Error::new(format!(
                "the search needs {least} columns, but the data has {columns}; widen the preview"
            )));
        }
        // Without overlap the stitched data is at its widest.
        let stand_ins = publish(columns as f64, 0.0, "right", columns as f64);
        let lines = angles + 3 * (angles / 2 + 1) + 2 * CHECKED_PAIRS;
        let memory = Memory::fixed(lines * columns * size_of::<f32>() + Mirror::bytes(columns, CHECKED_PAIRS));
        let region = finder::rows_around(self.ind, 0, input)?;
        let description = expect_turn(finder::describe(input, region, stand_ins, memory), input, 360.0);
        Ok(match self.width(columns) {
            width if width == self.win_width => description,
            width => description.notice(format!("`win_width` must be even and fit the detector, so {width} is used")),
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (this, region) = (self.clone(), finder::rows_around(self.ind, 0, context.scan)?);
        Ok(Role::gather(&context, region, move |rows, report| {
            Ok(this.solve(finder::mean_sinogram(rows)?.view(), report))
        }))
    }
}
