use rstest::rstest;
use serde_json::{Value, json};

use super::{Embedded, Format, Share};
use crate::{
    Object, ObjectRef, Path,
    owners::Owners,
    patch::{OnRemove, Patch, edit::Edit, store::Records},
};

/// A ConfigMap with one key, and the records of its patches.
struct Scene {
    live: Object,
    records: Records,
}

impl Scene {
    fn new(text: Option<&str>) -> Self {
        let live = Object::new(&ObjectRef::new("v1", "ConfigMap", Some("a"), "b"));
        let mut scene = Self { live, records: Records::new() };
        if let Some(text) = text {
            scene.write(text);
        }
        scene
    }

    fn write(&mut self, text: &str) {
        self.live.json_mut()["data"]["doc"] = text.into();
    }

    fn text(&self) -> Option<&str> {
        self.live.json()["data"]["doc"].as_str()
    }

    fn replace(&mut self, from: &str, to: &str) {
        self.write(&self.text().unwrap().replace(from, to));
    }

    /// Returns what it says of its releases.
    fn run(&mut self, manager: &str, embedded: Vec<Embedded>, on_remove: OnRemove) -> Result<String, String> {
        let patch = Patch { embedded, on_remove, ..Patch::new(self.live.reference(), json!({})) };
        let mut edit = Edit::new(&patch, manager, &self.live, self.records.clone());
        edit.declare(&[]).map_err(|error| error.to_string())?;
        let said = edit.releases.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        self.records = serde_json::from_value(json!(edit.records(false))).unwrap();
        self.live = edit.object(&self.records);
        Ok(said)
    }

    fn apply(&mut self, manager: &str, embedded: Embedded) -> Result<String, String> {
        self.run(manager, vec![embedded], OnRemove::Restore)
    }

    fn release(&mut self, manager: &str) -> String {
        self.run(manager, Vec::new(), OnRemove::Restore).unwrap()
    }

    fn drift(&self, manager: &str) -> Vec<String> {
        let drift = self.records[manager].item_drift(&self.live, &Owners::default());
        drift.iter().map(|it| format!("{} {}", it.path, it.description)).collect()
    }
}

/// Entries for a map, and items for a list: maps by their `k`.
fn share(at: &str, content: Value) -> Embedded {
    let share = match content {
        Value::Object(entries) => Share::Entries(entries),
        list => {
            let key = Vec::from_iter(list[0].is_object().then(|| "k".to_owned()));
            Share::Items { key, items: serde_json::from_value(list).unwrap() }
        }
    };
    Embedded { field: Path::fields(&["data", "doc"]), at: at.parse().unwrap_or_default(), format: None, share }
}

fn item(key: &str) -> Embedded {
    share("", json!([{ "k": key, "v": 1 }]))
}

#[rstest]
#[case::block("# top\n- k: a # é\n  v: 007\n\n# end\n", "# top\n- k: a # é\n  v: 007\n- k: x\n  v: 1\n\n# end\n")]
#[case::indented("---\n  -\n    k: 'a'  # c\n...\n", "---\n  -\n    k: 'a'  # c\n  - k: x\n    v: 1\n...\n")]
#[case::no_last_newline("- k: a", "- k: a\n- k: x\n  v: 1")]
#[case::crlf("\u{feff}- k: a\r\n", "\u{feff}- k: a\r\n- k: x\r\n  v: 1\r\n")]
#[case::template("- k: {{Name}}\n  v:\n", "- k: {{Name}}\n  v:\n- k: x\n  v: 1\n")]
#[case::block_scalar("- k: |\n    a\n    # b\n\n# c\n", "- k: |\n    a\n    # b\n- k: x\n  v: 1\n\n# c\n")]
#[case::kept_newlines("- k: |+\n    a\n\n", "- k: x\n  v: 1\n- k: |+\n    a\n\n")]
#[case::unended_block_scalar("- k: |\n    a", "- k: x\n  v: 1\n- k: |\n    a")]
#[case::anchors("- &a\n  k: a\n- *a\n", "- &a\n  k: a\n- *a\n- k: x\n  v: 1\n")]
#[case::flow("[{k: on}, k: b] # c", r#"[{k: on}, k: b, {"k":"x","v":1}] # c"#)]
#[case::json(r#"[{"k":"\ud83d\ude00","n":1.10}]"#, r#"[{"k":"\ud83d\ude00","n":1.10}, {"k":"x","v":1}]"#)]
#[case::roomy_json("[\n  {\"k\": 1}\n]\n", "[\n  {\"k\": 1},\n  {\n    \"k\": \"x\",\n    \"v\": 1\n  }\n]\n")]
#[case::empty_json("[]\n", "[{\"k\":\"x\",\"v\":1}]\n")]
#[case::blank("", "- k: x\n  v: 1\n")]
#[case::only_a_comment("# none", "# none\n- k: x\n  v: 1\n")]
#[case::overwritten("- k: a\n- v: 007 # c\n  k: \"x\"\n- k: b\n", "- k: a\n- k: x\n  v: 1\n- k: b\n")]
#[case::same_value("- {v: 1, k: x}\n", "- {v: 1, k: x}\n")]
#[case::repeated("- k: x\n- k: a\n- {k: x, v: 2}\n", "- k: x\n  v: 1\n- k: a\n- k: x\n  v: 1\n")]
#[case::in_json(r#"[{"k":"x","v":123456789012345678901234567890}]"#, r#"[{"k":"x","v":1}]"#)]
fn an_item_comes_and_goes_and_no_other_byte_changes(#[case] before: &str, #[case] patched: &str) {
    comes_and_goes(Some(before), &item("x"), patched);
}

