use kubesync_source::{Access, Login, Source as _, git, program};
use rstest::rstest;
use tempfile::TempDir;

use super::*;
use crate::files;

fn change(write: &[&str], remove: &[&str]) -> Change {
    Change {
        write: write.iter().map(|path| (path.parse().unwrap(), format!("I am {path}").into_bytes())).collect(),
        remove: remove.iter().map(|path| path.parse().unwrap()).collect(),
        ..Change::default()
    }
}

async fn repository_with(paths: &[&str]) -> (TempDir, Repository) {
    let home = TempDir::with_prefix("a folder ").unwrap();
    let repository = Repository::create(&home.path().join("root.git")).await.unwrap();
    repository.commit(DEFAULT_BRANCH, &change(paths, &[]), "first").await.unwrap();
    (home, repository)
}

async fn paths(repository: &Repository, revision: &str) -> Vec<String> {
    repository.files(revision).await.unwrap().iter().map(ToString::to_string).collect()
}

/// Clones, and reads `path` in the clone.
async fn fetch(url: &str, authority: Option<&str>, path: &str) -> Result<String, program::Error> {
    let home = TempDir::new().unwrap();
    let mut clone = git::client();
    clone.current_dir(&home).args(["clone", url, "clone"]);
    if let Some(authority) = authority {
        files::write(&home.path().join("ca.pem"), authority).unwrap();
        clone.env("GIT_SSL_CAINFO", home.path().join("ca.pem"));
    }
    clone.text().await?;
    Ok(files::read(&home.path().join("clone").join(path)).unwrap())
}

#[tokio::test]
async fn a_commit_writes_and_removes_files_and_can_be_cloned() {
    let odd = r#"a "b"\c é.yaml"#;
    let (_home, repository) = repository_with(&["old/a", "old/b", "older"]).await;
    let commit = repository.commit(DEFAULT_BRANCH, &change(&[odd], &["old"]), "second").await.unwrap();
    assert_eq!(repository.head(DEFAULT_BRANCH).await.unwrap(), Some(commit.clone()));
    assert_eq!(paths(&repository, &commit).await, [odd, "older"]);
    assert_eq!(fetch(repository.url(), None, odd).await.unwrap(), format!("I am {odd}"));
}

#[tokio::test]
async fn a_new_branch_starts_from_the_default_one_and_a_tag_stays_put() {
    let (_home, repository) = repository_with(&["a"]).await;
    repository.tag("v1", DEFAULT_BRANCH).await.unwrap();
    repository.commit("next", &change(&["b"], &[]), "b").await.unwrap();
    repository.commit(DEFAULT_BRANCH, &Change { clear: true, ..change(&["c"], &[]) }, "c").await.unwrap();
    assert_eq!(paths(&repository, "v1").await, ["a"]);
    assert_eq!(repository.read("v1", &"a".parse().unwrap()).await.unwrap(), "I am a");
    assert_eq!(paths(&repository, "next").await, ["a", "b"]);
    assert_eq!(paths(&repository, DEFAULT_BRANCH).await, ["c"]);
}

#[rstest]
#[case(change(&[], &["app"]), "cannot remove app: the repository has no such file or folder")]
#[case(change(&["apps"], &[]), "apps cannot be both a file and a folder")]
#[case(change(&["apps/a/b"], &[]), "apps/a cannot be both a file and a folder")]
#[tokio::test]
async fn a_change_that_git_would_silently_bend_is_refused(#[case] change: Change, #[case] message: &str) {
    let (_home, repository) = repository_with(&["apps/a"]).await;
    assert_eq!(repository.commit(DEFAULT_BRANCH, &change, "bad").await.unwrap_err().to_string(), message);
    assert_eq!(paths(&repository, DEFAULT_BRANCH).await, ["apps/a"]);
}

#[rstest]
fn a_path_that_leaves_the_work_tree_is_refused(
    #[values("", "/etc/a", "../a", "a//b", ".GIT/config", "a\nb")] path: &str,
) {
    assert!(path.parse::<FilePath>().is_err());
}

#[tokio::test]
async fn the_server_gives_clones_over_http_and_takes_no_pushes() {
    let (home, repository) = repository_with(&["a"]).await;
    let server = Server::start(home.path(), ServerOptions::default()).await.unwrap();
    let url = server.url(&repository).unwrap();
    assert_eq!(fetch(&url, None, "a").await.unwrap(), "I am a");
    let missing = fetch(&url.replace("root.git", "other.git"), None, "a").await.unwrap_err();
    assert!(missing.to_string().contains("not found"), "{missing}");
    let push = repository.git().args(["push", &url, "main:other"]).text().await.unwrap_err();
    assert!(push.to_string().contains("403"), "{push}");
}

#[tokio::test]
async fn a_private_server_needs_both_its_authority_and_its_token() {
    let (home, repository) = repository_with(&["a"]).await;
    let credentials = Some(Credentials { username: "robot".into(), token: "right".into() });
    let options = ServerOptions { tls: true, credentials, ..ServerOptions::default() };
    let server = Server::start(home.path(), options).await.unwrap();
    let url = |token| server.url(&repository).unwrap().replace("://", &format!("://robot:{token}@"));

    assert_eq!(fetch(&url("right"), server.authority(), "a").await.unwrap(), "I am a");
    let untrusted = fetch(&url("right"), None, "a").await.unwrap_err();
    assert!(untrusted.to_string().contains("certificate"), "{untrusted}");
    let stranger = fetch(&url("wrong"), server.authority(), "a").await.unwrap_err();
    assert!(stranger.to_string().contains("Authentication failed"), "{stranger}");
}

#[tokio::test]
async fn a_token_does_not_follow_a_redirect_to_another_server() {
    let (home, repository) = repository_with(&["a"]).await;
    let credentials = Some(Credentials { username: "robot".into(), token: "right".into() });
    let other = Server::start(home.path(), ServerOptions { credentials, ..ServerOptions::default() }).await.unwrap();
    let (listener, named) = server::listen(other.address().ip()).await.unwrap();
    let origin = format!("http://{}", other.address());
    let _redirector = crate::http::serve(listener, None, move |request| {
        let redirect = http::Response::builder().status(302).header("location", format!("{origin}{}", request.uri()));
        std::future::ready(redirect.body(bytes::Bytes::new()).unwrap())
    });
    let access = Access { login: Some(Login::new("robot", "right")), ..Access::default() };
    let fetch = async |url: String| git::Checkout::new(home.path(), &url, DEFAULT_BRANCH).unwrap().fetch(&access).await;

    assert!(fetch(other.url(&repository).unwrap()).await.is_ok());
    let refusal = fetch(format!("http://{named}/root.git")).await.err().unwrap().to_string();
    assert!(refusal.contains("could not read Username"), "{refusal}");
}
