//! Normalisation by the air around the sample.

use std::ops::Range;

use httomo_api::*;
use httomo_kernels::pixel::{divide_by_edges, divide_by_window};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::flat_field::from_counts;

fn levelled_by_air(input: &Scan) -> Description {
    from_counts(Description::map(input)).levelling(Levelling { air: true, ..Levelling::default() })
}

/// Divides each detector row by a ramp between the means of its two ends, so that the air there becomes 1.
///
/// An end whose mean is not positive counts as 1.
#[derive(Deserialize, JsonSchema)]
pub struct NormalizeBg {
    /// How much of each end is air.
    #[schemars(range(min = 1), extend("default" = 1, "x-unit" = "columns"))]
    air: usize,
}

impl Method for NormalizeBg {
    fn info() -> Info {
        Info::new("normalize_bg", &["tomopy.prep.normalize"]).pattern(Pattern::Projection).examples(&[r#"{"air": 4}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        if self.air > input.shape[2] {
            return Err(Error::parameter("air", format!("must not exceed the {} columns of the data", input.shape[2])));
        }
        Ok(levelled_by_air(input).any_cut(|_| Cut::default()))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (air, columns) = (self.air, context.scan.shape[2]);
        Ok(Role::map(move |input, output| {
            divide_by_edges(air, columns, input.values()?, output.values()?);
            Ok(())
        }))
    }
}

/// Divides each projection by its mean within a window of air, against a beam that varies in time.
///
/// A projection whose mean there is 0 is left as it is.
#[derive(Deserialize, JsonSchema)]
pub struct NormalizeRoi {
    /// The window's first row and column, then the row and column just past it, within the preview.
    #[schemars(extend("default" = [0, 0, 10, 10]))]
    roi: [usize; 4],
}

impl NormalizeRoi {
    fn window(&self, scan: &Scan) -> Result<[Range<usize>; 2]> {
        let ([top, left, bottom, right], rows, columns) = (self.roi, scan.previewed_rows().len(), scan.shape[2]);
        let [first, end] = [top, bottom].map(|row| scan.margin[0] + row.min(rows));
        let window = [first..end, left..right.min(columns)];
        if window.iter().any(Range::is_empty) {
            let problem = format!(
                "rows {top} to {bottom} and columns {left} to {right} hold no pixel of the {rows} x {columns} projections"
            );
            return Err(Error::parameter("roi", problem));
        }
        Ok(window)
    }
}

impl Method for NormalizeRoi {
    fn info() -> Info {
        Info::new("normalize_roi", &["tomopy.prep.normalize"]).pattern(Pattern::Projection)
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.window(input)?;
        Ok(levelled_by_air(input).cut(Pattern::Projection, Cut::default()))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (window, [_, rows, columns]) = (self.window(context.scan)?, context.scan.shape);
        Ok(Role::map(move |input, output| {
            let images =
                output.values()?.par_chunks_mut(rows * columns).zip(input.values()?.par_chunks(rows * columns));
            images.for_each(|(output, image)| divide_by_window(&window, columns, image, output));
            Ok(())
        }))
    }
}