#[rstest]
#[case::missing_field(None, "a.b", json!(["x"]), "a:\n  b:\n    - x\n")]
#[case::entry(Some("a: 1 # c\nb:\n"), "", json!({ "x": { "y": [] } }), "a: 1 # c\nb:\nx:\n  \"y\": []\n")]
#[case::overwritten_entry(Some("a:\n- 1\nb: on\n"), "", json!({ "a": 2 }), "a: 2\nb: on\n")]
#[case::indentless(Some("a:\n- p\nb: 1\n"), "a", json!(["x"]), "a:\n- p\n- x\nb: 1\n")]
#[case::null(Some("a: # c\nb: 1\n"), "a", json!(["x"]), "a: # c\n  - x\nb: 1\n")]
#[case::empty(Some("a:\n  b: [] # c\n"), "a.b", json!(["x"]), "a:\n  b: # c\n    - x\n")]
#[case::missing_maps(Some("c: 1\n"), "a.b", json!({ "x": 1 }), "c: 1\na:\n  b:\n    x: 1\n")]
#[case::json(Some("{\"a\":null}"), "a.b", json!(["x"]), r#"{"a":{"b":["x"]}}"#)]
#[case::tabs(Some("{\n\t\"a\": 1\n}"), "", json!({ "b": 2 }), "{\n\t\"a\": 1,\n\t\"b\": 2\n}")]
#[case::account(Some("- 012345678901\n"), "", json!(["012345678901", "007"]), "- \"012345678901\"\n- \"007\"\n")]
#[case::quoting(None, "", json!(["on", "a: b", "l\n", "s:{{N}}", 1.5]), "- \"on\"\n- \"a: b\"\n- \"l\\n\"\n- s:{{N}}\n- 1.5\n")]
fn so_do_entries_scalars_and_what_is_made_for_them(
    #[case] before: Option<&str>,
    #[case] at: &str,
    #[case] content: Value,
    #[case] patched: &str,
) {
    comes_and_goes(before, &share(at, content), patched);
}

fn comes_and_goes(before: Option<&str>, embedded: &Embedded, patched: &str) {
    let mut scene = Scene::new(before);
    let original = scene.live.clone();
    scene.apply("us", embedded.clone()).unwrap();
    assert_eq!((scene.text(), scene.drift("us")), (Some(patched), vec![]));
    let records = scene.records.clone();
    scene.apply("us", embedded.clone()).unwrap();
    assert_eq!((scene.text(), &scene.records), (Some(patched), &records));
    scene.release("us");
    assert_eq!(scene.live.json(), original.json());
}

#[rstest]
#[case::made(None, Format::Json, "[\n  \"x\"\n]\n")]
#[case::filled(Some("[]\n"), Format::Yaml, "- x\n")]
fn the_format_decides_for_an_empty_document(
    #[case] before: Option<&str>,
    #[case] format: Format,
    #[case] patched: &str,
) {
    comes_and_goes(before, &Embedded { format: Some(format), ..share("", json!(["x"])) }, patched);
}

#[rstest]
#[case::others_stay(None, "- k: a\n- k: x\n  v: 1\n# b\n- k: b\n", "- k: a\n# b\n- k: b\n")]
#[case::last_of_a_block(Some("- k: a\n"), "- k: x\n  v: 1\n", "[]\n")]
#[case::first_in_json(None, r#"[{"v":1,"k":"x"}, {"k":"a"}]"#, r#"[{"k":"a"}]"#)]
#[case::comments_in_flow(None, "[{k: a}, # a\n {k: x, v: 1}, {k: b}]", "[{k: a}, # a\n  {k: b}]")]
#[case::now_json(Some("- k: x\n  v: 007\n"), r#"[{"k":"x","v":1}]"#, r#"[{"k":"x","v":"007"}]"#)]
#[case::now_deeper(Some("- k: x\n  v: 2\n"), "  - k: x\n    v: 1\n", "  - k: x\n    v: 2\n")]
#[case::ended_block_scalar(None, "- k: |\n    a\n- {k: x, v: 1}", "- k: |\n    a\n")]
#[case::no_longer_last(Some("- k: x\n  v: |\n    a"), "- {k: x, v: 1}\n- k: b", "- {\"k\":\"x\",\"v\":\"a\"}\n- k: b")]
#[case::edited(None, "- k: x\n  v: 2\n", "- k: x\n  v: 2\n")]
#[case::namesake(None, "- {k: x, v: 1}\n- {k: x, v: 2}\n", "- {k: x, v: 2}\n")]
fn a_release_keeps_what_others_wrote_since(#[case] before: Option<&str>, #[case] since: &str, #[case] after: &str) {
    let mut scene = Scene::new(before);
    scene.apply("us", item("x")).unwrap();
    scene.write(since);
    scene.release("us");
    assert_eq!(scene.text(), Some(after));
}

