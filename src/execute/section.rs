//! One section: its methods are prepared, its blocks streamed, and the measures of its ranks are joined.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use httomo_api::device::DeviceContext;
use httomo_api::{Choices, Context, Fields, Kind, Place, Role};
use httomo_kernels::buffer::Buffer;
use rayon::ThreadPool;

use super::device::SectionDevice;
use super::pool::misplaced;
use super::report::MethodReport;
use super::resume::Earlier;
use super::roles::RoleKey;
use super::threads::stoppable_pool;
use super::write::Writer;
use super::{Executor, Kept, stream};
use crate::base::chunks::chunk;
use crate::base::error::{Result, guarded};
use crate::base::events::Event;
use crate::base::timing::{Activity, Timing, Track};
use crate::pipeline::Findings;
use crate::plan::{Plan, Section, Space, Stage, add_grid};
use crate::record::Tally;
use crate::scan::Source;

pub struct SectionRun<'a> {
    pub executor: &'a Executor<'a>,
    pub plan: &'a Plan,
    pub index: usize,
    pub section: &'a Section,
    /// By stage.
    pub roles: BTreeMap<usize, Role>,
    choices: BTreeMap<usize, Choices>,
    /// By stage, for the roles that are kept afterwards.
    keys: BTreeMap<usize, RoleKey>,
    /// The threads that compute.
    pub workers: ThreadPool,
    device: Option<SectionDevice<'a>>,
    folders: &'a BTreeMap<String, PathBuf>,
}

impl<'a> SectionRun<'a> {
    pub fn start(
        executor: &'a Executor<'a>,
        plan: &'a Plan,
        index: usize,
        folders: &'a BTreeMap<String, PathBuf>,
        fields: &mut Fields,
    ) -> Result<Self> {
        let section = &plan.sections[index];
        let workers = stoppable_pool(section.sizing.threads.min(executor.threads), executor.stop)?;
        let device = match executor.device {
            Some(device) if section.layout.uses_device() => Some(SectionDevice::new(device)?),
            _ => None,
        };
        let mut run = Self {
            executor,
            plan,
            index,
            section,
            roles: BTreeMap::new(),
            choices: BTreeMap::new(),
            keys: BTreeMap::new(),
            workers,
            device,
            folders,
        };
        // The section that follows a probe takes the dark and flat through the same steps again.
        let mut for_probe = section.route.probe.as_ref().map(|_| fields.clone());
        let fields = for_probe.as_mut().unwrap_or(fields);
        for index in section.route.stages.clone() {
            let (stage, input) = (&plan.stages[index], section.layout.input_of(index));
            if stage.description.kind == Kind::Pass || input.is_some() {
                let mut scan = stage.input.clone();
                scan.dtype = stage.description.takes;
                let context = Context::new(&scan, section.route.pattern, fields, run.folder_of(stage));
                run.choices.insert(index, context.choices.clone());
                let slices = input.map_or(0, |input| input.slices(section.sizing.block_length));
                let is_on_device = input.is_some_and(|input| input.space == Space::Device);
                let threads = run.workers.current_num_threads();
                let key = executor.roles.and_then(|_| RoleKey::of(stage, &context, threads, slices, is_on_device));
                let kept = executor.roles.zip(key.as_ref()).and_then(|(roles, key)| roles.take(key));
                run.keys.extend(key.map(|key| (index, key)));
                let prepare = || match kept {
                    Some(role) => Ok(role),
                    None if is_on_device => {
                        stage.method.prepare_device(context, DeviceContext { device: run.device()?.device, slices })
                    }
                    None => stage.method.prepare(context),
                };
                let role = run.once(format!("prepare {}", stage.step.name.method), || {
                    run.workers.install(|| in_step(stage, prepare))
                })?;
                run.roles.insert(index, role);
            }
        }
        Ok(run)
    }

    /// Runs the section. Results keep their `.partial` names.
    pub fn run(mut self, input: &dyn Source, earlier: Earlier, findings: &mut Findings) -> Result<Kept> {
        let cluster = self.executor.cluster;
        let blocks = self.section.blocks(cluster.rank(), cluster.size());
        self.executor.announce_section(self.plan, self.index, blocks.iter().map(Range::len).sum());
        let mut writer = self.once("make the files".to_owned(), || Writer::open(&self, findings))?;
        let returned = self.section.layout.states.iter().find(|state| state.returned);
        let mut array = returned.map(|state| (state.place.clone(), Buffer::zeroed(state.place.bytes())));
        stream::stream(&self, &blocks, input, &mut writer, array.as_mut().map_or(&mut [], |(_, values)| values))?;
        let (fresh, store) = self.once("sync the files".to_owned(), || writer.finish(earlier.parts))?;
        let mut results = earlier.results;
        results.add(fresh);
        // The section after a probe meets the same values again.
        if self.section.route.probe.is_none() || self.index + 1 == self.plan.sections.len() {
            self.warn_of(&results.tallies)?;
        }
        self.announce_choices()?;
        for (index, role) in std::mem::take(&mut self.roles) {
            if let Some((roles, key)) = self.executor.roles.zip(self.keys.remove(&index)) {
                roles.put(key, role);
            } else if let Role::Measure(_) | Role::DeviceMeasure(_) = role {
                let (stage, started) = (&self.plan.stages[index], Instant::now());
                let partials = self.gather(stage, results.partials.remove(&index).unwrap_or_default())?;
                let report = MethodReport::new(&stage.step, self.folder_of(stage), self.executor.events);
                let mut found =
                    cluster.on_root(|| self.workers.install(|| in_step(stage, || report.finish(&role, partials))))?;
                add_grid(&mut found, &stage.step, &stage.input, false);
                findings.insert(stage.step.id.clone(), found);
                if cluster.is_root() {
                    self.record(
                        activity_of(stage, false),
                        Track::Main,
                        &stage.input.place(self.section.route.pattern).at(0..0),
                        started,
                    );
                }
            }
        }
        self.executor
            .events
            .send(&Event::SectionFinished(self.device.as_ref().map(SectionDevice::usage).unwrap_or_default()));
        Ok(Kept { store, array })
    }

