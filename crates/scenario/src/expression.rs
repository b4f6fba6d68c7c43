//! The CEL expressions of `check` and `save`.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, LazyLock},
};

use cel::{Context, Env, ExecutionError, Program, extensions};
use kubesync_api::quantity::Quantity;
use kubesync_objects::yaml;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::placeholder::Vars;

/// The parser recurses, so it is given no text long enough to overflow the stack.
const MAX_LENGTH: usize = 4096;

/// What the names of some functions start with, as in `base64.decode`.
pub(crate) const NAMESPACES: [&str; 5] = ["base64", "lists", "math", "optional", "strings"];

static LANGUAGE: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut language = Env::stdlib();
    for extension in [extensions::encoders, extensions::lists, extensions::math, extensions::strings] {
        language.add_extension(extension).expect("the crate's own extensions do not clash");
    }
    language.into()
});

fn new_context() -> Context<'static, 'static> {
    let mut context = Context::with_env(Arc::clone(&LANGUAGE));
    let added = context.add_function("fromYaml", from_yaml).and(context.add_function("quantity", quantity));
    added.expect("the crate has no functions of these names");
    context
}

/// The one document in some YAML or JSON.
#[expect(clippy::needless_pass_by_value, reason = "the crate passes arguments so")]
fn from_yaml(text: Arc<String>) -> Result<cel::Value, ExecutionError> {
    match yaml::documents(&text).map_err(|error| ExecutionError::function_error("fromYaml", error))?.as_slice() {
        [document] => Ok(to_cel(&document.content)),
        _ => Err(ExecutionError::function_error("fromYaml", "the text is not one document")),
    }
}

/// The amount that text such as `1.5Gi` stands for.
#[expect(clippy::needless_pass_by_value, reason = "the crate passes arguments so")]
fn quantity(text: Arc<String>) -> Result<f64, ExecutionError> {
    text.parse().map(Quantity::as_f64).map_err(|error| ExecutionError::function_error("quantity", error))
}

/// The crate does not list its functions, so this tries each way to call one.
fn is_function(name: &str) -> bool {
    let is_known = |call: String| {
        let outcome = LANGUAGE.compile(&call).map(|program| program.execute(&new_context()));
        !matches!(outcome, Ok(Err(ExecutionError::UndeclaredReference(_))))
    };
    let mut receivers = NAMESPACES.into_iter().chain(["''"]);
    is_known(format!("{name}()")) || receivers.any(|receiver| is_known(format!("{receiver}.{name}()")))
}

/// An expression in CEL.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Expression {
    text: String,
    program: Arc<Program>,
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("the expression is longer than the limit of {MAX_LENGTH} bytes"));
        }
        if text.contains("${vars.") {
            return Err("in an expression, write a variable as vars.NAME, without `${}` or quotes".to_owned());
        }
        let program = LANGUAGE.compile(&text).map_err(|errors| {
            let first = errors.errors.first().map(|error| format!(" at column {}: {}", error.pos.1, error.msg));
            format!("the expression is not valid CEL{}", first.unwrap_or_default())
        })?;
        // Operators are functions too, with names such as `_+_` and `@in`.
        let is_unknown = |name: &&str| name.chars().all(char::is_alphanumeric) && !is_function(name);
        if let Some(unknown) = program.references().functions().into_iter().find(is_unknown) {
            return Err(format!("CEL has no function `{unknown}` here"));
        }
        Ok(Self { text, program: program.into() })
    }
}

impl Expression {
    /// Its value, with these names bound.
    pub fn evaluate(&self, bindings: &Vars) -> Result<Value, String> {
        let mut context = new_context();
        for (name, value) in bindings.iter().filter(|(name, _)| self.uses(name)) {
            context.add_variable_from_value(name, to_cel(value));
        }
        let value = self.program.execute(&context).map_err(|error| format!("{self} cannot be worked out: {error}"))?;
        value.json().map_err(|_| format!("{self} gives a value that cannot be stored"))
    }

    /// Requires it to be true.
    pub fn require(&self, bindings: &Vars) -> Result<(), String> {
        match self.evaluate(bindings)? {
            Value::Bool(true) => Ok(()),
            Value::Bool(false) => Err(format!("wanted {self}, found it false")),
            _ => Err(format!("{self} is neither true nor false")),
        }
    }

    /// Whether it reads this name.
    pub fn uses(&self, name: &str) -> bool {
        self.program.references().has_variable(name)
    }

    /// The names that it reads, apart from those that its own macros bind, as `all(c, …)` binds `c`.
    pub(crate) fn free_names(&self) -> Vec<String> {
        let compact: String = self.text.split_whitespace().collect();
        let is_bound = |name: &str| compact.contains(&format!("({name},")) || compact.contains(&format!(",{name},"));
        let references = self.program.references();
        references.variables().into_iter().filter(|name| !is_bound(name)).map(str::to_owned).collect()
    }

    /// The variables that it reads as `vars.NAME`.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let words = self
            .text
            .split(move |c: char| !is_part(c) && !".'\"".contains(c))
            .filter(|_| !self.text.contains("has(vars."));
        words.filter_map(move |word| word.strip_prefix("vars.")?.split(|c| !is_part(c)).next())
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.text.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// Whole numbers are signed, as in Kubernetes' own CEL, so that `object.spec.replicas - 1` needs no cast.
fn to_cel(json: &Value) -> cel::Value {
    match json {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| (name.as_str(), to_cel(it))).collect::<HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("object.n - 1 == vars.n && object.list.all(item, item.startsWith('a'))", None)]
    #[case("' a,b '.trim().split(',').sort()[0] == 'a' && string(base64.decode('YQ==')) == 'a'", None)]
    #[case("math.abs(-1) == int('1') && 'a'.matches('^a') && duration('1s') < duration('2s')", None)]
    #[case("fromYaml('{a: [1]}').a[0] == 1 && quantity('500m') == 0.5 && quantity('1Ki') > 1000", None)]
    #[case("size(object.list) > 1", Some("found it false"))]
    #[case("object.missing == 1", Some("cannot be worked out"))]
    #[case("object.n", Some("neither true nor false"))]
    fn only_true_passes_a_check(#[case] text: &str, #[case] problem: Option<&str>) {
        let bindings = json!({ "object": { "n": 3, "list": ["ab"] }, "vars": { "n": 2 } });
        let found = Expression::try_from(text.to_owned()).unwrap().require(bindings.as_object().unwrap()).err();
        assert!(
            found.is_some() == problem.is_some() && found.iter().zip(problem).all(|(it, words)| it.contains(words)),
            "{found:?}"
        );
    }
}
