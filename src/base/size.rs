//! Amounts of memory as people write them.

pub const MIB: usize = 1 << 20;
pub const GIB: usize = 1 << 30;

/// Reads a decimal with an optional K, M, G or T, which are powers of 1024.
pub fn parse(text: &str) -> Result<usize, String> {
    let upper = text.trim().to_uppercase();
    let amount = upper.strip_suffix("IB").or(upper.strip_suffix('B')).unwrap_or(&upper);
    let power = amount.chars().last().and_then(|unit| "KMGT".find(unit)).map_or(0, |index| index + 1);
    match amount[..amount.len() - power.min(1)].trim().parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok((number * 1024f64.powi(power as i32)).ceil() as usize),
        _ => Err("write an amount such as 512M or 1.5G".to_owned()),
    }
}

/// Rounds up, so that an amount which is asked for suffices.
pub fn show(bytes: usize) -> String {
    match bytes {
        GIB.. => format!("{:.2} GiB", (bytes as f64 / GIB as f64 * 100.0).ceil() / 100.0),
        MIB.. => format!("{} MiB", bytes.div_ceil(MIB)),
        _ => format!("{} KiB", bytes.div_ceil(1024)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_it_shows_and_what_httomo_takes() {
        for (text, bytes) in [("0", 0), ("100", 100), ("2k", 2048), ("1.5G", 3 * GIB / 2), ("256 MiB", 256 * MIB)] {
            assert_eq!(parse(text), Ok(bytes));
            assert!(parse(&show(bytes + 1)).unwrap() > bytes);
        }
        for text in ["", "G", "-1M", "lots", "inf", "3µ"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
