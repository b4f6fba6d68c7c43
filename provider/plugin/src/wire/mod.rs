//! The only place that knows the wire format: protobuf messages, and values in MessagePack and JSON.

mod calls;
mod json;
mod messages;
mod msgpack;
mod service;
#[cfg(test)]
mod tests;

pub(crate) use service::Service;

/// Bytes that are not a value of the expected type.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a value does not have the type {0}")]
struct Malformed(crate::Type);

impl From<Malformed> for crate::Diagnostic {
    fn from(error: Malformed) -> Self {
        Self::bug(error)
    }
}
