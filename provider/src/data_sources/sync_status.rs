//! `kubesync_sync_status`.

use kubesync_api::{
    keys::SYSTEM_NAMESPACE,
    sync::{SyncId, SyncObject, Verdict},
};
use kubesync_plugin::{Attr, Block, DataSource, Diagnostic, Result};

use super::Source;
use crate::{Call, Kubesync, explain::Explain};

/// Reads whether a RootSync or a RepoSync is synced, by the rule that the sync resources wait for. It does not wait,
/// which suits a `check` block.
#[derive(Block)]
pub struct SyncStatus {
    /// The sync's name.
    #[tf(required)]
    name: Attr<String>,
    /// The sync's namespace. In the default one it is a RootSync, and in any other a RepoSync.
    #[tf(default = SYSTEM_NAMESPACE)]
    namespace: Attr<String>,
    /// The commit to ask about, in full or abbreviated. By default, the one that was last fetched.
    commit: Attr<String>,
    /// Whether `commit` is applied, with no errors.
    #[tf(computed)]
    synced: Attr<bool>,
    /// `Synced`, `Pending`, `Failed` or `Stalled`.
    #[tf(computed)]
    state: Attr<String>,
    /// A sentence that explains `state`.
    #[tf(computed)]
    message: Attr<String>,
    /// The last commit that synced cleanly, if any has.
    #[tf(computed)]
    synced_commit: Attr<String>,
    /// The commit that was last fetched, unless fetching fails.
    #[tf(computed)]
    source_commit: Attr<String>,
    /// The errors, each with its KNV code, its message and its files.
    #[tf(computed)]
    errors: Attr<Vec<String>>,
    #[tf(flatten)]
    source: Source,
}

impl DataSource for SyncStatus {
    type Provider = Kubesync;
    const NAME: &str = "kubesync_sync_status";

    async fn read(&mut self, call: &mut Call) -> Result<()> {
        let [namespace, name] = [&self.namespace, &self.name].map(|it| it.text().unwrap_or_default());
        let id = if namespace == SYSTEM_NAMESPACE { SyncId::root(name) } else { SyncId::repo(namespace, name) };
        let live = self.source.connect(call).await?.get(&(&id).into()).await.map_err(Explain::explain)?;
        let live = live.ok_or_else(|| Diagnostic::error("The sync does not exist", format!("there is no {id}.")))?;
        let sync: SyncObject =
            live.parse().map_err(|error| Diagnostic::error(format!("{id} cannot be read"), error))?;
        let verdict = sync.verdict(self.commit.text());
        let (state, errors) = match &verdict {
            Verdict::Synced { .. } => ("Synced", Vec::new()),
            Verdict::Pending(_) => ("Pending", Vec::new()),
            Verdict::Failed(errors) => ("Failed", errors.iter().map(|(_, error)| error.to_string()).collect()),
            Verdict::Stalled { message, .. } => ("Stalled", vec![message.clone()]),
        };
        let if_any = |commit: String| Some(commit).filter(|commit| !commit.is_empty()).into();
        self.synced = Attr::Known(matches!(verdict, Verdict::Synced { .. }));
        (self.state, self.message, self.errors) = (state.into(), Attr::Known(verdict.to_string()), Attr::Known(errors));
        (self.synced_commit, self.source_commit) =
            (if_any(sync.status.last_synced_commit), if_any(sync.status.source.commit));
        Ok(())
    }
}
