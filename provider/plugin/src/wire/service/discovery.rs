//! The calls about identities, and those of `terraform query`.

use std::sync::Arc;

use super::{Service, by_name, decode, diagnose, encode, guarded, named, report};
use crate::{
    Provider, Result, Value,
    wire::{
        calls::{
            get_resource_identity_schemas, list_resource, upgrade_resource_identity, validate_list_resource_config,
        },
        json,
        messages::Identity,
    },
};

impl<P: Provider> Service<P> {
    pub(super) async fn identity_schemas(
        self: Arc<Self>,
        _: get_resource_identity_schemas::Request,
    ) -> get_resource_identity_schemas::Response {
        let identity_schemas = by_name(&self.catalog.discoverable, |it| (&it.identity_schema()).into());
        get_resource_identity_schemas::Response { identity_schemas }
    }

    pub(super) async fn upgrade_identity(
        self: Arc<Self>,
        request: upgrade_resource_identity::Request,
    ) -> upgrade_resource_identity::Response {
        let outcome = guarded(async {
            let schema = named(&self.catalog.discoverable, &request.type_name)?.identity_schema();
            // A state that was written before the resource had an identity gets one at its next refresh.
            let stored = request.raw_identity.unwrap_or_default().json;
            let identity = if stored.is_empty() { Value::Null } else { json::decode(&stored, &schema.ty())? };
            Ok(Identity { data: Some(encode(identity, &schema)?) })
        });
        let (upgraded_identity, diagnostics) = report(Vec::new(), outcome.await);
        upgrade_resource_identity::Response { upgraded_identity, diagnostics }
    }

    pub(super) async fn validate_query(
        self: Arc<Self>,
        request: validate_list_resource_config::Request,
    ) -> validate_list_resource_config::Response {
        let validation = async {
            let resource = named(&self.catalog.discoverable, &request.type_name)?;
            resource.validate_query(decode(request.config, &resource.query_schema())?)
        };
        validate_list_resource_config::Response { diagnostics: diagnose(validation).await }
    }

    pub(super) async fn list(self: Arc<Self>, request: list_resource::Request) -> Vec<list_resource::Response> {
        let mut call = self.call(Vec::new());
        let limit = usize::try_from(request.limit).unwrap_or(usize::MAX);
        let outcome = guarded(async {
            let resource = named(&self.catalog.discoverable, &request.type_name)?;
            let found = resource.list(decode(request.config, &resource.query_schema())?, &mut call).await?;
            if found.len() > limit {
                let detail = format!("There are {}, and `limit` is {limit}.", found.len());
                call.warn("The query has left results out", detail);
            }
            let event = |(display_name, state)| {
                let (state, identity) = self.with_identity(&request.type_name, state)?;
                let resource_object = state.filter(|_| request.include_resource_object);
                Ok(list_resource::Response { identity, display_name, resource_object, diagnostics: Vec::new() })
            };
            found.into_iter().take(limit).map(event).collect::<Result<Vec<_>>>()
        });
        let outcome = outcome.await;
        let (events, diagnostics) = report(call.take_diagnostics(), outcome);
        let mut events = events.unwrap_or_default();
        // Terraform reads no further once it has `limit` results.
        match events.first_mut() {
            Some(first) => first.diagnostics = diagnostics,
            None if diagnostics.is_empty() => {}
            None => events.push(list_resource::Response { diagnostics, ..list_resource::Response::default() }),
        }
        events
    }
}
