//! Reads the state that other providers wrote for one object.

use kubesync_plugin::{Diagnostic, Dynamic, Result};
use serde_json::{Value as Json, json};

/// The manifest that the resource had declared, in the form that it was given.
pub fn manifest(source: &str, state: &Json) -> Result<Dynamic> {
    let unsupported = |detail: String| Diagnostic::error("This move is not supported", detail);
    let manifest = match source {
        "kubernetes_manifest" => state["manifest"]["value"].clone(),
        // There the namespace can be given apart from the text.
        "kubectl_manifest" => match (state["yaml_body"].as_str(), state["override_namespace"].as_str()) {
            (Some(text), Some(namespace)) if !namespace.is_empty() => {
                let mut object = crate::input::document(&text.into())?;
                kubesync_objects::Path::fields(&["metadata", "namespace"]).set(&mut object, json!(namespace));
                object
            }
            _ => state["yaml_body"].clone(),
        },
        _ => {
            return Err(unsupported(format!(
                "only kubernetes_manifest and kubectl_manifest can be moved here; import a {source} instead"
            )));
        }
    };
    if manifest.is_null() {
        return Err(unsupported(format!("the state of this {source} holds no manifest; import the object instead")));
    }
    Ok(Dynamic::from(&manifest))
}

/// A Secret with its keys and empty values.
pub fn without_values(secret: &kubesync_objects::Object) -> Json {
    let mut json = secret.json().clone();
    json.get_mut("data").and_then(Json::as_object_mut).into_iter().flatten().for_each(|(_, value)| *value = json!(""));
    json
}
