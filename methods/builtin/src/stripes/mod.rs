//! Stripe removal.

pub(crate) mod defects;
mod detecting;
mod fourier;
pub(crate) mod rings;
mod smooth;
mod sorting;
pub(crate) mod strength;
#[cfg(test)]
mod tests;
mod wavelet;

use std::sync::{Mutex, PoisonError};

use httomo_api::device::DeviceContext;
use httomo_api::*;
use httomo_device::stripes::StripeSorter;
use httomo_kernels::simd::Level;
use httomo_kernels::stripes::{Scratch, SortingStages, StripeFilter};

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

fn describe_sorting(stages: &SortingStages, input: &Scan) -> Description {
    describe(stages, input).on_device(|_| StripeSorter::form(stages, input.place(Pattern::Sinogram).slice_shape()))
}

fn prepare_sorting_on(target: DeviceContext<'_>, stages: &SortingStages, scan: &Scan) -> Result<Role> {
    let sorter = StripeSorter::new(target, stages, scan.place(Pattern::Sinogram).slice_shape())?;
    Ok(Role::DeviceMap(Box::new(sorter)))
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
        super::stripe_method!($type, $name, $modules, $paper, $examples, super::describe, {});
    };
    ($type:ty, $name:literal, $modules:expr, $paper:expr, $examples:expr, $describe:path, { $($more:item)* }) => {
        impl Method for $type {
            fn info() -> Info {
                Info::new($name, $modules).pattern(Pattern::Sinogram).cites($paper).examples(&$examples)
            }

            fn describe(&self, input: &Scan) -> Result<Description> {
                Ok($describe(&self.filter(input)?, input))
            }

            fn prepare(&self, context: Context<'_>) -> Result<Role> {
                Ok(super::prepare(&self.filter(context.scan)?, context.scan))
            }

            $($more)*
        }
    };
}
use stripe_method;

/// The same for a struct whose `filter` gives [`SortingStages`], which have a device form.
macro_rules! sorting_method {
    ($type:ty, $name:literal, $modules:expr, $examples:expr) => {
        super::stripe_method!($type, $name, $modules, super::sorting::PAPER, $examples, super::describe_sorting, {
            fn prepare_device(&self, context: Context<'_>, target: device::DeviceContext<'_>) -> Result<Role> {
                super::prepare_sorting_on(target, &self.filter(context.scan)?, context.scan)
            }
        });
    };
}
use sorting_method;
