//! The scenarios' registry as `crane` and `helm` see it, and our own clients on it.

use std::{net::Ipv4Addr, sync::Arc};

use kubesync_infra::{
    files,
    registry::{Door, Files, Registry},
    tools::{Tool, Tools},
};
use kubesync_source::{
    Access, LIMIT, Login, Program, Source,
    helm::{Chart, Release, RemoteChart, Settings},
    oci::Image,
};
use kubesync_tests::Sandbox;
use rstest::rstest;

const TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}
data: {seen: "{{ .Values.a }} {{ .Values.b }} {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "a.io/v1" }}"}
"#;

fn tree(files: &[(&str, &str)]) -> Files {
    files.iter().map(|(path, text)| (path.parse().unwrap(), text.as_bytes().to_vec())).collect()
}

async fn start() -> Registry {
    Registry::start(Ipv4Addr::LOCALHOST.into(), &Login::new("me", "hunter2")).await.unwrap()
}

fn access(registry: &Registry, password: &str) -> Access {
    Access {
        login: Some(Login::new("me", password)),
        authority: Some(registry.authority().into()),
        ..Access::default()
    }
}

fn release(sandbox: &Sandbox, chart: Chart, settings: Settings) -> Release {
    Release::new(&sandbox.path(""), Arc::new(Tools::from_env().unwrap()), chart, settings).unwrap()
}

fn remote(repository: &str, version: &str) -> Chart {
    let version = Some(version.to_owned()).filter(|version| !version.is_empty());
    Chart::Remote(RemoteChart { repository: repository.to_owned(), name: "till".to_owned(), version })
}

#[tokio::test]
#[cfg_attr(not(has = "crane"), ignore = "needs crane")]
async fn crane_finds_an_image_valid_and_gets_its_files() {
    let (registry, sandbox) = (start().await, Sandbox::default());
    let long = format!("{}/ü.yaml", "deep/".repeat(30) + "er");
    let digest = registry.shelf().push_image("team/config", "v1", &tree(&[("a", "one"), (&long, "two")])).unwrap();
    let authority = sandbox.write("ca.pem", registry.authority());
    let crane = async |args: &[&str]| {
        let mut crane = Program::bare("crane", LIMIT);
        crane.current_dir(sandbox.path("")).env("HOME", sandbox.path("")).env("SSL_CERT_FILE", &authority);
        crane.args(args).text().await.map_err(|error| error.words())
    };
    let [plain, secure, private] = Door::ALL.map(|door| format!("{}/team/config", registry.address(door)));
    assert!(crane(&["validate", "--remote", &format!("{plain}:v1")]).await.unwrap().starts_with("PASS"));
    assert_eq!(crane(&["ls", &plain]).await.unwrap(), "v1");
    crane(&["export", &format!("{plain}@{digest}"), "files.tar"]).await.unwrap();
    Program::bare("tar", LIMIT).current_dir(sandbox.path("")).args(["-xf", "files.tar"]).run().await.unwrap();
    assert_eq!([sandbox.read("a"), sandbox.read(&long)], ["one", "two"]);

    // On macOS, Go trusts only the keychain.
    if cfg!(target_os = "linux") {
        assert_eq!(crane(&["digest", &format!("{secure}:v1")]).await.unwrap(), digest);
        assert!(crane(&["digest", &format!("{private}:v1")]).await.unwrap_err().contains("UNAUTHORIZED"));
        let host = registry.address(Door::Private).to_string();
        crane(&["auth", "login", &host, "--username=me", "--password=hunter2"]).await.unwrap();
        assert_eq!(crane(&["digest", &format!("{private}:v1")]).await.unwrap(), digest);
    }
    assert!(crane(&["tag", &format!("{plain}:v1"), "v2"]).await.unwrap_err().contains("UNSUPPORTED"));
    assert!(registry.shelf().delete_image("team/config", "v1"));
    assert!(crane(&["manifest", &format!("{plain}@{digest}")]).await.unwrap_err().contains("MANIFEST_UNKNOWN"));
}

#[tokio::test]
async fn an_image_is_pulled_through_each_door_and_only_with_what_that_needs() {
    let (registry, sandbox) = (start().await, Sandbox::default());
    let image = |door| Image::new(&sandbox.path(""), &format!("{}/config", registry.address(door))).unwrap();
    let (mut images, right) = (Door::ALL.map(image), access(&registry, "hunter2\n"));
    for file in ["first", "in/second"] {
        let digest = registry.shelf().push_image("config", "latest", &tree(&[(file, "")])).unwrap();
        for image in &mut images {
            let pulled = image.fetch(&right).await.unwrap();
            assert_eq!(
                (format!("sha256:{}", pulled.revision), pulled.files().unwrap()),
                (digest.clone(), vec![file.into()])
            );
        }
    }
    let [_, secure, private] = &mut images;
    let untrusted = secure.fetch(&Access::default()).await.unwrap_err().to_string();
    assert!(untrusted.contains("certificate"), "{untrusted}");
    let stranger = private.fetch(&access(&registry, "swordfish")).await.unwrap_err().to_string();
    assert!(stranger.contains("UNAUTHORIZED") && !stranger.contains("swordfish"), "{stranger}");
}

