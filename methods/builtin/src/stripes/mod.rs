//! Stripe removal.

mod detecting;
mod fourier;
pub(crate) mod rings;
mod smooth;
mod sorting;
mod wavelet;

use std::sync::{Mutex, PoisonError};

use httomo_api::*;
use httomo_kernels::simd::Level;
use httomo_kernels::stripes::{Scratch, StripeFilter};

pub fn methods() -> Vec<Declaration> {
    vec![
        Declaration::of::<detecting::RemoveAllStripe>(),
        Declaration::of::<sorting::Sorting>(),
        Declaration::of::<wavelet::RemoveStripeFw>(),
        Declaration::of::<fourier::RemoveStripeTi>(),
        Declaration::of::<fourier::RavenFilter>(),
        Declaration::of::<detecting::TomopyRemoveAllStripe>(),
        Declaration::of::<detecting::RemoveDeadStripe>(),
        Declaration::of::<detecting::RemoveLargeStripe>(),
        Declaration::of::<detecting::Interpolation>(),
        Declaration::of::<sorting::TomopySorting>(),
        Declaration::of::<smooth::ByFiltering>(),
        Declaration::of::<smooth::ByFitting>(),
        Declaration::of::<wavelet::TomopyRemoveStripeFw>(),
    ]
}

const GPU_MODULE: &[&str] = &["httomolibgpu.prep.stripe"];
const TOMOPY_MODULE: &[&str] = &["tomopy.prep.stripe"];

fn describe(filter: &dyn StripeFilter, input: &Scan) -> Description {
    let Scratch { shared, per_thread } = filter.scratch(input.place(Pattern::Sinogram).slice_shape());
    Description::map(input).cut(Pattern::Sinogram, Memory::fixed(shared) + Memory::per_thread(per_thread))
}

fn prepare(filter: &dyn StripeFilter, scan: &Scan) -> Role {
    let shape @ [angles, columns] = scan.place(Pattern::Sinogram).slice_shape();
    let clean = Mutex::new(filter.cleaner(Level::new(), shape));
    Role::map(move |input, output| {
        let mut clean = clean.lock().unwrap_or_else(PoisonError::into_inner);
        let len = angles * columns;
        for (input, output) in input.values()?.chunks(len).zip(output.values()?.chunks_mut(len)) {
            clean(input, output);
        }
        Ok(())
    })
}

/// Implements [`Method`] for a struct with a `filter(&self, &Scan) -> Result<impl StripeFilter>`.
macro_rules! stripe_method {
    ($type:ty, $name:literal, $modules:expr, $paper:expr, $examples:expr) => {
        impl Method for $type {
            fn info() -> Info {
                Info::new($name, $modules).pattern(Pattern::Sinogram).cites($paper).examples(&$examples)
            }

            fn describe(&self, input: &Scan) -> Result<Description> {
                Ok(super::describe(&self.filter(input)?, input))
            }

            fn prepare(&self, context: Context<'_>) -> Result<Role> {
                Ok(super::prepare(&self.filter(context.scan)?, context.scan))
            }
        }
    };
}
use stripe_method;
