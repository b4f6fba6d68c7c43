//! The YAML reader, with the real kubectl as its judge.

use std::fmt::Write as _;

use kubesync_infra::tools::{Tool, Tools};
use kubesync_objects::yaml;
use kubesync_tests::{Sandbox, Space, Terraform, block_on};
use rstest::rstest;
use serde_json::Value;

use super::{bundle, config_map, manifest, patch};

const HEAD: &str = "apiVersion: acme.com/v1\nkind: Thing\nmetadata: {name: a}\n";

/// What kubectl and we make of the field `v`; none if the text is refused.
fn readings(body: &str) -> [Option<Value>; 2] {
    let (text, sandbox) = (format!("{HEAD}{body}"), Sandbox::default());
    let kubectl = block_on(Tools::from_env().unwrap().require(Tool::Kubectl)).unwrap();
    let mut command = sandbox.command(&kubectl);
    command.arg("--kubeconfig").arg(sandbox.write("config", ""));
    command.args(["label", "--local", "a=b", "-o", "json", "-f"]).arg(sandbox.write("thing.yaml", &text));
    let output = command.output().unwrap();
    let theirs = output.status.success().then(|| serde_json::from_slice::<Value>(&output.stdout).unwrap());
    let ours = yaml::documents(&text).ok().map(|mut documents| documents.remove(0).content);
    [theirs, ours].map(|object| object.map(|mut object| object["v"].take()))
}

/// Go holds a number beyond 63 bits as a float, and so does the API server.
fn as_go_holds(value: &Value) -> Value {
    value.as_f64().filter(|_| !value.is_i64()).map_or_else(|| value.clone(), Value::from)
}

#[test]
fn scalars_are_read_as_kubectl_reads_them() {
    let known = "8e12345 1e-400 1e3 1e19 1e21 1.0 1.10 -0.0 010 0644 08 09.5 0o17 0O17 0x1F -0x1f 0b11 -0b11 0b-11 0x1p3
        1_000 1__0 _1 0x_1 ._5 .5_0 5. 9223372036854775807 9223372036854775808 -9223372036854775809 1234567890123456789.0
        18446744073709551616 123456789012345678901234567890 0xffffffffffffffff +0xffffffffffffffff 0x1ffffffffffffffff
        0777777777777777777777777 1:30 22:22:22 2024-01-02 2024-1-2 2024-01-02T03:04:05Z 2001-12-14t21:59:43.10-05:00
        y Y yes Yes YES yEs n N no No NO on On ON oN off Off OFF true True TRUE tRUE false ~ null Null NULL nULL = <<
        inf +inf -Infinity NaN +.nan .iNf 1.2.3 1,000 ٣ 1é";
    let pieces = ["0", "0", "1", "7", "9", "_", ".", "e", "E", "+", "-", "0x", "0o", "0b", "f", "400", "99999999999"];
    let mut rng = fastrand::Rng::with_seed(1);
    let made = (0..20_000).map(|_| (0..rng.usize(2..7)).map(|_| rng.choice(pieces).unwrap()).collect::<String>());
    let scalars: Vec<_> = known.split_whitespace().map(str::to_owned).chain(made).collect();
    let mut body = "v:\n".to_owned();
    for scalar in &scalars {
        writeln!(body, "- {scalar}").unwrap();
    }
    let [theirs, ours] = readings(&body).map(Option::unwrap);
    for (index, scalar) in scalars.iter().enumerate() {
        assert_eq!(as_go_holds(&ours[index]), as_go_holds(&theirs[index]), "{scalar}");
    }
}

