//! Each call of the protocol: decode, hand over to the lifecycle, encode.

#![expect(clippy::unused_async, reason = "all calls are routed alike")]

mod discovery;
mod readers;
mod resources;

use std::{
    collections::BTreeMap,
    convert::Infallible,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
};

use futures::{FutureExt as _, stream};
use http::{Request, Response};
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body, server::Grpc};
use tonic_prost::ProstCodec;

use super::{
    calls::{configure_provider, get_provider_schema, shutdown, stop_provider, validate_provider_config},
    json,
    messages::{self as wire, DynamicValue},
    msgpack,
};
use crate::{Block as _, Call, Catalog, Codec as _, Diagnostic, Provider, Result, Schema, Type, Value};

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
            "ValidateProviderConfig" => to!(validate_provider),
            "ConfigureProvider" => to!(configure),
            "ValidateResourceConfig" => to!(validate_resource),
            "UpgradeResourceState" => to!(upgrade),
            "ReadResource" => to!(read),
            "PlanResourceChange" => to!(plan),
            "ApplyResourceChange" => to!(apply),
            "ImportResourceState" => to!(import),
            "MoveResourceState" => to!(move_state),
            "GetResourceIdentitySchemas" => to!(identity_schemas),
            "UpgradeResourceIdentity" => to!(upgrade_identity),
            "ValidateListResourceConfig" => to!(validate_query),
            "ListResource" => streamed(request, move |message| Arc::clone(&self).list(message)).await,
            "ValidateDataResourceConfig" => to!(validate_data_source),
            "ReadDataSource" => to!(read_data_source),
            "ValidateEphemeralResourceConfig" => to!(validate_ephemeral),
            "OpenEphemeralResource" => to!(open_ephemeral),
            "CloseEphemeralResource" => to!(close_ephemeral),
            "GetFunctions" => to!(functions),
            "CallFunction" => to!(call_function),
            "StopProvider" => to!(stop),
            "/plugin.GRPCController/Shutdown" => to!(shut_down),
            _ => Status::unimplemented("").into_http(),
        })
    }

    fn call(&self, private: Vec<u8>) -> Call<P> {
        Call::new(self.provider.get().cloned(), self.stop.clone(), private)
    }

    async fn schema(self: Arc<Self>, _: get_provider_schema::Request) -> get_provider_schema::Response {
        let Catalog { resources, discoverable, data_sources, ephemerals, functions } = &self.catalog;
        get_provider_schema::Response {
            provider: Some(wire::Schema::new(0, &P::Config::schema())),
            resource_schemas: by_name(resources, |it| wire::Schema::new(it.version(), it.schema())),
            data_source_schemas: by_name(data_sources, |it| wire::Schema::new(0, it.schema())),
            ephemeral_resource_schemas: by_name(ephemerals, |it| wire::Schema::new(0, it.schema())),
            list_resource_schemas: by_name(discoverable, |it| wire::Schema::new(0, &it.query_schema())),
            functions: by_name(functions, Into::into),
            server_capabilities: Some(wire::ServerCapabilities {
                plan_destroy: true,
                get_provider_schema_optional: true,
                move_resource_state: true,
            }),
        }
    }

    async fn validate_provider(
        self: Arc<Self>,
        request: validate_provider_config::Request,
    ) -> validate_provider_config::Response {
        let validation = async { P::Config::decode(decode(request.config, &P::Config::schema())?).map(drop) };
        validate_provider_config::Response { diagnostics: diagnose(validation).await }
    }

    async fn configure(self: Arc<Self>, request: configure_provider::Request) -> configure_provider::Response {
        let configuration = async {
            let provider = P::configure(P::Config::decode(decode(request.config, &P::Config::schema())?)?)?;
            self.provider.set(provider.into()).map_err(|_| Diagnostic::bug("the provider was configured twice"))
        };
        configure_provider::Response { diagnostics: diagnose(configuration).await }
    }

    /// Terraform keeps running calls open after this, and saves the state that they return.
    pub(super) async fn stop(self: Arc<Self>, _: stop_provider::Request) -> stop_provider::Response {
        self.stop.cancel();
        stop_provider::Response {}
    }

    async fn shut_down(self: Arc<Self>, _: shutdown::Request) -> shutdown::Response {
        self.shutdown.cancel();
        shutdown::Response {}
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

async fn streamed<In, Out, Answer>(request: Request<Body>, answer: impl Fn(In) -> Answer + Send) -> Response<Body>
where
    In: prost::Message + Default + 'static,
    Out: prost::Message + 'static,
    Answer: Future<Output = Vec<Out>> + Send + 'static,
{
    let service = tower::service_fn(move |request: tonic::Request<In>| {
        let respond = |events: Vec<Out>| tonic::Response::new(stream::iter(events.into_iter().map(Ok::<_, Status>)));
        answer(request.into_inner()).map(respond).map(Ok::<_, Status>)
    });
    Grpc::new(ProstCodec::<Out, In>::default()).server_streaming(service, request).await
}

/// Turns a panic into a diagnostic, so that the other resources of the run are saved.
async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(Diagnostic::bug(format!("the provider panicked: {}", message.unwrap_or("no message"))))
    })
}

async fn diagnose(work: impl Future<Output = Result<()>>) -> Vec<wire::Diagnostic> {
    guarded(work).await.err().into_iter().map(Into::into).collect()
}

fn report<T>(mut diagnostics: Vec<Diagnostic>, outcome: Result<T>) -> (Option<T>, Vec<wire::Diagnostic>) {
    let value = outcome.map_err(|error| diagnostics.push(error)).ok();
    (value, diagnostics.into_iter().map(Into::into).collect())
}

fn by_name<'a, T, U>(all: &'a BTreeMap<&str, T>, describe: impl Fn(&'a T) -> U) -> BTreeMap<String, U> {
    all.iter().map(|(name, it)| ((*name).to_owned(), describe(it))).collect()
}

fn named<'a, T>(all: &'a BTreeMap<&'static str, T>, name: &str) -> Result<&'a T> {
    all.get(name).ok_or_else(|| Diagnostic::error("Unknown type", format!("this provider has no {name}")))
}

pub(super) fn decode(value: Option<DynamicValue>, schema: &Schema) -> Result<Value> {
    decode_as(value, &schema.ty())
}

fn decode_as(value: Option<DynamicValue>, ty: &Type) -> Result<Value> {
    Ok(match value {
        Some(DynamicValue { msgpack, .. }) if !msgpack.is_empty() => msgpack::decode(&msgpack, ty)?,
        Some(DynamicValue { json, .. }) if !json.is_empty() => json::decode(&json, ty)?,
        _ => Value::Null,
    })
}

fn encode(mut value: Value, schema: &Schema) -> Result<DynamicValue> {
    schema.seal(&mut value);
    encode_as(&value, &schema.ty())
}

fn encode_as(value: &Value, ty: &Type) -> Result<DynamicValue> {
    Ok(DynamicValue { msgpack: msgpack::encode(value, ty)?, json: Vec::new() })
}
