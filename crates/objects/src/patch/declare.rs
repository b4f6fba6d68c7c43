//! Splits a patch into the fields that it declares, by the server's rules for merging.

use std::collections::BTreeSet;

use kubesync_meta::schema::{Merging, Schema, Type};
use serde_json::{Map, Value};

use super::{Patch, embedded::Item, store::ANNOTATION_PREFIX};
use crate::{InvalidObject, KindSchema, Object, ObjectRef, Path, Step, did_you_mean, matcher::same};

const DIRECTIVE: &str = "$patch";

/// What a patch wants of one field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Want {
    /// This scalar, or this atomic list or map.
    Value(Value),
    /// That it exists. This is what to make it from: an empty map, or a list item's key.
    Present(Value),
    Absent,
}

impl Want {
    /// Whether to want this of `path` decides the whole of a field.
    pub fn covers(&self, path: &Path, field: &Path) -> bool {
        field.starts_with(path) && !matches!(self, Self::Present(_))
    }
}

/// The fields that a patch declares.
#[derive(Clone)]
pub struct Fields(pub(super) Vec<(Path, Want)>);

impl Fields {
    /// An owner that declares a string at all is at odds with items inside it, as it is with its absence.
    pub(super) fn new(mut wants: Vec<(Path, Want)>, items: &[Item]) -> Self {
        wants.extend(strings(items).into_iter().map(|field| (field.clone(), Want::Absent)));
        Self(wants)
    }

    /// Those that the owner of the whole object wants otherwise, and does not ignore.
    pub fn at_odds_with(&self, declared: &Object, ignored: &[Path]) -> Vec<Path> {
        let differs = |(path, want): &&(Path, Want)| match (want, path.get(declared.json())) {
            _ if ignored.iter().any(|ignored| path.starts_with(ignored)) => false,
            (Want::Value(ours), Some(theirs)) => !same(path, ours, theirs),
            (Want::Absent, Some(_)) => true,
            _ => false,
        };
        self.0.iter().filter(differs).map(|(path, _)| path.clone()).collect()
    }
}

/// What is wrong with a patch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPatch {
    /// It is a list or a scalar.
    #[error("a patch is a map with the fields to set, such as {{ spec = {{ replicas = 2 }} }}")]
    NotAMap,
    /// The kind has no such field.
    #[error("unknown field {0}{1}")]
    UnknownField(Path, String),
    /// The field cannot be declared in that way.
    #[error("{0} {1}")]
    Field(Path, String),
    /// A string does not hold the document that the patch takes it for.
    #[error("the text in {field} of {object} cannot be patched, and is left as it is: {problem}")]
    Text {
        /// The object.
        object: Box<ObjectRef>,
        /// The string.
        field: Path,
        /// Why, and where in the text.
        problem: String,
    },
    /// A Secret's values are malformed.
    #[error(transparent)]
    Secret(#[from] InvalidObject),
}

impl Patch {
    /// Checks all that needs no cluster.
    pub fn check(&self) -> Result<(), InvalidPatch> {
        self.body()?;
        self.absent.iter().chain(strings(&self.items()?)).try_for_each(check_path)
    }

    /// The fields that it declares. New list items keep their order.
    pub(super) fn wants(&self, schema: &KindSchema) -> Result<Vec<(Path, Want)>, InvalidPatch> {
        let mut splitter = Splitter { schema, wants: Vec::new() };
        splitter.fields(&Path::default(), &self.body()?, schema.root(), &[])?;
        let mut wants = splitter.wants;
        // A typed block with nothing in it declares nothing.
        wants.retain(|(_, want)| self.typed.is_none() || !matches!(want, Want::Present(_)));
        for path in &self.absent {
            check_pointer(path, schema)?;
            if !wants.contains(&(path.clone(), Want::Absent)) {
                wants.push((path.clone(), Want::Absent));
            }
        }
        let mut sorted: Vec<_> = wants.iter().collect();
        sorted.sort_by_key(|(path, _)| path);
        if let Some(pair) = sorted.windows(2).find(|pair| pair[1].0.starts_with(&pair[0].0)) {
            let problem =
                if pair[0].0 == pair[1].0 { "is declared twice" } else { "is declared, and so is a field within it" };
            return Err(InvalidPatch::Field(pair[0].0.clone(), problem.to_owned()));
        }
        wants.iter().try_for_each(|(path, _)| check_path(path))?;
        strings(&self.items()?).into_iter().try_for_each(|field| check_string(field, &wants, schema))?;
        Ok(wants)
    }

