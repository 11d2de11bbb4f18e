//! A curve as inline SVG.

use std::fmt::{self, Display};

use super::html::{Escaped, short};

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 220.0;
/// Room for the labels.
const MARGIN: f64 = 24.0;
const BASELINE: f64 = HEIGHT - 2.0 * MARGIN;
const MOST_TICKS: f64 = 7.0;

pub struct Chart<'a> {
    /// The names of x and y.
    pub axes: [&'a str; 2],
    pub points: &'a [[f64; 2]],
    /// The values of x to draw a line at.
    pub marks: &'a [f64],
}

impl Display for Chart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [[left, right], [bottom, top]] = [0, 1].map(|axis| {
            let values = || self.points.iter().map(|point| point[axis]);
            let (low, high) = (values().reduce(f64::min).unwrap_or(0.0), values().reduce(f64::max).unwrap_or(0.0));
            [low, if high > low { high } else { low + low.abs().max(1.0) }]
        });
        let x = |value: f64| MARGIN + (value - left) / (right - left) * (WIDTH - 2.0 * MARGIN);
        let y = |value: f64| BASELINE - (value - bottom) / (top - bottom) * (BASELINE - MARGIN);
        let [across, up] = self.axes.map(Escaped);
        write!(f, r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{up} against {across}">"#)?;
        for mark in self.marks.iter().filter(|mark| (left..=right).contains(mark)) {
            write!(f, r#"<path class="mark" d="M{:.1} {MARGIN}V{BASELINE}"/>"#, x(*mark))?;
        }
        write!(f, r#"<path class="curve" d="M{MARGIN} {BASELINE}"#)?;
        self.points.iter().try_for_each(|point| write!(f, "L{:.1} {:.1}", x(point[0]), y(point[1])))?;
        write!(f, r#"V{BASELINE}Z"/>"#)?;
        for tick in ticks(left, right) {
            let (at, label, line) = (x(tick), short(tick, 7), BASELINE + 19.0);
            write!(f, r#"<path class="tick" d="M{at:.1} {BASELINE}v5"/><text x="{at:.1}" y="{line}">{label}</text>"#)?;
        }
        write!(f, r#"<text x="{}" y="{}">{across}</text>"#, WIDTH / 2.0, HEIGHT - 8.0)?;
        write!(f, r#"<text class="up" x="{MARGIN}" y="14">{up}</text></svg>"#)
    }
}

/// Multiples of 1, 2 or 5 times a power of ten.
fn ticks(low: f64, high: f64) -> impl Iterator<Item = f64> {
    let least = (high - low) / MOST_TICKS;
    let power = 10f64.powf(least.log10().floor());
    let step =
        [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= least).unwrap_or(10.0 * power);
    let all = (0..=MOST_TICKS as u32).map(move |index| ((low / step).ceil() + f64::from(index)) * step);
    all.filter(move |&tick| tick <= high)
}
