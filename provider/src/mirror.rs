//! Blocks that mirror a custom resource in snake case, generated from its Rust type.
//!
//! A struct is a block, a list of structs a repeated block, and anything else an attribute. Blocks rather than nested
//! attributes, because Terraform silently drops a misspelt key of those.

use std::marker::PhantomData;

use heck::ToSnakeCase as _;
use kubesync_api::{
    Violation,
    duration::GoDuration,
    quantity::Quantity,
    schema::{Format, Schema, Type},
};
use kubesync_objects::Path;
use kubesync_plugin::{
    self as plugin, Attribute, Block, Codec as _, Diagnostic, Dynamic, Fields, NestedBlock, Nesting, Result, Step,
    Value,
};
use serde_json::{Map, Value as Json};

use crate::input;

/// The type to mirror.
pub trait Original: Send + Sync + 'static {
    fn schema() -> &'static Schema;
}

/// The mirrored attributes and blocks, for flattening into a resource.
pub struct Mirror<O> {
    pub fields: Fields,
    original: PhantomData<O>,
}

enum Shape<'a> {
    Block(&'a Schema),
    Blocks(&'a Schema),
    Attribute,
}

fn shape(schema: &Schema) -> Shape<'_> {
    match &schema.items {
        _ if !schema.properties.is_empty() => Shape::Block(schema),
        Some(item) if !item.properties.is_empty() => Shape::Blocks(item),
        _ => Shape::Attribute,
    }
}

fn snake(name: &str) -> String {
    name.replace("CRDs", "Crds").to_snake_case()
}

impl<O> Default for Mirror<O> {
    fn default() -> Self {
        Self { fields: Fields::new(), original: PhantomData }
    }
}

impl<O: Original> Block for Mirror<O> {
    fn schema() -> plugin::Schema {
        block_schema(O::schema(), "")
    }

    fn take(all: &mut Fields) -> Result<Self> {
        let fields = O::schema().properties.keys().filter_map(|name| all.remove_entry(&snake(name))).collect();
        Ok(Self { fields, original: PhantomData })
    }

    fn put(self, all: &mut Fields) {
        all.extend(self.fields);
    }
}

fn block_schema(schema: &Schema, description: &str) -> plugin::Schema {
    let mut block = plugin::Schema { description: description.to_owned(), ..plugin::Schema::default() };
    for (name, field) in &schema.properties {
        let mut description = field.description.replace('\n', " ");
        if !field.allowed.is_empty() {
            let allowed: Vec<_> = field.allowed.iter().filter_map(Json::as_str).map(|it| format!("`{it}`")).collect();
            description = format!("{description} One of {}.", allowed.join(", "));
        }
        let nested = |nesting, schema| NestedBlock { nesting, schema: block_schema(schema, &description) };
        match shape(field) {
            Shape::Block(inner) => drop(block.blocks.insert(snake(name), nested(Nesting::Single, inner))),
            Shape::Blocks(inner) => drop(block.blocks.insert(snake(name), nested(Nesting::List, inner))),
            Shape::Attribute => {
                let attribute = Attribute::new(attribute_type(field), &description);
                let attribute = match (schema.required.contains(name), field.default.as_ref().and_then(Json::as_str)) {
                    (true, Some(default)) => attribute.with_default(default),
                    (true, None) => attribute.required(),
                    (false, _) => attribute,
                };
                block.attributes.insert(snake(name), attribute);
            }
        }
    }
    block
}

fn attribute_type(schema: &Schema) -> plugin::Type {
    match (schema.kind, &schema.items, &schema.additional_properties) {
        (_, Some(item), _) => plugin::Type::List(attribute_type(item).into()),
        (_, _, Some(entry)) => plugin::Type::Map(attribute_type(entry).into()),
        (Some(Type::Boolean), ..) => plugin::Type::Bool,
        (Some(Type::Integer | Type::Number), ..) => plugin::Type::Number,
        _ if schema.preserve_unknown_fields => plugin::Type::Dynamic,
        _ => plugin::Type::String,
    }
}

/// The result of reading a configuration.
pub struct Reading {
    /// In the server's spelling. A string that is unknown is a placeholder, and anything else unknown is left out.
    pub json: Json,
    pub problems: Vec<Diagnostic>,
    unknown: Vec<Vec<Step>>,
}

impl Reading {
    /// Whether nothing is unknown.
    pub fn is_complete(&self) -> bool {
        self.unknown.is_empty()
    }

    /// A rule that spans fields, unless it is about something unknown. `field` is relative to the mirrored type.
    pub fn diagnose(&self, field: &str, violation: &Violation) -> Option<Diagnostic> {
        let steps = field.split('.').map(|step| step.parse().map_or_else(|_| Step::Name(snake(step)), Step::Index));
        let path: Vec<_> = steps.collect();
        let name: Vec<_> = field.split('.').map(snake).collect();
        let diagnostic =
            Diagnostic::error("Invalid configuration", format!("`{}` {}.", name.join("."), violation.message));
        let related = |unknown: &Vec<Step>| path.starts_with(unknown) || unknown.starts_with(&path);
        (!self.unknown.iter().any(related)).then_some(Diagnostic { path, ..diagnostic })
    }

    fn block(&mut self, schema: &Schema, value: &Value, path: &[Step]) -> Json {
        let field = |(name, field): (&String, &Schema)| {
            let path = [path, &[Step::Name(snake(name))]].concat();
            Some((name.clone(), self.value(field, value.field(&snake(name)), &path)?))
        };
        schema.properties.iter().filter_map(field).collect::<Map<_, _>>().into()
    }

