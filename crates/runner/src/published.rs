//! A scenario's images and charts, and the registry that serves them.

use std::{net::IpAddr, sync::MutexGuard};

use kubesync_api::sync::{SourceType, SyncSpec};
use kubesync_infra::registry::{CHARTS, Door, Registry, Shelf};
use kubesync_scenario::{placeholder::RegistryField, require};
use kubesync_source::Login;

use crate::error::{Result, StepError};

pub const DEFAULT_TAG: &str = "latest";
const USERNAME: &str = "kubesync";

pub struct Published {
    registry: Registry,
    password: String,
}

impl Published {
    /// Serves them at this address.
    pub async fn new(address: IpAddr) -> Result<Self> {
        let password = format!("{:032x}", fastrand::u128(..));
        let registry = Registry::start(address, &Login::new(USERNAME, &password)).await.map_err(StepError::broken)?;
        Ok(Self { registry, password })
    }

    pub fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.registry.shelf()
    }

    pub fn ports(&self) -> [u16; 3] {
        Door::ALL.map(|door| self.registry.address(door).port())
    }

    /// The value of `${registry.…}`.
    pub fn field(&self, field: RegistryField) -> String {
        match field {
            RegistryField::Host(door) => self.registry.address(door).to_string(),
            RegistryField::Authority => self.registry.authority().to_owned(),
            RegistryField::Username => USERNAME.to_owned(),
            RegistryField::Password => self.password.clone(),
        }
    }

    /// Whether the sync's source is in this registry.
    pub fn is_source_of(&self, spec: &SyncSpec) -> bool {
        self.path_of(spec).is_some()
    }

    /// The digest in hex, or the version, that the source names now, if it is here.
    pub fn head(&self, spec: &SyncSpec) -> Option<String> {
        let (path, store) = (self.path_of(spec)?, self.shelf());
        if let Some(helm) = spec.helm.as_ref().filter(|_| spec.source_type == SourceType::Helm) {
            let highest = store.highest(&helm.chart, helm.version.as_deref().unwrap_or_default());
            return highest.filter(|_| path.trim_matches('/') == CHARTS).map(str::to_owned);
        }
        let (name, tag) = path.split_once(':').unwrap_or((path, DEFAULT_TAG));
        let digest = path.split_once('@').map(|(_, digest)| digest).or_else(|| store.digest(name, tag))?;
        digest.rsplit(':').next().map(str::to_owned)
    }

    /// Where the source is served without a login or an authority: a chart's repository, or an image by its digest.
    pub fn open_address(&self, spec: &SyncSpec) -> Option<String> {
        let (path, host) = (self.path_of(spec)?, self.registry.address(Door::Plain));
        Some(match spec.source_type {
            SourceType::Helm => format!("http://{host}/{CHARTS}"),
            _ => format!("{host}/{}@sha256:{}", path.split([':', '@']).next()?, self.head(spec)?),
        })
    }

    /// Takes out of the text all that differs from one run of a scenario to the next.
    pub fn generalize(&self, text: &str) -> String {
        let addresses = Door::ALL.map(|door| self.registry.address(door).to_string());
        let text = text.replace(&self.field(RegistryField::Password), "<password>");
        addresses.iter().fold(text, |text, address| text.replace(address, "<registry>"))
    }

    /// What follows the host in the source's address. The port is all that tells this registry from others.
    fn path_of<'a>(&self, spec: &'a SyncSpec) -> Option<&'a str> {
        let address = match spec.source_type {
            SourceType::Oci => &spec.oci.as_ref()?.image,
            SourceType::Helm => &spec.helm.as_ref()?.repo,
            SourceType::Git => return None,
        };
        let (host, path) = address.rsplit("://").next()?.split_once('/')?;
        let (host, port) = host.rsplit('@').next()?.rsplit_once(':')?;
        let is_here =
            host == "localhost" || host.trim_matches(['[', ']']).parse() == Ok(self.registry.address(Door::Plain).ip());
        (is_here && self.ports().contains(&port.parse().ok()?)).then_some(path)
    }
}

/// A name that holds a placeholder is checked when it has been filled.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    let is_valid = name.split(['/', '.', '_', '-']).all(is_word);
    require(
        is_valid || name.contains("${"),
        &format!("the name {name:?} must be lower-case letters and digits, with `._-/` between"),
    )
}

pub fn check_tag(tag: &str) -> Result<(), String> {
    let is_valid = (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    require(is_valid || tag.contains("${"), &format!("the tag {tag:?} must be letters, digits and `._-`"))
}