#[rstest]
#[case("https")]
#[case("oci")]
#[tokio::test]
async fn helm_pulls_a_private_chart_and_only_with_its_login_and_authority(#[case] scheme: &str) {
    let (registry, sandbox) = (start().await, Sandbox::default());
    for version in ["1.0.0", "1.1.0+build", "2.0.0"] {
        registry.shelf().push_chart(Some("till"), Some(version), tree(&[("templates/map.yaml", TEMPLATE)])).unwrap();
    }
    let repository = format!("{scheme}://{}/charts", registry.address(Door::Private));
    let mut release = release(&sandbox, remote(&repository, "1.x"), Settings::default());
    let untrusted = release.fetch(&Access::default()).await.unwrap_err().to_string();
    assert!(untrusted.contains("certificate"), "{untrusted}");
    let stranger = release.fetch(&access(&registry, "swordfish")).await.unwrap_err().to_string();
    assert!(stranger.contains("401") && !stranger.contains("swordfish"), "{stranger}");
    let rendered = release.fetch(&access(&registry, "hunter2")).await.unwrap();
    assert_eq!(
        (&*rendered.revision, rendered.files().unwrap()),
        ("1.1.0+build", vec!["till/templates/map.yaml".into()])
    );
}

/// `synced` must wait for the version that an engine's Helm will pick.
#[tokio::test]
async fn the_registry_knows_which_version_helm_picks_from_a_range() {
    let (registry, sandbox) = (start().await, Sandbox::default());
    for version in ["0.1.0", "0.1.5", "0.2.0", "1.0.0", "1.2.0", "1.2.9", "1.10.0", "1.11.0-rc.1", "v2.0.0", "3.0.0-a"]
    {
        registry.shelf().push_chart(Some("till"), Some(version), Files::new()).unwrap();
    }
    let helm = Tools::from_env().unwrap().require(Tool::Helm).await.unwrap();
    let repository = format!("http://{}/charts", registry.address(Door::Plain));
    let ranges = "|*|1|1.2|1.x|v1.2.x|^1.0.0|^0.1.0|~1.2.0|~> 1.2|>=1.0.0 <1.10.0|>= 1.0, < 2|0.1.0 - 1.2|<1 || 1.2.0|\
        !=2.0.0|<=1.2|2.0.0|>=0.0.0-0|^1.0.0-0|<1.11.0-z|1.11.0-rc.1|>9|latest";
    for range in ranges.replace("||", "OR").split('|').map(|range| range.replace("OR", "||")) {
        let mut show = Program::bare(&helm, LIMIT);
        show.env("HOME", sandbox.path("")).args(["show", "chart", "till", "--repo", &repository, "--version", &range]);
        let shown = show.text().await.unwrap_or_default();
        let picked = shown.lines().find_map(|line| line.strip_prefix("version: "));
        assert_eq!(registry.shelf().highest("till", &range), picked, "{range:?}");
    }
}

#[tokio::test]
async fn a_chart_on_disk_is_rendered_for_the_given_values_version_and_apis() {
    let sandbox = Sandbox::default();
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: till, version: 1.0.0}");
    sandbox.write("chart/templates/map.yaml", TEMPLATE);
    let mut package = Program::bare(Tools::from_env().unwrap().require(Tool::Helm).await.unwrap(), LIMIT);
    package.env("HOME", sandbox.path("")).current_dir(sandbox.path("")).args(["package", "chart"]).run().await.unwrap();
    let settings = Settings {
        name: Some("east".into()),
        namespace: Some("shop".into()),
        values: vec!["{a: 1, b: 1}".into(), "\u{feff}b: 2\r\n".into()],
        kubernetes: Some("1.29.4".into()),
        api_versions: vec!["a.io/v1".into()],
        ..Settings::default()
    };
    for place in ["chart", "till-1.0.0.tgz"] {
        let mut release = release(&sandbox, Chart::Local(sandbox.path(place)), settings.clone());
        let rendered = release.fetch(&Access::default()).await.unwrap();
        let text = files::read(&rendered.folder.join("till/templates/map.yaml")).unwrap();
        assert!(text.contains(r#"{name: "east", namespace: "shop"}"#) && text.contains("1 2 v1.29.4 true"), "{text}");
    }
}
