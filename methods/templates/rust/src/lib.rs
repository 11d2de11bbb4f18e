use httomo_api::*;
use ndarray::{Array1, Zip};

/// Subtracts from each detector pixel a part of its mean over all angles.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Parameters {
    /// How much of the mean is taken away.
    #[schemars(range(min = 0, max = 1), extend("default" = 1.0))]
    weight: f32,
}

impl Method for Parameters {
    fn info() -> Info {
        // The `method` and `module_path` of a step.
        Info::new("my_method", &["my_method"]).pattern(Pattern::Sinogram)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        // It needs whole sinograms, and each thread allocates one line of means.
        let line = input.shape[2] * size_of::<f32>();
        Ok(Description::map(input).cut(Pattern::Sinogram, Memory::per_thread(line)))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        let weight = self.weight;
        Ok(Role::map(move |input, output| {
            // Both are [sinogram, angle, column].
            let (input, mut output) = (input.stack::<f32>()?, output.stack::<f32>()?);
            Zip::from(output.outer_iter_mut()).and(input.outer_iter()).par_for_each(|mut result, sinogram| {
                let mut means = Array1::zeros(sinogram.ncols());
                sinogram.outer_iter().for_each(|line| means += &line);
                means /= sinogram.nrows() as f32;
                result.assign(&sinogram);
                result.scaled_add(-weight, &means);
            });
            Ok(())
        }))
    }
}

export!(Parameters);

#[cfg(test)]
mod tests {
    use httomo_api::testing::{CountingAllocator, Trial, check, sample};

    use super::*;

    #[global_allocator]
    static ALLOCATOR: CountingAllocator = CountingAllocator::new();

    /// It counts the allocations of all threads, so keep it the only test of this program.
    #[test]
    fn it_works_however_the_data_is_split_and_within_its_memory() -> Result<()> {
        let (method, sample) = (Declaration::of::<Parameters>(), sample(DataType::F32));
        check(&method, &ALLOCATOR)?;

        let result = Trial::new(&method, r#"{"weight": 1}"#, &sample)?.run_whole()?.data;
        assert!(result.sum_axis(ndarray::Axis(0)).iter().all(|sum| sum.abs() < 1e-3));
        Ok(())
    }
}
