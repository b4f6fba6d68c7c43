//! Fetches from repositories on disk. Those from servers are tested beside the servers, in `kubesync-infra`.

use super::*;
use crate::testing::{listing, write};

struct Origin(TempDir);

impl Origin {
    async fn new() -> Self {
        let origin = Self(TempDir::new().unwrap());
        origin.git(&["init", "--quiet", "--initial-branch=main"]).await;
        origin
    }

    async fn git(&self, args: &[&str]) -> String {
        client_in(self.0.path()).args(["-c", "user.name=a", "-c", "user.email=a@b"]).args(args).text().await.unwrap()
    }

    async fn commit(&self, files: &[(&str, &str)]) -> String {
        write(self.0.path(), files);
        self.git(&["add", "--all"]).await;
        self.git(&["commit", "--quiet", "--message=."]).await;
        self.git(&["rev-parse", "HEAD"]).await
    }

    fn checkout(&self, reference: &str) -> Checkout {
        Checkout::new(&std::env::temp_dir(), &format!("file://{}", self.0.path().display()), reference).unwrap()
    }
}

#[test]
fn a_branch_is_not_confused_with_one_that_ends_in_its_name() {
    let listing = "111\trefs/heads/feature/main\n222\trefs/heads/main\n333\trefs/tags/main\n";
    assert_eq!(find_ref(listing, "main"), Some(("222", "refs/heads/main")));
    assert_eq!(find_ref("111\trefs/heads/feature/main\n", "main"), None);
}

#[tokio::test]
async fn a_branch_is_followed_while_a_tag_and_a_hash_stay() {
    let origin = Origin::new().await;
    let first = origin.commit(&[("a", "1")]).await;
    origin.git(&["tag", "--annotate", "--message=.", "v1"]).await;
    let mut main = origin.checkout("main");
    let before = main.fetch(&Access::default()).await.unwrap();
    origin.git(&["rm", "--quiet", "a"]).await;
    let second = origin.commit(&[("b/c", "2")]).await;

    let after = main.fetch(&Access::default()).await.unwrap();
    assert_eq!((&before.revision, &after.revision, listing(&after)), (&first, &second, vec!["b/c".to_owned()]));
    for reference in ["v1", &first[..7]] {
        assert_eq!(origin.checkout(reference).fetch(&Access::default()).await.unwrap().revision, first);
    }
    let missing = origin.checkout("abcdef12").fetch(&Access::default()).await;
    assert!(matches!(missing, Err(crate::Error::Git(Error::NoSuchRevision(_)))), "{missing:?}");
}

/// Only the fetch reads the checkout's settings, so a rewritten address shows it a later commit than was listed.
#[tokio::test]
async fn a_branch_that_moves_during_a_fetch_and_then_back_is_followed() {
    let (origin, ahead) = (Origin::new().await, Origin::new().await);
    origin.commit(&[("a", "1")]).await;
    let mut checkout = origin.checkout("main");
    let tree = checkout.fetch(&Access::default()).await.unwrap().folder;
    let (listed, later) = (origin.commit(&[("a", "2")]).await, ahead.commit(&[("a", "3")]).await);
    let rewrite = format!("url.file://{}.insteadOf", ahead.0.path().display());
    client_in(&tree).args(["config", &rewrite, &checkout.url]).run().await.unwrap();
    assert_eq!(checkout.fetch(&Access::default()).await.unwrap().revision, later);

    client_in(&tree).args(["config", "--unset", &rewrite]).run().await.unwrap();
    assert_eq!(checkout.fetch(&Access::default()).await.unwrap().revision, listed);
}

/// A named pipe in place of an object makes the server hang once the fetch has taken `shallow.lock`.
#[tokio::test]
async fn a_fetch_that_is_killed_at_its_deadline_does_not_wedge_the_next() {
    let origin = Origin::new().await;
    origin.commit(&[("a", "1")]).await;
    let mut checkout = origin.checkout("main");
    checkout.fetch(&Access::default()).await.unwrap();
    let commit = origin.commit(&[("a", "2")]).await;
    let blob = origin.git(&["rev-parse", "HEAD:a"]).await;
    let object = origin.0.path().join(".git/objects").join(&blob[..2]).join(&blob[2..]);
    std::fs::rename(&object, origin.0.path().join("aside")).unwrap();
    Program::bare("mkfifo", LIMIT).arg(&object).run().await.unwrap();

    let lock = checkout.folder.path().join("git/shallow.lock");
    checkout.limit = Duration::from_millis(100);
    while !lock.exists() {
        assert!(checkout.limit < LIMIT, "the fetch never took the lock");
        let killed = checkout.fetch(&Access::default()).await;
        assert!(matches!(killed, Err(crate::Error::Git(Error::TimedOut(_)))), "{killed:?}");
        checkout.limit *= 2;
    }
    std::fs::rename(origin.0.path().join("aside"), &object).unwrap();
    checkout.limit = LIMIT;
    assert_eq!(checkout.fetch(&Access::default()).await.unwrap().revision, commit);
}

#[tokio::test]
async fn a_submodule_may_not_be_a_folder_of_this_machine() {
    let (origin, private) = (Origin::new().await, Origin::new().await);
    private.commit(&[("diary", "")]).await;
    origin
        .git(&["-c", "protocol.file.allow=always", "submodule", "add", private.0.path().to_str().unwrap(), "a"])
        .await;
    origin.commit(&[]).await;
    let error = origin.checkout("main").fetch(&Access::default()).await.unwrap_err();
    assert!(matches!(&error, crate::Error::Git(Error::Submodule(words)) if words.contains("not allowed")), "{error}");
}

#[test]
fn a_login_is_only_for_the_repositorys_own_server() {
    let access = Access { login: Some(crate::Login::new("me", "token\n")), ..Access::default() };
    let settings = remote::settings("https://example.com:8443/a.git", &access, Path::new("/unused")).unwrap();
    let login = |host: &str| {
        let question = format!("protocol=https\nhost={host}\n");
        client().envs(settings.clone()).args(["credential", "fill"]).input(question).run_blocking().ok()
    };
    assert!(login("example.com:8443").unwrap().ends_with(b"username=me\npassword=token\n"));
    assert_eq!([login("example.org:8443"), login("example.com")], [None, None]);
}
