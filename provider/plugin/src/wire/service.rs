//! Each call of the protocol: decode, hand over to the lifecycle, encode.

use std::{
    convert::Infallible,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
};

use futures::FutureExt as _;
use http::{Request, Response};
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body, server::Grpc};
use tonic_prost::ProstCodec;

use super::{
    json,
    messages::{self as wire, DynamicValue},
    msgpack,
};
use crate::{
    Block as _, Call, Catalog, Codec as _, Diagnostic, Provider, Result, Schema, Value,
    lifecycle::{AnyDataSource, AnyResource, Change},
};

/// A plan's request holds the resource three times, and tonic accepts only 4 MiB by default.
const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// The provider's side of the protocol.
pub(crate) struct Service<P> {
    catalog: Catalog<P>,
    provider: OnceLock<Arc<P>>,
    stop: CancellationToken,
    /// Cancelled when Terraform tells the process to end.
    pub shutdown: CancellationToken,
}

impl<P: Provider> Service<P> {
    pub fn new() -> Self {
        let (stop, shutdown) = Default::default();
        Self { catalog: P::catalog(), provider: OnceLock::new(), stop, shutdown }
    }

    pub async fn route(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, Infallible> {
        macro_rules! to {
            ($method:ident) => {
                unary(request, move |message| Arc::clone(&self).$method(message)).await
            };
        }
        let path = request.uri().path();
        Ok(match path.strip_prefix("/tfplugin6.Provider/").unwrap_or(path) {
            "GetProviderSchema" => to!(schema),
            "GetFunctions" => to!(functions),
            "ValidateProviderConfig" => to!(validate_provider),
            "ConfigureProvider" => to!(configure),
            "ValidateResourceConfig" => to!(validate_resource),
            "UpgradeResourceState" => to!(upgrade),
            "ReadResource" => to!(read),
            "PlanResourceChange" => to!(plan),
            "ApplyResourceChange" => to!(apply),
            "ImportResourceState" => to!(import),
            "MoveResourceState" => to!(move_state),
            "ValidateDataResourceConfig" => to!(validate_data_source),
            "ReadDataSource" => to!(read_data_source),
            "StopProvider" => to!(stop),
            "/plugin.GRPCController/Shutdown" => to!(shut_down),
            _ => Status::unimplemented("").into_http(),
        })
    }

    fn call(&self, private: Vec<u8>) -> Call<P> {
        Call::new(self.provider.get().cloned(), self.stop.clone(), private)
    }

    fn resource(&self, name: &str) -> Result<&dyn AnyResource<P>> {
        self.catalog.resources.get(name).map(Arc::as_ref).ok_or_else(|| unknown_type(name))
    }

    fn data_source(&self, name: &str) -> Result<&dyn AnyDataSource<P>> {
        self.catalog.data_sources.get(name).map(Arc::as_ref).ok_or_else(|| unknown_type(name))
    }
}

#[expect(clippy::unused_async, reason = "all calls are routed alike")]
impl<P: Provider> Service<P> {
    pub(super) async fn schema(self: Arc<Self>, _: wire::Empty) -> wire::SchemaReply {
        let Catalog { resources, data_sources } = &self.catalog;
        let resources =
            resources.iter().map(|(name, it)| ((*name).to_owned(), wire::Schema::new(it.version(), it.schema())));
        let data_sources =
            data_sources.iter().map(|(name, it)| ((*name).to_owned(), wire::Schema::new(0, it.schema())));
        wire::SchemaReply {
            provider: Some(wire::Schema::new(0, &P::Config::schema())),
            resource_schemas: resources.collect(),
            data_source_schemas: data_sources.collect(),
            server_capabilities: Some(wire::ServerCapabilities {
                plan_destroy: true,
                get_provider_schema_optional: true,
                move_resource_state: true,
            }),
        }
    }

    async fn functions(self: Arc<Self>, _: wire::Empty) -> wire::Empty {
        wire::Empty {}
    }

    async fn validate_provider(self: Arc<Self>, request: wire::ValidateProviderRequest) -> wire::ValidateProviderReply {
        let outcome = guarded(async { P::Config::decode(decode(request.config, &P::Config::schema())?).map(drop) });
        wire::ValidateProviderReply { diagnostics: report(Vec::new(), outcome.await).1 }
    }

