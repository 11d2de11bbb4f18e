//! A seed head: a rind, flesh, and seeds on a sunflower's spiral, all of them ellipsoids.
//!
//! Lengths are in half-widths of the detector. In a reconstructed slice x runs to the right and y up.

use std::f64::consts::PI;

const SEEDS: usize = 55;

struct Ellipsoid {
    /// Added to whatever else is there.
    density: f64,
    semi_axes: [f64; 3],
    centre: [f64; 3],
    /// The sine and cosine of its turn about z.
    turn: (f64, f64),
}

/// The rays of one row, in pixels and the volume's `[x, y, z]`. Each pair has the value at column 0, and its change from
/// column to column. Only one of the two changes.
pub struct Rays {
    pub points: [[f64; 3]; 2],
    pub directions: [[f64; 3]; 2],
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The object that is scanned.
pub struct Phantom(Vec<Ellipsoid>);

impl Phantom {
    pub fn new() -> Self {
        let body = |density, semi_axes| Ellipsoid { density, semi_axes, centre: [0.0; 3], turn: 0.4f64.sin_cos() };
        let seed = |index: usize| {
            let angle = index as f64 * PI * (3.0 - 5f64.sqrt());
            let radius = 0.62 * ((index + 4) as f64 / (SEEDS + 3) as f64).sqrt();
            let size = 0.022 + 0.065 * radius;
            Ellipsoid {
                // Every fifth is hollow, which picks out one arm of the spiral.
                density: [-0.5, 0.3, 0.45, 0.6, 0.75][index % 5],
                semi_axes: [size, 0.62 * size, 0.75 - 0.6 * radius],
                centre: [radius * angle.cos(), radius * angle.sin(), 0.3 * (radius - 0.4)],
                turn: (angle + 0.5).sin_cos(),
            }
        };
        let bodies = [body(1.0, [0.84, 0.79, 1.7]), body(-0.5, [0.79, 0.74, 1.6])];
        Self(bodies.into_iter().chain((0..SEEDS).map(seed)).collect())
    }

    /// The line integrals along any `rays`, of the object made `pressing` times flatter.
    pub fn project_along(&self, rays: &Rays, pressing: f64, line: &mut [f32]) {
        line.fill(0.0);
        let pixel = 2.0 / line.len() as f64;
        let at = |[first, step]: [[f64; 3]; 2], column: f64| [0, 1, 2].map(|axis| first[axis] + column * step[axis]);
        for Ellipsoid { density, semi_axes: [a, b, c], centre, turn: (sin, cos) } in &self.0 {
            // In these coordinates it is the unit ball.
            let to_ball = |[x, y, z]: [f64; 3], from: [f64; 3]| {
                let [x, y, z] = [x * pixel - from[0], -y * pixel - from[1], z * pixel * pressing - from[2]];
                [(x * cos + y * sin) / a, (y * cos - x * sin) / b, z / c]
            };
            let points = [to_ball(rays.points[0], *centre), to_ball(rays.points[1], [0.0; 3])];
            let directions = rays.directions.map(|direction| to_ball(direction, [0.0; 3]));
            let discriminant = |column: f64| {
                let (point, direction) = (at(points, column), at(directions, column));
                dot(point, direction).powi(2) - dot(direction, direction) * (dot(point, point) - 1.0)
            };
            // That is a parabola in the column, whose roots bound the shadow.
            let span = line.len() as f64;
            let [before, here, after] = [-span, 0.0, span].map(discriminant);
            let (bend, slope) = ((before + after) / 2.0 - here, (after - before) / 2.0);
            let root = (slope * slope - 4.0 * bend * here).sqrt();
            let edge = |side: f64| ((span * (side * root - slope) / (2.0 * bend)).ceil() as usize).min(line.len());
            for column in if bend < 0.0 { edge(1.0)..edge(-1.0) } else { 0..line.len() } {
                let [direction, in_ball] = [rays.directions, directions].map(|pair| at(pair, column as f64));
                let chord = 2.0 * (discriminant(column as f64).max(0.0) * dot(direction, direction)).sqrt()
                    / dot(in_ball, in_ball);
                line[column] += (density * pixel * chord) as f32;
            }
        }
    }

    /// The line integrals at height `z` and angle `theta`, with the axis on column `axis`.
    pub fn project(&self, theta: f64, z: f64, axis: f64, line: &mut [f32]) {
        line.fill(0.0);
        let pixel = 2.0 / line.len() as f64;
        let (sin, cos) = theta.sin_cos();
        for Ellipsoid { density, semi_axes: [a, b, c], centre: [x, y, z0], turn } in &self.0 {
            let section = 1.0 - ((z - z0) / c).powi(2);
            if section <= 0.0 {
                continue;
            }
            let (along, across) = (cos * turn.1 + sin * turn.0, sin * turn.1 - cos * turn.0);
            let width = ((a * along).powi(2) + (b * across).powi(2)).sqrt();
            let middle = axis + (x * cos + y * sin) / pixel;
            let reach = width * section.sqrt() / pixel;
            let [start, end] = [middle - reach, middle + reach].map(|edge| (edge.ceil() as usize).min(line.len()));
            let gain = (2.0 * density * a * b * pixel / (width * width)) as f32;
            let (first, reach) = ((start as f64 - middle) as f32, reach as f32);
            for (step, value) in (0i32..).zip(&mut line[start..end]) {
                let offset = first + step as f32;
                *value += gain * ((reach - offset) * (reach + offset)).max(0.0).sqrt();
            }
        }
    }
}
