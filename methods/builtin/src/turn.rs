//! How a scan's angles cover a turn.

use std::f64::consts::{FRAC_PI_4, TAU};

/// Angles as points on a circle of some period, in order.
pub struct Circle {
    /// Each view, with its place on the circle.
    pub points: Vec<(usize, f64)>,
    period: f64,
}

impl Circle {
    /// With a period of π, opposite views fall together.
    pub fn new(angles: &[f64], period: f64) -> Self {
        let mut points: Vec<_> = angles.iter().map(|angle| angle.rem_euclid(period)).enumerate().collect();
        points.sort_by(|a, b| a.1.total_cmp(&b.1));
        Self { points, period }
    }

    /// From a point to the next.
    pub fn gap(&self, index: usize) -> f64 {
        let next = self.points.get(index + 1).map_or(self.points[0].1 + self.period, |point| point.1);
        next - self.points[index].1
    }

    pub fn widest_gap(&self) -> f64 {
        (0..self.points.len()).map(|index| self.gap(index)).reduce(f64::max).unwrap_or(self.period)
    }

    /// The mean of the other gaps.
    pub fn step(&self) -> f64 {
        (self.period - self.widest_gap()) / self.points.len().saturating_sub(1).max(1) as f64
    }

    /// The most by which the share of the points on any arc exceeds that arc's share of the circle. It is one over their
    /// number if they are even.
    pub fn unevenness(&self) -> f64 {
        let count = self.points.len() as f64;
        let leads =
            || self.points.iter().enumerate().map(|(index, point)| index as f64 / count - point.1 / self.period);
        leads().fold(f64::MIN, f64::max) - leads().fold(f64::MAX, f64::min) + 1.0 / count
    }

    /// The views on both sides of `angle`, with their shares in a straight line between them.
    pub fn between(&self, angle: f64) -> [(usize, f64); 2] {
        let (angle, count) = (angle.rem_euclid(self.period), self.points.len());
        let before = (self.points.partition_point(|point| point.1 <= angle) + count - 1) % count;
        let share = (angle - self.points[before].1).rem_euclid(self.period) / self.gap(before).max(f64::EPSILON);
        [(self.points[before].0, 1.0 - share), (self.points[(before + 1) % count].0, share)]
    }

    /// From `angle` to the nearest point.
    pub fn distance(&self, angle: f64) -> f64 {
        let (angle, count) = (angle.rem_euclid(self.period), self.points.len());
        let next = self.points.partition_point(|point| point.1 < angle);
        let from = |index: usize| signed(self.points[index % count].1 - angle, self.period).abs();
        from(next).min(from(next + count - 1))
    }
}

/// A difference of angles, taken the short way round.
pub fn signed(difference: f64, period: f64) -> f64 {
    difference - period * (difference / period).round()
}

/// Whether angles in radians go all the way round, so that each side of the axis sees the whole sample.
pub fn is_full_turn(angles: &[f64]) -> bool {
    Circle::new(angles, TAU).widest_gap() < FRAC_PI_4
}