    pub(super) async fn configure(self: Arc<Self>, request: wire::ConfigureRequest) -> wire::DiagnosticsReply {
        let outcome = guarded(async {
            let provider = P::configure(P::Config::decode(decode(request.config, &P::Config::schema())?)?)?;
            self.provider.set(provider.into()).map_err(|_| Diagnostic::bug("the provider was configured twice"))
        });
        wire::DiagnosticsReply { diagnostics: report(Vec::new(), outcome.await).1 }
    }

    pub(super) async fn validate_resource(
        self: Arc<Self>,
        request: wire::ValidateResourceRequest,
    ) -> wire::DiagnosticsReply {
        let outcome = guarded(async {
            let resource = self.resource(&request.type_name)?;
            let config = decode(request.config, resource.schema())?;
            let write_only = resource.schema().paths(|name, it| it.write_only && !config.field(name).is_null());
            let allowed = request.client_capabilities.is_some_and(|client| client.write_only_attributes_allowed);
            if let Some(attribute) = write_only.into_iter().next().filter(|_| !allowed) {
                let detail = "Write-only attributes need Terraform or OpenTofu 1.11 or later.";
                return Err(Diagnostic::error("This CLI would store the value", detail).at(attribute));
            }
            resource.validate(config)
        });
        let diagnostics = outcome.await.unwrap_or_else(|error| vec![error]);
        wire::DiagnosticsReply { diagnostics: diagnostics.into_iter().map(Into::into).collect() }
    }

    pub(super) async fn upgrade(self: Arc<Self>, request: wire::UpgradeRequest) -> wire::StateReply {
        let outcome = guarded(async {
            let resource = self.resource(&request.type_name)?;
            let mut state = request.raw_state.unwrap_or_default().json;
            if request.version != resource.version() {
                state = resource.upgrade(request.version, parse_state(&state)?)?.to_string().into();
            }
            encode(json::decode(&state, &resource.schema().ty())?, resource.schema())
        });
        let (state, diagnostics) = report(Vec::new(), outcome.await);
        wire::StateReply { state, diagnostics }
    }

    async fn read(self: Arc<Self>, request: wire::ReadRequest) -> wire::PrivateStateReply {
        let mut call = self.call(request.private);
        let outcome = guarded(async {
            let resource = self.resource(&request.type_name)?;
            encode(
                resource.read(decode(request.current_state, resource.schema())?, &mut call).await?,
                resource.schema(),
            )
        });
        let outcome = outcome.await;
        let (state, diagnostics) = report(call.take_diagnostics(), outcome);
        wire::PrivateStateReply { state, diagnostics, private: call.private }
    }

    pub(super) async fn plan(self: Arc<Self>, mut request: wire::ChangeRequest) -> wire::PlanReply {
        let mut call = self.call(std::mem::take(&mut request.private));
        let outcome = guarded(async {
            let resource = self.resource(&request.type_name)?;
            encode(resource.plan(change(request, resource.schema())?, &mut call).await?, resource.schema())
        });
        let outcome = outcome.await;
        let (planned_state, diagnostics) = report(call.take_diagnostics(), outcome);
        let requires_replace = call.replace.into_iter().map(|attribute| vec![attribute].into()).collect();
        wire::PlanReply { planned_state, requires_replace, planned_private: call.private, diagnostics }
    }

    pub(super) async fn apply(self: Arc<Self>, mut request: wire::ChangeRequest) -> wire::ApplyReply {
        let mut call = self.call(std::mem::take(&mut request.private));
        let prior = request.prior_state.clone();
        let outcome = guarded(async {
            let resource = self.resource(&request.type_name)?;
            encode(resource.apply(change(request, resource.schema())?, &mut call).await?, resource.schema())
        });
        let outcome = outcome.await;
        let (state, diagnostics) = report(call.take_diagnostics(), outcome);
        // After a failed create that is null: any other state would be tainted, and destroyed by the next apply.
        wire::ApplyReply { new_state: state.or(prior), private: call.private, diagnostics }
    }

    async fn import(self: Arc<Self>, request: wire::ImportRequest) -> wire::ImportReply {
        let mut call = self.call(Vec::new());
        let outcome = guarded(async {
            let resource = self.resource(&request.type_name)?;
            encode(resource.import(&request.id, &mut call)?, resource.schema())
        });
        let outcome = outcome.await;
        let (state, diagnostics) = report(call.take_diagnostics(), outcome);
        let imported = state.is_some().then_some(wire::ImportedResource {
            type_name: request.type_name,
            state,
            private: call.private,
        });
        wire::ImportReply { imported_resources: imported.into_iter().collect(), diagnostics }
    }