    /// An object with nothing but what the patch sets.
    pub(super) fn as_object(&self) -> Result<Object, InvalidPatch> {
        let mut object = Object::new(&self.target);
        for (name, value) in self.body()? {
            match value {
                Value::Object(fields) if name == "metadata" => {
                    fields.into_iter().for_each(|(field, value)| object.json_mut()[&name][field] = value);
                }
                _ => object.json_mut()[name] = value,
            }
        }
        Ok(object)
    }

    /// The content without the fields that only repeat the target's name, as a pasted manifest has them.
    fn body(&self) -> Result<Map<String, Value>, InvalidPatch> {
        let (mut body, target) = (self.content.clone(), &self.target);
        if target.api_version == "v1" && target.kind == "Secret" && body.is_object() {
            crate::secret::fold_string_data(&mut body)?;
        }
        let names = [
            (&["apiVersion"][..], Some(&target.api_version)),
            (&["kind"], Some(&target.kind)),
            (&["metadata", "name"], Some(&target.name)),
            (&["metadata", "namespace"], target.namespace.as_ref()),
        ];
        for (path, name) in names.map(|(path, name)| (Path::fields(path), name)) {
            if path.remove(&mut body).is_some_and(|given| name.is_some_and(|name| given != **name)) {
                return Err(InvalidPatch::Field(path, "differs from that of the object to patch".to_owned()));
            }
        }
        let Value::Object(mut body) = body else { return Err(InvalidPatch::NotAMap) };
        body.retain(|name, value| name != "metadata" || value.as_object().is_none_or(|fields| !fields.is_empty()));
        Ok(body)
    }
}

/// A patch may not touch what names the object, or the undo records.
fn check_path(path: &Path) -> Result<(), InvalidPatch> {
    let names: Vec<_> =
        path.0.iter().map(|step| if let Step::Field(name) = step { name.as_str() } else { "" }).collect();
    let allowed = match names[..] {
        ["metadata", "annotations", key] => !key.starts_with(ANNOTATION_PREFIX),
        ["metadata", "labels" | "finalizers" | "ownerReferences", ..] => true,
        ["metadata" | "apiVersion" | "kind", ..] => false,
        _ => true,
    };
    if allowed { Ok(()) } else { Err(InvalidPatch::Field(path.clone(), "cannot be patched".to_owned())) }
}

/// The fields that the items are in.
fn strings(items: &[Item]) -> BTreeSet<&Path> {
    items.iter().map(|item| &item.spot.field).collect()
}

fn check_string(field: &Path, wants: &[(Path, Want)], schema: &KindSchema) -> Result<(), InvalidPatch> {
    let invalid = |problem: &str| Err(InvalidPatch::Field(field.clone(), problem.to_owned()));
    if wants.iter().any(|(path, want)| want.covers(path, field)) {
        return invalid("is declared as a whole, and so are items inside it");
    }
    let mut sample = Value::Null;
    field.set(&mut sample, "".into());
    match (Splitter { schema, wants: Vec::new() }).value(Path::default(), &sample, schema.root()) {
        Err(InvalidPatch::Field(..)) => invalid("is not a string; write a key with dots as in /data/config.yaml"),
        outcome => outcome,
    }
}

fn check_pointer(path: &Path, kind: &KindSchema) -> Result<(), InvalidPatch> {
    let mut schema = kind.root();
    for (depth, step) in path.0.iter().enumerate() {
        let (Step::Field(name), parent) = (step, Path(path.0[..depth].to_vec())) else { continue };
        if schema.kind == Some(Type::Array) {
            let problem = "is a list, which a pointer may not index; remove an item with `$patch: delete`";
            return Err(InvalidPatch::Field(parent, problem.to_owned()));
        }
        match field_schema(&parent, name, schema)? {
            Some(field) => schema = kind.resolve(field),
            None => break,
        }
    }
    Ok(())
}

/// A field's schema, or none where anything goes.
fn field_schema<'a>(parent: &Path, name: &str, schema: &'a Schema) -> Result<Option<&'a Schema>, InvalidPatch> {
    match schema.properties.get(name).or(schema.additional_properties.as_deref()) {
        None if !schema.preserve_unknown_fields && !schema.properties.is_empty() => {
            let hint = did_you_mean(name, schema.properties.keys().map(String::as_str));
            Err(InvalidPatch::UnknownField(parent.join(Step::field(name)), hint))
        }
        found => Ok(found),
    }
}

