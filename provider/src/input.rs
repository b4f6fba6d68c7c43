//! Reads what users give: Kubernetes objects as HCL values or as text, lists and maps, and import IDs.

use std::collections::BTreeMap;

use kubesync_objects::{Object, ObjectId, ObjectRef, Path, owned::Declared, yaml};
use kubesync_plugin::{Attr, Diagnostic, Dynamic, Parsed, Result, Step, Value};
use serde_json::{Value as Json, json};

/// The known items of a list.
pub fn strings(list: &Attr<Vec<Attr<String>>>) -> Vec<String> {
    list.get().into_iter().flatten().filter_map(Attr::get).cloned().collect()
}

/// The known items of a list of paths.
pub fn paths(list: &Attr<Vec<Attr<Parsed<Path>>>>) -> Vec<Path> {
    list.get().into_iter().flatten().filter_map(Attr::get).map(|path| (**path).clone()).collect()
}

/// The known entries of a map.
pub fn entries(map: &Attr<BTreeMap<String, Attr<String>>>) -> BTreeMap<String, String> {
    map.get().into_iter().flatten().filter_map(|(key, value)| Some((key.clone(), value.get()?.clone()))).collect()
}

/// The keys of a map.
pub fn keys<T>(map: &Attr<BTreeMap<String, T>>) -> Attr<Vec<String>> {
    match map {
        Attr::Unknown => Attr::Unknown,
        _ => map.get().map(|entries| entries.keys().cloned().collect()).into(),
    }
}

/// The value, unless any part of it is unknown.
pub fn known(attribute: &Attr<Dynamic>) -> Option<&Value> {
    attribute.get().map(|dynamic| &dynamic.value).filter(|value| value.is_known())
}

/// An HCL value, or one document of YAML or JSON text. Empty text is an empty map.
pub fn document(value: &Value) -> Result<Json> {
    let Value::String(text) = value.plain() else { return Ok(value.to_json(&Json::Null)) };
    let invalid = |detail: String| Diagnostic::error("Invalid YAML", detail);
    let mut documents = yaml::documents(text).map_err(|error| invalid(error.to_string()))?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(invalid(format!("line {}: only one document is allowed here", second.line))),
        (first, None) => Ok(first.map_or_else(|| json!({}), |document| document.content)),
    }
}