    async fn move_state(self: Arc<Self>, request: wire::MoveRequest) -> wire::PrivateStateReply {
        let mut call = self.call(Vec::new());
        let outcome = guarded(async {
            let resource = self.resource(&request.target_type_name)?;
            let state = parse_state(&request.source_state.unwrap_or_default().json)?;
            encode(resource.move_from(&request.source_type_name, state, &mut call)?, resource.schema())
        });
        let outcome = outcome.await;
        let (state, diagnostics) = report(call.take_diagnostics(), outcome);
        wire::PrivateStateReply { state, diagnostics, private: call.private }
    }

    async fn validate_data_source(self: Arc<Self>, request: wire::DataSourceRequest) -> wire::DiagnosticsReply {
        let outcome = guarded(async {
            let source = self.data_source(&request.type_name)?;
            source.validate(decode(request.config, source.schema())?)
        });
        wire::DiagnosticsReply { diagnostics: report(Vec::new(), outcome.await).1 }
    }

    async fn read_data_source(self: Arc<Self>, request: wire::DataSourceRequest) -> wire::StateReply {
        let mut call = self.call(Vec::new());
        let outcome = guarded(async {
            let source = self.data_source(&request.type_name)?;
            encode(source.read(decode(request.config, source.schema())?, &mut call).await?, source.schema())
        });
        let outcome = outcome.await;
        let (state, diagnostics) = report(call.take_diagnostics(), outcome);
        wire::StateReply { state, diagnostics }
    }

    /// Terraform keeps running calls open after this, and saves the state that they return.
    pub(super) async fn stop(self: Arc<Self>, _: wire::Empty) -> wire::Empty {
        self.stop.cancel();
        wire::Empty {}
    }

    async fn shut_down(self: Arc<Self>, _: wire::Empty) -> wire::Empty {
        self.shutdown.cancel();
        wire::Empty {}
    }
}

async fn unary<In, Out, Answer>(request: Request<Body>, answer: impl Fn(In) -> Answer + Send) -> Response<Body>
where
    In: prost::Message + Default + 'static,
    Out: prost::Message + 'static,
    Answer: Future<Output = Out> + Send + 'static,
{
    let service = tower::service_fn(move |request: tonic::Request<In>| {
        // tonic drops this future if the call is cancelled, so the work is a task of its own.
        let work = tokio::spawn(answer(request.into_inner()));
        work.map(|reply| reply.map(tonic::Response::new).map_err(|error| Status::internal(error.to_string())))
    });
    Grpc::new(ProstCodec::<Out, In>::default())
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
        .unary(service, request)
        .await
}

/// Turns a panic into a diagnostic, so that the other resources of the run are saved.
async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(Diagnostic::bug(format!("the provider panicked: {}", message.unwrap_or("no message"))))
    })
}

fn report<T>(mut diagnostics: Vec<Diagnostic>, outcome: Result<T>) -> (Option<T>, Vec<wire::Diagnostic>) {
    let value = outcome.map_err(|error| diagnostics.push(error)).ok();
    (value, diagnostics.into_iter().map(Into::into).collect())
}

fn change(request: wire::ChangeRequest, schema: &Schema) -> Result<Change> {
    let [prior, next, config] = [request.prior_state, request.next_state, request.config].map(|it| decode(it, schema));
    Ok(Change { prior: prior?, next: next?, config: config? })
}

pub(super) fn decode(value: Option<DynamicValue>, schema: &Schema) -> Result<Value> {
    Ok(match value {
        Some(DynamicValue { msgpack, .. }) if !msgpack.is_empty() => msgpack::decode(&msgpack, &schema.ty())?,
        Some(DynamicValue { json, .. }) if !json.is_empty() => json::decode(&json, &schema.ty())?,
        _ => Value::Null,
    })
}

fn encode(mut value: Value, schema: &Schema) -> Result<DynamicValue> {
    schema.seal(&mut value);
    Ok(DynamicValue { msgpack: msgpack::encode(&value, &schema.ty())?, json: Vec::new() })
}

fn parse_state(json: &[u8]) -> Result<serde_json::Value> {
    serde_json::from_slice(json).map_err(|_| Diagnostic::error("The state cannot be read", "It is not JSON."))
}

fn unknown_type(name: &str) -> Diagnostic {
    Diagnostic::error("Unknown type", format!("this provider has no {name}"))
}
