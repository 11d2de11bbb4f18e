//! Where sections end, and which way each cuts the data. Only the steps and the way the scan is
//! stored decide this, so a run takes the same route on any ranks and with any budget.

use std::ops::Range;

use httomo_api::{Kind, Pattern};

use super::{Input, Route, Stage, Work, needed};
use crate::output::ResultFormat;

/// A step with a wider halo is too costly to be computed again for the halo of a later one.
const CHEAP_HALO: usize = 4;

/// By axis, whether a pattern is possible.
type Patterns = [bool; 2];

/// Consecutive stages that a block can pass through. They become a section, after the probes that they need.
struct Group {
    stages: Range<usize>,
    patterns: Patterns,
}

pub fn routes(stages: &[Stage], work: &Work, results: ResultFormat) -> Vec<Route> {
    let readable = match work.access.map(|access| access.efficient) {
        [false, false] => only(Pattern::Projection),
        efficient => efficient,
    };
    let groups = groups(stages, readable);
    let patterns = choose_patterns(&groups, work);
    let (mut routes, mut input, mut stores) = (Vec::new(), Input::Source, 0);
    for (index, (Group { stages: group, .. }, &pattern)) in groups.iter().zip(&patterns).enumerate() {
        // The stage that starts the next group, if it reads its input itself.
        let assembling = stages.get(group.end).and_then(|next| Some((next, next.needs()?.pattern)));
        let next_pattern = assembling.map(|(_, read_as)| read_as).or(patterns.get(index + 1).copied());
        let is_read_later = next_pattern.is_some() || work.keep.is_some();
        let returns = work.returns && next_pattern.is_none();
        // A store serves only the pattern that it was made for.
        let probe_patterns = if index == 0 { readable } else { only(pattern) };
        let consumers = consumers(stages, group);
        if !is_read_later && !returns && probes_suffice(stages, group, &consumers, probe_patterns) {
            routes.extend(probes(stages, group, &consumers, pattern, input));
            break;
        }

        // A measure has to run ahead if a later step of the same group uses its side outputs.
        let is_used = |&measure: &usize| stages[measure..group.end].iter().any(|later| uses(later, &stages[measure]));
        let probed: Vec<usize> = consumers.iter().copied().filter(is_used).collect();
        routes.extend(probes(stages, group, &probed, pattern, input));

        let route = Route { stages: group.clone(), pattern, input, output: None, probe: None, probed, returns };
        let is_unchanged = input == Input::Source && !stages[group.clone()].iter().any(Stage::is_map);
        if is_unchanged && assembling.is_some_and(|(_, read_as)| readable[read_as.axis()]) {
            routes.extend((!consumers.is_empty()).then_some(route));
            continue;
        }
        // A saved result can stand in for the store, if the next section reads it in the same pattern.
        let can_read_result = next_pattern == Some(pattern) && results.is_cheap_to_read();
        let saved = if can_read_result { saved_output(stages, group) } else { None };
        let output = (is_read_later && saved.is_none()).then_some(stores);
        let is_late = |next: &Stage| group.clone().any(|it| uses(next, &stages[it]) && !route.probed.contains(&it));
        let moves_again = output.is_some() && assembling.is_some_and(|(next, _)| is_late(next));
        routes.push(Route { output, ..route });
        input = saved.map_or(Input::Store(stores), Input::Saved);
        stores += usize::from(output.is_some());
        if moves_again {
            // Which rank needs which slices is known only now that the store is filled.
            let (stages, output) = (group.end..group.end, Some(stores));
            routes.push(Route { stages, pattern, input, output, probe: None, probed: Vec::new(), returns: false });
            (input, stores) = (Input::Store(stores), stores + 1);
        }
    }
    routes
}

/// The stages of a group that blocks are computed for: measures, sinks and saved results. Passive steps do not count.
fn consumers(stages: &[Stage], group: &Range<usize>) -> Vec<usize> {
    let consumes = |Stage { step, description, .. }: &Stage| {
        !step.info.passive && (step.result_file.is_some() || !matches!(description.kind, Kind::Map | Kind::Pass))
    };
    group.clone().filter(|&stage| consumes(&stages[stage])).collect()
}

