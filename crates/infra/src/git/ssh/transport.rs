//! SSH's transport (RFC 4253), with Curve25519 (RFC 8731) and AES-GCM (RFC 5647). Keys are exchanged only once.

use std::io;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::agreement::{PrivateKey, UnparsedPublicKey, X25519, agree};
use sha2::{Digest as _, Sha256};
use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::keys::{self, Key};
use super::wire::{Fields, Message, invalid};

const VERSION: &str = "SSH-2.0-kubesync";
const IGNORE: u8 = 2;
const DEBUG: u8 = 4;
const KEXINIT: u8 = 20;
const NEWKEYS: u8 = 21;
const KEX_ECDH_INIT: u8 = 30;
const KEX_ECDH_REPLY: u8 = 31;
const MAX_PACKET: usize = 256 * 1024;
const TAG_LENGTH: usize = 16;

/// One direction's key, and its nonce, whose last eight bytes count the packets.
struct Cipher {
    key: LessSafeKey,
    nonce: [u8; 12],
}

impl Cipher {
    fn next_nonce(&mut self) -> Nonce {
        let nonce = Nonce::assume_unique_for_key(self.nonce);
        for byte in self.nonce[4..].iter_mut().rev() {
            *byte = byte.wrapping_add(1);
            if *byte != 0 {
                break;
            }
        }
        nonce
    }
}

pub struct Receiver {
    stream: BufReader<OwnedReadHalf>,
    cipher: Option<Cipher>,
}

impl Receiver {
    /// The next message that means anything. Dropping the future loses what it has read.
    pub async fn next(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let length = self.stream.read_u32().await?;
            if length as usize > MAX_PACKET {
                return Err(invalid("a packet is too long"));
            }
            let mut packet = vec![0; length as usize + if self.cipher.is_some() { TAG_LENGTH } else { 0 }];
            self.stream.read_exact(&mut packet).await?;
            if let Some(cipher) = &mut self.cipher {
                let nonce = cipher.next_nonce();
                cipher
                    .key
                    .open_in_place(nonce, Aad::from(length.to_be_bytes()), &mut packet)
                    .map_err(io::Error::other)?;
            }
            let mut fields = Fields(&packet[..length as usize]);
            let padding = usize::from(fields.byte()?);
            let message = fields.raw(fields.0.len().saturating_sub(padding))?;
            if !matches!(message.first(), Some(&(IGNORE | DEBUG))) {
                return Ok(message.to_vec());
            }
        }
    }

    async fn expect(&mut self, kind: u8) -> io::Result<Vec<u8>> {
        Some(self.next().await?)
            .filter(|it| it.first() == Some(&kind))
            .ok_or_else(|| invalid("a message is out of turn"))
    }
}

pub struct Sender {
    stream: OwnedWriteHalf,
    cipher: Option<Cipher>,
}

impl Sender {
    pub async fn send(&mut self, Message(message): Message) -> io::Result<()> {
        // The length counts towards the blocks only while it is not set apart from what is encrypted.
        let (counted, block) = if self.cipher.is_some() { (1, 16) } else { (5, 8) };
        let unpadded = counted + message.len();
        let padding = vec![0; (unpadded + 4).next_multiple_of(block) - unpadded];
        let mut packet = [&[u8::try_from(padding.len()).map_err(io::Error::other)?], &*message, &padding].concat();
        let length = u32::try_from(packet.len()).map_err(io::Error::other)?.to_be_bytes();
        if let Some(cipher) = &mut self.cipher {
            let nonce = cipher.next_nonce();
            cipher.key.seal_in_place_append_tag(nonce, Aad::from(length), &mut packet).map_err(io::Error::other)?;
        }
        self.stream.write_all(&[&length, &*packet].concat()).await
    }
}

/// Agrees on keys with a client, and gives the two directions and the session's identifier.
pub async fn handshake(stream: TcpStream, host_key: &Key) -> io::Result<(Receiver, Sender, Vec<u8>)> {
    let (input, output) = stream.into_split();
    let mut receiver = Receiver { stream: BufReader::new(input), cipher: None };
    let mut sender = Sender { stream: output, cipher: None };
    sender.stream.write_all(format!("{VERSION}\r\n").as_bytes()).await?;
    let mut their_version = String::new();
    (&mut receiver.stream).take(255).read_line(&mut their_version).await?;

    // There is no choice, so a client either takes these or hangs up. The cipher makes the MAC idle.
    let (cipher, mac, mut cookie) = ("aes256-gcm@openssh.com", "hmac-sha2-256", [0; 16]);
    aws_lc_rs::rand::fill(&mut cookie).map_err(io::Error::other)?;
    let lists = ["curve25519-sha256", keys::ALGORITHM, cipher, cipher, mac, mac, "none", "none", "", ""];
    let Message(offer) = lists.into_iter().fold(Message::new(KEXINIT).raw(&cookie), Message::text).raw(&[0]).number(0);
    sender.send(Message(offer.clone())).await?;
    let their_offer = receiver.expect(KEXINIT).await?;

    let request = receiver.expect(KEX_ECDH_INIT).await?;
    let their_key = Fields(&request[1..]).text()?;
    let private = PrivateKey::generate(&X25519).map_err(io::Error::other)?;
    let public = private.compute_public_key().map_err(io::Error::other)?;
    let Message(secret) =
        agree(&private, UnparsedPublicKey::new(&X25519, their_key), invalid("a bad key"), |secret| {
            Ok(Message::default().big_number(secret))
        })?;
    let said = Message::default().text(their_version.trim_end()).text(VERSION).text(their_offer).text(offer);
    let hash = Sha256::digest(said.text(host_key.public()).text(their_key).text(&public).raw(&secret).0).to_vec();
    sender.send(Message::new(KEX_ECDH_REPLY).text(host_key.public()).text(&public).text(host_key.sign(&hash))).await?;
    sender.send(Message::new(NEWKEYS)).await?;
    receiver.expect(NEWKEYS).await?;

    let derive = |letter: u8| Sha256::digest([&*secret, &hash, &[letter], &hash].concat());
    let cipher = |nonce, key| {
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &derive(key)).map_err(io::Error::other)?);
        io::Result::Ok(Some(Cipher { key, nonce: derive(nonce)[..12].try_into().map_err(io::Error::other)? }))
    };
    (receiver.cipher, sender.cipher) = (cipher(b'A', b'C')?, cipher(b'B', b'D')?);
    Ok((receiver, sender, hash))
}
