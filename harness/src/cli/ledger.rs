//! `kubesync down`, `ls` and `sweep`.

use anyhow::anyhow;
use kubesync_infra::Name;
use kubesync_infra::ledger::{self, Ledger, Listing, Standing};

use super::{Exit, say, usage};

/// The name that `up` and `down` use when they are given none.
pub const DEFAULT_NAME: &str = "dev";

/// Remove a cluster that `up`, `run --keep` or Terraform left running
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kubesync down          the cluster of `kubesync up`\n  kubesync down staging")]
pub struct Down {
    /// Its name, as `kubesync ls` shows it
    #[arg(default_value = DEFAULT_NAME)]
    name: Name,
}

impl Down {
    pub fn run(self) -> anyhow::Result<Exit> {
        let name = self.name;
        let missing = || usage(anyhow!("nothing is called {name}; `kubesync ls` shows what there is"));
        Ledger::from_env()?.find(&name)?.ok_or_else(missing)?.remove()?;
        say(format!("removed {name}"));
        Ok(Exit::Passed)
    }
}

/// List the clusters, engines and repositories that kubesync has on this machine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubesync ls")]
pub struct Ls;

impl Ls {
    pub fn run() -> anyhow::Result<Exit> {
        let mut rows = vec![["NAME", "STATE", "CREATED", "PURPOSE"].map(String::from)];
        let exit = for_each(Ledger::from_env()?.list()?, |listing| {
            let record = &listing.record;
            let created = format!("{:.0}", record.created);
            rows.push([record.name.to_string(), state(listing)?, created, record.purpose.clone()]);
            Ok(())
        });
        say(crate::table::render(&rows));
        Ok(exit)
    }
}

fn state(listing: &Listing) -> Result<String, ledger::Error> {
    let standing = match (listing.standing, listing.record.expires) {
        (Standing::InUse, _) => return Ok(format!("in use by process {}", listing.record.pid)),
        (Standing::Abandoned, _) => return Ok("abandoned".to_owned()),
        (Standing::Expired, _) => "expired".to_owned(),
        (Standing::Kept, None) => "kept".to_owned(),
        (Standing::Kept, Some(expires)) => format!("kept until {expires:.0}"),
    };
    let stopped = listing.stopped_parts()?;
    Ok(if stopped.is_empty() { standing } else { format!("{standing}; stopped: {}", stopped.join(", ")) })
}

/// Remove what killed or expired runs left. A live run's clusters, and kept ones, stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubesync sweep --dry-run")]
pub struct Sweep {
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
}

impl Sweep {
    pub fn run(self) -> anyhow::Result<Exit> {
        Ok(for_each(Ledger::from_env()?.garbage()?, |listing| {
            if !self.dry_run {
                listing.remove()?;
            }
            say(format!("{} {}", if self.dry_run { "would remove" } else { "removed" }, listing.record.name));
            Ok(())
        }))
    }
}

/// One entry's trouble is reported, and does not stop the work on the others.
fn for_each(
    listings: Vec<Result<Listing, ledger::Error>>,
    mut work: impl FnMut(&Listing) -> Result<(), ledger::Error>,
) -> Exit {
    let mut exit = Exit::Passed;
    for error in listings.into_iter().filter_map(|listing| listing.and_then(|listing| work(&listing)).err()) {
        eprintln!("error: {:#}", anyhow!(error));
        exit = Exit::Infrastructure;
    }
    exit
}
