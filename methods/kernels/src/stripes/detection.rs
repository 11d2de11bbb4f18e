//! Finding the columns that stand out (Vo, Atwood and Drakopoulos 2018).

use super::rules::{LEAST_NOISE, fitted_ranks};

/// Flags the ratios that lie far beyond a line through the middle half of their sorted values,
/// and the neighbours of those. The line's range is the noise that `snr` is measured against.
pub(super) fn outliers(ratios: &[f32], snr: f64) -> Vec<bool> {
    let count = ratios.len();
    let mut sorted: Vec<f32> = ratios.to_vec();
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    let middle = fitted_ranks(count);
    if middle.len() < 2 {
        return vec![false; count];
    }
    let centre = (middle.start + middle.end - 1) as f64 / 2.0;
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        middle.clone().map(|index| term(index as f64 - centre, sorted[index].into())).sum::<f64>()
    };
    let (mean, slope) = (sum(&|_, y| y) / middle.len() as f64, sum(&|x, y| x * y) / sum(&|x, _| x * x));
    let (top, bottom) = (mean - slope * centre, mean + slope * ((count - 1) as f64 - centre));
    let noise = (top - bottom).abs().max(LEAST_NOISE);
    let stands_out = |extreme: f32, fitted: f64| (f64::from(extreme) - fitted).abs() / noise >= snr;
    let (any_high, any_low) = (stands_out(sorted[0], top), stands_out(sorted[count - 1], bottom));
    let margin = noise * snr / 2.0;
    let flagged = |&ratio: &f32| {
        (any_high && f64::from(ratio) > top + margin) || (any_low && f64::from(ratio) <= bottom - margin)
    };
    (0..count).map(|column| ratios[column.saturating_sub(1)..count.min(column + 2)].iter().any(flagged)).collect()
}

/// A ratio that stays finite: 1 where nothing can be told.
pub(super) fn ratio(value: f32, background: f32) -> f32 {
    Some(value / background).filter(|ratio| ratio.is_finite()).unwrap_or(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_outliers_and_their_neighbours() {
        let mut ratios: Vec<f32> = (0..40).map(|column| 1.0 + 0.001 * (column * 7 % 11) as f32).collect();
        assert!(!outliers(&ratios, 3.0).contains(&true));
        (ratios[0], ratios[20]) = (1.5, 0.5);
        let flagged: Vec<_> =
            outliers(&ratios, 3.0).iter().zip(0..).filter_map(|(flag, at)| flag.then_some(at)).collect();
        assert_eq!(flagged, [0, 1, 19, 20, 21]);
        assert_eq!(outliers(&[1.0, 9.0], 3.0), [false; 2]);
    }
}
