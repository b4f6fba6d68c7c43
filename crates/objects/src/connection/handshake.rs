//! What a failed TLS handshake means.

use rustls::{AlertDescription, CertificateError, Error};

/// Whether the fault is that a server presents a certificate which is marked as an authority's.
pub(super) fn is_authority(fault: &CertificateError) -> bool {
    matches!(fault, CertificateError::Other(other) if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

/// The cause and the cure of a failure of TLS, unless it is one that may pass.
pub(super) fn explain(error: &Error) -> Option<String> {
    use AlertDescription::{
        BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, HandshakeFailure, ProtocolVersion,
        UnknownCA,
    };
    use CertificateError::{BadSignature, NotValidForName, NotValidForNameContext, UnknownIssuer};
    Some(match error {
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "its certificate is signed by an unknown authority; give the cluster's certificate authority".to_owned()
        }
        Error::InvalidCertificate(fault @ (NotValidForName | NotValidForNameContext { .. })) => {
            format!("{fault}; set the TLS server name to one that the certificate has")
        }
        Error::InvalidCertificate(fault) if is_authority(fault) => "its certificate is marked as an authority's \
            (CA:TRUE); give that very certificate as the certificate authority, or issue it again without the mark"
            .to_owned(),
        Error::InvalidCertificate(fault) => format!("its certificate is not valid: {fault}"),
        Error::AlertReceived(
            alert @ (BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA),
        ) => format!("the server wants a client certificate that it trusts ({alert:?})"),
        Error::AlertReceived(HandshakeFailure | ProtocolVersion) | Error::PeerIncompatible(_) => {
            format!("{error}; the server may want a client certificate, or lack TLS 1.2 with forward secrecy")
        }
        Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType) => {
            "it does not speak TLS; should its address begin with http://?".to_owned()
        }
        _ => return None,
    })
}
