use ndarray::{Array3, Axis};

use crate::{Block, Element, Error, Measure, Pattern, Report, Result, Scan, SideOutputs, with_element};

/// A few whole slices of a dataset.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Region {
    /// Whether they are projections or sinograms.
    pub pattern: Pattern,
    /// Their indices, ascending and distinct.
    pub slices: Vec<usize>,
}

impl Region {
    /// The given slices, in any order and with repeats.
    pub fn new(pattern: Pattern, slices: impl IntoIterator<Item = usize>) -> Self {
        let mut slices: Vec<usize> = slices.into_iter().collect();
        slices.sort_unstable();
        slices.dedup();
        Self { pattern, slices }
    }

    /// Whether a slice of the data, cut in `pattern`, holds any of the region.
    pub fn meets(&self, pattern: Pattern, slice: usize) -> bool {
        pattern != self.pattern || self.slices.binary_search(&slice).is_ok()
    }

    /// Its `[angle, row, column]` shape.
    pub fn shape(&self, scan: &Scan) -> [usize; 3] {
        let mut shape = scan.shape;
        shape[self.pattern.axis()] = self.slices.len();
        shape
    }

    /// The size of the array that [`Role::gather`](crate::Role::gather) hands over. Twice that is
    /// held while it is put together, before the solver starts.
    pub fn gathered_bytes(&self, scan: &Scan) -> usize {
        self.shape(scan).iter().product::<usize>() * size_of::<f32>()
    }
}

/// A measure whose partials are the values where two regions cross.
pub(crate) struct Gather<F> {
    pub regions: [Region; 2],
    pub shape: [usize; 3],
    pub pattern: Pattern,
    pub solve: F,
}

impl<F: Fn(Array3<f32>, &dyn Report) -> Result<SideOutputs> + Send + Sync> Measure for Gather<F> {
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        let [_, lines, columns] = self.pattern.arrange(self.shape);
        let wants = |pattern, index| self.regions.iter().all(|region| region.meets(pattern, index));
        if !wants(self.pattern, slice.place.slices.start) {
            return Ok(Vec::new());
        }
        let mut bytes = Vec::with_capacity(lines * columns * size_of::<f32>());
        with_element!(slice.place.dtype, T => {
            for (index, line) in slice.values::<T>()?.chunks_exact(columns).enumerate() {
                if wants(self.pattern.other(), index) {
                    bytes.extend(line.iter().flat_map(|value| value.to_f32().to_ne_bytes()));
                }
            }
        });
        Ok(bytes)
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        let mut values = Array3::zeros(self.shape);
        if partials.iter().map(Vec::len).sum::<usize>() != values.len() * size_of::<f32>() {
            return Err(Error::new("the region to measure does not lie within the data"));
        }
        let partials = partials.into_iter().filter(|partial| !partial.is_empty());
        for (mut slice, partial) in values.axis_iter_mut(Axis(self.pattern.axis())).zip(partials) {
            for (value, bytes) in slice.iter_mut().zip(partial.as_chunks().0) {
                *value = f32::from_ne_bytes(*bytes);
            }
        }
        (self.solve)(values, report)
    }
}
