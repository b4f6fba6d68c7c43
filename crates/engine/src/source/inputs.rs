//! What a source needs from the Secrets and ConfigMaps that it names.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use kubesync_api::sync::{self, GitAuth, ValuesFileRef};
use kubesync_objects::Object;
use kubesync_source::{Access, Login, SshKey};

use super::fetch::Spec;

const DEFAULT_VALUES_KEY: &str = "values.yaml";

/// See the [module](self). It has no `Debug`.
pub struct Inputs {
    pub access: Access,
    /// The texts of a chart's values files, the weakest first.
    pub values: Vec<Vec<u8>>,
}

impl Spec {
    /// The kind and the name of each object that it names in its sync's namespace.
    pub fn inputs(&self) -> Vec<(&str, &str)> {
        let secrets = [self.secrets().secret(), self.secrets().ca_secret()].into_iter().flatten();
        let maps = self.values_files().iter().filter_map(|file| file.name.as_deref());
        secrets.map(|name| ("Secret", name)).chain(maps.map(|name| ("ConfigMap", name))).collect()
    }

    /// The texts of a chart's values files, the weakest first, from those of its [inputs](Self::inputs) that exist.
    pub fn values(&self, objects: &[Object]) -> Result<Vec<Vec<u8>>, String> {
        self.values_files().iter().map(|file| values_file(file, objects)).collect()
    }

    fn secrets(&self) -> &sync::Access {
        match self {
            Self::Git(git) => &git.access,
            Self::Oci(oci) => &oci.access,
            Self::Helm(helm) => &helm.access,
        }
    }

    fn values_files(&self) -> &[ValuesFileRef] {
        if let Self::Helm(helm) = self { &helm.values_file_refs } else { &[] }
    }
}

impl Inputs {
    /// Reads them from those of the source's [inputs](Spec::inputs) that exist, or tells why the sync stalls.
    pub fn read(source: &Spec, objects: &[Object]) -> Result<Self, String> {
        let value = |name: &str, key: &str, needed_by: &str| {
            let secret = objects.iter().find(|it| it.is_secret() && it.name() == name);
            let secret = secret.ok_or_else(|| format!("Secret {name} not found: {needed_by}"))?;
            let decoded = secret.json()["data"][key].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            decoded.ok_or_else(|| format!("Secret {name} has no key {key:?}: {needed_by}"))
        };
        let mut access = Access::default();
        if let Some(name) = source.secrets().secret() {
            let needs = |auth: &str, key| value(name, key, &format!("{auth} auth needs it to log in to the server"));
            let login = |password| Ok::<_, String>(Login::new(needs("token", "username")?, needs("token", password)?));
            match source {
                Spec::Git(git) if git.auth == GitAuth::Ssh => {
                    let known_hosts = needs("ssh", "known_hosts").ok();
                    access.ssh = Some(SshKey { private: needs("ssh", "ssh")?, known_hosts });
                }
                Spec::Git(git) if git.auth == GitAuth::CookieFile => {
                    access.cookies = Some(needs("cookiefile", "cookie_file")?);
                }
                Spec::Git(_) => access.login = Some(login("token")?),
                Spec::Oci(_) | Spec::Helm(_) => access.login = Some(login("password")?),
            }
        }
        if let Some(name) = source.secrets().ca_secret() {
            access.authority = Some(value(name, "cert", "caCertSecretRef needs it to trust the server")?);
        }
        if let Spec::Git(git) = source {
            access.trusts_anyone = git.no_ssl_verify == Some(true);
            access.proxy = git.proxy.clone().filter(|proxy| !proxy.is_empty());
        }
        Ok(Self { access, values: source.values(objects)? })
    }
}

fn values_file(file: &ValuesFileRef, objects: &[Object]) -> Result<Vec<u8>, String> {
    let name = file.name.as_deref().unwrap_or_default();
    let key = file.data_key.as_deref().filter(|key| !key.is_empty()).unwrap_or(DEFAULT_VALUES_KEY);
    let map = objects.iter().find(|it| it.kind() == "ConfigMap" && it.name() == name);
    let map = map.ok_or_else(|| format!("ConfigMap {name} not found: valuesFileRefs names it"))?.json();
    if map["immutable"] != true {
        return Err(format!("ConfigMap {name} must be immutable, since valuesFileRefs names it"));
    }
    let text = map["data"][key].as_str();
    text.map(Vec::from).ok_or_else(|| format!("ConfigMap {name} has no key {key:?}, which valuesFileRefs names"))
}

#[cfg(test)]
mod tests {
    use kubesync_objects::yaml;
    use rstest::rstest;

    use super::*;

    const OBJECTS: &str = "
{apiVersion: v1, kind: Secret, metadata: {name: git}, data: {username: bWU=, token: aHVudGVyMg==}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: loose}, data: {values.yaml: a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {values.yaml: a}}";

    #[rstest]
    #[case("git: {repo: r, auth: token, secretRef: {name: s}}", "Secret s not found: token")]
    #[case("git: {repo: r, auth: none, caCertSecretRef: {name: s}}", "Secret s not found: caCert")]
    #[case("git: {repo: r, auth: ssh, secretRef: {name: git}}", "Secret git has no key \"ssh\"")]
    #[case("git: {repo: r, auth: cookiefile, secretRef: {name: git}}", "Secret git has no key \"cookie_file\"")]
    #[case(
        "sourceType: oci, oci: {image: i, auth: token, secretRef: {name: git}}",
        "Secret git has no key \"password\""
    )]
    #[case(
        "sourceType: helm, helm: {repo: r, chart: c, auth: none, valuesFileRefs: [{name: git}]}",
        "ConfigMap git not"
    )]
    #[case("sourceType: helm, helm: {repo: r, chart: c, auth: none, valuesFileRefs: [{name: loose}]}", "immutable")]
    #[case(
        "sourceType: helm, helm: {repo: r, chart: c, auth: none, valuesFileRefs: [{name: fixed, dataKey: b}]}",
        "\"b\""
    )]
    fn what_is_missing_is_named(#[case] spec: &str, #[case] words: &str) {
        let sync = format!("{{kind: RootSync, metadata: {{name: a, namespace: b}}, spec: {{{spec}}}}}");
        let source = Spec::of(&yaml::read(&sync).unwrap().remove(0)).unwrap();
        let objects: Vec<_> = yaml::objects(OBJECTS).unwrap().into_iter().map(|it| it.content).collect();
        let message = Inputs::read(&source, &objects).err().unwrap();
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
}
