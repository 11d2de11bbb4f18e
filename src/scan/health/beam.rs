//! Whether the projections had the beam that the flats show, and kept it.

use super::references::References;
use super::values::Appearance;
use super::views::{Level, Levels};
use crate::base::diagnosis::Values;
use crate::base::quantile::{median, quantile};
use crate::scan::Opened;
use crate::scan::timeline::mean_exposure;

/// The air may differ by this factor from the flats, and in single views by the second from its usual level.
const SAME_LEVEL: f64 = 1.13;
const STEADY: f64 = 1.15;
/// Between several series of flats, the correction follows a drift up to this factor.
const DRIFT: f64 = 1.6;

#[derive(Default)]
pub struct Beam {
    /// The projections' exposure time over the flats'.
    pub exposure_ratio: Option<f64>,
    /// What the air reads against the flats after allowing for that, if it is not 1.
    pub air_level: Option<f64>,
    /// The projections whose beam is unlike the others', by their place among them.
    pub unsteady: Vec<usize>,
    /// Whether dividing by the beam monitor cures both.
    pub follows_monitor: bool,
}

impl Beam {
    pub fn of(
        opened: &Opened,
        levels: &Levels,
        blocked: &[usize],
        appearance: &Appearance,
        references: &References,
    ) -> Self {
        let series = &opened.fields.series;
        let good: Vec<_> =
            series.flats.iter().flatten().copied().filter(|flat| references.flats.contains(&flat.0)).collect();
        let flat = mean_exposure(&good);
        let duration = median(series.projections.iter().filter_map(|view| view.duration));
        let exposure_ratio =
            flat.duration.map(|flat| duration / flat).filter(|ratio| ratio.is_finite() && *ratio > 0.0);
        // Without flats nothing says what the beam should be, and counts are divided by their air in any case.
        if good.is_empty() && appearance.values != Values::Transmission {
            return Self::default();
        }
        let judge = |dose: &dyn Fn(usize) -> f64| {
            let scaled = |(&view, level): (&usize, &Level)| {
                let dose = dose(view) * exposure_ratio.unwrap_or(1.0);
                (view, Level { bright: level.bright / dose, air: level.air / dose, mean: level.mean / dose, ..*level })
            };
            let views: Vec<_> =
                levels.views.iter().filter(|(view, _)| blocked.binary_search(view).is_err()).map(scaled).collect();
            let limit = if series.flats.len() > 1 { DRIFT } else { STEADY };
            let air_level = air_level(&views, levels.noise).filter(|_| !good.is_empty());
            Self { exposure_ratio, air_level, unsteady: unsteady(&views, limit, levels.noise), follows_monitor: false }
        };
        let plain = judge(&|_| 1.0);
        let readings: Option<Vec<f64>> = series
            .projections
            .iter()
            .map(|view| Some(view.monitor? / flat.monitor?).filter(|&ratio| ratio > 0.0))
            .collect();
        let follows_monitor =
            !plain.is_sound() && readings.is_some_and(|readings| judge(&|view| readings[view]).is_sound());
        Self { follows_monitor, ..plain }
    }

    fn is_sound(&self) -> bool {
        self.air_level.is_none() && self.unsteady.is_empty()
    }
}

fn air_level(views: &[(usize, Level)], noise: f64) -> Option<f64> {
    let air = median(views.iter().map(|(_, level)| level.air));
    let bright = quantile(views.iter().map(|(_, level)| level.bright), 0.5);
    // Without air in view, only a level that is too high can be told from the sample.
    let too_bright = Some(bright).filter(|&bright| air.is_nan() && bright > SAME_LEVEL * (1.0 + 2.0 * noise));
    too_bright.or(Some(air).filter(|&air| air > 0.0 && air.max(1.0 / air) > SAME_LEVEL * (1.0 + noise)))
}

/// The views whose air is off by over `limit`. A zinger or a corner of the sample changes the air, but not the rest too.
fn unsteady(views: &[(usize, Level)], limit: f64, noise: f64) -> Vec<usize> {
    let air = median(views.iter().map(|(_, level)| level.air));
    let mean = median(views.iter().map(|(_, level)| level.mean));
    let is_off = |(_, level): &&(usize, Level)| {
        let [air, mean] = [level.air / air, level.mean / mean].map(f64::ln);
        air.abs() > limit.ln() + 5.0 * noise && mean * air.signum() > limit.ln() / 2.0
    };
    views.iter().filter(is_off).map(|&(view, _)| view).collect()
}
