//! The whole search: the rows find the axis, and whole images then measure its tilt and test it.

use httomo_api::{Memory, Pattern, Region, Result, Scan};
use ndarray::{Array2, Array3};

use super::asymmetry::{self, Asymmetry};
use super::evidence::compare_rows;
use super::images::{Layer, Sampling};
use super::input::{Input, without_outliers};
use super::opposites::{ImageViews, Opposites};
use super::picks::Picks;
use super::reflection::Reflection;
use super::{SURE, is_harmful_tilt, is_sure};
use crate::convention::{middle_row, pixel_aspect};
use crate::reconstruction::check_angles;

/// The rows that threads compare at once.
const ROWS_AT_ONCE: usize = 8;
/// The most rows that are compared one by one.
const ROWS: usize = 32;
/// The most pixels on a side of the images.
const IMAGE_SIDE: usize = 512;
/// The most rows that they have if those are read as sinograms.
const IMAGE_ROWS: usize = 128;
/// A tilt counts as measured from this many rows, if it is this precise in degrees or this many times its error.
pub const FEWEST_ROWS: usize = 6;
pub const PRECISE_TILT: f64 = 0.05;
pub const CLEAR_TILT: f64 = 4.0;
/// A tilt that would be corrected has to match this share more of the details than an upright axis.
const LEAST_GAIN: f64 = 1e-3;

pub struct Search {
    opposites: Opposites,
    /// The rows in full width, and the images.
    pub picks: [Picks; 2],
    pub region: Region,
    /// The rows of the data from one row of the images to the next.
    row_step: usize,
}

pub struct Found {
    /// The column of the axis in the middle row.
    pub centre: f64,
    /// In degrees, if the views show it.
    pub tilt: Option<f64>,
    pub confidence: f64,
    /// The evidence of the rows for each half column.
    pub curve: Vec<f64>,
    /// The share of the views' details that do not match, if that can be told.
    pub excess: Option<f64>,
    pub asymmetry: Option<Asymmetry>,
}

/// At most `most` rows at even steps, around the middle, and the step.
fn spread(rows: usize, most: usize) -> (Vec<usize>, usize) {
    let step = rows.div_ceil(most);
    (((rows - 1) % step / 2..rows).step_by(step).collect(), step)
}

impl Search {
    pub fn new(scan: &Scan) -> Result<Self> {
        check_angles(scan)?;
        let [_, height, columns] = scan.shape;
        let (rows, _) = spread(height, ROWS);
        let mut opposites = Opposites::new(&scan.angles, rows.len(), columns)?;
        opposites.rows_at_once = ROWS_AT_ONCE;
        // After a step that works on sinograms, whole projections could only be had by running it on every row.
        let reads_rows = height <= ROWS || scan.auto_axis == Pattern::Sinogram;
        let (image_rows, row_step) = spread(height, if reads_rows { IMAGE_ROWS } else { IMAGE_SIDE });
        let image_views = Region::new(Pattern::Projection, opposites.images.iter().flat_map(ImageViews::all)).slices;
        let region = match reads_rows {
            true => Region::new(Pattern::Sinogram, rows.iter().chain(&image_rows).copied()),
            false => Region::new(Pattern::Projection, opposites.views.slices.iter().chain(&image_views).copied()),
        };
        let bin = columns.div_ceil(IMAGE_SIDE);
        let picks = [
            Picks { views: opposites.views.slices.clone(), rows, bin: 1, columns },
            Picks { views: image_views, rows: image_rows, bin, columns: columns / bin },
        ];
        Ok(Self { opposites, picks, region, row_step })
    }

    pub fn memory(&self) -> Memory {
        let [rows, images] = &self.picks;
        let [line_set, image] = self.picks.each_ref().map(|picks| picks.bytes() / picks.views.len());
        let (gathered, evidence) =
            (rows.bytes() + images.bytes(), self.opposites.search_bytes(rows.rows.len(), rows.columns));
        // The steps follow each other: gathering, comparing the rows, and comparing the images.
        let by_rows = gathered + rows.bytes() + evidence + 3 * line_set;
        let by_images = evidence + Layer::bytes(images.bytes(), self.opposites.images.len(), image);
        let per_thread = self.picks.iter().map(|picks| Input::bytes_per_thread(picks.rows.len(), picks.columns));
        Memory::fixed((2 * gathered).max(by_rows).max(by_images)) + Memory::per_thread(per_thread.max().unwrap_or(0))
    }

