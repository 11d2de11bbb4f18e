//! Dark and flat correction that follows the beam through the scan.

use httomo_api::device::{DeviceContext, DeviceForm, DeviceMap};
use httomo_api::*;
use httomo_device::pixel::{AirLevelling, DriftCorrection};
use httomo_kernels::pixel::{Blend, DriftingBeam, level_by_air};
use httomo_kernels::simd::Level;
use ndarray::{ArcArray2, s};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::convention;
use crate::correction::flat_field::{contiguous, counts, describe, has_flats, span};

/// Turns counts into transmission, `(data - dark) / (flat - dark)`, with the flat of each
/// projection's own moment.
///
/// That flat is interpolated linearly between the series of flats before and after the projection,
/// by the frames' times or else by their order. Flats that are stored apart from the projections
/// count as one series. A pixel whose flat does not exceed its dark becomes 1. The mean of every series is held in
/// memory. With this step in a pipeline, the loader repairs the faults of the scan, unless its `repair` says otherwise.
#[derive(Deserialize, JsonSchema)]
pub struct FlatField {
    /// Whether to divide every frame, less the dark, by its reading of the beam monitor.
    #[schemars(extend("default" = false))]
    monitor: bool,
    /// Whether to divide every frame, less the dark, by its exposure time. Null does so if the scan gives
    /// the times. Set it to false with a monitor that counts for the whole exposure.
    exposure: Option<bool>,
    /// Smaller results are set to this, so that rays which nothing passes have a logarithm.
    #[schemars(range(max = 1), extend("default" = 1e-4))]
    floor: f32,
    /// The columns at the left and at the right that the sample never covers, or 0 for a side that it does. Each row is
    /// then divided by its air, which stands in for missing flats and follows an unsteady beam. It runs on the CPU.
    #[schemars(extend("x-unit" = "columns"))]
    air: Option<[usize; 2]>,
}

/// What both forms of the correction work from.
struct Tables {
    dark: ArcArray2<f32>,
    flats: Vec<ArcArray2<f32>>,
    blends: Vec<Blend>,
}

impl FlatField {
    fn tables(&self, context: &Context<'_>) -> Result<Tables> {
        let Fields { dark, flat, series, .. } = &*context.fields;
        let has_flats = has_flats(context.fields) && flat.iter().zip(dark).any(|(flat, dark)| flat > dark);
        let flats: Vec<_> = match self.air {
            _ if has_flats && series.is_empty() => vec![contiguous(flat)],
            _ if has_flats => series.iter().map(contiguous).collect(),
            // Any even beam will do, if it is large enough to survive being added to the dark.
            Some(_) => {
                let beam =
                    dark.iter().filter(|dark| dark.is_finite()).fold(1.0, |most: f32, dark| most.max(dark.abs()));
                vec![contiguous(&dark.mapv(|dark| dark + beam).into_shared()); series.len().max(1)]
            }
            None if flat.iter().zip(dark).any(|(flat, dark)| flat > dark) => vec![contiguous(flat)],
            None => return Err(Error::new("the flat is nowhere brighter than the dark; without flats, set `air`")),
        };
        let blends = self.blends(context.scan)?;
        if blends.iter().any(|blend| blend.flats[1] >= flats.len()) {
            return Err(Error::new("the series of flats are not loaded"));
        }
        Ok(Tables { dark: contiguous(dark), flats, blends })
    }

    /// What multiplies the beam in each of `frames`: the projections, and then the series.
    fn doses(&self, frames: &[Exposure]) -> Result<Vec<f64>> {
        let readings = |read: fn(&Exposure) -> Option<f64>| -> Option<Vec<f64>> {
            frames.iter().map(|frame| read(frame).filter(|&value| value > 0.0)).collect()
        };
        let mut doses = vec![1.0; frames.len()];
        for (name, what, wanted, readings) in [
            ("monitor", "reading of the monitor", Some(self.monitor), readings(|frame| frame.monitor)),
            ("exposure", "exposure time", self.exposure, readings(|frame| frame.duration)),
        ] {
            match (wanted, readings.filter(|readings| !readings.is_empty())) {
                (Some(true), None) => {
                    let problem = format!("the scan does not give a positive {what} for every projection and flat");
                    return Err(Error::parameter(name, problem));
                }
                (Some(true) | None, Some(readings)) => {
                    doses.iter_mut().zip(readings).for_each(|(dose, reading)| *dose *= reading);
                }
                (Some(false) | None, _) => {}
            }
        }
        Ok(doses)
    }

