//! Keeps the schemas of CRDs, and `managedFields`, as text while nothing looks into them.
//!
//! They are most of a vendor's release and half of a small object, and as trees they take several times the memory.
//! The server treats a CRD's versions as one atomic value, so only requests and comparisons need the trees, and each for
//! a moment.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::Object;

/// The one field of a folded schema.
const FOLDED: &str = "$folded";

impl Object {
    /// The same object, with its schemas as text if it is a CRD.
    pub fn folded(mut self) -> Self {
        let is_open = |version: &Value| version["schema"]["openAPIV3Schema"].is_object();
        if self.defined_kind().is_some()
            && self.json()["spec"]["versions"].as_array().is_some_and(|all| all.iter().any(is_open))
        {
            let versions = self.json_mut()["spec"]["versions"].as_array_mut().into_iter().flatten();
            for version in versions.filter(|version| is_open(version)) {
                let mut text = version["schema"].to_string();
                text.shrink_to_fit();
                version["schema"] = json!({});
                version["schema"][FOLDED] = text.into();
            }
        }
        self
    }

    /// The same object, with its `managedFields` as text. [`Self::managed_fields`] and [`Self::parse`] read either form.
    pub(crate) fn with_owners_folded(mut self) -> Self {
        if let Some(entries) = self.json_mut().pointer_mut("/metadata/managedFields").filter(|it| it.is_array()) {
            *entries = String::from(entries.to_string().into_boxed_str()).into();
        }
        self
    }

    /// Its `managedFields`, whether or not they are folded.
    pub(crate) fn managed_fields(&self) -> Cow<'_, Value> {
        let written = &self.json()["metadata"]["managedFields"];
        written.as_str().and_then(|folded| serde_json::from_str(folded).ok()).map_or(Cow::Borrowed(written), Cow::Owned)
    }

    /// The object as it was before [`Self::folded`].
    pub fn unfolded(&self) -> Self {
        let mut whole = self.clone();
        if self.defined_kind().is_some() && is_folded(&self.json()["spec"]["versions"]) {
            unfold_within(whole.json_mut());
        }
        whole
    }
}

/// A request's body, with any schema in it as a tree.
pub(crate) fn unfold(body: &Value) -> Cow<'_, Value> {
    let mut body = Cow::Borrowed(body);
    if is_folded(&body) {
        unfold_within(body.to_mut());
    }
    body
}

fn is_folded(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.contains_key(FOLDED) || fields.values().any(is_folded),
        Value::Array(items) => items.iter().any(is_folded),
        _ => false,
    }
}

fn unfold_within(value: &mut Value) {
    match value.get(FOLDED).and_then(Value::as_str).and_then(|text| serde_json::from_str(text).ok()) {
        Some(schema) => *value = schema,
        None => match value {
            Value::Object(fields) => fields.values_mut().for_each(unfold_within),
            Value::Array(items) => items.iter_mut().for_each(unfold_within),
            _ => {}
        },
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn folded_owners_are_read_like_others() {
        let event = "{apiVersion: v1, kind: Event, involvedObject: {}, metadata: {name: a, managedFields: [
            {manager: me, operation: Apply, apiVersion: v1, fieldsV1: {'f:reason': {}}}]}}";
        let whole = crate::yaml::objects(event).unwrap().remove(0).content;
        let (folded, typed) =
            (whole.clone().with_owners_folded(), crate::Object::parse::<k8s_openapi::api::core::v1::Event>);
        assert!(folded != whole && folded.managed_fields() == whole.managed_fields());
        assert_eq!(typed(&folded).unwrap(), typed(&whole).unwrap());
    }

    #[test]
    fn a_crd_comes_back_whole_and_nothing_else_is_touched() {
        let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, spec: {
            group: g, names: {kind: K}, versions: [{name: v1, schema: {openAPIV3Schema: {maximum: 0.1}}}, {name: v2}]}}";
        let read = |text: &str| crate::yaml::objects(text).unwrap().remove(0).content;
        let (whole, other) = (read(crd), read(&crd.replace("CustomResourceDefinition", "Anvil")));
        let folded = whole.clone().folded();
        assert!(folded != whole && folded.clone().folded() == folded);
        assert_eq!((folded.unfolded(), &*super::unfold(folded.json())), (whole.clone(), whole.json()));
        assert_eq!(other.clone().folded(), other);
    }
}
