//! The types that fields must have in the kinds that Config Sync itself reads. Null fits any, and other fields are free.

use serde_json::Value;

use super::{Code, Fault, Manifest, kinds::Kind};

pub enum Shape {
    Text,
    Flag,
    Whole,
    Number,
    Time,
    List(&'static Shape),
    /// Any value, whose items have this shape if it is a list.
    IfList(&'static Shape),
    /// A map with any keys.
    Map(&'static Shape),
    /// A map in which each set of keys has a shape.
    Fields(&'static [(&'static [&'static str], &'static Shape)]),
    /// That shape if the value is a map, and otherwise the second.
    MapOr(&'static Shape, &'static Shape),
}

pub static TEXTS: Shape = Shape::List(&Shape::Text);
static OWNER: Shape = Shape::Fields(&[
    (&["apiVersion", "kind", "name", "uid"], &Shape::Text),
    (&["blockOwnerDeletion", "controller"], &Shape::Flag),
]);
static METADATA: Shape = Shape::Fields(&[
    (&["generateName", "resourceVersion", "selfLink", "uid"], &Shape::Text),
    (&["deletionGracePeriodSeconds", "generation"], &Shape::Whole),
    (&["creationTimestamp", "deletionTimestamp"], &Shape::Time),
    (&["finalizers"], &TEXTS),
    (&["ownerReferences"], &Shape::List(&OWNER)),
]);

impl Shape {
    /// The first field that does not fit, and what it should be.
    fn misfit(&self, value: &Value) -> Option<(Vec<String>, &'static str)> {
        let within = |key: &dyn ToString, shape: &Self, value: &Value| {
            let (mut path, wanted) = shape.misfit(value)?;
            path.insert(0, key.to_string());
            Some((path, wanted))
        };
        let wanted = match (self, value) {
            (_, Value::Null)
            | (Self::Text, Value::String(_))
            | (Self::Flag, Value::Bool(_))
            | (Self::Number, Value::Number(_)) => return None,
            (Self::Whole, Value::Number(number)) if number.is_i64() => return None,
            (Self::Time, Value::String(text)) if is_time(text) => return None,
            (Self::MapOr(shape, _), Value::Object(_)) | (Self::MapOr(_, shape), _) => return shape.misfit(value),
            (Self::List(shape) | Self::IfList(shape), Value::Array(items)) => {
                return items.iter().enumerate().find_map(|(index, item)| within(&index, shape, item));
            }
            (Self::IfList(_), _) => return None,
            (Self::Map(shape), Value::Object(map)) => return map.iter().find_map(|(key, it)| within(key, shape, it)),
            (Self::Fields(fields), Value::Object(map)) => {
                let shape_of = |key: &str| fields.iter().find(|(keys, _)| keys.contains(&key)).map(|(_, shape)| *shape);
                return map.iter().find_map(|(key, value)| within(key, shape_of(key)?, value));
            }
            (Self::Text, _) => "a string",
            (Self::Flag, _) => "true or false",
            (Self::Whole, _) => "a whole number",
            (Self::Number, _) => "a number",
            (Self::Time, _) => "a time, such as 2024-01-02T03:04:05Z",
            (Self::List(_), _) => "a list",
            (Self::Map(_) | Self::Fields(_), _) => "a map",
        };
        Some((Vec::new(), wanted))
    }

    fn part<'a>(&self, manifest: &'a Manifest, name: &str, code: Code) -> Result<&'a Value, Fault> {
        let part = &manifest.object.json()[name];
        let Some((path, wanted)) = self.misfit(part) else { return Ok(part) };
        let path: Vec<_> = [name].into_iter().chain(path.iter().map(String::as_str)).collect();
        Err(manifest.fault(code, &path, format_args!("{} must be {wanted}", path.join("."))))
    }

    /// The object's `spec`, if that has this shape and its `metadata` has the usual one.
    pub fn spec<'a>(&self, manifest: &'a Manifest, code: Code) -> Result<&'a Value, Fault> {
        METADATA.part(manifest, "metadata", code)?;
        self.part(manifest, "spec", code)
    }

    /// The `spec` of one of Config Sync's own kinds.
    pub fn spec_of<'a>(&self, manifest: &'a Manifest, kind: Kind) -> Result<&'a Value, Fault> {
        if !manifest.is_exactly(kind) {
            let message = format_args!("a {} must be of {}/{}", kind.name, kind.group, kind.version);
            return Err(manifest.fault(Code::Unparsable, &["apiVersion"], message));
        }
        self.spec(manifest, Code::Unparsable)
    }
}

/// Whether the text is a time by RFC 3339, with the `T` that Kubernetes insists on.
pub fn is_time(text: &str) -> bool {
    text.as_bytes().get(10) == Some(&b'T') && text.parse::<jiff::Timestamp>().is_ok()
}

/// The value of a field whose shape is `Text`.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a field whose shape is `List`.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
