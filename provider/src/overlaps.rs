//! Finds a field that both a patch and another resource of one plan declare, while their object does not exist yet.
//! Once it does, its owners tell. Terraform may plan the two in either order, so the second gives the warning.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use kubesync_objects::{
    ObjectId, ObjectRef, Path,
    owned::{Declared, Holder},
    patch::Fields,
};
use kubesync_plugin::{Diagnostic, Result};

use crate::{Call, common::Common, explain::list, placed};

/// What has been planned for each object so far, by the label of its cluster.
#[derive(Default)]
pub struct Overlaps(Mutex<HashMap<(Option<String>, ObjectId), Planned>>);

/// An object as a resource declares it.
struct Whole {
    holder: Holder,
    /// As JSON. It is kept until the process ends, and as a tree would take ten times the memory.
    object: Box<str>,
    ignored: Vec<Path>,
}

#[derive(Default)]
struct Planned {
    whole: Option<Whole>,
    /// With their field managers, where the configuration names them.
    patches: Vec<(Option<String>, Fields)>,
}

/// Notes the objects of a manifest, a sync or a bundle.
pub fn note_objects(objects: &[Declared], holder: &Holder, common: &Common, call: &mut Call) -> Result<()> {
    // CRDs are too large to keep a copy of each.
    objects.iter().filter(|declared| declared.object.defined_kind().is_none()).try_for_each(|declared| {
        let (object, ignored) = (declared.object.json().to_string().into(), declared.ignored.clone());
        let note = |planned: &mut Planned| planned.whole = Some(Whole { holder: holder.clone(), object, ignored });
        note_and_warn(&declared.object.reference(), note, common, call)
    })
}

/// Notes a patch that waits for its object.
pub fn note_patch(
    target: &ObjectRef,
    manager: Option<&str>,
    fields: Fields,
    common: &Common,
    call: &mut Call,
) -> Result<()> {
    note_and_warn(target, |planned| planned.patches.push((manager.map(str::to_owned), fields)), common, call)
}

fn note_and_warn(target: &ObjectRef, note: impl FnOnce(&mut Planned), common: &Common, call: &mut Call) -> Result<()> {
    let provider = call.provider()?;
    let mut all = provider.overlaps.0.lock().unwrap_or_else(PoisonError::into_inner);
    let planned = all.entry((common.cluster.get().cloned(), placed(target))).or_default();
    note(planned);
    if let Some(Whole { holder, object, ignored }) = &planned.whole {
        for (manager, fields) in planned.patches.drain(..) {
            let object = serde_json::from_str(object).map_err(Diagnostic::bug)?;
            if let Some(warning) = warning(target, holder, manager.as_deref(), &fields.at_odds_with(&object, ignored)) {
                call.report(warning);
            }
        }
    }
    Ok(())
}

/// Names both resources, if there are any such fields. It is no error, since the holder may ignore them.
pub fn warning(target: &ObjectRef, holder: &Holder, manager: Option<&str>, fields: &[Path]) -> Option<Diagnostic> {
    let patch = manager.map_or_else(|| "a kubesync_patch".to_owned(), |manager| format!("the patch {manager}"));
    let summary = format!("Both {holder} and {patch} declare {} of {target}", fields.first()?);
    let advice = "The first of them will fail or undo the patch at its next apply, unless it leaves these fields out \
                  or lists them in `ignore_fields`:";
    Some(Diagnostic::warning(summary, format!("{advice}\n{}", list(fields.iter()))))
}
