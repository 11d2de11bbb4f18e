//! Steps that move or merge pixels.

mod binning;
pub(crate) mod coefficients;
pub(crate) mod crop;
mod distortion;
mod gaussian;
mod half_acquisition;
mod mask;
mod pad;
mod resample;
mod sample_box;
mod seam;
#[cfg(test)]
mod tests;
pub(crate) mod tilt;

pub(crate) use half_acquisition::{AxisSide, HALF_ACQUISITION_PAPER};
use httomo_api::*;
use httomo_device::geometry::SplineWarp;
use httomo_kernels::geometry::{Interpolation, Transfer};

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<distortion::DistortionCorrection>(),
        Declaration::of::<seam::SeamBlend>(),
        Declaration::of::<half_acquisition::Sino360To180>(),
        Declaration::of::<half_acquisition::TomopySino360To180>(),
        Declaration::of::<binning::AverageProjectionFrames>(),
        Declaration::of::<binning::Downsample>(),
        Declaration::of::<resample::DataResampler>(),
        Declaration::of::<pad::Pad>(),
        Declaration::of::<mask::CircMask>(),
        Declaration::of::<gaussian::GaussianFilter>(),
    ]
}

/// A map that keeps uint16, and takes anything else as float32.
pub(crate) fn counts_or_floats(input: &Scan) -> Description {
    Description::map(input).keeping(if input.dtype == DataType::U16 { DataType::U16 } else { DataType::F32 })
}

/// The blocks of a map that was described by [`counts_or_floats`].
fn transfer<'a>(input: Block<'a>, output: BlockMut<'a>) -> Result<Transfer<'a>> {
    Ok(match input.place.dtype {
        DataType::U16 => Transfer::U16(input.view()?, output.view()?),
        _ => Transfer::F32(input.view()?, output.view()?),
    })
}

/// Offers a warp's device form, if the device can index its projections.
fn with_device_warp(description: Description, interpolation: Interpolation) -> Description {
    let [_, rows, columns] = description.output.shape;
    let fits = SplineWarp::fits([rows, columns], interpolation);
    description.on_device(|pattern| fits.then(|| SplineWarp::form([rows, columns], interpolation, pattern)))
}

/// Gives `axis` a new length, and allows the cuts along the others.
fn resizing(description: Description, axis: usize, len: usize) -> Description {
    let mut shape = description.output.shape;
    shape[axis] = len;
    let others = Pattern::ALL.into_iter().filter(|pattern| pattern.axis() != axis);
    others.fold(description.shape(shape), |description, pattern| description.cut(pattern, Cut::default()))
}

/// Adds a notice if the scan is far from the turn of `degrees` that a method assumes.
pub(crate) fn expect_turn(description: Description, scan: &Scan, degrees: f64) -> Description {
    let [first, .., last] = scan.angles[..] else { return description };
    let span = (last - first).abs().to_degrees();
    let step = span / (scan.angles.len() - 1) as f64;
    if (span - degrees).abs() <= step + degrees / 18.0 {
        return description;
    }
    description
        .notice(format!("it assumes a turn of {degrees}°, but the angles span {span:.1}°, so its result may be wrong"))
}
