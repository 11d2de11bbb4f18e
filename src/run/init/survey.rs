//! What `init` finds out about a scan.

use httomo_api::{BlockMut, DataType, Element, Pattern, Scan, with_element};
use httomo_builtin::{LEAST_COUNTS, is_full_turn, is_half_acquisition, is_harmful_tilt, is_sure};
use ndarray::s;

use crate::base::error::Result;
use crate::scan::Opened;

/// What a scan's values are.
#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    CountsWithFlats,
    Counts,
    Transmission,
    Attenuation,
}

pub struct Survey {
    pub(super) scan: Scan,
    pub(super) values: Values,
    /// Whether the beam was logged with each frame.
    pub(super) has_monitor: bool,
    /// The centre, the tilt and the confidence, if the angles allow a search.
    pub axis: Option<[f64; 3]>,
}

impl Survey {
    pub fn of(opened: &mut Opened) -> Result<Self> {
        // Flats that are absent, or a placeholder of zeros, read as 1.
        let has_flats = opened.fields.read()?.0.flat.iter().any(|&value| value != 1.0);
        let timeline = if has_flats { opened.fields.keep_series() } else { None };
        let values = if timeline.is_some() { Values::CountsWithFlats } else { values_without_flats(opened)? };
        let has_monitor = timeline.is_some_and(|timeline| {
            timeline.projections.iter().chain(&timeline.flats).all(|frame| frame.monitor.is_some_and(|it| it > 0.0))
        });
        Ok(Self { scan: opened.scan.clone(), values, has_monitor, axis: None })
    }

    /// One line on the kind of scan and its axis.
    pub fn summary(&self) -> String {
        let Some([centre, _, confidence]) = self.axis else {
            return "The axis cannot be searched for in this scan".to_owned();
        };
        let angles = || self.scan.angles.iter().copied();
        let span = (angles().fold(f64::MIN, f64::max) - angles().fold(f64::MAX, f64::min)).to_degrees();
        let kind = match is_full_turn(&self.scan.angles) {
            true if is_half_acquisition(&self.scan, centre) => "half acquisition",
            true => "full turn",
            false => "half turn",
        };
        let doubt = if is_sure(confidence) { "" } else { ", though that is unsure" };
        format!("A {kind} over {span:.0}°, with the axis near column {centre:.1}{doubt}")
    }

    pub(super) fn is_tilted(&self) -> bool {
        self.axis.is_some_and(|[_, tilt, confidence]| is_sure(confidence) && is_harmful_tilt(&self.scan, tilt))
    }
}

/// How many columns on each side are taken for air.
pub(super) fn air_columns(scan: &Scan) -> usize {
    scan.shape[2].div_ceil(20)
}

/// From the first projection: only attenuation is higher on the whole than at its sides.
fn values_without_flats(opened: &Opened) -> Result<Values> {
    let place = opened.scan.place(Pattern::Projection).at(0..1);
    let mut memory = vec![0u32; place.bytes().div_ceil(size_of::<u32>())];
    opened.source.read(BlockMut::new(place.clone(), bytemuck::cast_slice_mut(&mut memory))?)?;
    let block = BlockMut::new(place, bytemuck::cast_slice_mut(&mut memory))?;
    let finite = |value: f32| if value.is_finite() { f64::from(value) } else { 0.0 };
    let frame = with_element!(opened.scan.dtype, T => block.view::<T>()?.mapv(|value| finite(value.to_f32())));
    let air = air_columns(&opened.scan) as isize;
    let sides = ((&frame.slice(s![.., .., ..air]) + &frame.slice(s![.., .., -air..])) / 2.0).mean();
    Ok(match frame.mean() {
        _ if opened.scan.dtype != DataType::F32 || sides > Some(LEAST_COUNTS.into()) => Values::Counts,
        whole if whole > sides => Values::Attenuation,
        _ => Values::Transmission,
    })
}
