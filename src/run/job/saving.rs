//! Which results are saved, and under what names.

use httomo_api::{Context, Description, Info, Method, Result, Role, Scan};

use crate::pipeline::{Step, entry_id};
use crate::report::with_snapshots;

#[derive(Debug, Clone, Default)]
pub struct Saving {
    /// Only the images of three rows.
    pub quick: bool,
    pub all: bool,
    /// The result of the last step that changes the data, unless it is written anyway or the pipeline says not to.
    pub last: bool,
    pub snapshots: bool,
    /// The stem of a reconstruction's file.
    pub reconstruction_stem: Option<String>,
    pub sweep_bits: Option<usize>,
}

impl Saving {
    /// The steps with their result files, and with those that the options insert.
    pub fn apply(&self, steps: &[Step], warnings: &mut Vec<String>) -> Vec<Step> {
        let mut steps = if self.snapshots { with_snapshots(steps) } else { steps.to_vec() };
        if self.all {
            steps.insert(0, Step::inserted("reducer_0".to_owned(), AsLoaded, None));
        }
        for step in &mut steps {
            let is_saved = step.info.saveable && (self.all || step.save_result.unwrap_or(step.info.reconstruction));
            step.result_file = is_saved.then(|| format!("{}.h5", self.stem(step)));
        }
        let writes = |step: &Step| step.result_file.is_some() || step.writes_itself();
        let changes_data = |step: &Step| step.info.saveable && step.info.side_outputs.is_empty();
        if let Some(last) = steps.iter().rposition(changes_data).filter(|_| self.last)
            && steps[last].save_result.is_none()
            && !steps[last..].iter().any(writes)
        {
            steps[last].result_file = Some(format!("{}.h5", self.stem(&steps[last])));
        }
        if self.reconstruction_stem.is_some()
            && !steps.iter().any(|step| step.info.reconstruction && step.result_file.is_some())
        {
            warnings.push("--recon-filename-stem has no effect, since no reconstruction is saved".to_owned());
        }
        if self.sweep_bits.is_some() {
            warnings.push("--bits-sweep-images has no effect, since no parameter is swept".to_owned());
        }
        steps
    }

    fn stem(&self, step: &Step) -> String {
        let plain = format!("{}-{}-{}", entry_id(&step.id), step.name.package(), step.name.method);
        match (&self.reconstruction_stem, step.info.variant_parameter.and_then(|name| step.value(name)?.as_str())) {
            _ if !step.info.reconstruction => plain,
            (Some(stem), _) => stem.clone(),
            (None, Some(algorithm)) => format!("{plain}-{algorithm}"),
            (None, None) => plain,
        }
    }
}

/// Stands where HTTomo averages the darks and flats, so that the data is saved under that step's name.
struct AsLoaded;

impl Method for AsLoaded {
    fn info() -> Info {
        Info::new("data_reducer", &["httomolib.misc.morph"])
    }

    fn describe(&self, input: &Scan) -> Result<Description> {
        Ok(Description::pass(input))
    }

    fn prepare(&self, _: Context<'_>) -> Result<Role> {
        Ok(Role::Pass)
    }
}
