//! Groups the names of image files into series, and tells projections, flats and darks apart by their words.

use std::collections::BTreeMap;

use super::counters::{are_one_series, in_order};

const DARK_WORDS: [&str; 6] = ["dar", "drk", "df", "dk", "darkend", "dc"];
const FLAT_WORDS: [&str; 8] = ["ref", "refs", "refhst", "ff", "ob", "bkg", "bak", "openbeam"];
const PROJECTION_WORDS: [&str; 6] = ["proj", "tomo", "raw", "radio", "sample", "img"];
/// Parts of words that mark images which were made from a scan.
const DERIVED_WORDS: [&str; 6] = ["correct", "flatcorr", "darkcorr", "normali", "recon", "processed"];
/// The same for folders only, since a sample may be a slice.
const DERIVED_FOLDER_WORDS: [&str; 2] = ["slice", "sino"];
/// The starts of words that mark darks, and flats.
const FIELD_STARTS: [&[&str]; 2] = [&["dark"], &["flat", "white", "bright"]];
/// The starts of words that add nothing to `dark` or `flat`.
const PLAIN_WORDS: [&str; 16] = [
    "before", "after", "pre", "post", "start", "begin", "end", "field", "image", "img", "frame", "current", "beam",
    "open", "data", "raw",
];
/// A reconstruction has fewer files than this for each projection.
const MOST_SLICES_PER_VIEW: usize = 4;
/// A mark for darks that is as likely to be a sample's initials.
const DOUBTFUL_WORD: &str = "dc";

/// Names by what they show.
pub struct Roles {
    pub projections: Vec<String>,
    /// The series that are named like darks, and like flats.
    pub fields: [Vec<Series>; 2],
}

/// Files whose names differ in their last number only.
#[derive(Clone)]
pub struct Series {
    pub pattern: String,
    /// In order.
    pub names: Vec<String>,
    /// Whether its name says more than its role, as `white_oak` does, so that only its pixels can tell.
    pub is_doubtful: bool,
    /// Whether its name says that it was made from the scan, as `flat_corrected` does.
    pub is_derived: bool,
}

/// Whether a name fits a pattern in which `*` is any text and `?` any character.
pub fn matches(pattern: &str, name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // Which lengths of the name the pattern so far can stand for.
    let mut reached: Vec<bool> = (0..=name.len()).map(|len| len == 0).collect();
    for wanted in pattern.chars() {
        let first = reached.iter().position(|&reached| reached).unwrap_or(usize::MAX);
        let step = |len: usize| len > 0 && reached[len - 1] && (wanted == '?' || wanted == name[len - 1]);
        reached = (0..=name.len()).map(|len| if wanted == '*' { len >= first } else { step(len) }).collect();
    }
    reached[name.len()]
}

/// What comes before the last number of a file's name, the number, and what follows it.
fn split(name: &str) -> [&str; 3] {
    let file = name.rfind('/').map_or(0, |slash| slash + 1);
    let Some(last) = name[file..].rfind(|c: char| c.is_ascii_digit()) else { return [name, "", ""] };
    let (numbered, after) = name.split_at(file + last + 1);
    let before = numbered.trim_end_matches(|c: char| c.is_ascii_digit());
    [before, &numbered[before.len()..], after]
}

