//! The algorithms of TLS: AWS-LC's, without its random numbers.
//!
//! AWS-LC takes 40 ms to make its first one, as it measures the processor's jitter. Only a variable at build time turns
//! that off, and `cargo install` would not have it. So what takes random numbers comes from ring, which asks the system.

use std::sync::Arc;

use libcrux_ml_kem::mlkem768::{self, MlKem768PrivateKey};
use rustls::{
    Error, NamedGroup, PeerMisbehaved, ProtocolVersion,
    crypto::{
        ActiveKeyExchange, CompletedKeyExchange, CryptoProvider, KeyProvider, SharedSecret, SupportedKxGroup,
        aws_lc_rs,
        ring::{self, kx_group},
    },
    pki_types::PrivateKeyDer,
    sign::SigningKey,
};

/// See the [module](self).
pub fn crypto() -> CryptoProvider {
    #[expect(deprecated, reason = "ring lacks a post-quantum key exchange, and one is added here")]
    let secure_random = ring::default_provider().secure_random;
    let kx_groups = vec![&X25519MlKem768, kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    CryptoProvider { secure_random, kx_groups, key_provider: &Keys, ..aws_lc_rs::default_provider() }
}

/// Makes [`crypto`] the default of rustls. Call it before the first use of TLS; later calls do nothing.
pub fn install_crypto() {
    crypto().install_default().ok();
}

/// Random bytes that are fit for a key.
pub fn random_bytes<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    crypto().secure_random.fill(&mut bytes)?;
    Ok(bytes)
}

#[derive(Debug)]
struct Keys;

impl KeyProvider for Keys {
    /// Only AWS-LC signs with P-521, or with RSA of more than 4096 bits.
    fn load_private_key(&self, key: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, Error> {
        ring::sign::any_supported_type(&key).or_else(|_| aws_lc_rs::sign::any_supported_type(&key))
    }
}

/// The hybrid that API servers prefer from Kubernetes 1.33. In shares and in the secret, ML-KEM comes before X25519.
#[derive(Debug)]
struct X25519MlKem768;

struct Exchange {
    post_quantum: MlKem768PrivateKey,
    classical: Box<dyn ActiveKeyExchange>,
    share: Vec<u8>,
}

impl SupportedKxGroup for X25519MlKem768 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let (post_quantum, public) = mlkem768::generate_key_pair(random_bytes()?).into_parts();
        let classical = kx_group::X25519.start()?;
        let share = [public.as_slice(), classical.pub_key()].concat();
        Ok(Box::new(Exchange { post_quantum, classical, share }))
    }

    /// This is a server's side, and our servers are for tests.
    fn start_and_complete(&self, share: &[u8]) -> Result<CompletedKeyExchange, Error> {
        aws_lc_rs::kx_group::X25519MLKEM768.start_and_complete(share)
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3
    }
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, share: &[u8]) -> Result<SharedSecret, Error> {
        let (ciphertext, classical) = share.split_first_chunk().ok_or(PeerMisbehaved::InvalidKeyShare)?;
        let post_quantum = mlkem768::decapsulate(&self.post_quantum, &ciphertext.into());
        Ok([&post_quantum, self.classical.complete(classical)?.secret_bytes()].concat().into())
    }

    /// With this, an older server answers the first message too.
    fn hybrid_component(&self) -> Option<(NamedGroup, &[u8])> {
        Some((self.classical.group(), self.classical.pub_key()))
    }

    fn complete_hybrid_component(self: Box<Self>, share: &[u8]) -> Result<SharedSecret, Error> {
        self.classical.complete(share)
    }

    fn pub_key(&self) -> &[u8] {
        &self.share
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use rustls::{ClientConfig, HandshakeKind, RootCertStore, ServerConfig};
    use tokio_rustls::{TlsAcceptor, TlsConnector};

    use super::*;

    #[rstest]
    #[case(aws_lc_rs::kx_group::X25519MLKEM768, HandshakeKind::Full)]
    #[case(aws_lc_rs::kx_group::X25519, HandshakeKind::Full)]
    #[case(aws_lc_rs::kx_group::SECP256R1, HandshakeKind::FullWithHelloRetryRequest)]
    #[tokio::test]
    async fn keys_are_agreed_with_aws_lc(#[case] group: &'static dyn SupportedKxGroup, #[case] kind: HandshakeKind) {
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let theirs = CryptoProvider { kx_groups: vec![group], ..aws_lc_rs::default_provider() };
        let server = ServerConfig::builder_with_provider(theirs.into()).with_safe_default_protocol_versions().unwrap();
        let chain = vec![identity.cert.der().clone()];
        let server = server.with_no_client_auth().with_single_cert(chain, identity.signing_key.into()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(identity.cert.into()).unwrap();
        let client =
            ClientConfig::builder_with_provider(crypto().into()).with_safe_default_protocol_versions().unwrap();
        let client = client.with_root_certificates(roots).with_no_client_auth();

        let (near, far) = tokio::io::duplex(1 << 16);
        let connecting = TlsConnector::from(Arc::new(client)).connect("localhost".try_into().unwrap(), near);
        let (stream, _) = tokio::try_join!(connecting, TlsAcceptor::from(Arc::new(server)).accept(far)).unwrap();
        let session = stream.get_ref().1;
        assert_eq!(session.negotiated_key_exchange_group().unwrap().name(), group.name());
        assert_eq!(session.handshake_kind(), Some(kind));
    }

    #[rstest]
    fn a_share_of_another_length_is_refused(#[values(0, 32, 1088, 1119, 1121)] length: usize) {
        assert!(X25519MlKem768.start().unwrap().complete(&vec![9; length]).is_err());
    }
}
