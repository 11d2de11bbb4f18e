//! The angles in a text: a bare list, a column of a table, or a field on the lines of an instrument's log.

use std::collections::BTreeMap;

/// The starts of words that name the angle. Each group is likelier to be meant than the next.
const ANGLE_WORDS: [&[&str]; 2] = [&["angle", "theta"], &["rot", "omega", "tilt", "deg", "radian"]];
/// Words that make a name mean something other than the angle itself.
const OTHER_WORDS: [&str; 9] = ["index", "idx", "id", "no", "number", "count", "step", "speed", "range"];

/// The angles, and their units if the text gives them.
type Angles = (Vec<f64>, Option<String>);
/// A line's number and its text, without any comment.
type Line<'a> = (usize, &'a str);

/// An error completes "cannot read the angles in FILE: ".
pub fn angles(text: &str) -> Result<Angles, String> {
    let uncommented =
        (1..).zip(text.lines()).map(|(number, line)| (number, line.split('#').next().unwrap_or_default()));
    let lines: Vec<Line<'_>> = uncommented.filter(|(_, line)| !words(line).is_empty()).collect();
    let numbers = |&(number, line): &Line<'_>| words(line).into_iter().map(|word| parse(word, number)).collect();
    match lines.iter().map(numbers).collect::<Result<Vec<Vec<f64>>, _>>() {
        Ok(rows) => {
            // NumPy writes a heading as a comment.
            let before = lines.first().and_then(|&(number, _)| text.lines().nth(number.checked_sub(2)?));
            let heading = before.and_then(|line| line.trim_start().strip_prefix('#'));
            let named = heading.and_then(|heading| under_heading(heading, &lines));
            let is_counted = lines.iter().all(|(_, line)| words(line)[0].parse::<u64>().is_ok());
            // A comment may be any sentence, so one that does not fit the rows is no error.
            named.and_then(Result::ok).map_or_else(|| Ok((without_heading(&rows, is_counted)?, None)), Ok)
        }
        Err(error) => {
            let in_table = || (0..lines.len()).find_map(|index| under_heading(lines[index].1, &lines[index + 1..]));
            in_log(&lines).or_else(in_table).unwrap_or(Err(error))
        }
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty()).collect()
}

fn parse(word: &str, line: usize) -> Result<f64, String> {
    word.replace(',', ".").parse().map_err(|_| format!("'{word:.40}' in line {line} is not an angle"))
}

fn alphabetic_words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty())
}

fn means_other(name: &str) -> bool {
    alphabetic_words(name).any(|word| OTHER_WORDS.contains(&word))
}

/// The units in a name such as `Angle (rad)`.
fn units_in(name: &str) -> Option<String> {
    let known = ["deg", "degs", "degree", "degrees", "rad", "rads", "radian", "radians"];
    alphabetic_words(&name.to_lowercase()).find(|word| known.contains(word)).map(str::to_owned)
}

/// Rows of numbers are a table if their first column counts them, and otherwise a list with several angles to a line.
fn without_heading(rows: &[Vec<f64>], is_counted: bool) -> Result<Vec<f64>, String> {
    let (all, width) = (rows.concat(), rows.first().map_or(0, Vec::len));
    let rises_by = |column: usize, step: f64| rows.windows(2).all(|pair| pair[1][column] - pair[0][column] == step);
    let is_even =
        all.windows(3).all(|run| run[1] != run[0] && ((run[2] - run[1]) / (run[1] - run[0]) - 1.0).abs() < 0.1);
    if width < 2
        || rows.len() < 3
        || rows.iter().any(|row| row.len() != width)
        || !(is_counted && rises_by(0, 1.0))
        || is_even
    {
        return Ok(all);
    }
    match (1..width).filter(|&column| !rises_by(column, 0.0)).collect::<Vec<_>>()[..] {
        [column] => Ok(rows.iter().map(|row| row[column]).collect()),
        _ => Err(format!("it has {width} columns. Add a heading that calls one of them `angle`")),
    }
}

/// The cells of a line. Without a separator, they are divided by spaces, and units in brackets stay with their names.
fn cells(line: &str, separator: Option<char>) -> Vec<String> {
    let unquoted = |cell: &str| cell.trim().trim_matches('"').to_owned();
    let Some(separator) = separator else {
        return line.replace(" (", "(").replace(" [", "[").split_whitespace().map(unquoted).collect();
    };
    let mut is_quoted = false;
    let divides = |letter: char| {
        is_quoted ^= letter == '"';
        letter == separator && !is_quoted
    };
    line.trim_end_matches([separator, ' ']).split(divides).map(unquoted).collect()
}

/// None unless `heading` names an angle, and has a name for each cell of the first row.
fn under_heading(heading: &str, rows: &[Line<'_>]) -> Option<Result<Angles, String>> {
    let separator = [';', '\t', ','].into_iter().find(|&separator| heading.contains(separator));
    let (names, first) = (cells(heading, separator), cells(rows.first()?.1, separator));
    // The name of a lone column may have spaces, unless each of its words could head a part of `0,5`.
    let is_one_name = first.len() == 1 && separator.is_none() && words(&first[0]).len() != names.len();
    let names = if is_one_name { vec![heading.trim().to_owned()] } else { names };
    if names.len() != first.len() || names.iter().any(|name| name.parse::<f64>().is_ok()) {
        return None;
    }
    let named = |starts: &&[&str]| {
        let is_angle = |name: &str| {
            !means_other(name) && alphabetic_words(name).any(|word| starts.iter().any(|start| word.starts_with(start)))
        };
        let columns = (0..names.len())
            .filter(|&column| is_angle(&names[column].to_lowercase()) && parse(&first[column], 0).is_ok());
        Some(columns.collect::<Vec<_>>()).filter(|columns| !columns.is_empty())
    };
    let columns = ANGLE_WORDS.iter().find_map(named)?;
    if let [one, other, ..] = columns[..] {
        return Some(Err(format!(
            "both '{:.40}' and '{:.40}' might be the angle. Rename one",
            names[one], names[other]
        )));
    }
    let value = |&(number, line): &Line<'_>| match &cells(line, separator)[..] {
        row if row.len() == names.len() => parse(&row[columns[0]], number),
        row => Err(format!("line {number} has {} columns, and the heading {}", row.len(), names.len())),
    };
    Some(rows.iter().map(value).collect::<Result<_, _>>().map(|values| (values, units_in(&names[columns[0]]))))
}

