//! The convention that our own methods keep to.
//!
//! - Counts become transmission, `minus_log` makes that attenuation, and a volume holds
//!   attenuation per pixel. No step has a scale of its own.
//! - Column 0 is the middle of the preview's first pixel. The centre is the column of the axis
//!   half way down the preview, and a positive tilt takes the axis to higher columns in later rows.
//! - The axis passes through the very middle `m` of each slice, whose pixel `[i, j]` is seen at
//!   angle θ on column `centre + (j - m) cos θ - (i - m) sin θ`.
//! - Pixel sizes are in µm, distances in m and energies in keV. Left out, they come from the scan.

use httomo_api::{Error, Result, Scan};

/// The module of our own methods.
pub const MODULES: &[&str] = &["httomo_rs"];
/// The most that an axis is published as tilted by, and can be straightened by, in degrees.
pub const STEEPEST_TILT: f64 = 10.0;

/// The parameter `name` if it is given, and else what the scan's file says.
pub fn given_or_filed(name: &str, given: Option<f64>, filed: Option<f64>, unit: &str) -> Result<f64> {
    given.or(filed).ok_or_else(|| Error::parameter(name, format!("the scan does not give it, so set it, in {unit}")))
}

/// The parameter `pixel_size` in µm, or else the file's as earlier steps have changed it.
pub fn pixel_size(given: Option<f64>, scan: &Scan) -> Result<f64> {
    let filed = scan.physics.pixel_size.zip(scan.calibration.spacing[2]);
    given_or_filed("pixel_size", given, filed.map(|(metres, spacing)| metres * spacing * 1e6), "µm")
}

/// The distance between rows over that between columns, from the file and the steps so far.
pub fn pixel_aspect(scan: &Scan) -> f64 {
    let [_, down, across] = scan.calibration.spacing;
    scan.physics.pixel_aspect.unwrap_or(1.0) * down.zip(across).map_or(1.0, |(down, across)| down / across)
}

/// The row that the centre is given for.
pub fn middle_row(scan: &Scan) -> f64 {
    scan.middle_row.unwrap_or((scan.shape[1] - 1) as f64 / 2.0)
}

/// The [`Scan::translations`], or why they cannot be used.
pub fn translations(scan: &Scan) -> Result<&[[f64; 2]], &'static str> {
    match &scan.translations {
        None => {
            Err("the scan has no `sample/x_translation`, `y_translation` or `z_translation`, with units, that changes \
                     among its projections, or `align` has undone it")
        }
        Some(places) if places.len() != scan.shape[0] || places.len() < 2 => {
            Err("the translations no longer fit the projections, which have been averaged, cut or transposed")
        }
        Some(places) => Ok(places),
    }
}
