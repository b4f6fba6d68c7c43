//! What a patch did, or would do, in terms that are safe to print.

use std::{collections::BTreeSet, fmt};

use crate::{
    Path,
    owned::{Holder, MANAGER},
};

/// What a call did, or would do.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The released fields.
    pub releases: Vec<Release>,
    /// The newly declared fields that had another value.
    pub overwrites: Vec<Overwrite>,
    /// The fields that the server stores otherwise than declared, such as after a mutating webhook.
    pub altered: Vec<Path>,
    /// The field manager of a record that was there before this create, and is now its own.
    pub taken_over: Option<String>,
    /// Why the undo record is lost, so that the fields it covered cannot be released.
    pub lost_record: Option<String>,
    /// The resource of ours that owns the whole object, if it declares an overwritten field.
    pub holder: Option<Holder>,
}

/// A value that a patch replaces or removes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overwrite {
    /// The field.
    pub path: Path,
    /// The value, unless it came from a Terraform configuration.
    pub value: Option<String>,
    /// Its managers.
    pub owners: BTreeSet<String>,
}

impl Overwrite {
    /// Whether a manifest, a bundle or a sync declares the field.
    pub fn is_contested(&self) -> bool {
        self.owners.contains(MANAGER)
    }
}

/// A released field, and what becomes of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    /// The field.
    pub path: Path,
    /// What becomes of it.
    pub fate: Fate,
}

/// What becomes of a released field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It stays as it is.
    Stays(Reason),
    /// It is deleted.
    Deleted,
    /// It is deleted, and the server or a webhook fills in this default.
    Defaulted(String),
    /// It gets its earlier value and owners back.
    Restored {
        /// The value.
        value: String,
        /// The owners.
        owners: BTreeSet<String>,
    },
}

/// Why a released field stays as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Someone else has changed it, or has come to declare it.
    Changed,
    /// Another patch declares it.
    Shared,
    /// The configuration says so.
    Kept,
    /// It is absent, and there is nothing to bring back.
    Absent,
    /// The patch wanted it only to exist, and it did before.
    Older,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Changed => "someone else has changed it",
            Self::Shared => "another patch declares it",
            Self::Kept => "the configuration says to keep it",
            Self::Absent => "absent",
            Self::Older => "it was there before",
        })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match &self.fate {
            Fate::Stays(reason) => write!(f, "{path} stays as it is: {reason}"),
            Fate::Deleted => write!(f, "{path} is deleted"),
            Fate::Defaulted(value) => write!(f, "{path} is deleted, and comes back as its default, {value}"),
            Fate::Restored { value, owners } => write!(f, "{path} goes back to {value}{}", owned_by(owners)),
        }
    }
}

impl fmt::Display for Overwrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is now {}{}", self.path, self.value.as_deref().unwrap_or("set"), owned_by(&self.owners))
    }
}

fn owned_by(owners: &BTreeSet<String>) -> String {
    if owners.is_empty() { String::new() } else { format!(", owned by {}", Vec::from_iter(owners.clone()).join(", ")) }
}
