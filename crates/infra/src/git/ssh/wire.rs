//! SSH's encoding of values (RFC 4251, section 5).

use std::io;

/// A peer has broken the protocol, or asked for what this server lacks.
pub fn invalid(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

/// Builds a message.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    pub fn new(kind: u8) -> Self {
        Self(vec![kind])
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    pub fn number(self, number: u32) -> Self {
        self.raw(&number.to_be_bytes())
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Self {
        self.number(text.as_ref().len().try_into().unwrap_or(u32::MAX)).raw(text.as_ref())
    }

    /// A positive integer of any size, from its big-endian bytes.
    pub fn big_number(self, bytes: &[u8]) -> Self {
        let digits = &bytes[bytes.iter().take_while(|byte| **byte == 0).count()..];
        let sign: &[u8] = if digits.first().is_some_and(|first| *first >= 0x80) { &[0] } else { &[] };
        self.text([sign, digits].concat())
    }
}

/// Takes a message apart.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn raw(&mut self, count: usize) -> io::Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| invalid("a message is too short"))
    }

    pub fn byte(&mut self) -> io::Result<u8> {
        Ok(self.raw(1)?[0])
    }

    pub fn number(&mut self) -> io::Result<u32> {
        Ok(self.raw(4)?.iter().fold(0, |number, byte| number << 8 | u32::from(*byte)))
    }

    pub fn text(&mut self) -> io::Result<&'a [u8]> {
        let length = self.number()?;
        self.raw(length as usize)
    }
}

#[cfg(test)]
mod tests {
    /// One shared secret in 256 starts with a zero, so no test with `ssh` would be sure to meet one.
    #[test]
    fn a_big_number_has_no_leading_zero_but_for_its_sign() {
        let encoded = |bytes| super::Message::default().big_number(bytes).0;
        assert_eq!(encoded(&[0, 0, 0x7f, 0]), [0, 0, 0, 2, 0x7f, 0]);
        assert_eq!(encoded(&[0, 0x80]), [0, 0, 0, 2, 0, 0x80]);
    }
}
