//! `--save-snapshots`: a JPEG of the middle slice at the end of each of HTTomo's sections.

use httomo_api::{Context, Description, Error, Info, Memory, Method, Region, Result, Role, Scan, SideOutputs};
use ndarray::Axis;

use super::picture::{ImageFormat, percentile_range, to_grey, write_image};
use crate::pipeline::Step;

const FOLDER: &str = "pipeline_stages_snapshots";
const CLIPPED_PERCENT: f64 = 1.0;

pub struct Snapshot {
    file_name: String,
}

impl Snapshot {
    /// `steps` with a snapshot after the last of each section that changes the data.
    pub fn insert_into(steps: &[Step]) -> Vec<Step> {
        let with_snapshot = |section: &[Step]| {
            let mut section = section.to_vec();
            if let Some(last) = section.iter().rposition(|step| step.info.saveable && step.info.side_outputs.is_empty())
            {
                let step = &section[last];
                let snapshot = Self { file_name: format!("0{}{}.jpeg", step.httomo_section, step.name.method) };
                section.insert(last + 1, Step::inserted(format!("{}/snapshot", step.id), snapshot, Some(step)));
            }
            section
        };
        steps.chunk_by(|a, b| a.httomo_section == b.httomo_section).flat_map(with_snapshot).collect()
    }
}

fn middle_slice(scan: &Scan) -> Region {
    Region::new(scan.auto_axis, [scan.shape[scan.auto_axis.axis()] / 2])
}

impl Method for Snapshot {
    fn info() -> Info {
        Info::new("snapshot", &["httomo_rs"]).unsaveable()
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        let region = middle_slice(input);
        let memory = Memory::fixed(2 * region.gathered_bytes(input));
        Ok(Description::measure(input, Some(region), SideOutputs::new()).any_cut(|_| memory).folder(FOLDER.to_owned()))
    }

    fn prepare(&self, context: Context<'_>) -> Result<Role> {
        let path = context.folder.ok_or_else(|| Error::new("there is no folder to write to"))?.join(&self.file_name);
        let axis = Axis(context.scan.auto_axis.axis());
        Ok(Role::gather(&context, middle_slice(context.scan), move |values, _| {
            let image = values.index_axis(axis, 0);
            write_image(
                &path,
                to_grey::<u8>(image, percentile_range(image, CLIPPED_PERCENT)).view(),
                ImageFormat::Jpeg,
            )?;
            Ok(SideOutputs::new())
        }))
    }
}
