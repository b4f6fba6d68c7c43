//! A Terraform provider for Config Sync, reversible patches, manifests and test clusters.
//!
//! Each resource and data source has a module that holds its schema and turns Terraform's calls into those of
//! `kubesync_objects` or `kubesync_infra`. The doc comments on their fields are the provider's documentation.

mod checks;
mod common;
mod connection;
mod data_sources;
mod explain;
mod functions;
mod input;
mod intents;
mod mirror;
mod overlaps;
#[cfg(test)]
mod reference;
mod registries;
mod resources;
mod timeouts;
mod wait_for;

use std::{
    collections::HashSet,
    sync::{Mutex, PoisonError},
};

use kubesync_objects::{Kind, Object, ObjectId, ObjectRef};
use kubesync_plugin::{Catalog, Provider, Result};

use crate::connection::{Connections, ProviderConfig};

/// The configured provider.
pub struct Kubesync {
    connections: Connections,
    registries: Vec<registries::Registry>,
    /// The groups and kinds whose CRDs change in this run.
    redefined: Mutex<HashSet<(String, String)>>,
    /// What those CRDs will serve.
    defined: Mutex<HashSet<Kind>>,
    planned: resources::bundle::Planned,
    /// The objects that the resources planned so far change.
    changing: Mutex<HashSet<ObjectId>>,
    /// The warnings that have been shown.
    shown: Mutex<HashSet<String>>,
    intents: intents::Intents,
    overlaps: overlaps::Overlaps,
}

type Call = kubesync_plugin::Call<Kubesync>;

impl Provider for Kubesync {
    type Config = ProviderConfig;

    fn configure(config: ProviderConfig) -> Result<Self> {
        Ok(Self {
            registries: config.registry.get().cloned().unwrap_or_default(),
            connections: Connections::new(config, |name| std::env::var(name).ok())?,
            redefined: Mutex::default(),
            defined: Mutex::default(),
            planned: resources::bundle::Planned::default(),
            changing: Mutex::default(),
            shown: Mutex::default(),
            intents: intents::Intents::default(),
            overlaps: overlaps::Overlaps::default(),
        })
    }

    fn catalog() -> Catalog<Self> {
        Catalog::default()
            .resource::<resources::bundle::Bundle>()
            .discoverable::<resources::manifest::Manifest>()
            .resource::<resources::operator_config::OperatorConfig>()
            .resource::<resources::patch::Patch>()
            .discoverable::<resources::sync::RepoSync>()
            .discoverable::<resources::sync::RootSync>()
            .resource::<resources::test_env::Engine>()
            .resource::<resources::test_env::GitRepository>()
            .resource::<resources::test_env::TestCluster>()
            .data_source::<data_sources::object::LiveObject>()
            .data_source::<data_sources::objects::LiveObjects>()
            .data_source::<data_sources::sync_status::SyncStatus>()
            .ephemeral::<data_sources::object::LiveObject>()
            .ephemeral::<data_sources::token::Token>()
            .function(functions::decode())
    }
}

impl Kubesync {
    /// Whether this is the first time that the run has this to say.
    fn is_news(&self, warning: &str) -> bool {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.to_owned())
    }

    /// Notes that an object is about to change, in case it is a CRD.
    fn note_change(&self, object: &Object) {
        let defined = object.defined_kind().map(|(group, kind)| (group.to_owned(), kind.to_owned()));
        self.redefined.lock().unwrap_or_else(PoisonError::into_inner).extend(defined);
        self.defined.lock().unwrap_or_else(PoisonError::into_inner).extend(Kind::defined_by(object));
        self.note_changing(&object.reference());
    }

    /// The kinds that the CRDs planned so far will serve.
    fn planned_kinds(&self) -> Vec<Kind> {
        self.defined.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    fn note_changing(&self, target: &ObjectRef) {
        self.changing.lock().unwrap_or_else(PoisonError::into_inner).insert(placed(target));
    }

    /// Whether a check of the live object would miss a change that this run may make first.
    fn is_changing(&self, target: &ObjectRef) -> bool {
        self.changing.lock().unwrap_or_else(PoisonError::into_inner).contains(&placed(target))
    }

    /// Whether any resource planned so far changes an object.
    fn is_changing_anything(&self) -> bool {
        !self.changing.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    /// Whether the server would judge an object of this kind by a CRD that is about to change.
    fn is_redefined(&self, group: &str, kind: &str) -> bool {
        self.redefined.lock().unwrap_or_else(PoisonError::into_inner).contains(&(group.to_owned(), kind.to_owned()))
    }
}

/// The same whether or not the default namespace is spelt out.
fn placed(target: &ObjectRef) -> ObjectId {
    ObjectRef { namespace: target.namespace.clone().filter(|name| name != "default"), ..target.clone() }.id()
}