    /// The beam of each projection.
    fn blends(&self, scan: &Scan) -> Result<Vec<Blend>> {
        let (views, unknown) = (scan.shape[0], Timeline::default());
        let Timeline { projections, flats, .. } = scan.timeline.as_deref().unwrap_or(&unknown);
        let doses = self.doses(&[&projections[..], flats].concat())?;
        if flats.len() <= 1 && doses.iter().all(|&dose| dose == doses[0]) {
            return Ok(vec![Blend { flats: [0; 2], weights: [1.0, 0.0] }; views]);
        }
        if projections.len() != views {
            return Err(Error::new(format!(
                "there are now {views} projections, but the scan has times for {}; move the correction before the \
                 step that changes their number",
                projections.len()
            )));
        }
        let blend = |(view, dose): (&Exposure, &f64)| {
            let next = flats.partition_point(|flat| flat.time <= view.time);
            let pair = [next.saturating_sub(1), next.min(flats.len() - 1)];
            let [before, after] = pair.map(|series| flats[series].time);
            let share = if after > before { (view.time - before) / (after - before) } else { 0.0 };
            let weight = |series: usize, share: f64| (share * dose / doses[views + series]) as f32;
            Blend { flats: pair, weights: [weight(pair[0], 1.0 - share), weight(pair[1], share)] }
        };
        Ok(projections.iter().zip(&doses).map(blend).collect())
    }
}

impl Method for FlatField {
    fn info() -> Info {
        Info::new("flat_field", convention::MODULES)
            .fields(Use::Required)
            .gives(Quantity::Transmission)
            .timeline()
            .wants_repairs()
            .examples(&["{}", r#"{"monitor": true, "floor": 0.5}"#, r#"{"air": [5, 0]}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let blends = self.blends(input)?;
        let (bytes, form) = (size_of_val(&blends[..]), DriftCorrection::form(input.field_shape, &blends));
        let (exposure, monitor, air) = (self.exposure != Some(false), self.monitor, self.air.is_some());
        let description = describe(input)?.levelling(Levelling { exposure, monitor, air, factor: false });
        let [rows, columns] = input.field_shape;
        match self.air {
            None => Ok(description
                .any_cut(|_| Memory::fixed(bytes))
                .on_device(|_| DeviceForm { host: bytes + form.host, ..form })),
            Some([left, right]) if (1..=columns).contains(&left.max(right)) => {
                let bytes = bytes + rows * columns * size_of::<f32>();
                Ok(description
                    .any_cut(|_| Memory::fixed(bytes))
                    .on_device(|_| DeviceForm { host: bytes + form.host, ..form }))
            }
            Some(_) => {
                Err(Error::parameter("air", format!("one side needs 1 to {columns} columns, and none has more")))
            }
        }
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let Tables { dark, flats, blends } = self.tables(&context)?;
        let (level, floor, air) = (Level::new(), self.floor, self.air);
        Ok(Role::map(move |input, output| {
            let [views, rows] = Pattern::ALL.map(|pattern| span(&input.place, pattern));
            let flats: Vec<_> = flats.iter().map(|flat| flat.slice(s![rows.clone(), ..])).collect();
            let (place, memory) = (output.place.clone(), output.bytes());
            let beam = DriftingBeam {
                dark: dark.slice(s![rows, ..]),
                flats: &flats,
                blends: &blends[views],
                floor: if air.is_some() { f32::NEG_INFINITY } else { floor },
            };
            beam.apply(level, counts(&input)?, BlockMut::new(place.clone(), memory)?.view()?);
            if let Some(air) = air {
                level_by_air(air, floor, place.whole[2], BlockMut::new(place, memory)?.values()?);
            }
            Ok(())
        }))
    }

    fn prepare_device(&self, context: Context<'_>, target: DeviceContext<'_>) -> Result<Role> {
        let Tables { dark, flats, blends } = self.tables(&context)?;
        let flats: Vec<_> = flats.iter().map(|flat| flat.view()).collect();
        let floor = if self.air.is_some() { f32::NEG_INFINITY } else { self.floor };
        let beam = DriftingBeam { dark: dark.view(), flats: &flats, blends: &blends, floor };
        let correction = DriftCorrection::new(target.device, beam)?;
        let Some(air) = self.air else { return Ok(Role::DeviceMap(Box::new(correction))) };
        let (levelling, floor) = (AirLevelling::new(target.device)?, self.floor);
        Ok(Role::device_map(move |input, output| {
            correction.apply(input, output.clone())?;
            levelling.apply(air, floor, &output)
        }))
    }
}
