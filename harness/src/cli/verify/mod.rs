//! `kubesync verify`.

mod json;
mod reports;
mod text;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context as _, anyhow, ensure};
use clap::ValueEnum;
use kubesync_api::{
    duration::GoDuration,
    source::is_manifest,
    sync::{SourceFormat, SyncId, SyncObject},
};
use kubesync_infra::{
    files,
    git::WorkTree,
    ledger::{Entry, Ledger},
};
use kubesync_objects::{Deadline, Object, ObjectRef, yaml};
use kubesync_runner::{
    EnginePlan, Plan, Suite, Testbed,
    verify::{Findings, Folder, Location, Settings, Verification},
};

use self::reports::Reports;
use super::{Exit, say, testbed::TestbedArgs, usage};

const EXAMPLES: &str = "\
Examples:
  kubesync verify clusters/prod
  kubesync verify clusters/* --from origin/main --fail-on prune --crds vendor/crds/
  kubesync verify fleet --cluster-name eu-1 --cluster-name us-1 --unknown-kinds assume
  kubesync verify teams/shop --namespace shop

The exit code is 0 if Config Sync would sync every folder, 1 if not, 2 for bad usage, and 3 if there is no verdict.";

/// Check that config folders sync onto an empty cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folders that syncs would sync, as they are on disk. Each is judged alone
    #[arg(value_name = "DIR", required = true)]
    dirs: Vec<PathBuf>,
    /// Sync this git revision first, and the folder as an upgrade from it
    #[arg(long, value_name = "REV")]
    from: Option<String>,
    /// Also fail if the upgrade does this
    #[arg(long, value_enum, value_name = "WHAT")]
    fail_on: Option<FailOn>,
    /// How the folders are laid out [default: hierarchy if system/ holds a Repo]
    #[arg(long, value_enum, value_name = "FORMAT")]
    source_format: Option<Layout>,
    /// Judge the folders as this namespace's RepoSync would
    #[arg(long, value_name = "NS")]
    namespace: Option<String>,
    /// The `ClusterRole` that the RepoSync is bound to
    #[arg(long, default_value = "edit", requires = "namespace")]
    role: String,
    /// The sync's name [default: root-sync, or repo-sync]
    #[arg(long)]
    name: Option<String>,
    /// A file or a folder of CRDs that the repository uses and does not hold; may be repeated
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// What to do about kinds that no CRD defines
    #[arg(long, value_enum, value_name = "WHAT", default_value_t = UnknownKinds::Fail)]
    unknown_kinds: UnknownKinds,
    /// The sync has override.enableShellInRendering, so kustomizations may have remote bases
    #[arg(long)]
    enable_shell_in_rendering: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write JUnit and HTML reports to this folder
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// How long each sync may take
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: GoDuration,
    /// How long to wait for an object to be ready, where the cluster can run it
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    reconcile_timeout: GoDuration,
    #[command(flatten)]
    testbed: TestbedArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FailOn {
    /// It deletes an object
    Prune,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Layout {
    Hierarchy,
    Unstructured,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum UnknownKinds {
    /// They are errors, as on a cluster that lacks them
    Fail,
    /// Stand in for them, and list them as unchecked
    Assume,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// For people
    Text,
    /// One document, for programs
    Json,
}

/// A folder that the user named.
struct Subject {
    named: PathBuf,
    tree: WorkTree,
    folder: Folder,
}

/// The verdict on one folder, for one cluster name.
struct Judgement<'a> {
    args: &'a Args,
    subject: &'a Subject,
    cluster_name: Option<&'a str>,
    findings: Findings,
    duration: Duration,
}

impl Args {
    pub async fn run(mut self) -> anyhow::Result<Exit> {
        let mut names: Vec<_> = std::mem::take(&mut self.testbed.cluster_names).into_iter().map(Some).collect();
        names.extend(names.is_empty().then_some(None));
        let plan = self.testbed.plan().await?;
        let settings = self.settings(&plan).map_err(usage)?;
        let interrupt = crate::signals::interrupt()?;
        let subjects = interrupt.run_until_cancelled(self.read(&settings, &plan)).await.context("interrupted")??;
        let mut reports = Reports::start(self.artifacts.as_deref(), &plan).await?;

        let pairs = subjects.iter().flat_map(|subject| names.iter().map(move |name| (subject, name.as_deref())));
        let mut jobs: Vec<_> =
            pairs.map(|(it, name)| (it, name, Verification::new(&it.folder, &settings, name))).collect();
        // The real Config Sync is asked even about a folder that our passes refuse.
        let is_builtin = matches!(plan.engine, EnginePlan::Builtin);
        let needs_cluster = |it: &Verification<'_>| !it.is_settled() || (!is_builtin && it.findings.unjudged.is_none());
        let mut waiting = jobs.iter().filter(|(.., it)| needs_cluster(it)).count();

        let (mut bench, mut judgements) = (Bench { plan: &plan, entry: None, testbed: None }, Vec::new());
        let judging = async {
            for (subject, cluster_name, mut verification) in jobs.drain(..) {
                let start = Instant::now();
                if needs_cluster(&verification) {
                    waiting -= 1;
                    if let Err(error) = bench.sync(&mut verification, waiting > 0).await {
                        verification.findings.unjudged = Some(format!("{error:#}"));
                    }
                }
                let findings = verification.findings;
                let judgement = Judgement { args: &self, subject, cluster_name, findings, duration: start.elapsed() };
                if self.format == Format::Text {
                    say(format_args!(
                        "{}{}",
                        if judgements.is_empty() { "" } else { "\n" },
                        text::of(&judgement, &plan)
                    ));
                }
                reports.add(&judgement)?;
                judgements.push(judgement);
            }
            anyhow::Ok(())
        };
        let judged = interrupt.run_until_cancelled(Box::pin(judging)).await;
        bench.clear().await?;
        judged.context("interrupted")??;

        let run = reports.finish(&judgements, self.format == Format::Json)?;
        match self.format {
            Format::Json => say(json::of(&judgements, &plan, run.exit())),
            Format::Text if judgements.len() > 1 => say(format_args!("\n{}", text::tally(&judgements))),
            Format::Text => {}
        }
        Ok(run.exit())
    }

    fn settings(&self, plan: &Plan) -> anyhow::Result<Settings> {
        ensure!(plan.is_disposable(), "verify needs an empty cluster of its own: use --cluster local or kind");
        ensure!(!matches!(plan.engine, EnginePlan::None), "verify needs an engine, whose verdict it gives");
        ensure!(
            self.namespace.is_none() || self.source_format != Some(Layout::Hierarchy),
            "--namespace cannot go with --source-format hierarchy: a RepoSync is always unstructured"
        );
        let sync = match &self.namespace {
            Some(namespace) => SyncId::repo(namespace, self.name.as_deref().unwrap_or("repo-sync")),
            None => SyncId::root(self.name.as_deref().unwrap_or("root-sync")),
        };
        check_name(&sync)?;
        Ok(Settings {
            sync,
            role: self.role.clone(),
            format: self.source_format.map(|layout| match layout {
                Layout::Hierarchy => SourceFormat::Hierarchy,
                Layout::Unstructured => SourceFormat::Unstructured,
            }),
            crds: self.read_crds()?,
            assumes_kinds: self.unknown_kinds == UnknownKinds::Assume,
            has_shell: self.enable_shell_in_rendering,
            timeout: self.timeout.into(),
            reconcile_timeout: self.reconcile_timeout.into(),
        })
    }

    async fn read(&self, settings: &Settings, plan: &Plan) -> anyhow::Result<Vec<Subject>> {
        let mut subjects = Vec::new();
        for named in &self.dirs {
            let tree = WorkTree::open(named).await.map_err(usage)?;
            let from = match &self.from {
                Some(revision) => Some(tree.resolve(revision).await.map_err(usage)?),
                None => None,
            };
            let folder = Box::pin(Folder::read(&tree, from.as_deref(), settings, plan)).await?;
            subjects.push(Subject { named: named.clone(), tree, folder });
        }
        Ok(subjects)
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
}

/// Refuses a sync that the manager would stall for its name or its namespace.
fn check_name(id: &SyncId) -> anyhow::Result<()> {
    let is_valid =
        kubesync_engine::passes::is_dns_label(&id.namespace) && kubesync_engine::passes::is_dns_subdomain(&id.name);
    ensure!(is_valid, "no sync can be called {id}: --name and --namespace take lower-case letters, digits and hyphens");
    let mut sync = Object::new(&ObjectRef::from(id));
    sync.json_mut()["spec"]["git"] = serde_json::json!({ "repo": "any", "auth": "none" });
    sync.parse::<SyncObject>()?.violations().first().map_or(Ok(()), |violation| Err(anyhow!("{id}: {violation}")))
}

/// The testbed that the folders share. It starts when one needs it, and is replaced when one has spoilt it.
struct Bench<'a> {
    plan: &'a Plan,
    entry: Option<Entry>,
    testbed: Option<Testbed>,
}

impl Bench<'_> {
    async fn sync(&mut self, verification: &mut Verification<'_>, wanted_again: bool) -> anyhow::Result<()> {
        let testbed = if let Some(testbed) = self.testbed.take() {
            testbed
        } else {
            self.clear().await?;
            let entry = self.entry.insert(Ledger::from_env()?.claim_unique("verify", "verify")?);
            Box::pin(self.plan.set_up(entry, &Suite::default())).await?
        };
        let is_clean = Box::pin(verification.sync(&testbed, wanted_again)).await;
        self.testbed = is_clean.then_some(testbed);
        Ok(())
    }

    async fn clear(&mut self) -> anyhow::Result<()> {
        self.testbed = None;
        if let Some(entry) = &self.entry {
            Box::pin(self.plan.tear_down(entry, Deadline::default())).await?;
        }
        self.entry = None;
        Ok(())
    }
}

impl Judgement<'_> {
    /// The folder, and the cluster's name if it has one.
    fn title(&self) -> String {
        let cluster = self.cluster_name.map(|name| format!(" for {name}")).unwrap_or_default();
        format!("{}{cluster}", self.subject.named.display())
    }

    fn format(&self) -> &'static str {
        if self.subject.folder.format == SourceFormat::Hierarchy { "hierarchy" } else { "unstructured" }
    }

    fn prunes_unasked(&self) -> bool {
        self.args.fail_on == Some(FailOn::Prune) && !self.findings.changes.removed.is_empty()
    }

    /// Why there is no verdict, if there is none.
    fn unjudged(&self) -> Option<&str> {
        let Findings { errors, unjudged, earlier_is_unknown, .. } = &self.findings;
        let blind = "what the upgrade prunes cannot be told, as the revision that it starts from does not sync";
        let reason = unjudged.as_deref().or((self.args.fail_on.is_some() && *earlier_is_unknown).then_some(blind));
        reason.filter(|_| errors.is_empty() && !self.prunes_unasked())
    }

    fn exit(&self) -> Exit {
        if self.unjudged().is_some() {
            Exit::Infrastructure
        } else if self.findings.errors.is_empty() && !self.prunes_unasked() {
            Exit::Passed
        } else {
            Exit::Failed
        }
    }

    /// The file as it is reached from the current folder.
    fn file(&self, location: &Location) -> String {
        let Subject { named, tree, .. } = self.subject;
        let path = Path::new(&location.path);
        let ups = tree.dir().ancestors().take_while(|folder| !path.starts_with(folder)).count();
        let shared = tree.dir().ancestors().nth(ups).unwrap_or(Path::new(""));
        let file = named.join("../".repeat(ups)).join(path.strip_prefix(shared).unwrap_or(path));
        file.strip_prefix(".").unwrap_or(&file).display().to_string()
    }
}
