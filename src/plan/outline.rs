//! Where sections end, and which way each cuts the data. Only the steps and the way the scan is
//! stored decide this, so a run takes the same route on any ranks and with any budget.

use std::ops::Range;

use httomo_api::{Kind, Pattern};

use super::{Input, Route, Stage, Work};
use crate::output::ResultFormat;

/// A step with a wider halo is too dear to be computed again for the halo of a later one.
const CHEAP_HALO: usize = 4;

/// By axis, whether a pattern is possible.
type Patterns = [bool; 2];

/// Consecutive stages that a block can pass through.
struct Run {
    stages: Range<usize>,
    patterns: Patterns,
}

pub fn routes(stages: &[Stage], work: &Work, results: ResultFormat) -> Vec<Route> {
    let readable = match work.access.map(|access| access.efficient) {
        [false, false] => [true, false],
        efficient => efficient,
    };
    let runs = runs(stages, readable);
    let patterns = choose_patterns(&runs);
    let (mut routes, mut input, mut stores) = (Vec::new(), Input::Source, 0);
    for (index, (run, &pattern)) in runs.iter().zip(&patterns).enumerate() {
        let next = patterns.get(index + 1).copied();
        let has_sequel = next.is_some() || work.keep.is_some();
        // A store serves only the pattern that it was made for.
        let probe_patterns = if index == 0 { readable } else { only(pattern) };
        let can_probe = |&measure: &usize| {
            probe_pattern(stages, run.stages.start, measure).is_some_and(|pattern| probe_patterns[pattern.axis()])
        };
        let wants_blocks = |&stage: &usize| {
            stages[stage].step.result_file.is_some()
                || !matches!(stages[stage].description.kind, Kind::Map | Kind::Pass)
        };
        let is_onlooker = |&stage: &usize| stages[stage].step.info.passive;
        let consumers: Vec<usize> = run.stages.clone().filter(|it| wants_blocks(it) && !is_onlooker(it)).collect();
        let saves = stages[run.stages.clone()].iter().any(|stage| stage.step.result_file.is_some());
        let probes_suffice = !has_sequel && !saves && !consumers.is_empty() && consumers.iter().all(can_probe);
        let awaited =
            |&measure: &usize| stages[measure..run.stages.end].iter().any(|later| uses(later, &stages[measure]));
        let probed: Vec<usize> = consumers.into_iter().filter(|measure| probes_suffice || awaited(measure)).collect();
        for (count, &measure) in probed.iter().enumerate() {
            let probe = stages[measure].region().cloned();
            let pattern = probe.as_ref().map_or(pattern, |region| region.pattern);
            routes.push(Route {
                stages: run.stages.start..measure + 1,
                pattern,
                input,
                output: None,
                probe,
                probed: probed[..count].to_vec(),
            });
        }
        if probes_suffice {
            break;
        }
        let saved = saved_output(stages, &run.stages).filter(|_| next == Some(pattern) && results.is_cheap_to_read());
        let output = (has_sequel && saved.is_none()).then_some(stores);
        routes.push(Route { stages: run.stages.clone(), pattern, input, output, probe: None, probed });
        input = saved.map_or(Input::Store(stores), Input::Saved);
        stores += usize::from(output.is_some());
    }
    routes
}

fn runs(stages: &[Stage], readable: Patterns) -> Vec<Run> {
    let mut runs = Vec::new();
    let mut run = Run { stages: 0..0, patterns: readable };
    for (index, stage) in stages.iter().enumerate() {
        match extended(&run, stages, runs.is_empty().then_some(readable)) {
            Some(patterns) => run = Run { stages: run.stages.start..index + 1, patterns },
            None => {
                runs.push(std::mem::replace(&mut run, Run { stages: index..index + 1, patterns: patterns_of(stage) }))
            }
        }
    }
    runs.push(run);
    runs
}

/// The patterns left if the next stage joins a run, or none if it cannot. `readable` is given for
/// the run that reads the source.
fn extended(run: &Run, stages: &[Stage], readable: Option<Patterns>) -> Option<Patterns> {
    let (earlier, next) = (&stages[run.stages.clone()], &stages[run.stages.end]);
    let mut patterns = both(run.patterns, patterns_of(next));
    for measure in run.stages.clone().filter(|&measure| uses(next, &stages[measure])) {
        let pattern = probe_pattern(stages, run.stages.start, measure)?;
        match readable {
            Some(readable) if !readable[pattern.axis()] => return None,
            Some(_) => {}
            None => patterns = both(patterns, only(pattern)),
        }
    }
    let dear = |pattern| {
        earlier.iter().any(|stage| stage.step.info.reconstruction || stage.description.halo(pattern) > CHEAP_HALO)
    };
    let patterns = both(patterns, Pattern::ALL.map(|pattern| next.description.halo(pattern) == 0 || !dear(pattern)));
    patterns.contains(&true).then_some(patterns)
}

fn patterns_of(stage: &Stage) -> Patterns {
    // A result file is made of whole slices in HTTomo's pattern. And a method of unbounded reach
    // takes the true ends of the data from that pattern.
    let follows_httomo = stage.step.result_file.is_some() || stage.description.unbounded;
    if follows_httomo && stage.can_cut(stage.input.auto_axis) {
        only(stage.input.auto_axis)
    } else {
        Pattern::ALL.map(|pattern| stage.can_cut(pattern))
    }
}

/// The pattern in which the stages from `start` can give a measure its region and nothing else.
fn probe_pattern(stages: &[Stage], start: usize, measure: usize) -> Option<Pattern> {
    let pattern = stages[measure].region()?.pattern;
    let mut needed = stages[start..measure].iter().filter(|stage| stage.is_map()).chain([&stages[measure]]);
    needed.all(|stage| stage.can_cut(pattern)).then_some(pattern)
}

/// A run that could go either way follows its neighbours, which saves a re-slice.
fn choose_patterns(runs: &[Run]) -> Vec<Pattern> {
    let forced = |run: &Run| Pattern::ALL.into_iter().find(|&pattern| run.patterns == only(pattern));
    let first = runs.iter().find_map(forced).unwrap_or(Pattern::Projection);
    let follow = |previous: &mut Pattern, run: &Run| {
        *previous = forced(run).unwrap_or(*previous);
        Some(*previous)
    };
    runs.iter().scan(first, follow).collect()
}

/// The stage whose saved result is also what leaves the run.
fn saved_output(stages: &[Stage], run: &Range<usize>) -> Option<usize> {
    let is_saved = |stage: usize| stages[stage].step.result_file.is_some();
    run.clone().rev().find(|&stage| is_saved(stage) || stages[stage].is_map()).filter(|&stage| is_saved(stage))
}

fn uses(stage: &Stage, measure: &Stage) -> bool {
    stage.step.depends_on().any(|id| id == measure.step.id)
}

fn only(pattern: Pattern) -> Patterns {
    Pattern::ALL.map(|other| other == pattern)
}

fn both(a: Patterns, b: Patterns) -> Patterns {
    [a[0] && b[0], a[1] && b[1]]
}
