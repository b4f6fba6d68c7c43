//! Errors and warnings, as Terraform shows them.

use std::fmt::Display;

use crate::Step;

/// A result whose error is for the user.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Whether a diagnostic stops the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// A message for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Whether it stops the run.
    pub severity: Severity,
    /// The title. Terraform folds warnings that share one.
    pub summary: String,
    /// The cause, and what to do.
    pub detail: String,
    /// The attribute whose line Terraform quotes.
    pub path: Vec<Step>,
}

impl Diagnostic {
    /// An error.
    pub fn error(summary: impl Display, detail: impl Display) -> Self {
        let mut detail = detail.to_string();
        // Rust's errors start in lower case, and Terraform's do not. A word that may be a name is left alone.
        let first_word = detail.split(' ').next().unwrap_or_default();
        if first_word.bytes().all(|byte| byte.is_ascii_lowercase())
            && let Some(first) = detail.get_mut(..1)
        {
            first.make_ascii_uppercase();
        }
        Self { severity: Severity::Error, summary: summary.to_string(), detail, path: Vec::new() }
    }

    /// A warning.
    pub fn warning(summary: impl Display, detail: impl Display) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary, detail) }
    }

    /// An error that is the provider's fault.
    pub fn bug(detail: impl Display) -> Self {
        Self::error(
            "Internal error in the provider",
            format!("{detail}\n\nThis is a bug in the provider; please report it."),
        )
    }

    /// Points at an attribute. Called again, it puts that one inside an outer block.
    pub fn at(mut self, step: impl Into<Step>) -> Self {
        self.path.insert(0, step.into());
        self
    }

    /// Adds a paragraph.
    pub fn and(mut self, advice: impl Display) -> Self {
        self.detail = format!("{}\n\n{advice}", self.detail);
        self
    }
}
