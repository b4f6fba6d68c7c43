//! The version of the format, and the JSON Schema of a list of steps.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    node::{Error, Node},
    reader::Use,
    step::{Action, Modifiers},
};

/// The one version of the format.
const VERSION: u32 = 1;

pub(crate) fn check_version(version: Option<u32>, document: &Node) -> Result<(), Error> {
    match version.filter(|version| *version != VERSION) {
        Some(other) => Err(document
            .get("version")
            .unwrap_or(document)
            .error(format_args!("this kubesync reads version {VERSION} of the format, not {other}"))),
        None => Ok(()),
    }
}

/// Stands for a list of steps, which is read apart from the rest of its file.
#[derive(Default, Deserialize)]
pub(crate) struct Steps(IgnoredAny);

impl JsonSchema for Steps {
    fn schema_name() -> Cow<'static, str> {
        "Steps".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "array", "items": { "$ref": "#/definitions/Step" } })
    }
}

/// The schema of a file that has steps in it.
pub(crate) fn of_file<File: JsonSchema, A: Action>() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let modifiers = Value::from(Modifiers::json_schema(&mut generator))["properties"].take();
    let mut steps = vec![Value::from(Use::json_schema(&mut generator))];
    for (key, form) in A::FORMS {
        let (mut properties, mut settings) = (modifiers.clone(), Value::from(A::schema(key, &mut generator)));
        properties.as_object_mut().into_iter().for_each(|properties| properties.retain(|name, _| form.takes(name)));
        if form.takes_timeout && settings["properties"].is_object() {
            settings["properties"]["timeout"] = modifiers["timeout"].clone();
        }
        properties[*key] = settings;
        steps.push(
            json!({ "type": "object", "required": [key], "properties": properties, "additionalProperties": false }),
        );
    }
    generator.definitions_mut().insert("Step".to_owned(), json!({ "oneOf": steps }));
    generator.into_root_schema_for::<File>().into()
}
