//! `kubesync verify`.

use std::{fmt::Write as _, path::PathBuf};

use anyhow::{Context as _, anyhow, ensure};
use kubesync_api::{duration::GoDuration, source::is_manifest, sync::SyncId};
use kubesync_infra::{files, git::WorkTree, ledger::Ledger};
use kubesync_objects::{Deadline, Object, yaml};
use kubesync_runner::{EnginePlan, Findings, Plan, Suite, Verification, verify};

use super::{Exit, say, testbed::TestbedArgs, usage};
const EXAMPLES: &str = "\
Examples:
  kubesync verify clusters/prod
  kubesync verify clusters/prod --from origin/main --crds vendor/crds/";

/// Check that a config repository syncs onto an empty cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder that a RootSync would sync, as it is on disk
    dir: PathBuf,
    /// Sync this git revision first, and the folder as an upgrade from it
    #[arg(long, value_name = "REV")]
    from: Option<String>,
    /// A file or a folder of CRDs that the repository uses and does not hold; may be repeated
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// The RootSync's name
    #[arg(long, default_value = "root-sync")]
    name: String,
    /// How long each sync may take
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: GoDuration,
    /// How long to wait for an object that others depend on
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    reconcile_timeout: GoDuration,
    #[command(flatten)]
    testbed: TestbedArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let plan = self.testbed.plan().await?;
        if !plan.is_disposable() {
            return Err(usage(anyhow!("verify needs an empty cluster of its own: use --cluster local or kind")));
        }
        if matches!(plan.engine, EnginePlan::None) {
            return Err(usage(anyhow!("verify needs an engine, whose verdict it gives")));
        }
        let tree = WorkTree::open(&self.dir).await.map_err(usage)?;
        let from = match &self.from {
            Some(revision) => Some(tree.resolve(revision).await.map_err(usage)?),
            None => None,
        };
        let what = Verification {
            tree,
            from,
            crds: self.read_crds().map_err(usage)?,
            sync: SyncId::root(&self.name),
            timeout: self.timeout.into(),
            reconcile_timeout: self.reconcile_timeout.into(),
        };

        let interrupt = crate::signals::interrupt()?;
        let entry = Ledger::from_env()?.claim_unique("verify", &format!("verify {}", self.dir.display()))?;
        let verifying = async { verify(&plan.set_up(&entry, &Suite::default()).await?, &what).await };
        let findings = interrupt.run_until_cancelled(Box::pin(verifying)).await;
        Box::pin(plan.tear_down(&entry, Deadline::default())).await?;
        let findings = findings.context("interrupted")??;
        say(self.render(&findings, &plan)?);
        Ok(if findings.errors.is_empty() { Exit::Passed } else { Exit::Failed })
    }

    /// Other objects in those files are left out, so that a vendor's whole release will do.
    fn read_crds(&self) -> anyhow::Result<Vec<Object>> {
        let mut crds = Vec::new();
        for path in &self.crds {
            let count = crds.len();
            for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
                let entry = entry?;
                if entry.file_type().is_file() && (is_manifest(entry.path()) || entry.depth() == 0) {
                    let file = entry.path();
                    let documents = yaml::documents(&files::read(file)?).with_context(|| file.display().to_string())?;
                    let objects = documents.into_iter().flat_map(|it| yaml::unlist(it.content).unwrap_or_default());
                    crds.extend(objects.filter(|object| object.defined_kind().is_some()));
                }
            }
            ensure!(crds.len() > count, "{} holds no CRD", path.display());
        }
        crds.iter_mut().for_each(Object::remove_server_fields);
        Ok(crds)
    }

    fn render(&self, findings: &Findings, plan: &Plan) -> anyhow::Result<String> {
        let Findings { earlier_errors, marked_files, changes, released, errors } = findings;
        let (mut text, from) = (String::new(), self.from.as_deref().unwrap_or_default());
        for (stage, error) in earlier_errors {
            writeln!(text, "warning   {from} itself does not sync: {stage}: {error}")?;
        }
        for file in marked_files {
            writeln!(text, "warning   {file} has a byte-order mark, which Config Sync reads only through Kustomize")?;
        }
        for id in &changes.created {
            writeln!(text, "created   {id}")?;
        }
        for (id, fields) in &changes.changed {
            writeln!(text, "changed   {id}\n            {}", fields.join("\n            "))?;
        }
        for (what, ids) in [("pruned", &changes.removed), ("released", released)] {
            ids.iter().try_for_each(|id| writeln!(text, "{what:9} {id}"))?;
        }
        for (stage, error) in errors {
            writeln!(text, "error     {stage}: {error}")?;
        }
        let [created, changed, pruned] = [changes.created.len(), changes.changed.len(), changes.removed.len()];
        let (dir, verdict) = (self.dir.display(), if errors.is_empty() { "syncs" } else { "does not sync" });
        let how =
            if self.from.is_some() { format!("as an upgrade from {from}") } else { "onto an empty cluster".to_owned() };
        writeln!(text, "\n{dir} {verdict} {how}: {created} created, {changed} changed, {pruned} pruned")?;
        let engine =
            if matches!(plan.engine, EnginePlan::Builtin) { "kubesync's built-in engine" } else { "Config Sync" };
        write!(text, "The verdict is that of {engine}, on a {} cluster.", plan.cluster_name())?;
        Ok(text.trim_start().to_owned())
    }
}
