use serde::{Deserialize, Serialize};

/// Where the pixels of the projections lie, so that a position which one step measures can be used after others have
/// moved them. Positions can be converted only between grids of the same `id`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    /// It changes when a step moves the columns and does not say how.
    pub id: u32,
    /// The place of column 0.
    pub first: f64,
    /// The distances between rows and between columns.
    pub steps: [f64; 2],
    /// Set once the halves of a full turn are joined.
    pub stitch: Option<Stitch>,
}

/// What joining the halves of a full turn does to the axis.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stitch {
    /// The place of the joined data's axis.
    pub axis: f64,
    /// Whether no later step has moved the columns.
    pub is_last_change: bool,
}

/// How a side output depends on the [`Grid`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Position {
    /// The column of the axis.
    Axis,
    /// The tilt of the axis in degrees, whose tangent is in columns per row.
    Tilt,
    /// The columns that both halves of a full turn see. It needs the side output `side`.
    Overlap,
    /// HTTomo's axis after stitching, half a column right of the true one. It needs `overlap` and `side`.
    StitchedAxis,
}

impl Default for Grid {
    fn default() -> Self {
        Self { id: 0, first: 0.0, steps: [1.0; 2], stitch: None }
    }
}

impl Grid {
    /// The place of a column.
    pub fn place(&self, column: f64) -> f64 {
        self.first + column * self.steps[1]
    }

    /// The column at a place.
    pub fn column(&self, place: f64) -> f64 {
        (place - self.first) / self.steps[1]
    }

    /// After a step that moves the columns in a way of its own.
    pub fn unrelated(self) -> Self {
        Self { id: self.id + 1, stitch: None, ..self }
    }

    /// After a step whose column `i` lies at `first + i * step` in its input.
    pub(crate) fn with_columns(self, first: f64, step: f64) -> Self {
        let stitch = self.stitch.map(|stitch| Stitch { is_last_change: false, ..stitch });
        Self { first: self.place(first), steps: [self.steps[0], self.steps[1] * step], stitch, ..self }
    }
}
