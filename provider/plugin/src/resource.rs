//! What a provider's author implements.

use std::{
    future::ready,
    sync::{Arc, Mutex, PoisonError},
};

use serde::{Serialize, de::DeserializeOwned};
use tokio_util::sync::CancellationToken;

use crate::{Block, Diagnostic, Result, Step, Type, Value};

/// A managed resource. The struct holds its configuration and its state.
pub trait Resource: Block + Send + Sync + 'static {
    /// The provider that it belongs to.
    type Provider: Send + Sync + 'static;

    /// The type's name, with the provider's prefix.
    const NAME: &str;
    /// The version of its state. Raise it when a change needs [`Resource::upgrade`].
    const VERSION: i64 = 1;

    /// Checks a configuration, in which anything may be unknown. Defaults are filled in.
    fn validate(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Sets the computed attributes of a proposed state. They start as unknown for a create, else as in `prior`.
    ///
    /// A known value must not depend on anything that can change before the apply, when this runs again.
    fn plan(
        &mut self,
        _prior: Option<&Self>,
        _call: &mut Call<Self::Provider>,
    ) -> impl Future<Output = Result<()>> + Send {
        ready(Ok(()))
    }

    /// Warns of, or refuses, a destroy.
    fn plan_destroy(&self, _call: &mut Call<Self::Provider>) -> impl Future<Output = Result<()>> + Send {
        ready(Ok(()))
    }

    /// Makes the planned resource, and fills in what is unknown. After an error there is no state, so no taint.
    fn create(&mut self, call: &mut Call<Self::Provider>) -> impl Future<Output = Result<()>> + Send;

    /// Refreshes the state, or returns none if the resource is gone.
    fn read(self, call: &mut Call<Self::Provider>) -> impl Future<Output = Result<Option<Self>>> + Send;

    /// Changes the resource, and fills in what is unknown. After an error the state is `prior`, with the private
    /// state as the call left it.
    fn update(&mut self, prior: &Self, call: &mut Call<Self::Provider>) -> impl Future<Output = Result<()>> + Send;

    /// Removes the resource.
    fn delete(&self, call: &mut Call<Self::Provider>) -> impl Future<Output = Result<()>> + Send;

    /// A first state for an import, which [`Resource::read`] then completes. Defaults are filled in afterwards.
    fn import(_id: &str, _call: &mut Call<Self::Provider>) -> Result<Self> {
        Err(Diagnostic::error("Import is not supported", format!("{} cannot be imported.", Self::NAME)))
    }

    /// A state made from that of another type of resource, for a `moved` block. The provider may be unconfigured.
    fn move_from(source: &str, _state: serde_json::Value, _call: &mut Call<Self::Provider>) -> Result<Self> {
        Err(Diagnostic::error("This move is not supported", format!("{source} cannot be moved to {}.", Self::NAME)))
    }

    /// Rewrites the state of an older version. Attributes that were only added or removed need no help.
    fn upgrade(_version: i64, state: serde_json::Value) -> Result<serde_json::Value> {
        Ok(state)
    }
}

/// A resource that has an identity, and that `terraform query` can find.
pub trait Discoverable: Resource {
    /// What names it. An import must give the required attributes.
    type Identity: Block;
    /// The `config` of a `list` block.
    type Query: Block + Send;

    /// Its identity.
    fn identity(&self) -> Result<Self::Identity>;

    /// Like [`Resource::import`].
    fn from_identity(identity: Self::Identity) -> Result<Self>;

    /// The resources that match, as an import would read them, each with a name for people.
    fn list(
        query: Self::Query,
        call: &mut Call<Self::Provider>,
    ) -> impl Future<Output = Result<Vec<(String, Self)>>> + Send;
}

/// A pure function. It works without a configured provider.
pub struct Function {
    /// Its name, without the provider's prefix.
    pub name: &'static str,
    /// In Markdown.
    pub description: &'static str,
    /// The name and the type of each.
    pub parameters: Vec<(&'static str, Type)>,
    /// The type of its result.
    pub result: Type,
    /// It gets arguments that are neither null nor unknown.
    pub call: fn(Vec<Value>) -> Result<Value>,
}

/// A data source or an ephemeral resource. The struct holds its arguments and its results.
pub trait DataSource: Block + Send + Sync + 'static {
    /// The provider that it belongs to.
    type Provider: Send + Sync + 'static;

    /// The type's name, with the provider's prefix.
    const NAME: &str;

    /// Fills in the results.
    fn read(&mut self, call: &mut Call<Self::Provider>) -> impl Future<Output = Result<()>> + Send;
}

/// What surrounds one call to a resource.
pub struct Call<P> {
    pub(crate) provider: Option<Arc<P>>,
    pub(crate) stop: CancellationToken,
    pub(crate) private: Vec<u8>,
    diagnostics: Arc<Mutex<Vec<Diagnostic>>>,
    pub(crate) replace: Vec<Step>,
    pub(crate) changed: bool,
    pub(crate) configured: Vec<Step>,
}

impl<P> Call<P> {
    pub(crate) fn new(provider: Option<Arc<P>>, stop: CancellationToken, private: Vec<u8>) -> Self {
        let (diagnostics, replace, configured) = Default::default();
        Self { provider, stop, private, diagnostics, replace, changed: false, configured }
    }

    /// The configured provider.
    pub fn provider(&self) -> Result<Arc<P>> {
        self.provider.clone().ok_or_else(|| Diagnostic::bug("the provider was used before it was configured"))
    }

    /// Cancelled when the user interrupts Terraform. The call should then end soon, and say what it left.
    pub fn stop(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// In a plan: whether the configuration differs from the prior state, or there is none.
    pub fn is_changed(&self) -> bool {
        self.changed
    }

    /// In a plan: notes that something which the configuration refers to has changed, such as a file.
    pub fn note_change(&mut self) {
        self.changed = true;
    }

    /// In a plan: whether the user has set this attribute, which is otherwise computed.
    pub fn is_configured(&self, attribute: &str) -> bool {
        self.configured.contains(&attribute.into())
    }

    /// In a plan: replaces the resource, provided that this attribute changes.
    pub fn replace(&mut self, attribute: &str) {
        self.replace.push(attribute.into());
    }

    /// In a plan: whether a replacement has been asked for.
    pub fn is_replacing(&self) -> bool {
        !self.replace.is_empty()
    }

    /// Shows a warning.
    pub fn warn(&mut self, summary: impl std::fmt::Display, detail: impl std::fmt::Display) {
        self.report(Diagnostic::warning(summary, detail));
    }

    /// Shows a diagnostic.
    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.reporter()(diagnostic);
    }

    /// Shows diagnostics from where the call cannot be borrowed.
    pub fn reporter(&self) -> impl Fn(Diagnostic) + Send + Sync + use<P> {
        let diagnostics = Arc::clone(&self.diagnostics);
        move |diagnostic| diagnostics.lock().unwrap_or_else(PoisonError::into_inner).push(diagnostic)
    }

    pub(crate) fn take_diagnostics(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The private state: stored with the resource, hidden from plans, and not secret.
    pub fn private<T: DeserializeOwned + Default>(&self) -> Result<T> {
        if self.private.is_empty() {
            return Ok(T::default());
        }
        serde_json::from_slice(&self.private)
            .map_err(|error| Diagnostic::bug(format!("the private state is unreadable: {error}")))
    }

    /// Replaces the private state.
    pub fn set_private<T: Serialize>(&mut self, private: &T) -> Result<()> {
        self.private = serde_json::to_vec(private).map_err(Diagnostic::bug)?;
        Ok(())
    }
}
