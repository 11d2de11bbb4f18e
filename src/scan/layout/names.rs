//! Tells projections, flats and darks apart by the names of their files, and puts them in order.

use std::collections::BTreeMap;

const DARK_WORDS: [&str; 5] = ["dar", "drk", "df", "dk", "darkend"];
const FLAT_WORDS: [&str; 8] = ["ref", "refs", "refhst", "ff", "ob", "bkg", "bak", "openbeam"];
const PROJECTION_WORDS: [&str; 6] = ["proj", "tomo", "raw", "radio", "sample", "img"];

/// Names by what they show.
pub struct Roles {
    /// In order, with the names that gaps in their numbers leave out.
    pub projections: Vec<String>,
    /// The darks and the flats.
    pub fields: [Vec<String>; 2],
}

/// Whether a name ends like a TIFF file's.
pub fn is_tiff_name(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, end)| ["tif", "tiff"].contains(&end.to_lowercase().as_str()))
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

/// In order, with the names that are missing from an evenly numbered series.
pub fn completed(names: Vec<String>) -> Vec<String> {
    let names = in_order(names);
    let Some([before, digits, after]) = names.first().map(|name| split(name)) else { return names };
    let number = |name: &String| match split(name) {
        [start, digits, end] if [start, end] == [before, after] => digits.parse::<u64>().ok(),
        _ => None,
    };
    let Some(numbers) = names.iter().map(number).collect::<Option<Vec<u64>>>() else { return names };
    let (first, last) = (numbers[0], numbers[numbers.len() - 1]);
    let step = numbers.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).min().unwrap_or(0);
    // Numbers such as times or angles have no regular step.
    if step == 0
        || numbers.iter().any(|number| (number - first) % step != 0)
        || (last - first) / step > 4 * numbers.len() as u64
    {
        return names;
    }
    let name = |number: u64| match numbers.binary_search(&number) {
        Ok(index) => names[index].clone(),
        Err(_) => format!("{before}{number:0width$}{after}", width = digits.len()),
    };
    (first..=last).step_by(step as usize).map(name).collect()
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
    let text = format!("{folder}{}", &file[shared..]).to_lowercase();
    text.split(|c: char| !c.is_alphabetic()).map(str::to_owned).collect()
}

/// 0 for darks and 1 for flats.
fn field_of(words: &[String]) -> Option<usize> {
    let field = |word: &String| {
        let starts = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
        if starts(&["dark"]) || word.ends_with("drk") || DARK_WORDS.contains(&word.as_str()) {
            return Some(0);
        }
        (starts(&["flat", "white", "bright"]) || word.ends_with("bak") || FLAT_WORDS.contains(&word.as_str()))
            .then_some(1)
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
    let plain: Vec<&String> = series.keys().filter(|key| role(key).is_none()).collect();
    let fits = |name: &&String| pattern.is_none_or(|pattern| !name.contains('/') && matches(pattern, name));
    let mut chosen: Vec<&String> =
        plain.iter().copied().filter(|key| series[*key].iter().any(|name| fits(&name))).collect();
    if pattern.is_some() && chosen.is_empty() {
        // Whatever is asked for by name is wanted.
        chosen = series.keys().filter(|key| series[*key].iter().any(|name| fits(&name))).collect();
    }
    // The counter need not be the last number, as in `scan_0007_ch1.tif`, and then each file stands alone.
    let are_one_series = |keys: &[&String]| {
        let letters = |key: &str| key.replace(|c: char| c.is_ascii_digit(), "");
        keys.len() > 2 && keys.iter().all(|key| series[*key].len() == 1 && letters(key) == letters(keys[0]))
    };
    if pattern.is_none() && chosen.len() > 1 && !are_one_series(&chosen) {
        let named = |key: &&String| {
            words(key, shared).iter().any(|word| PROJECTION_WORDS.iter().any(|start| word.starts_with(start)))
        };
        chosen.retain(named);
    }
    if chosen.is_empty() || (pattern.is_none() && chosen.len() > 1 && !are_one_series(&chosen)) {
        return Err(plain.into_iter().cloned().collect());
    }
    // Where scans share a folder, darks and flats go with the one whose name is most like theirs.
    let likeness = |key: &str, others: &[&String]| others.iter().map(|other| shared_words(key, other)).max();
    let field = |index| {
        let own = |key: &&String| {
            role(key) == Some(index) && !chosen.contains(key) && likeness(key, &chosen) >= likeness(key, &plain)
        };
        in_order(series.keys().filter(own).flat_map(|key| series[key].clone()).collect())
    };
    let projections = chosen.iter().flat_map(|key| series[*key].iter().filter(fits)).cloned().collect();
    Ok(Roles { projections: completed(projections), fields: [0, 1].map(field) })
}
