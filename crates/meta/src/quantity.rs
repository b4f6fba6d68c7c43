//! Kubernetes resource quantities, compared by amount.

use std::str::FromStr;

/// An amount such as `500m` or `1.5Gi`. Two spellings of one amount are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    billionths: i128,
}

/// Text that is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity, such as 500m, 2 or 1.5Gi")]
pub struct InvalidQuantity(String);

impl Quantity {
    /// No amount.
    pub const ZERO: Self = Self { billionths: 0 };

    /// The amount, as near as a float gets.
    #[expect(clippy::cast_precision_loss, reason = "it says so")]
    pub fn as_f64(self) -> f64 {
        self.billionths as f64 / 1e9
    }
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        billionths(text).map(|billionths| Self { billionths }).ok_or_else(|| InvalidQuantity(text.to_owned()))
    }
}

fn billionths(text: &str) -> Option<i128> {
    let (sign, text) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;

    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().zip(1..).find(|(name, _)| **name == suffix);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().zip(-3..).find(|(name, _)| **name == suffix);
    let (amount, exponent): (u128, i32) = match (binary, decimal) {
        (Some((_, power)), _) => (digits.checked_mul(1024_u128.pow(power))?, 0),
        (_, Some((_, power))) => (digits, 3 * power),
        _ => (digits, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
    };
    let shift = exponent + 9 - i32::try_from(fraction.len()).ok()?;
    let scale = 10_u128.checked_pow(shift.unsigned_abs())?;
    // The server rounds anything finer than a billionth up.
    let amount = if shift >= 0 { amount.checked_mul(scale)? } else { amount.div_ceil(scale) };
    Some(sign * i128::try_from(amount).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("0.5", "500m")]
    #[case("1000m", "1")]
    #[case("1024Mi", "1Gi")]
    #[case("1.5Gi", "1536Mi")]
    #[case("1e3", "1k")]
    #[case("0.1n", "1n")]
    fn spellings_of_one_amount_are_equal(#[case] left: Quantity, #[case] right: Quantity) {
        assert_eq!(left, right);
    }

    #[rstest]
    #[case("1G", "1Gi")]
    #[case("-1m", "0")]
    #[case("999m", "1")]
    fn amounts_are_ordered(#[case] smaller: Quantity, #[case] larger: Quantity) {
        assert!(smaller < larger);
    }

    #[rstest]
    fn other_text_is_refused(#[values("", "Gi", "1GB", "1 Gi", "1.2.3", "1e", "1e100", "--1")] text: &str) {
        assert_eq!(text.parse::<Quantity>(), Err(InvalidQuantity(text.to_owned())));
    }
}
