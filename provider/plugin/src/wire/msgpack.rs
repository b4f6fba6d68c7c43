//! Values in MessagePack. They carry no types, except within a dynamic attribute.

use rmpv::Value as Packed;

use super::Malformed;
use crate::{Dynamic, Number, Type, Value};

pub(super) fn decode(mut bytes: &[u8], ty: &Type) -> Result<Value, Malformed> {
    let packed = rmpv::decode::read_value(&mut bytes).ok();
    packed.and_then(|packed| unpack(packed, ty)).ok_or_else(|| Malformed(ty.clone()))
}

pub(super) fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>, Malformed> {
    let mut bytes = Vec::new();
    let written = pack(value, ty).and_then(|packed| rmpv::encode::write_value(&mut bytes, &packed).ok());
    written.map(|()| bytes).ok_or_else(|| Malformed(ty.clone()))
}

fn unpack(packed: Packed, ty: &Type) -> Option<Value> {
    Some(match (packed, ty) {
        (Packed::Nil, _) => Value::Null,
        // Every extension is an unknown. What a refined one promises is of no use here.
        (Packed::Ext(..), _) => Value::Unknown,
        (Packed::Array(pair), Type::Dynamic) => {
            let [ty, value] = pair.try_into().ok()?;
            let ty = Type::from_json(&serde_json::from_slice(ty.as_slice()?).ok()?)?;
            Value::Dynamic(Dynamic { value: unpack(value, &ty)?, ty }.into())
        }
        (Packed::Boolean(flag), Type::Bool) => Value::Bool(flag),
        (Packed::String(text), Type::String) => Value::String(text.into_str()?),
        (Packed::Integer(number), Type::Number) => Value::Number(Number::from_text(&number.to_string())),
        (Packed::F32(number), Type::Number) => Value::Number(Number::Float(number.into())),
        (Packed::F64(number), Type::Number) => Value::Number(Number::Float(number)),
        (Packed::String(text), Type::Number) => Value::Number(Number::from_text(text.as_str()?)),
        (Packed::Array(items), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => Value::List(
            items.into_iter().enumerate().map(|(at, item)| unpack(item, ty.item(at)?)).collect::<Option<_>>()?,
        ),
        (Packed::Map(entries), Type::Map(_) | Type::Object(_)) => {
            let entry = |(key, value): (Packed, Packed)| {
                let key = String::try_from(key).ok()?;
                let value = unpack(value, ty.field(&key)?)?;
                Some((key, value))
            };
            Value::Map(entries.into_iter().map(entry).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn pack(value: &Value, ty: &Type) -> Option<Packed> {
    Some(match (value, ty) {
        (Value::Null, _) => Packed::Nil,
        (Value::Unknown, _) => Packed::Ext(0, vec![0]),
        (Value::Dynamic(dynamic), Type::Dynamic) => {
            let ty = Packed::Binary(dynamic.ty.to_json().to_string().into());
            Packed::Array(vec![ty, pack(&dynamic.value, &dynamic.ty)?])
        }
        (Value::Bool(flag), Type::Bool) => (*flag).into(),
        (Value::String(text), Type::String) | (Value::Number(Number::Decimal(text)), Type::Number) => {
            text.as_str().into()
        }
        (Value::Number(Number::Int(number)), Type::Number) => (*number).into(),
        (Value::Number(Number::Float(number)), Type::Number) => (*number).into(),
        (Value::List(items), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
            Packed::Array(items.iter().enumerate().map(|(at, item)| pack(item, ty.item(at)?)).collect::<Option<_>>()?)
        }
        (Value::Map(entries), Type::Map(item)) => Packed::Map(
            entries.iter().map(|(key, it)| Some((key.as_str().into(), pack(it, item)?))).collect::<Option<_>>()?,
        ),
        (Value::Map(_), Type::Object(fields)) => {
            let field = |(name, ty): (&String, &Type)| Some((name.as_str().into(), pack(value.field(name), ty)?));
            Packed::Map(fields.iter().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