/// A field such as `angle: 1.5` on a line of a log.
struct Field {
    /// Its name with the word before it, which tells the lines of projections from those of settings or flats.
    label: String,
    value: Result<f64, String>,
    units: Option<String>,
}

fn field(&(number, line): &Line<'_>) -> Option<Field> {
    let line = line.to_lowercase();
    let mut starts = ANGLE_WORDS[0].iter().flat_map(|word| line.match_indices(word));
    starts.find_map(|(start, _)| {
        let (name, rest) = line[start..]
            .split_once([':', '='])
            .filter(|(name, _)| !name.contains([',', ';', '\t']) && !means_other(name))?;
        // On a line whose commas all lie between digits, they are decimal commas.
        let is_decimal =
            line.split(',').skip(1).all(|part| part.starts_with(|it: char| it.is_ascii_digit())) && !rest.contains('.');
        let mut after =
            rest.split(|it| " \t;".contains(it) || (it == ',' && !is_decimal)).filter(|word| !word.is_empty());
        let value = parse(after.next()?.trim_end_matches('°'), number);
        let before = alphabetic_words(&line[..start]).rfind(|word| !["am", "pm"].contains(word)).unwrap_or_default();
        let units = units_in(name).or_else(|| units_in(after.next()?));
        Some(Field { label: format!("{before} {name}"), value, units })
    })
}

/// Takes the commonest label, and None if none is repeated, since a table may have a few such fields above it.
fn in_log(lines: &[Line<'_>]) -> Option<Result<Angles, String>> {
    let mut labelled: BTreeMap<String, Vec<Field>> = BTreeMap::new();
    for field in lines.iter().filter_map(field) {
        labelled.entry(field.label.clone()).or_default().push(field);
    }
    let fields = labelled.into_values().max_by_key(Vec::len).filter(|fields| fields.len() > 1)?;
    let units = fields[0].units.clone();
    Some(fields.into_iter().map(|field| field.value).collect::<Result<_, _>>().map(|values| (values, units)))
}

#[cfg(test)]
mod tests {
    use super::angles;

    #[test]
    fn lists_tables_and_logs_give_the_same_angles() {
        for text in [
            "0\n1.5\n3\n4.5",
            "# in degrees\n0, 1.5\n3, 4.5,",
            "Rotation angle\n0\n1.5\n3\n4.5",
            "angle_index,rotation\n0,0\n1,1.5\n2,3\n3,4.5",
            "angle_no=0 angle=0\nangle_no=1 angle=1,5\nangle_no=2 angle=3\nangle_no=3 angle=4,5",
            "1 0 7\n2 1.5 7\n3 3 7\n4 4.5 7",
            "# time angle\n9.1 0\n9.3 1.5\n9.4 3\n9.8 4.5",
            "Scan 12\nStart angle: 0\nfile\tTheta\tRotation speed\na 1.tif\t0\t2\nb\t1.5\t2\nc\t3\t2\nd\t4.5\t2",
            "\"frame\";\"Angle\"\n0;0\n1;1,5\n2;3\n3;4,5\n;",
            "name,angle,\n\"a,b\",0,\nc,\"1,5\",\nd,3,\ne,4.5,",
            "Start angle: 9\n11:59 AM Flat 0 angle=7\n11:59 AM View 0 angle=0\n11:59 AM View 1 angle=1.5\n\
             12:00 PM View 2 angle=3\n12:00 PM View 3 angle=4.5",
        ] {
            assert_eq!(angles(text), Ok((vec![0.0, 1.5, 3.0, 4.5], None)), "{text}");
        }
        assert_eq!(angles("0.0 998.2\n1.0 1001.4\n2.0 999.1").unwrap().0.len(), 6);
        assert_eq!(angles("# index angle\n0,0\n1,2\n2,4").unwrap().0, [0.0, 2.0, 4.0]);
        assert_eq!(angles("0 0.5\n1 1.5\n2 2.5").unwrap().0.len(), 6);
    }

    #[test]
    fn units_are_taken_from_the_heading_or_the_field() {
        for text in
            ["frame angle (rad)\n0 0\n1 2", "angle_rad\n0\n2", "# theta (rad)\n0\n2", "a,angle: 0 rad\na,angle: 2 rad"]
        {
            assert_eq!(angles(text), Ok((vec![0.0, 2.0], Some("rad".to_owned()))), "{text}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for (text, words) in [
            ("0\n1\nx2", "'x2' in line 3"),
            ("frame,angle\n0,0\n1,\n2,3", "line 3 has 1 columns"),
            ("frame angle\n0 0\n1 n/a", "'n/a' in line 3"),
            ("0 5 0\n1 6.5 2\n2 7 4", "Add a heading"),
            ("angle_set,angle_read\n0,0.1\n1,1.1", "Rename one"),
            ("view angle: 0\nview angle: ?\nview angle: 2", "'?' in line 2"),
        ] {
            assert!(angles(text).is_err_and(|error| error.contains(words)), "{text}: {:?}", angles(text));
        }
    }
}
