//! Blending the seam between two detector images that were stored side by side.

use httomo_api::*;
use httomo_kernels::geometry::close_seam;
use httomo_kernels::simd::Level;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{counts_or_floats, resizing, transfer};

/// Cross-fades the columns that two images, stored side by side, have in common.
///
/// The result is narrower by the overlap. It must follow the flat-field correction.
#[derive(Deserialize, JsonSchema)]
pub struct SeamBlend {
    /// The columns that both images see.
    #[schemars(extend("x-unit" = "columns"))]
    overlap: usize,
    /// The first column of the right image, counted on the whole detector whatever the preview.
    #[schemars(extend("default" = 2560, "x-unit" = "columns"))]
    seam_index: usize,
}

impl SeamBlend {
    /// The seam's column within the preview.
    fn seam(&self, scan: &Scan) -> Result<usize> {
        let (first, columns) = (scan.origin[1], scan.shape[2]);
        let Some(seam) = self.seam_index.checked_sub(first).filter(|seam| (1..columns).contains(seam)) else {
            let last = first + columns - 1;
            let problem =
                format!("{} does not lie within the data, which holds columns {first} to {last}", self.seam_index);
            return Err(Error::parameter("seam_index", problem));
        };
        let room = seam.min(columns - seam);
        if self.overlap > room {
            let problem =
                format!("the data holds only {room} columns on one side of the seam; lower it, or widen the preview");
            return Err(Error::parameter("overlap", problem));
        }
        Ok(seam)
    }
}

impl Method for SeamBlend {
    fn info() -> Info {
        Info::new("seam_blend_stitched_data", &["httomolibgpu.misc.blend", "httomolib.misc.blend"])
            .pattern(Pattern::Projection)
            .examples(&[r#"{"overlap": 12, "seam_index": 72}"#])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        self.seam(input)?;
        let mut description =
            resizing(counts_or_floats(input), 2, input.shape[2] - self.overlap).sampled(input, 2, 0.0, 1.0);
        // The columns on one side of the seam move, and those on the other do not.
        description.output.grid = description.output.grid.map(Grid::unrelated);
        Ok(description)
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let (level, seam) = (Level::new(), self.seam(context.scan)?);
        Ok(Role::map(move |input, output| {
            close_seam(level, seam, transfer(input, output)?);
            Ok(())
        }))
    }
}
