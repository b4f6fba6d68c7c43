//! Names of the things in the ledger.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Leaves room for a prefix and a suffix within kind's limit on cluster names.
const MAX_LENGTH: usize = 32;

/// A short DNS label, and so safe as a folder's name, a container's name and a program's argument.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

/// The text is not a [`Name`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a name: use 1 to {MAX_LENGTH} lower-case letters, digits and inner hyphens")]
pub struct InvalidName(String);

impl Name {
    /// `prefix` with a random suffix.
    pub(crate) fn unique(prefix: &str) -> Result<Self, InvalidName> {
        format!("{prefix}-{}", random_suffix()).try_into()
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub(crate) fn random_suffix() -> String {
    format!("{:08x}", fastrand::u32(..))
}

impl TryFrom<String> for Name {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        let valid = (1..=MAX_LENGTH).contains(&text.len())
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && text.trim_matches('-') == text;
        if valid { Ok(Self(text)) } else { Err(InvalidName(text)) }
    }
}

impl FromStr for Name {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    fn what_could_escape_a_folder_or_pass_for_a_flag_is_not_a_name(
        #[values("", "..", "a/b", "-rf", "a-", "Dev", "é", "a23456789012345678901234567890123")] text: &str,
    ) {
        assert_eq!(text.parse::<Name>(), Err(InvalidName(text.to_owned())));
    }
}
