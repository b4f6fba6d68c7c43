//! Does an object have what a partial one asks for?

use kubesync_meta::quantity::Quantity;
use serde_json::Value;

use crate::{Object, Path, Step, path::plain};

/// A place where the object is not as wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// Where.
    pub path: Path,
    /// What was wanted there; null for nothing. For a list item that nothing matches, the list with that item alone.
    pub wanted: Value,
    /// What is there.
    pub found: Option<Value>,
}

impl Mismatch {
    /// Wanted against found, without a Secret's values.
    pub fn describe(&self, object: &Object) -> String {
        let show =
            |value: Option<&Value>| value.map_or_else(|| "nothing".to_owned(), |value| object.show(&self.path, value));
        let wanted = show(Some(&self.wanted).filter(|wanted| !wanted.is_null()));
        format!("{}: wanted {wanted}, found {}", self.path, show(self.found.as_ref()))
    }
}

/// Compares `found` with a partial value.
///
/// Maps may have more keys, and lists more items in any order: each wanted item must match an item of its own.
/// A null asks for absence, and `[]` for an empty or absent list.
pub fn mismatches(wanted: &Value, found: &Value) -> Vec<Mismatch> {
    mismatches_at(&Path::default(), wanted, Some(found))
}

/// [`mismatches`] for the value at `path`.
pub fn mismatches_at(path: &Path, wanted: &Value, found: Option<&Value>) -> Vec<Mismatch> {
    let found = found.filter(|found| !found.is_null());
    let mismatch = |wanted: Value| Mismatch { path: path.clone(), wanted, found: found.cloned() };
    match (wanted, found) {
        (Value::Null, None) => Vec::new(),
        (Value::Object(fields), None | Some(Value::Object(_))) if found.is_some() || !fields.is_empty() => fields
            .iter()
            .flat_map(|(name, field)| {
                mismatches_at(&path.join(Step::field(name)), field, found.and_then(|it| it.get(name)))
            })
            .collect(),
        (Value::Array(items), None) if items.is_empty() => Vec::new(),
        (Value::Array(items), Some(Value::Array(candidates))) if !items.is_empty() => {
            let fits = |item| candidates.iter().map(|it| mismatches_at(path, item, Some(it)).is_empty()).collect();
            let fits: Vec<Vec<bool>> = items.iter().map(fits).collect();
            let mut taken_by = vec![None; candidates.len()];
            let unmatched = (0..items.len())
                .filter(|item| !assign(*item, &fits, &mut taken_by, &mut vec![false; candidates.len()]));
            let describe = |item: &Value| {
                within_namesake(path, item, candidates).unwrap_or_else(|| vec![mismatch(vec![item.clone()].into())])
            };
            unmatched.flat_map(|item| describe(&items[item])).collect()
        }
        (_, Some(found)) if same(path, wanted, found) => Vec::new(),
        _ => vec![mismatch(wanted.clone())],
    }
}

/// How the wanted list item differs from the one that has its name or type, or from the only one if it gives neither.
fn within_namesake(list: &Path, wanted: &Value, candidates: &[Value]) -> Option<Vec<Mismatch>> {
    let key_of = |item: &Value| ["name", "type"].into_iter().find(|key| item[key].is_string());
    let (key, namesake) = match (key_of(wanted), candidates) {
        (Some(key), _) => (key, candidates.iter().find(|candidate| candidate[key] == wanted[key])?),
        (None, [only]) => (key_of(only)?, only),
        (None, _) => return None,
    };
    let found = mismatches_at(&list.join(Step::to_item(namesake, &[key.to_owned()])), wanted, Some(namesake));
    (!found.is_empty()).then_some(found)
}

/// Finds a candidate for the item, moving earlier items to other candidates if need be.
fn assign(item: usize, fits: &[Vec<bool>], taken_by: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    (0..taken_by.len()).any(|candidate| {
        let free = fits[item][candidate]
            && !std::mem::replace(&mut tried[candidate], true)
            && taken_by[candidate].is_none_or(|other| assign(other, fits, taken_by, tried));
        if free {
            taken_by[candidate] = Some(item);
        }
        free
    })
}

/// Whether two values at `path` mean the same: `1` is `1.0`, and among resources `0.5` is `500m`.
pub fn same(path: &Path, left: &Value, right: &Value) -> bool {
    const HOLD_QUANTITIES: [&str; 6] = ["limits", "requests", "hard", "capacity", "overhead", "sizeLimit"];
    let amount = |value| plain(value).parse::<Quantity>().ok();
    let is_quantity = || {
        !path.starts_with_fields(&["data"])
            && !path.starts_with_fields(&["metadata"])
            && path
                .0
                .iter()
                .rev()
                .take(2)
                .any(|step| matches!(step, Step::Field(name) if HOLD_QUANTITIES.contains(&name.as_str())))
    };
    left == right
        || (left.is_f64() != right.is_f64() && left.is_number() && left.as_f64() == right.as_f64())
        || (is_quantity() && amount(left).is_some() && amount(left) == amount(right))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn paths(wanted: &str, found: &str) -> Vec<String> {
        let [wanted, found] = [wanted, found].map(|text| crate::yaml::documents(text).unwrap().remove(0).content);
        mismatches(&wanted, &found).iter().map(|mismatch| mismatch.path.to_string()).collect()
    }

    #[rstest]
    #[case("{a: 1}", "{a: 1, b: 2}")]
    #[case("{a: [c, b]}", "{a: [b, c, d]}")]
    #[case("{a: [{k: 1}, {k: 1, v: 2}]}", "{a: [{k: 1, v: 2}, {k: 1}]}")]
    #[case("{a: null, b: [], c: {d: null}}", "{}")]
    #[case("{limits: {cpu: 0.5}}", "{limits: {cpu: 500m}}")]
    fn a_partial_object_matches(#[case] wanted: &str, #[case] found: &str) {
        assert_eq!(paths(wanted, found), [""; 0]);
    }

    #[rstest]
    #[case("{a: {b: 1}}", "{}", "a.b")]
    #[case("{a: [{image: x}]}", "{a: [{name: web, image: z}]}", "a[name=web].image")]
    #[case("{a: {}}", "{}", "a")]
    #[case("{a: false}", "{}", "a")]
    #[case("{a: '1'}", "{a: 1}", "a")]
    #[case("{a: null}", "{a: 1}", "a")]
    #[case("{a: []}", "{a: [1]}", "a")]
    #[case("{a: [1, 1]}", "{a: [1]}", "a")]
    #[case("{data: {limits: '0.5'}}", "{data: {limits: 500m}}", "data.limits")]
    fn a_mismatch_has_its_path(#[case] wanted: &str, #[case] found: &str, #[case] path: &str) {
        assert_eq!(paths(wanted, found), [path]);
    }
}
