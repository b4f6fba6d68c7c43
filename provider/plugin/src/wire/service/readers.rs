//! The calls that change nothing: those of data sources, ephemeral resources and functions.

use std::{collections::BTreeMap, sync::Arc};

use super::{Service, by_name, decode, decode_as, diagnose, encode, encode_as, guarded, named, report};
use crate::{
    Provider, Result,
    lifecycle::AnyDataSource,
    wire::{
        calls::{
            call_function, close_ephemeral_resource, get_functions, open_ephemeral_resource, read_data_source,
            validate_data_resource_config, validate_ephemeral_resource_config,
        },
        messages::{Diagnostic, DynamicValue, FunctionError},
    },
};

type Sources<P> = BTreeMap<&'static str, Arc<dyn AnyDataSource<P>>>;

impl<P: Provider> Service<P> {
    pub(super) async fn validate_data_source(
        self: Arc<Self>,
        request: validate_data_resource_config::Request,
    ) -> validate_data_resource_config::Response {
        let diagnostics = validate(&self.catalog.data_sources, &request.type_name, request.config).await;
        validate_data_resource_config::Response { diagnostics }
    }

    pub(super) async fn read_data_source(
        self: Arc<Self>,
        request: read_data_source::Request,
    ) -> read_data_source::Response {
        let (state, diagnostics) = self.ask(&self.catalog.data_sources, &request.type_name, request.config).await;
        read_data_source::Response { state, diagnostics }
    }

    pub(super) async fn validate_ephemeral(
        self: Arc<Self>,
        request: validate_ephemeral_resource_config::Request,
    ) -> validate_ephemeral_resource_config::Response {
        let diagnostics = validate(&self.catalog.ephemerals, &request.type_name, request.config).await;
        validate_ephemeral_resource_config::Response { diagnostics }
    }

    pub(super) async fn open_ephemeral(
        self: Arc<Self>,
        request: open_ephemeral_resource::Request,
    ) -> open_ephemeral_resource::Response {
        let (result, diagnostics) = self.ask(&self.catalog.ephemerals, &request.type_name, request.config).await;
        open_ephemeral_resource::Response { diagnostics, result }
    }

    pub(super) async fn close_ephemeral(
        self: Arc<Self>,
        _: close_ephemeral_resource::Request,
    ) -> close_ephemeral_resource::Response {
        close_ephemeral_resource::Response {}
    }

    pub(super) async fn functions(self: Arc<Self>, _: get_functions::Request) -> get_functions::Response {
        get_functions::Response { functions: by_name(&self.catalog.functions, Into::into) }
    }

    pub(super) async fn call_function(self: Arc<Self>, request: call_function::Request) -> call_function::Response {
        let outcome = guarded(async {
            let function = named(&self.catalog.functions, &request.name)?;
            let arguments = request.arguments.into_iter().zip(&function.parameters);
            let arguments = arguments.map(|(value, (_, ty))| decode_as(Some(value), ty)).collect::<Result<_>>()?;
            encode_as(&(function.call)(arguments)?, &function.result)
        });
        match outcome.await {
            Ok(result) => call_function::Response { result: Some(result), error: None },
            Err(error) => call_function::Response { result: None, error: Some(FunctionError { text: error.detail }) },
        }
    }

    async fn ask(
        &self,
        sources: &Sources<P>,
        name: &str,
        config: Option<DynamicValue>,
    ) -> (Option<DynamicValue>, Vec<Diagnostic>) {
        let mut call = self.call(Vec::new());
        let outcome = guarded(async {
            let source = named(sources, name)?;
            encode(source.read(decode(config, source.schema())?, &mut call).await?, source.schema())
        });
        let outcome = outcome.await;
        report(call.take_diagnostics(), outcome)
    }
}

async fn validate<P>(sources: &Sources<P>, name: &str, config: Option<DynamicValue>) -> Vec<Diagnostic> {
    diagnose(async {
        let source = named(sources, name)?;
        source.validate(decode(config, source.schema())?)
    })
    .await
}
