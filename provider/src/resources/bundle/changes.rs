//! The `changes` attribute: what a reviewer needs to know of a revision.
//!
//! The apply plans again, and must get the same text, so nothing that a chart makes up is quoted.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Display,
};

use kubesync_objects::{
    Object, Path, Step,
    bundle::{self, Event, Rendering},
    diff::{Difference, differences},
    discretion::Discretion,
};

use super::{
    Bundle,
    former::{Former, Origin},
    revision::Revision,
};

/// From this many objects on, a label or an annotation that changes alike in all gets one line. Releases put their
/// version there.
const FOLDED_FROM: usize = 3;

/// The lines about each object.
type Lines = BTreeMap<String, Vec<String>>;

impl Bundle {
    /// Hides the credentials of these renderings.
    pub(super) fn discretion<'a>(&self, renderings: impl IntoIterator<Item = &'a Rendering>) -> Discretion {
        let mut discretion = Discretion::hiding_all(self.hide_values.is_true());
        for rendering in renderings {
            discretion.hide(rendering.credentials.iter().cloned());
            discretion.hide_secrets(rendering.members.iter().chain(&rendering.hooks));
        }
        discretion
    }

    pub(super) fn describe(&self, former: &Former, revision: &Revision) -> BTreeMap<String, String> {
        let mut lines = match former.origin {
            Origin::Nothing => Lines::new(),
            Origin::Imported | Origin::Lost => {
                [("(all objects)".into(), vec!["are applied; their former values are not known".into()])].into()
            }
            Origin::Applied | Origin::Helm => self.fields(former, revision),
        };
        for event in revision.operation.into_iter().flat_map(|it| [Event::Pre(it), Event::Post(it)]) {
            lines.insert(format!("({event} hooks)"), hooks(event, revision));
        }
        lines.into_iter().filter(|(_, lines)| !lines.is_empty()).map(|(name, lines)| (name, lines.join("\n"))).collect()
    }

    fn fields(&self, former: &Former, revision: &Revision) -> Lines {
        let (members, discretion) =
            (&revision.rendering.members, self.discretion([&former.rendering, &revision.rendering]));
        let mut before: HashMap<_, _> = former.rendering.members.iter().map(|it| (it.id(), it)).collect();
        let ids: Vec<_> = members.iter().map(Object::id).collect();
        let (mut all, mut in_metadata) = (Lines::new(), BTreeMap::<_, Vec<_>>::new());
        for ((new, id), name) in members.iter().zip(&ids).zip(bundle::names(&ids)) {
            let Some(old) = before.remove(id) else { continue };
            let fresh: Vec<_> = revision.random.fresh.iter().filter(|(it, _)| it == id).map(|(_, path)| path).collect();
            let mut lines: Vec<_> = fresh.iter().map(|path| line(path, "(made at apply)")).collect();
            let (ignored, mut schema) = (self.ignored(new), SchemaChanges::default());
            let [old, new] = &[old, new].map(|it| if old == new { it.clone() } else { it.unfolded() });
            for difference in differences(old, new) {
                let (path, describe) = (&difference.path, || difference.describe(new, &discretion));
                if ignored.iter().chain(fresh.iter().copied()).any(|it| path.starts_with(it)) {
                    continue;
                }
                if fresh.iter().any(|it| it.starts_with(path)) {
                    lines.push(line(path, "changes, and holds a value that is made at apply"));
                } else if path.starts_with_fields(&["metadata"]) {
                    in_metadata.entry(line(path, &describe())).or_default().push(name.clone());
                } else if new.defined_kind().is_none() || !schema.add(&difference, describe) {
                    lines.push(line(path, &describe()));
                }
            }
            lines.extend(schema.lines());
            all.insert(name, lines);
        }
        for (line, names) in in_metadata {
            for name in if names.len() < FOLDED_FROM {
                names
            } else {
                vec![format!("{} and {} more", names[0], names.len() - 1)]
            } {
                all.entry(name).or_default().push(line.clone());
            }
        }
        // `objects` cannot show these leave, since the state never had them.
        let departed = before.into_keys().filter(|_| former.origin == Origin::Helm);
        all.extend(departed.map(|id| (id.to_string(), vec!["has left the release".to_owned()])));
        all
    }
}

