use std::f64::consts::PI;

use ndarray::{Array2, Array3};

use crate::{DataType, Element, Fields, Scan, with_element};

const SHAPE: [usize; 3] = [121, 37, 150];
const AXIS: f64 = 77.0;
/// Attenuation per pixel, radius, and the centre's x, y and row.
const BALLS: [[f64; 5]; 3] =
    [[0.006, 55.0, 2.0, -3.0, 18.0], [0.01, 14.0, 25.0, 12.0, 10.0], [0.02, 8.0, -20.0, -25.0, 27.0]];

/// Data to try a method on.
#[derive(Debug, Clone)]
pub struct Sample {
    /// What it is.
    pub scan: Scan,
    /// `[angle, row, column]`, holding values that fit the scan's type.
    pub data: Array3<f32>,
    /// Its dark and flat.
    pub fields: Fields,
}

/// A noisy, striped half turn of three balls: 121 x 37 x 150, with the axis at column 77.
/// Floats hold transmission, and integers counts.
pub fn sample(dtype: DataType) -> Sample {
    let [views, rows, columns] = SHAPE;
    let angles: Vec<f64> = (0..views).map(|view| PI * view as f64 / (views - 1) as f64).collect();
    let beam = match dtype {
        DataType::F32 => 1.0,
        DataType::U8 => 200.0,
        DataType::U16 | DataType::U32 => 20_000.0,
    };
    let data = Array3::from_shape_fn(SHAPE, |(view, row, column)| {
        let (sin, cos) = angles[view].sin_cos();
        let chord = |&[mu, radius, x, y, z]: &[f64; 5]| {
            let across = column as f64 - AXIS - x * cos - y * sin;
            2.0 * mu * (radius.powi(2) - across.powi(2) - (row as f64 - z).powi(2)).max(0.0).sqrt()
        };
        let stripe = if (column + 5 * row) % 41 == 0 { 1.15 } else { 1.0 };
        let noise = 1.0 + 0.02 * scatter((view * rows + row) * columns + column);
        let value = beam * stripe * noise * (-BALLS.iter().map(chord).sum::<f64>()).exp();
        with_element!(dtype, T => T::from_f32(value as f32).to_f32())
    });
    let field = |level: f64| {
        Array2::from_shape_fn([rows, columns], |(row, column)| {
            (level * (1.0 + 0.05 * scatter(row * columns + column))) as f32
        })
    };
    Sample {
        scan: Scan::new(SHAPE, dtype, angles.into()),
        data,
        fields: Fields::new(field(0.005 * beam).into(), field(beam).into()),
    }
}

/// A fixed value in -1..1 that looks random.
fn scatter(index: usize) -> f64 {
    ((index as f64 * 12.9898).sin() * 43_758.545_3).fract()
}
