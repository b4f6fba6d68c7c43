//! What can go wrong between us and an API server.

use std::fmt;

use kube::core::Status;

use crate::{Expired, Object};

/// A request or a wait that failed.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    /// What we tried, such as `apply ConfigMap default/a`.
    pub action: String,
    /// What stood in the way, the last time.
    pub cause: Cause,
    /// Set if we went on trying until the deadline ended.
    pub expired: Option<Expired>,
}

/// What stood in the way.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    /// The server said no.
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// No answer came. Another try may get one.
    #[error("{0}")]
    Unreachable(String),
    /// The credentials, a certificate, the request or the answer cannot be used.
    #[error("{0}")]
    Unusable(String),
    /// The server does not serve the kind.
    #[error("the cluster has no kind {kind} in {api_version}{hint}")]
    UnknownKind {
        /// The version that was asked.
        api_version: String,
        /// The kind that it lacks.
        kind: String,
        /// A likely misspelling.
        hint: String,
    },
    /// The server does not serve the kind, and no CRD can change that.
    #[error("the cluster has no kind {kind} in {api_version}{hint}")]
    NeverServed {
        /// The version that was asked.
        api_version: String,
        /// The kind that it lacks.
        kind: String,
        /// The version that has it, or a likely misspelling.
        hint: String,
    },
    /// A wait has not seen what it wants.
    #[error("{0}")]
    NotYet(String),
    /// A wait cannot succeed any more: its object has failed, has finished or was deleted.
    #[error("{0}")]
    Failed(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {}", self.action)?;
        if let Some(expired) = self.expired {
            write!(f, " ({expired})")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl Error {
    pub(crate) fn new(action: impl Into<String>, cause: Cause) -> Self {
        Self { action: action.into(), cause, expired: None }
    }

    pub(crate) fn after(self, expired: Expired) -> Self {
        Self { expired: Some(expired), ..self }
    }

    /// The server's answer, if it gave one.
    pub fn status(&self) -> Option<&Status> {
        if let Cause::Refused(status) = &self.cause { Some(status) } else { None }
    }

    /// The HTTP status of the server's answer.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// Whether the kind is not served.
    pub fn is_unknown_kind(&self) -> bool {
        matches!(self.cause, Cause::UnknownKind { .. })
    }

    /// Whether the answer was 404, or the kind is not served. That is a reason to try again, and no proof: only a read
    /// that returns none is.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404) || self.is_unknown_kind()
    }

    /// Whether no answer came, so that a write may or may not have happened.
    pub fn is_unanswered(&self) -> bool {
        matches!(self.cause, Cause::Unreachable(_))
    }

    /// Whether the server finds fault with the request itself, and not with a state that may yet change.
    pub fn is_verdict(&self) -> bool {
        matches!(self.code(), Some(400 | 401 | 422 | 500)) && !self.is_transient()
            || matches!(self.cause, Cause::NeverServed { .. })
            || !self.rivals().is_empty()
    }

    /// Whether a webhook, an admission policy or Pod Security said no. They may judge by other objects.
    pub fn is_denial(&self) -> bool {
        self.says(&["denied the request", "denied request", "violates PodSecurity"])
    }

    /// Whether a ResourceQuota is in the way.
    pub fn is_over_quota(&self) -> bool {
        self.code() == Some(403) && self.says(&["exceeded quota", "status unknown for quota"])
    }

    /// Whether the only fault is a port or an address that another Service has.
    pub fn is_in_use(&self) -> bool {
        self.causes().next().is_some() && self.causes().all(|cause| cause.message.contains("already allocated"))
    }

    /// Admission plugins share codes and reasons, so only the server's words tell them apart.
    fn says(&self, phrases: &[&str]) -> bool {
        self.status().is_some_and(|status| phrases.iter().any(|phrase| status.message.contains(phrase)))
    }

    /// Whether the object has changed since it was read.
    pub fn is_stale(&self) -> bool {
        self.status().is_some_and(Status::is_conflict) && self.rivals().is_empty()
    }

    /// The managers and fields that an apply conflicts with.
    pub fn rivals(&self) -> Vec<(&str, &str)> {
        let conflicts = self.causes().filter(|cause| cause.reason == "FieldManagerConflict");
        conflicts.filter_map(|cause| Some((cause.message.split('"').nth(1)?, cause.field.as_str()))).collect()
    }

    /// The fields that the server found fault with.
    pub fn causes(&self) -> impl Iterator<Item = &kube::core::response::StatusCause> {
        self.status().into_iter().flat_map(|status| &status.details).flat_map(|details| &details.causes)
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match &self.cause {
            Cause::Unreachable(_) => true,
            // A misspelt field or a wrong type in an apply also comes back as a 500.
            Cause::Refused(status) if status.code == 500 => !status.message.contains("failed to create typed"),
            Cause::Refused(status) => matches!(status.code, 429 | 502..=504),
            _ => false,
        }
    }
}

impl Cause {
    /// Removes from the server's words the copy of the object that it quotes, and a Secret's values.
    pub(super) fn tidy(self, sent: Option<&Object>) -> Self {
        let Self::Refused(mut status) = self else { return self };
        let tidy = |message: &mut String| {
            if let Some((_, quoted)) = message.split_once(r#"Invalid value: "{"#)
                && let Some((_, reason)) = quoted.rsplit_once(r#"}": "#)
            {
                *message = reason.to_owned();
            }
            if let Some(sent) = sent {
                *message = sent.scrub(message);
            }
        };
        tidy(&mut status.message);
        status.details.iter_mut().flat_map(|details| &mut details.causes).for_each(|cause| tidy(&mut cause.message));
        Self::Refused(status)
    }
}
