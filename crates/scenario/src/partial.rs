//! Partial objects: which live objects they select, and whether those are as wanted.

use std::{collections::BTreeSet, fmt};

use kubesync_objects::{
    Object, Selector,
    matcher::{Mismatch, mismatches},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::values::listing;

/// Stands in for a missing name, which an [`Object`] must have.
const ANY: &str = "*";

/// Part of an object, with its `apiVersion` and `kind`. Without a name, it selects by namespace and labels.
///
/// `exactly` lists all that it must select, each as `NAME` or `NAMESPACE/NAME`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Map<String, Value>")]
#[schemars(with = "Map<String, Value>")]
pub struct Partial {
    /// What is wanted.
    pub object: Object,
    /// The whole selection.
    pub exactly: Option<BTreeSet<String>>,
}

impl TryFrom<Map<String, Value>> for Partial {
    type Error = String;

    fn try_from(mut fields: Map<String, Value>) -> Result<Self, String> {
        let exactly = fields.remove("exactly").map(serde_json::from_value).transpose();
        let exactly = exactly.map_err(|error| format!("exactly: {error}"))?;
        if let Some(misplaced) = ["name", "namespace", "labels"].into_iter().find(|key| fields.contains_key(*key)) {
            return Err(format!("`{misplaced}` belongs inside `metadata`"));
        }
        let metadata = fields.entry("metadata").or_insert_with(|| Map::new().into());
        let metadata = metadata.as_object_mut().ok_or("metadata must be a map")?;
        // A misspelt name would select every object, or with `gone` and `never` match none.
        if let Some(unknown) = metadata.keys().find(|key| !METADATA.contains(&key.as_str())) {
            return Err(format!(
                "metadata has no field `{unknown}`{}",
                kubesync_objects::did_you_mean(unknown, METADATA)
            ));
        }
        for map in ["labels", "annotations"] {
            let mut entries = metadata.get(map).and_then(Value::as_object).into_iter().flatten();
            if let Some((key, _)) = entries.find(|(_, value)| !value.is_string() && !value.is_null()) {
                return Err(format!("metadata.{map}.{key} must be text, or it could never match; put it in quotes"));
            }
        }
        metadata.entry("name").or_insert_with(|| ANY.into());
        let object = Object::try_from(Value::Object(fields)).map_err(|error| error.to_string())?;
        Ok(Self { object, exactly })
    }
}

const METADATA: [&str; 14] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "uid",
];

impl Partial {
    /// The name that it selects by, if it does.
    pub fn name(&self) -> Option<&str> {
        Some(self.object.name()).filter(|name| *name != ANY)
    }

    /// The objects to look at. A name with no namespace is looked for in `default`.
    pub fn selector(&self) -> Selector {
        let namespace = self.object.namespace().or(self.name().map(|_| "default")).map(str::to_owned);
        let labels = self.object.json()["metadata"]["labels"].as_object().into_iter().flatten();
        let labels: Vec<_> = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
        let labels = (self.name().is_none() && !labels.is_empty()).then(|| labels.join(","));
        Selector { namespace, labels, name: self.name().map(str::to_owned), fields: None }
    }

    /// Whether it says more than what selects objects.
    pub fn has_content(&self) -> bool {
        self.object.json().as_object().is_some_and(|fields| fields.len() > 3)
            || ["ownerReferences", "finalizers"].iter().any(|field| !self.object.json()["metadata"][field].is_null())
    }

    /// Wanted against found, for each place where the live object differs.
    pub fn differences(&self, live: &Object) -> Vec<String> {
        self.mismatches(live).iter().map(|mismatch| mismatch.describe(live)).collect()
    }

    fn mismatches(&self, live: &Object) -> Vec<Mismatch> {
        let mut wanted = self.object.clone();
        wanted.fold_string_data().ok();
        if self.name().is_none() {
            wanted.json_mut()["metadata"]["name"] = live.name().into();
        }
        if live.namespace().is_none() {
            wanted.set_namespace(None);
        }
        mismatches(wanted.json(), live.json())
    }

    /// Whether the live object has all that is wanted. A count that its status leaves out is 0.
    pub fn matches(&self, live: &Object) -> bool {
        let is_count = |it: &Mismatch| it.wanted == 0 && it.found.is_none() && it.path.starts_with_fields(&["status"]);
        self.mismatches(live).iter().all(is_count)
    }

    /// Whether it asks for `false`, 0 or empty text outside a status' counts. Many kinds leave such a field out.
    pub fn wants_a_zero_value(&self) -> bool {
        let nothing = Value::Object(Map::new());
        mismatches(self.object.json(), &nothing).iter().any(|Mismatch { wanted, path, .. }| {
            let is_kept = ["data", "stringData", "metadata"].iter().any(|map| path.starts_with_fields(&[map]));
            !is_kept && (*wanted == false || *wanted == "" || (*wanted == 0 && !path.starts_with_fields(&["status"])))
        })
    }

