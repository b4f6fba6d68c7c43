//! The messages that several calls have in common, with only the fields that we use.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct DynamicValue {
    #[prost(bytes = "vec", tag = "1")]
    pub msgpack: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub json: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RawState {
    #[prost(bytes = "vec", tag = "1")]
    pub json: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Diagnostic {
    #[prost(int32, tag = "1")]
    pub severity: i32,
    #[prost(string, tag = "2")]
    pub summary: String,
    #[prost(string, tag = "3")]
    pub detail: String,
    #[prost(message, optional, tag = "4")]
    pub attribute: Option<AttributePath>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AttributePath {
    #[prost(message, repeated, tag = "1")]
    pub steps: Vec<PathStep>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PathStep {
    #[prost(string, optional, tag = "1")]
    pub attribute_name: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub element_key_string: Option<String>,
    #[prost(int64, optional, tag = "3")]
    pub element_key_int: Option<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Schema {
    #[prost(int64, tag = "1")]
    pub version: i64,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Block {
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "3")]
    pub nested: Vec<NestedBlock>,
    #[prost(string, tag = "4")]
    pub description: String,
    #[prost(int32, tag = "5")]
    pub description_kind: i32,
}

#[derive(Clone, PartialEq, Message)]
#[expect(clippy::struct_excessive_bools, reason = "the protocol has these flags")]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "vec", tag = "2")]
    pub ty: Vec<u8>,
    #[prost(string, tag = "3")]
    pub description: String,
    #[prost(bool, tag = "4")]
    pub required: bool,
    #[prost(bool, tag = "5")]
    pub optional: bool,
    #[prost(bool, tag = "6")]
    pub computed: bool,
    #[prost(bool, tag = "7")]
    pub sensitive: bool,
    #[prost(int32, tag = "8")]
    pub description_kind: i32,
    #[prost(bool, tag = "11")]
    pub write_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct NestedBlock {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ServerCapabilities {
    #[prost(bool, tag = "1")]
    pub plan_destroy: bool,
    #[prost(bool, tag = "2")]
    pub get_provider_schema_optional: bool,
    #[prost(bool, tag = "3")]
    pub move_resource_state: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct ClientCapabilities {
    #[prost(bool, tag = "2")]
    pub write_only_attributes_allowed: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct ImportedResource {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub state: Option<DynamicValue>,
    #[prost(bytes = "vec", tag = "3")]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = "4")]
    pub identity: Option<Identity>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Identity {
    #[prost(message, optional, tag = "1")]
    pub data: Option<DynamicValue>,
}

#[derive(Clone, PartialEq, Message)]
pub struct IdentitySchema {
    #[prost(int64, tag = "1")]
    pub version: i64,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<IdentityAttribute>,
}

#[derive(Clone, PartialEq, Message)]
pub struct IdentityAttribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "vec", tag = "2")]
    pub ty: Vec<u8>,
    #[prost(bool, tag = "3")]
    pub required_for_import: bool,
    #[prost(bool, tag = "4")]
    pub optional_for_import: bool,
    #[prost(string, tag = "5")]
    pub description: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Function {
    #[prost(message, repeated, tag = "1")]
    pub parameters: Vec<Parameter>,
    #[prost(message, optional, tag = "3")]
    pub result: Option<FunctionResult>,
    #[prost(string, tag = "5")]
    pub description: String,
    #[prost(int32, tag = "6")]
    pub description_kind: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Parameter {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "vec", tag = "2")]
    pub ty: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FunctionResult {
    #[prost(bytes = "vec", tag = "1")]
    pub ty: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FunctionError {
    #[prost(string, tag = "1")]
    pub text: String,
}

const MARKDOWN: i32 = 1;

impl From<crate::Diagnostic> for Diagnostic {
    fn from(diagnostic: crate::Diagnostic) -> Self {
        let crate::Diagnostic { severity, summary, detail, path } = diagnostic;
        let severity = match severity {
            crate::Severity::Error => 1,
            crate::Severity::Warning => 2,
        };
        Self { severity, summary, detail, attribute: (!path.is_empty()).then(|| path.into()) }
    }
}

impl From<Vec<crate::Step>> for AttributePath {
    fn from(path: Vec<crate::Step>) -> Self {
        let step = |step| match step {
            crate::Step::Name(name) => PathStep { attribute_name: Some(name), ..PathStep::default() },
            crate::Step::Key(key) => PathStep { element_key_string: Some(key), ..PathStep::default() },
            crate::Step::Index(index) => PathStep { element_key_int: index.try_into().ok(), ..PathStep::default() },
        };
        Self { steps: path.into_iter().map(step).collect() }
    }
}

impl Schema {
    pub fn new(version: i64, schema: &crate::Schema) -> Self {
        Self { version, block: Some(schema.into()) }
    }
}

impl From<&crate::Schema> for Block {
    fn from(schema: &crate::Schema) -> Self {
        let attributes = schema.attributes.iter().map(|(name, attribute)| Attribute {
            name: name.clone(),
            ty: attribute.ty.to_json().to_string().into(),
            description: attribute.description.clone(),
            required: attribute.required,
            optional: attribute.optional,
            computed: attribute.computed,
            sensitive: attribute.sensitive,
            description_kind: MARKDOWN,
            write_only: attribute.write_only,
        });
        let blocks = schema.blocks.iter().map(|(name, block)| NestedBlock {
            type_name: name.clone(),
            block: Some((&block.schema).into()),
            nesting: match block.nesting {
                crate::Nesting::Single => 1,
                crate::Nesting::List => 2,
                crate::Nesting::Map => 4,
            },
        });
        Self {
            attributes: attributes.collect(),
            nested: blocks.collect(),
            description: schema.description.clone(),
            description_kind: MARKDOWN,
        }
    }
}

impl From<&crate::Schema> for IdentitySchema {
    fn from(schema: &crate::Schema) -> Self {
        let attributes = schema.attributes.iter().map(|(name, attribute)| IdentityAttribute {
            name: name.clone(),
            ty: attribute.ty.to_json().to_string().into(),
            required_for_import: attribute.required,
            optional_for_import: attribute.optional,
            description: attribute.description.clone(),
        });
        Self { version: 1, attributes: attributes.collect() }
    }
}

impl From<&crate::Function> for Function {
    fn from(function: &crate::Function) -> Self {
        let spelt = |ty: &crate::Type| ty.to_json().to_string().into_bytes();
        let parameters = function.parameters.iter().map(|(name, ty)| Parameter { name: (*name).into(), ty: spelt(ty) });
        Self {
            parameters: parameters.collect(),
            result: Some(FunctionResult { ty: spelt(&function.result) }),
            description: function.description.into(),
            description_kind: MARKDOWN,
        }
    }
}
