//! Decides whether a 404 means that something does not exist.
//!
//! A gateway, a wrong path prefix or a server that is starting answers 404 too. To believe that would drop live
//! objects from a state, so it takes the API server's own NotFound for the object, or its discovery without the kind.

use super::{Cluster, Error, Kind, doubt::Doubt};
use crate::ObjectRef;

/// What a request is about: one object, or all of a kind.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    api_version: &'a str,
    kind: &'a str,
    name: Option<&'a str>,
}

impl<'a> From<&'a ObjectRef> for Subject<'a> {
    fn from(target: &'a ObjectRef) -> Self {
        Self { api_version: &target.api_version, kind: &target.kind, name: Some(&target.name) }
    }
}

impl<'a> From<&'a Kind> for Subject<'a> {
    fn from(kind: &'a Kind) -> Self {
        Self { api_version: &kind.api_version, kind: &kind.name, name: None }
    }
}

impl Subject<'_> {
    fn is_denied_by(self, error: &Error) -> bool {
        let details = error.status().filter(|status| status.reason == "NotFound").and_then(|it| it.details.as_ref());
        error.is_unknown_kind() || details.is_some_and(|details| Some(details.name.as_str()) == self.name)
    }
}

impl Cluster {
    /// Sends a request, and returns none if its subject does not exist.
    pub(super) async fn unless_absent<T, Answer>(
        &self,
        subject: Subject<'_>,
        send: impl Fn() -> Answer,
    ) -> Result<Option<T>, Error>
    where
        Answer: Future<Output = Result<T, Error>>,
    {
        let mut doubt = None;
        loop {
            let not_found = match send().await {
                Err(error) if subject.is_denied_by(&error) => return Ok(None),
                Err(error) if error.is_not_found() => error,
                answer => return answer.map(Some),
            };
            self.forget_kinds(subject.api_version).await;
            // Boxed, so that this rare path does not enlarge the future of every read.
            if Box::pin(self.served(subject.api_version, subject.kind)).await?.is_none() {
                return Ok(None);
            }
            doubt.get_or_insert_with(Doubt::new).pause(self, not_found).await?;
        }
    }
}
