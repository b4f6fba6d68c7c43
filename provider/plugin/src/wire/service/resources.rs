//! The calls about managed resources.

use std::sync::Arc;

use super::{Service, decode, encode, guarded, named, report};
use crate::{
    Diagnostic, Provider, Result, Schema, Value,
    lifecycle::Change,
    wire::{
        calls::{
            apply_resource_change, import_resource_state, move_resource_state, plan_resource_change, read_resource,
            upgrade_resource_state, validate_resource_config,
        },
        json,
        messages::{DynamicValue, Identity, ImportedResource},
    },
};

impl<P: Provider> Service<P> {
    pub(crate) async fn validate_resource(
        self: Arc<Self>,
        request: validate_resource_config::Request,
    ) -> validate_resource_config::Response {
        let outcome = guarded(async {
            let resource = named(&self.catalog.resources, &request.type_name)?;
            let config = decode(request.config, resource.schema())?;
            let allowed = request.client_capabilities.is_some_and(|client| client.write_only_attributes_allowed);
            if let Some(path) = resource.schema().first_write_only(&config).filter(|_| !allowed) {
                let detail = "Write-only attributes need Terraform or OpenTofu 1.11 or later.";
                return Err(Diagnostic { path, ..Diagnostic::error("This CLI would store the value", detail) });
            }
            resource.validate(config)
        });
        let diagnostics = outcome.await.unwrap_or_else(|error| vec![error]);
        validate_resource_config::Response { diagnostics: diagnostics.into_iter().map(Into::into).collect() }
    }

    pub(crate) async fn upgrade(
        self: Arc<Self>,
        request: upgrade_resource_state::Request,
    ) -> upgrade_resource_state::Response {
        let outcome = guarded(async {
            let resource = named(&self.catalog.resources, &request.type_name)?;
            let mut state = request.raw_state.unwrap_or_default().json;
            if request.version != resource.version() {
                state = resource.upgrade(request.version, parse_state(&state)?)?.to_string().into();
            }
            encode(json::decode(&state, &resource.schema().ty())?, resource.schema())
        });
        let (upgraded_state, diagnostics) = report(Vec::new(), outcome.await);
        upgrade_resource_state::Response { upgraded_state, diagnostics }
    }

    pub(super) async fn read(self: Arc<Self>, request: read_resource::Request) -> read_resource::Response {
        let mut call = self.call(request.private);
        let outcome = guarded(async {
            let resource = named(&self.catalog.resources, &request.type_name)?;
            let state = resource.read(decode(request.current_state, resource.schema())?, &mut call).await?;
            self.with_identity(&request.type_name, state)
        });
        let outcome = outcome.await;
        let (read, diagnostics) = report(call.take_diagnostics(), outcome);
        let (new_state, new_identity) = read.unwrap_or_default();
        read_resource::Response { new_state, diagnostics, private: call.private, new_identity }
    }

    pub(crate) async fn plan(
        self: Arc<Self>,
        request: plan_resource_change::Request,
    ) -> plan_resource_change::Response {
        let mut call = self.call(request.prior_private);
        let outcome = guarded(async {
            let resource = named(&self.catalog.resources, &request.type_name)?;
            let change = change([request.prior_state, request.proposed_new_state, request.config], resource.schema())?;
            encode(resource.plan(change, &mut call).await?, resource.schema())
        });
        let outcome = outcome.await;
        let (planned_state, diagnostics) = report(call.take_diagnostics(), outcome);
        plan_resource_change::Response {
            planned_state,
            requires_replace: call.replace.into_iter().map(|attribute| vec![attribute].into()).collect(),
            planned_private: call.private,
            diagnostics,
            planned_identity: request.prior_identity,
        }
    }

    pub(crate) async fn apply(
        self: Arc<Self>,
        request: apply_resource_change::Request,
    ) -> apply_resource_change::Response {
        let mut call = self.call(request.planned_private);
        let outcome = guarded(async {
            let resource = named(&self.catalog.resources, &request.type_name)?;
            let change =
                change([request.prior_state.clone(), request.planned_state, request.config], resource.schema());
            self.with_identity(&request.type_name, resource.apply(change?, &mut call).await?)
        });
        let outcome = outcome.await;
        let (applied, diagnostics) = report(call.take_diagnostics(), outcome);
        // After a failed create that is null: any other state would be tainted, and destroyed by the next apply.
        let (new_state, new_identity) = applied.unwrap_or((request.prior_state, request.planned_identity));
        apply_resource_change::Response { new_state, private: call.private, diagnostics, new_identity }
    }

    pub(super) async fn import(
        self: Arc<Self>,
        request: import_resource_state::Request,
    ) -> import_resource_state::Response {
        let (mut call, type_name) = (self.call(Vec::new()), request.type_name);
        let outcome = guarded(async {
            let state = match request.identity.filter(|_| request.id.is_empty()) {
                Some(identity) => {
                    let resource = named(&self.catalog.discoverable, &type_name)?;
                    resource.import_identity(decode(identity.data, &resource.identity_schema())?)?
                }
                None => named(&self.catalog.resources, &type_name)?.import(&request.id, &mut call)?,
            };
            self.with_identity(&type_name, state)
        });
        let outcome = outcome.await;
        let (imported, diagnostics) = report(call.take_diagnostics(), outcome);
        let imported =
            imported.map(|(state, identity)| ImportedResource { type_name, state, private: call.private, identity });
        import_resource_state::Response { imported_resources: imported.into_iter().collect(), diagnostics }
    }

    pub(super) async fn move_state(
        self: Arc<Self>,
        request: move_resource_state::Request,
    ) -> move_resource_state::Response {
        let mut call = self.call(Vec::new());
        let outcome = guarded(async {
            let resource = named(&self.catalog.resources, &request.target_type_name)?;
            let state = parse_state(&request.source_state.unwrap_or_default().json)?;
            let state = resource.move_from(&request.source_type_name, state, &mut call)?;
            self.with_identity(&request.target_type_name, state)
        });
        let outcome = outcome.await;
        let (moved, diagnostics) = report(call.take_diagnostics(), outcome);
        let (target_state, target_identity) = moved.unwrap_or_default();
        move_resource_state::Response { target_state, diagnostics, target_private: call.private, target_identity }
    }

    /// A state and its identity, as Terraform takes them.
    pub(super) fn with_identity(&self, name: &str, state: Value) -> Result<(Option<DynamicValue>, Option<Identity>)> {
        let identity = match self.catalog.discoverable.get(name).filter(|_| !state.is_null()) {
            Some(it) => Some(Identity { data: Some(encode(it.identity(state.clone())?, &it.identity_schema())?) }),
            None => None,
        };
        Ok((Some(encode(state, named(&self.catalog.resources, name)?.schema())?), identity))
    }
}

fn change(values: [Option<DynamicValue>; 3], schema: &Schema) -> Result<Change> {
    let [prior, next, config] = values.map(|value| decode(value, schema));
    Ok(Change { prior: prior?, next: next?, config: config? })
}

fn parse_state(json: &[u8]) -> Result<serde_json::Value> {
    serde_json::from_slice(json).map_err(|_| Diagnostic::error("The state cannot be read", "It is not JSON."))
}
