//! How noisy single pixels are, beside the sample's contrast.

use httomo_api::Result;

use super::profiles::Reader;
use super::values::Appearance;
use crate::base::diagnosis::Values;
use crate::base::quantile::median;
use crate::scan::Opened;

/// The median size of a second difference of the change between two views, over the standard deviation of one value.
const CURVATURE_PER_SIGMA: f64 = 2.337;
/// The darkest part of a view counts as passing at least this share of the brightest part's light.
const LEAST_TRANSMISSION: f64 = 0.01;

/// From two neighbouring views, which share the pixels' gains and most of the sample. `beam` is the value that the
/// appearance counts as 1.
pub fn relative(opened: &Opened, reader: &Reader<'_>, appearance: &Appearance, beam: f64) -> Result<Option<f64>> {
    let Some(pair) = opened.frames[opened.frames.len().saturating_sub(1) / 2..].get(..2) else { return Ok(None) };
    let (mut lines, row) = (Vec::new(), reader.rows[reader.rows.len() / 2]);
    reader.lines(opened.stack.as_ref(), pair, &[row], |_, line| lines.push(line.to_vec()))?;
    let change: Vec<f64> = lines[0].iter().zip(&lines[1]).map(|(first, next)| f64::from(next - first)).collect();
    let sigma = median(change.windows(3).map(|it| (it[0] - 2.0 * it[1] + it[2]).abs())) / CURVATURE_PER_SIGMA / beam;
    let [low, high] = appearance.range;
    let contrast = match appearance.values {
        Values::Counts | Values::Transmission => {
            let low = low.max(LEAST_TRANSMISSION * high);
            (low * high).sqrt() * (high / low).ln()
        }
        _ => high - low,
    };
    Ok(Some(sigma / contrast).filter(|noise| noise.is_finite() && *noise >= 0.0))
}
