//! How a step is written: a map with one action, and perhaps a `timeout`.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer as _, MapAccess, value::MapAccessDeserializer},
};
use serde_json::Value;

use super::{Action, Span, Step};

/// By hand, because `#[serde(flatten)]` would lose the line of every error inside a step.
impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StepVisitor)
    }
}

struct StepVisitor;

impl<'de> de::Visitor<'de> for StepVisitor {
    type Value = Step;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a step, such as `synced: {}`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Step, A::Error> {
        let (mut action, mut timeout) = (None::<Action>, None);
        while let Some(key) = map.next_key::<String>()? {
            if key == "timeout" {
                timeout = Some(map.next_value::<Span>()?.0);
            } else if action.is_some() {
                let advice = "indent it further if it belongs to the action, or start a new step with `- `";
                return Err(de::Error::custom(format_args!(
                    "a step has one action and a `timeout`, not `{key}` too: {advice}"
                )));
            } else {
                action =
                    Some(Action::deserialize(MapAccessDeserializer::new(Entry { key: Some(key), map: &mut map }))?);
            }
        }
        let action = action.ok_or_else(|| de::Error::custom("the step has no action"))?;
        Ok(Step { timeout: timeout.or(action.timeout()), action })
    }
}

/// A map of one entry, whose key has already been read from `map`.
struct Entry<'a, A> {
    key: Option<String>,
    map: &'a mut A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entry<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        self.key.take().map(|key| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(OrEmpty(seed))
    }
}

/// Reads nothing as `{}`, since people write `synced:` as often as `synced: {}`.
struct OrEmpty<S>(S);

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for OrEmpty<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de, S: DeserializeSeed<'de>> de::Visitor<'de> for OrEmpty<S> {
    type Value = S::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an action's settings")
    }

    fn visit_none<E: de::Error>(self) -> Result<S::Value, E> {
        self.0.deserialize(BTreeMap::<String, String>::new().into_deserializer())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(deserializer)
    }
}

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (mut schema, timeout) = (Action::json_schema(generator), generator.subschema_for::<Span>());
        for variant in schema.get_mut("oneOf").and_then(Value::as_array_mut).into_iter().flatten() {
            variant["properties"]["timeout"] = timeout.clone().into();
        }
        schema
    }
}
