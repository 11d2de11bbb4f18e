//! Whether a series of images that is named like darks or flats also looks like them.

use httomo_api::{Error, Result};

use super::names::Series;
use super::{Kind, Notes};
use crate::scan::stack::Stack;

/// A frame is compared by the means of this many bands of columns in this many rows.
const BANDS: usize = 16;
const ROWS: usize = 8;
/// Frames of one beam differ by less than this factor between their bands, after allowing for their levels.
const MOST_UNEVENNESS: f32 = 1.25;
/// Their levels differ by less than this factor, even if the exposure has changed.
const MOST_LEVEL_CHANGE: f32 = 2.5;
/// Bands below this share of the brightest are beside the beam, and too noisy to compare.
const LEAST_LIGHT: f32 = 0.2;
/// The brightest band of a projection is lit, so that of a dark is below this share of it.
const MOST_DARK_LIGHT: f32 = 0.9;

/// A coarse picture of one frame.
pub struct Outline {
    shape: [usize; 2],
    means: Vec<f32>,
}

impl Outline {
    /// Of the middle frame.
    pub fn of(stack: &dyn Stack) -> Result<Self> {
        let [frames, rows, columns] = stack.form().shape;
        let picked = Vec::from_iter((0..rows).step_by(rows.div_ceil(ROWS)));
        let values = stack.read_rows(&[frames / 2], &picked, 0..columns)?;
        let bands = values.chunks(columns).flat_map(|row| row.chunks(columns.div_ceil(BANDS)));
        let means = bands.map(|band| band.iter().sum::<f32>() / band.len() as f32).collect();
        Ok(Self { shape: [rows, columns], means })
    }

    fn brightest(&self) -> f32 {
        self.means.iter().copied().fold(0.0, f32::max)
    }

    fn has_level_of(&self, other: &Self) -> bool {
        self.brightest().max(other.brightest()) <= MOST_LEVEL_CHANGE * self.brightest().min(other.brightest())
    }

    /// Whether both show the same thing.
    fn is_like(&self, other: &Self) -> bool {
        let (own_level, other_level) = (self.brightest(), other.brightest());
        let is_lit =
            |(own, other): &(&f32, &f32)| **own > LEAST_LIGHT * own_level || **other > LEAST_LIGHT * other_level;
        let ratios = || self.means.iter().zip(&other.means).filter(is_lit).map(|(own, other)| own / other);
        self.shape == other.shape
            && self.has_level_of(other)
            && ratios().fold(0.0, f32::max) <= MOST_UNEVENNESS * ratios().fold(f32::MAX, f32::min)
    }
}

/// Leaves out the doubtful ones of the `series` of a kind whose pixels show something else, and refuses if what remains
/// does not agree. `outline` looks at the middle file of some names.
pub fn confirmed(
    mut series: Vec<Series>,
    kind: Kind,
    projections: &[String],
    outline: impl Fn(&[String]) -> Result<Outline>,
    notes: &mut Notes,
) -> Result<Vec<Series>> {
    for derived in series.extract_if(.., |series| series.is_derived) {
        notes.tell(format!(
            "{} is named as made from the scan, so it is left out of the {}",
            derived.pattern,
            kind.plural()
        ));
    }
    // At the ESRF, `darkend` is the sum of the darks, and another file has their mean.
    let is_sum = |series: &Series| series.pattern.to_lowercase().contains("darkend");
    if !series.iter().all(is_sum) {
        series.retain(|series| !is_sum(series));
    } else if let Some(sum) = series.first() {
        notes.warn(format!("{} is taken as a dark, though such a file is often the sum of several", sum.pattern));
    }
    let (doubtful, mut kept): (Vec<_>, Vec<_>) = series.into_iter().partition(|series| series.is_doubtful);
    // A file that cannot be read is reported when it is loaded.
    let Some(Ok(view)) = (!doubtful.is_empty()).then(|| outline(projections)) else {
        return Ok([kept, doubtful].concat());
    };
    let sure = kept.first().and_then(|series| outline(&series.names).ok());
    let is_of_kind = |own: &Outline, series: &Series| match (kind, &sure) {
        _ if own.shape != view.shape => false,
        (Kind::Dark, Some(dark)) => own.has_level_of(dark),
        (Kind::Dark, None) => own.brightest() < MOST_DARK_LIGHT * view.brightest(),
        (_, Some(flat)) => own.is_like(flat),
        // Another scan changes as it turns, and flats do not.
        (_, None) => outline(&series.names[..1]).ok().is_none_or(|first| first.is_like(own)),
    };
    let (what, mut first_kept) = (kind.plural(), None::<(String, Outline)>);
    for series in doubtful {
        match (outline(&series.names), &first_kept) {
            (Ok(own), _) if !is_of_kind(&own, &series) => {
                notes.warn(format!(
                    "{} is named like {what} but does not look like them, so it is left out",
                    series.pattern
                ));
                continue;
            }
            (Ok(own), Some((pattern, other))) if kind == Kind::Flat && sure.is_none() && !own.is_like(other) => {
                let choices = [pattern, &series.pattern].map(|pattern| format!("\n  {what}: {{file: {pattern:?}}}"));
                return Err(Error::new(format!(
                    "two series that differ are named like {what}. Name one:{}",
                    choices.concat()
                )));
            }
            (Ok(own), None) => first_kept = Some((series.pattern.clone(), own)),
            _ => {}
        }
        kept.push(series);
    }
    Ok(kept)
}
