//! AutoMTLS: each side trusts the one certificate that the other made for this run.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, UnixTime, pem::PemObject as _},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};
use tokio_rustls::TlsAcceptor;

use crate::ServeError;

/// An acceptor that admits only the holder of `client_pem`, and the certificate that it presents.
pub(crate) fn acceptor(client_pem: &str) -> Result<(TlsAcceptor, CertificateDer<'static>), ServeError> {
    // AWS-LC may take 40 ms to make its first random number, and a plan starts the provider three times.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, which a local socket does not need")]
    let crypto = Arc::new(crypto::ring::default_provider());
    let client = CertificateDer::from_pem_slice(client_pem.as_bytes())?;
    // Terraform's key is P-521, which ring lacks. To verify takes no random numbers.
    let algorithms = crypto::aws_lc_rs::default_provider().signature_verification_algorithms;
    let verifier = Pinned { client, algorithms };
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = rcgen::CertificateParams::new(["localhost".to_owned()])?.self_signed(&key)?;
    let mut config = ServerConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(Arc::new(verifier))
        .with_single_cert(vec![certificate.der().clone()], key.into())?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok((Arc::new(config).into(), certificate.into()))
}

/// Terraform's certificate calls itself an authority, so the stock verifier would refuse it as a client's.
#[derive(Debug)]
struct Pinned {
    client: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if *presented == self.client {
            Ok(ClientCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertifiedKey, KeyPair};
    use rustls::{ClientConfig, RootCertStore};
    use tokio_rustls::TlsConnector;

    use super::*;

    fn identity() -> CertifiedKey<KeyPair> {
        let signing_key = KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::new(["localhost".to_owned()]).unwrap();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        CertifiedKey { cert: params.self_signed(&signing_key).unwrap(), signing_key }
    }

    async fn admits(trusted: &str, client: Option<CertifiedKey<KeyPair>>) -> bool {
        let (acceptor, server) = acceptor(trusted).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(server).unwrap();
        let config = ClientConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let config = match client {
            Some(client) => config.with_client_auth_cert(vec![client.cert.into()], client.signing_key.into()).unwrap(),
            None => config.with_no_client_auth(),
        };
        let (near, far) = tokio::io::duplex(1 << 16);
        let connecting = TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), near);
        tokio::join!(acceptor.accept(far), connecting).0.is_ok()
    }

    #[tokio::test]
    async fn only_terraforms_certificate_is_admitted() {
        let terraform = identity();
        let pem = terraform.cert.pem();
        assert!(admits(&pem, Some(terraform)).await);
        assert!(!admits(&pem, Some(identity())).await);
        assert!(!admits(&pem, None).await);
    }
}
