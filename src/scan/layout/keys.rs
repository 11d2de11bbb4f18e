//! Image keys: what each frame shows.

use httomo_api::{Error, Result};

use crate::scan::hdf::Node;

/// What a frame shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Projection,
    Flat,
    Dark,
    Invalid,
    Alignment,
}

impl Kind {
    /// What messages call such frames.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Projection => "projections",
            Self::Flat => "flats",
            Self::Dark => "darks",
            Self::Invalid => "invalid frames",
            Self::Alignment => "alignment frames",
        }
    }

    /// In NXtomo's `image_key`, which has none for alignment.
    pub fn key(self) -> i32 {
        match self {
            Self::Projection => 0,
            Self::Flat => 1,
            Self::Dark => 2,
            Self::Invalid | Self::Alignment => 3,
        }
    }
}

/// What each frame shows.
#[derive(Debug, Clone)]
pub struct Keys {
    /// What messages call them.
    pub name: String,
    /// In the order of the frames.
    pub kinds: Vec<Kind>,
}

impl Keys {
    /// From an image key.
    pub fn read(node: &Node) -> Result<Self> {
        // Keys that were never written would read as projections. An aborted scan may lack the last ones.
        let mut keys = node.codes()?;
        keys.truncate(keys.iter().rposition(|key| key.is_some_and(|key| !key.is_nan())).map_or(0, |last| last + 1));
        match keys.iter().position(|key| key.is_none_or(f64::is_nan)).or(keys.is_empty().then_some(0)) {
            Some(frame) => Err(Error::new(format!("the key of frame {frame} was never written to {node}"))),
            None => Self::of(node.to_string(), keys.into_iter().flatten()),
        }
    }

    pub(super) fn of(name: String, values: impl Iterator<Item = f64>) -> Result<Self> {
        let kind = |(frame, value)| match value {
            0.0 => Ok(Kind::Projection),
            1.0 => Ok(Kind::Flat),
            2.0 => Ok(Kind::Dark),
            3.0 => Ok(Kind::Invalid),
            -1.0 => Ok(Kind::Alignment),
            _ => Err(Error::new(format!(
                "{name} gives frame {frame} the key {value}, not 0 (projection), 1 (flat), 2 (dark) or 3 (invalid)"
            ))),
        };
        let kinds = values.enumerate().map(kind).collect::<Result<_>>()?;
        Ok(Self { name, kinds })
    }

    /// The frames of one kind.
    pub fn frames(&self, kind: Kind) -> Vec<usize> {
        (0..self.kinds.len()).filter(|&frame| self.kinds[frame] == kind).collect()
    }
}