struct Splitter<'a> {
    schema: &'a KindSchema,
    wants: Vec<(Path, Want)>,
}

impl Splitter<'_> {
    fn fields(
        &mut self,
        path: &Path,
        fields: &Map<String, Value>,
        schema: &Schema,
        skip: &[String],
    ) -> Result<(), InvalidPatch> {
        for (name, value) in fields.iter().filter(|(name, _)| !skip.contains(name)) {
            if name.starts_with('$') && schema.additional_properties.is_none() && !schema.preserve_unknown_fields
                || name == DIRECTIVE
            {
                let problem = "is not supported; the only directive is `$patch: delete`";
                return Err(InvalidPatch::Field(path.join(Step::field(name)), problem.to_owned()));
            }
            let anything = Schema { preserve_unknown_fields: true, ..Schema::default() };
            self.value(path.join(Step::field(name)), value, field_schema(path, name, schema)?.unwrap_or(&anything))?;
        }
        Ok(())
    }

    fn value(&mut self, path: Path, value: &Value, declared: &Schema) -> Result<(), InvalidPatch> {
        let schema = self.schema.resolve(declared);
        let atomic_map = declared.map_type.or(schema.map_type) == Some(Merging::Atomic);
        let want = match (value, schema.list_type) {
            _ if value.is_null() || value[DIRECTIVE] == "delete" => Want::Absent,
            _ if !fits(value, schema) => return Err(wrong_type(path, schema)),
            (Value::Object(fields), _) if !atomic_map && fields.is_empty() => Want::Present(value.clone()),
            (Value::Object(fields), _) if !atomic_map => return self.fields(&path, fields, schema, &[]),
            (Value::Array(items), Some(Merging::Map)) => {
                return items.iter().try_for_each(|item| self.item(&path, item, schema));
            }
            (Value::Array(items), Some(Merging::Set)) => {
                self.wants
                    .extend(items.iter().map(|item| (path.join(Step::Value(item.clone())), Want::Value(item.clone()))));
                return Ok(());
            }
            _ => Want::Value(self.whole(&path, value, Some(schema))?),
        };
        self.wants.push((path, want));
        Ok(())
    }

    fn item(&mut self, list_path: &Path, item: &Value, list: &Schema) -> Result<(), InvalidPatch> {
        let (keys, anything) = (&list.list_map_keys, Schema::default());
        let schema = self.schema.resolve(list.items.as_deref().unwrap_or(&anything));
        // An empty default stands for a field that is in fact required.
        let default =
            |name| schema.properties.get(name)?.default.clone().filter(|default| default != "" && default != 0);
        let key = keys.iter().map(|name| Some((name.clone(), item.get(name).cloned().or_else(|| default(name))?)));
        let (Some(key), Some(fields)) = (key.collect::<Option<Map<_, _>>>(), item.as_object()) else {
            return Err(InvalidPatch::Field(list_path.clone(), format!("needs {} in each item", keys.join(" and "))));
        };
        let path = list_path.join(Step::Key(key.clone()));
        if item[DIRECTIVE] == "delete" {
            self.wants.push((path, Want::Absent));
        } else if fields.keys().all(|name| keys.contains(name)) {
            self.wants.push((path, Want::Present(key.into())));
        } else {
            self.fields(&path, fields, schema, keys)?;
        }
        Ok(())
    }

    /// Checks a value that is replaced as a whole, and drops its nulls.
    fn whole(&self, path: &Path, value: &Value, schema: Option<&Schema>) -> Result<Value, InvalidPatch> {
        let schema = schema.map(|schema| self.schema.resolve(schema));
        match (value, schema) {
            (_, Some(schema)) if !fits(value, schema) => Err(wrong_type(path.clone(), schema)),
            (Value::Object(fields), _) if fields.contains_key(DIRECTIVE) => Err(InvalidPatch::Field(
                path.clone(),
                "is part of a value that can only be replaced as a whole".to_owned(),
            )),
            (Value::Object(fields), _) => (fields.iter().filter(|(_, field)| !field.is_null()))
                .map(|(name, field)| {
                    let schema = schema.map(|schema| field_schema(path, name, schema)).transpose()?.flatten();
                    Ok((name.clone(), self.whole(&path.join(Step::field(name)), field, schema)?))
                })
                .collect(),
            (Value::Array(items), _) => (items.iter().enumerate())
                .map(|(at, item)| {
                    self.whole(&path.join(Step::Index(at)), item, schema.and_then(|it| it.items.as_deref()))
                })
                .collect(),
            _ => Ok(value.clone()),
        }
    }
}

