//! Durations as Go and Prometheus write them.

use std::{fmt, str::FromStr, time::Duration};

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;

/// A duration in Go's notation, such as `1m30s`. It is displayed as Go would, and is never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct GoDuration(u64);

/// Text that is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration: write numbers with the units h, m, s or ms, such as 30s or 1h30m")]
pub struct InvalidDuration(String);

impl FromStr for GoDuration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        nanoseconds(text).map(Self).ok_or_else(|| InvalidDuration(text.to_owned()))
    }
}

impl From<GoDuration> for Duration {
    fn from(duration: GoDuration) -> Self {
        Self::from_nanos(duration.0)
    }
}

impl From<Duration> for GoDuration {
    fn from(duration: Duration) -> Self {
        Self(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimal = |amount: u64, unit: u64| {
            let text = format!("{}.{:0digits$}", amount / unit, amount % unit, digits = unit.ilog10() as usize);
            text.trim_end_matches('0').trim_end_matches('.').to_owned()
        };
        match self.0 {
            0 => write!(f, "0s"),
            n @ ..MICROSECOND => write!(f, "{n}ns"),
            n @ ..MILLISECOND => write!(f, "{}µs", decimal(n, MICROSECOND)),
            n @ ..SECOND => write!(f, "{}ms", decimal(n, MILLISECOND)),
            n @ ..MINUTE => write!(f, "{}s", decimal(n, SECOND)),
            n @ ..HOUR => write!(f, "{}m{}s", n / MINUTE, decimal(n % MINUTE, SECOND)),
            n => write!(f, "{}h{}m{}s", n / HOUR, n % HOUR / MINUTE, decimal(n % MINUTE, SECOND)),
        }
    }
}

fn nanoseconds(text: &str) -> Option<u64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    if text == "0" {
        return Some(0);
    }
    let mut total: u128 = 0;
    for (number, unit) in terms(text)? {
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => MICROSECOND,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
        total = total.checked_add(digits.checked_mul(unit.into())? / scale)?;
    }
    // Go counts nanoseconds in an i64.
    i64::try_from(total).ok()?.try_into().ok()
}

/// Splits `1h30m` into numbers and units. Empty text has no terms.
fn terms(mut rest: &str) -> Option<Vec<(&str, &str)>> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut terms = Vec::new();
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, after) = after.split_at(after.find(numeric).unwrap_or(after.len()));
        terms.push((number, unit));
        rest = after;
    }
    (!terms.is_empty()).then_some(terms)
}

/// Whether Prometheus accepts the text: whole numbers only, with units from the longest to the shortest.
pub fn is_prometheus_duration(text: &str) -> bool {
    let mut units = ["y", "w", "d", "h", "m", "s", "ms"].into_iter();
    text == "0"
        || terms(text).is_some_and(|terms| {
            terms.iter().all(|(number, unit)| number.parse::<u32>().is_ok() && units.any(|next| next == *unit))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("0", "0s")]
    #[case("1m", "1m0s")]
    #[case("90s", "1m30s")]
    #[case("1.5h", "1h30m0s")]
    #[case(".25s", "250ms")]
    #[case("10s500ms", "10.5s")]
    #[case("1500us", "1.5ms")]
    #[case("+100s", "1m40s")]
    fn durations_are_written_as_go_writes_them(#[case] text: &str, #[case] written: &str) {
        assert_eq!(text.parse::<GoDuration>().unwrap().to_string(), written);
    }

    #[rstest]
    fn other_text_is_refused(
        #[values("", "banana", "30", "s", "1d", "-1s", "1 s", "1.2.3s", ".s", "3000000h", "1ş")] text: &str,
    ) {
        assert_eq!(text.parse::<GoDuration>(), Err(InvalidDuration(text.to_owned())));
    }

    #[test]
    fn prometheus_takes_whole_numbers_in_falling_units() {
        assert!(["30s", "1d", "1h30m", "1s500ms"].into_iter().all(is_prometheus_duration));
        assert!(!["", "30", "1.5s", "500us", "30m1h", "1s1s"].into_iter().any(is_prometheus_duration));
    }
}
