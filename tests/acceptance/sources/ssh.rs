//! The scenarios' SSH server as OpenSSH's programs see it, and our own git client on it.

use std::net::Ipv4Addr;

use kubesync_infra::{
    files,
    git::{Change, DEFAULT_BRANCH, Repository, SshServer},
};
use kubesync_source::{Access, LIMIT, Program, Source, SshKey, git::Checkout};
use kubesync_tests::Sandbox;

/// More than the 2 MiB that `ssh` takes before it must make room, and not to be compressed.
fn large() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.u8(..)).take(3 << 20).collect()
}

async fn start(sandbox: &Sandbox) -> (SshServer, String) {
    let repository = Repository::create(&sandbox.path("served/shop")).await.unwrap();
    let change = Change { write: [("large".parse().unwrap(), large())].into(), ..Change::default() };
    repository.commit(DEFAULT_BRANCH, &change, "Add a file").await.unwrap();
    let server = SshServer::start(&sandbox.path("served"), Ipv4Addr::LOCALHOST.into()).await.unwrap();
    let url = server.url(&repository).unwrap();
    (server, url)
}

#[tokio::test]
#[cfg_attr(not(has = "ssh"), ignore = "needs ssh")]
async fn a_fetch_needs_the_right_key_and_the_right_host() {
    let sandbox = Sandbox::default();
    let (server, url) = start(&sandbox).await;
    let mut generate = Program::bare("ssh-keygen", LIMIT);
    generate.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(sandbox.path("other")).run().await.unwrap();
    let work_dir = sandbox.path("it's 100% \"odd\"");
    files::create_dir(&work_dir).unwrap();
    let fetch = async |private: &str, known_hosts: Option<&str>| {
        let ssh = Some(SshKey { private: private.into(), known_hosts: known_hosts.map(Vec::from) });
        let mut checkout = Checkout::new(&work_dir, &url, DEFAULT_BRANCH).unwrap();
        let fetched = checkout.fetch(&Access { ssh, ..Access::default() }).await.map_err(|error| error.to_string())?;
        Ok::<_, String>(std::fs::read(fetched.folder.join("large")).unwrap() == large())
    };
    let (key, host) = (server.user_key(), server.known_hosts());
    assert_eq!(fetch(&key, Some(&host)).await, Ok(true));
    assert_eq!(fetch(key.trim().replace('\n', "\r\n").as_str(), None).await, Ok(true));
    let stranger = fetch(&sandbox.read("other"), Some(&host)).await.unwrap_err();
    assert!(stranger.contains("Permission denied (publickey)"), "{stranger}");
    let impostor = format!("{} {}", host.split(' ').next().unwrap(), sandbox.read("other.pub"));
    let distrusted = fetch(&key, Some(&impostor)).await.unwrap_err();
    assert!(distrusted.contains("Host key verification failed"), "{distrusted}");
}

#[tokio::test]
#[cfg_attr(not(has = "ssh"), ignore = "needs ssh")]
async fn the_server_only_lets_its_own_repositories_be_fetched() {
    let sandbox = Sandbox::default();
    let (server, _) = start(&sandbox).await;
    Repository::create(&sandbox.path("private")).await.unwrap();
    files::write_private(&sandbox.path("key"), server.user_key()).unwrap();
    sandbox.write("hosts", server.known_hosts());
    let ssh = async |command: &str| {
        let mut ssh = Program::bare("ssh", LIMIT);
        ssh.current_dir(sandbox.path("")).args(["-F", "/dev/null", "-i", "key", "-o", "IdentitiesOnly=yes"]);
        ssh.args(["-o", "UserKnownHostsFile=hosts", "-o", "BatchMode=yes", "-p", &server.address().port().to_string()]);
        ssh.args(["git@127.0.0.1", command]).input("0000").text().await.map_err(|error| error.words())
    };
    assert!(ssh("git-upload-pack '/shop'").await.unwrap().contains("refs/heads/main"));
    assert!(ssh("git-upload-pack '/absent'").await.unwrap_err().contains("does not appear to be a git repository"));
    for refused in ["git-receive-pack '/shop'", "git-upload-pack '/../private'", "echo hello"] {
        assert_eq!(ssh(refused).await.unwrap_err(), "only git-upload-pack of a repository is served");
    }
}
