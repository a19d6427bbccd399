//! Why a request got no answer from the shop.

use std::io;

use rustls::CertificateError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot connect: {0}")]
    Connect(#[from] io::Error),
    #[error("the connection failed: {0}")]
    Broken(#[from] hyper::Error),
    #[error("no answer within `upstream.timeout`")]
    Slow,
    #[error("the visitor's upload stopped")]
    Upload,
}

/// For an error of the handshake.
pub fn with_tls_fix(error: io::Error) -> io::Error {
    let fix = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        )) => "Set `upstream.tls_name` to a name that is on it",
        Some(rustls::Error::InvalidCertificate(
            CertificateError::Expired | CertificateError::ExpiredContext { .. },
        )) => "Renew it",
        Some(rustls::Error::InvalidCertificate(_)) => "Name its issuer's certificate in `upstream.ca`",
        Some(rustls::Error::InvalidMessage(_)) => "If it does not speak TLS, write http:// in `upstream.url`",
        Some(rustls::Error::AlertReceived(_)) => {
            "A server that is reached by address may need `upstream.tls_name`"
        }
        _ => return error,
    };
    io::Error::other(format!("{error}. {fix}"))
}
