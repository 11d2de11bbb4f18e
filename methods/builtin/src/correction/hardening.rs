//! Beam hardening.

use httomo_api::*;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::convention;

/// Values per parallel job.
const PIECE: usize = 1 << 13;

/// Corrects beam hardening, by a polynomial of the attenuation.
///
/// A beam of many energies makes thick parts read too low, and so the middle of a slice too dark. The
/// step follows `minus_log`, and turns `p` into `c1 p + c2 p² + …`. For one material, fit that to a
/// wedge, or try `!Sweep [[1, 0], [1, 0.1], [1, 0.2]]` until a slice of it is flat.
#[derive(Deserialize, JsonSchema)]
pub struct CorrectHardening {
    /// `[c1, c2, …]`. For example, `[1, 0.1]` raises an attenuation of 2 by a fifth.
    #[schemars(length(min = 1, max = 10))]
    coefficients: Vec<f32>,
}

impl Method for CorrectHardening {
    fn info() -> Info {
        Info::new("correct_hardening", convention::MODULES)
            .yields_name()
            .minds_quantity()
            .examples(&[r#"{"coefficients": [1, 0.1, 0.01]}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        if input.is_intensity() {
            return Err(Error::new("it takes attenuation, so put it after `minus_log`"));
        }
        Ok(Description::map(input).any_cut(|_| Cut::default()))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        let coefficients = self.coefficients.clone();
        Ok(Role::map(move |input, output| {
            let pieces = output.values::<f32>()?.par_chunks_mut(PIECE).zip(input.values::<f32>()?.par_chunks(PIECE));
            pieces.for_each(|(sums, values)| {
                sums.fill(0.0);
                for coefficient in coefficients.iter().rev() {
                    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum = (*sum + coefficient) * value);
                }
            });
            Ok(())
        }))
    }
}