#[rstest]
#[case::merges(
    "a: &a {k: 1, m: 1}\nv: [{<<: *a, k: 2}, {k: 2, <<: *a}, {<<: [{k: 3}, *a]}, {<<: {k: 3}, <<: *a}, {'<<': *a}]"
)]
#[case::aliases("a: &a 8e12345\nb: &b [&c yes]\nv: [*a, *b, *c, {*a : 1}, &a 1, *a]")]
#[case::tags(
    "v: [!!str 1, !!int '1', !!float 1, !!bool 'yes', !!null '', !!binary aGk=, !x 1, ! 1, !x {a: 1}, !!set {a}]"
)]
#[case::tagged_timestamp("v: !!timestamp 2024-01-02")]
#[case::keys("v: {80: a, -1: b, 1.5: c, true: d, 2024-01-02: e, 8e12345: f, '': g, 'null': h}")]
#[case::a_key_repeated_with_its_value("v: {a: 1, b: 2, a: 1}")]
#[case::quoted("v: ['1', \"yes\", '', 'it''s', \"\\x41\\u00e9\\t\\0\\e\\N\\_\", \"a\n  b\n\n  c\"]")]
#[case::blocks("v:\n- |\n  a\n\n- |-\n  1\n- |+\n  a\n\n- >\n  a\n  b\n\n   c\n- |2\n    a\n- |\n- a\n  b")]
#[case::a_block_without_a_last_line_break("v: |\n  a")]
#[case::crlf("v:\r\n- |\r\n  a\r\n  b\r\n- 'a\r\n  b'\r\n")]
#[case::unindented("v: [\n1,\n'a\nb',\n]")]
#[case::tabs_and_comments("v:\t[a,\tb#c, {a:1}] # d")]
fn structures_are_read_as_kubectl_reads_them(#[case] body: &str) {
    let [theirs, ours] = readings(body);
    assert!(theirs.is_some());
    assert_eq!(ours, theirs);
}

#[rstest]
fn what_kubectl_refuses_is_refused(
    #[values(".inf", "-.Inf", ".nan", "{~: 1}", "{[a]: 1}", "{{a}}", "{<<: 1}", "!!int a", "&a [*a]", "*a", "@a")]
    value: &str,
) {
    assert_eq!(readings(&format!("v: {value}")), [None, None]);
}

/// The differences that docs/limits.md lists.
#[test]
fn the_deliberate_differences_are_as_documented() {
    let json = |text: &str| serde_json::from_str(text).ok();
    let keys = [r#"{"true": 1, "8": 2, "1.1": 3}"#, r#"{"on": 1, "010": 2, "1.10": 3}"#];
    assert_eq!(readings("v: {on: 1, 010: 2, 1.10: 3}"), keys.map(json));
    assert_eq!(readings("v: {a: 1, a: 2}"), [json(r#"{"a": 2}"#), None]);
    assert_eq!(readings(r#"v: "it\'s""#), [json(r#""it's""#), None]);
    assert_eq!(readings("v: 'a'# b"), [json(r#""a""#), None]);
}

#[test]
fn json_objects_in_a_row_and_a_typed_list_are_applied() {
    let space = Space::default();
    let text = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "$NS"}}
        {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "b", "namespace": "$NS"}}]}"#;
    Terraform::new(&space).config(&bundle(&[text], "")).converge();
    assert!(space.has("v1/ConfigMap/a") && space.has("v1/ConfigMap/b"));
}

#[test]
fn characters_that_are_special_to_the_servers_yaml_reader_arrive_unchanged() {
    let space = Space::default();
    let data = r#"{breaks: "a\u0085b \u2028 c\u2029 d", controls: "\u007f\u0080\u009f\u001b\ufeff\uffff"}"#;
    Terraform::new(&space).config(&manifest("it", &config_map("a", data), "")).converge();
    assert_eq!(space.field(&space.target("v1/ConfigMap/a"), "data"), space.yaml(data));
}

#[test]
fn a_password_that_looks_like_a_huge_number_reaches_its_secret() {
    let space = Space::default();
    let theirs = space.apply("vendor", "{apiVersion: v1, kind: Secret, metadata: {name: theirs}}");
    let ours = "{apiVersion: v1, kind: Secret, metadata: {name: ours, namespace: $NS}, stringData: {a: 8e12345}}";
    let config = manifest("it", ours, "") + &patch("it", "v1/Secret/theirs", r#"patch = "stringData: {a: 8e12345}""#);
    Terraform::new(&space).config(&config).converge();
    for secret in [theirs, space.target("v1/Secret/ours")] {
        assert_eq!(space.get(&secret).unwrap().secret_texts()["a"], "8e12345");
    }
}
