//! Finding the centre by trial reconstructions.

use std::path::Path;

use httomo_api::*;
use httomo_kernels::gaussian::blur;
use httomo_kernels::iterative::{Algorithm, Stage, quality};
use httomo_kernels::simd::Level;
use ndarray::{Array2, ArrayView2, Axis, s};
use schemars::JsonSchema;
use serde::Deserialize;

use super::cross_check;
use super::finder::{self, Row};
use crate::reconstruction::iterative::plan::Plan;
use crate::reconstruction::iterative::{MOST_ITERATIONS, ONES};
use crate::reconstruction::{DetectorPad, Fbp, Framing};

const DEFAULT_ITERATIONS: usize = 15;
const DEFAULT_FOLDER: &str = "centre_search";
const MOST_CENTRES: usize = 10_000;
/// The least side of the square: enough for a Laplacian.
const LEAST_SIDE: usize = 3;
/// The side of the square for each bin of its histogram.
const PIXELS_PER_BIN: usize = 10;

/// Finds the rotation axis by reconstructing one sinogram about each centre of a range, and publishes
/// the one whose image scores lowest as `cor`.
///
/// It needs no mirror symmetry, so it suits scans that `find_center_vo` cannot handle, but it has to
/// start close to the axis. Put it after `minus_log`. It warns of a best centre at the edge of the search,
/// and of one that opposite views speak against.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct FindCenterMetricRecon {
    /// The score: the total variation, the entropy of the histogram, or the variance of the Laplacian.
    #[schemars(extend("default" = "tv"))]
    metric_type: Metric,
    /// How far the search goes on each side, as far as the detector reaches.
    #[schemars(range(min = 0), extend("default" = 10, "x-unit" = "columns"))]
    range: f64,
    /// The distance between centres.
    #[schemars(extend("default" = 0.5, "exclusiveMinimum" = 0, "x-unit" = "columns"))]
    step: f64,
    /// What reconstructs, with `detector_pad` on and no mask. SIRT and CGLS are far slower than the others.
    #[schemars(extend("default" = "LPRec3d_tomobar"))]
    reconstruction_method: Reconstruction,
    /// The row to use, counted within the preview. Null and `mid` are the middle one.
    ind: Option<Row>,
    /// The iterations of SIRT or CGLS. Null means 15.
    #[schemars(range(min = 1, max = MOST_ITERATIONS))]
    recon_iterations: Option<usize>,
    /// Where the search is centred. Null means half the width, rounded down.
    #[schemars(extend("x-unit" = "columns"))]
    cor_initialisation_value: Option<f64>,
    /// The square that is scored: the column and the row of its middle, and its side in percent of the
    /// image's. Null means 50 percent, in the middle.
    squared_mask_x_y_size: Option<[f64; 3]>,
    /// The standard deviation of a blur before scoring, against noise. Null means none.
    #[schemars(range(min = 0, max = 100), extend("x-unit" = "pixels"))]
    gaussian_filter_sigma: Option<f64>,
    /// Saves each scored square as a TIFF named after its centre, in a subfolder of the run's: the one
    /// named here, or `centre_search` for true.
    save_recon_tiff: Option<Saving>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Metric {
    Tv,
    Entropy,
    Sharpness,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Reconstruction {
    #[serde(rename = "LPRec3d_tomobar")]
    LpRec,
    #[serde(rename = "FBP3d_tomobar")]
    Fbp,
    #[serde(rename = "SIRT3d_tomobar")]
    Sirt,
    #[serde(rename = "CGLS3d_tomobar")]
    Cgls,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Saving {
    Switch(bool),
    Folder(String),
}

enum Trial {
    Direct(Fbp),
    Iterative(Box<Plan>),
}

impl Method for FindCenterMetricRecon {
    fn info() -> Info {
        Info::new("find_center_metric_recon", &["httomolibgpu.recon.rotation"]).angles(Use::Required).minds_quantity().finds_centre().needs_correction()
            .pattern(Pattern::Projection)
            .side_outputs(&["cor"])
            .cites("Donath, Beckmann and Schreyer (2006), Automated determination of the center of rotation in tomography data, J. Opt. Soc. Am. A 23, 1048")
            .examples(&[
                r#"{"range": 1, "step": 1, "gaussian_filter_sigma": 1, "metric_type": "entropy", "save_recon_tiff": true}"#,
                r#"{"range": 0, "metric_type": "sharpness", "reconstruction_method": "CGLS3d_tomobar", "recon_iterations": 1}"#,
            ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let [views, _, columns] = input.shape;
        let [rows, across] = self.square(columns)?;
        let trial = self.trial(self.centres(input)?[0], input)?;
        let Memory { fixed, per_thread, per_slice } = match &trial {
            Trial::Iterative(plan) => plan.memory(),
            Trial::Direct(fbp) => {
                let footprint = fbp.footprint(views)?;
                Memory { fixed: footprint.fixed, per_thread: footprint.per_thread, per_slice: footprint.per_slice }
            }
        };
        let held = (views + columns) * columns * size_of::<f32>();
        let scoring = 3 * rows.len() * across.len() * size_of::<f32>();
        let checking = cross_check::bytes(&input.angles, 1, columns);
        let memory = Memory { fixed: held + scoring.max(checking).max(fixed + per_slice), per_thread, per_slice: 0 };
        let region = finder::rows_around(self.ind, 0, input)?;
        let mut description = finder::describe(input, region, finder::stand_in(input), memory);
        if self.recon_iterations.is_some() && matches!(trial, Trial::Direct(_)) {
            description = description.notice("`recon_iterations` has no effect on this `reconstruction_method`");
        }
        if input.is_intensity() {
            description = description
                .notice("it reconstructs, so it needs attenuation; put it after minus_log, or its centre may be wrong");
        }
        Ok(match self.folder()? {
            Some(folder) => description.folder(folder.to_owned()),
            None => description,
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (search, scan) = (self.clone(), context.scan.clone());
        Ok(Role::gather(&context, finder::rows_around(self.ind, 0, context.scan)?, move |rows, report| {
            search.run(&finder::mean_sinogram(rows)?, &scan, report)
        }))
    }
}

impl FindCenterMetricRecon {
    fn run(&self, sinogram: &Array2<f32>, scan: &Scan, report: &dyn Report) -> Result<SideOutputs> {
        let (centres, columns) = (self.centres(scan)?, scan.shape[2]);
        let [rows, across] = self.square(columns)?;
        let sinogram = sinogram.as_standard_layout();
        let mut image = Array2::zeros([columns; 2]);
        let mut scores = Vec::new();
        for &centre in &centres {
            self.trial(centre, scan)?.reconstruct(sinogram.view(), &mut image, scan);
            let square = image.slice(s![rows.clone(), across.clone()]).to_owned();
            let square = match self.gaussian_filter_sigma {
                Some(sigma) => blur(Level::new(), square.view(), [sigma; 2]),
                None => square,
            };
            if self.folder()?.is_some() {
                report.picture(&format!("centre_{centre:09.3}"), square.view())?;
            }
            let score = self.metric_type.score(square.view());
            report.say(Importance::Debug, &format!("A centre of {centre} scores {score}"));
            scores.push(score);
        }
        let (centre, is_at_edge) = finder::lowest(&centres, &scores)?;
        let found = finder::announce(centre, report);
        let advice = "raise `range`, or set `cor_initialisation_value` closer to the axis";
        if is_at_edge {
            finder::warn_of_edge(advice, report);
        } else {
            cross_check::warn_if_poor(sinogram.view().insert_axis(Axis(1)), &scan.angles, centre, advice, report);
        }
        Ok(found)
    }

    /// Never empty.
    fn centres(&self, scan: &Scan) -> Result<Vec<f64>> {
        finder::check_on_detector("cor_initialisation_value", self.cor_initialisation_value, scan)?;
        let columns = scan.shape[2];
        let (middle, last) = (self.cor_initialisation_value.unwrap_or((columns / 2) as f64), (columns - 1) as f64);
        let first = if self.range > middle { middle % self.step } else { middle - self.range };
        let steps = finder::tidy(((middle + self.range).min(last) - first) / self.step).floor();
        if steps >= MOST_CENTRES as f64 {
            let problem = format!("it gives more than {MOST_CENTRES} centres to try; raise it, or lower `range`");
            return Err(Error::parameter("step", problem));
        }
        Ok((0..=steps as usize).map(|index| finder::tidy(first + index as f64 * self.step)).collect())
    }

    /// Its rows and columns, as far as they lie in the image.
    fn square(&self, size: usize) -> Result<[std::ops::Range<usize>; 2]> {
        let middle = (size / 2) as f64;
        let [x, y, percent] = self.squared_mask_x_y_size.unwrap_or([middle, middle, 50.0]);
        let half = (size as f64 * percent / 200.0).floor();
        let square = [y, x].map(|middle| (middle - half) as usize..size.min((middle + half) as usize));
        if !(0.0..=100.0).contains(&percent) || square.iter().any(|side| side.len() < LEAST_SIDE) {
            let problem = format!(
                "it takes a column, a row and a percentage up to 100, whose square covers at least \
                 {LEAST_SIDE} x {LEAST_SIDE} pixels of the {size} x {size} image"
            );
            return Err(Error::parameter("squared_mask_x_y_size", problem));
        }
        Ok(square)
    }

    fn folder(&self) -> Result<Option<&str>> {
        match &self.save_recon_tiff {
            None | Some(Saving::Switch(false)) => Ok(None),
            Some(Saving::Switch(true)) => Ok(Some(DEFAULT_FOLDER)),
            Some(Saving::Folder(name)) if Path::new(name).file_name() == Some(name.as_ref()) => Ok(Some(name)),
            Some(Saving::Folder(_)) => Err(Error::parameter(
                "save_recon_tiff",
                "the pictures go into the run's folder, so give true or a name without slashes",
            )),
        }
    }

    fn trial(&self, centre: f64, scan: &Scan) -> Result<Trial> {
        let detector_pad = DetectorPad::Automatic(true);
        let frame =
            Framing { center: Some(centre), detector_pad, recon_size: None, recon_mask_radius: None }.resolve(scan)?;
        let iterations = self.recon_iterations.unwrap_or(DEFAULT_ITERATIONS);
        let iterative = |start, algorithm| {
            Trial::Iterative(Box::new(Plan::tomobar(&frame, scan, start, Stage { algorithm, iterations })))
        };
        Ok(match self.reconstruction_method {
            Reconstruction::LpRec => Trial::Direct(Fbp::lprec(&frame)),
            Reconstruction::Fbp => Trial::Direct(Fbp::fbp3d(&frame, None)),
            Reconstruction::Sirt => iterative(ONES, Algorithm::Sirt { nonnegative: true }),
            Reconstruction::Cgls => iterative(0.0, Algorithm::Cgls { nonnegative: true }),
        })
    }
}

impl Trial {
    /// Both arrays are in standard layout.
    fn reconstruct(&self, sinogram: ArrayView2<'_, f32>, image: &mut Array2<f32>, scan: &Scan) {
        match self {
            Self::Iterative(plan) => {
                plan.reconstruct(sinogram.insert_axis(Axis(0)), image.view_mut().insert_axis(Axis(0)))
            }
            Self::Direct(fbp) => fbp.kernel(&scan.angles).reconstruct(
                sinogram.to_slice().expect("standard layout"),
                image.as_slice_mut().expect("standard layout"),
            ),
        }
    }
}

impl Metric {
    fn score(self, image: ArrayView2<'_, f32>) -> f64 {
        match self {
            Self::Tv => quality::total_variation(image),
            Self::Entropy => quality::entropy(image, (image.nrows() / PIXELS_PER_BIN).max(2)),
            Self::Sharpness => quality::laplacian_variance(image),
        }
    }
}