/// Whether a group only has to serve measures of a few slices, in patterns that its input can be read in.
fn probes_suffice(stages: &[Stage], group: &Range<usize>, consumers: &[usize], readable: Patterns) -> bool {
    let saves = stages[group.clone()].iter().any(|stage| stage.step.result_file.is_some());
    let can_probe =
        |&measure: &usize| probe_pattern(stages, group.start, measure).is_some_and(|pattern| readable[pattern.axis()]);
    !saves && !consumers.is_empty() && consumers.iter().all(can_probe)
}

/// A route for each of `measures`, from the start of the group up to that measure.
fn probes(stages: &[Stage], group: &Range<usize>, measures: &[usize], pattern: Pattern, input: Input) -> Vec<Route> {
    let route = |(count, &measure): (usize, &usize)| {
        let probe = stages[measure].region().cloned();
        Route {
            stages: group.start..measure + 1,
            pattern: probe.as_ref().map_or(pattern, |region| region.pattern),
            input,
            output: None,
            probe,
            probed: measures[..count].to_vec(),
            returns: false,
        }
    };
    measures.iter().enumerate().map(route).collect()
}

fn groups(stages: &[Stage], readable: Patterns) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut group = Group { stages: 0..0, patterns: readable };
    for (index, stage) in stages.iter().enumerate() {
        match extended(&group, stages, groups.is_empty().then_some(readable)) {
            Some(patterns) => group = Group { stages: group.stages.start..index + 1, patterns },
            None => groups
                .push(std::mem::replace(&mut group, Group { stages: index..index + 1, patterns: patterns_of(stage) })),
        }
    }
    groups.push(group);
    groups
}

/// The patterns left if the next stage joins a group, or none if it cannot. `readable` is given for
/// the group that reads the source.
fn extended(group: &Group, stages: &[Stage], readable: Option<Patterns>) -> Option<Patterns> {
    let (earlier, next) = (&stages[group.stages.clone()], &stages[group.stages.end]);
    if next.needs().is_some() {
        return None;
    }
    let mut patterns = both(group.patterns, patterns_of(next));
    for measure in group.stages.clone().filter(|&measure| uses(next, &stages[measure])) {
        let pattern = probe_pattern(stages, group.stages.start, measure)?;
        match readable {
            Some(readable) if !readable[pattern.axis()] => return None,
            Some(_) => {}
            None => patterns = both(patterns, only(pattern)),
        }
    }
    // A halo makes the earlier stages compute some slices twice.
    let is_costly = |pattern| {
        let is_long = |stage: &Stage| stage.step.info.reconstruction || stage.needs().is_some();
        earlier.iter().any(|stage| is_long(stage) || stage.description.halo(pattern) > CHEAP_HALO)
    };
    let patterns =
        both(patterns, Pattern::ALL.map(|pattern| next.description.halo(pattern) == 0 || !is_costly(pattern)));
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
    let region = stages[measure].region()?;
    let span = region.slices.first().copied().unwrap_or(0)..region.slices.last().map_or(0, |last| last + 1);
    let chain = stages[start..measure].iter().filter(|stage| stage.is_map()).chain([&stages[measure]]);
    needed(chain, region.pattern, span).is_streamable.then_some(region.pattern)
}

/// A group that could go either way follows its neighbours, which saves a re-slice.
fn choose_patterns(groups: &[Group], work: &Work) -> Vec<Pattern> {
    let forced = |group: &Group| Pattern::ALL.into_iter().find(|&pattern| group.patterns == only(pattern));
    let lent = || Pattern::ALL.into_iter().find(|pattern| work.access[pattern.axis()].is_lent);
    let first = groups.iter().find_map(forced).or_else(lent).unwrap_or(Pattern::Projection);
    let follow = |previous: &mut Pattern, group: &Group| {
        *previous = forced(group).unwrap_or(*previous);
        Some(*previous)
    };
    groups.iter().scan(first, follow).collect()
}

/// The stage whose saved result is also what leaves the group.
fn saved_output(stages: &[Stage], group: &Range<usize>) -> Option<usize> {
    let is_saved = |stage: usize| stages[stage].step.result_file.is_some();
    group.clone().rev().find(|&stage| is_saved(stage) || stages[stage].is_map()).filter(|&stage| is_saved(stage))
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