/// The objects of an HCL value, of text with any number of documents, or of a list of these.
pub fn objects(value: &Value) -> Result<Vec<Declared>> {
    let invalid = |detail: String| Diagnostic::error("Invalid manifest", detail);
    let declare = |mut object: Object, place: String| match object.fold_string_data() {
        Ok(()) => Ok(Declared::new(object)),
        Err(error) => Err(invalid(format!("{place}{object}: {error}"))),
    };
    match value.plain() {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => (yaml::objects(text).map_err(|error| invalid(error.to_string()))?.into_iter())
            .map(|document| declare(document.content, format!("line {}: ", document.line)))
            .collect(),
        Value::List(items) => {
            let item = |(index, item)| {
                objects(item).map_err(|error| {
                    Diagnostic { detail: format!("Item {index}: {}", error.detail), ..error }.at(Step::Index(index))
                })
            };
            Ok(items.iter().enumerate().map(item).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        }
        other => (yaml::unlist(other.to_json(&Json::Null)).map_err(|error| invalid(error.to_string()))?.into_iter())
            .map(|object| declare(object, String::new()))
            .collect(),
    }
}

/// What names each object that can be told already, and whether those are all. Names are often known before the rest.
pub fn identities(attribute: &Attr<Dynamic>) -> (Vec<ObjectId>, bool) {
    fn collect(value: &Value, ids: &mut Vec<ObjectId>) -> bool {
        if value.is_known() {
            return objects(value).map(|objects| ids.extend(objects.iter().map(|it| it.object.id()))).is_ok();
        }
        if let Value::List(items) = value.plain() {
            return items.iter().filter(|item| !collect(item, ids)).count() == 0;
        }
        let metadata = value.field("metadata");
        let names =
            [value.field("apiVersion"), value.field("kind"), metadata.field("name"), metadata.field("namespace")];
        let object =
            Object::try_from(value.to_json(&Json::Null)).ok().filter(|_| names.into_iter().all(Value::is_known));
        object.map(|object| ids.push(object.id())).is_some()
    }
    let mut ids = Vec::new();
    let are_all = attribute.get().is_some_and(|dynamic| collect(&dynamic.value, &mut ids));
    (ids, are_all)
}

/// Adds values to a Secret that must not be stored.
pub fn add_write_only(declared: &mut Declared, values: BTreeMap<String, String>, rewrite: bool) -> Result<()> {
    let invalid = |detail: String| Diagnostic::error("Invalid write-only data", detail).at("secret_data_wo");
    if !values.is_empty() && !declared.object.is_secret() {
        return Err(invalid(format!("{} is not a Secret", declared.object)));
    }
    for (key, value) in values {
        let path = Path::fields(&["data", &key]);
        if path.get(declared.object.json()).is_some() {
            return Err(invalid(format!("the manifest of {} sets the key {key:?} too", declared.object)));
        }
        declared.object.json_mut()["stringData"][key] = value.into();
        declared.hidden.push(path);
        declared.rewrite_hidden = rewrite;
    }
    declared.object.fold_string_data().map_err(|error| invalid(error.to_string()))
}

/// An import ID in hashicorp/kubernetes' form, `apiVersion=v1,kind=Secret,namespace=a,name=b`, with `cluster=` for a
/// named connection; or in the short form `v1/Secret/a/b`. What `known` has may be left out of either.
pub fn import_id(id: &str, known: Option<(&str, &str)>) -> Option<(ObjectRef, Attr<String>)> {
    let mut fields: BTreeMap<&str, String> = BTreeMap::new();
    // A name may hold `=` and `,`, but no slash.
    if id.split('/').next()?.contains('=') {
        for pair in id.split(',') {
            let (key, value) = pair.trim().split_once('=')?;
            ["apiVersion", "kind", "namespace", "name", "cluster"].contains(&key).then_some(())?;
            fields.insert(key, value.to_owned()).is_none().then_some(())?;
        }
    } else {
        let mut parts: Vec<_> = id.split('/').collect();
        if known.is_none() {
            let kind = parts.iter().position(|part| part.starts_with(char::is_uppercase))?;
            fields.extend([("apiVersion", parts[..kind].join("/")), ("kind", parts[kind].to_owned())]);
            parts.drain(..=kind);
        }
        fields.insert("name", parts.pop()?.to_owned());
        fields.extend(parts.pop().map(|namespace| ("namespace", namespace.to_owned())));
        parts.is_empty().then_some(())?;
    }
    let field = |name| fields.get(name).map(String::as_str).filter(|value| !value.is_empty());
    let (api_version, kind) = known.or_else(|| field("apiVersion").zip(field("kind")))?;
    Some((
        ObjectRef::new(api_version, kind, field("namespace"), field("name")?),
        field("cluster").map(str::to_owned).into(),
    ))
}

/// The error for an ID that [`import_id`] cannot read, with the forms that the resource takes.
pub fn invalid_import_id(id: &str, forms: &str) -> Diagnostic {
    Diagnostic::error("Invalid import ID", format!("{id:?} cannot be read.")).and(forms)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("apps/v1/Deployment/a/b", Some(("apps/v1", "Deployment a/b", None)))]
    #[case("v1/Namespace/a", Some(("v1", "Namespace a", None)))]
    #[case("apiVersion=v1,kind=Secret,namespace=a,name=b,cluster=eu", Some(("v1", "Secret a/b", Some("eu"))))]
    #[case("a/v1/ClusterRole/cn=x,name=y ", Some(("a/v1", "ClusterRole cn=x,name=y ", None)))]
    #[case("apiVersion=a/v1,kind=ClusterRole,name=a=b", Some(("a/v1", "ClusterRole a=b", None)))]
    #[case("apiVersion=a/v1,kind=ClusterRole,name=a,name=b", None)]
    #[case("Deployment/a/b", None)]
    #[case("v1/Secret", None)]
    #[case("v1/Secret/a/b/c", None)]
    #[case("apiVersion=v1,kind=Secret,namspace=a,name=b", None)]
    fn import_ids_have_two_forms(#[case] id: &str, #[case] read: Option<(&str, &str, Option<&str>)>) {
        let parsed =
            import_id(id, None).map(|(it, cluster)| (it.api_version.clone(), it.to_string(), cluster.get().cloned()));
        assert_eq!(parsed, read.map(|(version, name, cluster)| (version.into(), name.into(), cluster.map(Into::into))));
    }

    #[test]
    fn an_error_in_a_list_gives_the_item_and_the_line() {
        let list = Value::List(vec!["".into(), "# a comment\nkind: Secret".into()]);
        assert_eq!(objects(&list).unwrap_err().detail, "Item 1: Line 2: apiVersion must be a string that is not empty");
    }
}
