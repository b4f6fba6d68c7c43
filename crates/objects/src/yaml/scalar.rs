//! What an unquoted scalar means to kubectl, which follows YAML 1.1 with Go's spellings of numbers.

use serde_json::{Number, Value};

/// The value of an unquoted scalar. There is none for infinity and NaN, which JSON cannot hold.
pub(super) fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if [".inf", ".Inf", ".INF"].contains(&unsigned(text)) => return None,
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Number> {
    let is_digit = |c: char| c.is_ascii_digit();
    // After a leading point an underscore must stand between digits. In other numbers it may stand anywhere.
    let between_digits = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    let may_be_one = match text.chars().next()? {
        '.' => text.match_indices('_').all(between_digits),
        first => is_digit(first) || ['+', '-'].contains(&first),
    };
    let bare = may_be_one.then(|| text.replace('_', ""))?;
    integer(&bare).or_else(|| float(bare.parse().ok()?))
}

fn integer(text: &str) -> Option<Number> {
    let magnitude = unsigned(text).to_ascii_lowercase();
    let (radix, digits) = match magnitude.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ if magnitude.starts_with('0') => (8, magnitude.as_str()),
        _ => (10, magnitude.as_str()),
    };
    // Only a binary number may have its sign after the prefix.
    if digits.starts_with(['+', '-']) && !text.starts_with("0b") {
        return None;
    }
    let value = i128::from_str_radix(digits, radix).ok()? * if text.starts_with('-') { -1 } else { 1 };
    Number::from_i128(value).filter(|number| number.is_i64() || !text.starts_with('+'))
}

/// kubectl sends `1.0` and `1e3` as integers. What overflows, as `8e12345` does, is no number.
fn float(value: f64) -> Option<Number> {
    value.to_string().parse::<i64>().map_or_else(|_| Number::from_f64(value), |integer| Some(integer.into()))
}
