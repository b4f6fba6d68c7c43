//! Throwaway certificates for servers that live as long as a test.

use std::net::IpAddr;

pub use rcgen::Error;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// A private certificate authority. Its key never leaves memory.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub struct Identity {
    /// The certificate.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

impl Authority {
    /// Makes a self-signed authority.
    pub fn new(name: &str) -> Result<Self, Error> {
        let mut params = named(name, Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        CertifiedIssuer::self_signed(params, new_key()?).map(Self)
    }

    /// The certificate that clients must trust, as PEM.
    pub fn certificate(&self) -> String {
        self.0.pem()
    }

    /// Issues a certificate for a server at `address`, which may also be called `localhost`.
    pub fn server(&self, address: IpAddr) -> Result<Identity, Error> {
        self.server_also_called(address, &[])
    }

    /// Like [`server`](Self::server), with more names.
    pub fn server_also_called(&self, address: IpAddr, names: &[&str]) -> Result<Identity, Error> {
        let names = ["localhost"].iter().chain(names).map(ToString::to_string);
        let params = named("server", [address.to_string()].into_iter().chain(names).collect())?;
        self.issue(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// Issues a certificate that Kubernetes reads as `user` in `group`.
    pub fn client(&self, user: &str, group: &str) -> Result<Identity, Error> {
        let mut params = named(user, Vec::new())?;
        params.distinguished_name.push(DnType::OrganizationName, group);
        self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn issue(&self, mut params: CertificateParams, usage: ExtendedKeyUsagePurpose) -> Result<Identity, Error> {
        params.extended_key_usages = vec![usage];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

impl Identity {
    /// The server's side of TLS with this identity.
    pub fn acceptor(&self) -> std::io::Result<TlsAcceptor> {
        use std::io::Error;
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes()).collect::<Result<_, _>>();
        let chain = chain.map_err(Error::other)?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(Error::other)?;
        let config = rustls::ServerConfig::builder_with_provider(kubesync_objects::crypto().into())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        Ok(std::sync::Arc::new(config.map_err(Error::other)?).into())
    }
}

/// A P-256 key. The API server checks a client's certificate at each request, and with rcgen's default of P-384 that is
/// a quarter of its work.
pub(crate) fn new_key() -> Result<KeyPair, Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

fn named(common_name: &str, hosts: Vec<String>) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}
