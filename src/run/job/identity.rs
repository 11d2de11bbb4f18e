//! What a job's results depend on.

use serde_json::json;

use super::{Job, JobSpec};
use crate::base::events::CPU;
use crate::record::{FORMAT, Identity};

impl Job {
    pub fn identity(&self, spec: &JobSpec<'_>) -> Identity {
        let files = self.files_read().chain(spec.input.filter(|path| path.is_file()));
        let (saving, plans) = (&spec.saving, self.plans());
        let device = plans.first().and_then(|plan| plan.resources.device.as_ref());
        let mut identity = Identity {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pipeline: self.pipeline.entries(),
            options: json!({
                "--device": device.map_or(CPU.to_owned(), |device| device.models.join("; ")),
                "--quick": saving.quick,
                "--save-all": saving.all,
                "--save-snapshots": saving.snapshots,
                "--recon-filename-stem": saving.reconstruction_stem,
                "--bits-sweep-images": saving.sweep_bits,
                "--compress-intermediate and --frames-per-chunk": format!("{:?}", spec.resources.results),
            }),
            plugins: json!(self.plugins),
            files: Identity::stamps(files),
            angles_checksum: crc32c::crc32c(bytemuck::cast_slice(&self.opened.scan.angles)),
        };
        if !spec.shared_outputs.is_empty() {
            identity.options["--same"] = json!(spec.shared_outputs);
        }
        identity
    }
}
