//! The numbers in the names of a series of files, and the order that they give it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Notes;

/// Numbers such as times or angles skip more steps than a counter does.
const MOST_STEPS_PER_FILE: u64 = 4;
/// Beside other numbers that vary, a counter skips at most one step in this many.
const FILES_PER_GAP: u64 = 10;

/// Sorts with each run of digits taken as a number.
pub fn in_order(mut names: Vec<String>) -> Vec<String> {
    names.sort_by_cached_key(|name| {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let padded = |run: &[u8]| {
            if run[0].is_ascii_digit() {
                [&vec![b'0'; 24usize.saturating_sub(run.len())], run].concat()
            } else {
                run.to_vec()
            }
        };
        runs.flat_map(padded).collect::<Vec<u8>>()
    });
    names
}

/// Where a name's numbers are, each with any sign before it and its decimals.
fn places(name: &str) -> Vec<Range<usize>> {
    let (bytes, mut places, mut end) = (name.as_bytes(), Vec::new(), 0);
    let end_of_digits = |start: usize| start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    while let Some(first) = (end..bytes.len()).find(|&index| bytes[index].is_ascii_digit()) {
        end = end_of_digits(first);
        if bytes.get(end) == Some(&b'.') && end_of_digits(end + 1) > end + 1 {
            end = end_of_digits(end + 1);
        }
        places.push(first - usize::from(name[..first].ends_with(['-', '+']))..end);
    }
    places
}

/// The last run of digits in a name.
pub fn last_number(name: &str) -> Option<u64> {
    name.rsplit(|letter: char| !letter.is_ascii_digit()).find(|run| !run.is_empty())?.parse().ok()
}

/// The numbers at one place in names that are otherwise alike.
struct Column {
    values: Vec<f64>,
    /// Where the digits are in the first name, if all the numbers are whole and none is negative.
    digits: Option<Range<usize>>,
    has_signs: bool,
}

impl Column {
    /// `places` are those of this number in each of `names`.
    fn new(names: &[String], mut places: Vec<Range<usize>>) -> Self {
        let first = &names[0][places[0].clone()];
        let all_start_with =
            |start: &str| names.iter().zip(&places).all(|(name, at)| name[at.clone()].starts_with(start));
        // What all have in common only separates: the hyphen in `scan-7`, or the `2.` in `scan_2.7`.
        let is_padded =
            !first.contains('.') && first.starts_with("-0") && places.iter().all(|at| at.len() == first.len());
        let follows_word = names[0][..places[0].start].ends_with(char::is_alphanumeric);
        let shared = match first.find('.') {
            Some(point) if all_start_with(&first[..=point]) => point + 1,
            _ => usize::from(all_start_with("-") && (follows_word || is_padded)),
        };
        places.iter_mut().for_each(|place| place.start += shared);
        let texts = || names.iter().zip(&places).map(|(name, place)| &name[place.clone()]);
        Self {
            values: texts().map(|text| text.parse().unwrap_or(f64::MAX)).collect(),
            digits: texts().all(|text| text.parse::<u32>().is_ok()).then(|| places[0].clone()),
            has_signs: texts().any(|text| text.starts_with('-')),
        }
    }

    fn is_distinct(&self) -> bool {
        self.values.iter().map(|value| value.to_bits()).collect::<BTreeSet<_>>().len() == self.values.len()
    }

    /// If it could be a counter, its step and how many steps it spans.
    fn steps(&self) -> Option<(u64, u64)> {
        self.digits.as_ref().filter(|_| self.is_distinct())?;
        let numbers = Vec::from_iter(self.values.iter().map(|&value| value as u64).collect::<BTreeSet<_>>());
        let step = numbers.windows(2).map(|pair| pair[1] - pair[0]).min()?;
        let steps = (numbers[numbers.len() - 1] - numbers[0]) / step;
        let is_regular = numbers.iter().all(|number| (number - numbers[0]) % step == 0);
        (is_regular && steps <= MOST_STEPS_PER_FILE * numbers.len() as u64).then_some((step, steps))
    }

    fn order(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.values.len());
        order.sort_by(|&a, &b| self.values[a].total_cmp(&self.values[b]));
        order
    }
}

/// The numbers that vary. None unless the names are alike apart from their numbers.
fn columns(names: &[String]) -> Option<Vec<Column>> {
    let all: Vec<_> = names.iter().map(|name| places(name)).collect();
    let words = |index: usize| {
        let (name, places) = (&names[index], &all[index]);
        let starts = [0].into_iter().chain(places.iter().map(|place| place.end));
        starts.zip(places.iter().map(|place| place.start).chain([name.len()])).map(|(start, end)| &name[start..end])
    };
    if names.is_empty() || !(1..names.len()).all(|index| words(index).eq(words(0))) {
        return None;
    }
    let column = |index: usize| Column::new(names, all.iter().map(|places| places[index].clone()).collect());
    Some((0..all[0].len()).map(column).filter(|it| it.values.iter().any(|&value| value != it.values[0])).collect())
}

