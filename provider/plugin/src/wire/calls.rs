//! The request and the response of each call, with only the fields that we use.

use std::collections::BTreeMap;

use super::messages::{
    AttributePath, ClientCapabilities, Diagnostic, DynamicValue, Function, FunctionError, Identity, IdentitySchema,
    ImportedResource, RawState, Schema, ServerCapabilities,
};

macro_rules! call {
    ($name:ident { $($message:ident { $(#[$tag:meta] $field:ident: $outer:ident $(<$($inner:ident),+>)?,)* })* }) => {
        pub mod $name {
            #[allow(unused_imports, clippy::wildcard_imports, reason = "each call uses other messages")]
            use super::*;
            $(
                #[derive(Clone, PartialEq, prost::Message)]
                pub struct $message { $(#[$tag] pub $field: $outer $(<$($inner),+>)?,)* }
            )*
        }
    };
}

call!(get_provider_schema {
    Request {}
    Response {
        #[prost(message, optional, tag = "1")] provider: Option<Schema>,
        #[prost(btree_map = "string, message", tag = "2")] resource_schemas: BTreeMap<String, Schema>,
        #[prost(btree_map = "string, message", tag = "3")] data_source_schemas: BTreeMap<String, Schema>,
        #[prost(message, optional, tag = "6")] server_capabilities: Option<ServerCapabilities>,
        #[prost(btree_map = "string, message", tag = "7")] functions: BTreeMap<String, Function>,
        #[prost(btree_map = "string, message", tag = "8")] ephemeral_resource_schemas: BTreeMap<String, Schema>,
        #[prost(btree_map = "string, message", tag = "9")] list_resource_schemas: BTreeMap<String, Schema>,
    }
});

call!(validate_provider_config {
    Request {
        #[prost(message, optional, tag = "1")] config: Option<DynamicValue>,
    }
    Response {
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Diagnostic>,
    }
});

call!(configure_provider {
    Request {
        #[prost(message, optional, tag = "2")] config: Option<DynamicValue>,
    }
    Response {
        #[prost(message, repeated, tag = "1")] diagnostics: Vec<Diagnostic>,
    }
});

call!(stop_provider {
    Request {}
    Response {}
});

call!(shutdown {
    Request {}
    Response {}
});

call!(validate_resource_config {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] config: Option<DynamicValue>,
        #[prost(message, optional, tag = "3")] client_capabilities: Option<ClientCapabilities>,
    }
    Response {
        #[prost(message, repeated, tag = "1")] diagnostics: Vec<Diagnostic>,
    }
});

call!(upgrade_resource_state {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(int64, tag = "2")] version: i64,
        #[prost(message, optional, tag = "3")] raw_state: Option<RawState>,
    }
    Response {
        #[prost(message, optional, tag = "1")] upgraded_state: Option<DynamicValue>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Diagnostic>,
    }
});

call!(read_resource {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] current_state: Option<DynamicValue>,
        #[prost(bytes = "vec", tag = "3")] private: Vec<u8>,
    }
    Response {
        #[prost(message, optional, tag = "1")] new_state: Option<DynamicValue>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Diagnostic>,
        #[prost(bytes = "vec", tag = "3")] private: Vec<u8>,
        #[prost(message, optional, tag = "5")] new_identity: Option<Identity>,
    }
});

call!(plan_resource_change {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] prior_state: Option<DynamicValue>,
        #[prost(message, optional, tag = "3")] proposed_new_state: Option<DynamicValue>,
        #[prost(message, optional, tag = "4")] config: Option<DynamicValue>,
        #[prost(bytes = "vec", tag = "5")] prior_private: Vec<u8>,
        #[prost(message, optional, tag = "8")] prior_identity: Option<Identity>,
    }
    Response {
        #[prost(message, optional, tag = "1")] planned_state: Option<DynamicValue>,
        #[prost(message, repeated, tag = "2")] requires_replace: Vec<AttributePath>,
        #[prost(bytes = "vec", tag = "3")] planned_private: Vec<u8>,
        #[prost(message, repeated, tag = "4")] diagnostics: Vec<Diagnostic>,
        #[prost(message, optional, tag = "7")] planned_identity: Option<Identity>,
    }
});

