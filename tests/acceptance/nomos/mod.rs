//! Holds the engine's passes to Config Sync's `nomos`, on generated repositories.

mod files;
mod flaws;
mod generator;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
};

use kubesync_api::sync::{SourceFormat, SyncId};
use kubesync_engine::passes::{self, Code, Fault, Files, Scopes, Selection, Target};
use kubesync_objects::Object;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use self::generator::{CLUSTER, Repository, TEAM};

/// The codes that refuse a repository, or else its objects.
type Verdict = Result<BTreeSet<String>, BTreeSet<u16>>;

struct Case {
    target: Target,
    files: BTreeMap<String, String>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut repository = Repository::new(seed);
        for _ in 0..generator::pick(&mut repository.rng, &[0, 0, 1, 1, 1, 1, 2, 3]) {
            flaws::add_one(&mut repository);
        }
        let sync = if repository.is_repo_sync { SyncId::repo(TEAM, "repo-sync") } else { SyncId::root("root-sync") };
        let target = Target { sync, format: repository.format, cluster_name: CLUSTER.to_owned() };
        Self { target, files: files::write(&mut repository) }
    }

    fn ours(&self, files: Result<Files, Vec<Fault>>) -> Result<Vec<Object>, Vec<Fault>> {
        let plan = Selection::new(passes::read(&files?)?, &self.target, &[])?.plan(&Scopes::new(), &[])?;
        Ok([plan.objects, plan.withheld].concat())
    }

    fn our_verdict(&self, folder: &Path) -> Verdict {
        // Without a cluster, `nomos` says nothing of unknown kinds.
        let codes = |faults: Vec<Fault>| -> BTreeSet<u16> {
            faults.iter().filter(|it| it.code != Code::UnknownKind).map(|it| it.code as u16).collect()
        };
        let objects = self.ours(Files::load(folder, ".", self.target.format)).map_err(codes)?;
        Ok(objects.into_iter().map(comparable).collect())
    }

    fn nomos(&self, program: &Path, command: &[&str], folder: &Path) -> Result<(), String> {
        let format = if self.target.format == SourceFormat::Hierarchy { "hierarchy" } else { "unstructured" };
        let output = folder.with_file_name("output");
        std::fs::remove_dir_all(&output).or_else(|_| std::fs::remove_file(&output)).ok();
        let mut nomos = Command::new(program);
        nomos.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(folder);
        // It lives for a few hundredths of a second, of which these save a third.
        nomos.envs([("GOGC", "off"), ("GOMAXPROCS", "1")]);
        nomos.args(command).args(["--no-api-server-check", "--clusters", CLUSTER, "--source-format", format]);
        let output = nomos.args(["--format", "json", "--output", "../output"]).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    }

    /// `hydrate` gives the objects, and `vet` the codes. The hint only saves a start of the program.
    fn ask(&self, program: &Path, folder: &Path, seems_valid: bool) -> Verdict {
        // `hydrate` knows no RepoSync.
        let is_root = self.target.sync.namespace != TEAM;
        if !(is_root && seems_valid && self.nomos(program, &["hydrate", "--flat"], folder).is_ok()) {
            let scope: &[&str] = if is_root { &[] } else { &["--namespace", TEAM] };
            self.nomos(program, &[&["vet", "--keep-output"], scope].concat(), folder).map_err(|text| codes(&text))?;
        }
        let files = walkdir::WalkDir::new(folder.with_file_name("output")).into_iter().flatten();
        let lists = files.filter(|it| it.file_type().is_file()).map(|it| std::fs::read(it.path()).unwrap());
        let items =
            lists.filter_map(|list| serde_json::from_slice::<Value>(&list).unwrap()["items"].as_array().cloned());
        Ok(items.flatten().map(|item| comparable(without_odd_namespace(item).try_into().unwrap())).collect())
    }

    /// A source that names the cluster is judged a second time, with the errors of whichever other clusters came first
    /// by chance. The cluster's own errors come up every time, so one pass among many tries is the verdict.
    fn their_verdict(&self, program: &Path, folder: &Path, seems_valid: bool) -> Verdict {
        let is_named = self.files.values().any(|text| text.contains(CLUSTER));
        let mut tries =
            (0..if seems_valid && is_named { 64 } else { 1 }).map(|_| self.ask(program, folder, seems_valid));
        let mut verdict = tries.next().unwrap().or_else(|codes| tries.find(Result::is_ok).unwrap_or(Err(codes)));
        // Unlike the reconciler, `nomos` goes on with no objects after a file that it cannot read, and misses the Repo.
        if let Err(codes) = &mut verdict
            && Files::load(folder, ".", self.target.format).is_ok_and(|files| passes::read(&files).is_err())
        {
            codes.remove(&(Code::MissingRepo as u16));
        }
        verdict
    }

    /// Where the answer of `nomos` on these very files is kept from one run to the next, if anywhere.
    fn answer_file(&self) -> Option<PathBuf> {
        let question = format!("{:?} {:?}", self.target, self.files);
        Some(Path::new(&std::env::var_os("KUBESYNC_NOMOS_ANSWERS")?).join(hex::encode(Sha256::digest(question))))
    }
}

fn without_odd_namespace(mut item: Value) -> Value {
    let is_odd = |key: &str, value: &Value| key == "namespace" && value.as_str().is_none_or(str::is_empty);
    item["metadata"].as_object_mut().unwrap().retain(|key, value| !is_odd(key, value));
    item
}