#[rstest]
fn the_last_patch_to_leave_removes_what_the_first_made(#[values(["a", "b"], ["b", "a"])] order: [&str; 2]) {
    let mut scene = Scene::new(None);
    for name in ["a", "b"] {
        scene.apply(name, share("list", json!([name, "both"]))).unwrap();
    }
    assert!(scene.release(order[0]).contains("[=both] stays as it is: another patch declares it"));
    assert!(scene.drift(order[1]).is_empty());
    scene.release(order[1]);
    assert_eq!(scene.live.json().get("data"), None);
}

#[test]
fn only_its_own_items_are_drift_and_the_editors_value_is_the_one_to_restore() {
    let mut scene = Scene::new(Some("- k: a\n"));
    scene.apply("us", item("x")).unwrap();
    scene.replace("k: a", "k: b");
    assert_eq!(scene.drift("us"), [""; 0]);
    scene.replace("v: 1", "v: 2");
    assert_eq!(scene.drift("us"), ["data.doc[k=x] changed"]);
    scene.apply("us", item("x")).unwrap();
    assert_eq!(scene.release("us"), r#"data.doc[k=x] goes back to {"k":"x","v":2}"#);
}

#[test]
fn yaml_stays_yaml_when_its_only_item_is_exchanged() {
    let mut scene = Scene::new(Some("- k: x\n"));
    scene.apply("us", item("x")).unwrap();
    scene.run("us", vec![item("z")], OnRemove::Delete).unwrap();
    assert_eq!(scene.text(), Some("- k: z\n  v: 1\n"));
}

#[test]
fn a_broken_text_stops_a_release_unless_the_items_are_kept() {
    let mut scene = Scene::new(None);
    scene.apply("us", item("x")).unwrap();
    scene.write("[");
    assert!(scene.drift("us")[0].contains("unreadable: line"));
    assert!(scene.run("us", Vec::new(), OnRemove::Restore).is_err());
    scene.run("us", Vec::new(), OnRemove::Keep).unwrap();
    assert_eq!(scene.text(), Some("["));
}

#[rstest]
#[case("- k: a\n- hunter2: [\n", item("x"), "data.doc of ConfigMap a/b cannot be patched, and is left as it is: line ")]
#[case("hunter2", item("x"), "the document is a single value, not a list")]
#[case("b: 1\na: [hunter2]", share("a", json!({ "x": 1 })), "the entry on line 2 is a list, not a map")]
#[case("- hunter2", item("x"), "line 1: the items of this list are not maps")]
#[case("- k: a\n---\n- k: hunter2", item("x"), "line 3: a second document")]
#[case("a: []\na: [hunter2]", share("a", json!([1])), "line 2: the map has this key already")]
#[case("- k: x\n  v: &a hunter2\n- k: *a", item("x"), "line 1: a change here would alter other parts")]
#[case("- k: &a hunter2\n- {k: x, v: *a}", item("x"), "line 2: the item has an alias")]
#[case("- k: hunter2", Embedded { format: Some(Format::Json), ..item("x") }, "line 1: it is not JSON")]
#[case(&"- ".repeat(200), item("x"), "too deep")]
#[case("", share("", json!([{ "v": "hunter2" }])), "data.doc needs k in each item")]
#[case("", share("", json!([1, { "v": "hunter2" }])), "data.doc needs a `key`")]
#[case("", share("", json!([1, "1"])), "data.doc[=1] is declared twice")]
fn an_error_names_the_place_and_quotes_no_value(#[case] text: &str, #[case] embedded: Embedded, #[case] words: &str) {
    let error = Scene::new(Some(text)).apply("us", embedded).unwrap_err();
    assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
}

#[test]
fn two_patches_may_not_want_different_items_under_one_key() {
    let mut scene = Scene::new(None);
    scene.apply("a", item("x")).unwrap();
    let error = scene.apply("b", share("", json!([{ "k": "x" }]))).unwrap_err();
    assert!(error.contains(r#""a" wants another value for data.doc[k=x]"#), "{error}");
}