fn line(field: impl Display, description: &str) -> String {
    if description.contains('\n') {
        format!("{field}:\n  {}", description.replace('\n', "\n  "))
    } else {
        format!("{field}: {description}")
    }
}

fn hooks(event: Event, revision: &Revision) -> Vec<String> {
    let due = event.hooks(&revision.rendering.hooks).into_iter();
    if !revision.has_random_hooks {
        return due.map(|hook| format!("{} {}", hook.kind(), hook.name())).collect();
    }
    // The names decide the order too.
    let mut kinds: Vec<_> = due.map(|hook| format!("a {}", hook.kind())).collect();
    kinds.sort();
    kinds
}

/// What changes in the schemas of a CRD's versions, which run to thousands of lines and mostly repeat each other.
#[derive(Default)]
struct SchemaChanges {
    /// The versions in which a field changes in a way.
    versions: BTreeMap<(String, String), Vec<String>>,
    reworded: usize,
}

impl SchemaChanges {
    const REMOVED: &str = "is removed";

    /// Returns false for a difference that is not in a schema.
    fn add(&mut self, difference: &Difference<'_>, describe: impl FnOnce() -> String) -> bool {
        let [_, _, Step::Key(version), within @ ..] = &difference.path.0[..] else { return false };
        let [schema, open_api] = ["schema", "openAPIV3Schema"].map(Step::field);
        let Some(mut rest) = within.strip_prefix(&[schema, open_api]).or(within.is_empty().then_some(within)) else {
            return false;
        };
        // The field that the schema is about, as its users write it.
        let mut field = String::new();
        loop {
            (field, rest) = match rest {
                [Step::Field(word), Step::Field(name), rest @ ..] if word == "properties" => {
                    (format!("{field}.{name}"), rest)
                }
                [Step::Field(word), rest @ ..] if word == "items" && !rest.is_empty() => (format!("{field}[]"), rest),
                _ => break,
            };
        }
        let text = match (rest, difference.old, difference.new) {
            ([Step::Field(word)], ..) if word == "description" => {
                self.reworded += 1;
                return true;
            }
            ([], None, _) => "is added".to_owned(),
            ([], _, None) => Self::REMOVED.to_owned(),
            _ => line(format!("({})", Path(rest.to_vec())), &describe()),
        };
        let version = version.values().filter_map(|name| name.as_str()).collect();
        self.versions.entry((field, text)).or_default().push(version);
        true
    }

    /// A type that many fields share changes in each, and gets one line. A removal can lose data, so each is named.
    fn lines(self) -> impl Iterator<Item = String> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for ((field, text), versions) in &self.versions {
            let name = field.rsplit('.').next().filter(|_| text != Self::REMOVED).unwrap_or(field);
            alike.entry((versions, name, text)).or_default().push(field.as_str());
        }
        let mut lines = Vec::new();
        for ((versions, _, text), fields) in alike {
            let versions = versions.join(", ");
            if fields.len() < FOLDED_FROM {
                lines.extend(fields.iter().map(|field| format!("{} {text}", format!("{versions} {field}").trim_end())));
            } else {
                lines.push(format!("{versions} {} (and in {} more places) {text}", fields[0], fields.len() - 1));
            }
        }
        lines.sort();
        lines.into_iter().chain((self.reworded > 0).then(|| format!("descriptions reworded: {}", self.reworded)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_change_to_a_shared_type_gets_one_line_unless_it_is_a_removal() {
        let crd = |shared: Value| {
            let shared = json!({ "properties": shared });
            let schema = json!({ "openAPIV3Schema": { "properties": { "a": shared, "b": shared, "c": shared } } });
            let mut crd = json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition" });
            crd["metadata"] = json!({ "name": "anvils.acme.com" });
            crd["spec"] = json!({ "versions": [{ "name": "v1", "schema": schema }] });
            Object::try_from(crd).unwrap()
        };
        let (old, new, mut changes) = (crd(json!({ "old": {} })), crd(json!({ "new": {} })), SchemaChanges::default());
        assert!(differences(&old, &new).iter().all(|difference| changes.add(difference, String::new)));
        assert_eq!(
            changes.lines().collect::<Vec<_>>(),
            [
                "v1 .a.new (and in 2 more places) is added",
                "v1 .a.old is removed",
                "v1 .b.old is removed",
                "v1 .c.old is removed"
            ]
        );
    }
}
