//! Paths to the fields of an object.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One step into a map or a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Step {
    /// A field, or a map's key.
    Field(String),
    /// The list item that has these fields.
    Key(Map<String, Value>),
    /// The list item that is this value.
    Value(Value),
    /// The list item at this position.
    Index(usize),
}

/// As `managedFields` spells it.
impl From<Step> for String {
    fn from(step: Step) -> Self {
        match step {
            Step::Field(name) => format!("f:{name}"),
            Step::Key(key) => format!("k:{}", Value::Object(key)),
            Step::Value(value) => format!("v:{value}"),
            Step::Index(index) => format!("i:{index}"),
        }
    }
}

impl TryFrom<String> for Step {
    type Error = InvalidPath;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let step = match text.split_once(':') {
            Some(("f", name)) => Some(Self::Field(name.to_owned())),
            Some(("k", key)) => serde_json::from_str(key).ok().map(Self::Key),
            Some(("v", value)) => serde_json::from_str(value).ok().map(Self::Value),
            Some(("i", index)) => index.parse().ok().map(Self::Index),
            _ => None,
        };
        step.ok_or(InvalidPath { text, problem: "it is not a step of managedFields" })
    }
}

impl Ord for Step {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Field(left), Self::Field(right)) => left.cmp(right),
            _ => String::from(self.clone()).cmp(&String::from(other.clone())),
        }
    }
}

impl PartialOrd for Step {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Step {
    /// A step to a field.
    pub fn field(name: &str) -> Self {
        Self::Field(name.to_owned())
    }

    /// The step to a list item, given the names of the list's key fields. Without names, the item is its own key.
    pub fn to_item(item: &Value, keys: &[String]) -> Self {
        if keys.is_empty() {
            return Self::Value(item.clone());
        }
        Self::Key(keys.iter().filter_map(|name| Some((name.clone(), key_field(item, name)?))).collect())
    }

    /// The position of the first list item that this step picks.
    pub fn position(&self, items: &[Value]) -> Option<usize> {
        self.positions(items).next()
    }

    /// The positions of all items that this step picks. Built-in kinds let some lists repeat a key.
    pub fn positions(&self, items: &[Value]) -> impl Iterator<Item = usize> {
        let picks = move |(position, item): &(usize, &Value)| match self {
            Self::Field(_) => false,
            Self::Key(key) => {
                key.iter().all(|(name, wanted)| key_field(item, name).is_some_and(|it| plain(&it) == plain(wanted)))
            }
            Self::Value(value) => *item == value,
            Self::Index(index) => index == position,
        };
        items.iter().enumerate().filter(picks).map(|(position, _)| position)
    }

    /// The value that this step leads to.
    pub fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => parent.get(name),
            _ => parent.get(self.position(parent.as_array()?)?),
        }
    }

    fn get_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Field(name) => parent.get_mut(name),
            _ => parent.get_mut(self.position(parent.as_array()?)?),
        }
    }

    /// The value that this step leads to, made if need be. A parent of another type is replaced.
    fn make<'a>(&self, parent: &'a mut Value) -> &'a mut Value {
        if let Self::Field(name) = self {
            if !parent.is_object() {
                *parent = Map::new().into();
            }
            return &mut parent[name];
        }
        let mut items = if let Value::Array(items) = parent.take() { items } else { Vec::new() };
        let position = self.position(&items).unwrap_or_else(|| {
            items.push(if let Self::Key(key) = self { key.clone().into() } else { Value::Null });
            items.len() - 1
        });
        *parent = items.into();
        &mut parent[position]
    }
}

/// `protocol` is the one key field that built-in kinds default, and manifests rarely spell it out.
fn key_field(item: &Value, name: &str) -> Option<Value> {
    item.get(name).cloned().or_else(|| (name == "protocol").then(|| "TCP".into()))
}

/// A value without the quotes of a string.
pub(crate) fn plain(value: &Value) -> std::borrow::Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Into::into)
}

/// The way from the top of an object to one of its fields.
///
/// It is written as `spec.containers[name=app].image`, `metadata.labels["a.b/c"]` or `status.ingress[0]`. Text that
/// starts with a slash is a JSON Pointer, whose steps may also pick an item: `/spec/containers[name=app]/image`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Path(pub Vec<Step>);

/// Text that is not a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a path: {problem}")]
pub struct InvalidPath {
    text: String,
    problem: &'static str,
}

impl Path {
    /// A path through maps only.
    pub fn fields(names: &[&str]) -> Self {
        Self(names.iter().map(|name| Step::field(name)).collect())
    }

    /// Reads a strict JSON Pointer, in which every step is a field.
    pub fn from_pointer(pointer: &str) -> Result<Self, InvalidPath> {
        let steps = pointer.strip_prefix('/').filter(|steps| !steps.split('/').any(str::is_empty));
        let problem = "a JSON Pointer has a slash before each name, as in /metadata/labels/team";
        let steps = steps.ok_or_else(|| InvalidPath { text: pointer.to_owned(), problem })?;
        Ok(Self(steps.split('/').map(|name| Step::Field(unescape(name))).collect()))
    }

