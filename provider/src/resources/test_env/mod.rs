//! Test infrastructure on the machine that runs Terraform. These resources need no connection.
//!
//! Each is a kept entry of the ledger, so `kubesync ls` shows it. An entry is kept only once it is complete: a create
//! that fails or is killed leaves nothing running.

mod cluster;
mod engine;
mod git_repository;

use std::error::Error;
use std::iter::successors;

pub use cluster::TestCluster;
pub use engine::Engine;
pub use git_repository::GitRepository;
use kubesync_infra::blocking;
use kubesync_infra::ledger::{Entry, Ledger, Listing, Standing};
use kubesync_plugin::{Attr, Block, Diagnostic, Result};

use crate::Call;

/// For `map_err`: an error with all its causes, under a title.
fn failed<E: Error>(summary: &'static str) -> impl Fn(E) -> Diagnostic {
    move |error| {
        let causes = successors(Some(&error as &dyn Error), |&error| error.source());
        Diagnostic::error(summary, causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

fn ledger() -> Result<Ledger> {
    Ledger::from_env().map_err(failed("Cannot use the ledger"))
}

// The attributes that tie a resource to its entry in the ledger. This is no doc comment, since that of a flattened
// block opens the description of every resource that has it.
#[derive(Block)]
struct Kept {
    /// Its name in `kubesync ls`, and a suffix that is new each time it is made.
    #[tf(computed)]
    id: Attr<String>,
    /// Whether it was intact and running at the last refresh. If not, the next apply makes it again.
    #[tf(computed)]
    alive: Attr<bool>,
}

impl Kept {
    fn keep(entry: &Entry) -> Result<Self> {
        entry.keep(None).map_err(failed("Cannot use the ledger"))?;
        let id = format!("{}/{}", entry.record().name, entry.record().id);
        Ok(Self { id: Attr::Known(id), alive: Attr::Known(true) })
    }

    /// The entry, unless it is gone or another has taken its name.
    fn find(&self) -> Result<Option<Listing>> {
        let (name, id) = self.id.text().and_then(|id| id.split_once('/')).unwrap_or_default();
        let found = ledger()?.find(&name.parse().map_err(Diagnostic::bug)?).map_err(failed("Cannot use the ledger"))?;
        Ok(found.filter(|listing| listing.record.id == id))
    }

    /// What has died stays in the state. Its replacement then clears away its remains, and sets off
    /// `replace_triggered_by`, which a mere create would not.
    fn refresh(&mut self) -> Result<Option<Listing>> {
        let listing = self.find()?;
        let stopped =
            listing.as_ref().map(Listing::stopped_parts).transpose().map_err(failed("Cannot use the ledger"))?;
        self.alive = Attr::Known(stopped.is_some_and(|parts| parts.is_empty()));
        Ok(listing.filter(|_| self.alive.is_true()))
    }

    fn plan(&mut self, call: &mut Call) {
        self.alive = Attr::Known(true);
        call.replace("alive");
    }

    async fn remove(&self) -> Result<()> {
        let Some(listing) = self.find()? else { return Ok(()) };
        // A program that this process is spawning holds the owner's lock until it starts; the state says it is ours.
        let listing = Listing { standing: Standing::Kept, ..listing };
        blocking(move || listing.remove()).await.map_err(failed("Cannot remove it"))
    }
}