/// The codes of the first report. If the source names the cluster, `nomos` reports on it again, with others' errors.
fn codes(text: &str) -> BTreeSet<u16> {
    let mut codes = BTreeSet::new();
    for (position, line) in text.lines().filter(|line| line.contains("KNV") || line.ends_with("error(s)")).enumerate() {
        let line = line.trim_start_matches("Error: ");
        let code = line.split_once("KNV").and_then(|(before, rest)| Some((before, rest.get(..4)?.parse().ok()?)));
        match code {
            Some((before, code)) if before.starts_with('[') => drop(codes.insert(code)),
            Some(("", code)) if position == 0 => return [code].into(),
            _ if position > 0 && (line.starts_with("KNV") || line.ends_with("error(s)")) => break,
            _ => {}
        }
    }
    codes
}

/// The object without what `nomos hydrate` strips.
fn comparable(object: Object) -> String {
    let mut json = object.into_json();
    let annotations = &mut json["metadata"]["annotations"];
    if let Some(earlier) = annotations.get("configsync.gke.io/original-hnc-managed-by-value").cloned() {
        annotations["hnc.x-k8s.io/managed-by"] = earlier;
    }
    let is_namespace = json["kind"] == "Namespace" && json["apiVersion"].as_str().is_some_and(|it| !it.contains('/'));
    let is_in_tree = is_namespace && json["apiVersion"] == "v1";
    let is_stripped = |key: &str| {
        let is_own = key.starts_with("configsync.gke.io/") || key.starts_with("configmanagement.gke.io/");
        (is_own && key != "configmanagement.gke.io/managed")
            || (is_in_tree && key.contains("hnc.x-k8s.io/"))
            || (is_namespace && key == "client.lifecycle.config.k8s.io/deletion")
    };
    json.as_object_mut().unwrap().remove("status");
    let metadata = json["metadata"].as_object_mut().unwrap();
    metadata.remove("creationTimestamp");
    for field in ["labels", "annotations"] {
        let mut entries = metadata.remove(field).and_then(|it| it.as_object().cloned()).unwrap_or_default();
        entries.retain(|key, _| !is_stripped(key));
        metadata.insert(field.to_owned(), entries.into());
    }
    json.sort_all_objects();
    json.to_string()
}

fn seeds() -> Range<u64> {
    let text = std::env::var("KUBESYNC_NOMOS_SEEDS").unwrap_or_else(|_| "0..100".to_owned());
    let (start, end) = text.split_once("..").expect("KUBESYNC_NOMOS_SEEDS is a range, such as 0..5000");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
#[cfg_attr(not(has = "config_sync"), ignore = "needs Config Sync in KUBESYNC_TEST_CONFIG_SYNC")]
fn the_passes_agree_with_nomos() {
    let program = crate::infra::config_sync::release().join("bin/nomos");
    let (mut tally, mut objects, mut differing) = (BTreeMap::<u16, u32>::new(), (0, 0), Vec::new());
    for seed in seeds() {
        let (case, scratch) = (Case::new(seed), tempfile::tempdir().unwrap());
        let folder = scratch.path().join("source");
        for (path, text) in &case.files {
            std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
            std::fs::write(folder.join(path), text).unwrap();
        }
        let (ours, answer_file) = (case.our_verdict(&folder), case.answer_file());
        let kept = answer_file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
        let theirs =
            kept.filter(|it| *it == ours).unwrap_or_else(|| case.their_verdict(&program, &folder, ours.is_ok()));
        if let Some(file) = answer_file {
            std::fs::write(file, serde_json::to_vec(&theirs).unwrap()).unwrap();
        }
        match &theirs {
            Ok(all) => objects = (objects.0 + 1, objects.1 + all.len()),
            Err(codes) => codes.iter().for_each(|code| *tally.entry(*code).or_default() += 1),
        }
        if ours != theirs {
            let shown = |one: &Verdict, other: &Verdict| match (one, other) {
                (Ok(one), Ok(other)) => format!("{:?}", one - other),
                _ => format!("{:?}", one.as_ref().map(BTreeSet::len)),
            };
            let (ours, theirs) = (shown(&ours, &theirs), shown(&theirs, &ours));
            eprintln!(
                "seed {seed}, {:?}, in {}\n  ours:  {ours}\n  nomos: {theirs}",
                case.target.format,
                scratch.keep().display()
            );
            differing.push(seed);
        }
    }
    let total = seeds().count();
    eprintln!(
        "{} of {total} agree; {} are valid, with {} objects; codes: {tally:?}",
        total - differing.len(),
        objects.0,
        objects.1
    );
    assert!(differing.is_empty(), "these seeds differ: {differing:?}");
}

/// This needs no `nomos`, and keeps the generator worth running.
#[test]
fn generated_repositories_reach_each_rule_and_each_fault_has_its_file_and_line() {
    let (mut codes, mut valid) = (BTreeSet::new(), 0);
    for case in (0..3000).map(Case::new) {
        let files = case.files.iter().map(|(path, text)| (path.into(), text.clone().into()));
        let faults = case.ours(Ok(Files::pick(files, ".", case.target.format))).err().unwrap_or_default();
        valid += usize::from(faults.is_empty());
        for fault in faults {
            assert_eq!(fault.places.is_empty(), fault.code == Code::MissingRepo, "{fault:?}");
            for place in &fault.places {
                let lines = case.files[&place.resource.source_path].split('\n').count() as u64;
                assert!(place.line.is_some_and(|line| (1..=lines + 1).contains(&line)), "{fault:?}");
            }
            codes.insert(fault.code as u16);
        }
    }
    assert!(valid > 750 && codes.len() >= 42, "{valid} are valid, and these codes came up: {codes:?}");
}
