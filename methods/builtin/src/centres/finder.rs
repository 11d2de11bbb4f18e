//! What all centre finders share: the row that they read, and how they answer.

use httomo_api::*;
use ndarray::{Array2, Array3, Axis};
use schemars::JsonSchema;
use serde::Deserialize;

/// A row, by number or as `mid`.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Row {
    Index(usize),
    Named(Middle),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Middle {
    Mid,
}

/// The sinograms within `radius` of the row that `ind` names, as far as the data reaches.
pub fn rows_around(ind: Option<Row>, radius: usize, scan: &Scan) -> Result<Region> {
    let last = scan.previewed_rows().len() - 1;
    let row = match ind {
        Some(Row::Index(row)) => row,
        Some(Row::Named(Middle::Mid)) | None => last / 2,
    };
    if row > last {
        let problem =
            format!("there is no row {row}: rows count from the start of the preview, and run from 0 to {last}");
        return Err(Error::parameter("ind", problem));
    }
    let rows = row.saturating_sub(radius)..=row.saturating_add(radius).min(last);
    Ok(Region::new(Pattern::Sinogram, rows.map(|row| scan.margin[0] + row)))
}

/// The mean of gathered sinograms, `[angle, column]`, with NaN and infinity taken as 0.
pub fn mean_sinogram(mut rows: Array3<f32>) -> Result<Array2<f32>> {
    zero_non_finite(&mut rows);
    let sinogram = match rows.len_of(Axis(1)) {
        1 => rows.remove_axis(Axis(1)),
        count => rows.sum_axis(Axis(1)) / count as f32,
    };
    let first = sinogram[[0, 0]];
    if sinogram.iter().all(|&value| value == first) {
        let problem =
            format!("the sinogram is {first} everywhere, so it shows no axis; choose a row through the sample");
        return Err(Error::parameter("ind", problem));
    }
    Ok(sinogram)
}

pub fn zero_non_finite(values: &mut Array3<f32>) {
    values.par_mapv_inplace(|value| if value.is_finite() { value } else { 0.0 });
}

/// Refuses a column that the parameter `name` gives, if it is not on the detector.
pub fn check_on_detector(name: &str, column: Option<f64>, scan: &Scan) -> Result<()> {
    let last = scan.shape[2] - 1;
    match column {
        Some(column) if !(0.0..=last as f64).contains(&column) => Err(Error::parameter(
            name,
            format!(
                "{column} is off the detector: columns count from the start of the preview, and run from 0 to {last}"
            ),
        )),
        _ => Ok(()),
    }
}

/// A finder that gathers `region`, in either cut, and then solves within `solver`.
pub fn describe(scan: &Scan, region: Region, stand_ins: SideOutputs, solver: Memory) -> Description {
    let gathered = region.gathered_bytes(scan);
    let memory = Memory { fixed: solver.fixed.max(2 * gathered), ..solver };
    Description::measure(scan, Some(region), stand_ins).any_cut(|_| memory)
}

/// The middle of the detector, to plan with.
pub fn stand_in(scan: &Scan) -> SideOutputs {
    [("cor".into(), ((scan.shape[2] - 1) as f64 / 2.0).into())].into()
}

/// Of one centre or more, that with the lowest score, and whether it is the first or the last of several.
pub fn lowest(centres: &[f64], scores: &[f64]) -> Result<(f64, bool)> {
    if !scores.iter().all(|score| score.is_finite()) {
        return Err(Error::new("the sinogram's values are too large to score; clip them in the flat-field step"));
    }
    let best = (0..scores.len()).min_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);
    Ok((centres[best], centres.len() > 1 && (best == 0 || best == centres.len() - 1)))
}

/// Logs the centre in HTTomo's words, and gives it as the side output `cor`.
pub fn announce(centre: f64, report: &dyn Report) -> SideOutputs {
    let centre = tidy(centre);
    report.say(Importance::Info, &format!("---> The center of rotation is {centre:?}"));
    [("cor".into(), centre.into())].into()
}

/// Drops the rounding error that a sum of decimal steps leaves.
pub fn tidy(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

/// Warns that the best match lay at the edge of the search. `advice` says how to widen it.
pub fn warn_of_edge(advice: &str, report: &dyn Report) {
    let warning = format!("The best centre lies at the edge of the search, so it may be wrong: {advice}");
    report.say(Importance::Warning, &warning);
}