    /// Judges the selected objects for `expect`: they are the wanted ones, and each matches.
    pub fn expect(&self, selected: &[&Object]) -> Result<(), String> {
        let in_one_namespace = self.selector().namespace.is_some();
        let name = |live: &&Object| match live.namespace() {
            Some(namespace) if !in_one_namespace => format!("{namespace}/{}", live.name()),
            _ => live.name().to_owned(),
        };
        let found: BTreeSet<_> = selected.iter().map(name).collect();
        match &self.exactly {
            None if found.is_empty() => return Err("wanted it to exist, found no such object".to_owned()),
            Some(wanted) => {
                let prefix = self.selector().namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default();
                let wanted = wanted.iter().map(|it| it.strip_prefix(&prefix).unwrap_or(it).to_owned()).collect();
                if found != wanted {
                    let (missing, extra) = (listing(wanted.difference(&found)), listing(found.difference(&wanted)));
                    let (wanted, found) = (listing(&wanted), listing(&found));
                    return Err(format!("wanted exactly {wanted}, found {found}\nmissing: {missing}\nextra: {extra}"));
                }
            }
            None => {}
        }
        let about = |live: &Object| if self.name().is_some() { String::new() } else { format!("{live}: ") };
        let lines = selected.iter().flat_map(|live| self.differences(live).into_iter().map(|it| about(live) + &it));
        let lines: Vec<_> = lines.collect();
        if lines.is_empty() { Ok(()) } else { Err(lines.join("\n")) }
    }

    /// Judges the selected objects for `gone`: none matches.
    pub fn gone(&self, selected: &[&Object]) -> Result<(), String> {
        let describe = |live: &&Object| format!("{live}: {}", kubesync_objects::readiness::why_still_there(live));
        let found: Vec<_> = selected.iter().filter(|live| self.matches(live)).map(describe).collect();
        if found.is_empty() { Ok(()) } else { Err(format!("wanted nothing, found {}", listing(found))) }
    }
}

impl fmt::Display for Partial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.object)?;
        self.selector().labels.iter().try_for_each(|labels| write!(f, " with {labels}"))
    }
}

/// A partial object, a list of them, or `file:` and the path of a file or a folder of them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Value")]
pub struct Partials(pub Vec<Partial>);

impl TryFrom<Value> for Partials {
    type Error = String;

    fn try_from(json: Value) -> Result<Self, String> {
        let items = match json {
            Value::Array(items) if !items.is_empty() => items,
            other => vec![other],
        };
        let read = |item| match item {
            Value::Object(fields) => Partial::try_from(fields),
            _ => Err("expected a map: part of an object, with its apiVersion and kind".to_owned()),
        };
        items.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Partials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listing(&self.0))
    }
}

/// A partial object, which comes to match; or `gone:` and one, which is deleted.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Map<String, Value>")]
#[schemars(with = "Map<String, Value>")]
pub struct State {
    /// The object.
    pub partial: Partial,
    /// Whether its deletion is meant.
    pub gone: bool,
}

impl TryFrom<Map<String, Value>> for State {
    type Error = String;

    fn try_from(mut fields: Map<String, Value>) -> Result<Self, String> {
        let (partial, gone) = match fields.remove("gone") {
            None => (Partial::try_from(fields)?, false),
            Some(Value::Object(inner)) if fields.is_empty() => (inner.try_into()?, true),
            Some(_) => return Err("`gone` takes a partial object, and stands alone".to_owned()),
        };
        if partial.exactly.is_some() || !partial.object.json()["timeout"].is_null() {
            return Err("`exactly` and `timeout` mean nothing here: the step judges the whole history".to_owned());
        }
        Ok(Self { partial, gone })
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.partial, if self.gone { " gone" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use kubesync_objects::yaml;

    fn partial(kind: &str, rest: &str) -> Partial {
        yaml::read(&format!("{{apiVersion: v1, kind: {kind}, {rest}}}")).unwrap().remove(0)
    }

    fn live(kind: &str, name: &str, rest: &str) -> Object {
        partial(kind, &format!("metadata: {{name: {name}, namespace: shop}}, {rest}")).object
    }

    #[test]
    fn a_count_that_a_status_leaves_out_is_zero_and_another_zero_value_is_doubtful() {
        let none_ready = partial("Pod", "status: {ready: 0}");
        assert!(none_ready.matches(&live("Pod", "a", "status: {}")) && !none_ready.wants_a_zero_value());
        assert!(!none_ready.matches(&live("Pod", "a", "status: {ready: 1}")));
        assert!(partial("Pod", "spec: {paused: false}").wants_a_zero_value());
    }

    #[test]
    fn a_selection_must_be_exactly_the_listed_objects() {
        let [a, b] = ["a", "b"].map(|name| live("ConfigMap", name, ""));
        let anywhere = partial("ConfigMap", "exactly: [shop/a]");
        assert_eq!(anywhere.expect(&[&a]), Ok(()));
        assert!(anywhere.expect(&[&a, &b]).unwrap_err().ends_with("missing: none\nextra: shop/b"));
        assert_eq!(partial("ConfigMap", "metadata: {namespace: shop}, exactly: [a, shop/b]").expect(&[&a, &b]), Ok(()));
        assert_eq!(partial("ConfigMap", "exactly: []").expect(&[]), Ok(()));
        assert!(partial("ConfigMap", "").expect(&[]).is_err());
    }

    #[test]
    fn a_secret_is_compared_by_its_text_and_shown_without_it() {
        let secret = live("Secret", "s", "data: {token: aHVudGVyMg==}");
        assert!(partial("Secret", "stringData: {token: hunter2}").matches(&secret));
        let words = partial("Secret", "stringData: {token: other}").expect(&[&secret]).unwrap_err();
        assert_eq!(words, "Secret shop/s: data.token: wanted (hidden), found (hidden)");
    }
}
