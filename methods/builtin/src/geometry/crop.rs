//! Cutting a volume to a box.

use std::ops::Range;

use httomo_api::*;
use httomo_kernels::buffer::Buffer;
use httomo_kernels::workspaces::Workspaces;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::sample_box::FindBox;
use crate::convention;

/// The slices that are read at once when the box leaves some out.
const BATCH: usize = 8;

/// Cuts a volume to a box, or to the box that holds the sample. What is left keeps its coordinates.
///
/// A volume is `[y, z, x]`, where z counts its slices from the first row of the preview. A sweep and a quick run
/// leave this step out.
#[derive(Deserialize, JsonSchema)]
pub struct Crop {
    #[serde(flatten)]
    extents: Extents,
    /// Finds the box that holds the sample, with a small margin, along each axis that is not given. The sample is what
    /// stands out from the noise and has a tenth of its usual attenuation. It takes another pass over the volume.
    #[schemars(extend("default" = false))]
    auto: bool,
}

// A box. As a method, it is the part of `crop` that follows the search.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(super) struct Extents {
    /// The columns to keep of each slice, as `start` and `stop`. Null keeps all.
    x: Option<Extent>,
    /// The lines to keep of each slice.
    y: Option<Extent>,
    /// The slices to keep.
    z: Option<Extent>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub(super) struct Extent {
    /// The first index. Null is 0.
    pub start: Option<usize>,
    /// The index after the last. Null is the end.
    pub stop: Option<usize>,
}

/// By axis.
pub(super) const AXES: [&str; 3] = ["y", "z", "x"];

impl Extents {
    pub fn by_axis(self) -> [Option<Extent>; 3] {
        [self.y, self.z, self.x]
    }

    /// By axis, the indices that are kept.
    pub fn ranges(self, scan: &Scan) -> Result<[Range<usize>; 3]> {
        let range = |axis: usize| {
            let (extent, length) = (self.by_axis()[axis], scan.shape[axis]);
            let start = extent.and_then(|extent| extent.start).unwrap_or(0);
            let problem = match extent.and_then(|extent| extent.stop).unwrap_or(length) {
                stop if stop > length || start >= length => {
                    format!("{} is past the end: the volume has {length} voxels along it", stop.max(start))
                }
                stop if stop <= start => {
                    format!("start {start} and stop {stop} select nothing; stop must be above start")
                }
                stop => return Ok(start..stop),
            };
            Err(Error::parameter(AXES[axis], problem))
        };
        Ok([range(0)?, range(1)?, range(2)?])
    }
}

fn parts(parameters: &Map<String, Value>) -> Vec<Declaration> {
    if parameters["auto"] == true {
        vec![Declaration::of::<FindBox>(), Declaration::of::<Extents>()]
    } else {
        Vec::new()
    }
}

impl Method for Crop {
    fn info() -> Info {
        Extents::info().yields_name().parts(parts)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        if self.auto {
            return Err(Error::parameter("auto", "it must be true or false, and not a reference"));
        }
        let description = self.extents.describe(input)?;
        Ok(match self.extents.by_axis() {
            [None, None, None] => description.notice("it has no effect without `x`, `y`, `z` or `auto`"),
            _ => description,
        })
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        self.extents.prepare(context)
    }
}

impl Method for Extents {
    fn info() -> Info {
        Info::new("crop", convention::MODULES).exports().examples(&[
            r#"{"x": {"start": 3, "stop": 90}, "y": {"start": 20}}"#,
            r#"{"x": {"stop": 90}, "y": {"start": 20}, "z": {"start": 2, "stop": 31}}"#,
        ])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let ranges = self.ranges(input)?;
        let plain = Description::map(input).same_units(input).keeping(input.dtype).unchecked();
        let mut description = (0..3).fold(plain.shape(ranges.clone().map(|range| range.len())), |description, axis| {
            description.sampled(input, axis, ranges[axis].start as f64, 1.0)
        });
        let [lines, slices, _] = ranges;
        if !input.is_volume() && input.angles.len() == input.shape[0] {
            description = description.angles(input.angles[lines.clone()].to_vec());
        }
        if self.z.is_none() {
            return Ok(description.cut(Pattern::Sinogram, Cut::default()));
        }
        let memory = Memory::per_slice(lines.len() * input.shape[2] * input.dtype.size());
        Ok(description.needs(Needs::new(Pattern::Sinogram, slices.map(|slice| slice..slice + 1)), memory).batch(BATCH))
    }

    fn prepare(&self, Context { scan, .. }: Context<'_>) -> Result<Role> {
        let ([lines, slices, columns], size) = (self.ranges(scan)?, scan.dtype.size());
        let (line_bytes, kept) = (scan.shape[2] * size, columns.start * size..columns.end * size);
        let slice_bytes = lines.len() * kept.len();
        let copy_lines = move |from: &[u8], to: &mut [u8]| {
            let pairs = to.par_chunks_mut(kept.len()).zip(from.par_chunks(line_bytes));
            pairs.for_each(|(to, from)| to.copy_from_slice(&from[kept.clone()]));
        };
        if self.z.is_none() {
            return Ok(Role::map(move |input, output| {
                let pairs =
                    output.bytes().par_chunks_mut(slice_bytes).zip(input.bytes().par_chunks(input.place.slice_bytes()));
                pairs.for_each(|(to, from)| copy_lines(&from[lines.start * line_bytes..], to));
                Ok(())
            }));
        }
        let buffers = Workspaces::<Buffer<u8>>::default();
        Ok(Role::assemble(move |input, output| {
            let firsts = (slices.start + output.place.slices.start..).step_by(BATCH);
            firsts.zip(output.bytes().chunks_mut(BATCH * slice_bytes)).try_for_each(|(first, to)| {
                buffers.with(Buffer::default, |buffer| {
                    let count = to.len() / slice_bytes;
                    let from = buffer.at_least(count * lines.len() * line_bytes);
                    input.read(first..first + count, lines.clone(), from).map(|()| copy_lines(from, to))
                })
            })
        }))
    }
}