    /// For views that are made one at a time, as `[row, column]` of attenuation.
    pub fn run_on(&self, view: impl Fn(usize) -> Array2<f32>, scan: &Scan) -> Found {
        let [rows, images] = self.picks.each_ref().map(|picks| {
            let mut picked = Array3::zeros([picks.views.len(), picks.rows.len(), picks.columns]);
            for (mut lines, &index) in picked.outer_iter_mut().zip(&picks.views) {
                lines.assign(&picks.of_frame(view(index).view()));
            }
            picked
        });
        self.run(rows, images, scan)
    }

    /// Both arrays hold attenuation.
    pub fn run(&self, rows: Array3<f32>, images: Array3<f32>, scan: &Scan) -> Found {
        let offsets = self.picks[0].rows.iter().map(|&row| row as f64 - middle_row(scan));
        let evidence = compare_rows(&self.opposites, rows, offsets);
        let (by_rows, layers, aspect) = (evidence.axis(), self.layers(images, scan), pixel_aspect(scan));
        let lean_of = |tilt: f64| (tilt.to_radians().tan() / aspect).atan();
        let tilt_of = |lean: f64| (lean.tan() * aspect).atan().to_degrees();

        let start = Reflection { centre: by_rows.centre, lean: lean_of(by_rows.tilt.unwrap_or(0.0)), drop: 0.0 };
        let can_register = self.picks[1].rows.len() >= FEWEST_ROWS && start.suits(&layers[0]);
        let fit = can_register
            .then(|| start.search(&layers))
            .flatten()
            .filter(|fit| tilt_of(fit.error) < PRECISE_TILT || fit.reflection.lean.abs() > CLEAR_TILT * fit.error);
        let fit =
            fit.filter(|fit| !is_harmful_tilt(scan, tilt_of(fit.reflection.lean)) || fit.gain(&layers) > LEAST_GAIN);
        // Rows that lie far apart may not show the same details on both sides.
        let can_register = can_register && (fit.is_some() || self.row_step <= 4 * self.picks[1].bin);
        let axis = match fit {
            Some(fit) => fit.reflection,
            None if can_register => Reflection::upright(evidence.centre_with_tilt(0.0)),
            // In a narrow overlap a tilt takes nothing to other rows, so the rows' own line is right.
            None => start,
        };
        let tilt = if can_register { fit.map(|fit| tilt_of(fit.reflection.lean)) } else { by_rows.tilt };
        let is_steep = fit.is_some() && tilt.is_some_and(|tilt| is_harmful_tilt(scan, tilt));
        // The rows are not binned, so they place an upright axis more finely.
        let centre = if is_steep { axis.centre } else { evidence.centre_with_tilt(tilt.unwrap_or(0.0)) };

        let layer = asymmetry::clear_layer(&layers);
        let comparison = layer.and_then(|layer| asymmetry::compare(layer, axis));
        let asymmetry = layer.and_then(|layer| asymmetry::find(layer, axis, comparison, is_sure(by_rows.confidence)));
        let (excess, curve) = (comparison.map(|comparison| comparison.excess()), by_rows.curve);
        if let Some(found) = &asymmetry {
            let confidence = by_rows.confidence.min(0.9 * SURE) * (1.0 - found.excess).max(0.0);
            return Found { centre: evidence.centre_with_tilt(0.0), tilt: None, confidence, curve, excess, asymmetry };
        }
        // A steep axis spoils the comparison of rows, so then the match of the images speaks for it.
        let matched =
            comparison.filter(|it| is_steep && asymmetry::is_mirrored(it)).map_or(0.0, |it| it.signal() - it.excess());
        let centre = centre.clamp(0.0, (scan.shape[2] - 1) as f64);
        Found { centre, tilt, confidence: by_rows.confidence.max(matched), curve, excess, asymmetry }
    }

    fn layers(&self, images: Array3<f32>, scan: &Scan) -> Vec<Layer> {
        let (Picks { views, rows, bin, .. }, aspect) = (&self.picks[1], pixel_aspect(scan));
        let sampling = Sampling {
            first: [(rows[0] as f64 - middle_row(scan)) * aspect, (bin - 1) as f64 / 2.0],
            pitch: [self.row_step as f64 * aspect, *bin as f64],
        };
        Layer::pyramid(&self.opposites.images, without_outliers(images), views, sampling)
    }
}
