//! Gathering chosen lines of the data, in either cut.

use httomo_api::{Block, Element, Error, Measure, Pattern, Region, Report, Result, SideOutputs, with_element};
use ndarray::{Array2, Array3, ArrayView2, s};

/// Some rows of some views, with their columns binned.
#[derive(Clone)]
pub struct Picks {
    /// Both ascend.
    pub views: Vec<usize>,
    pub rows: Vec<usize>,
    pub bin: usize,
    /// After binning.
    pub columns: usize,
}

impl Picks {
    pub fn bytes(&self) -> usize {
        self.views.len() * self.rows.len() * self.columns * size_of::<f32>()
    }

    /// The slices of a pattern that it has, and the lines that it has of each.
    fn arranged(&self, pattern: Pattern) -> [&[usize]; 2] {
        if pattern == Pattern::Projection { [&self.views, &self.rows] } else { [&self.rows, &self.views] }
    }

    fn binned<'a, T: Element>(&self, line: &'a [T]) -> impl Iterator<Item = f32> + 'a {
        line.chunks_exact(self.bin).map(|bin| bin.iter().map(|value| value.to_f32()).sum::<f32>() / bin.len() as f32)
    }

    /// The same rows and bins of one frame, such as a flat.
    pub fn of_frame(&self, frame: ArrayView2<'_, f32>) -> Array2<f32> {
        let mut picked = Array2::zeros([self.rows.len(), self.columns]);
        for (mut to, &row) in picked.outer_iter_mut().zip(&self.rows) {
            to.iter_mut().zip(self.binned(&frame.row(row).to_vec())).for_each(|(to, value)| *to = value);
        }
        picked
    }
}

/// A measure that hands `[view, row, column]` of two sets of picks to a solver. Its region covers both.
pub struct Gather<F> {
    pub picks: [Picks; 2],
    pub region: Region,
    pub pattern: Pattern,
    pub solve: F,
}

impl<F: Fn([Array3<f32>; 2], &dyn Report) -> Result<SideOutputs> + Send + Sync> Measure for Gather<F> {
    fn partial(&self, slice: Block<'_>) -> Result<Vec<u8>> {
        let (index, width) = (slice.place.slices.start, slice.place.whole[2]);
        let wanted = || self.picks.iter().filter(|picks| picks.arranged(self.pattern)[0].binary_search(&index).is_ok());
        let values: usize = wanted().map(|picks| picks.arranged(self.pattern)[1].len() * picks.columns).sum();
        let mut bytes = Vec::with_capacity(values * size_of::<f32>());
        for picks in wanted() {
            for line in picks.arranged(self.pattern)[1] {
                with_element!(slice.place.dtype, T => {
                    bytes.extend(picks.binned(&slice.values::<T>()?[line * width..][..width]).flat_map(f32::to_ne_bytes));
                });
            }
        }
        Ok(bytes)
    }

    fn finish(&self, partials: Vec<Vec<u8>>, report: &dyn Report) -> Result<SideOutputs> {
        if partials.iter().map(Vec::len).sum::<usize>() != self.picks.iter().map(Picks::bytes).sum::<usize>() {
            return Err(Error::new("the region to measure does not lie within the data"));
        }
        let mut gathered = self.picks.each_ref().map(|it| Array3::zeros([it.views.len(), it.rows.len(), it.columns]));
        for (number, partial) in partials.into_iter().enumerate() {
            let index = if self.region.pattern == self.pattern { self.region.slices[number] } else { number };
            let mut values = partial.as_chunks().0.iter().map(|bytes| f32::from_ne_bytes(*bytes));
            for (picks, gathered) in self.picks.iter().zip(&mut gathered) {
                if let Ok(place) = picks.arranged(self.pattern)[0].binary_search(&index) {
                    let mut slices = gathered.view_mut().permuted_axes(self.pattern.arrange([0, 1, 2]));
                    slices.slice_mut(s![place, .., ..]).iter_mut().zip(&mut values).for_each(|(to, value)| *to = value);
                }
            }
        }
        (self.solve)(gathered, report)
    }
}
