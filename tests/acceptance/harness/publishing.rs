//! A false claim about an image or a chart fails. One run on one cluster plays all the cases.

use std::sync::LazyLock;

use kubesync_tests::Sandbox;
use rstest::rstest;

use super::{assert_says, config_map, exits, said_of};

/// `SYNC` makes a RootSync that looks at its source only once. `A` and `B` are ConfigMaps.
const CASES: &str = "
name: stale-image
steps:
- image: {name: config, write: {a.yaml: <A>}}
- <SYNC> oci, oci: {image: '${registry.host}/config', auth: none, period: 1h}}}
- synced: {sync: slow}
- image: {name: config, write: {b.yaml: <B>}}
- {name: wrong, synced: {sync: slow}, timeout: 2s}
---
name: stale-chart
steps:
- chart: {name: till, version: 1.0.0-rc.1}
- <SYNC> helm, helm: {repo: 'http://${registry.host}/charts/', chart: till, version: ^1.0.0-0, auth: none}}}
- synced: {sync: slow}
- chart: {name: till, version: 1.0.0}
- {name: wrong, synced: {sync: slow}, timeout: 2s}
---
name: other-tag
steps:
- image: {name: config, tag: v1, write: {a.yaml: <A>}}
- <SYNC> oci, oci: {image: '${registry.host}/config', auth: none}}}
- sync_error: {sync: slow}
- {name: wrong, synced: {sync: slow}, timeout: 1s}
---
name: files-from-disk
steps:
- image: {name: config, from: ../chart/templates, to: in, copies: 2, write: {'${index}.md': x}}
- chart: {from: ../chart}
  check: version == '2.0.0'
- <SYNC> oci, oci: {image: '${registry.host}/config', dir: in, auth: none}}}
- synced: {sync: slow}
- {name: wrong, gone: <A>, timeout: 1s}
---
name: digest
steps:
- {name: wrong, image: {name: config, write: {a.yaml: <A>}}, check: digest == 'sha256:0'}
---
name: version
steps:
- {name: wrong, chart: {from: ../chart, version: 3.0.0}, check: version == '2.0.0'}
---
name: no-image
steps:
- image: {name: config, tag: v1, write: {a.yaml: <A>}}
- {name: wrong, image: {name: config, delete: true}}
---
name: no-chart
steps:
- chart: {from: ../chart}
- chart: {name: till, version: 2.0.0, delete: true}
- {name: wrong, chart: {name: till, version: 2.0.0, delete: true}}
---
name: credentials
steps:
- {name: wrong, script: 'echo \"${registry.password} ${git.ssh_key} ${git.cookie_file}\"; false'}
";

static CONSOLE: LazyLock<String> = LazyLock::new(|| {
    let sync = "apply: {apiVersion: configsync.gke.io/v1beta1, kind: RootSync, \
        metadata: {name: slow, namespace: config-management-system}, spec: {sourceFormat: unstructured, sourceType:";
    let (sandbox, a, b) = (Sandbox::default(), config_map("shop", "a", ""), config_map("shop", "b", ""));
    sandbox.write("chart/Chart.yaml", "\u{feff}apiVersion: v2\r\nname: till\r\nversion: 2.0.0\r\n");
    sandbox.write("chart/templates/a.yaml", format!("# not JSON\n{a}"));
    sandbox.write("wrong/all.yaml", CASES.replace("<SYNC>", sync).replace("<A>", &a).replace("<B>", &b));
    exits(1, sandbox.kubesync(["run", "wrong"]))
});

#[rstest]
#[case("stale-image", "it has fetched commit")]
#[case("stale-chart", "it has fetched commit 1.0.0-rc.1, not 1.0.0")]
#[case("other-tag", "MANIFEST_UNKNOWN")]
#[case("files-from-disk", "wanted nothing, found ConfigMap shop/a")]
#[case("digest", "digest == 'sha256:0'")]
#[case("version", "version == '2.0.0'")]
#[case("no-image", "there is no image config:latest to delete")]
#[case("no-chart", "there is no chart till 2.0.0 to delete")]
#[case("credentials", "(hidden) (hidden)")]
fn a_false_claim_about_what_is_published_fails_at_its_step(#[case] name: &str, #[case] words: &str) {
    let own = CASES.lines().enumerate().skip_while(|(_, line)| *line != format!("name: {name}"));
    let line = own.filter(|(_, line)| line.contains("name: wrong")).map(|(index, _)| index + 1).next().unwrap();
    let said = said_of(&CONSOLE, "failed", name);
    assert_says(&said, &[&format!("wrong/all.yaml:{line}: "), words]);
    assert!(!said.contains("PRIVATE KEY"), "{said}");
}
