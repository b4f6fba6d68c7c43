//! Pulls an image from an OCI registry, and flattens its layers into one tree.

mod layers;

use std::{
    io,
    net::IpAddr,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use oci_client::{
    Client, Reference,
    client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol, linux_amd64_resolver},
    errors::{OciDistributionError, OciError},
    manifest::OciImageManifest,
    secrets::RegistryAuth,
};
use tempfile::TempDir;

use crate::{
    Access, LIMIT, Snapshot, Source,
    snapshot::{clear, scratch},
    with_causes,
};

/// An image could not be pulled.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{image:?} is not an image's name, such as registry.example.com/team/config:v1: {why}")]
    Name { image: String, why: String },
    #[error("cannot pull the image {image}: {why}")]
    Pull { image: String, why: String },
    #[error("the registry did not answer within {} seconds", LIMIT.as_secs())]
    TimedOut,
    #[error("cannot unpack the image: {0}")]
    Unpack(#[from] io::Error),
}

/// The files of an image, which is named with a tag or a digest. They are removed when it is dropped.
pub struct Image {
    folder: TempDir,
    name: String,
    /// Making a client reads all of the system's certificates, so one that has worked is kept.
    client: Option<(Access, Client)>,
    /// The digest of what is unpacked, in hex.
    current: Option<String>,
}

impl Image {
    /// An image that is to be unpacked inside `work_dir`.
    pub fn new(work_dir: &Path, name: &str) -> io::Result<Self> {
        Ok(Self { folder: scratch(work_dir, "image-")?, name: name.to_owned(), client: None, current: None })
    }

    fn tree(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    async fn pull(&mut self, access: &Access) -> Result<String, Error> {
        let image = self.name.clone();
        let reference = image.parse::<Reference>();
        let reference = reference.map_err(|why| Error::Name { image: image.clone(), why: why.to_string() })?;
        // What a digest names cannot change, so the registry may even have lost it.
        if let Some(current) = self.current.as_ref().filter(|_| reference.digest().is_some()) {
            return Ok(current.clone());
        }
        let failed = |error| Error::Pull { image: image.clone(), why: describe(&error) };
        let (client, manifest, digest) = self.manifest(&reference, access).await.map_err(failed)?;
        let digest = digest.rsplit(':').next().unwrap_or_default().to_owned();
        if self.current.as_ref() != Some(&digest) {
            self.current = None;
            let (tree, blob) = (self.tree(), self.folder.path().join("layer"));
            clear(&tree)?;
            for layer in &manifest.layers {
                let mut file = tokio::fs::File::create(&blob).await?;
                client.pull_blob(&reference, layer, &mut file).await.map_err(failed)?;
                tokio::io::AsyncWriteExt::flush(&mut file).await?;
                layers::apply(&blob, &tree)?;
            }
            self.current = Some(digest.clone());
        }
        self.client = Some((access.clone(), client));
        Ok(digest)
    }

    async fn manifest(
        &mut self,
        reference: &Reference,
        access: &Access,
    ) -> Result<(Client, OciImageManifest, String), OciDistributionError> {
        let auth =
            access.login.clone().map_or(RegistryAuth::Anonymous, |it| RegistryAuth::Basic(it.username, it.password));
        let ask = async |client: Client| {
            let (manifest, digest) = client.pull_image_manifest(reference, &auth).await?;
            Ok((client, manifest, digest))
        };
        if let Some((_, client)) = self.client.take().filter(|(used, _)| used == access) {
            return ask(client).await;
        }
        match ask(connect(access, ClientProtocol::Https)?).await {
            Err(secure @ OciDistributionError::RequestError(_)) if is_nearby(reference.registry()) => {
                match ask(connect(access, ClientProtocol::Http)?).await {
                    // It speaks HTTPS after all, so the first error is the one to mend.
                    Err(
                        OciDistributionError::RequestError(_) | OciDistributionError::ServerError { code: 400, .. },
                    ) => Err(secure),
                    plain => plain,
                }
            }
            secure => secure,
        }
    }
}

#[async_trait]
impl Source for Image {
    async fn fetch(&mut self, access: &Access) -> Result<Snapshot, crate::Error> {
        let revision =
            tokio::time::timeout(LIMIT, Box::pin(self.pull(access))).await.unwrap_or(Err(Error::TimedOut))?;
        Ok(Snapshot { folder: self.tree(), revision })
    }
}

/// The client's own words leave out the registry's codes, which are what people search for.
fn describe(error: &OciDistributionError) -> String {
    match error {
        OciDistributionError::UnauthorizedError { url } => {
            format!("{url}: UNAUTHORIZED: the login is wrong or missing")
        }
        OciDistributionError::RegistryError { envelope, url } => {
            let code = |error: &OciError| serde_json::json!(error.code).as_str().unwrap_or_default().to_owned();
            let said: Vec<_> = envelope.errors.iter().map(|it| format!("{}: {}", code(it), it.message)).collect();
            format!("{url}: {}", said.join("; "))
        }
        other => with_causes(other),
    }
}

fn connect(access: &Access, protocol: ClientProtocol) -> Result<Client, OciDistributionError> {
    let authority = access.authority.clone().map(|data| Certificate { encoding: CertificateEncoding::Pem, data });
    // Only a proxy of its own keeps the client from using this machine's, so it gets one that serves no host.
    let (proxy, no_proxy) = match &access.proxy {
        Some(proxy) => (proxy.clone(), None),
        None => ("http://unused.invalid".to_owned(), Some("*,0.0.0.0/0,::/0".to_owned())),
    };
    Client::try_from(ClientConfig {
        protocol,
        accept_invalid_certificates: access.trusts_anyone,
        extra_root_certificates: authority.into_iter().collect(),
        // The same on every machine, since the revision is the digest of the image that is picked.
        platform_resolver: Some(Box::new(linux_amd64_resolver)),
        https_proxy: Some(proxy),
        no_proxy,
        ..ClientConfig::default()
    })
}

/// Whether the registry is on this machine or a private network. As for other OCI tools, it may then speak plain HTTP.
fn is_nearby(registry: &str) -> bool {
    let host = registry.rsplit_once(':').filter(|_| !registry.ends_with(']')).map_or(registry, |(host, _)| host);
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_private(),
        Ok(IpAddr::V6(address)) => address.is_loopback(),
        Err(_) => matches!(host.rsplit('.').next(), Some("localhost" | "local")),
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("127.0.0.1:5000", true)]
    #[case("localhost", true)]
    #[case("[::1]:5000", true)]
    #[case("172.18.0.1:5000", true)]
    #[case("registry.team.svc.cluster.local:5000", true)]
    #[case("172.32.0.1", false)]
    #[case("localhost.example.com", false)]
    fn only_a_nearby_registry_may_speak_plain_http(#[case] registry: &str, #[case] may: bool) {
        assert_eq!(super::is_nearby(registry), may);
    }
}
