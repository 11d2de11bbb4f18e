//! The measures that a sweep or a quick run makes on the whole preview, before it turns to its few rows.

use crate::base::error::Result;
use crate::execute::{CarriedState, Executor};
use crate::pipeline::{Findings, Step};
use crate::plan::Plan;
use crate::run::job::{JobSpec, initial_state};
use crate::scan::Opened;
use crate::store::Store;

pub struct Ahead {
    /// None if no step has to run ahead.
    pub plan: Option<Plan>,
}

impl Ahead {
    pub fn plan(steps: &[Step], whole: &Opened, spec: &JobSpec<'_>) -> Result<Self> {
        let plan = (!steps.is_empty()).then(|| spec.plan(steps.to_vec(), whole, None, &Findings::new()));
        Ok(Self { plan: plan.transpose()? })
    }

    /// Runs its own plan, and then each of the `later` plans on its rows, with the side outputs found so far.
    /// Gives the state after the last plan, and the store that this plan keeps.
    pub fn run_before<'a>(
        &'a self,
        later: impl IntoIterator<Item = (&'a Opened, &'a Plan)>,
        whole: &'a Opened,
        executor: &Executor<'_>,
    ) -> Result<Option<(CarriedState, Option<Store>)>> {
        let mut last: Option<(CarriedState, _)> = None;
        for (scan, plan) in self.plan.iter().map(|plan| (whole, plan)).chain(later) {
            let findings = last.take().map(|(state, _)| state.findings).unwrap_or_default();
            let mut state = initial_state(scan, plan, findings, executor)?;
            let store = executor.run(plan, &*scan.source, &mut state)?.store;
            last = Some((state, store));
        }
        Ok(last)
    }
}