    /// This path and one more step.
    pub fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// This path without its last step.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// The paths above this one, the nearest first, without the top of the object.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        (1..self.0.len()).rev().map(|length| Self(self.0[..length].to_vec()))
    }

    /// Whether this is `other`, or lies beneath it.
    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// Whether it starts with these fields.
    pub fn starts_with_fields(&self, names: &[&str]) -> bool {
        self.starts_with(&Self::fields(names))
    }

    /// Whether it ends at a list item.
    pub fn is_item(&self) -> bool {
        self.0.last().is_some_and(|step| !matches!(step, Step::Field(_)))
    }

    /// This path; or, if it leads through a key that its list repeats, one path by position for each of those items.
    pub fn places(&self, root: &Value) -> Vec<Self> {
        let repeated = || {
            let depth = self.0.iter().rposition(|step| !matches!(step, Step::Field(_)))?;
            let (list, rest) = (&self.0[..depth], &self.0[depth + 1..]);
            let positions = self.0[depth].positions(Self(list.to_vec()).get(root)?.as_array()?);
            let places: Vec<_> = positions.map(|at| Self([list, &[Step::Index(at)], rest].concat())).collect();
            (places.len() > 1).then_some(places)
        };
        repeated().unwrap_or_else(|| vec![self.clone()])
    }

    /// The value at this path.
    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| step.get(value))
    }

    /// The value at this path.
    pub fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, step| step.get_mut(value))
    }

    /// Sets the value, making its parents. A new list item goes last.
    pub fn set(&self, root: &mut Value, value: Value) {
        *self.0.iter().fold(root, |parent, step| step.make(parent)) = value;
    }

    /// Removes the value, and leaves its parents.
    pub fn remove(&self, root: &mut Value) -> Option<Value> {
        match (self.0.last()?, self.parent().get_mut(root)?) {
            (Step::Field(name), Value::Object(fields)) => fields.remove(name),
            (step, Value::Array(items)) => step.position(items).map(|position| items.remove(position)),
            _ => None,
        }
    }
}

fn unescape(pointer_step: &str) -> String {
    pointer_step.replace("~1", "/").replace("~0", "~")
}

impl FromStr for Path {
    type Err = InvalidPath;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let invalid = |problem| InvalidPath { text: text.to_owned(), problem };
        let (separator, mut rest) = text.strip_prefix('/').map_or(('.', text.trim_start_matches('.')), |it| ('/', it));
        let mut steps = Vec::new();
        loop {
            let (name, after) = rest.split_at(rest.find([separator, '[']).unwrap_or(rest.len()));
            if name.is_empty() {
                return Err(invalid("a field's name is missing"));
            }
            steps.push(Step::Field(if separator == '/' { unescape(name) } else { name.to_owned() }));
            rest = after;
            while let Some(opened) = rest.strip_prefix('[') {
                let (inside, after) = opened.split_once(']').ok_or_else(|| invalid("a bracket is not closed"))?;
                steps.push(
                    bracket(inside).ok_or_else(|| invalid(r#"brackets hold name=value, a position or a "key""#))?,
                );
                rest = after;
            }
            if rest.is_empty() {
                return Ok(Self(steps));
            }
            rest = rest.strip_prefix(separator).ok_or_else(|| invalid("a separator is missing after a bracket"))?;
        }
    }
}

fn bracket(inside: &str) -> Option<Step> {
    if inside.starts_with('"') {
        return serde_json::from_str(inside).ok().map(Step::Field);
    }
    if let Ok(index) = inside.parse() {
        return Some(Step::Index(index));
    }
    let pairs = inside.split(',').map(|pair| pair.split_once('='));
    let key =
        pairs.map(|pair| pair.map(|(name, value)| (name.trim().to_owned(), value.trim().trim_matches('"').into())));
    key.collect::<Option<_>>().map(Step::Key)
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) if name.contains(['.', '/', '[', ' ']) => write!(f, "[{name:?}]")?,
                Step::Field(name) => write!(f, "{}{name}", if position == 0 { "" } else { "." })?,
                Step::Key(key) => {
                    let pairs: Vec<_> = key.iter().map(|(name, value)| format!("{name}={}", plain(value))).collect();
                    write!(f, "[{}]", pairs.join(","))?;
                }
                Step::Value(value) => write!(f, "[={}]", plain(value))?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("a.items[name=x].v", json!(1))]
    #[case("/a/items[name=x]/v", json!(1))]
    #[case("a.items[port=53,protocol=TCP].v", json!(2))]
    #[case("a.items[1].port", json!(53))]
    #[case(r#"a["b.c/d"]"#, json!(true))]
    #[case("/a/b.c~1d", json!(true))]
    fn a_path_finds_its_value_and_reads_back_as_displayed(#[case] path: Path, #[case] value: Value) {
        let root = json!({ "a": { "items": [{ "name": "x", "v": 1 }, { "port": 53, "v": 2 }], "b.c/d": true } });
        assert_eq!(path.get(&root), Some(&value));
        assert_eq!(path.to_string().parse(), Ok(path));
    }

    #[rstest]
    fn bad_text_is_refused(#[values("", "/", "a..b", "a.", "a[", "a[x]", "a[0]b")] text: &str) {
        assert!(text.parse::<Path>().is_err());
    }

    #[rstest]
    #[case("env[name=A].value", &["env[0].value", "env[2].value"])]
    #[case("env[name=B]", &["env[name=B]"])]
    #[case("env[name=C].value", &["env[name=C].value"])]
    fn a_repeated_key_has_a_place_for_each_item(#[case] path: Path, #[case] places: &[&str]) {
        let root = json!({ "env": [{ "name": "A" }, { "name": "B" }, { "name": "A" }] });
        assert_eq!(path.places(&root).iter().map(Path::to_string).collect::<Vec<_>>(), places);
    }

    #[test]
    fn setting_makes_parents_and_removing_leaves_them() {
        let (path, mut root) = ("a.items[name=x].v".parse::<Path>().unwrap(), json!({}));
        path.set(&mut root, json!(1));
        assert_eq!(root, json!({ "a": { "items": [{ "name": "x", "v": 1 }] } }));
        assert_eq!(path.parent().remove(&mut root), Some(json!({ "name": "x", "v": 1 })));
        assert_eq!(root, json!({ "a": { "items": [] } }));
    }
}
