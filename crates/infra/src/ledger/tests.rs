use rstest::{fixture, rstest};
use tempfile::TempDir;

use super::*;

#[fixture]
fn root() -> TempDir {
    TempDir::new().unwrap()
}

fn claim(root: &TempDir, name: &str) -> Result<Entry, Error> {
    Ledger::at(root.path())?.claim(&name.parse()?, "a test")
}

/// A daemon with a child of its own.
fn start_family(entry: &Entry) -> Daemon {
    entry.start("family", Path::new("/bin/sh"), ["-c", "sleep 600 & wait"]).unwrap()
}

/// Drops the entry, and waits out any program that another test is spawning, which holds the lock until it execs.
fn disown(entry: Entry) {
    let lock = File::open(entry.folder().join(OWNER_LOCK)).unwrap();
    drop(entry);
    lock.lock_shared().unwrap();
}

fn find(root: &TempDir, name: &str) -> Listing {
    Ledger::at(root.path()).unwrap().find(&name.parse().unwrap()).unwrap().unwrap()
}

#[rstest]
fn dropping_an_entry_ends_its_daemons_with_their_children_and_deletes_its_files(root: TempDir) {
    let entry = claim(&root, "dev").unwrap();
    assert!(start_family(&entry).is_running());
    let log = File::open(entry.folder().join("family.log")).unwrap();
    drop(entry);
    log.try_lock().unwrap();
    assert_eq!(files::list(root.path()).unwrap(), Vec::<PathBuf>::new());
}

#[rstest]
fn a_kept_entry_outlives_its_owner_until_it_is_removed(root: TempDir) {
    let entry = claim(&root, "dev").unwrap();
    start_family(&entry);
    entry.keep(None).unwrap();
    disown(entry);

    let kept = find(&root, "dev");
    assert_eq!(kept.standing, Standing::Kept);
    assert_eq!(kept.stopped_parts().unwrap(), Vec::<String>::new());
    assert!(matches!(claim(&root, "dev"), Err(Error::Taken(_))));
    kept.remove().unwrap();
    assert!(!kept.folder.exists());
}

#[rstest]
fn only_recorded_entries_that_nobody_wants_are_garbage(root: TempDir) {
    let _live = claim(&root, "live").unwrap();
    for (name, expires) in [("kept", None), ("later", Some(Timestamp::MAX)), ("expired", Some(Timestamp::MIN))] {
        let entry = claim(&root, name).unwrap();
        entry.keep(expires).unwrap();
        disown(entry);
    }
    fs::create_dir(root.path().join("stranger")).unwrap();

    let garbage = Ledger::at(root.path()).unwrap().garbage().unwrap();
    let garbage: Vec<_> = garbage.into_iter().map(|listing| listing.unwrap().record.name.to_string()).collect();
    assert_eq!(garbage, ["expired"]);
}

#[rstest]
fn an_entry_in_use_cannot_be_removed_from_outside(root: TempDir) {
    let _entry = claim(&root, "dev").unwrap();
    assert!(matches!(find(&root, "dev").remove(), Err(Error::InUse { .. })));
}

#[rstest]
fn an_old_handle_spares_a_new_entry_of_the_same_name(root: TempDir) {
    let old = claim(&root, "dev").unwrap();
    old.remove().unwrap();
    let new = claim(&root, "dev").unwrap();
    drop(old);
    assert_eq!(find(&root, "dev").record.id, new.record().id);
}

#[rstest]
fn an_entry_of_another_version_is_an_error_and_not_garbage(root: TempDir) {
    let folder = root.path().join("future");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join(RECORD), r#"{"version": 2}"#).unwrap();
    let garbage = Ledger::at(root.path()).unwrap().garbage().unwrap();
    assert!(matches!(garbage[..], [Err(Error::Version { found: 2, .. })]));
}

#[rstest]
#[tokio::test]
async fn a_daemon_that_exits_early_is_reported_with_its_last_words(root: TempDir) {
    let entry = claim(&root, "dev").unwrap();
    let daemon = entry.start("quitter", Path::new("/bin/sh"), ["-c", "echo no disk >&2; exit 7"]).unwrap();
    let error = daemon.ready(|| async { None::<()> }).await.unwrap_err();
    assert_eq!(error.to_string(), "quitter has exited. Its log ends:\nno disk\n/bin/sh exited with status 7");
    assert_eq!(find(&root, "dev").stopped_parts().unwrap(), ["quitter"]);
}
