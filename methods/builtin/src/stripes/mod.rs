//! Stripe removal.

mod detecting;
mod sorting;

use std::sync::{Mutex, PoisonError};

use httomo_api::{Declaration, Role};

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<detecting::RemoveAllStripe>(),
        Declaration::of::<sorting::Sorting>(),
        Declaration::of::<detecting::TomopyRemoveAllStripe>(),
        Declaration::of::<detecting::RemoveDeadStripe>(),
        Declaration::of::<detecting::RemoveLargeStripe>(),
        Declaration::of::<detecting::Interpolation>(),
        Declaration::of::<sorting::TomopySorting>(),
    ]
}

const GPU_MODULE: &[&str] = &["httomolibgpu.prep.stripe"];
const TOMOPY_MODULE: &[&str] = &["tomopy.prep.stripe"];

/// A map that cleans one sinogram after another, with a kernel that keeps its own scratch.
fn each_sinogram(clean: impl FnMut(&[f32], &mut [f32]) + Send + 'static) -> Role {
    let clean = Mutex::new(clean);
    Role::map(move |input, output| {
        let mut clean = clean.lock().unwrap_or_else(PoisonError::into_inner);
        let len = input.place.slice_shape().iter().product();
        for (input, output) in input.values()?.chunks(len).zip(output.values()?.chunks_mut(len)) {
            clean(input, output);
        }
        Ok(())
    })
}