call!(apply_resource_change {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] prior_state: Option<DynamicValue>,
        #[prost(message, optional, tag = "3")] planned_state: Option<DynamicValue>,
        #[prost(message, optional, tag = "4")] config: Option<DynamicValue>,
        #[prost(bytes = "vec", tag = "5")] planned_private: Vec<u8>,
        #[prost(message, optional, tag = "7")] planned_identity: Option<Identity>,
    }
    Response {
        #[prost(message, optional, tag = "1")] new_state: Option<DynamicValue>,
        #[prost(bytes = "vec", tag = "2")] private: Vec<u8>,
        #[prost(message, repeated, tag = "3")] diagnostics: Vec<Diagnostic>,
        #[prost(message, optional, tag = "5")] new_identity: Option<Identity>,
    }
});

call!(import_resource_state {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(string, tag = "2")] id: String,
        #[prost(message, optional, tag = "4")] identity: Option<Identity>,
    }
    Response {
        #[prost(message, repeated, tag = "1")] imported_resources: Vec<ImportedResource>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Diagnostic>,
    }
});

call!(move_resource_state {
    Request {
        #[prost(string, tag = "2")] source_type_name: String,
        #[prost(message, optional, tag = "4")] source_state: Option<RawState>,
        #[prost(string, tag = "5")] target_type_name: String,
    }
    Response {
        #[prost(message, optional, tag = "1")] target_state: Option<DynamicValue>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Diagnostic>,
        #[prost(bytes = "vec", tag = "3")] target_private: Vec<u8>,
        #[prost(message, optional, tag = "4")] target_identity: Option<Identity>,
    }
});

call!(get_resource_identity_schemas {
    Request {}
    Response {
        #[prost(btree_map = "string, message", tag = "1")] identity_schemas: BTreeMap<String, IdentitySchema>,
    }
});

call!(upgrade_resource_identity {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "3")] raw_identity: Option<RawState>,
    }
    Response {
        #[prost(message, optional, tag = "1")] upgraded_identity: Option<Identity>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Diagnostic>,
    }
});

call!(validate_list_resource_config {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] config: Option<DynamicValue>,
    }
    Response {
        #[prost(message, repeated, tag = "1")] diagnostics: Vec<Diagnostic>,
    }
});

call!(list_resource {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] config: Option<DynamicValue>,
        #[prost(bool, tag = "3")] include_resource_object: bool,
        #[prost(int64, tag = "4")] limit: i64,
    }
    Response {
        #[prost(message, optional, tag = "1")] identity: Option<Identity>,
        #[prost(string, tag = "2")] display_name: String,
        #[prost(message, optional, tag = "3")] resource_object: Option<DynamicValue>,
        #[prost(message, repeated, tag = "4")] diagnostics: Vec<Diagnostic>,
    }
});

call!(validate_data_resource_config {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] config: Option<DynamicValue>,
    }
    Response {
        #[prost(message, repeated, tag = "1")] diagnostics: Vec<Diagnostic>,
    }
});

call!(read_data_source {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] config: Option<DynamicValue>,
    }
    Response {
        #[prost(message, optional, tag = "1")] state: Option<DynamicValue>,
        #[prost(message, repeated, tag = "2")] diagnostics: Vec<Diagnostic>,
    }
});

call!(validate_ephemeral_resource_config {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] config: Option<DynamicValue>,
    }
    Response {
        #[prost(message, repeated, tag = "1")] diagnostics: Vec<Diagnostic>,
    }
});

call!(open_ephemeral_resource {
    Request {
        #[prost(string, tag = "1")] type_name: String,
        #[prost(message, optional, tag = "2")] config: Option<DynamicValue>,
    }
    Response {
        #[prost(message, repeated, tag = "1")] diagnostics: Vec<Diagnostic>,
        #[prost(message, optional, tag = "3")] result: Option<DynamicValue>,
    }
});

call!(close_ephemeral_resource {
    Request {}
    Response {}
});

call!(get_functions {
    Request {}
    Response {
        #[prost(btree_map = "string, message", tag = "1")] functions: BTreeMap<String, Function>,
    }
});

call!(call_function {
    Request {
        #[prost(string, tag = "1")] name: String,
        #[prost(message, repeated, tag = "2")] arguments: Vec<DynamicValue>,
    }
    Response {
        #[prost(message, optional, tag = "1")] result: Option<DynamicValue>,
        #[prost(message, optional, tag = "2")] error: Option<FunctionError>,
    }
});
