//! The provider's functions.

use kubesync_objects::{Object, bundle, yaml};
use kubesync_plugin::{Codec as _, Diagnostic, Dynamic, Function, Result, Type, Value};

pub fn decode() -> Function {
    Function {
        name: "decode",
        description: "Reads YAML or JSON text as kubectl does, and gives its objects by `KIND NAMESPACE/NAME`, for \
                      `for_each`.\n\nEmpty documents are skipped and a `List` is opened. The result is sensitive if the \
                      text is; wrap text that holds a Secret in `sensitive()`, and iterate over `nonsensitive(keys(…))`.",
        parameters: vec![("text", Type::String)],
        result: Type::Dynamic,
        call: |mut arguments| objects_by_name(&String::decode(arguments.pop().unwrap_or_default())?),
    }
}

fn objects_by_name(text: &str) -> Result<Value> {
    let invalid = |detail: String| Diagnostic::error("Invalid manifest", detail);
    let documents = yaml::objects(text).map_err(|error| invalid(error.to_string()))?;
    let names = bundle::names(&documents.iter().map(|document| document.content.id()).collect::<Vec<_>>());
    let mut objects = serde_json::Map::new();
    for (name, yaml::Document { line, content }) in names.into_iter().zip(documents) {
        let id = content.id();
        if objects.insert(name, Object::into_json(content)).is_some() {
            return Err(invalid(format!("line {line}: {id} is declared twice")));
        }
    }
    Ok(Dynamic::from(&objects.into()).encode())
}
