//! The iterative algorithms of TomoPy's `recon`.

use httomo_api::*;
use httomo_kernels::gridding;
use httomo_kernels::iterative::{Algorithm, Crop, Geometry, Problem, Stage, Start, Subsets, Weights};
use schemars::JsonSchema;
use serde::Deserialize;

use super::MOST_ITERATIONS;
use super::plan::{Plan, check_subsets};

/// The value of every pixel at the start, as in TomoPy.
const START: f32 = 1e-6;

#[derive(Clone, Copy, PartialEq)]
pub enum Iterative {
    Sirt,
    Mlem,
    Osem,
}

// The parameters of `recon` that only these take, for `#[serde(flatten)]`.
#[derive(Deserialize, JsonSchema)]
pub struct Iterations {
    /// For `sirt`, `mlem` and `osem`: the passes over all the data. Null means 1.
    #[schemars(range(min = 1, max = MOST_ITERATIONS))]
    num_iter: Option<usize>,
    /// For `osem`: the number of subsets, each a run of consecutive entries of `ind_block`. Null means 1.
    #[schemars(range(min = 1))]
    num_block: Option<usize>,
    /// For `osem`: the index of every projection, in the order to use them. Null means the scan's own order.
    ind_block: Option<Vec<usize>>,
}

impl Iterations {
    /// Says which parameters an algorithm has no use for. None stands for the direct ones.
    pub fn notices(&self, algorithm: Option<Iterative>, description: Description) -> Description {
        let in_subsets = algorithm == Some(Iterative::Osem);
        let unused = [
            ("num_iter", self.num_iter.is_some() && algorithm.is_none()),
            ("num_block", self.num_block.is_some() && !in_subsets),
            ("ind_block", self.ind_block.is_some() && !in_subsets),
        ];
        unused.into_iter().filter(|&(_, unused)| unused).fold(description, |description, (name, _)| {
            description.notice(format!("`{name}` has no effect on this `algorithm`"))
        })
    }

    pub fn plan(&self, algorithm: Iterative, geometry: &gridding::Geometry, scan: &Scan) -> Result<Plan> {
        let gridding::Geometry { columns, centre, shape, .. } = *geometry;
        if shape[0] % 2 != shape[1] % 2 {
            let problem = "for an iterative algorithm, it and `num_gridx` have to be both even or both odd";
            return Err(Error::parameter("num_gridy", problem));
        }
        let one_subset = || Subsets::interleaved(scan.shape[0], 1);
        let (algorithm, subsets) = match algorithm {
            Iterative::Sirt => (Algorithm::Sirt { nonnegative: false }, one_subset()),
            Iterative::Mlem => (Algorithm::Osem { variation: None }, one_subset()),
            Iterative::Osem => (Algorithm::Osem { variation: None }, self.blocks(scan)?),
        };
        let (angles, size) = (scan.angles.to_vec(), shape[0].max(shape[1]));
        let problem = Problem {
            geometry: Geometry { angles, columns, centre, size, weights: Weights::RayLengths },
            padding: [0; 2],
            subsets,
            start: Start::Value(START),
            start_mask: None,
            stage: Stage { algorithm, iterations: self.num_iter.unwrap_or(1) },
            crop: Crop { shape, mask: None, scale: 1.0 },
        };
        Ok(Plan { problem, halo: 0, choices: Choices::default() })
    }

    fn blocks(&self, scan: &Scan) -> Result<Subsets> {
        let (views, count) = (scan.shape[0], check_subsets("num_block", self.num_block.unwrap_or(1), scan)?);
        let order = self.ind_block.clone().unwrap_or_else(|| (0..views).collect());
        let mut sorted = order.clone();
        sorted.sort_unstable();
        if !sorted.into_iter().eq(0..views) {
            return Err(Error::parameter("ind_block", format!("it has to hold each of 0 to {} once", views - 1)));
        }
        let start = |block: usize| if block == count { views } else { block * (views / count) };
        Ok(Subsets::new((0..count).map(|block| order[start(block)..start(block + 1)].iter().copied())))
    }
}
