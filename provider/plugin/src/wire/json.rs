//! Values in JSON, as the state file has them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Malformed;
use crate::{Dynamic, Number, Type, Value};

/// Attributes that the type lacks are dropped, and those that the JSON lacks are null.
pub(super) fn decode(bytes: &[u8], ty: &Type) -> Result<Value, Malformed> {
    serde_json::from_slice(bytes).ok().and_then(|raw| read(raw, ty)).ok_or_else(|| Malformed(ty.clone()))
}

/// Works on raw text, so that a number keeps all its digits.
fn read(raw: &RawValue, ty: &Type) -> Option<Value> {
    fn parse<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Option<T> {
        serde_json::from_str(raw.get()).ok()
    }
    let entries = || parse::<BTreeMap<String, &RawValue>>(raw);
    Some(match ty {
        _ if raw.get() == "null" => Value::Null,
        Type::String => Value::String(parse(raw)?),
        Type::Bool => Value::Bool(parse(raw)?),
        Type::Number => raw.get().parse::<f64>().ok().map(|_| Value::Number(Number::from_text(raw.get())))?,
        Type::Dynamic => {
            let entries = entries()?;
            let ty = Type::from_json(&parse(entries.get("type")?)?)?;
            Value::Dynamic(Dynamic { value: read(entries.get("value")?, &ty)?, ty }.into())
        }
        Type::List(_) | Type::Set(_) | Type::Tuple(_) => {
            let items = parse::<Vec<&RawValue>>(raw)?.into_iter().enumerate();
            Value::List(items.map(|(at, item)| read(item, ty.item(at)?)).collect::<Option<_>>()?)
        }
        Type::Map(item) => {
            Value::Map(entries()?.into_iter().map(|(key, it)| Some((key, read(it, item)?))).collect::<Option<_>>()?)
        }
        Type::Object(fields) => {
            let entries = entries()?;
            let field = |(name, ty): (&String, _)| {
                Some((name.clone(), entries.get(name).map_or(Some(Value::Null), |it| read(it, ty))?))
            };
            Value::Map(fields.iter().map(field).collect::<Option<_>>()?)
        }
    })
}
