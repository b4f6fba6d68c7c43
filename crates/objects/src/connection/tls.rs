//! Which certificates to trust and to present.

use std::sync::Arc;

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject as _},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};

use super::{ConnectError, handshake::is_authority};

/// Whose word to take for a server's identity.
#[derive(PartialEq, Eq)]
pub(super) enum Trust {
    /// That of these authorities, in PEM.
    Authorities(Vec<u8>),
    /// That of the operating system's authorities.
    System,
    /// The server's own.
    Anyone,
}

/// A client's certificate chain and key, in PEM.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub(super) fn config(trust: &Trust, identity: Option<&Identity>) -> Result<ClientConfig, ConnectError> {
    let crypto = Arc::new(super::crypto());
    let builder = ClientConfig::builder_with_provider(Arc::clone(&crypto)).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| ConnectError::Client(error.to_string()))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier(trust, &crypto)?);
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.load(&crypto)?))),
        None => builder.with_no_client_auth(),
    })
}

fn verifier(trust: &Trust, crypto: &Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>, ConnectError> {
    let authorities = match trust {
        Trust::System => {
            let none = |error| {
                ConnectError::invalid(
                    "the system's certificates",
                    format!("cannot be used ({error}); give an authority"),
                )
            };
            return Ok(Arc::new(rustls_platform_verifier::Verifier::new(Arc::clone(crypto)).map_err(none)?));
        }
        Trust::Anyone => None,
        Trust::Authorities(pem) => Some(Authorities::new(pem, crypto)?),
    };
    Ok(Arc::new(Verifier { authorities, crypto: Arc::clone(crypto) }))
}

/// The certificates in a PEM text. Whatever else it holds is skipped.
fn certificates(pem: &[u8], setting: &str) -> Result<Vec<CertificateDer<'static>>, ConnectError> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    if found.is_empty() {
        // "-----BEGIN" starts with this in base64, which is how cloud providers' APIs give a certificate.
        let hint = if pem.starts_with(b"LS0tLS1") { "; it is still in base64, so decode it first" } else { "" };
        return Err(ConnectError::invalid(setting, format!("has no certificate in PEM{hint}")));
    }
    Ok(found)
}

impl Identity {
    fn load(&self, crypto: &CryptoProvider) -> Result<CertifiedKey, ConnectError> {
        let invalid = |problem| ConnectError::invalid("the client's key", problem);
        let chain = certificates(&self.certificate, "the client's certificate")?;
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .map_err(|_| invalid("is not a private key in PEM, or is encrypted"))?;
        let key = (crypto.key_provider.load_private_key(key))
            .map_err(|_| invalid("must be RSA of 2048 bits or more, ECDSA or Ed25519"))?;
        let pair = CertifiedKey::new(chain, key);
        let matches = match pair.keys_match() {
            Ok(()) => true,
            Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => false,
            // rustls cannot parse X.509 v1, which `openssl x509 -req` writes. Only the server has to, and every
            // version holds the public key verbatim.
            Err(_) => {
                pair.key.public_key().is_none_or(|public| pair.cert[0].windows(public.len()).any(|it| *it == *public))
            }
        };
        if matches { Ok(pair) } else { Err(invalid("does not belong to the client's certificate")) }
    }
}

#[derive(Debug)]
struct Authorities {
    listed: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl Authorities {
    fn new(pem: &[u8], crypto: &Arc<CryptoProvider>) -> Result<Self, ConnectError> {
        let (listed, mut roots) = (certificates(pem, "the certificate authority")?, RootCertStore::empty());
        roots.add_parsable_certificates(listed.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(crypto)).build();
        let chains = chains.map_err(|_| ConnectError::invalid("the certificate authority", "is not valid X.509"))?;
        Ok(Self { listed, chains })
    }
}

/// Verifies chains as rustls does, and also takes a server whose own certificate is among the authorities.
#[derive(Debug)]
struct Verifier {
    /// None if any server will do.
    authorities: Option<Authorities>,
    crypto: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(Authorities { listed, chains }) = &self.authorities else {
            return Ok(ServerCertVerified::assertion());
        };
        match chains.verify_server_cert(presented, intermediates, name, ocsp, now) {
            // Both of these are found only after the certificate's dates have been checked.
            Err(Error::InvalidCertificate(fault))
                if listed.contains(presented) && (fault == CertificateError::UnknownIssuer || is_authority(&fault)) =>
            {
                verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.authorities.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |authorities| {
            authorities.chains.verify_tls12_signature(message, certificate, signature)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.authorities.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |authorities| {
            authorities.chains.verify_tls13_signature(message, certificate, signature)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
    use rstest::rstest;

    use super::*;

    fn self_signed(is_ca: IsCa, last_year: i32) -> rcgen::Certificate {
        let mut params = CertificateParams::new(["api.corp.test".to_owned()]).unwrap();
        (params.is_ca, params.not_after) = (is_ca, date_time_ymd(last_year, 1, 1));
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    fn verdict(trusted: &rcgen::Certificate, presented: &rcgen::Certificate, name: &str) -> Result<(), String> {
        let verifier = verifier(&Trust::Authorities(trusted.pem().into()), &crate::crypto().into());
        let name = name.try_into().unwrap();
        let verdict = verifier.unwrap().verify_server_cert(presented.der(), &[], &name, &[], UnixTime::now());
        verdict.map(drop).map_err(|error| crate::connection::handshake::explain(&error).unwrap())
    }

    #[rstest]
    fn a_certificate_that_is_its_own_authority_is_still_verified(
        #[values(IsCa::NoCa, IsCa::Ca(BasicConstraints::Unconstrained))] is_ca: IsCa,
    ) {
        let [good, twin, expired] = [4000, 4000, 2001].map(|last_year| self_signed(is_ca, last_year));
        assert_eq!(verdict(&good, &good, "api.corp.test"), Ok(()));
        assert!(verdict(&good, &good, "other.corp.test").unwrap_err().contains("set the TLS server name"));
        assert!(verdict(&expired, &expired, "api.corp.test").unwrap_err().contains("expired"));
        assert!(verdict(&good, &twin, "api.corp.test").unwrap_err().contains("certificate authority"));
    }
}
