//! A text file of moves.

use std::path::Path;

use super::Move;
use crate::text;

const LARGEST_FILE: u64 = 16 << 20;

pub(super) fn read(path: &Path) -> Result<Move, String> {
    parse(&text::read(path, LARGEST_FILE, "not a text file of moves")?)
}

fn parse(bytes: &[u8]) -> Result<Move, String> {
    let mut moves = Move { horizontal: Vec::new(), vertical: Vec::new() };
    for (number, line) in (1..).zip(text::decode(bytes, text::follows_hash)?.lines()) {
        let content = line.split('#').next().unwrap_or_default().trim();
        let words = content.split(|c: char| c.is_whitespace() || c == ',' || c == ';').filter(|word| !word.is_empty());
        let values: Vec<_> = words.map(|word| word.parse::<f64>().ok().filter(|value| value.is_finite())).collect();
        match values[..] {
            [] => {}
            [Some(across), Some(down)] => {
                moves.horizontal.push(across);
                moves.vertical.push(down);
            }
            _ => {
                let shown: String = content.chars().take(60).collect();
                return Err(format!(
                    "line {number}, {shown:?}, is not two numbers with decimal points; a heading needs a `#`"
                ));
            }
        }
    }
    Ok(moves)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_files_as_people_save_them_or_names_the_line() {
        for bytes in [&b"1.5 -2\n0 3e-1"[..], b"\xEF\xBB\xBF# x, y\r\n1.5,-2\r\n\r\n0;\t.3 \r\n"] {
            let moves = parse(bytes).unwrap();
            assert_eq!([moves.horizontal, moves.vertical], [[1.5, 0.0], [-2.0, 0.3]]);
        }
        for text in ["1 2\n1,5 2,5", "1 2\nnan 0", "\nx y"] {
            assert!(parse(text.as_bytes()).is_err_and(|problem| problem.contains("line 2")), "{text}");
        }
    }
}
