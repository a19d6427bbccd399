//! Why a server that is there takes no connection.
//!
//! fred keeps only the debug text of a TLS error, and TLS on one side alone looks like a reset or like silence.
//! So the server is asked again, on connections that carry no credentials.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use fred::types::config::Server;
use rustls::pki_types::ServerName;
use rustls::{AlertDescription as Alert, CertificateError, ClientConfig, Error, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::address::{Address, Tls, host};
use crate::line::store::StoreError;

/// For each question. One takes up to four round trips.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_NAMES_TOLD: usize = 4;

/// None unless the server's answers show a mistake, since a node does not start with one.
pub async fn find_mistake(address: &Address, server: &Server) -> Option<StoreError> {
    let mistake = match &address.tls {
        Some(tls) => mistake_with_tls(tls, server).await,
        None => mistake_without_tls(server).await,
    };
    mistake.map(StoreError::Misconfigured)
}

async fn mistake_with_tls(tls: &Tls, server: &Server) -> Option<String> {
    let error = ping_over_tls(tls, server).await.err().filter(|error| !is_absent(error))?;
    if let Some(fix) = tls_error(&error).and_then(|error| explain(error, tls)) {
        return Some(fix);
    }
    ping_in_plain(server).await.is_ok_and(is_redis).then(|| {
        format!(
            "{server} does not use TLS. Give its TLS port in `store.url`, or change rediss to redis there"
        )
    })
}

async fn mistake_without_tls(server: &Server) -> Option<String> {
    if ping_in_plain(server).await.map_or_else(|error| is_absent(&error), is_redis) {
        return None;
    }
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let trusting_nobody =
        builder.with_safe_default_protocol_versions().ok()?.with_root_certificates(RootCertStore::empty());
    let tls = Tls { client: Arc::new(trusting_nobody.with_no_client_auth()), name: None };
    let error = ping_over_tls(&tls, server).await.err()?;
    matches!(tls_error(&error)?, Error::InvalidCertificate(_) | Error::AlertReceived(_))
        .then(|| format!("{server} expects TLS. Change redis to rediss at the start of `store.url`"))
}

/// The start of a reply.
type Reply = [u8; 5];

fn is_redis(reply: Reply) -> bool {
    matches!(&reply, b"+PONG" | b"-NOAU")
}

fn is_absent(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotConnected
}

async fn connect(server: &Server) -> io::Result<TcpStream> {
    let stream = timeout(PATIENCE, TcpStream::connect((host(server), server.port))).await;
    stream.ok().and_then(Result::ok).ok_or(io::ErrorKind::NotConnected.into())
}

async fn ping_in_plain(server: &Server) -> io::Result<Reply> {
    timeout(PATIENCE, ping(connect(server).await?)).await?
}

async fn ping_over_tls(tls: &Tls, server: &Server) -> io::Result<Reply> {
    let name = tls.name.as_deref().unwrap_or(host(server)).to_owned();
    let (name, stream) = (ServerName::try_from(name).map_err(io::Error::other)?, connect(server).await?);
    let connector = TlsConnector::from(tls.client.clone());
    timeout(PATIENCE, async { ping(connector.connect(name, stream).await?).await }).await?
}

async fn ping(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<Reply> {
    // A server that refuses our certificate may have hung up already. Its reason can still be read.
    let _ = stream.write_all(b"*1\r\n$4\r\nPING\r\n").await;
    let mut reply = Reply::default();
    stream.read_exact(&mut reply).await?;
    Ok(reply)
}

fn tls_error(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

fn explain(error: &Error, tls: &Tls) -> Option<String> {
    let shows_certificate = tls.client.client_auth_cert_resolver.has_certs();
    let fix = match error {
        Error::InvalidCertificate(error) => return Some(format!("Redis's certificate {}", flaw(error))),
        // TLS 1.2 has no alert of its own for this.
        Error::AlertReceived(
            Alert::CertificateRequired | Alert::HandshakeFailure | Alert::BadCertificate,
        ) if !shows_certificate => {
            "Redis ended the handshake, as it does when it wants a client certificate. Set `store.cert` and `store.key`"
        }
        Error::AlertReceived(
            Alert::CertificateRequired
            | Alert::UnknownCA
            | Alert::BadCertificate
            | Alert::CertificateExpired
            | Alert::CertificateRevoked
            | Alert::CertificateUnknown
            | Alert::UnsupportedCertificate
            | Alert::DecryptError,
        ) => {
            "Redis refused the client certificate. Set `store.cert` to a current one from a CA that Redis trusts"
        }
        Error::AlertReceived(Alert::UnrecognisedName) => {
            "Redis does not answer to the name that was asked for. Set `store.tls_name` to the one in its certificate"
        }
        Error::AlertReceived(Alert::HandshakeFailure | Alert::ProtocolVersion)
        | Error::PeerIncompatible(_) => {
            "Redis shares no TLS version or cipher with this node. Allow TLS 1.3 in its tls-protocols"
        }
        _ => return None,
    };
    Some(fix.into())
}

fn flaw(error: &CertificateError) -> String {
    match error {
        CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => {
            "has no subjectAltName. Issue it again with one, or give that very certificate as `store.ca`".into()
        }
        CertificateError::NotValidForNameContext { expected, presented } => {
            let names: Vec<&str> = presented.iter().take(MAX_NAMES_TOLD).map(|name| bare_name(name)).collect();
            let (names, expected) = (names.join(", "), expected.to_str());
            format!("is for {names}, and not for {expected}. Set `store.tls_name` to a name that it is for")
        }
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "is not from a trusted CA. Set `store.ca` to the CA's PEM file, or to the certificate if it is self-signed"
                .into()
        }
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
            "has expired. Renew it, or correct this machine's clock".into()
        }
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
            "is not valid yet. Correct this machine's clock".into()
        }
        _ => "is not fit for a server. Issue it again as X.509 version 3, with a subjectAltName and for serverAuth"
            .into(),
    }
}

/// webpki writes `DnsName("redis.internal")` or `IpAddress(10.0.0.5)`.
fn bare_name(name: &str) -> &str {
    name.split_once('(').map_or(name, |(_, name)| name.trim_matches(['"', ')']))
}
