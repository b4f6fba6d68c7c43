//! The CEL expressions of `check` and `save`.

use std::{collections::HashMap, fmt, sync::Arc};

use cel::{Context, Program};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::placeholder::Vars;

/// The parser recurses, so it is given no text long enough to overflow the stack.
const MAX_LENGTH: usize = 4096;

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
        match Program::compile(&text) {
            Ok(program) => Ok(Self { text, program: program.into() }),
            Err(errors) => {
                let first = errors.errors.first().map(|error| format!(" at column {}: {}", error.pos.1, error.msg));
                Err(format!("the expression is not valid CEL{}", first.unwrap_or_default()))
            }
        }
    }
}

impl Expression {
    /// Its value, with these names bound.
    pub fn evaluate(&self, bindings: &Vars) -> Result<Value, String> {
        let mut context = Context::default();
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
