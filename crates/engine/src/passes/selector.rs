//! The label selectors of `ClusterSelector`s and `NamespaceSelector`s.

use std::collections::HashMap;

use kubesync_api::sync::SourceFormat;
use kubesync_objects::Object;
use serde_json::Value;

use super::{
    Code, Fault, Manifest, fault,
    kinds::{BY_NAMESPACE_SELECTOR, CLUSTER_SELECTOR, NAMESPACE_SELECTOR},
    names,
    shape::{
        Shape::{self, Fields, List, Map, Text},
        TEXTS, items, text,
    },
};

static EXPRESSION: Shape = Fields(&[(&["key", "operator"], &Text), (&["values"], &TEXTS)]);
static SELECTOR: Shape = Fields(&[(&["matchLabels"], &Map(&Text)), (&["matchExpressions"], &List(&EXPRESSION))]);
static FOR_CLUSTERS: Shape = Fields(&[(&["selector"], &SELECTOR)]);
static FOR_NAMESPACES: Shape = Fields(&[(&["selector"], &SELECTOR), (&["mode"], &Text)]);

/// Selectors by their names.
pub type Selectors = HashMap<String, Selector>;

pub struct Selector(Vec<Requirement>);

struct Requirement {
    key: String,
    /// Any value will do if there are none.
    values: Vec<String>,
    is_negated: bool,
}

impl Selector {
    /// Whether it matches an object's labels, or no labels at all.
    pub fn matches(&self, object: Option<&Object>) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            let found = object.and_then(|object| object.label(key));
            found.is_some_and(|found| values.is_empty() || values.iter().any(|value| value == found)) != *is_negated
        })
    }

    fn new(manifest: &Manifest, selector: &Value) -> Result<Self, Fault> {
        let labels = selector["matchLabels"].as_object().into_iter().flatten();
        let labels = labels.map(|(key, value)| Requirement::new(key, "In", std::slice::from_ref(value)));
        let expressions = items(&selector["matchExpressions"]).iter();
        let expressions =
            expressions.map(|it| Requirement::new(text(&it["key"]), text(&it["operator"]), items(&it["values"])));
        let bad = |message: String| manifest.fault(Code::BadSelector, &["spec", "selector"], message);
        let requirements: Vec<_> = labels.chain(expressions).collect::<Result<_, _>>().map_err(bad)?;
        if requirements.is_empty() {
            return Err(bad("spec.selector needs matchLabels or matchExpressions".to_owned()));
        }
        Ok(Self(requirements))
    }
}

impl Requirement {
    fn new(key: &str, operator: &str, values: &[Value]) -> Result<Self, String> {
        let values: Vec<_> = values.iter().map(|value| text(value).to_owned()).collect();
        match operator {
            "In" | "NotIn" if values.is_empty() => return Err(format!("the operator {operator} needs values")),
            "Exists" | "DoesNotExist" if !values.is_empty() => return Err(format!("{operator} takes no values")),
            "In" | "NotIn" | "Exists" | "DoesNotExist" => {}
            _ => return Err(format!("the operator {operator:?} is not In, NotIn, Exists or DoesNotExist")),
        }
        if !names::is_label_key(key) {
            return Err(format!("{key:?} cannot be a label's key"));
        }
        if let Some(value) = values.iter().find(|value| !names::is_label_value(value)) {
            return Err(format!("{value:?} cannot be a label's value"));
        }
        Ok(Self { key: key.to_owned(), values, is_negated: matches!(operator, "NotIn" | "DoesNotExist") })
    }
}

/// Reads `ClusterSelector`s. One that cannot be parsed hides what is wrong with the others.
pub fn for_clusters(manifests: &[Manifest]) -> Result<Selectors, Vec<Fault>> {
    let spec = |manifest| FOR_CLUSTERS.spec_of(manifest, CLUSTER_SELECTOR);
    fault::refuse(manifests.iter().filter_map(|manifest| spec(manifest).err()).collect())?;
    read_all(manifests, |manifest| Selector::new(manifest, &spec(manifest)?["selector"]))
}

/// Reads `NamespaceSelector`s.
pub fn for_namespaces(manifests: &[Manifest], format: SourceFormat) -> Result<Selectors, Vec<Fault>> {
    read_all(manifests, |manifest| {
        let spec = FOR_NAMESPACES.spec_of(manifest, NAMESPACE_SELECTOR)?;
        let message = match text(&spec["mode"]) {
            "dynamic" if format == SourceFormat::Hierarchy => "the mode `dynamic` needs the unstructured format",
            "" | "static" | "dynamic" => return Selector::new(manifest, &spec["selector"]),
            _ => "spec.mode must be `static` or `dynamic`",
        };
        Err(manifest.fault(Code::BadSelector, &["spec", "mode"], message))
    })
}

fn read_all<'a>(
    manifests: &'a [Manifest],
    read: impl Fn(&'a Manifest) -> Result<Selector, Fault>,
) -> Result<Selectors, Vec<Fault>> {
    let (mut selectors, mut faults) = (Selectors::new(), Vec::new());
    for manifest in manifests {
        match read(manifest) {
            Ok(selector) => drop(selectors.insert(manifest.object.name().to_owned(), selector)),
            Err(fault) => faults.push(fault),
        }
    }
    fault::refuse(faults).map(|()| selectors)
}

pub fn is_dynamic(manifest: &Manifest) -> bool {
    manifest.is_exactly(NAMESPACE_SELECTOR) && manifest.object.json()["spec"]["mode"] == "dynamic"
}

/// The object names a `NamespaceSelector` that the source lacks.
pub fn unknown_for_namespaces(manifest: &Manifest, name: &str) -> Fault {
    let message = format_args!("the source has no NamespaceSelector called {name:?}");
    manifest.annotation_fault(Code::UnknownSelector, BY_NAMESPACE_SELECTOR, message)
}