fn fits(value: &Value, schema: &Schema) -> bool {
    value.is_null()
        || schema.kind.is_none_or(|kind| match kind {
            Type::Object => value.is_object(),
            Type::Array => value.is_array(),
            Type::String => value.is_string(),
            Type::Integer | Type::Number => value.is_number(),
            Type::Boolean => value.is_boolean(),
        })
}

fn wrong_type(path: Path, schema: &Schema) -> InvalidPatch {
    let wanted = match schema.kind {
        Some(Type::Object) | None => "a map",
        Some(Type::Array) => "a list",
        Some(Type::String) => "a string",
        Some(Type::Integer | Type::Number) => "a number",
        Some(Type::Boolean) => "true or false",
    };
    InvalidPatch::Field(path, format!("must be {wanted}"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::yaml;

    const SCHEMA: &str = "
properties:
  metadata: {type: object}
  replicas: {type: integer}
  selector: {type: object, x-kubernetes-map-type: atomic}
  args: {type: array, items: {type: object, properties: {flag: {type: string}}}}
  tags: {type: array, x-kubernetes-list-type: set}
  ports:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [port, protocol]
    items: {properties: {port: {default: 0}, protocol: {default: TCP}, name: {type: string}}}
";

    fn split(content: &str, absent: &[&str]) -> Result<Vec<String>, String> {
        let schema = KindSchema::from(yaml::read::<Schema>(SCHEMA).unwrap().remove(0));
        let mut patch =
            Patch::new(ObjectRef::new("v1", "Thing", None, "a"), yaml::documents(content).unwrap().remove(0).content);
        patch.absent = absent.iter().map(|pointer| Path::from_pointer(pointer).unwrap()).collect();
        let words = |(path, want)| match want {
            Want::Value(value) => format!("{path}={value}"),
            Want::Present(_) => format!("+{path}"),
            Want::Absent => format!("-{path}"),
        };
        Ok(patch.wants(&schema).map_err(|error| error.to_string())?.into_iter().map(words).collect())
    }

    #[rstest]
    #[case("{kind: Thing, metadata: {name: a}, replicas: 2}", &["replicas=2"])]
    #[case("{replicas: null, selector: {$patch: delete}}", &["-replicas", "-selector"])]
    #[case("{selector: {a: b, c: null}, args: [{flag: x}]}", &[r#"args=[{"flag":"x"}]"#, r#"selector={"a":"b"}"#])]
    #[case("{tags: [b, a]}", &[r#"tags[=b]="b""#, r#"tags[=a]="a""#])]
    #[case("{ports: [{port: 1, name: a}, {port: 2}]}", &[r#"ports[port=1,protocol=TCP].name="a""#, "+ports[port=2,protocol=TCP]"])]
    #[case("{ports: [{port: 1, protocol: UDP, $patch: delete}]}", &["-ports[port=1,protocol=UDP]"])]
    fn a_patch_splits_as_the_server_merges(#[case] content: &str, #[case] wants: &[&str]) {
        assert_eq!(split(content, &[]).unwrap(), wants);
    }

    #[rstest]
    #[case("[]", &[], "a patch is a map")]
    #[case("{replicaz: 1}", &[], "unknown field replicaz; did you mean `replicas`?")]
    #[case("{args: [{flog: x}]}", &[], "unknown field args[0].flog")]
    #[case("{}", &["/replicaz"], "unknown field replicaz")]
    #[case("{replicas: two}", &[], "replicas must be a number")]
    #[case("{ports: [{name: a}]}", &[], "ports needs port and protocol in each item")]
    #[case("{ports: [{port: 1}, {port: 1}]}", &[], "is declared twice")]
    #[case("{replicas: 1}", &["/replicas"], "replicas is declared twice")]
    #[case("{}", &["/ports/0"], "ports is a list, which a pointer may not index")]
    #[case("{}", &["/metadata/annotations"], "metadata.annotations cannot be patched")]
    #[case("{metadata: {name: b}}", &[], "metadata.name differs")]
    #[case("{$retainKeys: [a]}", &[], "the only directive")]
    #[case("{args: [{$patch: delete}]}", &[], "only be replaced as a whole")]
    fn a_bad_patch_names_its_field(#[case] content: &str, #[case] absent: &[&str], #[case] words: &str) {
        let error = split(content, absent).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}