    fn value(&mut self, schema: &Schema, value: &Value, path: &[Step]) -> Option<Json> {
        let within = |step| [path, &[step]].concat();
        let mut complain = |problem: Diagnostic| self.problems.push(Diagnostic { path: path.to_vec(), ..problem });
        match (shape(schema), value.plain(), schema.items.as_ref().or(schema.additional_properties.as_ref())) {
            (_, Value::Null, _) => None,
            _ if schema.preserve_unknown_fields && value.is_known() => input::document(value).map_err(complain).ok(),
            (_, value, _) if *value == Value::Unknown || schema.preserve_unknown_fields => {
                self.unknown.push(path.to_vec());
                (schema.kind == Some(Type::String) || schema.int_or_string).then(|| "unknown".into())
            }
            (Shape::Block(inner), ..) => Some(self.block(inner, value, path)),
            (Shape::Blocks(_), Value::List(items), _) if items.is_empty() => None,
            (_, Value::List(items), Some(item)) => Some(
                items
                    .iter()
                    .enumerate()
                    .filter_map(|(at, it)| self.value(item, it, &within(Step::Index(at))))
                    .collect(),
            ),
            (_, Value::Map(entries), Some(entry)) => {
                let entries = entries.iter().filter_map(|(key, it)| {
                    Some((key.clone(), self.value(entry, it, &within(Step::Key(key.clone())))?))
                });
                Some(entries.collect())
            }
            _ => {
                let json = value.to_json(&Json::Null);
                if let Err(problem) = schema.check(&json) {
                    complain(Diagnostic::error("Invalid value", problem));
                }
                // A port is a number or a name, and the server tells them apart by their type.
                let is_port = schema.int_or_string && schema.format != Format::Quantity;
                Some(
                    json.as_str()
                        .filter(|_| is_port)
                        .and_then(|text| text.parse::<i64>().ok())
                        .map_or(json, Into::into),
                )
            }
        }
    }
}

impl<O: Original> Mirror<O> {
    /// Converts and checks each field.
    pub fn read(&self) -> Reading {
        let mut reading = Reading { json: Json::Null, problems: Vec::new(), unknown: Vec::new() };
        reading.json = reading.block(O::schema(), &Value::Map(self.fields.clone()), &[]);
        reading
    }

    /// Takes over the live values, but keeps the spelling of those that mean the same.
    pub fn reflect(&mut self, live: &Json) {
        self.fields = reflect_block(O::schema(), &Value::Map(std::mem::take(&mut self.fields)), live);
    }

    /// The paths of the blocks that are not repeated, outer ones first.
    pub fn block_paths() -> Vec<Path> {
        fn collect(schema: &Schema, path: &Path, paths: &mut Vec<Path>) {
            for (name, field) in schema.properties.iter().filter(|(_, field)| matches!(shape(field), Shape::Block(_))) {
                let path = path.join(kubesync_objects::Step::field(name));
                paths.push(path.clone());
                collect(field, &path, paths);
            }
        }
        let mut paths = Vec::new();
        collect(O::schema(), &Path::default(), &mut paths);
        paths
    }
}

fn reflect_block(schema: &Schema, prior: &Value, live: &Json) -> Fields {
    let field =
        |(name, field): (&String, &Schema)| (snake(name), reflect(field, prior.field(&snake(name)), &live[name]));
    schema.properties.iter().map(field).collect()
}

fn reflect(schema: &Schema, prior: &Value, live: &Json) -> Value {
    let mut reading = Reading { json: Json::Null, problems: Vec::new(), unknown: Vec::new() };
    if meaning(schema, &reading.value(schema, prior, &[]).unwrap_or_default()) == meaning(schema, live) {
        return prior.clone();
    }
    match (shape(schema), live) {
        (_, Json::Null) => Value::Null,
        (Shape::Block(inner), _) => Value::Map(reflect_block(inner, prior, live)),
        (Shape::Blocks(inner), Json::Array(items)) => {
            let prior =
                |at: usize| if let Value::List(prior) = prior { prior.get(at) } else { None }.unwrap_or(&Value::Null);
            Value::List(
                items.iter().enumerate().map(|(at, item)| Value::Map(reflect_block(inner, prior(at), item))).collect(),
            )
        }
        _ if schema.preserve_unknown_fields => Dynamic::from(live).encode(),
        (_, Json::Number(number)) if schema.int_or_string => Value::String(number.to_string()),
        _ => Dynamic::from(live).value,
    }
}

/// One spelling for all values that mean the same to Config Sync; null for those that mean "not set".
fn meaning(schema: &Schema, value: &Json) -> Json {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let spelled = match (value, schema.format, &schema.items) {
        _ if schema.preserve_unknown_fields => value.clone(),
        (Json::Null, ..) => return Json::Null,
        (Json::Object(_), ..) if !schema.properties.is_empty() => {
            let fields = schema.properties.iter().map(|(name, field)| (name.clone(), meaning(field, &value[name])));
            fields.filter(|(_, field)| !field.is_null()).collect()
        }
        (Json::Array(items), _, Some(item)) => items.iter().map(|it| meaning(item, it)).collect(),
        (_, Format::GoDuration, _) => match text.parse::<GoDuration>() {
            Ok(duration) if duration == GoDuration::default() => return Json::Null,
            parsed => parsed.map_or(text, |duration| duration.to_string()).into(),
        },
        (_, Format::Quantity, _) => match text.parse::<Quantity>() {
            Ok(Quantity::ZERO) => return Json::Null,
            parsed => parsed.map_or(text, |amount| format!("{amount:?}")).into(),
        },
        _ => value.clone(),
    };
    let is_unset = match &schema.default {
        Some(default) => spelled == *default,
        None => {
            spelled == ""
                || spelled == false
                || spelled == Json::Array(Vec::new())
                || spelled == Json::Object(Map::new())
        }
    };
    if is_unset { Json::Null } else { spelled }
}
