//! Ed25519 keys, as SSH spells them (RFC 8709).

use std::io;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair as _, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::wire::{Fields, Message};

pub const ALGORITHM: &str = "ssh-ed25519";

pub struct Key {
    seed: [u8; 32],
    pair: Ed25519KeyPair,
}

impl Key {
    pub fn generate() -> io::Result<Self> {
        let mut seed = [0; 32];
        aws_lc_rs::rand::fill(&mut seed).map_err(io::Error::other)?;
        Ok(Self { seed, pair: Ed25519KeyPair::from_seed_unchecked(&seed).map_err(io::Error::other)? })
    }

    /// The public key, as messages hold it.
    pub fn public(&self) -> Vec<u8> {
        Message::default().text(ALGORITHM).text(self.pair.public_key()).0
    }

    /// The public key, as files hold it.
    pub fn public_line(&self) -> String {
        format!("{ALGORITHM} {}", BASE64_STANDARD.encode(self.public()))
    }

    /// The text of a private key's file, with no passphrase.
    pub fn private_file(&self) -> String {
        let (public, check) = (self.pair.public_key().as_ref(), 0);
        let private = Message::default().number(check).number(check).raw(&self.public());
        let mut private = private.text([&self.seed, public].concat()).text("").0;
        private.extend((1..).take(private.len().next_multiple_of(8) - private.len()).collect::<Vec<u8>>());
        let file = Message::default().raw(b"openssh-key-v1\0").text("none").text("none").text("");
        let encoded = BASE64_STANDARD.encode(file.number(1).text(self.public()).text(private).0);
        let lines: Vec<_> = encoded.as_bytes().chunks(70).map(String::from_utf8_lossy).collect();
        format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----\n", lines.join("\n"))
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        Message::default().text(ALGORITHM).text(self.pair.sign(message)).0
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let (mut fields, public) = (Fields(signature), UnparsedPublicKey::new(&ED25519, self.pair.public_key()));
        fields.text().is_ok_and(|name| name == ALGORITHM.as_bytes())
            && fields.text().is_ok_and(|signature| public.verify(message, signature).is_ok())
    }
}