fn shared_start(a: &str, b: &str) -> usize {
    a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

/// The length of the start of `other` that `name` shares, short of any word that it would cut.
fn shared_words(name: &str, other: &str) -> usize {
    let (shared, rest) = other.split_at(shared_start(name, other));
    if rest.starts_with(char::is_alphabetic) { shared.trim_end_matches(char::is_alphabetic) } else { shared }.len()
}

fn file_of(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// The words of a name, without the start that all files share, which is the sample's name.
fn words(name: &str, shared: usize) -> Vec<String> {
    let (folder, file) = name.split_at(name.len() - file_of(name).len());
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let text = format!("{folder}{}", stem.get(shared..).unwrap_or_default()).to_lowercase();
    let text = ["open_beam", "open-beam", "open beam"].iter().fold(text, |text, two| text.replace(two, "openbeam"));
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Whether a path says that its image was made from a scan. `shared` is as for [`words`].
pub fn is_derived(name: &str, shared: usize) -> bool {
    let folder = name[..name.len() - file_of(name).len()].to_lowercase();
    DERIVED_FOLDER_WORDS.iter().any(|part| folder.contains(part))
        || words(name, shared)
            .iter()
            .any(|word| !word.starts_with("un") && DERIVED_WORDS.iter().any(|part| word.contains(part)))
}

fn starts_with_any(word: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| word.starts_with(start))
}

/// Whether a name that marks darks or flats has a word which the projections' names lack, and which might be a sample's.
fn is_doubtful(words: &[String], of_projections: &[String]) -> bool {
    let is_plain = |rest: &str| ["", "s"].contains(&rest) || starts_with_any(rest, &PLAIN_WORDS);
    let is_explained = |word: &String| {
        let mut marks = FIELD_STARTS.into_iter().flatten().chain(&DARK_WORDS).chain(&FLAT_WORDS);
        is_plain(word)
            || marks.any(|mark| word.strip_prefix(mark).is_some_and(is_plain))
            || of_projections.contains(word)
    };
    words.iter().any(|word| word == DOUBTFUL_WORD || !is_explained(word))
}

/// 0 for darks and 1 for flats.
fn field_of(words: &[String]) -> Option<usize> {
    let field = |word: &String| {
        let starts = |starts: &[&str]| starts_with_any(word, starts);
        if starts(FIELD_STARTS[0]) || word.ends_with("drk") || DARK_WORDS.contains(&word.as_str()) {
            return Some(0);
        }
        (starts(FIELD_STARTS[1]) || word.ends_with("bak") || FLAT_WORDS.contains(&word.as_str())).then_some(1)
    };
    words.iter().rev().find_map(field)
}

/// Sorts relative paths by their roles. The projections are those that fit `pattern`, if there is
/// one. Otherwise they must be clear, and the error lists a pattern for each candidate.
pub fn sort(names: &[String], pattern: Option<&str>) -> Result<Roles, Vec<String>> {
    let mut series: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for name in names {
        let [before, digits, after] = split(name);
        series
            .entry(format!("{before}{}{after}", if digits.is_empty() { "" } else { "*" }))
            .or_default()
            .push(name.clone());
    }
    let first = series.keys().next().map_or("", |key| file_of(key));
    let shared = series.keys().map(|key| shared_start(first, file_of(key))).min().unwrap_or(0);
    let shared = first[..shared].trim_end_matches(char::is_alphabetic).len();
    let role = |key: &str| field_of(&words(key, shared));
    let has_word = |key: &str, starts: &[&str]| words(key, shared).iter().any(|word| starts_with_any(word, starts));
    let mut plain: Vec<&String> = series.keys().filter(|key| role(key).is_none()).collect();
    if plain.iter().all(|key| is_derived(key, shared)) {
        // The sample may be called `white_oak`. Its series is then longer than any of flats.
        let is_longest = |key: &&String| {
            let weight = |other: &str| if role(other).is_some() { 1 } else { MOST_SLICES_PER_VIEW };
            series.iter().all(|(other, names)| other == *key || names.len() < weight(other) * series[*key].len())
        };
        let is_original = |key: &&String| role(key).is_some() && !is_derived(key, shared);
        plain.extend(
            series.keys().filter(is_original).filter(|key| is_doubtful(&words(key, shared), &[])).filter(is_longest),
        );
    }
    let fits = |name: &&String| pattern.is_none_or(|pattern| !name.contains('/') && matches(pattern, name));
    let mut chosen: Vec<&String> =
        plain.iter().copied().filter(|key| series[*key].iter().any(|name| fits(&name))).collect();
    if pattern.is_some() && chosen.is_empty() {
        // Whatever is asked for by name is wanted.
        chosen = series.keys().filter(|key| series[*key].iter().any(|name| fits(&name))).collect();
    }
    let names_of =
        |keys: &[&String]| Vec::from_iter(keys.iter().flat_map(|key| series[*key].iter().filter(fits)).cloned());
    let is_clear =
        |keys: &[&String]| pattern.is_some() || keys.len() < 2 || are_one_series(&names_of(keys), keys.len());
    let narrowed = |needs_word: bool, is_original: bool| {
        let is_kept = |key: &&String| {
            (!needs_word || has_word(key, &PROJECTION_WORDS)) && !(is_original && is_derived(key, shared))
        };
        Vec::from_iter(chosen.iter().copied().filter(is_kept))
    };
    let tries = [narrowed(false, false), narrowed(true, true), narrowed(false, true), narrowed(true, false)];
    let Some(chosen) = tries.into_iter().find(|keys| !keys.is_empty() && is_clear(keys)) else {
        return Err(plain.into_iter().cloned().collect());
    };
    // Where scans share a folder, darks and flats go with the one whose name is most like theirs.
    let likeness = |key: &str, others: &[&String]| others.iter().map(|other| shared_words(key, other)).max();
    let of_projections = words(chosen[0], shared);
    let field = |index| {
        let own = |key: &&String| {
            role(key) == Some(index) && !chosen.contains(key) && likeness(key, &chosen) >= likeness(key, &plain)
        };
        let describe = |key: &String| Series {
            pattern: key.clone(),
            names: in_order(series[key].clone()),
            is_derived: is_derived(key, shared) && !is_derived(chosen[0], shared),
            is_doubtful: is_doubtful(&words(key, shared), &of_projections),
        };
        series.keys().filter(own).map(describe).collect()
    };
    Ok(Roles { projections: names_of(&chosen), fields: [0, 1].map(field) })
}
