//! Loads what a release stored into a new cluster and ledger.

use kubesync_infra::cluster::{Backend, TestCluster};
use kubesync_infra::engine::HostEngine;
use kubesync_infra::ledger::{Entry, Ledger};
use kubesync_infra::tools::Tools;
use kubesync_objects::Apply;
use kubesync_tests::{crds, kubesync_program};
use sha2::{Digest as _, Sha256};

use super::*;

const LOADER: Apply = Apply::by("loader");

/// A machine as the release left it, but with today's programs running.
pub struct Thawed {
    pub site: Site,
}

impl Thawed {
    pub fn new(release: &Path) -> Self {
        let site = Site::new(release);
        let ledger = Ledger::at(&site.environment.sandbox.path("ledger")).unwrap();
        let frozen = files::list(&release.join("ledger")).unwrap();
        let claim = |prefix: &str| -> Entry {
            let mut names = frozen.iter().map(|path| path.file_name().unwrap().to_str().unwrap());
            ledger.claim(&names.find(|name| name.starts_with(prefix)).unwrap().parse().unwrap(), "loading").unwrap()
        };
        let (cluster, engine) = (claim("frozen"), claim("engine"));
        block_on(TestCluster::start(&cluster, &Backend::Local, &Tools::from_env().unwrap())).unwrap();

        let mut replacements = vec![
            ("$SANDBOX".to_owned(), site.folder()),
            ("$KUBECONFIG".to_owned(), files::read(&site.kubeconfig()).unwrap()),
        ];
        load(&site.cluster(), &read_json(&release.join("cluster.json")), &mut replacements);
        for (terraform, name) in [(&site.environment, "environment"), (&site.objects, "objects")] {
            let state = replaced(read_json(&release.join(format!("{name}.state.json"))), &replacements);
            terraform.sandbox.write("terraform.tfstate", state.to_string());
        }
        site.pass_outputs();

        // The repository must be there before the engine starts, which writes a record that the frozen one replaces.
        let thaw_ledger = |wanted: fn(&Path) -> bool| copy(&release.join("ledger"), ledger.root(), wanted);
        thaw_ledger(|path| path.to_str().unwrap().starts_with("repository"));
        let connection = Connection::from_file(site.kubeconfig());
        block_on(HostEngine::builtin(&engine, &kubesync_program(), &connection, &site.cluster())).unwrap();
        thaw_ledger(|path| !path.to_str().unwrap().starts_with("repository"));
        Self { site }
    }
}

fn replaced(mut value: Value, replacements: &[(String, String)]) -> Value {
    rewrite(&mut value, &|text| replacements.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new)));
    value
}

/// Creates the objects, and adds what stands for each uid to the replacements.
fn load(cluster: &Cluster, frozen: &Value, replacements: &mut Vec<(String, String)>) {
    let objects = |list: Value| serde_json::from_value::<Vec<Object>>(list).unwrap();
    for mut object in objects(frozen.clone()) {
        let old_uid = object.uid().to_owned();
        object.remove_server_fields();
        // The garbage collector would delete an object whose owner has an unknown uid.
        object.json_mut()["metadata"].as_object_mut().unwrap().remove("ownerReferences");
        let created = block_on(cluster.create(&object, LOADER)).unwrap();
        if created.defined_kind().is_some() {
            block_on(crds::await_served(cluster, &created));
        }
        // A companion Secret's label is a digest of the patched object's uid and the patch's field manager.
        for manager in object.annotations().filter_map(|(key, _)| key.strip_prefix("undo.kubesync.io/")) {
            let label = |uid: &str| hex::encode(&Sha256::digest(json!([uid, manager]).to_string())[..12]);
            replacements.push((label(&old_uid), label(created.uid())));
        }
        replacements.push((old_uid, created.uid().to_owned()));
    }

    for wanted in objects(replaced(frozen.clone(), replacements)) {
        let live = || block_on(cluster.get(&wanted.reference())).unwrap().unwrap();
        if ["RootSync", "RepoSync", "ResourceGroup"].contains(&wanted.kind()) {
            overwrite(cluster, &wanted);
            // Generations count from 1 again.
            let mut status = wanted.json()["status"].clone();
            status["observedGeneration"] = live().json()["metadata"]["generation"].clone();
            block_on(cluster.replace_status(&live(), &status, LOADER)).unwrap();
        }
        // The server gives each changed field to the writer, so the owners take a write of their own.
        overwrite(cluster, &wanted);
        overwrite(cluster, &wanted);
        assert_eq!(essence(live().json()), essence(wanted.json()));
    }
}

fn overwrite(cluster: &Cluster, wanted: &Object) {
    let attempt = || {
        let (live, mut new) = (block_on(cluster.get(&wanted.reference()))?.unwrap(), wanted.clone());
        for field in ["creationTimestamp", "generation"] {
            new.json_mut()["metadata"][field] = live.json()["metadata"][field].clone();
        }
        block_on(cluster.swap(&live, &new, LOADER))
    };
    let outcomes = std::iter::repeat_with(attempt);
    outcomes.into_iter().find(|it| !it.as_ref().is_err_and(kubesync_objects::Error::is_stale)).unwrap().unwrap();
}
