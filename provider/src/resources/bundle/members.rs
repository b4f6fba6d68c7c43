//! What the bundle's settings do to its objects, wherever those come from.

use std::collections::BTreeMap;

use kubesync_objects::{
    Object, Path, overlay,
    owned::{Declared, Rivals},
    scope,
};
use kubesync_plugin::{Attr, Block, Blocks, Diagnostic, Dynamic, Parsed, Result, Step};

use super::{Bundle, Values};
use crate::{explain::list, input};

#[derive(Block)]
pub struct Override {
    /// The kind of the members to change, such as `Deployment`.
    #[tf(required)]
    kind: Attr<String>,
    /// Their name. By default, any.
    name: Attr<String>,
    /// Their namespace. By default, any.
    namespace: Attr<String>,
    /// What to merge into them, as an HCL value or as YAML. Lists are merged by their items' keys. In
    /// text, `null` removes a field; in an HCL value, it means not set.
    patch: Attr<Dynamic>,
    /// Like the bundle's `ignore_fields`, for these members alone.
    ignore_fields: Attr<Vec<Attr<Parsed<Path>>>>,
}

impl Override {
    fn matches(&self, object: &Object) -> bool {
        self.kind.text() == Some(object.kind())
            && self.name.text().is_none_or(|name| name == object.name())
            && self.namespace.text().is_none_or(|namespace| namespace == object.namespace().unwrap_or("default"))
    }

    fn apply_to(&self, objects: &mut [Object]) -> Result<()> {
        let invalid = |detail: String| Diagnostic::error("Invalid override", detail);
        if !objects.iter().any(|object| self.matches(object)) {
            let kind = self.kind.text().unwrap_or_default();
            let others: Vec<_> = objects.iter().filter(|object| object.kind().eq_ignore_ascii_case(kind)).collect();
            return Err(invalid(match others[..] {
                [] => format!("the bundle has no {kind}."),
                _ => format!("it matches none of these:\n{}", list(others.iter())),
            }));
        }
        let Some(patch) = input::known(&self.patch) else { return Ok(()) };
        let patch = input::document(patch).map_err(|error| error.at("patch"))?;
        for object in objects.iter_mut().filter(|object| self.matches(object)) {
            let (id, mut json) = (object.id(), object.unfolded().into_json());
            overlay::merge(&mut json, &patch);
            let patched = Object::try_from(json).and_then(|mut it| it.fold_string_data().map(|()| it));
            *object = Declared::new(patched.map_err(|error| invalid(format!("{id}: {error}")))?).object.folded();
            if object.id() != id {
                return Err(invalid(format!("it would turn {id} into {object}. A patch cannot rename a member.")));
            }
        }
        Ok(())
    }
}

impl Bundle {
    fn overrides(&self) -> &[Override] {
        self.r#override.get().map(|blocks| &**blocks).unwrap_or_default()
    }

    /// Whether all is known that [`Self::shape`] goes by.
    pub(super) fn is_shape_known(&self) -> bool {
        !self.namespace.is_unknown()
            && !self.r#override.is_unknown()
            && self.r#override.get().is_none_or(Blocks::is_known)
    }

    /// Gives the objects their namespace, and applies the overrides.
    pub(super) fn shape(&self, mut objects: Vec<Object>) -> Result<Vec<Object>> {
        if !self.namespace.is_null() || !self.helm.is_null() {
            scope::default_namespace(&mut objects, self.namespace());
        }
        for (position, block) in self.overrides().iter().enumerate() {
            block.apply_to(&mut objects).map_err(|error| error.at(Step::Index(position)).at("override"))?;
        }
        Ok(objects)
    }

    /// The fields of this member that are left to others.
    pub(super) fn ignored(&self, member: &Object) -> Vec<Path> {
        let own = self.overrides().iter().filter(|block| block.matches(member)).map(|block| &block.ignore_fields);
        [&self.ignore_fields].into_iter().chain(own).flat_map(input::paths).collect()
    }

    /// Says how to treat other writers of the objects, and adds the write-only values.
    pub(super) fn declare(&self, objects: Vec<Object>, prior: Option<&Self>) -> Result<Vec<Declared>> {
        let rivals = if self.force_conflicts.is_true() { Rivals::Overruled } else { Rivals::OnlyPeople };
        let declare = |object| Declared { rivals, ignored: self.ignored(&object), ..Declared::new(object) };
        let mut members: Vec<_> = objects.into_iter().map(declare).collect();
        let mut secrets: BTreeMap<_, _> = (members.iter_mut().filter(|member| member.object.is_secret()))
            .map(|it| (format!("{}/{}", it.object.namespace().unwrap_or("default"), it.object.name()), it))
            .collect();
        let rewrite = prior.is_none_or(|prior| prior.secret_data_wo_version != self.secret_data_wo_version);
        for (name, values) in self.secret_data_wo.get().into_iter().flatten() {
            let secret = secrets.get_mut(name).ok_or_else(|| {
                Diagnostic::error("Invalid write-only data", format!("the bundle has no Secret {name}"))
                    .at("secret_data_wo")
            })?;
            input::add_write_only(secret, input::entries(values), rewrite)?;
        }
        Ok(members)
    }

    /// Notes the keys of the write-only values. Returns whether they have changed.
    pub(super) fn note_keys(&mut self) -> bool {
        let by_secret = |secrets: &BTreeMap<String, Values>| {
            secrets.iter().map(|(name, it)| (name.clone(), input::keys(it))).collect()
        };
        let keys = if self.secret_data_wo.is_unknown() {
            Attr::Unknown
        } else {
            self.secret_data_wo.get().map(by_secret).into()
        };
        std::mem::replace(&mut self.secret_data_wo_keys, keys) != self.secret_data_wo_keys
    }
}
