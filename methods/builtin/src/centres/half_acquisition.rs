//! The overlap of a half acquisition.

use httomo_api::*;
use httomo_kernels::centre::WindowSearch;
use httomo_kernels::gaussian::blur;
use httomo_kernels::geometry::Side;
use httomo_kernels::simd::Level;
use ndarray::{ArrayView2, s};
use schemars::JsonSchema;
use serde::Deserialize;

use super::finder::{self, Row};
use crate::geometry::{AxisSide, HALF_ACQUISITION_PAPER, expect_turn};

const NARROWEST_WINDOW: usize = 6;

/// Finds how far the two half turns of a 360° scan with an offset axis overlap, for `sino_360_to_180`.
///
/// It publishes `overlap`, `side`, `overlap_position` (the column at which the window matched) and
/// `cor`, the axis after stitching. As in HTTomo, `cor` is the detector's width, half a column to
/// the right of the stitched axis. A match at the edge of the detector gives a warning.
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
        publish(centre, overlap, name, position)
    }
}

fn publish(centre: f64, overlap: f64, side: &str, position: f64) -> SideOutputs {
    let values = [centre.into(), overlap.into(), side.into(), position.into()];
    FindCenter360::info().side_outputs.iter().map(|&name| name.to_owned()).zip(values).collect()
}

impl Method for FindCenter360 {
    fn info() -> Info {
        Info::new("find_center_360", &["httomolibgpu.recon.rotation"])
            .pattern(Pattern::Projection)
            .side_outputs(&["cor", "overlap", "side", "overlap_position"])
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
        let memory = Memory::fixed((angles + 3 * (angles / 2 + 1)) * columns * size_of::<f32>());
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