/// Whether names that fall into that many `groups` by all but their last digits are one series all the same, as when they
/// hold an angle.
pub fn are_one_series(names: &[String], groups: usize) -> bool {
    let Some(columns) = columns(names) else { return false };
    let is_told_apart = groups == names.len() || columns.iter().any(Column::is_distinct);
    is_told_apart && (groups > 2 || columns.iter().any(|column| column.has_signs))
}

/// Puts names in the order of their counter, with those that its gaps leave out, or else in the order of their numbers.
/// `others` are the numbers of the darks and flats, which may be counted along with them.
pub fn ordered(names: Vec<String>, others: &BTreeSet<u64>, notes: &mut Notes) -> Vec<String> {
    let names = in_order(names);
    let Some(columns) = columns(&names) else { return names };
    let count = names.len() as u64;
    let is_counter = |step: u64, steps: u64| {
        columns.len() == 1 || (step == 1 && steps <= count + count / FILES_PER_GAP + others.len() as u64)
    };
    let counters = columns.iter().filter_map(|column| Some((column, column.steps()?, column.digits.clone()?)));
    let counters: Vec<_> = counters.filter(|&(_, (step, steps), _)| is_counter(step, steps)).collect();
    // The likeliest has the fewest gaps, then the most digits, and then comes last.
    let likeliest = counters.iter().max_by_key(|(_, (_, steps), digits)| (std::cmp::Reverse(*steps), digits.len()));
    let Some((counter, (step, steps), digits)) = likeliest.cloned() else {
        let mut order = Vec::from_iter(0..names.len());
        let numbers = |index: usize| columns.iter().map(move |column| column.values[index]);
        order.sort_by(|&a, &b| numbers(a).partial_cmp(numbers(b)).unwrap_or(std::cmp::Ordering::Equal));
        return order.into_iter().map(|index| names[index].clone()).collect();
    };
    let with = |number: &str| format!("{}{number}{}", &names[0][..digits.start], &names[0][digits.end..]);
    if counters.iter().any(|(other, ..)| other.order() != counter.order()) {
        let marked = with(&"#".repeat(digits.len()));
        notes.warn(format!(
            "Two counters in the names disagree on the order: the files are sorted by the # in {marked}"
        ));
    }
    let mut present: BTreeMap<u64, &String> = counter.values.iter().map(|&value| value as u64).zip(&names).collect();
    let has_one_counter = present.keys().all(|number| !others.contains(number));
    let first = present.keys().next().copied().unwrap_or_default();
    let name = |number: u64| match present.remove(&number) {
        Some(name) => Some(name.clone()),
        None if has_one_counter && others.contains(&number) => None,
        None => Some(with(&format!("{number:0width$}", width = digits.len()))),
    };
    (0..=steps).map(|index| first + index * step).filter_map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(names: &str, others: &[u64]) -> String {
        let names = names.split(' ').rev().map(str::to_owned).collect();
        ordered(names, &others.iter().copied().collect(), &mut Notes::default()).join(" ")
    }

    #[test]
    fn names_go_in_the_order_of_their_counter_or_their_numbers() {
        for names in [
            "a_9.t a_10.t a_11.t",
            "a-8.t a-9.t a-10.t",
            "a_-01.t a_-02.t a_-03.t",
            "a_2.9.t a_2.10.t a_2.11.t",
            "a_-10.t a_-5.t a_0.t a_5.t",
            "a-10.5.t a-10.25.t a-2.t a+0.5.t a+3.t",
            "a_000_000_00.t a_001_500_01.t a_000_750_02.t a_002_250_03.t",
            "a_00_90.5.t a_01_0.t a_02_45.t",
            "a_0_1700000001.t a_1_1700000002.t a_2_1700000004.t",
        ] {
            assert_eq!(sorted(names, &[]), names);
        }
    }

    #[test]
    fn a_gap_is_a_missing_file_unless_a_flat_has_its_number() {
        assert_eq!(sorted("a_02.t a_03.t a_06.t", &[0, 1, 4]), "a_02.t a_03.t a_05.t a_06.t");
        assert_eq!(sorted("a_00.t a_01.t a_03.t", &[0, 1, 2]), "a_00.t a_01.t a_02.t a_03.t");
    }
}
