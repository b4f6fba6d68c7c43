//! Every example in the documentation is checked by the program that it is for.

use std::path::{Path, PathBuf};

use kubesync_infra::tools::{Tool, Tools};
use kubesync_tests::{Sandbox, Space, Terraform, assert_says, block_on, in_repository};
use serde_json::{Value, json};

fn pages(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { pages(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn fenced(page: &Path, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

fn examples(language: &str) -> Vec<(PathBuf, String)> {
    // The tutorials' blocks are parts of a whole, which `tutorials` plays.
    let tutorials = in_repository("docs/tutorials");
    let pages = pages(&in_repository("docs")).into_iter().filter(|page| !page.starts_with(&tutorials));
    let pages = pages.chain([in_repository("README.md")]);
    pages.flat_map(|page| fenced(&page, language).into_iter().map(move |example| (page.clone(), example))).collect()
}

#[test]
fn every_hcl_example_is_valid() {
    let (terraform, examples) = (Terraform::new(&Space::default()), examples("hcl"));
    assert!(examples.len() > 15);
    for (page, example) in examples {
        terraform.require("");
        let (query, config) = if example.starts_with("list ") { (&*example, "") } else { ("", &*example) };
        terraform.connect("").config(config).sandbox.write("main.tfquery.hcl", query);
        for (file, block) in [("versions.tf", "required_providers"), ("provider.tf", "provider \"kubesync\"")] {
            if example.contains(block) {
                terraform.sandbox.write(file, "");
            }
        }
        let output = terraform.command(&["validate", "-query"]).output().unwrap();
        assert!(output.status.success(), "{}: {}", page.display(), String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn the_example_of_the_test_env_module_is_valid() {
    let (terraform, module) = (Terraform::new(&Space::default()), in_repository("terraform/modules/test-env"));
    let example = fenced(&module.join("README.md"), "hcl").concat();
    terraform.config(&example).sandbox.write("provider.tf", "");
    std::os::unix::fs::symlink(in_repository("terraform"), terraform.sandbox.path("terraform")).unwrap();
    terraform.run(&["get"], 0);
    assert_says(&terraform.run(&["validate"], 0), &["configuration is valid"]);
}

#[test]
fn every_scenario_example_is_valid() {
    let (sandbox, examples) = (Sandbox::default(), examples("yaml"));
    assert!(examples.len() > 5);
    // The files that the examples name.
    sandbox.write("steps/onboard.yaml", "- synced: { sync: '${vars.team}/repo-sync' }");
    sandbox.write("charts/till/Chart.yaml", "{ apiVersion: v2, name: till, version: 1.0.0 }");
    sandbox.write("crds/anvil.yaml", include_str!("../data/anvil.yaml"));
    for (number, (page, example)) in examples.into_iter().enumerate() {
        let (folder, mut example) = (format!("example-{number}"), example);
        if example.starts_with("engine:") {
            sandbox.write(&format!("{folder}/kubesync.yaml"), example);
            example = "- restart: {}".to_owned();
        }
        let example = if example.starts_with("- ") { format!("name: excerpt\nsteps:\n{example}") } else { example };
        sandbox.write(&format!("{folder}/example.yaml"), example);
        let output = sandbox.kubesync(["lint", &folder]).output().unwrap();
        assert!(output.status.success(), "{}: {}", page.display(), String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn the_guide_from_kubectl_patch_does_what_it_says() {
    let space = Space::default();
    space.apply("test", "{apiVersion: v1, kind: Namespace, metadata: {name: gmp-public}}");
    let singleton = "{apiVersion: monitoring.googleapis.com/v1, kind: OperatorConfig, metadata: {name: config, namespace: gmp-public}}";
    let (config, terraform) = (space.create("addon-manager", singleton), Terraform::new(&space));
    let kubectl = block_on(Tools::from_env().unwrap().require(Tool::Kubectl)).unwrap();
    let path = format!("{}:{}", kubectl.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let apply = |example: &str| {
        let mut command = terraform.config(example).command(&["apply", "-auto-approve"]);
        command.env("PATH", &path).env("KUBECONFIG", space.world.test_cluster.kubeconfig_path());
        (Terraform::finished(&command.output().unwrap(), 0), space.field(&config, "collection"))
    };
    let [old, declared, deleted, absent] = &fenced(&in_repository("docs/guides/from-kubectl-patch.md"), "hcl")[..]
    else {
        panic!("the guide has four examples")
    };
    let both = json!({ "compression": "gzip", "kubeletScraping": { "interval": "30s" } });
    assert_eq!(apply(old).1, both);
    assert_eq!(apply(&old.replace("kubeletScraping =", "#")).1, both, "this is the trouble with the old way");
    assert_eq!(apply(declared).1, both);
    let (output, collection) = apply(deleted);
    assert_says(&output, &["collection.kubeletScraping.interval is deleted"]);
    assert_eq!(collection, json!({ "compression": "gzip" }));
    assert_eq!(apply(absent).1["compression"], Value::Null);
}

#[test]
fn the_coverage_table_names_scenarios_that_exist_and_adds_up() {
    let files = walkdir::WalkDir::new(in_repository("harness/scenarios")).min_depth(2).into_iter();
    let suite: Vec<_> = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let needs_config_sync = |name: &str| {
        let text = suite.iter().find(|text| text.lines().any(|line| line.strip_prefix("name: ") == Some(name)));
        let text = text.unwrap_or_else(|| panic!("the suite has no scenario {name}"));
        text.lines().any(|line| line.starts_with("requires:") && line.contains("config-sync"))
    };
    let page = std::fs::read_to_string(in_repository("docs/coverage.md")).unwrap();
    let rows: Vec<Vec<_>> =
        page.lines().filter(|it| it.starts_with("| ")).map(|it| it.split(" | ").collect()).collect();
    for row in &rows[1..] {
        let needs: Vec<_> = row[3].split('`').skip(1).step_by(2).map(needs_config_sync).collect();
        let engines = match (needs.contains(&false), needs.is_empty()) {
            (true, _) => "Both",
            (false, false) => "Config Sync",
            (false, true) => "Neither",
        };
        assert_eq!(row[2], engines, "{row:?}");
    }
    let [both, real] = ["Both", "Config Sync"].map(|engines| rows.iter().filter(|row| row[2] == engines).count());
    let covered = format!("covers {} of them: {both} on both engines, and {real} on", both + real);
    assert_says(&page, &[&covered, &format!("the other {}.", rows.len() - 1)]);
}
