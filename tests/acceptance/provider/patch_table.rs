//! The release table cell by cell, and the property that a destroy undoes everything. These drive the patch mechanism
//! without Terraform, which would take a second for each cell.

use kubesync_objects::{
    Object, ObjectRef, Path,
    patch::{Identity, Memory, OnRemove, Patch, Session},
};
use kubesync_tests::{Space, block_on};
use rstest::rstest;
use serde_json::{Value, json};

const APP: &str = "spec.template.spec.containers[name=app]";

/// One patch through its life.
struct Patcher<'a> {
    space: &'a Space,
    patch: Patch,
    manager: &'a str,
    identity: Option<Identity>,
    memory: Memory,
}

impl<'a> Patcher<'a> {
    fn new(space: &'a Space, target: &ObjectRef, manager: &'a str) -> Self {
        Self { space, patch: Patch::new(target.clone(), json!({})), manager, identity: None, memory: Memory::default() }
    }

    fn apply(&mut self, content: Value) {
        self.patch.content = content;
        let mut session = Session { cluster: &self.space.cluster(), patch: &self.patch, memory: &mut self.memory };
        let explain = |error| panic!("{error}\npatch: {}", self.patch.content);
        match &self.identity {
            Some(identity) => drop(block_on(session.update(identity)).unwrap_or_else(explain)),
            None => self.identity = Some(block_on(session.create(Some(self.manager))).map_err(explain).unwrap().0),
        }
        assert_eq!(block_on(session.drift(self.identity.as_ref().unwrap())).unwrap(), Some(vec![]));
    }

    fn destroy(&mut self) {
        if let Some(identity) = self.identity.take() {
            let mut session = Session { cluster: &self.space.cluster(), patch: &self.patch, memory: &mut self.memory };
            block_on(session.destroy(&identity)).unwrap();
        }
    }
}

/// Paths here name ports by number, which a path's text would make a string.
fn set(root: &mut Value, path: &str, value: Value) {
    let mut path: Path = path.parse().unwrap();
    for step in &mut path.0 {
        if let kubesync_objects::Step::Key(key) = step
            && let Some(port) = key.get_mut("containerPort")
        {
            *port = port.as_str().unwrap().parse::<u16>().unwrap().into();
        }
    }
    path.set(root, value);
}

fn content(fields: &[(&str, Value)]) -> Value {
    let mut root = json!({});
    for (path, value) in fields {
        set(&mut root, path, value.clone());
    }
    root
}

fn make(space: &Space, (api_version, kind): (&str, &str), name: &str) -> ObjectRef {
    space.apply("base", &super::workload(api_version, kind).replacen("name: web", &format!("name: {name}"), 1))
}

