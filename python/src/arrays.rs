//! NumPy's arrays as the engine's, and the other way round. Neither way copies a value.

use std::sync::Arc;

use httomo_api::{DataType, Pattern, Physics, Place, Quantity};
use httomo_kernels::buffer::Buffer;
use httomo_rs::engine::{self, Array, Arrays};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::Error;
use crate::waiting::{in_pool, wait_for};

/// The bytes of an array, the name of its type, its shape, and whether its rows come first in memory.
#[derive(FromPyObject, IntoPyObject)]
pub struct Values<'py>(Bound<'py, PyArray1<u8>>, String, [usize; 3], bool);

impl<'py> Values<'py> {
    pub fn new(py: Python<'py>, place: &Place, values: Buffer<u8>) -> PyResult<Self> {
        let (memory, start) = values.into_bytes();
        let end = memory.len().cast_signed();
        let bytes =
            PyArray1::from_vec(py, memory).get_item(pyo3::types::PySlice::new(py, start.cast_signed(), end, 1))?;
        Ok(Self(bytes.cast_into()?, place.dtype.to_string(), place.whole, place.pattern == Pattern::Sinogram))
    }

    fn array(&self) -> PyResult<Array> {
        let Self(bytes, dtype, shape, has_rows_first) = self;
        let dtype: DataType =
            serde_json::from_value(dtype.as_str().into()).map_err(|error| Error::new_err(error.to_string()))?;
        if !bytes.is_contiguous() || !bytes.data().addr().is_multiple_of(dtype.size()) {
            return Err(Error::new_err("an array is not contiguous and aligned"));
        }
        let held = Held { start: bytes.data(), length: bytes.len(), _array: bytes.clone().unbind() };
        let order = if *has_rows_first { Pattern::Sinogram } else { Pattern::Projection };
        Ok(Array { bytes: Arc::new(held), dtype, shape: *shape, order })
    }
}

/// The memory of an array, which stays for as long as any thread reads it.
struct Held {
    start: *const u8,
    length: usize,
    _array: Py<PyArray1<u8>>,
}

// SAFETY: the memory is only read, and the reference to its array may go to any thread.
unsafe impl Send for Held {}
// SAFETY: as for `Send`.
unsafe impl Sync for Held {}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: NumPy neither frees nor moves an array that is referred to. As for any function that releases the GIL,
        // the caller must not write to it from another thread meanwhile.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

/// Lengths are in metres.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct GivenScan<'py> {
    projections: Values<'py>,
    darks: Option<Values<'py>>,
    flats: Option<Values<'py>>,
    angles: Option<Vec<f64>>,
    pixel_size: Option<f64>,
    energy: Option<f64>,
    distance: Option<f64>,
    quantity: Option<String>,
}

impl GivenScan<'_> {
    pub fn arrays(&self) -> PyResult<Arrays> {
        let mut physics = Physics::default();
        (physics.pixel_size, physics.energy, physics.distance) = (self.pixel_size, self.energy, self.distance);
        let quantity = |name: &str| match name {
            "counts" => Ok(Quantity::Counts),
            "transmission" => Ok(Quantity::Transmission),
            "attenuation" => Ok(Quantity::Attenuation),
            _ => Err(Error::new_err(format!("`quantity` must be counts, transmission or attenuation, not `{name}`"))),
        };
        Ok(Arrays {
            quantity: self.quantity.as_deref().map(quantity).transpose()?,
            projections: self.projections.array()?,
            angles: self.angles.clone(),
            darks: self.darks.as_ref().map(Values::array).transpose()?,
            flats: self.flats.as_ref().map(Values::array).transpose()?,
            physics,
        })
    }
}

/// Frames in a file.
#[pyclass(frozen, module = "httomo_rs._engine")]
pub struct Frames(Arc<engine::Frames>);

impl From<engine::Frames> for Frames {
    fn from(frames: engine::Frames) -> Self {
        Self(Arc::new(frames))
    }
}

#[pymethods]
impl Frames {
    #[getter]
    fn shape(&self) -> (usize, usize, usize) {
        self.0.shape().into()
    }

    #[getter]
    fn dtype(&self) -> String {
        self.0.dtype.to_string()
    }

    fn read<'py>(
        &self,
        frames: Vec<usize>,
        rows: Vec<usize>,
        columns: (usize, usize),
        listener: &Bound<'py, PyAny>,
    ) -> PyResult<Values<'py>> {
        let (own, columns) = (self.0.clone(), columns.0..columns.1);
        let whole = [frames.len(), rows.len(), columns.len()];
        let values = wait_for(listener, None, move |runner| {
            in_pool(None, || own.read(&frames, &rows, columns, &runner.cancel))
        })?;
        Values::new(
            listener.py(),
            &Place { whole, dtype: self.0.dtype, pattern: Pattern::Projection, slices: 0..whole[0] },
            values,
        )
    }
}
