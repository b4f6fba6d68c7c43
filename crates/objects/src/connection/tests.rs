use super::*;

const KUBECONFIG: &str = "
current-context: staging
contexts:
  - {name: staging, context: {cluster: a, user: u}}
  - {name: production, context: {cluster: b, user: u}}
clusters:
  - {name: a, cluster: {server: 'https://127.0.0.1:1', insecure-skip-tls-verify: true}}
  - {name: b, cluster: {server: 'https://127.0.0.1:2'}}
users:
  - {name: u, user: {username: someone, password: hunter2}}
";

fn base() -> Connection {
    Connection::from_kubeconfig(KUBECONFIG)
}

async fn refusal(connection: Connection) -> String {
    connection.open().await.unwrap_err().to_string()
}

#[test]
fn single_settings_override_the_context() {
    let target = Target::of(&Connection { context: Some("production".into()), ..base() }).unwrap();
    assert_eq!((target.url.port(), target.user.username), (Some(2), Some("someone".into())));
    let target =
        Target::of(&Connection { host: Some("127.0.0.1:3".into()), token: Some("t".into()), ..base() }).unwrap();
    assert_eq!((target.url.as_str(), target.user.username), ("https://127.0.0.1:3/", None));
}

#[test]
fn the_server_comes_without_the_login_of_its_address() {
    let connection = Connection { host: Some("https://me:hunter2@127.0.0.1:3/a/".into()), ..base() };
    assert_eq!(connection.server().unwrap().server.unwrap(), "https://127.0.0.1:3/a");
}

#[tokio::test]
async fn nothing_is_guessed() {
    assert_eq!(refusal(Connection { token: Some("t".into()), ..Connection::default() }).await, "no cluster is named");
    assert!(refusal(Connection { in_cluster: true, ..base() }).await.contains("only one of"));
    let misspelt = refusal(Connection { context: Some("prodution".into()), ..base() }).await;
    assert_eq!(misspelt, "the kubeconfig has no context named \"prodution\"; did you mean `production`?");
}

#[tokio::test]
async fn a_broken_kubeconfig_is_not_quoted() {
    let broken = Connection::from_kubeconfig(KUBECONFIG.replace("hunter2}}", "hunter2}]"));
    assert_eq!(refusal(broken).await, "the text is not a valid kubeconfig: see line 10");
}

#[tokio::test]
async fn a_file_that_is_still_to_be_written_is_blamed_for_the_context_that_is_missing() {
    let config_paths = vec!["/dev/null".into(), "/nonexistent/kubeconfig".into()];
    assert!(
        Connection { config_paths, context: Some("new".into()), ..Connection::default() }
            .open()
            .await
            .unwrap_err()
            .is_missing_file()
    );
}

/// No request is sent, so no value here is ever connected to.
#[tokio::test]
async fn no_value_of_any_field_panics_or_has_a_credential_quoted() {
    const CLUSTER: [&str; 4] = ["server", "proxy-url", "tls-server-name", "certificate-authority-data"];
    const USER: [&str; 8] =
        ["token", "username", "password", "as", "as-uid", "client-certificate-data", "client-key-data", "tokenFile"];
    const PIECES: [&str; 20] = [
        "https://",
        "http://",
        "socks5://",
        "localhost",
        "127.0.0.1",
        "[::1]",
        ":",
        ":99999",
        "/",
        "//",
        "@",
        "%",
        "?",
        "#",
        " ",
        "\n",
        "\0",
        "é",
        "{`|^",
        "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCkFBQUEKLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=",
    ];
    let (mut random, mut opened) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let mut cluster = serde_json::json!({ "server": "https://127.0.0.1:1", "insecure-skip-tls-verify": true });
        let mut user = serde_json::json!({});
        for _ in 0..2 {
            let value: String = (0..random.usize(1..5)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
            match random.usize(..CLUSTER.len() + USER.len()) {
                3 => cluster = serde_json::json!({ "server": cluster["server"], CLUSTER[3]: value }),
                field @ ..4 => cluster[CLUSTER[field]] = value.into(),
                field if USER[field - 4] == "tokenFile" => user["tokenFile"] = format!("/nonexistent/{value}").into(),
                field => user[USER[field - 4]] = format!("{value}hunter2").into(),
            }
        }
        let text = KUBECONFIG
            .replace("{server: 'https://127.0.0.1:1', insecure-skip-tls-verify: true}", &cluster.to_string())
            .replace("{username: someone, password: hunter2}", &user.to_string());
        match Connection::from_kubeconfig(&text).open().await {
            Ok(_) => opened += 1,
            Err(error) => {
                assert!(!error.to_string().contains("hunter2") && !error.to_string().contains("panic"), "{error}");
            }
        }
    }
    assert!((200..1800).contains(&opened), "{opened} opened, so the values do not reach both ways out");
}
