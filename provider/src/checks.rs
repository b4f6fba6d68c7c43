//! Which answers to a plan's dry runs fail the plan. The others only mean that a check could not run.

use std::sync::Arc;

use kubesync_objects::{Error, Object, ObjectId, owned};
use kubesync_plugin::Result;

use crate::{
    Call, Kubesync,
    common::{refuse, warn_unchecked},
    explain::Explain,
};

/// The checks of one resource's change.
pub struct Checks {
    provider: Arc<Kubesync>,
    /// No resource that was planned earlier changes anything, so admission will find the cluster as it is now.
    is_first_change: bool,
}

impl Checks {
    /// Notes the objects that the resource writes, for the checks of those that are planned after it.
    pub fn begin<'a>(objects: impl IntoIterator<Item = &'a Object>, call: &Call) -> Result<Self> {
        let provider = call.provider()?;
        let is_first_change = !provider.is_changing_anything();
        objects.into_iter().for_each(|object| provider.note_change(object));
        Ok(Self { provider, is_first_change })
    }

    /// Whether the server will say the same at the apply.
    pub fn is_verdict(&self, error: &Error) -> bool {
        error.is_verdict() || (error.is_denial() && self.is_first_change)
    }

    /// Whether the apply of this object will fail as its check has.
    pub fn is_certain(&self, object: &ObjectId, error: &owned::Error) -> bool {
        error
            .of_cluster()
            .is_none_or(|error| error.code() == Some(401) || (self.is_verdict(error) && !self.is_redefined(object)))
    }

    /// Whether the server would judge the object by a CRD that is about to change.
    pub fn is_redefined(&self, object: &ObjectId) -> bool {
        self.provider.is_redefined(&object.group, &object.kind)
    }

    /// Fails the plan, or says that the check could not run.
    pub fn report(&self, object: &ObjectId, error: owned::Error, call: &mut Call) -> Result<()> {
        if self.is_certain(object, &error) {
            return refuse(call, object, error.explain());
        }
        warn_unchecked(call, format!("The server may still refuse {object} at apply. Its check ended with: {error}"));
        Ok(())
    }
}