/// Has a manager write fields. One named `ghost` leaves them without an owner.
fn write_as(space: &Space, target: &ObjectRef, manager: &str, fields: &[(&str, Value)]) {
    let write =
        |object: &mut Object| fields.iter().for_each(|(path, value)| set(object.json_mut(), path, value.clone()));
    if manager.starts_with("applier") {
        let mut object = Object::new(target);
        write(&mut object);
        space.apply(manager, &object.json().to_string());
    } else {
        space.update(manager, target, write);
    }
    if manager == "ghost" {
        space.forget(manager, target);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Row {
    ChangedSince,
    DeclaredByAnother,
    Adopted,
    HadAnotherValue,
    HadTheSameValue,
    DidNotExist,
}

#[rstest]
fn every_cell_of_the_release_table_is_right(
    #[values(("apps/v1", "Deployment"), ("acme.com/v1", "Anvil"))] kind: (&str, &str),
    #[values(&["applier"], &["updater"], &["updater", "applier-1", "applier-2"], &["ghost"])] owners: &[&str],
) {
    use Row::{Adopted, ChangedSince, DeclaredByAnother, DidNotExist, HadAnotherValue, HadTheSameValue};
    // A scalar, a map's key, an atomic list, and fields of a container, a variable and a port: as old, ours and newer.
    let shapes = [
        ("spec.minReadySeconds".to_owned(), json!([5, 7, 9])),
        ("metadata.labels.team".to_owned(), json!(["old", "ours", "newer"])),
        (format!("{APP}.args"), json!([["a", "b"], ["b", "a"], ["c"]])),
        (format!("{APP}.workingDir"), json!(["/old", "/ours", "/newer"])),
        (format!("{APP}.env[name=MODE].value"), json!(["old", "ours", "newer"])),
        (format!("{APP}.ports[containerPort=80,protocol=TCP].name"), json!(["old", "ours", "newer"])),
    ];
    let fields =
        |age: usize| shapes.iter().map(|(path, values)| (path.as_str(), values[age].clone())).collect::<Vec<_>>();
    let (old, ours, newer, space) = (Some(0), Some(1), Some(2), Space::default());
    let rows = [ChangedSince, DeclaredByAnother, Adopted, HadAnotherValue, HadTheSameValue, DidNotExist];
    let cells =
        rows.into_iter().flat_map(|row| [OnRemove::Restore, OnRemove::Delete, OnRemove::Keep].map(|it| (row, it)));
    for (number, ((row, on_remove), destroy)) in cells.flat_map(|cell| [(cell, false), (cell, true)]).enumerate() {
        let cell = format!("{row:?}, {on_remove:?}, destroy: {destroy}");
        let target = make(&space, kind, &format!("cell-{number}"));
        for owner in owners.iter().filter(|_| row != DidNotExist) {
            write_as(&space, &target, owner, &fields(usize::from(row == HadTheSameValue)));
        }
        let original = space.snapshot(&target);

        let (mut patch, mut other) = (Patcher::new(&space, &target, "ours"), Patcher::new(&space, &target, "other"));
        patch.patch.on_remove = on_remove;
        patch.patch.adopt_from = owners.iter().filter(|_| row == Adopted).map(ToString::to_string).collect();
        patch.apply(content(&fields(1)));
        match row {
            ChangedSince => write_as(&space, &target, "vendor", &fields(2)),
            DeclaredByAnother => other.apply(content(&fields(1))),
            _ => {}
        }
        if destroy {
            patch.destroy();
        } else {
            patch.apply(json!({}));
        }

        let expected = match (row, on_remove) {
            (ChangedSince, _) => newer,
            (DeclaredByAnother, _) | (_, OnRemove::Keep) | (HadTheSameValue, OnRemove::Restore) => ours,
            (Adopted, OnRemove::Restore) if destroy || owners == ["ghost"] => old,
            (HadAnotherValue, OnRemove::Restore) => old,
            _ => None,
        };
        let live = space.get(&target).unwrap();
        for (path, values) in &shapes {
            assert_eq!(
                path.parse::<Path>().unwrap().get(live.json()),
                expected.map(|age| &values[age]),
                "{cell}: {path}"
            );
        }
        patch.destroy();
        other.destroy();
        let end = space.snapshot(&target);
        assert!(!format!("{end:?}").contains("ours/") && !format!("{end:?}").contains("undo"), "{cell}: {end:?}");
        let is_undone =
            on_remove == OnRemove::Restore && (expected == old || [HadTheSameValue, DidNotExist].contains(&row));
        if is_undone || row == DeclaredByAnother {
            assert_eq!(end, original, "{cell}");
        }
    }
}

/// The ways to declare each independent part of a workload. The first is how an earlier owner may have set it.
fn slots() -> Vec<Vec<(String, Value)>> {
    let scalar =
        |path: &str, old: Value, new: Value| [old, new, Value::Null].map(|value| (path.to_owned(), value)).to_vec();
    let item = |path: String, field: &str| {
        let mut ways = ["old", "new"].map(|value| (format!("{path}.{field}"), json!(value))).to_vec();
        ways.push((format!("{path}.$patch"), json!("delete")));
        ways
    };
    let mut slots = vec![
        scalar("spec.minReadySeconds", json!(5), json!(7)),
        scalar("metadata.labels.a", json!("old"), json!("new")),
        scalar("metadata.labels.b", json!("old"), json!("new")),
        scalar("spec.template.metadata.annotations.c", json!("old"), json!("new")),
        scalar(&format!("{APP}.args"), json!(["a", "b"]), json!(["b"])),
        scalar(&format!("{APP}.securityContext.runAsUser"), json!(1), json!(2)),
        scalar(&format!("{APP}.securityContext.seLinuxOptions.user"), json!("old"), json!("new")),
        vec![("spec.replicas".to_owned(), json!(2)), ("spec.replicas".to_owned(), json!(1))],
        vec![(format!("{APP}.image"), json!("app:1")), (format!("{APP}.image"), json!("app:2"))],
        item(format!("{APP}.ports[containerPort=80,protocol=TCP]"), "name"),
    ];
    slots.extend(["A", "B", "C"].map(|name| item(format!("{APP}.env[name={name}]"), "value")));
    slots.extend(["one", "two"].map(|name| item(format!("spec.template.spec.containers[name={name}]"), "image")));
    slots
}

#[rstest]
fn any_patches_then_destroy_give_back_the_original_content_and_ownership(
    #[values(("apps/v1", "Deployment"), ("acme.com/v1", "Anvil"))] kind: (&str, &str),
) {
    let (space, slots) = (Space::default(), slots());
    let seeds = std::env::var("KUBESYNC_TEST_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let target = make(&space, kind, &format!("seed-{seed}"));
        let mut managers = ["applier-1", "applier-2", "updater-1", "updater-2", "ghost"];
        rng.shuffle(&mut managers);
        for manager in managers {
            let fields = slots.iter().filter(|_| rng.u8(..5) == 0).map(|ways| (ways[0].0.as_str(), ways[0].1.clone()));
            write_as(&space, &target, manager, &fields.collect::<Vec<_>>());
        }
        // Only built-in kinds let a list repeat a key.
        if kind.1 == "Deployment" && rng.bool() {
            space.update("repeater", &target, |object| repeat_items(object, &mut rng));
        }
        let is_crowded = rng.u8(..4) == 0;
        if rng.u8(..8) == 0 && !is_crowded {
            space.update("test", &target, |object| object.json_mut()["metadata"]["managedFields"] = json!([{}]));
        }
        let original = space.snapshot(&target);

        // A part belongs to one patch, which may declare it in any way, or to both, which then agree on one.
        let roles: Vec<_> = slots.iter().map(|ways| (rng.usize(..3), rng.usize(..ways.len()))).collect();
        let (mut patches, mut history) =
            (["first", "second"].map(|name| Patcher::new(&space, &target, name)), Vec::new());
        for _ in 0..rng.usize(1..7) {
            let which = rng.usize(..2);
            let declare = |(ways, &(owner, agreed)): (&'_ Vec<(String, Value)>, &(usize, usize))| {
                let way = if owner == 2 { agreed } else { rng.usize(..ways.len()) };
                (owner != 1 - which && rng.bool()).then(|| ways[way].clone())
            };
            let fields: Vec<_> = slots.iter().zip(&roles).filter_map(declare).collect();
            let content =
                content(&fields.iter().map(|(path, value)| (path.as_str(), value.clone())).collect::<Vec<_>>());
            history.push(format!("{which}: {content}"));
            patches[which].apply(content);
            if is_crowded && rng.bool() {
                super::crowd(&space, &target);
            }
        }
        rng.shuffle(&mut patches);
        patches.iter_mut().for_each(Patcher::destroy);
        let mut end = space.snapshot(&target);
        if is_crowded {
            // The crowd's own labels stay, and the server has merged the owners.
            let labels = end.0["metadata"].as_object_mut().unwrap().remove("labels").unwrap_or_else(|| json!({}));
            for (key, value) in labels.as_object().unwrap().iter().filter(|(key, _)| !key.starts_with("zz-")) {
                end.0["metadata"]["labels"][key] = value.clone();
            }
            end.1.clone_from(&original.1);
        }
        assert_eq!(end, original, "seed {seed}, after {history:#?}");
    }
}

/// Adds variables whose names the container has already, each with a value of its own.
fn repeat_items(object: &mut Object, rng: &mut fastrand::Rng) {
    let path: Path = format!("{APP}.env").parse().unwrap();
    let Some(Value::Array(items)) = path.get_mut(object.json_mut()) else { return };
    for number in 0..rng.usize(1..4) {
        let name = items[rng.usize(..items.len())]["name"].clone();
        items.insert(rng.usize(..=items.len()), json!({ "name": name, "value": number.to_string() }));
    }
}