    /// On rank 0, the partials of all ranks in the order of their slices. `own` lacks the empty ones.
    fn gather(&self, stage: &Stage, own: BTreeMap<usize, Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let (cluster, pattern) = (self.executor.cluster, self.section.route.pattern);
        let (slices, partials): (Vec<usize>, _) = own.into_iter().unzip();
        let slices = cluster.collect(&slices)?.into_iter().flatten();
        let mut found: BTreeMap<_, _> = slices.zip(cluster.gather(partials)?).collect();
        let count = if cluster.is_root() { stage.input.shape[pattern.axis()] } else { 0 };
        let measured = (0..count).filter(|&slice| stage.region().is_none_or(|region| region.meets(pattern, slice)));
        Ok(measured.map(|slice| found.remove(&slice).unwrap_or_default()).collect())
    }

    fn warn_of(&self, tallies: &BTreeMap<usize, Tally>) -> Result<()> {
        let all = self.executor.cluster.share(tallies)?;
        if !self.executor.cluster.is_root() {
            return Ok(());
        }
        for index in self.section.route.stages.clone() {
            let stage = &self.plan.stages[index];
            let tally =
                all.iter().filter_map(|tallies| tallies.get(&index)).fold(Tally::default(), |sum, &tally| sum + tally);
            for warning in tally.warnings(&stage.description) {
                self.executor.events.warn(format!("after {}, {warning}", stage.step.name.method));
            }
        }
        Ok(())
    }

    /// Logs the parameters that the methods have chosen from the data, on any rank.
    fn announce_choices(&self) -> Result<()> {
        let Executor { cluster, events, swept_value, .. } = self.executor;
        let ranks = cluster.collect(&self.choices.values().map(Choices::ranges).collect::<Vec<_>>())?;
        let context = swept_value.map(|value| format!(", {value}")).unwrap_or_default();
        for (index, &stage) in self.choices.keys().enumerate() {
            let all = Choices::default();
            for (parameter, range) in ranks.iter().flat_map(|stages| &stages[index]) {
                range.iter().for_each(|&value| all.note(parameter, value));
            }
            for (parameter, [low, high]) in all.ranges() {
                let method = self.plan.stages[stage].step.name.method;
                events.info(format!(
                    "{method} chose `{parameter}` from the data: {low:.2e} to {high:.2e}, by slice{context}"
                ));
            }
        }
        Ok(())
    }

    pub fn device(&self) -> httomo_api::Result<&SectionDevice<'a>> {
        self.device.as_ref().ok_or_else(misplaced)
    }

    pub fn folder_of(&self, stage: &Stage) -> Option<&'a Path> {
        self.folders.get(stage.description.folder.as_ref()?).map(PathBuf::as_path)
    }

    /// Does a stage's work on the slices of `place`, timing it and naming both in a failure.
    pub fn as_stage<T>(&self, index: usize, place: &Place, work: impl FnOnce() -> httomo_api::Result<T>) -> Result<T> {
        let stage = &self.plan.stages[index];
        let on_device = self.section.device_form(&self.plan.stages, index).is_some();
        let track = match stage.description.kind {
            Kind::Sink => Track::Writing,
            _ if on_device => Track::Device,
            _ => Track::Computing,
        };
        self.timed(activity_of(stage, on_device), track, place, || in_step(stage, work))
    }

    /// Times work that is done once for the section.
    fn once<T>(&self, name: String, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (started, outcome) = (Instant::now(), work());
        self.record(Activity::Once(name), Track::Main, &self.section.layout.first().place.at(0..0), started);
        outcome
    }

    /// Does some work on the slices of `place`, unless the run is stopping.
    pub fn timed<T>(
        &self,
        activity: Activity,
        track: Track,
        place: &Place,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.executor.stop.check()?;
        let started = Instant::now();
        let Range { start, end } = place.slices;
        let outcome = work().map_err(|error| {
            error.during(format_args!("at {}s {start} to {}", place.pattern, end.saturating_sub(1).max(start)))
        });
        self.record(activity, track, place, started);
        // A solver leaves its work unfinished when the run stops.
        if track == Track::Writing { outcome } else { self.executor.stop.check().and(outcome) }
    }

    fn record(&self, activity: Activity, track: Track, place: &Place, started: Instant) {
        let Executor { cluster, events, .. } = self.executor;
        let own = chunk(place.whole[place.pattern.axis()], cluster.rank(), cluster.size());
        events.send(&Event::Timed(Timing::new(activity, track, place, own.start, started.elapsed().as_secs_f64())));
    }
}

fn activity_of(Stage { step, .. }: &Stage, on_device: bool) -> Activity {
    Activity::Method {
        name: step.name.method.to_owned(),
        id: step.id.clone(),
        module: step.name.module.to_owned(),
        passive: step.info.passive,
        on_device,
    }
}

/// Points a method's error or panic at its step.
fn in_step<T>(stage: &Stage, work: impl FnOnce() -> httomo_api::Result<T>) -> Result<T> {
    let outcome = guarded(|| Ok(work())).map_err(|panic| panic.during(stage.step.name.method))?;
    outcome.map_err(|error| stage.step.locate_error(&error).into())
}
