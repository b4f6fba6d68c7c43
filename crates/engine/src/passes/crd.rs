//! The rules for a source's CRDs, and the kinds that they define.

use std::collections::HashSet;

use kubesync_api::sync;
use kubesync_objects::Object;

use super::{
    Code, Fault, Manifest, Scope,
    kinds::{CONFIG_MANAGEMENT, CRD},
    shape::{
        Shape::{self, Fields, Flag, IfList, List, Map, MapOr, Number, Text, Whole},
        TEXTS, items, text,
    },
};

static SCHEMA: Shape = Fields(&[
    (&["$ref", "$schema", "description", "format", "id", "pattern", "title", "type"], &Text),
    (&["x-kubernetes-list-type", "x-kubernetes-map-type"], &Text),
    (&["exclusiveMaximum", "exclusiveMinimum", "nullable", "uniqueItems"], &Flag),
    (&["x-kubernetes-embedded-resource", "x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields"], &Flag),
    (&["maxItems", "maxLength", "maxProperties", "minItems", "minLength", "minProperties"], &Whole),
    (&["maximum", "minimum", "multipleOf"], &Number),
    (&["required", "x-kubernetes-list-map-keys"], &TEXTS),
    (&["definitions", "patternProperties", "properties"], &Map(&SCHEMA)),
    (&["allOf", "anyOf", "oneOf"], &List(&SCHEMA)),
    (&["not"], &SCHEMA),
    (&["items"], &MapOr(&SCHEMA, &IfList(&SCHEMA))),
    (&["additionalItems", "additionalProperties"], &MapOr(&SCHEMA, &Flag)),
    (&["x-kubernetes-validations"], &List(&Fields(&[(&["fieldPath", "message", "messageExpression", "rule"], &Text)]))),
]);
static VERSION: Shape = Fields(&[
    (&["deprecationWarning", "name"], &Text),
    (&["deprecated", "served", "storage"], &Flag),
    (&["schema"], &Fields(&[(&["openAPIV3Schema"], &SCHEMA)])),
    (&["subresources"], &Fields(&[(&["status"], &Fields(&[])), (&["scale"], &Map(&Text))])),
    (&["additionalPrinterColumns"], &List(&COLUMN)),
]);
static COLUMN: Shape =
    Fields(&[(&["description", "format", "jsonPath", "name", "type"], &Text), (&["priority"], &Whole)]);
static NAMES: Shape =
    Fields(&[(&["kind", "listKind", "plural", "singular"], &Text), (&["categories", "shortNames"], &TEXTS)]);
static SPEC: Shape = Fields(&[
    (&["group", "scope"], &Text),
    (&["names"], &NAMES),
    (&["versions"], &List(&VERSION)),
    (&["conversion"], &Fields(&[(&["strategy"], &Text)])),
    (&["preserveUnknownFields"], &Flag),
]);

/// Checks each CRD, and that none has left the source before its objects.
pub fn check(manifests: &[Manifest], previous: &[Object]) -> Vec<Fault> {
    let (mut faults, mut are_readable) = (Vec::new(), true);
    for crd in manifests.iter().filter(|it| it.is(CRD)) {
        match check_one(crd) {
            Ok(broken) => faults.extend(broken),
            Err(malformed) => {
                faults.push(malformed);
                are_readable = false;
            }
        }
    }
    let defined: HashSet<_> = manifests.iter().filter_map(|it| it.object.defined_kind()).collect();
    let removed: HashSet<_> =
        previous.iter().filter_map(Object::defined_kind).filter(|it| !defined.contains(it)).collect();
    let orphans =
        manifests.iter().filter(|it| are_readable && removed.contains(&(it.object.group(), it.object.kind())));
    let message = "its CRD has left the source: remove both in one commit, or restore the CRD";
    faults.extend(orphans.map(|it| it.fault(Code::CrdRemovedFirst, &[], message)));
    faults
}

fn check_one(crd: &Manifest) -> Result<Vec<Fault>, Fault> {
    if !["v1", "v1beta1"].contains(&crd.version()) {
        return Err(crd.fault(Code::MalformedCrd, &["apiVersion"], "a CRD must be of apiextensions.k8s.io/v1"));
    }
    let spec = SPEC.spec(crd, Code::MalformedCrd)?;
    let (group, mut faults) = (text(&spec["group"]), Vec::new());
    if [CONFIG_MANAGEMENT, sync::GROUP].contains(&group) {
        let message = format_args!("the group {group} is Config Sync's own, and a source cannot define kinds in it");
        faults.push(crd.fault(Code::UnsupportedObject, &["spec", "group"], message));
    }
    let name = format!("{}.{group}", text(&spec["names"]["plural"]));
    if crd.object.name() != name {
        let message = format_args!("a CRD must be named by spec.names.plural and spec.group, which give {name:?}");
        faults.push(crd.fault(Code::BadCrdName, &["metadata", "name"], message));
    }
    Ok(faults)
}

/// The group, kind and scope that a CRD defines, unless it serves no version.
pub fn defined_scope(crd: &Object) -> Option<((String, String), Scope)> {
    let ((group, kind), spec) = (crd.defined_kind()?, &crd.json()["spec"]);
    let versions = items(&spec["versions"]);
    let has_only_version =
        crd.api_version().ends_with("/v1beta1") && versions.is_empty() && !text(&spec["version"]).is_empty();
    let is_served = has_only_version || versions.iter().any(|version| version["served"] == true);
    is_served.then(|| ((group.to_owned(), kind.to_owned()), Scope::of(spec["scope"] != "Cluster")))
}
