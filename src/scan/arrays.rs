//! A scan that the calling program holds in memory.

use std::fmt;
use std::sync::Arc;

use httomo_api::{DataType, Error, Importance, Pattern, Physics, Quantity, Result, Scan};

use super::fields::{Field, FieldPair};
use super::layout::{AngleList, Parts};
use super::stack::{Cost, Crop, Form, Gap, Sample, Selection, Stack, Storage, Swapped, Target};
use super::timeline::Series;
use super::{Legend, Opened, Treatment};

/// Angles that span more turns than this are probably in degrees.
const MOST_TURNS: f64 = 12.0;

/// Values that do not change while they are read.
#[derive(Clone)]
pub struct Array {
    /// They are aligned for their type.
    pub bytes: Arc<dyn AsRef<[u8]> + Send + Sync>,
    /// The type of the values.
    pub dtype: DataType,
    /// `[frame, row, column]`.
    pub shape: [usize; 3],
    /// The pattern whose slices follow each other in memory.
    pub order: Pattern,
}

/// The parts of a scan.
#[derive(Debug, Clone)]
pub struct Arrays {
    /// They may also be a volume.
    pub projections: Array,
    /// In radians. Without them, flats and darks, it is taken for the result of earlier steps.
    pub angles: Option<Vec<f64>>,
    /// Without them the dark is 0.
    pub darks: Option<Array>,
    /// Without them the flat is 1.
    pub flats: Option<Array>,
    /// What is known of the experiment.
    pub physics: Physics,
    /// What the projections hold, for a single call. Without it the health check judges that.
    pub quantity: Option<Quantity>,
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.shape, self.dtype)
    }
}

impl Array {
    fn stack(&self, name: &str) -> Result<Arc<dyn Stack>> {
        let (bytes, sample) = (self.bytes.clone(), Sample::native(self.dtype.into()));
        let length = self.shape.iter().try_fold(sample.size(), |product, &length| product.checked_mul(length));
        if self.shape.contains(&0) || length != Some((*bytes).as_ref().len()) {
            return Err(Error::new(format!("the {name} hold no values: their shape is {:?}", self.shape)));
        }
        let form = Form {
            name: format!("the array of {name}"),
            shape: self.order.arrange(self.shape),
            sample,
            unit: [1, 1],
            is_decoded: false,
            cost: Cost::default(),
            storage: Storage { kind: "memory".to_owned(), ..Storage::default() },
            files: Default::default(),
        };
        let stack = Arc::new(InMemory { bytes, form });
        Ok(if self.order == Pattern::Projection { stack } else { Arc::new(Swapped::new(stack)) })
    }
}

struct InMemory {
    bytes: Arc<dyn AsRef<[u8]> + Send + Sync>,
    form: Form,
}

impl Stack for InMemory {
    fn form(&self) -> &Form {
        &self.form
    }

    fn in_memory(&self, pattern: Pattern) -> Option<&[u8]> {
        (pattern == Pattern::Projection || self.form.shape[..2].contains(&1)).then(|| (*self.bytes).as_ref())
    }

    fn gaps(&self, _: &Selection) -> Result<Vec<Gap>> {
        Ok(Vec::new())
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let (&Form { shape: [_, rows, columns], sample, .. }, frames) = (&self.form, &selection.picks[0]);
        target.share(frames.len(), &|job, _| {
            let values = &(*self.bytes).as_ref()[frames[job].from * rows * columns * sample.size()..];
            for segment in selection.segments([frames[job].from, 0, 0], [1, rows, columns]) {
                target.put(segment, sample, &values[segment.start * sample.size()..]);
            }
            Ok(())
        })
    }
}

impl Arrays {
    /// For the loader.
    pub(super) fn parts(&self) -> Result<Parts> {
        let values = self.angles.clone().unwrap_or_default();
        let angles = AngleList { name: "the array of angles".to_owned(), values, units: Some("radians".to_owned()) };
        let mut parts = Parts::new("Arrays", self.projections.stack("projections"), Ok(angles));
        parts.fields = self.field_stacks()?.map(Ok);
        parts.physics = self.physics;
        parts.notes.0.extend(self.doubt_of_units());
        if self.angles.is_none() && self.flats.is_none() && self.darks.is_none() {
            let Physics { pixel_size, energy, distance, .. } = self.physics;
            parts.processed = true;
            parts.legend = Some(Legend { is_volume: false, pixel_size, energy, distance, ..Legend::of_other_volume() });
        }
        Ok(parts)
    }

    /// For one method, which gets the values as they are: no frame is checked, and none is repaired.
    ///
    /// The health check tells counts, transmission and attenuation apart for a method that `minds_quantity`.
    pub fn open_as_they_are(&self, minds_quantity: bool, threads: usize) -> Result<Opened> {
        let (&Array { shape: shape @ [views, rows, columns], dtype, .. }, stack) =
            (&self.projections, self.projections.stack("data")?);
        let angles = self.angles.clone().unwrap_or_default();
        if self.angles.is_some() && angles.len() != views {
            return Err(Error::new(format!("there are {views} projections but {} angles", angles.len())));
        }
        let open = |stacks: [Option<Arc<dyn Stack>>; 2]| {
            let [dark, flat] = [(&stacks[0], 0.0), (&stacks[1], 1.0)].map(|(own, otherwise)| Field {
                frames: (0..own.as_ref().map_or(0, |own| own.form().shape[0])).collect(),
                stack: own.clone().unwrap_or(stack.clone()),
                otherwise,
            });
            let frames: Vec<usize> = (0..views).collect();
            let (series, crop) = (
                Series::apart(&Default::default(), &frames, &flat.frames),
                Crop { rows: 0..rows, columns: 0..columns },
            );
            let scan = Scan::new(shape, dtype, angles.clone().into());
            Opened::new(scan, stack.clone(), frames, FieldPair { dark, flat, crop, series, filling: None })
        };
        let mut opened = open(self.field_stacks()?);
        opened.notes.extend(self.doubt_of_units());
        opened.scan.quantity = self.quantity;
        if minds_quantity && self.quantity.is_none() {
            // Beside flats any values would pass for counts, though they may have been corrected already.
            let mut alone = open([None, None]);
            alone.diagnose(
                &Treatment { wants_repairs: false, levelling: Default::default(), takes_logarithm: false },
                threads,
            )?;
            opened.scan.quantity = alone.scan.quantity;
        }
        Ok(opened)
    }

    /// The darks and the flats.
    fn field_stacks(&self) -> Result<[Option<Arc<dyn Stack>>; 2]> {
        let stack = |field: &Option<Array>, name: &str| match (field, self.projections.shape) {
            (Some(Array { shape: [_, height, width], .. }), [_, rows, columns])
                if [*height, *width] != [rows, columns] =>
            {
                Err(Error::new(format!("the {name} are {height} x {width}, but the projections {rows} x {columns}")))
            }
            _ => field.as_ref().map(|field| field.stack(name)).transpose(),
        };
        Ok([stack(&self.darks, "darks")?, stack(&self.flats, "flats")?])
    }

    fn doubt_of_units(&self) -> Option<(Importance, String)> {
        let angles = || self.angles.iter().flatten().copied();
        let span = angles().reduce(f64::max)? - angles().reduce(f64::min)?;
        let warning = format!("The angles span {span:.1}, and are taken as radians. If they are degrees, convert them");
        (span > MOST_TURNS * std::f64::consts::TAU).then_some((Importance::Warning, warning))
    }
}
