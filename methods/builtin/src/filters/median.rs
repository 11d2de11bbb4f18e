//! What all median filters do with their window.

use httomo_api::device::{Device, DeviceForm};
use httomo_api::*;
use httomo_device::rank as on_device;
use httomo_kernels::rank::{Ends, MedianFilter, Replace, Slab};
use httomo_kernels::simd::Level;
use ndarray::{ArcArray2, Array2, Axis};

/// A median filter, by `[angle, row, column]`.
pub struct Median {
    pub window: [usize; 3],
    pub ends: [Ends; 3],
    pub replace: Replace,
    /// Whether uint16 stays so, and does not become float32.
    pub keeps_counts: bool,
    /// Whether the dark and flat are filtered too, each as a volume of one frame.
    pub filters_fields: bool,
}

impl Median {
    pub fn describe(&self, input: &Scan) -> Description {
        let takes = if input.dtype == DataType::U16 { DataType::U16 } else { DataType::F32 };
        let gives = if self.keeps_counts { takes } else { DataType::F32 };
        let fields = if self.filters_fields { input.field_bytes() } else { 0 };
        let scratch = |pattern: Pattern, shape| MedianFilter::bytes_per_thread(pattern.arrange(self.window), shape);
        let for_fields = if self.filters_fields { scratch(Pattern::Projection, input.field_shape) } else { 0 };
        let description =
            Description::map(input).same_units(input).keeping(takes).dtype(gives).any_cut(|pattern| Cut {
                halo: self.window[pattern.axis()] / 2,
                memory: Memory::fixed(fields)
                    + Memory::per_thread(scratch(pattern, input.place(pattern).slice_shape()).max(for_fields)),
            });
        let frame =
            if self.filters_fields { input.field_shape.iter().product::<usize>() * size_of::<f32>() } else { 0 };
        description.on_device(|_| DeviceForm { fixed: 2 * frame, host: fields, tolerance: 0.0, ..DeviceForm::PLAIN })
    }

    pub fn prepare(&self, context: Context<'_>) -> Role {
        if self.filters_fields {
            let filter = self.kernel(Pattern::Projection);
            for field in context.fields.frames_mut() {
                let mut filtered = Array2::zeros(field.dim());
                let frame = field.as_standard_layout().insert_axis(Axis(0));
                filter.apply_f32(Slab { values: frame.view(), first: 0 }, filtered.view_mut().insert_axis(Axis(0)));
                *field = filtered.into();
            }
        }
        let filter = self.kernel(context.pattern);
        Role::map(move |input, output| {
            let first = output.place.slices.start - input.place.slices.start;
            match (input.place.dtype, output.place.dtype) {
                (_, DataType::U16) => filter.apply_u16(Slab { values: input.stack()?, first }, output.stack()?),
                (DataType::U16, _) => filter.apply_u16_to_f32(Slab { values: input.stack()?, first }, output.stack()?),
                _ => filter.apply_f32(Slab { values: input.stack()?, first }, output.stack()?),
            }
            Ok(())
        })
    }

    pub fn prepare_device(&self, context: Context<'_>, device: &Device) -> Result<Role> {
        if self.filters_fields {
            let filter = self.device_kernel(device, Pattern::Projection)?;
            for field in context.fields.frames_mut() {
                let mut values = Vec::with_capacity(field.len());
                values.extend(field.iter().copied());
                let frame = device.table(&values)?;
                let filtered = device.buffer(frame.bytes())?;
                filter.apply_f32(&frame, [1, field.nrows(), field.ncols()], &filtered)?;
                filtered.read(0, &mut values)?;
                *field = ArcArray2::from_shape_vec(field.dim(), values).expect("the frame keeps its size");
            }
        }
        let filter = self.device_kernel(device, context.pattern)?;
        Ok(Role::device_map(move |input, output| {
            let (place, [lines, columns]) = (&input.place, input.place.slice_shape());
            let first = output.place.slices.start - place.slices.start;
            let slab = on_device::Slab {
                buffer: input.buffer,
                dtype: place.dtype,
                shape: [place.slices.len(), lines, columns],
                filtered: first..first + output.place.slices.len(),
            };
            filter.apply(slab, output.buffer, output.place.dtype)
        }))
    }

    fn kernel(&self, pattern: Pattern) -> MedianFilter {
        MedianFilter::new(Level::new(), pattern.arrange(self.window), self.ends_in(pattern), self.replace)
    }

    fn device_kernel(&self, device: &Device, pattern: Pattern) -> Result<on_device::MedianFilter> {
        on_device::MedianFilter::new(device, pattern.arrange(self.window), self.ends_in(pattern), self.replace)
    }

    fn ends_in(&self, pattern: Pattern) -> [Ends; 3] {
        pattern.arrange([0, 1, 2]).map(|axis| self.ends[axis])
    }
}

/// Implements [`Method`] for a struct with a `median(&self, &Scan) -> Median`.
macro_rules! median_method {
    ($name:ty, $info:expr) => {
        impl Method for $name {
            fn info() -> Info {
                $info
            }

            fn describe(&self, input: &Scan) -> Result<Description> {
                Ok(self.median(input).describe(input))
            }

            fn prepare(&self, context: Context<'_>) -> Result<Role> {
                Ok(self.median(context.scan).prepare(context))
            }

            fn prepare_device(&self, context: Context<'_>, target: device::DeviceContext<'_>) -> Result<Role> {
                self.median(context.scan).prepare_device(context, target.device)
            }
        }
    };
}
pub(super) use median_method;
